local api = require("support.api")
local claims = require("support.claims")
local cluster = require("support.cluster")
local objects = require("support.objects")
local replicas = require("support.replicas")

-- These restart the replicas with values of their own, and the last one puts the suite's back.
describe("claims", function()
  local vision, n1

  before_each(function()
    vision = cluster.namespace("vision")
    n1 = cluster.node("n1", 4)
    cluster.node("n2", 4)
    cluster.class("h100")
  end)
  after_each(cluster.reset)

  describe("with a long lostGrace and another admin group", function()
    lazy_setup(function()
      replicas.reconfigure({ lostGrace = "1h", adminGroups = { "platform" } })
    end)

    it("sit out a kubelet's restart, while the class's free units drop", function()
      local claim = claims.bound(vision, "h100", 2, "n1")
      local now = os.date("!%Y-%m-%dT%H:%M:%SZ")
      local function report(ready, units)
        local condition = { type = "Ready", status = ready, lastTransitionTime = now }
        api.set_status(n1, { conditions = { condition }, allocatable = { [objects.GPU] = units } })
      end

      report("False", "4")
      cluster.await_free("h100", 4, 4)
      report("True", "0")
      claims.bound(vision, "h100", 1, "n2")
      cluster.await_free("h100", 3, 3)
      report("True", "4")
      cluster.await_free("h100", 5, 3)

      assert.same(claim, api.get(claim))
    end)

    it("do not wait for the grace when a pod takes their units or their node goes", function()
      local claim = claims.bound(vision, "h100", 4, "n1")
      api.bind(cluster.pod(vision, 1), "n1")
      claims.await(claim, "Bound on n2")
      api.delete(api.object("Node", nil, "n2"))
      claims.await(claim, "Lost on n2, waiting: Capacity")
    end)

    it("trust that group, and no longer the default ones", function()
      local claim, edit = claims.bound(vision, "h100", 1, "n1"), { boundAt = "2020-01-01T00:00:00Z" }
      local marked = objects.claim(vision, "h100", 1, { labels = { ["gpu.cozystack.io/template-claim"] = "true" } })
      cluster.user(vision)
      local former, present = api.as("alice", "system:masters"), api.as("alice", "platform")
      assert.refused(former.set_status(claim, edit), "only the operator writes the status")
      assert.refused(former.dry_run(marked), "only the operator sets or changes label")
      assert.admitted(present.set_status(claim, edit))
      assert.admitted(present.dry_run(marked))
    end)
  end)

  it("switched off are not ordered, bound or moved but can be deleted, and resume when switched on", function()
    cluster.budget(vision, { h100 = 2 })
    local held = claims.bound(vision, "h100", 2, "n1")
    local other = cluster.class("l40s", { resource = "nvidia.com/l40s" })
    cluster.node("n3", { ["nvidia.com/l40s"] = 1 })
    local doomed = claims.bound(vision, "l40s", 1, "n3", { kind = "GPUDevice" })
    local pending = claims.await(claims.queue(vision, "h100", 1), "Pending, waiting: Budget")

    replicas.reconfigure({ claims = { enabled = false } })

    for _, kind in ipairs(claims.KINDS) do
      assert.refused(claims.order(vision, "h100", 1, { kind = kind }), "GPU claims are switched off on this cluster")
    end
    assert.refused(cluster.submit(vision, 1), "is 2 and 2 is in use")
    claims.await(pending, "Pending, waiting: Disabled")
    cluster.edit("GPUBudget", vision, { limits = { h100 = 3 } })
    api.patch(n1, { spec = { unschedulable = true } })
    cluster.await_free("h100", 4, 4)

    api.delete(other)
    api.delete(doomed)
    cluster.await_gone(doomed)
    cluster.await_gone(other)
    assert.matches("^Bound on n1", claims.state(held))
    assert.equal("Pending, waiting: Disabled", claims.state(pending))

    replicas.reconfigure({})

    claims.await(held, "Bound on n2")
    claims.await(pending, "Bound on n2")
  end)

  it("in an outage cannot be ordered or forged, but can be labelled, repaired by an admin and deleted", function()
    local claim, alice = claims.bound(vision, "h100", 1, "n1"), cluster.user(vision)
    cluster.await_no_holds()

    replicas.stop()

    assert.answered(500, claims.order(vision, "h100", 1), "failed calling webhook")
    assert.answered(500, alice.set_status(claim, { phase = "Pending" }), "failed calling webhook")
    assert.admitted(alice.patch(claim, { metadata = { labels = { edited = "yes" } } }))
    api.set_status(claim, { boundAt = "2020-01-01T00:00:00Z" })
    assert.admitted(alice.delete(claim))
    assert.equal("Bound on n1", claims.state(claim))

    replicas.start()

    cluster.await_gone(claim)
  end)
end)
