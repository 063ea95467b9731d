local api = require("support.api")
local claims = require("support.claims")
local cluster = require("support.cluster")
local eventually = require("support.eventually")
local json = require("support.json")
local objects = require("support.objects")

local HELD = "1 of GPUClass h100 refused: the only units that could serve it are held by claims"
local GATED = { schedulingGates = { { name = "example.com/queue" } } }

describe("a plain pod", function()
  local vision, speech, n1, n2

  before_each(function()
    vision, speech = cluster.namespace("vision"), cluster.namespace("speech")
    -- Events on a node are limited by its name.
    n1, n2 = objects.unique("n1"), objects.unique("n2")
    cluster.node(n1, 4, { rack = "1" })
    cluster.node(n2, 4, { rack = "2" })
    cluster.class("h100")
  end)
  after_each(cluster.reset)

  it("is refused by a class that forbids direct requests, which still takes orders and evicts nothing", function()
    local running = cluster.pod(speech, 1, { nodeName = n2 })
    cluster.class("l40s", { resource = "nvidia.com/l40s" })
    cluster.edit("GPUClass", "h100", { directRequests = "Forbid" })

    local refusal = "GPUClass h100 forbids direct requests for nvidia.com/gpu; use a GPUClaim"
    assert.refused(cluster.submit(speech, 1), refusal)
    assert.refused(cluster.submit(speech, 1, GATED), refusal)
    local disguise = {
      labels = { ["kubevirt.io"] = "virt-launcher", ["kubevirt.io/migrationJobUID"] = "1" },
      schedulingGates = { { name = "gpu.cozystack.io/claims" } },
    }
    assert.refused(cluster.user(speech).create(objects.pod(speech, 1, disguise)), refusal)

    assert.admitted(cluster.submit(speech, { ["nvidia.com/l40s"] = 1 }))
    claims.bound(vision, "h100", 4, n1)
    assert.is_nil(api.get(running).metadata.deletionTimestamp)
  end)

  for _, kind in ipairs(claims.KINDS) do
    it("is refused if it could run only on the units of an idle " .. kind, function()
      local claim = claims.bound(vision, "h100", 4, n1, { kind = kind })
      eventually(function()
        assert.refused(cluster.ask(speech, 1, { nodeName = n1 }), HELD)
      end)
      assert.refused(cluster.ask(speech, 1, { nodeSelector = { rack = "1" } }), HELD)
      assert.silent(cluster.ask(speech, 1))

      cluster.pod(speech, 4, { nodeName = n2 })
      cluster.await_free("h100", 0, 0)
      assert.refused(cluster.submit(speech, 1), HELD)
      assert.refused(api.try_patch(cluster.pod(speech, 1, GATED), { spec = { schedulingGates = json.null } }), HELD)
      assert.warned(cluster.ask(speech, 1, { nodeSelector = { rack = "2" } }), "h100")
      assert.warned(cluster.ask(speech, 5), "h100")

      api.delete(claim)
      cluster.await_free("h100", 4, 4)
      cluster.pod(speech, 4, { nodeName = n1 })
      cluster.await_free("h100", 0, 0)
      assert.warned(cluster.submit(speech, 1), "h100")
    end)

    it("that lands on the units of a " .. kind .. " displaces it to another node", function()
      local claim = claims.bound(vision, "h100", 4, n1, { kind = kind })
      local pod = cluster.pod(speech, 1)

      api.bind(pod, n1)

      claims.await(claim, "Bound on " .. n2)
      local event = cluster.await_reason(claim, "Displaced")
      assert.equal("Warning", event.type)
      assert.is_not.contains(event.message, pod.metadata.name)
      assert.is_not.contains(event.message, speech)
      assert.contains(cluster.await_reason(api.object("Node", nil, n1), "Displaced").message, pod.metadata.name)
      assert.is_nil(api.get(pod).metadata.deletionTimestamp)
    end)
  end

  it("that displaces a claim with nowhere to go leaves it Lost and charged, until the pod ends", function()
    cluster.budget(vision, { h100 = 4 })
    local claim = claims.bound(vision, "h100", 4, n1)
    local pod = cluster.pod(speech, 1)
    cluster.pod(speech, 4, { nodeName = n2 })

    api.bind(pod, n1)

    claims.await(claim, "Lost on " .. n1 .. ", waiting: Displaced")
    cluster.await_free("h100", 3, 3)
    assert.refused(cluster.submit(vision, 1), "is 4 and 4 is in use")
    api.set_status(pod, { phase = "Succeeded" })
    claims.await(claim, "Bound on " .. n1)
  end)

  it("displaces no more claims than it must, and none while the node has room", function()
    local first = claims.bound(vision, "h100", 1, n1, { name = "a" })
    local second = claims.bound(vision, "h100", 2, n1, { name = "b" })
    api.bind(cluster.pod(speech, 1), n1)
    cluster.await_free("h100", 4, 4)
    assert.same(second, api.get(second))

    api.bind(cluster.pod(speech, 1), n1)
    claims.await(second, "Bound on " .. n2)
    cluster.await_free("h100", 3, 2)
    assert.same(first, api.get(first))
  end)
end)
