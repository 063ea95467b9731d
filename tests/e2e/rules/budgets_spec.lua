local api = require("support.api")
local cluster = require("support.cluster")
local eventually = require("support.eventually")
local json = require("support.json")
local objects = require("support.objects")
local replicas = require("support.replicas")

local SMALL, LARGE = "nvidia.com/mig-1g.5gb", "nvidia.com/mig-3g.20gb"

describe("a budget", function()
  before_each(function()
    cluster.class("h100")
  end)
  after_each(cluster.reset)

  it("refuses with the numbers, and names only the requester's own pods", function()
    local vision = cluster.tenant("vision", { h100 = 8 })
    local intern = cluster.namespace("intern", { ["bursar.dev/parent"] = vision })
    cluster.pod(vision, 4, { name = "train-0" })
    cluster.pod(intern, 3, { name = "private-0" })
    cluster.await_used(vision, { h100 = "7" })

    local response = cluster.submit(vision, 2)

    local sentence = "exceeded quota: 2 of GPUClass h100 refused: budget h100 of tenant %s is 8 and 7 is in use."
    assert.refused(response, sentence:format(vision), "pod train-0 holds 4", "1 would fit now")
    assert.is_not.contains(response.message, "private-0")
    assert.admitted(cluster.submit(vision, 1))
  end)

  it("limits by every spelling of a key, and refuses in that spelling", function()
    local tenants = {}
    for _, key in ipairs({
      "h100",
      "gpu.cozystack.io/h100",
      "h100.gpuclass.cozystack.io/devices",
      "total",
      "gpu.cozystack.io/total",
      "gpuclass.cozystack.io/devices",
      "nvidia.com/gpu",
      "requests.nvidia.com/gpu",
      "limits.nvidia.com/gpu",
    }) do
      tenants[key] = cluster.tenant("team", { [key] = "2" })
      cluster.pod(tenants[key], 2)
    end
    for key, tenant in pairs(tenants) do
      local numbers = ("budget %s of tenant %s is 2 and 2 is in use"):format(key, tenant)
      assert.refused(cluster.submit(tenant, 1), "exceeded quota: ", numbers)
      cluster.await_status("GPUBudget", tenant, { limits = { [key] = "2" }, used = { [key] = "2" } })
    end
  end)

  it("holds to the lower of two limits on one thing", function()
    local vision = cluster.tenant("vision", { h100 = 5, ["gpu.cozystack.io/h100"] = 3 })
    assert.refused(cluster.submit(vision, 4), "budget gpu.cozystack.io/h100 of tenant " .. vision .. " is 3")
    assert.admitted(cluster.submit(vision, 3))
  end)

  it("forbids with a limit of 0, and does not limit what it does not name", function()
    local vision = cluster.tenant("vision", { h100 = 0, ["amd.com/gpu"] = 1 })
    assert.refused(cluster.submit(vision, 1), "is 0 and 0 is in use")
    assert.refused(cluster.submit(vision, { ["amd.com/gpu"] = 2 }), "budget amd.com/gpu of tenant")
    assert.admitted(cluster.submit(vision, { [SMALL] = 1000 }))
    assert.admitted(cluster.submit(cluster.namespace("unlimited"), 1000))
  end)

  it("adds classes to the total by weight, exactly", function()
    cluster.class("small", { resource = SMALL, weight = 0.125 })
    cluster.class("large", { resource = LARGE, weight = "500m" })
    local vision = cluster.tenant("vision", { small = 8, large = 8, total = 1.5 })
    cluster.pod(vision, { [SMALL] = 2 })
    cluster.pod(vision, { [LARGE] = 2 })
    cluster.await_used(vision, { small = "2", large = "2", total = "1.25" })
    assert.refused(cluster.ask(vision, { [SMALL] = 3 }), "budget total", "is 1.5 and 1.25 is in use")
    assert.admitted(cluster.ask(vision, { [SMALL] = 2 }))

    cluster.edit("GPUClass", "large", { weight = "0.25" })
    cluster.await_used(vision, { small = "2", large = "2", total = "0.75" })
  end)

  it("may be lowered below use, and then refuses only what would raise that key", function()
    local vision = cluster.tenant("vision", { h100 = 8 })
    local big, small = cluster.pod(vision, 4), cluster.pod(vision, 2)
    assert.equal("True", cluster.await_condition("GPUBudget", vision, "Ready", "True").status)
    cluster.await_condition("GPUBudget", vision, "OverBudget", "False")
    cluster.await_condition("GPUBudget", vision, "Misconfigured", "False")

    cluster.edit("GPUBudget", vision, { limits = { h100 = 2 } })

    assert.contains(cluster.await_condition("GPUBudget", vision, "OverBudget", "True").message, "h100")
    assert.refused(cluster.submit(vision, 1), "is 2 and 6 is in use")
    assert.admitted(cluster.submit(vision, { ["amd.com/gpu"] = 1 }))
    assert.admitted(api.try_patch(small, { metadata = { labels = { edited = "yes" } } }))
    api.delete(big)
    cluster.await_condition("GPUBudget", vision, "OverBudget", "False")
    cluster.await_used(vision, { h100 = "2" })
  end)

  it("counts the pods that were there before it, and stops limiting when deleted", function()
    local vision = cluster.namespace("vision")
    cluster.pod(vision, 3)
    local budget = cluster.budget(vision, { h100 = 4 })
    assert.refused(cluster.submit(vision, 2), "is 4 and 3 is in use")
    api.delete(budget)
    eventually(function()
      assert.admitted(cluster.ask(vision, 2))
    end)
  end)

  it("admits with a warning under Warn, silently under Audit, and counts under both", function()
    cluster.node("n1", 8)
    cluster.await_free("h100", 8, 8)
    local warn = cluster.tenant("warn", { h100 = 1 }, { enforcement = "Warn" })
    local audit = cluster.tenant("audit", { h100 = 1 }, { enforcement = "Audit" })
    local audited = replicas.total("bursar_reviews_total", { verdict = "audited" })

    assert.silent(cluster.submit(warn, 1))
    assert.warned(cluster.submit(warn, 2), "would be refused", "is 1 and 1 is in use")
    assert.silent(cluster.submit(audit, 3))

    assert.equal(audited + 1, replicas.total("bursar_reviews_total", { verdict = "audited" }))
    for _, tenant in ipairs({ warn, audit }) do
      cluster.await_used(tenant, { h100 = "3" })
      cluster.await_condition("GPUBudget", tenant, "OverBudget", "True")
    end
  end)

  describe("at kubectl apply", function()
    it("is refused for a malformed key or limit", function()
      for _, key in ipairs({ "not a key", "H100", "gpu.cozystack.io/", "a/b/c", ".gpuclass.cozystack.io/devices" }) do
        assert.denied(api.create(objects.budget("vision", { [key] = 1 })), key)
      end
      assert.denied(api.create(objects.budget("vision", { h100 = json.null })), "h100")
      for _, limit in ipairs({ -1, "-1", "eight", true }) do
        assert.answered(422, api.create(objects.budget("vision", { h100 = limit })), "spec.limits.h100")
      end
      assert.denied(api.create(objects.budget("vision", { h100 = "9e99" })), "h100")
      assert.answered(422, api.create(objects.budget("vision", {}, { enforcement = "Maybe" })), "spec.enforcement")
    end)

    it("is refused for a cycle of parents", function()
      assert.denied(api.create(objects.budget("own", {}, { parent = "own" })), "cycle")
      local top = cluster.budget("top", { h100 = 1 })
      cluster.budget("middle", { h100 = 1 }, { parent = "top" })
      cluster.budget("bottom", { h100 = 1 }, { parent = "middle" })
      replicas.await_cached("gpubudgets", 3)
      assert.denied(api.try_patch(top, { spec = { parent = "bottom" } }), "cycle", "top", "bottom")
    end)

    it("is warned of a key that names no class, with the nearest name, until the class exists", function()
      cluster.class("l40s", { resource = "nvidia.com/l40s" })
      replicas.await_cached("gpuclasses", 2)
      local vision = cluster.namespace("vision")
      assert.warned(api.create(objects.budget(vision, { h10 = 1 })), "h10", "h100")
      assert.contains(cluster.await_condition("GPUBudget", vision, "Misconfigured", "True").message, "h10")
      eventually(function()
        assert.is_true(replicas.total("bursar_findings") > 0)
      end)
      cluster.class("h10", { resource = "nvidia.com/h10" })
      cluster.await_condition("GPUBudget", vision, "Misconfigured", "False")
    end)

    it("is warned of a parent that does not exist, with the nearest name, until it does", function()
      cluster.budget("research", { h100 = 1 })
      replicas.await_cached("gpubudgets", 1)
      local vision = cluster.namespace("vision")
      assert.warned(api.create(objects.budget(vision, { h100 = 1 }, { parent = "reserch" })), "reserch", "research")
      assert.contains(cluster.await_condition("GPUBudget", vision, "Misconfigured", "True").message, "reserch")
      assert.silent(api.try_patch(objects.budget(vision), { spec = { parent = "research" } }))
      cluster.await_condition("GPUBudget", vision, "Misconfigured", "False")
    end)

    it("is warned of a resource that the webhook never sees", function()
      assert.warned(
        api.create(objects.budget(cluster.namespace("lab"), { ["example.com/fpga"] = 1 })),
        "example.com/fpga"
      )
    end)
  end)
end)
