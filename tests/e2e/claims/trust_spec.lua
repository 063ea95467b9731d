local api = require("support.api")
local claims = require("support.claims")
local cluster = require("support.cluster")
local eventually = require("support.eventually")
local json = require("support.json")
local objects = require("support.objects")

local MARKS = { "gpu.cozystack.io/template-claim", "gpu.cozystack.io/template-device" }

local function labelled(labels)
  return { metadata = { labels = labels } }
end

for _, kind in ipairs(claims.KINDS) do
  describe("on a " .. kind, function()
    local vision, alice, claim

    before_each(function()
      cluster.node("n1", 4)
      cluster.class("h100")
      vision = cluster.tenant("vision", { h100 = 2 })
      alice = cluster.user(vision)
      claim = claims.bound(vision, "h100", 1, "n1", { kind = kind })
    end)
    after_each(cluster.reset)

    it("a tenant cannot set, change or remove a template mark", function()
      for _, mark in ipairs(MARKS) do
        local refusal = "only the operator sets or changes label " .. mark
        for _, value in ipairs({ "true", "false", "" }) do
          local forged = objects.claim(vision, "h100", 4, { kind = kind, labels = { [mark] = value } })
          assert.refused(alice.create(forged), refusal)
          assert.refused(alice.patch(claim, labelled({ [mark] = value })), refusal)
        end

        local marked = claims.add(vision, "h100", 1, { kind = kind, labels = { [mark] = "true" } })
        assert.refused(alice.patch(marked, labelled({ [mark] = "false" })), refusal)
        assert.refused(alice.patch(marked, labelled({ [mark] = json.null })), refusal)
        assert.refused(alice.patch(marked, labelled(json.null)), refusal)
      end
    end)

    it("an admin's template mark skips the order checks, but gains no unit and is cleared away", function()
      local options = { kind = kind, labels = { [MARKS[1]] = "true" } }
      local marked = objects.claim(vision, "h100", 1, options)
      assert.admitted(claims.ask(vision, "no-such-class", 99, options))
      assert.admitted(api.create(marked))

      cluster.await_free("h100", 3, 3)
      local placed
      eventually(function()
        local response = api.try_get(marked)
        placed = placed or response.ok and (response.body.status or {}).nodeName
        assert.equal(404, response.code)
      end)
      assert.is_falsy(placed)
      cluster.await_used(vision, { h100 = "1" })
    end)

    it("a tenant cannot remove the finalizer or write the status, and an admin can", function()
      local refusal = "only the operator removes finalizer " .. claim.metadata.finalizers[1]
      assert.refused(alice.patch(claim, { metadata = { finalizers = json.null } }), refusal)
      assert.refused(alice.patch(claim, { metadata = { finalizers = { "example.com/mine" } } }), refusal)
      local forgeries = { { phase = "Pending" }, { nodeName = "n2" }, { attachedTo = { vmi = "vm" } }, json.null }
      for _, status in ipairs(forgeries) do
        assert.refused(alice.set_status(claim, status), "only the operator writes the status of a " .. kind)
      end
      assert.same(claim, api.get(claim))

      assert.admitted(api.try_patch(claim, { metadata = { finalizers = json.null } }))
      api.set_status(claim, { boundAt = "2020-01-01T00:00:00Z" })
    end)

    it("a status that a tenant brings with a new order counts for nothing", function()
      local forged = objects.claim(vision, "h100", 1, { kind = kind })
      forged.status = { phase = "Attached", nodeName = "elsewhere", attachedTo = { vmi = "vm" } }
      assert.admitted(alice.create(forged))
      assert.is_nil(claims.await(forged, "Bound on n1").status.attachedTo)
      cluster.await_used(vision, { h100 = "2" })
    end)

    it("a tenant can edit the rest and delete it, even over budget", function()
      cluster.edit("GPUBudget", vision, { limits = { h100 = 0 } })
      local ours = claim.metadata.finalizers[1]
      assert.admitted(alice.patch(claim, { metadata = { labels = { team = "a" }, annotations = { note = "b" } } }))
      assert.admitted(alice.patch(claim, { metadata = { finalizers = { ours, "example.com/mine" } } }))
      assert.admitted(alice.patch(claim, { metadata = { finalizers = { ours } } }))
      assert.equal("Bound on n1", claims.state(claim))

      assert.admitted(alice.delete(claim))
      cluster.await_gone(claim)
      cluster.await_used(vision, { h100 = "0" })
    end)
  end)
end
