local cli = require("support.cli")
local snapshot = require("support.snapshot")

local columns, on = cli.columns, snapshot.on

local GATE = { name = "bursar.dev/budget" }
local GANG = { ["bursar.dev/gang"] = "tune", ["bursar.dev/gang-size"] = "3" }

local function vision(limit, when_full)
  return snapshot.budget("vision", { h100 = limit }, { whenFull = when_full or "Wait" })
end

-- It was made so many minutes before NOW.
local function gated(name, units, minutes, more)
  local pod = snapshot.object("Pod", name, snapshot.pod_spec(units, { schedulingGates = { GATE } }), more)
  pod.metadata.creationTimestamp = ("2027-03-09T09:%02d:00Z"):format(60 - minutes)
  pod.status = { phase = "Pending" }
  return pod
end

local function busy()
  local behind_kueue = gated("later", 1, 9)
  table.insert(behind_kueue.spec.schedulingGates, { name = "kueue.x-k8s.io/admission" })
  return snapshot.cluster(
    vision(4),
    snapshot.running("runs", 4),
    gated("tune-0", 1, 5, { annotations = GANG }),
    gated("tune-1", 1, 5, { annotations = GANG }),
    gated("huge", 6, 3),
    gated("first", 2, 7),
    behind_kueue
  )
end

local function deployment(replicas, units, annotations)
  local template = { metadata = { annotations = annotations }, spec = snapshot.pod_spec(units) }
  local object = snapshot.object("Deployment", "train", { replicas = replicas, template = template })
  object.metadata.uid = nil
  return object
end

describe("bursar queue", function()
  it("lists jobs in order, a gang as one, and last what has not joined the queue", function()
    assert.equal(
      [[
NAMESPACE  NAME   PODS  KEY   REQUESTED  POSITION  WAITED  REASON
vision     first     1  h100          2         1      7m  OverBudget
vision     tune      3  h100          3         2      5m  OverBudget
vision     huge      1  h100          6         3      3m  TooLarge
vision     later     1  h100          1         -      9m  SchedulingGate
]],
      cli.ok(on(busy(), "queue", "-A"))
    )
    local items = cli.json(on(busy(), "queue")).items
    assert.same(
      { "1 420 nil", "2 300 nil", "3 180 nil", "nil 540 nil" },
      columns(items, "position", "waitedSeconds", "startsBy")
    )
    assert.matches(
      "^namespace,name,pods,key,requested,position,waitedSeconds,reason,startsBy,message\nvision,first,1,",
      cli.ok(on(busy(), "queue", "-o", "csv"))
    )
    assert.matches("gang tune, of 3 pods, waits for 3 of h100", cli.ok(on(busy(), "queue", "-o", "wide")))
  end)

  it("counts positions among the tenants that share a budget, and knows kept room from the pods' ages", function()
    local large = gated("large", 4, 30)
    large.metadata.creationTimestamp = "2027-03-08T09:30:00Z"
    local file = snapshot.cluster(
      snapshot.budget("lab", { h100 = 4 }, { whenFull = "Wait" }),
      snapshot.budget("vision", nil, { parent = "lab" }),
      snapshot.budget("speech", nil, { parent = "lab" }),
      snapshot.budget("web", { h100 = 1 }, { whenFull = "Wait" }),
      snapshot.running("runs", 2),
      large,
      gated("small", 1, 1, { namespace = "speech" }),
      gated("apart", 1, 1, { namespace = "web" })
    )
    local function rows(...)
      return columns(cli.json(on(file, "queue", ...)).items, "name", "position", "reason")
    end
    assert.same({ "small 1 RoomKept", "large 2 OverBudget", "apart 1 WaitingForTurn" }, rows())
    assert.same({ "large 2 OverBudget" }, rows("-n", "vision"))
    local result = cli.run(on(file, "queue", "-n", "visoin"))
    assert.equal(2, result.status)
    assert.matches("did you mean vision", result.err)
  end)

  it("shows a pod whose claim is not made, and leaves out one that is being deleted", function()
    local pod, going = gated("dra", nil, 1), gated("going", 1, 1)
    pod.spec.resourceClaims = { { name = "gpu", resourceClaimTemplateName = "two" } }
    going.metadata.deletionTimestamp = snapshot.NOW
    local template = snapshot.object("ResourceClaimTemplate", "two", { spec = snapshot.devices(2) })
    local items = cli.json(on(snapshot.cluster(vision(4), template, pod, going), "queue")).items
    assert.same({ "dra 2 nil WaitingForClaims" }, columns(items, "name", "requested", "position", "reason"))
    assert.matches("No job waits", cli.run(on(snapshot.cluster(vision(4)), "queue")).err)
  end)
end)

describe("waiting", function()
  it("is in usage, apart from what is used", function()
    assert.matches("100%%  Deny +10 waiting\n", cli.ok(on(busy(), "usage")))
    assert.same({ "4 10" }, columns(cli.json(on(busy(), "usage", "--key", "h100")).items, "used", "waiting"))
  end)

  it("is explained by why, with the job's position", function()
    local answer, status = cli.json(on(busy(), "why", "pod/tune-1", "-n", "vision"))
    assert.equal(1, status)
    assert.equal("waits in the queue, at position 2", answer.chain[1].state)
    assert.equal("OverBudget", answer.reason)
    assert.matches("^gang tune, of 3 pods, waits for 3 of h100", answer.message)
    assert.matches("Raise h100 of tenant vision from 4 to 7", answer.help[1])
    assert.equal("TooLarge", cli.json(on(busy(), "why", "pod/huge", "-n", "vision")).reason)
    answer = cli.json(on(busy(), "why", "pod/later", "-n", "vision"))
    assert.matches("gate kueue.x%-k8s.io/admission.*then joins the queue", answer.message)
  end)

  it("is what why explains first, though a pod of the same second has been released", function()
    local all = snapshot.deployment(2, 0)
    local waits = gated("train-b", 1, 1, { owner = all[2] })
    local released = gated("train-a", 1, 1, { owner = all[2] })
    released.spec.schedulingGates = nil
    local file = snapshot.cluster(vision(1), all, released, waits)
    assert.equal("OverBudget", cli.json(on(file, "why", "deploy/train", "-n", "vision")).reason)
  end)

  it("is foretold by why for a workload that has no pods yet", function()
    local answer = cli.json(on(snapshot.cluster(vision(2), deployment(3, 1)), "why", "deploy/train", "-n", "vision"))
    assert.equal("would wait after 2 more", answer.chain[2].state)
    assert.matches("^the pod will wait for 1 of h100", answer.message)
  end)

  it("of a rolling update at the limit is told which setting to change", function()
    local old = snapshot.deployment(2, 2)
    local set = snapshot.object(
      "ReplicaSet",
      "train-8e",
      { replicas = 1, template = old[1].spec.template },
      { owner = old[1] }
    )
    local file = snapshot.cluster(vision(2), old, set, gated("train-8e-1", 1, 1, { owner = set }))
    local answer = cli.json(on(file, "why", "deploy/train", "-n", "vision"))
    assert.matches("set maxSurge to 0 and maxUnavailable to 1", answer.help[#answer.help])

    local update = deployment(2, 1, { version = "2" })
    local checked, status = cli.json(on(snapshot.cluster(vision(2), old), "check", "-f", cli.file({ update })))
    assert.same({ "waiting SurgeOverBudget" }, columns(checked.items, "verdict", "reason"))
    assert.matches("will stall.*Set maxSurge to 0", checked.items[1].message)
    assert.equal(1, status)
  end)

  local function check(limit, ...)
    local answer, status =
      cli.json(on(snapshot.cluster(vision(limit), snapshot.running("runs", 1)), "check", "-f", cli.file({ ... })))
    local last = answer.items[#answer.items]
    return ("%s %d %s, exit %d"):format(last.verdict, last.fit, last.reason, status), last.message
  end

  it("is no failure for check, unless the job is larger than a limit", function()
    local verdict, message = check(3, deployment(3, 1))
    assert.equal("waiting 2 OverBudget, exit 0", verdict)
    assert.matches("will wait for 1 of h100: .* is 3 and 1 is in use %(new pods and claims would add 2 more%)", message)
    assert.equal("admitted 3 nil, exit 0", check(4, deployment(3, 1)))
    assert.equal("waiting 0 TooLarge, exit 1", check(3, deployment(1, 4)))
  end)

  it("is all or nothing for a gang in check", function()
    assert.equal("waiting 0 OverBudget, exit 0", check(3, deployment(3, 1, GANG)))
    assert.equal("admitted 3 nil, exit 0", check(4, deployment(3, 1, GANG)))
  end)

  it("is all or nothing for the roles of a kind that is a gang", function()
    local roles = {
      Master = { replicas = 1, template = { spec = snapshot.pod_spec(1) } },
      Worker = { replicas = 2, template = { spec = snapshot.pod_spec(2) } },
    }
    local job = snapshot.object("PyTorchJob", "tune", { pytorchReplicaSpecs = roles })
    job.apiVersion, job.metadata.uid = "kubeflow.org/v1", nil
    assert.equal("admitted 3 nil, exit 0", check(6, job))
    assert.equal("waiting 0 OverBudget, exit 0", check(5, job))
    assert.equal("waiting 0 TooLarge, exit 1", check(4, job))
    local answer = cli.json(on(snapshot.cluster(vision(4), job), "why", "pytorchjob/tune", "-n", "vision"))
    assert.matches("^gang tune, of 3 pods, needs 5 of h100", answer.message)
    assert.matches("from 4 to 5", answer.help[1])
  end)

  it("is foretold by check for the claims of a pod's templates", function()
    local workload = deployment(3)
    workload.spec.template.spec.resourceClaims = { { name = "gpu", resourceClaimTemplateName = "two" } }
    local template = snapshot.object("ResourceClaimTemplate", "two", { spec = snapshot.devices(2) })
    local file = snapshot.cluster(snapshot.budget("vision", { total = 4 }, { whenFull = "Wait" }), template)
    local items = cli.json(on(file, "check", "-f", cli.file({ workload }))).items
    assert.same({ "waiting 2 OverBudget" }, columns(items, "verdict", "fit", "reason"))
  end)

  it("leaves an annotation on a pod, with which check takes a copy of it", function()
    local more = { annotations = { ["bursar.dev/room"] = "@gang=tune" } }
    assert.equal("admitted 1 nil, exit 0", check(2, snapshot.object("Pod", "copy", snapshot.pod_spec(1), more)))
  end)

  it("is a change for diff, which says what would wait at its next restart", function()
    local file = snapshot.cluster(vision(2, "Refuse"), snapshot.deployment(2, 2))
    local answer, status = cli.json(on(file, "diff", "-f", cli.file({ vision(2) })))
    assert.same({ "whenFull Refuse Wait" }, columns(answer.changes, "field", "before", "after"))
    assert.equal(0, status)
    local out = cli.run(on(file, "diff", "-f", cli.file({ vision(1) }))).out
    assert.matches("Would wait at their next restart\n  Deployment vision/train\n    the pod will wait", out)
  end)
end)
