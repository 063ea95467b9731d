local api = require("support.api")
local claims = require("support.claims")
local cluster = require("support.cluster")
local json = require("support.json")
local objects = require("support.objects")
local replicas = require("support.replicas")
local system = require("system")

local LOST_GRACE = 3

local function cordon(node, on)
  api.patch(node, { spec = { unschedulable = on or json.null } })
end

local function set_ready(node, status)
  local now = os.date("!%Y-%m-%dT%H:%M:%SZ")
  api.set_status(node, { conditions = { { type = "Ready", status = status, lastTransitionTime = now } } })
end

describe("an idle claim", function()
  local vision, n1, n2

  local function fill(node)
    return cluster.pod(cluster.namespace("other"), 4, { nodeName = node })
  end

  before_each(function()
    vision = cluster.namespace("vision")
    n1, n2 = cluster.node("n1", 4, { pool = "a" }), cluster.node("n2", 4, { pool = "a" })
    cluster.class("h100", { nodeSelector = { pool = "a" } })
  end)
  after_each(cluster.reset)

  for _, kind in ipairs(claims.KINDS) do
    describe("of kind " .. kind, function()
      before_each(function()
        cluster.budget(vision, { h100 = 4 })
      end)

      it("moves off a cordoned node, even over budget", function()
        local claim = claims.bound(vision, "h100", 2, "n1", { kind = kind })
        cluster.edit("GPUBudget", vision, { limits = { h100 = 1 } })
        cordon(n1, true)
        claims.await(claim, "Bound on n2")
        cluster.await_free("h100", 2, 2)
        cluster.await_used(vision, { h100 = "2" })
      end)

      it("is Lost and charged when its node goes, and gets the next units before an older order", function()
        local pods = { fill("n2"), cluster.pod(vision, 1, { nodeName = "n1" }) }
        cluster.await_free("h100", 3, 3)
        local older, claim
        -- With no binder, the older claim cannot starve and reserve n1 before the claim is there.
        replicas.leaderless(function()
          older = claims.queue(cluster.namespace("speech"), "h100", 4)
          cluster.await_seconds_after(older.metadata.creationTimestamp, 1)
          claim = claims.add(vision, "h100", 2, { kind = kind })
        end)
        claims.await(older, "Pending, waiting: Capacity")
        claims.await(claim, "Bound on n1")
        api.delete(pods[2])

        api.delete(n1)

        claims.await(claim, "Lost on n1, waiting: Capacity")
        cluster.await_condition("GPUClass", "h100", "LostCapacity", "True")
        cluster.await_used(vision, { h100 = "2" })
        assert.refused(cluster.submit(vision, 3), "is 4 and 2 is in use")

        api.delete(pods[1])
        claims.await(claim, "Bound on n2")
        claims.await(older, "Pending, waiting: Capacity")
        cluster.await_condition("GPUClass", "h100", "LostCapacity", "False")
      end)
    end)
  end

  it("of a Stay class stays on a cordoned node with no condition, until the class says Move", function()
    cluster.edit("GPUClass", "h100", { onCordon = "Stay" })
    local claim = claims.bound(vision, "h100", 2, "n1")
    cordon(n1, true)
    cluster.await_free("h100", 4, 4)
    claims.bound(vision, "h100", 1, "n2")
    assert.same(claim, api.get(claim))

    cluster.edit("GPUClass", "h100", { onCordon = "Move" })
    claims.await(claim, "Bound on n2")
  end)

  it("with nowhere to go stays on a cordoned node and says so, until the cordon goes or there is room", function()
    local pod = fill("n2")
    local claim = claims.bound(vision, "h100", 2, "n1")

    cordon(n1, true)
    claims.await(claim, "Bound on n1, waiting: Cordoned")
    assert.equal("Warning", cluster.await_reason(claim, "Cordoned").type)
    cordon(n1, false)
    assert.equal(claim.status.boundAt, claims.await(claim, "Bound on n1").status.boundAt)

    cordon(n1, true)
    claims.await(claim, "Bound on n1, waiting: Cordoned")
    api.delete(pod)
    claims.await(claim, "Bound on n2")
  end)

  it("leaves a node that its class no longer selects", function()
    local claim = claims.bound(vision, "h100", 2, "n1")
    cluster.label("Node", "n1", { pool = "b" })
    claims.await(claim, "Bound on n2")
    cluster.edit("GPUClass", "h100", { nodeSelector = { pool = "c" } })
    claims.await(claim, "Lost on n2, waiting: Capacity")
  end)

  it("leaves a node that is not Ready only after the grace, and is rebound when one returns", function()
    local staying = claims.bound(vision, "h100", 3, "n1")
    local moving = claims.bound(vision, "h100", 1, "n1")
    claims.bound(vision, "h100", 2, "n2")

    local since = os.time()
    set_ready(n1, "Unknown")
    claims.await(moving, "Bound on n2")
    assert.is_true(os.time() - since >= LOST_GRACE, "it left within the grace")
    claims.await(staying, "Lost on n1, waiting: Capacity")

    set_ready(n1, "True")
    claims.await(staying, "Bound on n1")
  end)

  it("leaves a node that stays short after the grace if it came last, and no more leave than must", function()
    local early = claims.bound(vision, "h100", 2, "n1", { name = "z" })
    cluster.await_seconds_after(early.status.boundAt, 1)
    local late = claims.bound(vision, "h100", 2, "n1", { name = "a" })

    local since = system.monotime()
    api.set_status(n1, { allocatable = { [objects.GPU] = "3" } })
    claims.await(late, "Bound on n2")
    assert.is_true(system.monotime() - since >= LOST_GRACE, "it left within the grace")
    cluster.await_free("h100", 3, 2)
    assert.same(early, api.get(early))
  end)

  it("is not looked at, nor is anything written, for a heartbeat", function()
    local held = claims.bound(vision, "h100", 4, "n1")
    local waiting = claims.await(claims.queue(vision, "h100", 5), "Pending, waiting: Capacity")
    local leader = replicas.leader()
    local function activity()
      local seen = { tasks = assert(replicas.metric(leader, "bursar_binder_tasks_total")) }
      for _, object in ipairs({ held, waiting, objects.class("h100"), cluster.ledger() }) do
        table.insert(seen, api.get(object).metadata.resourceVersion)
      end
      return seen
    end
    -- The last timers are the waiting order's starvation and the ledger's tidying.
    cluster.await_seconds_after(api.condition(waiting, "Waiting").lastTransitionTime, 6)
    cluster.await_no_holds()
    local before = activity()

    for beat = 1, 10 do
      local ready = { type = "Ready", status = "True", lastHeartbeatTime = ("2030-01-01T00:00:%02dZ"):format(beat) }
      api.set_status(beat % 2 == 0 and n1 or n2, { conditions = { ready, { type = "PIDPressure", status = "False" } } })
      api.patch(n1, { metadata = { annotations = { ["kubevirt.io/heartbeat"] = ready.lastHeartbeatTime } } })
    end
    replicas.await_renewals(2)

    assert.same(before, activity())
    cordon(n1, true)
    claims.await(held, "Bound on n2")
    assert.is_true(activity().tasks > before.tasks)
  end)
end)
