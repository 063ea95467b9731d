local api = require("support.api")
local claims = require("support.claims")
local cluster = require("support.cluster")
local eventually = require("support.eventually")
local json = require("support.json")
local objects = require("support.objects")
local policy = require("support.policy")
local replicas = require("support.replicas")
local shell = require("support.shell")

local VGPU = "nvidia.com/l40s-24c"

for index, kind in ipairs(claims.KINDS) do
  local other_kind, plural = claims.KINDS[3 - index], kind:lower() .. "s"

  describe("a " .. kind, function()
    local vision

    local function ask(class, count, namespace)
      return claims.ask(namespace or vision, class, count, { kind = kind })
    end

    local function bound(class, count, node, name)
      return claims.bound(vision, class, count, node, { kind = kind, name = name })
    end

    before_each(function()
      vision = cluster.namespace("vision")
      cluster.node("n1", { [objects.GPU] = 4, [VGPU] = 4 })
      cluster.node("n2", 4)
      cluster.class("h100")
      cluster.await_free("h100", 8, 4)
    end)
    after_each(cluster.reset)
    after_each(policy.reset)

    it("is held to the CRD's rules", function()
      for _, case in ipairs({
        { "spec.count", { className = "h100" } },
        { "spec.count", { className = "h100", count = 0 } },
        { "spec.count", { className = "h100", count = 1.5 } },
        { "spec.count", { className = "h100", count = "1" } },
        { "count", { className = "h100", count = 2147483648 } },
        { "spec.className", { count = 1 } },
        { "spec.className", { className = "", count = 1 } },
        { "spec.className", { className = "H100.large", count = 1 } },
        { "spec.className", { className = ("x"):rep(64), count = 1 } },
        { "spec" },
      }) do
        assert.answered(422, api.create(api.object(kind, vision, "a", { spec = case[2] })), case[1])
      end

      local claim = bound("h100", 1, "n1")
      local immutable = "the spec of a " .. kind .. " cannot change; delete it and order again"
      assert.answered(422, api.try_patch(claim, { spec = { count = 2 } }), immutable)
      assert.answered(422, api.try_patch(claim, { spec = { className = "l40s" } }), immutable)
      assert.answered(422, api.try_patch(claim, { spec = json.null }), "spec")

      local admin = api.as("root", "system:masters")
      local rejection = { nodeName = "n2", reason = "full", ["until"] = "2030-01-01T00:00:00Z" }
      -- Kubernetes 1.30 leaves "status." out of these paths.
      assert.answered(422, admin.set_status(claim, { phase = "Running" }), "phase: Unsupported value")
      assert.answered(422, admin.set_status(claim, { attachedTo = { uid = "1" } }), "attachedTo.vmi: Required")
      assert.answered(422, admin.set_status(claim, { rejectedNodes = { rejection, rejection } }), "Duplicate")
    end)

    it("is bound, protected and listed by its node, and gives its units back when deleted", function()
      local claim = bound("h100", 3, "n1", "first")
      bound("h100", 2, "n2", "second")
      local finalizer = kind == "GPUClaim" and "claim-protection" or "device-protection"
      assert.same({ "gpu.cozystack.io/" .. finalizer }, claim.metadata.finalizers)
      assert.same({ "gpu.cozystack.io/class-protection" }, api.get(objects.class("h100")).metadata.finalizers)
      assert.is_true(claim.status.boundAt >= claim.metadata.creationTimestamp)
      cluster.await_free("h100", 3, 2)

      local selector = shell.kubernetes_from("1.31") and "status.nodeName=n1" or "metadata.name=first"
      local listing = shell.kubectl("get", plural, "--namespace", vision, "--field-selector", selector)
      assert.matches("^NAME%s+CLASS%s+COUNT%s+PHASE%s+NODE%s+VMI%s+WAITING%s+AGE\n", listing)
      assert.matches("\nfirst%s+h100%s+3%s+Bound%s+n1%s", listing)
      assert.is_not.contains(listing, "second")

      api.delete(claim)
      cluster.await_gone(claim)
      cluster.await_free("h100", 6, 4)
    end)

    it("cannot have the name of a " .. other_kind .. " in its namespace", function()
      claims.bound(vision, "h100", 1, "n1", { kind = other_kind, name = "a" })
      assert.refused(
        claims.order(vision, "h100", 1, { kind = kind, name = "a" }),
        other_kind .. " a already exists; GPUClaim and GPUDevice share their names"
      )
      assert.admitted(claims.order(cluster.namespace("speech"), "h100", 1, { kind = kind, name = "a" }))
    end)

    it("is refused for a class that is missing, served through DRA or in conflict", function()
      cluster.class("dra", { source = { dra = { deviceClassName = "gpu.example.com" } } })
      cluster.class("later")
      assert.refused(ask("b200", 1), "GPUClass b200 does not exist")
      assert.refused(ask("dra", 1), "GPUClass dra is served through DRA; request it with a ResourceClaim")
      assert.refused(ask("later", 1), "GPUClass later is out of service: GPUClass h100 has its resource name")

      api.delete(objects.class("h100"))
      bound("later", 1, "n1")
    end)

    it("is refused above maxCount, the class's free units and the most on one node, in that order", function()
      -- The free units are those of the class's status, which a replica may not have seen yet.
      eventually(function()
        assert.refused(ask("h100", 9), "9 of GPUClass h100 refused: the class has 8 free units")
        assert.refused(ask("h100", 5), "5 of GPUClass h100 refused: no node has more than 4 free units")
        assert.silent(ask("h100", 4))
      end)

      cluster.edit("GPUClass", "h100", { maxCount = 2 })
      assert.refused(ask("h100", 9), "9 of GPUClass h100 refused: one VM is limited to maxCount 2")
      assert.refused(ask("h100", 3), "maxCount 2")
      assert.silent(ask("h100", 2))

      cluster.class("b200", { resource = "nvidia.com/b200" })
      cluster.await_free("b200", 0, 0)
      eventually(function()
        assert.refused(ask("b200", 1), "1 of GPUClass b200 refused: the class has 0 free units")
      end)
    end)

    it("of vGPU needs an entitled namespace and takes one unit, and outlives the entitlement", function()
      cluster.class("l40s", { mode = "vgpu", resource = VGPU })
      local function entitle(value)
        cluster.label("Namespace", vision, { ["namespace.cozystack.io/vgpu"] = value })
      end
      local refusal = ("1 of GPUClass l40s refused: namespace %s is not entitled to vGPU"):format(vision)
      assert.refused(ask("l40s", 1), refusal)

      entitle("true")
      local claim = bound("l40s", 1, "n1")
      assert.refused(ask("l40s", 2), "one VM is limited to maxCount 1")

      entitle("yes")
      eventually(function()
        assert.refused(ask("l40s", 1), refusal)
      end)
      assert.admitted(cluster.user(vision).patch(claim, { metadata = { labels = { edited = "yes" } } }))
      assert.equal("Bound on n1", claims.state(claim))
    end)

    it("shares each key of a budget with pods, and counts once", function()
      cluster.budget(vision, { h100 = 4, total = 8, [objects.GPU] = 6 })
      local pod = cluster.pod(vision, 1)
      local claim = bound("h100", 3, "n1")
      cluster.await_used(vision, { h100 = "4", total = "4", [objects.GPU] = "4" })

      local full = ("budget h100 of tenant %s is 4 and 4 is in use"):format(vision)
      assert.refused(ask("h100", 1), "exceeded quota: ", "1 of GPUClass h100 refused: " .. full)
      assert.refused(cluster.submit(vision, 1), full)

      api.delete(claim)
      cluster.await_used(vision, { h100 = "1", total = "1", [objects.GPU] = "1" })
      cluster.pod(vision, 3)
      assert.refused(ask("h100", 1), full)
      api.delete(pod)
      bound("h100", 1, "n1")
    end)

    it("is put to admission.lua after the other checks, and a refusal or dry run stores nothing", function()
      policy.install(policy.review([[
        return "refuse", ("%s of %d for %s"):format(request.kind, request.charge.h100, request.user)]]))
      local route = { route = "/gpu/validate-" .. kind:lower(), verdict = "refused" }
      local refused = replicas.total("bursar_reviews_total", route)

      local alice = cluster.user(vision)
      assert.refused(alice.create(objects.claim(vision, "h100", 2, { kind = kind })), kind .. " of 2 for alice")
      assert.refused(ask("h100", 9), "the class has 8 free units")

      assert.equal(refused + 2, replicas.total("bursar_reviews_total", route))
      assert.same({}, api.list(kind, vision))
      assert.equal(0, cluster.holds(vision))
    end)
  end)
end
