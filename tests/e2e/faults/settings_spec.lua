local cluster = require("support.cluster")
local objects = require("support.objects")
local policy = require("support.policy")
local replicas = require("support.replicas")
local shell = require("support.shell")
local webhook = require("support.webhook")

-- Each group restarts the replicas with values of its own, and the last one puts the suite's back.
local function with_values(title, values, tests)
  describe(title, function()
    lazy_setup(function()
      replicas.reconfigure(values)
    end)
    after_each(cluster.reset)
    after_each(policy.reset)
    tests()
  end)
end

local function over_budget_and_against_the_rules()
  policy.install(policy.review([[
    if request.name == "against-the-rules" then return "refuse", "not here" end
    if request.name == "script-error" then error("broken") end]]))
  local vision, free = cluster.tenant("vision", { [objects.GPU] = 1 }), cluster.namespace("free")
  return vision,
    cluster.submit(vision, 2),
    cluster.submit(free, 1, { name = "against-the-rules" }),
    cluster.submit(free, 1, { name = "script-error" })
end

with_values("with enforcement Warn and a client CA", {
  enforcement = "Warn",
  clientCA = shell.sandbox_file("ca.crt"),
}, function()
  it("Deny budgets, Lua refusals and script errors only warn", function()
    local vision, over, against, broken = over_budget_and_against_the_rules()
    assert.warned(over, "would be refused", "is 1 and 0 is in use")
    assert.warned(against, "not here")
    assert.warned(broken, "admission.lua:3:")
    cluster.await_used(vision, { [objects.GPU] = "2" })
  end)

  it("the webhook answers only a client with a certificate", function()
    webhook.assert_needs_certificate()
  end)
end)

with_values("with enforcement Audit and failurePolicy Ignore", {
  enforcement = "Audit",
  failurePolicy = "Ignore",
}, function()
  it("Deny budgets, Lua refusals and script errors are only recorded", function()
    local _, over, against, broken = over_budget_and_against_the_rules()
    assert.silent(over)
    assert.silent(against)
    assert.silent(broken)
    assert.equal(3, replicas.total("bursar_reviews_total", { verdict = "audited" }))
  end)

  it("GPU pods start during an outage, and are counted after it", function()
    local vision = cluster.tenant("vision", { [objects.GPU] = 1 })
    replicas.stop()
    assert.admitted(cluster.submit(vision, 3))
    replicas.start()
    cluster.await_used(vision, { [objects.GPU] = "3" })
  end)
end)

describe("with the suite's own values again", function()
  it("Deny refuses", function()
    finally(cluster.reset)
    replicas.reconfigure({})
    assert.refused(cluster.submit(cluster.tenant("vision", { [objects.GPU] = 1 }), 2), "exceeded quota")
  end)
end)
