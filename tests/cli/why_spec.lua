local cli = require("support.cli")
local s = require("support.snapshot")

local DEVICES = "gpu.nvidia.com.deviceclass.resource.k8s.io/devices"

-- Checks the reason (nil for none), the kinds of the chain and a part of the message or the help.
local function expect(what, from, reason, kinds, part, ...)
  local answer, status = cli.json({ "why", what, "-n", "vision", "--from", from, ... })
  local chain = {}
  for i, link in ipairs(answer.chain) do
    chain[i] = link.kind
  end
  assert.same({ reason, kinds, reason and 1 or 0 }, { answer.reason, table.concat(chain, " "), status })
  assert.matches(part or "", (answer.message or "") .. table.concat(answer.help, "\n"), 1, true)
  return answer
end

local function pending(name, units, spec, more)
  return s.object("Pod", name, s.pod_spec(units, spec), more or { status = { phase = "Pending" } })
end

describe("bursar why", function()
  it("explains five replicas on a budget of two, however the Deployment is spelled", function()
    local from = s.cluster(s.budget("vision", { h100 = 2 }), s.deployment(5, 2))
    for _, words in ipairs({ { "deploy/train" }, { "Deployment", "train" }, { "deployments.apps/train" } }) do
      local result = cli.run({ "why", "-n", "vision", "--from", from, table.unpack(words) })
      assert.equal(1, result.status)
      assert.equal(
        [[
Deployment train: 2 of 5 pods exist
└─ ReplicaSet train-7d: 2 of 5 pods exist
   └─ a new Pod: refused

Cause: OverBudget
  exceeded quota: 1 of GPUClass h100 refused: budget h100 of tenant vision is 2 and 2 is in use.
  In this namespace: pod train-7d-1 holds 1, pod train-7d-2 holds 1.

Budget h100 of tenant vision: 2 of 2 in use, 3 more wanted
  Pod vision/train-7d-1 holds 1
  Pod vision/train-7d-2 holds 1

What would help
  Raise h100 of tenant vision from 2 to 5.
  Or run 2 at once instead of 5.
]],
        result.out
      )
    end
  end)

  it("finds nothing wrong once all run", function()
    expect("deploy/train", s.cluster(s.budget("vision", { h100 = 5 }), s.deployment(5, 5)), nil, "Deployment")
  end)

  it("names an ancestor's budget, who holds it, and what to release", function()
    local from = s.cluster(
      s.budget("research", { total = 6 }),
      s.budget("vision", { h100 = 8 }, { parent = "research" }),
      s.budget("speech", { h100 = 8 }, { parent = "research" }),
      s.running("big", 4, { namespace = "speech" }),
      s.deployment(3, 1)
    )
    local help = "Raise total of tenant research from 6 to 7, or release 1 of the 5 in use."
    local answer = expect("rs/train-7d", from, "OverBudget", "ReplicaSet Pod", help)
    assert.equal("refused after 1 more", answer.chain[2].state)
    assert.same({ kind = "Pod", namespace = "speech", name = "big", amount = 4 }, answer.budgets[1].holders[1])
  end)

  it("tells other admission from bursar's, and a stale refusal from a present one", function()
    local denied = 'admission webhook "%s" denied the request: no'
    for message, reason in pairs({
      ['pods "train-7d-x" is forbidden: exceeded quota: cpu, requested: cpu=1'] = "ResourceQuota",
      [denied:format("validate.kyverno.svc")] = "OtherAdmission",
      [denied:format("pods.bursar.dev")] = "Retrying",
      ['Internal error occurred: failed calling webhook "pods.bursar.dev": EOF'] = "Unavailable",
    }) do
      local from = s.cluster(s.deployment(2, 1, s.condition("ReplicaFailure", "True", "FailedCreate", message)))
      expect("deploy/train", from, reason, "Deployment ReplicaSet Pod")
    end
  end)

  it("follows a CronJob to its Job's Event, and keeps the message text", function()
    local template = { template = { spec = s.pod_spec(1) } }
    local cron = s.object("CronJob", "nightly", { jobTemplate = { spec = template } })
    local event = s.object("Event", "e")
    event.type, event.reason, event.message = "Warning", "FailedCreate", "violates \27[2JPodSecurity"
    event.involvedObject = { kind = "Job", name = "nightly-1" }
    local from = s.cluster(cron, s.object("Job", "nightly-1", template, { owner = cron }), event)
    expect("cj/nightly", from, "OtherAdmission", "CronJob Job Pod")
    assert.matches("violates ?[2JPod", cli.run({ "why", "cj/nightly", "-n", "vision", "--from", from }).out, 1, true)
    expect("cj/nightly", s.cluster(cron), nil, "CronJob")
    expect("cj/nightly", s.cluster(cron, s.budget("vision", { h100 = 0 })), "OverBudget", "CronJob Pod")
  end)

  it("asks the Lua rules as the controller would", function()
    local rule = "return { review = function(r) return 'refuse', 'not for ' .. r.user end }"
    local from = s.cluster(s.object("StatefulSet", "db", { template = { spec = s.pod_spec(1) } }))
    local policy = cli.folder({ ["admission.lua"] = rule })
    expect("sts/db", from, "Policy", "StatefulSet Pod", "kube-system:statefulset-controller", "--policy", policy)
  end)

  it("says when spent hours come back", function()
    local from = s.cluster(
      s.budget("vision", { h100 = 8 }, { hours = { period = "Month", limits = { h100 = 2 } } }),
      s.usage(3),
      s.deployment(1, 0)
    )
    local help = "from 2 to more than 3, or wait until 2027-04-01T00:00:00Z"
    expect("deploy/train", from, "HoursSpent", "Deployment ReplicaSet Pod", help, "--at", "2027-03-09T10:00:00Z")
  end)

  it("tells a claim's spent hours from a full budget, whatever the message says", function()
    local function ask(hours, message, help)
      local claim = s.object("GPUClaim", "held", { className = "h100", count = 1 }, {
        status = s.condition("Waiting", "True", "Budget", message),
      })
      local budget = s.budget("vision", { h100 = 8 }, { hours = { period = "Month", limits = { h100 = hours } } })
      expect("gpuclaim/held", s.cluster(budget, s.usage(3), claim), "Budget", "GPUClaim", help, "--at", s.NOW)
    end
    ask(2, "die Stunden sind verbraucht", "Raise the hours of h100 of tenant vision from 2")
    ask(9, "no room in office hours today", "only if its limit is already that large, release GPUs")
  end)

  it("finds the same cause and help however messages.lua words a refusal", function()
    local policy = cli.folder({
      ["messages.lua"] = [[return {
        over_budget = function() return "no room in office hours today" end,
        hours_spent = function() return "die Stunden sind verbraucht" end,
      }]],
    })
    local function ask(budget, reason, words)
      local from = s.cluster(budget, s.usage(3), s.deployment(1, 0))
      local chain = "Deployment ReplicaSet Pod"
      local reworded = expect("deploy/train", from, reason, chain, words, "--at", s.NOW, "--policy", policy)
      assert.same(expect("deploy/train", from, reason, chain, nil, "--at", s.NOW).help, reworded.help)
    end
    ask(s.budget("vision", { h100 = 0 }), "OverBudget", "office hours")
    ask(s.budget("vision", {}, { hours = { period = "Month", limits = { h100 = 2 } } }), "HoursSpent", "Stunden")
  end)

  it("explains a suspended and a failed Job", function()
    local function job(suspend, more)
      return s.cluster(s.object("Job", "tune", { suspend = suspend, template = { spec = s.pod_spec(1) } }, more))
    end
    expect("job/tune", job(true), "Suspended", "Job", "Set spec.suspend to false")
    expect("job/tune", job(true, { labels = { ["kueue.x-k8s.io/queue-name"] = "q" } }), "Suspended", "Job", "Kueue")
    local failed = s.condition("Failed", "True", "BackoffLimitExceeded", "reached the backoff limit")
    expect("job/tune", job(false, { status = failed }), "Failed", "Job", "reached the backoff limit")
  end)

  it("says how to end a rolling update that is stuck", function()
    local spec = { replicas = 2, template = { spec = s.pod_spec(2) } }
    local deployment = s.object("Deployment", "train", spec)
    local new = s.object("ReplicaSet", "new", spec, { owner = deployment })
    local old = s.object(
      "ReplicaSet",
      "old",
      { replicas = 1, template = { spec = s.pod_spec(1) } },
      { owner = deployment }
    )
    local pods = { s.running("old-1", 1, { owner = old }), s.running("new-1", 2, { owner = new }) }
    local from = s.cluster(s.budget("vision", { total = 4 }), deployment, new, old, pods)
    assert.same({
      "Raise total of tenant vision from 4 to 5, or release 1 of the 3 in use.",
      "Or have old pods end first: set maxSurge to 0 and maxUnavailable to 1.",
    }, expect("deploy/train", from, "OverBudget", "Deployment ReplicaSet Pod").help)
  end)

  it("explains a pod that is gated, fits no node, or is refused by the scheduler", function()
    local from = s.cluster(
      s.budget("vision", { h100 = 20 }),
      pending("gated", 12, { schedulingGates = { { name = "kueue.x-k8s.io/admission" } } }),
      pending("huge", 9),
      pending("hungry", 1, nil, { status = s.condition("PodScheduled", "False", "Unschedulable", "Insufficient cpu") })
    )
    expect("po/gated", from, "SchedulingGate", "Pod Pod", "Lifting the gate would be refused now: exceeded quota")
    expect("po/huge", from, "NoNodeFits", "Pod", "no node has more than 8")
    expect("po/hungry", from, "Unschedulable", "Pod", "Insufficient cpu")
  end)

  it("follows a pod to the claim that its template cannot make", function()
    local from = s.cluster(
      s.budget("vision", { [DEVICES] = 2 }),
      s.object("ResourceClaim", "idle", s.devices(1)),
      s.object("ResourceClaimTemplate", "two", { spec = s.devices(2) }),
      pending("dra", nil, { resourceClaims = { { name = "gpu", resourceClaimTemplateName = "two" } } }),
      pending("lost", nil, { resourceClaims = { { name = "gpu", resourceClaimName = "gone" } } })
    )
    expect("pod/dra", from, "OverBudget", "Pod ResourceClaimTemplate ResourceClaim", "from 2 to 3, or release 1")
    expect("pod/lost", from, "Missing", "Pod ResourceClaim", "ResourceClaim gone does not exist")
    expect("resourceclaim/idle", from, nil, "ResourceClaim")
  end)

  it("follows a VM to the claim that waits, or to the refusal of its VMI", function()
    local metadata = {
      labels = { ["gpu.cozystack.io/claim-reference"] = "true" },
      annotations = { ["gpu.cozystack.io/claims"] = '[{"claim": "held"}]' },
    }
    local vmi_spec = { domain = { cpu = { cores = 1 } } }
    local vm =
      s.object("VirtualMachine", "box", { runStrategy = "Always", template = { metadata = metadata, spec = vmi_spec } })
    local vmi = s.object("VirtualMachineInstance", "box", vmi_spec, metadata)
    local from = s.cluster(
      s.budget("vision", { h100 = 1 }),
      { vm, vmi },
      pending("launcher", 2, { schedulingGates = { { name = "gpu.cozystack.io/claims" } } }, { owner = vmi }),
      s.object("GPUClaim", "held", { className = "h100", count = 2 }, {
        status = s.condition("Waiting", "True", "Budget", "the budget is full"),
      })
    )
    expect("vm/box", from, "Budget", "VirtualMachine VirtualMachineInstance Pod GPUClaim", "from 1 to 2")
    expect("vm/box", s.cluster(vm), "ClaimMissing", "VirtualMachine VirtualMachineInstance", "held does not exist")
    vm.spec.runStrategy = "Halted"
    expect("vm/box", s.cluster(vm), nil, "VirtualMachine")
  end)

  it("exits with 2 for what it cannot find or follow", function()
    local from = s.cluster(s.deployment(1, 1))
    for what, part in pairs({
      ["deploy/trian"] = "there is no Deployment trian in namespace vision; did you mean train?",
      ["svc/train"] = 'cannot follow "svc"',
      train = "KIND/NAME",
    }) do
      local result = cli.run({ "why", what, "-n", "vision", "--from", from })
      assert.equal(2, result.status)
      assert.matches(part, result.err, 1, true)
    end
  end)
end)
