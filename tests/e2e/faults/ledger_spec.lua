local api = require("support.api")
local cluster = require("support.cluster")
local eventually = require("support.eventually")
local http = require("support.http")
local objects = require("support.objects")
local queue = require("support.queue")
local replicas = require("support.replicas")
local system = require("system")

local WIDTH, POD_ROUTE = 32, { route = "/validate-pod" }

local function burst(namespace, count, width)
  return api.burst(count, function()
    return objects.pod(namespace, 1)
  end, width)
end

local function stored(namespace)
  return #api.list("Pod", namespace)
end

-- Sends 400 creates, of which at most 60 are judged before a replica is killed with reviews waiting on it. Both are
-- frozen until then, since the API server may favour either. Returns how many answers have each code.
local function kill_amid_burst(namespace)
  local reviewed = replicas.total("bursar_reviews_total", POD_ROUTE)
  local early = burst(namespace, 60, WIDTH)
  eventually(function()
    assert.is_true(replicas.total("bursar_reviews_total", POD_ROUTE) >= reviewed + 5)
  end)
  local late = replicas.frozen(function()
    local wait = burst(namespace, 340, WIDTH)
    replicas.kill(eventually(function()
      local first, second = replicas.unread_connections(1), replicas.unread_connections(2)
      assert(first + second >= WIDTH, ("only %d and %d reviews wait"):format(first, second))
      return first > second and 1 or 2
    end))
    return wait
  end)
  return http.tally(table.move(early(), 1, 60, 341, late()))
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

    finally(queue.restore_gate)
    queue.skip_gate()
    local answers = kill_amid_burst(vision)
    local before_hold = system.monotime()
    assert.refused(cluster.submit(capped, 4), "exceeded quota: no-pods")
    local after_hold = system.monotime()
    assert.equal(1, cluster.holds(capped))
    assert.refused(cluster.ask(capped, 1), "is 4 and 4 is in use")
    api.delete(quota)
    replicas.start()

    assert.is_true((answers[500] or 0) > 0, "the kill cut no review short")
    assert.is_true(answers[403] > 0)
    assert.is_true(answers[201] <= 100, answers[201] .. " were admitted")
    assert.equal(answers[201], stored(vision))

    eventually(function()
      assert.equal(0, cluster.holds())
    end, after_hold + 45 + eventually.SLACK - system.monotime())
    assert.is_true(system.monotime() - before_hold > 35, "the hold went while its pod could still be stored")
    eventually(function()
      assert.admitted(cluster.ask(capped, 4))
    end)
    assert.admitted(cluster.submit(capped, 4))
    burst(vision, 110 - answers[201], WIDTH)()
    assert.equal(100, stored(vision))
  end)

  it("is not written, nor is any status, for an idle cluster, a refusal or a dry run", function()
    local vision = cluster.tenant("vision", { h100 = 2 })
    cluster.pod(vision, 1)
    cluster.await_used(vision, { h100 = "1" })
    cluster.await_no_holds()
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
end)
