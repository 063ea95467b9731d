local api = require("support.api")
local claims = require("support.claims")
local cluster = require("support.cluster")
local eventually = require("support.eventually")
local json = require("support.json")
local objects = require("support.objects")
local policy = require("support.policy")
local replicas = require("support.replicas")

local STARVE_AFTER = 4
local NO_ROOM, NO_BUDGET = "Pending, waiting: Capacity", "Pending, waiting: Budget"

local function waiting(claim)
  return api.condition(api.get(claim), "Waiting")
end

local function tainted(key)
  return { taints = { { key = key, effect = "NoSchedule" } } }
end

describe("the binder", function()
  local vision

  before_each(function()
    vision = cluster.namespace("vision")
  end)
  after_each(cluster.reset)
  after_each(policy.reset)

  describe("chooses", function()
    it("the fullest node that fits, then the first by name", function()
      for _, name in ipairs({ "n3", "n2", "n1" }) do
        cluster.node(name, 4)
      end
      cluster.class("h100")
      cluster.pod(vision, 1, { nodeName = "n2" })
      cluster.await_free("h100", 11, 4)

      claims.bound(vision, "h100", 2, "n2")
      claims.bound(vision, "h100", 2, "n1", { kind = "GPUDevice" })
      claims.bound(vision, "h100", 1, "n2")
      claims.bound(vision, "h100", 3, "n3")
      cluster.await_free("h100", 3, 2)
    end)

    it("no node that is unselected, cordoned, not Ready or tainted, until the class tolerates the taint", function()
      local pool = { pool = "a" }
      cluster.node("a-unselected", 1)
      cluster.node("b-cordoned", 1, pool, { unschedulable = true })
      api.set_status(cluster.node("c-down", 1, pool), { conditions = { { type = "Ready", status = "False" } } })
      cluster.node("d-dedicated", 1, pool, tainted("dedicated"))
      cluster.node("e-stale-taint", 1, pool, tainted("node.kubernetes.io/unreachable"))
      cluster.class("h100", { nodeSelector = pool })

      claims.bound(vision, "h100", 1, "e-stale-taint")
      local second = claims.queue(vision, "h100", 1)
      claims.await(second, NO_ROOM)
      cluster.edit("GPUClass", "h100", { tolerations = { { key = "dedicated", operator = "Exists" } } })
      claims.await(second, "Bound on d-dedicated")
    end)

    it("by taints.lua, as soon as it changes, and leaves an idle claim under a taint", function()
      cluster.node("n1", 1, nil, tainted("dedicated"))
      cluster.node("n2", 2, nil, tainted("maintenance"))
      cluster.class("h100")
      local claim = claims.queue(vision, "h100", 1)
      claims.await(claim, NO_ROOM)

      policy.install({
        ["taints.lua"] = 'return { tolerates = function(_, taint) return taint.key == "maintenance" end }',
      })
      claims.await(claim, "Bound on n2")

      policy.reset()
      cluster.node("n3", 4)
      claims.bound(vision, "h100", 1, "n3")
      assert.equal("Bound on n2", claims.state(claim))
    end)
  end)

  describe("under a budget", function()
    before_each(function()
      cluster.node("n1", 4)
      cluster.node("n2", 4)
    end)

    it("weighs a claim for the total key", function()
      cluster.class("h100", { weight = "500m" })
      cluster.budget(vision, { total = 1 })
      claims.bound(vision, "h100", 2, "n1")
      assert.refused(claims.order(vision, "h100", 1), "budget total of tenant " .. vision .. " is 1 and 1 is in use")
    end)

    it("takes a lone raw key as a limit like any other", function()
      cluster.class("h100")
      cluster.budget(vision, { [objects.GPU] = 2 })
      claims.bound(vision, "h100", 1, "n1", { kind = "GPUDevice" })
      assert.refused(claims.order(vision, "h100", 2), "budget nvidia.com/gpu", "is 2 and 1 is in use")
    end)

    it("binds past a limit that only warns", function()
      cluster.class("h100")
      cluster.budget(vision, { h100 = 1 }, { enforcement = "Warn" })
      claims.bound(vision, "h100", 3, "n1")
      cluster.await_used(vision, { h100 = "3" })
    end)

    it("binds one of two orders that each fit, and the other when the first goes", function()
      cluster.class("h100")
      cluster.budget(vision, { h100 = 1 })
      cluster.await_free("h100", 8, 4)
      local first, second
      replicas.leaderless(function()
        first = api.add(objects.claim(vision, "h100", 1, { name = "a" }))
        second = api.add(objects.claim(vision, "h100", 1, { name = "b", kind = "GPUDevice" }))
        assert.equal(0, cluster.holds(vision))
        assert.admitted(cluster.ask(vision, 1))
      end)

      -- Neither has waited yet, so the one that gets its finalizer first wins.
      eventually(function()
        first, second = second, first
        assert.same({ "Bound on n1", NO_BUDGET }, { claims.state(first), claims.state(second) })
      end)
      local text = "1 of GPUClass h100 refused: budget h100 of tenant " .. vision .. " is 1 and 1 is in use"
      assert.contains(waiting(second).message, text)
      local event = cluster.await_reason(second, "Budget")
      assert.equal("Warning", event.type)
      assert.contains(event.message, text)
      cluster.await_used(vision, { h100 = "1" })

      api.delete(first)
      claims.await(second, "Bound on n1")
    end)

    it("binds a waiting order when a sibling's pod ends, or their parent's limit rises", function()
      cluster.class("h100")
      local parent = objects.unique("research")
      local speech = cluster.namespace("speech", { ["bursar.dev/parent"] = parent })
      cluster.label("Namespace", vision, { ["bursar.dev/parent"] = parent })
      cluster.budget(parent, { h100 = 2 })
      local pod = cluster.pod(speech, 2)
      local small, large = claims.queue(vision, "h100", 1), claims.queue(vision, "h100", 3)
      claims.await(small, NO_BUDGET)
      claims.await(large, NO_BUDGET)
      assert.is_not.contains(waiting(small).message, speech)

      api.set_status(pod, { phase = "Succeeded" })
      claims.await(small, "Bound on n1")
      claims.await(large, NO_BUDGET)
      cluster.edit("GPUBudget", parent, { limits = { h100 = 4 } })
      claims.await(large, "Bound on n1")
    end)
  end)

  it("checks an order again, and says what it waits for until all is well", function()
    local claim = claims.queue(vision, "l40s", 2)
    local function await_reason(reason, text)
      claims.await(claim, "Pending, waiting: " .. reason)
      assert.contains(waiting(claim).message, text)
      assert.equal("True", waiting(claim).status)
    end
    await_reason("ClassNotFound", "GPUClass l40s does not exist")
    cluster.class("l40s", { mode = "vgpu" })
    await_reason("ClassUnusable", "one VM is limited to maxCount 1")
    cluster.edit("GPUClass", "l40s", { maxCount = 2 })
    await_reason("NotEntitled", "is not entitled to vGPU")
    cluster.label("Namespace", vision, { ["namespace.cozystack.io/vgpu"] = "true" })
    await_reason("Capacity", "free units")
    cluster.node("n1", 2)
    claims.await(claim, "Bound on n1")
  end)

  describe("among waiting orders", function()
    local pods

    before_each(function()
      cluster.node("n1", 4)
      cluster.class("h100")
      pods = {}
      for i = 1, 4 do
        pods[i] = cluster.pod(vision, 1, { nodeName = "n1" })
      end
      cluster.await_free("h100", 0, 0)
    end)

    local function queue(count, options)
      return claims.await(claims.queue(vision, "h100", count, options), NO_ROOM)
    end

    -- The binder counts a claim's wait from its stored condition, so no spec has to race with starveAfter.
    local function set_waited(claim, seconds)
      local stored = api.get(claim)
      api.condition(stored, "Waiting").lastTransitionTime = os.date("!%Y-%m-%dT%H:%M:%SZ", os.time() - seconds)
      local operator = api.as("system:serviceaccount:bursar-system:bursar", "system:masters")
      assert.admitted(operator.set_status(claim, { conditions = stored.status.conditions }))
    end

    it("serves the oldest first, and by name within a second", function()
      local oldest = queue(1, { name = "z" })
      cluster.await_seconds_after(oldest.metadata.creationTimestamp, 1)
      local first, last
      eventually(function()
        last = claims.queue(vision, "h100", 1, { name = objects.unique("b") })
        first = claims.queue(vision, "h100", 1, { name = objects.unique("a"), kind = "GPUDevice" })
        if first.metadata.creationTimestamp ~= last.metadata.creationTimestamp then
          api.delete(first)
          api.delete(last)
          error("a second began between the two")
        end
      end)
      claims.await(first, NO_ROOM)
      claims.await(last, NO_ROOM)

      for i, claim in ipairs({ oldest, first, last }) do
        api.delete(pods[i])
        claims.await(claim, "Bound on n1")
      end
    end)

    it("keeps that order across a change of leader", function()
      local oldest = queue(1, { name = "z", kind = "GPUDevice" })
      cluster.await_seconds_after(oldest.metadata.creationTimestamp, 1)
      local younger = { queue(1, { name = "a" }), queue(1, { name = "b", kind = "GPUDevice" }) }
      replicas.leaderless(function()
        api.delete(pods[1])
      end)
      claims.await(oldest, "Bound on n1")
      for _, claim in ipairs(younger) do
        claims.await(claim, NO_ROOM)
      end
    end)

    it("reserves a node for a large claim that has starved, against claims and not against pods", function()
      api.delete(pods[1])
      cluster.await_free("h100", 1, 1)
      local large = queue(4)
      set_waited(large, -3600)
      local early = claims.await(claims.queue(vision, "h100", 1), "Bound on n1")
      api.delete(early)
      cluster.await_gone(early)
      set_waited(large, STARVE_AFTER)

      replicas.await_metric("bursar_class_free_units", { class = "h100" }, 1)
      local late = claims.add(vision, "h100", 1)
      claims.await(late, "Pending, waiting: Queued")
      assert.silent(cluster.ask(vision, 1))
      cluster.await_free("h100", 1, 1)

      api.delete(api.object("Pod", vision))
      claims.await(large, "Bound on n1")
      claims.await(late, NO_ROOM)
    end)

    it("reserves no node that a held claim keeps too small", function()
      api.delete(pods[1])
      claims.bound(vision, "h100", 1, "n1")
      local hopeless = queue(4)
      set_waited(hopeless, STARVE_AFTER)
      api.delete(pods[2])
      claims.bound(vision, "h100", 1, "n1")
      assert.equal(NO_ROOM, claims.state(hopeless))
    end)
  end)

  describe("when a class is deleted", function()
    local class, claim

    before_each(function()
      cluster.node("n1", 4)
      class = cluster.class("h100")
      claim = claims.bound(vision, "h100", 3, "n1")
    end)

    it("takes no more orders, still moves its claims, and lets it go with the last bound one", function()
      local pending = claims.await(claims.queue(vision, "h100", 2), NO_ROOM)
      cluster.pod(vision, 1)
      api.delete(class)

      claims.await(pending, "Pending, waiting: ClassDeleted")
      eventually(function()
        assert.refused(claims.ask(vision, "h100", 1), "GPUClass h100 is being deleted; choose another class")
      end)
      cluster.node("n2", 8)
      api.delete(api.object("Node", nil, "n1"))
      claims.await(claim, "Bound on n2")
      assert.equal("Pending, waiting: ClassDeleted", claims.state(pending))
      assert.same({ "gpu.cozystack.io/class-protection" }, api.get(class).metadata.finalizers)

      api.delete(claim)
      cluster.await_gone(class)
      claims.await(pending, "Pending, waiting: ClassNotFound")
    end)

    it("by force leaves its claims as they are, and they can be deleted", function()
      api.delete(class)
      api.patch(class, { metadata = { finalizers = json.null } })
      claims.await(claims.queue(vision, "h100", 1), "Pending, waiting: ClassNotFound")
      local status = api.get(claim).status
      assert.same({ "Bound", "n1" }, { status.phase, status.nodeName })
      api.delete(claim)
      cluster.await_gone(claim)
    end)
  end)
end)
