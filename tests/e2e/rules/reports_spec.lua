local api = require("support.api")
local cluster = require("support.cluster")
local eventually = require("support.eventually")
local objects = require("support.objects")
local queue = require("support.queue")
local replicas = require("support.replicas")
local shell = require("support.shell")

describe("bursar reports", function()
  local vision

  before_each(function()
    cluster.node("n1", 8)
    cluster.class("h100")
    vision = cluster.tenant("vision", { h100 = 2 })
  end)
  after_each(cluster.reset)

  local function deploy(replica_count, units)
    local deployment = api.add(objects.deployment(vision, replica_count, units))
    finally(function()
      api.delete(deployment)
      -- Its retries would be counted in the next spec.
      eventually(function()
        api.delete(api.object("ReplicaSet", vision))
        assert.same({}, api.list("ReplicaSet", vision))
      end)
    end)
  end

  it("a refusal as an Event on the Deployment's ReplicaSet, and not once for each retry", function()
    deploy(5, 1)
    local event = cluster.await_event(vision, "ReplicaSet", "is 2 and 2 is in use")
    assert.equal("Warning", event.type)
    assert.matches("^train%-", event.involvedObject.name)

    eventually(function()
      assert.is_true(#replicas.decisions(vision) >= 10)
      assert.equal(2, #queue.released(vision)) -- While earlier holds are slow to settle, a further pod is gated.
    end)
    local alike = 0
    for _, other in ipairs(api.list("Event", vision)) do
      alike = alike + (other.reason == event.reason and 1 or 0)
    end
    assert.is_true(alike <= #replicas.ALL, alike .. " Events")
  end)

  it("a warning, which the controller would lose, as an Event too", function()
    cluster.edit("GPUBudget", vision, { enforcement = "Warn" })
    deploy(1, 3)
    cluster.await_event(vision, "ReplicaSet", "would be refused")
  end)

  it("each decision as one JSON line", function()
    cluster.pod(vision, 2, { name = "logged-yes" })
    assert.refused(cluster.submit(vision, 1, { name = "logged-no" }))
    for name, verdict in pairs({ ["logged-yes"] = "admitted", ["logged-no"] = "refused" }) do
      eventually(function()
        local entries = replicas.decisions('"' .. name .. '"')
        assert.equal(1, #entries)
        local entry = entries[1]
        assert.same({ vision, name, verdict, "admin" }, { entry.namespace, entry.name, entry.verdict, entry.user })
      end)
    end
  end)

  it("limits, use and verdicts as metrics", function()
    local refusals = { route = "/validate-pod", verdict = "refused" }
    local refused = replicas.total("bursar_reviews_total", refusals)
    local timed = replicas.total("bursar_review_duration_seconds_count")
    cluster.pod(vision, 1)
    assert.refused(cluster.submit(vision, 2))

    assert.equal(refused + 1, replicas.total("bursar_reviews_total", refusals))
    assert.equal(timed + 2, replicas.total("bursar_review_duration_seconds_count"))
    local leader, labels = replicas.leader(), { tenant = vision, key = "h100" }
    eventually(function()
      assert.equal(2, replicas.metric(leader, "bursar_budget_limit", labels))
      assert.equal(1, replicas.metric(leader, "bursar_budget_used", labels))
    end)
    assert.equal(2, replicas.total("bursar_ready"))
  end)

  it("use and free units in kubectl's columns", function()
    cluster.pod(vision, 1, { nodeName = "n1" })
    eventually(function()
      assert.matches("vision%-%w+%s+Deny%s+h100 1/2%s+True%s+False", (shell.kubectl("get", "gpubudgets")))
      assert.matches("h100%s+passthrough%s+7%s", (shell.kubectl("get", "gpuclasses")))
    end)
  end)
end)
