local cli = require("support.cli")
local s = require("support.snapshot")

local function diff(from, objects, ...)
  return cli.json({ "diff", "--from", from, "-f", cli.file(objects), ... })
end

local function column(rows, ...)
  local lines = {}
  for i, row in ipairs(rows) do
    local words = {}
    for j, key in ipairs({ ... }) do
      words[j] = row[key] or "-"
    end
    lines[i] = table.concat(words, " ")
  end
  return lines
end

describe("bursar diff", function()
  local today = s.cluster(s.budget("vision", { h100 = 4 }), s.deployment(4, 4))

  it("shows a cut, the tenant pushed over and the Deployment that would be refused", function()
    local result = cli.run({ "diff", "--from", today, "-f", cli.file({ s.budget("vision", { h100 = 3 }) }) })
    assert.equal(1, result.status)
    assert.equal(
      [[
Changes
TENANT FIELD KEY BEFORE AFTER
vision limit h100 4 3

Tenants over a limit, or back within it
TENANT FIELD KEY USED LIMIT MODE EFFECT
vision limit h100 4 3 Deny PushedOver

Refused at their next restart
 Deployment vision/train: 1 of 4 refused (OverBudget)
 exceeded quota: 1 of GPUClass h100 refused: budget h100 of tenant vision is 3 and 3 is in use.

Nothing that runs would be evicted.
]],
      (result.out:gsub(" +", " "))
    )
  end)

  it("shows a tenant pushed over its hours", function()
    local function budget(hours)
      return s.budget("vision", { h100 = 4 }, { hours = { period = "Month", limits = { h100 = hours } } })
    end
    local answer, status = diff(s.cluster(budget(10), s.usage(3), s.deployment(1, 1)), { budget(3) }, "--at", s.NOW)
    assert.same({ "vision hours h100 PushedOver" }, column(answer.tenants, "tenant", "field", "key", "effect"))
    assert.same({ { "train HoursSpent" }, 1 }, { column(answer.workloads, "name", "reason"), status })
  end)

  it("finds no change in another spelling of a key", function()
    local answer, status = diff(today, { s.budget("vision", { ["gpu.cozystack.io/h100"] = "4" }) })
    assert.same(
      { { ok = true, changes = {}, tenants = {}, findings = {}, evictions = {}, workloads = {} }, 0 },
      { answer, status }
    )
  end)

  it("blames the change only for what it makes worse", function()
    local function change(mode, objects, ...)
      local from = s.cluster(s.budget("vision", { h100 = 2 }, { enforcement = mode }), s.deployment(4, 4))
      local answer, status = diff(from, objects, ...)
      return { column(answer.tenants, "effect")[1], column(answer.workloads, "effect", "refused")[1], status }
    end
    local other = { s.budget("speech", { h100 = 1 }) }
    assert.same({ "NowDenied", "Refused 2", 1 }, change("Audit", { s.budget("vision", { h100 = 2 }) }))
    assert.same({ "FurtherOver", "Refused 3", 1 }, change("Deny", { s.budget("vision", { h100 = 1 }) }))
    assert.same({ "BroughtBack", "Admitted 0", 0 }, change("Deny", other, "--delete", "gpubudget/vision"))
    assert.same({ nil, "StillRefused 2", 0 }, change("Deny", other))
  end)

  it("merges a namespace's labels as kubectl apply does", function()
    local function namespace(labels)
      return s.object("Namespace", "vision", nil, { labels = labels })
    end
    local from = s.cluster(
      { s.budget("large", { h100 = 8 }), s.budget("small", { h100 = 1 }) },
      namespace({ ["bursar.dev/parent"] = "large" }),
      s.running("solo", 2)
    )
    assert.same({}, diff(from, { namespace({ team = "a" }) }).changes)
    local answer = diff(from, { namespace({ ["bursar.dev/parent"] = "small" }) })
    assert.same({ "vision parent large small" }, column(answer.changes, "tenant", "field", "before", "after"))
    assert.same({ "small PushedOver" }, column(answer.tenants, "tenant", "effect"))
    assert.same({ "Pod solo" }, column(answer.workloads, "kind", "name"))
  end)

  it("prices by a class's new weight, and puts a new class in conflict and not the old one", function()
    local source = { devicePlugin = { resourceName = s.GPU } }
    local from = s.cluster(s.budget("vision", { total = 4 }), s.deployment(4, 4))
    local heavier = diff(from, { s.object("GPUClass", "h100", { source = source, weight = 2 }) })
    assert.same({ "total 8 PushedOver" }, column(heavier.tenants, "key", "used", "effect"))
    local second = diff(from, { s.object("GPUClass", "a100", { source = source, weight = 2 }) })
    assert.same({ { "a100" }, {} }, { column(second.findings, "name"), second.tenants })
  end)

  it("shows new hours", function()
    local answer =
      diff(today, { s.budget("vision", { h100 = 4 }, { hours = { period = "Week", limits = { h100 = 40 } } }) })
    assert.same({ "hours h100 - 40 Week" }, column(answer.changes, "field", "key", "before", "after", "periodAfter"))
  end)

  it("tries a policy on the new side only, and groups pods and their claims by the top owner", function()
    local cron = s.object("CronJob", "nightly")
    local job, set = s.object("Job", "nightly-1", nil, { owner = cron }), s.object("StatefulSet", "db")
    local user = s.object("Pod", "db-0", s.pod_spec(nil, { resourceClaims = { { name = "gpu" } } }), { owner = set })
    local vmi = s.object("VirtualMachineInstance", "box", nil, { owner = s.object("VirtualMachine", "box") })
    local from = s.cluster(
      { job, user, vmi, s.object("ResourceClaim", "db-0-gpu", s.devices(1), { owner = user }) },
      s.running("nightly-1-x", 1, { owner = job }),
      s.running("launcher", 1, { owner = vmi, labels = { ["gpu.cozystack.io/claim-reference"] = "true" } }),
      s.running("done", 1, { status = { phase = "Succeeded" } })
    )
    local rule = { ["admission.lua"] = "return { review = function() return 'refuse', 'closed' end }" }
    local map = s.object("ConfigMap", "bursar-policy", nil, { namespace = "bursar-system" })
    map.data = rule
    for _, change in ipairs({ { "--policy", cli.folder(rule) }, { "-f", cli.file({ map }) } }) do
      local answer, status = cli.json({ "diff", "--from", from, table.unpack(change) })
      assert.equal(1, status)
      assert.same(
        { "CronJob nightly 0 Policy", "StatefulSet db 0 Policy", "VirtualMachine box 0 Policy" },
        column(answer.workloads, "kind", "name", "refusedBefore", "reason")
      )
    end
  end)

  it("exits with 2 for a change that cannot be made", function()
    for part, words in pairs({
      ["give the change"] = {},
      ["cluster.json:1: GPUBudget vision would be refused"] = { "-f", cli.file({ s.budget("vision", { h100 = -1 }) }) },
      ["see bursar check"] = { "-f", cli.file({ s.running("pod", 1) }) },
      ["there is no GPUClass a100 to delete"] = { "--delete", "gpuclass/a100" },
      ["budgets.lua:1"] = { "--policy", cli.folder({ ["budgets.lua"] = "return (" }) },
    }) do
      local result = cli.run({ "diff", "--from", today, table.unpack(words) })
      assert.equal(2, result.status)
      assert.matches(part, result.err, 1, true)
    end
  end)
end)
