local api = require("support.api")
local cluster = require("support.cluster")
local dkjson = require("dkjson")
local eventually = require("support.eventually")
local objects = require("support.objects")
local policy = require("support.policy")
local shell = require("support.shell")

local function expect(status, parts, ...)
  local output, got = shell.bursar(...)
  assert.equal(status, got, output)
  for _, part in ipairs(parts) do
    assert.matches(part, output, 1, true)
  end
  return output
end

describe("why and diff", function()
  after_each(cluster.reset)
  after_each(policy.reset)

  it("tell a tenant the same cause however messages.lua words a refusal", function()
    policy.install({
      ["messages.lua"] = [[return {
        over_budget = function() return "Not in office hours today. Ask Ops." end,
        hours_spent = function() return "Not in office hours today. Wait." end,
      }]],
    })
    local hours = { hours = { period = "Month", limits = { [objects.GPU] = 0 } } }
    for reason, namespace in pairs({
      OverBudget = cluster.tenant("full", { [objects.GPU] = 0 }),
      HoursSpent = cluster.tenant("spent", { [objects.GPU] = 4 }, hours),
    }) do
      local story = { "Cause: " .. reason, "Not in office hours today." }
      local deployment = objects.deployment(namespace, 1, 1)
      -- While it is paused nothing is refused, so no Event tells the reason: only the dry run does.
      deployment.spec.paused = true
      api.add(deployment)
      local editor = cluster.member(namespace, "edit")
      assert.contains(expect(1, story, "why", "deploy/train", "-n", namespace, editor), "refused in a dry run")

      api.patch(deployment, { spec = { paused = false } })
      local viewer = cluster.member(namespace, "view")
      eventually(function()
        assert.contains(expect(1, story, "why", "deploy/train", "-n", namespace, viewer), "when it was last tried")
      end)
      api.delete(deployment)
    end
  end)

  it("explain five replicas on a budget of two to an admin and to tenants, and preview a cut", function()
    local parent = objects.unique("lab")
    cluster.budget(parent, { [objects.GPU] = 4 })
    local own = cluster.tenant("vision", { [objects.GPU] = 2 }, { parent = parent })
    local other = cluster.tenant("speech", { [objects.GPU] = 2 }, { parent = parent })
    cluster.pod(other, 2, { name = "neighbour" })
    local deployment = api.add(objects.deployment(own, 5, 1))
    eventually(function()
      assert.equal("True", api.condition(api.get(deployment), "ReplicaFailure").status)
      assert.equal(2, #api.list("Pod", own))
    end)
    local refusal = ("budget nvidia.com/gpu of tenant %s is 2 and 2 is in use"):format(own)
    local story = { "Deployment train: 2 of 5 pods exist", "Cause: OverBudget", refusal, "Or run 2 at once" }

    local admin = expect(1, story, "why", "deploy/train", "-n", own)
    assert.matches(("of tenant %s from 2 to 5"):format(own), admin, 1, true)
    assert.matches(("Pod %s/neighbour holds 2"):format(other), admin, 1, true)
    for role, asked in pairs({ edit = "refused in a dry run", view = "refused when it was last tried" }) do
      local output = expect(1, story, "why", "deploy/train", "-n", own, cluster.member(own, role))
      assert.matches(asked, output, 1, true)
      assert.matches("until it has 3 of nvidia.com/gpu free", output, 1, true)
      assert.is_nil(output:find("neighbour") or output:find(other, 1, true))
    end

    local cut = shell.scratch(dkjson.encode(objects.budget(own, { [objects.GPU] = 1 }, { parent = parent })))
    expect(1, { "PushedOver", ("Deployment %s/train: 1 of 2 refused"):format(own) }, "diff", "-f", cut)
    api.delete(deployment)
  end)
end)
