local cli = require("support.cli")
local snapshot = require("support.snapshot")

local columns, on = cli.columns, snapshot.on

local PREEMPTIBLE = { ["bursar.dev/preemptible"] = "true" }

local function team(name, guaranteed, spec)
  spec = spec or {}
  spec.parent, spec.guaranteed = spec.parent or "lab", guaranteed and { h100 = guaranteed }
  return snapshot.budget(name, nil, spec)
end

-- vision and speech are each guaranteed half of lab's 8.
local function lab(when_full)
  return {
    snapshot.budget("lab", { h100 = 8 }, { whenFull = when_full or "Wait" }),
    team("vision", 4),
    team("speech", 4, { preemptible = true }),
  }
end

-- Pods of 1 in speech, of which a later one has a lower priority.
local function borrowers(count)
  local pods = {}
  for i = 1, count do
    pods[i] = snapshot.running("b" .. i, 1, { namespace = "speech" })
    pods[i].spec.priority = -i
  end
  return pods
end

local function gated(name, units, more)
  local spec = snapshot.pod_spec(units, { schedulingGates = { { name = "bursar.dev/budget" } } })
  local pod = snapshot.object("Pod", name, spec, more)
  pod.metadata.creationTimestamp, pod.status = snapshot.NOW, { phase = "Pending" }
  return pod
end

local function deployment(replicas, labels)
  local template = { metadata = { labels = labels }, spec = snapshot.pod_spec(1) }
  local object = snapshot.object("Deployment", "train", { replicas = replicas, template = template })
  object.metadata.uid = nil
  return object
end

describe("usage", function()
  local function lending(...)
    local items = cli.json(on(snapshot.cluster(...), "usage", "--key", "h100")).items
    return columns(items, "tenant", "guaranteed", "borrowed", "lent")
  end

  it("shows what is guaranteed, borrowed and lent, even for a tenant with no use", function()
    assert.same({ "lab 8 0 0", "speech 4 3 0", "vision 4 0 3" }, lending(lab(), borrowers(7)))
    local shown = cli.ok(on(snapshot.cluster(lab(), borrowers(7)), "usage")):gsub(" +", " ")
    assert.matches("MODE GUARANTEED BORROWED LENT\n.*speech h100 7 %- 4 3 %-\n.*vision h100 0 %- 4 %- 3\n", shown)
    assert.is_not.matches("LENT", cli.ok(on(snapshot.cluster(borrowers(1)), "usage")))
  end)

  it("lends only once the room that no one is guaranteed is used, and by what each leaves idle", function()
    local tree = { lab()[1], team("a", 1), team("b", 3), team("speech", nil, { preemptible = true }) }
    assert.same({ "lab 4 0 0", "a 1 0 0", "b 3 0 0", "speech 0 4 0" }, lending(tree, borrowers(4)))
    assert.same({ "lab 4 2 0", "a 1 0 0.5", "b 3 0 1.5", "speech 0 6 0" }, lending(tree, borrowers(6)))
    tree[2].spec.whenFull = "Refuse"
    assert.same({ "lab 4 2 0", "a 1 0 0", "b 3 0 2", "speech 0 6 0" }, lending(tree, borrowers(6)))
  end)

  it("says which holders are preemptible", function()
    local file = snapshot.cluster(lab(), borrowers(1), snapshot.running("firm", 1))
    local items = cli.json(on(file, "usage", "--holders", "--key", "h100")).items
    assert.same({ "b1 true", "firm false" }, columns(items, "name", "preemptible"))
  end)
end)

describe("diff", function()
  local file = snapshot.cluster(lab()[1], team("vision"), lab()[3], borrowers(8), gated("train", 2))

  it("says whom a new guarantee would evict, and for which job", function()
    local change = cli.file({ team("vision", 4) })
    local answer, status = cli.json(on(file, "diff", "-f", change))
    assert.same(
      { "vision guaranteed h100 nil 4" },
      columns(answer.changes, "tenant", "field", "key", "before", "after")
    )
    assert.same(
      { "speech b8 1 Guarantee vision train", "speech b7 1 Guarantee vision train" },
      columns(answer.evictions, "namespace", "name", "pods", "reason", "forNamespace", "forName")
    )
    assert.equal(1, status)
    local shown = cli.run(on(file, "diff", "-f", change)).out
    assert.matches("Evicted at once\n.*speech +b8 +1 +Guarantee +vision/train\n", shown)
    assert.is_not.matches("Nothing that runs", shown)
  end)

  it("evicts nothing for a guarantee that is too small, nor what goes without the change", function()
    assert.same({}, cli.json(on(file, "diff", "-f", cli.file({ team("vision", 1) }))).evictions)
    local anyway = snapshot.cluster(lab(), borrowers(8), gated("train", 2))
    assert.same({}, cli.json(on(anyway, "diff", "-f", cli.file({ team("vision", 3) }))).evictions)
  end)

  it("shows a change of preemptible, and what that lets a waiting job evict", function()
    local firm = snapshot.cluster(lab()[1], lab()[2], team("speech", 4), borrowers(8), gated("train", 1))
    local answer = cli.json(on(firm, "diff", "-f", cli.file({ lab()[3] })))
    assert.same({ "speech preemptible false true" }, columns(answer.changes, "tenant", "field", "before", "after"))
    assert.same({ "b8" }, columns(answer.evictions, "name"))
  end)

  it("lists the findings of a guarantee that cannot be kept", function()
    local findings = cli.json(on(file, "diff", "-f", cli.file({ team("vision", 5) }))).findings
    assert.matches("^GuaranteeTooLarge the guarantees of h100", columns(findings, "reason", "message")[1])
    assert.matches("add up to 9, but the nodes have 8", table.concat(columns(findings, "message")))
  end)
end)

describe("check", function()
  local function check(file, ...)
    local answer, status = cli.json(on(file, "check", "-f", cli.file({ ... })))
    local last = answer.items[#answer.items]
    return ("%s %d %s, exit %d"):format(last.verdict, last.fit, last.reason, status), last
  end

  it("lets only preemptible pods have the guarantee of another", function()
    assert.equal("waiting 4 GuaranteedToOthers, exit 0", check(snapshot.cluster(lab()), deployment(6)))
    assert.equal("admitted 6 nil, exit 0", check(snapshot.cluster(lab()), deployment(6, PREEMPTIBLE)))
    assert.equal("refused 4 GuaranteedToOthers, exit 1", check(snapshot.cluster(lab("Refuse")), deployment(6)))
  end)

  it("counts the pods that would evict borrowers as fitting", function()
    local file = snapshot.cluster(lab(), borrowers(7))
    local verdict, item = check(file, deployment(4))
    assert.equal("warned 4 Evicting, exit 0", verdict)
    assert.same({ "the pod will start once preemptible pods have been evicted for it." }, item.warnings)
    assert.equal("waiting 4 OverBudget, exit 0", check(file, deployment(5)))
  end)

  it("prices the claims of a preemptible pod as preemptible", function()
    local function with_claims(labels)
      local workload = deployment(3, labels)
      workload.spec.template.spec = snapshot.pod_spec()
      workload.spec.template.spec.resourceClaims = { { name = "gpu", resourceClaimTemplateName = "two" } }
      return workload
    end
    local file = snapshot.cluster(
      snapshot.budget("lab", { total = 8 }, { whenFull = "Wait" }),
      team("vision"),
      snapshot.budget("speech", nil, { parent = "lab", guaranteed = { total = 4 } }),
      snapshot.object("ResourceClaimTemplate", "two", { spec = snapshot.devices(2) })
    )
    assert.equal("waiting 2 GuaranteedToOthers, exit 0", check(file, with_claims()))
    assert.equal("admitted 3 nil, exit 0", check(file, with_claims(PREEMPTIBLE)))
    local firm = with_claims()
    firm.metadata.name, firm.spec.replicas = "firm", 1
    assert.equal("admitted 1 nil, exit 0", check(file, with_claims(PREEMPTIBLE), firm))
  end)

  it("warns of a surge that would need the guarantee of another", function()
    local update = deployment(4, { version = "2" })
    update.spec.strategy = { rollingUpdate = { maxSurge = 1, maxUnavailable = 0 } }
    local verdict, item = check(snapshot.cluster(lab(), snapshot.deployment(4, 4)), update)
    assert.equal("waiting 4 SurgeOverBudget, exit 1", verdict)
    assert.matches("4 is in use, the rest is guaranteed to other tenants, and it needs 1", item.message)
  end)

  it("sees no stall in a surge that would evict a borrower", function()
    local update = deployment(2, { version = "2" })
    local file = snapshot.cluster(lab(), snapshot.deployment(2, 2), borrowers(6))
    assert.equal("admitted 2 nil, exit 0", check(file, update))
  end)
end)

describe("why", function()
  local function why(name, ...)
    return cli.json(on(snapshot.cluster(lab(), ...), "why", name, "-n", "vision"))
  end
  local function event(object, component)
    local about = { kind = object.kind, name = object.metadata.name, uid = object.metadata.uid }
    local made = snapshot.object("Event", "evicted-" .. about.name)
    made.involvedObject, made.type, made.reason = about, "Warning", "Evicted"
    made.message, made.source = "preemptible pod old is evicted.", { component = component or "bursar" }
    return made
  end

  it("says that a job within its guarantee is evicting, as queue does", function()
    local answer = why("pod/train", borrowers(8), gated("train", 2))
    assert.same({ "Evicting", {} }, { answer.reason, answer.budgets })
    assert.matches("starts by itself", answer.help[1])
    local file = snapshot.cluster(lab(), borrowers(8), gated("train", 2))
    assert.same({ "train Evicting" }, columns(cli.json(on(file, "queue")).items, "name", "reason"))
    assert.is_true(why("deploy/train", borrowers(8), deployment(4)).ok)
  end)

  local function unschedulable()
    local status = snapshot.condition("PodScheduled", "False", "Unschedulable", "Insufficient nvidia.com/gpu")
    status.phase = "Pending"
    return snapshot.object("Pod", "train", snapshot.pod_spec(2), { status = status })
  end

  it("says so too of a released pod for which a node is being cleared", function()
    assert.equal("Evicting", why("pod/train", borrowers(8), unschedulable()).reason)
  end)

  it("clears no node, which would hold up all other jobs, of a pod that is slow to stop", function()
    local function reason(deleted_at, grace)
      local old = snapshot.running("old", 8, { namespace = "speech" })
      old.metadata.deletionTimestamp, old.metadata.deletionGracePeriodSeconds = deleted_at, grace
      return why("pod/train", old, unschedulable()).reason
    end
    assert.equal("Evicting", reason("2027-03-09T10:00:30Z", 30))
    assert.equal("NoNodeFits", reason("2027-03-10T10:00:00Z", 86400))
    assert.equal("NoNodeFits", reason("2027-03-09T09:58:00Z", 30))
  end)

  it("names the limit that would leave room beside the guarantees of others", function()
    local answer = why("pod/train", gated("train", 6))
    assert.equal("GuaranteedToOthers", answer.reason)
    assert.matches("bursar.dev/preemptible", answer.help[1])
    assert.equal("Raise h100 of tenant lab from 8 to 10.", answer.help[2])
    local borrowing = why("pod/train", borrowers(3), gated("train", 6, { labels = PREEMPTIBLE }))
    assert.matches("^Raise h100 of tenant lab from 8 to 9, or release 1", borrowing.help[1])
  end)

  it("says that a pod was evicted, while it stops and once it is gone", function()
    local old = snapshot.running("old", 1)
    old.metadata.deletionTimestamp = snapshot.NOW
    for _, answer in ipairs({ why("pod/old", old, event(old)), (why("pod/old", event(old))) }) do
      assert.same({ "Evicted", "preemptible pod old is evicted." }, { answer.reason, answer.message })
      assert.matches("Run it again", answer.help[1])
    end
    assert.equal("Terminating", why("pod/old", old, event(old, "kubelet")).reason)
  end)

  it("tells of the eviction beside what a Job's next pod waits for", function()
    local job = snapshot.object("Job", "tune", { template = { spec = snapshot.pod_spec(6) } })
    local answer = why("job/tune", job, gated("tune-2", 6, { owner = job }), event(job))
    assert.matches("^the pod waits for 6.*\nEarlier: preemptible pod old is evicted.$", answer.message)
  end)
end)
