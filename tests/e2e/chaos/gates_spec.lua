-- What gates do over the time that a hold lasts.
local api = require("support.api")
local cluster = require("support.cluster")
local controllers = require("support.controllers")
local eventually = require("support.eventually")
local objects = require("support.objects")
local queue = require("support.queue")
local system = require("system")

local EIGHT = { cpu = 1, [objects.GPU] = 8 }

-- Calls `check` twice a second with the seconds that have passed.
local function throughout(seconds, check)
  local began = system.monotime()
  repeat
    check(system.monotime() - began)
    system.sleep(0.5)
  until system.monotime() - began > seconds
end

describe("with gates,", function()
  before_each(function()
    cluster.class("h100")
  end)
  after_each(cluster.reset)

  -- One test, so that all three wait out the same minutes. A Job tries after 63 s and 123 s.
  it("workloads whose pods a ResourceQuota refuses leave their siblings the parent's room", function()
    local of_deployment, beside_deployment = queue.siblings_with_quota()
    local of_jobs, beside_jobs = queue.siblings_with_quota()
    local of_slow = queue.siblings_with_quota()
    api.add(controllers.workload("Deployment", of_deployment, EIGHT))
    for _ = 1, 10 do
      api.add(controllers.workload("Job", of_jobs, EIGHT))
    end
    -- As a replica sees a Job that had backed off before it started.
    local slow = objects.pod(of_slow, EIGHT)
    local owner = { apiVersion = "batch/v1", kind = "Job", name = "slow", uid = "slow", controller = true }
    slow.metadata = { namespace = of_slow, generateName = "slow-", ownerReferences = { owner } }
    assert.refused(api.create(slow), "no-cpu")
    assert.equal(1, cluster.holds(of_slow))

    throughout(130, function(seconds)
      assert.admitted(cluster.ask(beside_deployment, seconds < 60 and 32 or 48))
      if seconds >= 60 then
        assert.admitted(cluster.ask(beside_jobs, 48))
      end
    end)
    assert.refused(api.create(slow), "no-cpu")
    assert.equal(0, cluster.holds(of_slow))
    controllers.delete_all(of_deployment)
    controllers.delete_all(of_jobs)
  end)

  it("pods wait out a lost ledger, and then take only the room that is free", function()
    local vision = cluster.tenant("vision", { h100 = 4 }, queue.WAIT)
    local done = cluster.pod(vision, 2, { name = "done" })
    api.add(queue.member(vision, 1, "g", 2, { name = "g-1" }))
    queue.await_released(vision, { "done", "g-1" })
    for i = 1, 4 do
      cluster.pod(vision, 1, { name = "p" .. i })
    end
    cluster.await_no_holds()

    api.delete(cluster.ledger())
    api.delete(done)
    throughout(35, function()
      assert.same({ "g-1" }, queue.released(vision))
    end)

    queue.await_released(vision, { "g-1", "p1", "p2" }, 10 + eventually.SLACK)
    api.add(queue.member(vision, 1, "g", 2, { name = "g-2" }))
    queue.await_released(vision, { "g-1", "g-2", "p1", "p2" })
  end)
end)
