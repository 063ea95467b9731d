local api = require("support.api")
local cluster = require("support.cluster")
local eventually = require("support.eventually")
local http = require("support.http")
local objects = require("support.objects")
local replicas = require("support.replicas")
local system = require("system")

local function burst(namespace, count, width)
  return api.burst(count, function()
    return objects.pod(namespace, 1)
  end, width)
end

local function stored(namespace)
  return #api.list("Pod", namespace)
end

describe("the ledger", function()
  before_each(function()
    cluster.class("h100")
  end)
  after_each(cluster.reset)

  -- One test, so that both kinds of orphan wait out the same 40 seconds.
  it("never overshoots when a replica is killed in a burst, and frees holds without a pod within 45 s", function()
    local vision, capped = cluster.tenant("vision", { h100 = 100 }), cluster.tenant("capped", { h100 = 4 })
    local quota = api.add(api.object("ResourceQuota", capped, "no-pods", { spec = { hard = { pods = "0" } } }))
    eventually(function()
      assert.refused(cluster.ask(capped, nil), "exceeded quota: no-pods")
    end)

    local reviewed = replicas.pod_reviews(2)
    local wait = burst(vision, 400, 32)
    eventually(function()
      assert.is_true(replicas.pod_reviews(2) >= reviewed + 5)
    end)
    replicas.kill(2)
    assert.refused(cluster.submit(capped, 4), "exceeded quota: no-pods")
    local deadline = system.monotime() + 45
    local answers = http.tally(wait())
    replicas.start()

    assert.is_true((answers[500] or 0) > 0, "the kill cut no review short")
    assert.is_true(answers[403] > 0)
    assert.is_true(answers[201] <= 100, answers[201] .. " were admitted")
    assert.equal(answers[201], stored(vision))
    assert.equal(1, cluster.holds(capped))
    assert.refused(cluster.ask(capped, 1), "is 4 and 4 is in use")
    api.delete(quota)

    eventually(function()
      assert.equal(0, cluster.holds())
    end, deadline - system.monotime())
    assert.is_true(system.monotime() > deadline - 10, "the hold went while its pod could still be stored")
    assert.admitted(cluster.submit(capped, 4))
    burst(vision, 50)()
    assert.equal(100, stored(vision))
  end)

  it("is not written, nor is any status, for an idle cluster, a refusal or a dry run", function()
    local vision = cluster.tenant("vision", { h100 = 2 })
    cluster.pod(vision, 1)
    cluster.await_used(vision, { h100 = "1" })
    eventually(function()
      assert.equal(0, cluster.holds())
    end, 45)
    local function versions()
      return {
        ledger = cluster.ledger().metadata.resourceVersion,
        budget = api.get(objects.budget(vision)).metadata.resourceVersion,
        class = api.get(objects.class("h100")).metadata.resourceVersion,
      }
    end
    local before = versions()

    assert.refused(cluster.submit(vision, 2))
    assert.admitted(cluster.ask(vision, 1))
    replicas.await_renewals(4)

    assert.same(before, versions())
  end)

  it("is busy for about 40 s after it is deleted, and then overshoots nothing", function()
    local vision = cluster.tenant("vision", { h100 = 10 })
    cluster.pod(vision, 6)
    local ledger, since = cluster.ledger(), system.monotime()

    api.delete(ledger)

    local response = cluster.submit(vision, 1)
    assert.answered(429, response, "ledger")
    assert.equal("1", response.headers["retry-after"])
    assert.same({ [429] = 20 }, http.tally(burst(vision, 20)()))
    assert.admitted(cluster.submit(vision, nil, { name = "no-gpu" }))
    for _, i in ipairs(replicas.ALL) do
      assert.answered(200, replicas.probe(i, "/readyz"))
    end

    eventually(function()
      assert.admitted(cluster.ask(vision, 1))
    end, 50)
    assert.is_true(system.monotime() - since >= 40, "it opened while a lost hold's pod could still be stored")
    assert.not_equal(ledger.metadata.uid, cluster.ledger().metadata.uid)
    assert.same({ [201] = 4, [403] = 16 }, http.tally(burst(vision, 20)()))
  end)
end)
