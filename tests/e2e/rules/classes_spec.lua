local api = require("support.api")
local cluster = require("support.cluster")
local eventually = require("support.eventually")
local json = require("support.json")
local objects = require("support.objects")
local replicas = require("support.replicas")

local function conflict(class, status)
  return cluster.await_condition("GPUClass", class, "ResourceNameConflict", status)
end

local function created(class)
  return class.metadata.creationTimestamp
end

describe("a GPUClass", function()
  after_each(cluster.reset)

  describe("at kubectl apply", function()
    it("gets its defaults", function()
      local spec = api.add(objects.class("h100")).spec
      assert.same({ "passthrough", 1, "Move", "Allow" }, { spec.mode, spec.weight, spec.onCordon, spec.directRequests })
    end)

    it("is refused by the CRD for each rule that it breaks", function()
      local plugin, dra = { resourceName = objects.GPU }, { deviceClassName = "gpu.example.com" }
      assert.answered(422, api.create(objects.class("total")), "cannot be named total")
      assert.answered(422, api.create(objects.class("h100.large")), "DNS label")
      for _, case in ipairs({
        { "exactly one", { source = { devicePlugin = plugin, dra = dra } } },
        { "exactly one", { source = {} } },
        { "resourceName", { resource = "gpu" } },
        { "profile", { profile = "24C" } },
        { "mode", { mode = "shared" } },
        { "vendor", { vendor = "" } },
        { "displayName", { displayName = ("x"):rep(257) } },
        { "memory", { memory = "0" } },
        { "maxCount", { maxCount = 0 } },
        { "weight", { weight = -1 } },
        { "weight", { weight = "0.0005" } },
        { "weight", { weight = 0.0005 } },
        { "onCordon", { onCordon = "Evict" } },
        { "directRequests", { directRequests = "Maybe" } },
        { "empty key", { tolerations = { { value = "x" } } } },
        { "takes no value", { tolerations = { { key = "a", operator = "Exists", value = "x" } } } },
        { "NoExecute", { tolerations = { { key = "a", effect = "NoSchedule", tolerationSeconds = 5 } } } },
      }) do
        assert.answered(422, api.create(objects.class("h100", case[2])), case[1])
      end
    end)

    it("keeps its immutable fields, and lets the others change", function()
      local class = api.add(objects.class("l40s", { mode = "vgpu", profile = "24C", model = "L40S", memory = "24Gi" }))
      for field, value in pairs({
        vendor = "NVIDIA",
        model = json.null,
        profile = "12C",
        memory = "12Gi",
        source = { devicePlugin = { resourceName = "nvidia.com/other" } },
      }) do
        local message = field .. " cannot change; a different offer needs its own GPUClass"
        assert.answered(422, api.try_patch(class, { spec = { [field] = value } }), message)
      end
      local edit =
        { displayName = "L40S", maxCount = 2, weight = "250m", onCordon = "Stay", nodeSelector = { a = "b" } }
      assert.admitted(api.try_patch(class, { spec = edit }))
    end)

    it("is warned of a conflict, and of a resource that the webhook never sees", function()
      cluster.class("h100")
      replicas.await_cached("gpuclasses", 1)
      assert.warned(api.create(objects.class("later")), "h100")
      assert.warned(api.create(objects.class("fpga", { resource = "example.com/fpga" })), "example.com/fpga")
    end)
  end)

  describe("on another's resource name", function()
    it("is in conflict if it is younger, whatever its name, until the older one goes", function()
      cluster.node("n1", 4)
      local oldest = cluster.class("z")
      cluster.await_seconds_after(created(oldest), 1)
      cluster.class("a")
      cluster.class("b")
      cluster.class("other", { resource = "nvidia.com/l40s" })
      local vision = cluster.tenant("vision", { z = 4, a = 0 })
      cluster.pod(vision, 1)

      for _, class in ipairs({ "a", "b" }) do
        local condition = conflict(class, "True")
        assert.equal("SharedResourceName", condition.reason)
        assert.matches("%f[%w]z%f[%W]", condition.message)
        cluster.await_free(class, 0, 0)
      end
      assert.equal("None", conflict("z", "False").reason)
      conflict("other", "False")
      cluster.await_used(vision, { z = "1", a = "0" })

      api.delete(oldest)
      conflict("a", "False")
      conflict("b", "True")
      cluster.await_free("a", 4, 4)
      cluster.await_used(vision, { z = "0", a = "1" })
    end)

    it("is in conflict if its name is later and its age the same", function()
      eventually(function()
        cluster.reset()
        assert.equal(created(api.add(objects.class("b"))), created(api.add(objects.class("a"))))
      end)
      conflict("b", "True")
      conflict("a", "False")
    end)

    it("is in no conflict while the selectors are provably disjoint", function()
      cluster.class("a", { nodeSelector = { pool = "a" } })
      cluster.class("b", { nodeSelector = { pool = "b" } })
      conflict("b", "False")
      cluster.edit("GPUClass", "b", { nodeSelector = { pool = json.null, zone = "b" } })
      conflict("b", "True")
      conflict("a", "False")
    end)

    it("is in conflict on one DRA device class whatever the selectors, and has no free count", function()
      local function dra(name, device_class)
        return cluster.class(
          name,
          { source = { dra = { deviceClassName = device_class } }, nodeSelector = { pool = name } }
        )
      end
      assert.is_nil(dra("a", "gpu.example.com").status.free)
      dra("b", "mig.example.com")
      dra("c", "gpu.example.com")
      conflict("b", "False")
      conflict("c", "True")
    end)
  end)

  describe("that shares its resource name with a disjoint class", function()
    local function affinity(operator, value)
      local term = { matchExpressions = { { key = "gpu", operator = operator, values = { value } } } }
      local required = { nodeSelectorTerms = { term } }
      return { affinity = { nodeAffinity = { requiredDuringSchedulingIgnoredDuringExecution = required } } }
    end

    before_each(function()
      cluster.node("a100-1", 8, { gpu = "a100" })
      cluster.node("h100-1", 8, { gpu = "h100" })
      cluster.class("a100", { nodeSelector = { gpu = "a100" } })
      cluster.class("h100", { nodeSelector = { gpu = "h100" }, weight = 2 })
    end)

    it("is charged for a pod that does not exclude it, and the refusal names the selector to add", function()
      local vision = cluster.tenant("vision", { h100 = 0 })
      assert.admitted(cluster.submit(vision, 1, { nodeSelector = { gpu = "a100" } }))
      assert.refused(cluster.submit(vision, 1), "exceeded quota", "budget h100", "nodeSelector", "gpu: a100")
      assert.admitted(cluster.submit(vision, 1, affinity("In", "a100")))
      assert.admitted(cluster.submit(vision, 1, affinity("NotIn", "h100")))
      assert.refused(cluster.submit(vision, 1, affinity("NotIn", "a100")), "budget h100")
      assert.admitted(cluster.submit(vision, 1, { nodeName = "a100-1" }))
      assert.refused(cluster.submit(vision, 1, { nodeName = "h100-1" }), "budget h100")
      assert.refused(cluster.submit(vision, 1, { nodeName = "unknown" }), "budget h100")
    end)

    it("is charged by the pod's node once it has one, and follows that node's labels", function()
      local vision = cluster.tenant("vision", { a100 = 8, h100 = 8, total = 16 })
      local pod = cluster.pod(vision, 3)
      cluster.await_used(vision, { a100 = "3", h100 = "3", total = "6" })
      api.bind(pod, "a100-1")
      cluster.await_used(vision, { a100 = "3", h100 = "0", total = "3" })
      cluster.label("Node", "a100-1", { gpu = "h100" })
      cluster.await_used(vision, { a100 = "0", h100 = "3", total = "6" })
      cluster.await_free("h100", 13, 8)
    end)

    it("leaves a pod that excludes both in the total, at the higher weight, until a class selects it", function()
      local vision = cluster.tenant("vision", { a100 = 8, h100 = 8, total = 16 })
      cluster.pod(vision, 3, { nodeSelector = { gpu = "t4" } })
      cluster.await_used(vision, { a100 = "0", h100 = "0", total = "6" })
      cluster.edit("GPUClass", "a100", { nodeSelector = { gpu = "t4" } })
      cluster.await_used(vision, { a100 = "3", h100 = "0", total = "3" })
    end)
  end)
end)
