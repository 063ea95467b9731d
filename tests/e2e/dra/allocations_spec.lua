local api = require("support.api")
local cluster = require("support.cluster")
local dra = require("support.dra")
local eventually = require("support.eventually")
local json = require("support.json")
local objects = require("support.objects")
local pools = require("support.pools")
local shell = require("support.shell")

local A, B = "gpu.nvidia.com", "mig.nvidia.com"
local SCHEDULED = { schedulerName = "default-scheduler" }

-- The GPU-seconds of each class in the tenant's report, once it has some for `class`.
local function await_reported(tenant, class)
  return eventually(function()
    local seconds = {}
    for _, row in ipairs(json.decode((shell.bursar("report", tenant, "-o", "json"))).items) do
      seconds[row.key] = row.seconds
    end
    assert.is_true((seconds[class] or 0) >= 1)
    return seconds
  end, 30)
end

local function await_claim_of(pod)
  return eventually(function()
    local stored = api.get(pod)
    assert.equal("n1", stored.spec.nodeName, api.condition(stored, "PodScheduled").message)
    local name = stored.status.extendedResourceClaimStatus.resourceClaimName
    return api.get(dra.object("ResourceClaim", pod.metadata.namespace, name))
  end, 60)
end

local function await_unscheduled(pod, text)
  eventually(function()
    local stored = api.get(pod)
    assert.is_nil(stored.spec.nodeName)
    assert.contains(api.condition(stored, "PodScheduled").message, text)
  end, 20)
end

describe("what the scheduler gives a ResourceClaim", function()
  local function offer(device_classes)
    cluster.node("n1", {})
    for name, device_class in pairs(device_classes) do
      api.add(device_class)
      cluster.observed(
        api.add(objects.class(name, { source = { dra = { deviceClassName = device_class.metadata.name } } }))
      )
    end
  end
  after_each(dra.reset)

  it("is what the report bills, while limits keep the most that it could be given", function()
    local function of_type(name, type)
      local expression = ("device.attributes['%s'].type == '%s'"):format(dra.DRIVER, type)
      return dra.device_class(name, { selectors = dra.selectors(expression) })
    end
    local function device(name, type)
      return { name = name, attributes = { type = { string = type } } }
    end
    offer({ a = of_type(A, "gpu"), b = of_type(B, "mig") })
    api.add(dra.slice("n1", { device("gpu-0", "gpu"), device("gpu-1", "gpu"), device("mig-0", "mig") }))
    local vision = cluster.tenant("vision", { a = 40, b = 8 })
    local claim = api.add(dra.claim(vision, {
      dra.request(A, "All"),
      dra.FIRST_AVAILABLE and dra.first_available(dra.request(B, 4), dra.request(B, 1)) or dra.request(B, 1),
    }))

    local began = os.time()
    api.add(dra.pod(vision, { claim }, SCHEDULED))
    local seconds = await_reported(vision, "b")
    assert.is_true(seconds.b <= os.time() - began)
    assert.equal(2 * seconds.b, seconds.a)
    cluster.await_used(vision, { a = "32", b = dra.FIRST_AVAILABLE and "4" or "1" })
  end)

  if dra.SHARES then
    it("is billed by its size if it is a share, as the device's request policy rounds it up", function()
      offer({ a = dra.device_class(A), b = dra.device_class(B) })
      local policy = { default = "10Gi", validRange = { min = "10Gi", step = "10Gi" } }
      local shareable =
        { allowMultipleAllocations = true, capacity = { memory = { value = "40Gi", requestPolicy = policy } } }
      api.add(dra.slice("n1", dra.devices(1, shareable)))
      local function share(class, memory)
        return dra.request(class, 1, { capacity = { requests = { memory = memory } } })
      end
      local vision = cluster.tenant("vision", {})
      local claim = api.add(dra.claim(vision, { share(A, "11Gi"), share(B, "1Gi") }))

      api.add(dra.pod(vision, { claim }, SCHEDULED))
      local seconds = await_reported(vision, "a")
      assert.near(seconds.a / 2, seconds.b, 0.001)
    end)
  end

  if dra.BINDING_CONDITIONS then
    it("is held and billed while its pod waits for a binding condition, and counts once for all its nodes", function()
      offer({ a = dra.device_class(A) })
      cluster.node("n2", {})
      local attachable = {
        allNodes = true,
        bindsToNode = true,
        bindingConditions = { "Attached" },
        bindingFailureConditions = { "Failed" },
      }
      local slice = dra.slice("fabric", dra.devices(2, attachable), { perDeviceNodeSelection = true })
      slice.spec.nodeName = nil
      api.add(slice)
      local vision = cluster.tenant("vision", {})

      local pod = api.add(dra.pod(vision, { api.add(dra.claim(vision, dra.request(A))) }, SCHEDULED))
      await_reported(vision, "a")
      assert.equal("2/1/0/1", pools.counts(pools.ask().totals))
      assert.is_nil(api.get(pod).spec.nodeName)
    end)
  end

  it("may be a device of a narrower DeviceClass, so the claim counts on that too", function()
    local h100 = ("device.driver == '%s' && device.attributes['%s'].productName == 'H100'"):format(A, A)
    api.add(dra.device_class(A))
    offer({ h100 = dra.device_class("h100." .. A, { selectors = dra.selectors(h100) }) })
    local vision = cluster.tenant("vision", { h100 = 1 })

    eventually(function()
      local response = api.dry_run(dra.claim(vision, dra.request(A, 2)))
      assert.refused(response, "2 of DeviceClass " .. A .. " refused: budget h100 of tenant " .. vision .. " is 1")
    end)
    assert.admitted(api.create(dra.claim(vision, dra.request(A, 1))))
    cluster.await_used(vision, { h100 = "1" })
  end)

  if not dra.EXTENDED_RESOURCES then
    return
  end

  it("counts for init containers too, which get devices of their own", function()
    offer({ a = dra.device_class(A, { extendedResourceName = objects.GPU }) })
    api.add(dra.slice("n1", 8))
    local vision = cluster.tenant("vision", { a = 3 })
    local function pod_with_init_container()
      local pod = objects.pod(vision, 1, SCHEDULED)
      pod.spec.initContainers = { { name = "warm", image = "none", resources = pod.spec.containers[1].resources } }
      return api.add(pod)
    end

    local claim = await_claim_of(pod_with_init_container())
    assert.equal(2, #claim.status.allocation.devices.results)
    cluster.await_used(vision, { a = "2" })
    api.patch(claim, { metadata = { ownerReferences = json.null } }) -- That frees nothing.
    await_unscheduled(pod_with_init_container(), "exceeded quota: 1 of GPUClass a refused")
  end)

  it("is within the budget even if no prefix covers the pod's resource", function()
    offer({ a = dra.device_class(A, { extendedResourceName = "example.com/card" }) })
    api.add(dra.slice("n1", 8))
    local vision = cluster.tenant("vision", { a = 2 })

    await_claim_of(cluster.pod(vision, { ["example.com/card"] = 2 }, SCHEDULED))
    await_unscheduled(cluster.pod(vision, { ["example.com/card"] = 1 }, SCHEDULED), "is 2 and 2 is in use")
  end)

  it("stays with the pod that pays, even if another pod was admitted that names the claim", function()
    offer({ a = dra.device_class(A) })
    local vision = cluster.tenant("vision", { a = 1 })
    local claim = dra.claim(vision, dra.request(A, 1, { name = "container-0-request-0" }))
    local payer, borrower = cluster.pod(vision, 1), api.add(dra.pod(vision, { claim }))
    claim.metadata.ownerReferences =
      { { apiVersion = "v1", kind = "Pod", name = payer.metadata.name, uid = payer.metadata.uid, controller = true } }
    eventually(function()
      assert.admitted(api.as("system:kube-scheduler", "system:masters").create(claim))
    end)
    local function reserve(...)
      local consumers = {}
      for i, pod in ipairs({ ... }) do
        consumers[i] = { resource = "pods", name = pod.metadata.name, uid = pod.metadata.uid }
      end
      local results = { { request = "container-0-request-0", driver = dra.DRIVER, pool = "n1", device = "gpu-0" } }
      return api
        .as("system:kube-scheduler", "system:masters")
        .set_status(claim, { allocation = { devices = { results = results } }, reservedFor = consumers })
    end

    assert.admitted(reserve(payer))
    assert.refused(reserve(payer, borrower), claim.metadata.name .. " was made by the scheduler for another pod")
  end)
end)
