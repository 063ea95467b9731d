local bursar = require("bursar")

local GPU, MEMORY, PERCENTAGE = "nvidia.com/gpu", "nvidia.com/gpumem", "nvidia.com/gpumem-percentage"
local CORES, DRIVER = "nvidia.com/gpucores", "gpu.nvidia.com"
local H100, T4 = { gpu = "h100" }, { gpu = "t4" }

local function pod(resources, options)
  return bursar.pod("a", resources, options)
end

local function limited(cluster, limits)
  return cluster:tenant("a", { limits = limits })
end

describe("the spellings of a DeviceClass", function()
  local IMPLICIT, QUOTA =
    "deviceclass.resource.kubernetes.io/" .. DRIVER, DRIVER .. ".deviceclass.resource.k8s.io/devices"

  for spelling, object in pairs({
    ["a claim"] = bursar.resource_claim("a", { class = DRIVER, count = 3 }),
    ["its extended resource"] = pod({ [GPU] = 3 }),
    ["its implicit resource"] = pod({ [IMPLICIT] = 3 }),
  }) do
    it("all count once what is asked by " .. spelling, function()
      local cluster = bursar.cluster():device_class(DRIVER, { extended_resource = GPU })
      limited(cluster, { [GPU] = 9, [IMPLICIT] = 9, [QUOTA] = 9, total = 9 }):put(object)
      assert.same({ [GPU] = 3, [IMPLICIT] = 3, [QUOTA] = 3, total = 3 }, cluster:usage("a"))
    end)
  end

  it("count for the class on its extended resource, unless it has a class of its own", function()
    local cluster =
      bursar.cluster():device_class(DRIVER, { extended_resource = GPU }):class("h100", GPU, { weight = 2 })
    limited(cluster, { h100 = 9, total = 9 }):put(bursar.resource_claim("a", { class = DRIVER, count = 3 }))
    assert.same({ h100 = 3, total = 6 }, cluster:usage("a"))
    assert.same({ h100 = 0, total = 1.5 }, cluster:dra_class("l4", DRIVER, { weight = 0.5 }):usage("a"))
  end)

  it("count for each of several classes on its extended resource, but are billed to none of them", function()
    local cluster = bursar.cluster():device_class(DRIVER, { extended_resource = GPU })
    cluster:class("h100", GPU, { node_selector = H100 }):class("t4", GPU, { node_selector = T4 })
    cluster:tenant("a", { limits = { h100 = 9, t4 = 9 }, hours = { limits = { h100 = 9, t4 = 9, [GPU] = 9 } } })
    local claim = bursar.resource_claim("a", { class = DRIVER })
    local given = { request = claim.spec.devices.requests[1].name, driver = DRIVER, pool = "n1", device = "gpu-0" }
    claim.status = { allocation = { devices = { results = { given } } } }
    assert.same({ h100 = 1, t4 = 1 }, cluster:put(claim):usage("a"))
    assert.same({ h100 = 0, t4 = 0, [GPU] = 1 }, cluster:at("2027-03-01T13:00:00Z"):hours("a"))
  end)
end)

describe("a part of a GPU, as KAI's annotations ask for it", function()
  local function part(annotations, options, resources)
    options = options or {}
    options.annotations = annotations
    return pod(resources or {}, options)
  end

  for title, case in pairs({
    ["a fraction"] = { 0.25, { ["gpu-fraction"] = ".25" } },
    ["a fraction on each of several GPUs"] = { 1.5, { ["gpu-fraction"] = "5e-1", ["gpu-fraction-num-devices"] = "3" } },
    ["memory, rounded up to a hundredth"] = { 0.11, { ["gpu-memory"] = "8193" } },
    ["memory on each of several GPUs"] = { 0.2, { ["gpu-memory"] = "8192", ["gpu-fraction-num-devices"] = "2" } },
    ["more memory than the GPU has"] = { 1, { ["gpu-memory"] = "99999" } },
    ["a fraction that only Go can read"] = { 1, { ["gpu-fraction"] = "0x1p-1" } },
    ["both annotations"] = { 1, { ["gpu-fraction"] = "0.1", ["gpu-memory"] = "1" } },
    ["a number of devices alone"] = { 0, { ["gpu-fraction-num-devices"] = "3" } },
  }) do
    it("is charged for " .. title, function()
      local cluster = limited(bursar.cluster():class("h100", GPU, { memory = "80Gi" }), { h100 = 9, [GPU] = 9 })
      assert.admitted(cluster:submit(part(case[2], nil, case[3])))
      assert.same({ h100 = case[1], [GPU] = case[1] }, cluster:usage("a"))
    end)
  end

  it("is charged beside whole GPUs, unless the pod is for the default scheduler, which reads no annotation", function()
    for scheduler, charge in pairs({ ["kai-scheduler"] = 3, ["default-scheduler"] = 2 }) do
      local object = part({ ["gpu-memory"] = "24Gi" }, nil, { [GPU] = 2 })
      object.spec.schedulerName = scheduler
      assert.same({ [GPU] = charge }, limited(bursar.cluster(), { [GPU] = 9 }):put(object):usage("a"))
    end
  end)

  it("costs no more while it waits where a DRA driver is installed too", function()
    local cluster = bursar.cluster():class("h100", GPU, { memory = "80Gi" })
    limited(cluster:device_class(DRIVER, { extended_resource = GPU }), { [GPU] = 0.5 })
    assert.admitted(cluster:submit(part({ ["gpu-memory"] = "8192" })))
    assert.same({ [GPU] = 0.1 }, cluster:usage("a"))
  end)

  it("is a different part of each class, and a whole GPU of one that gives no memory", function()
    local cluster = bursar.cluster():class("h100", GPU, { memory = "80Gi", node_selector = H100 })
    limited(cluster:class("t4", GPU, { memory = "16Gi", node_selector = T4 }), { h100 = 9, t4 = 9, total = 9 })
    cluster:put(part({ ["gpu-memory"] = "8192" }))
    assert.same({ h100 = 0.1, t4 = 0.5, total = 0.5 }, cluster:usage("a"))
    assert.same({ h100 = 0.1, t4 = 1, total = 1 }, cluster:class("t4", GPU, { node_selector = T4 }):usage("a"))
  end)

  it("takes no units of its node beside the pod that reserves the GPU", function()
    local cluster = limited(bursar.cluster():class("h100", GPU):node("n1", { [GPU] = 2 }), { h100 = 9 })
    cluster:tenant("kai"):put(bursar.pod("kai", { [GPU] = 1 }, { node = "n1" }))
    assert.equal(1, cluster:put(part({ ["gpu-fraction"] = "0.5" }, { node = "n1" })):free("h100"))
  end)

  it("can change only while the pod is gated", function()
    local cluster = limited(bursar.cluster(), { [GPU] = 1 })
    local small, large =
      part({ ["gpu-fraction"] = "0.1" }, { name = "p" }), part({ ["gpu-fraction"] = "0.9" }, { name = "p" })
    assert.refused(cluster:submit(large, { old = small }), "annotation gpu-fraction")
    small.spec.schedulingGates = { { name = "example.com/queue" } }
    assert.admitted(cluster:submit(large, { old = small }))
    assert.same({ [GPU] = 0.9 }, cluster:usage("a"))
  end)
end)

describe("shared memory and cores", function()
  local function usage(object)
    local cluster = bursar.cluster():class("h100", GPU, { memory = "80Gi" })
    local used = limited(cluster, { h100 = 9, [MEMORY] = 1e6, [CORES] = 1e3 }):put(object):usage("a")
    return { used.h100, used[MEMORY], used[CORES] }
  end

  it("are charged for each GPU of a container, with HAMi's defaults", function()
    assert.same({ 2, 6000, 60 }, usage(pod({ [GPU] = 2, [MEMORY] = 3000, [CORES] = 30 })))
    assert.same({ 2, 40960, 0 }, usage(pod({ [GPU] = 2, [PERCENTAGE] = 25 })))
    assert.same({ 2, 163840, 200 }, usage(pod({ [GPU] = 2 })))
    assert.same({ 1, 81920, 30 }, usage(pod({ [GPU] = 1, [CORES] = 30 })))
    assert.same({ 1, 3000, 0 }, usage(pod({ [GPU] = 1, [MEMORY] = 3000, [PERCENTAGE] = 50 })))
    assert.same({ 1, 81920, 100 }, usage(pod({ [GPU] = 1, [MEMORY] = 0 })))
    assert.same({ 1, 3000, 0 }, usage(pod({ [MEMORY] = 3000 })))
  end)

  it("are charged container by container", function()
    local mixed = pod({ [GPU] = 2, [MEMORY] = 1000 })
    mixed.spec.containers[2] = pod({ [GPU] = 1 }).spec.containers[1]
    assert.same({ 3, 83920, 100 }, usage(mixed))
  end)

  it("are charged whole for a held GPU", function()
    local cluster = limited(bursar.cluster():class("h100", GPU, { memory = "80Gi" }), { [MEMORY] = 1e6 })
    assert.same({ [MEMORY] = 163840 }, cluster:claim("a", "c", "h100", 2, { node = "n1" }):usage("a"))
  end)

  it("follow the same rule under Volcano's names", function()
    local cluster = limited(bursar.cluster(), { ["volcano.sh/vgpu-memory"] = 4000 })
    local verdict = cluster:submit(pod({ ["volcano.sh/vgpu-number"] = 2, ["volcano.sh/vgpu-memory"] = 3000 }))
    assert.refused(verdict, "6000 of volcano.sh/vgpu-memory refused")
  end)

  it("count in total where a scheduler gives a GPU in percent", function()
    for _, name in ipairs({ "koordinator.sh/gpu", "tencent.com/vcuda-core", "tke.cloud.tencent.com/qgpu-core" }) do
      local cluster = limited(bursar.cluster(), { total = 1 })
      assert.refused(cluster:submit(pod({ [name] = 800 })), "This request would add 8. 100 would fit now")
      assert.admitted(cluster:submit(pod({ [name] = 50 })))
      assert.equal(0.5, cluster:usage("a").total)
    end
  end)

  it("must be named under a limit on memory if the class gives none, and only there", function()
    local cluster =
      limited(bursar.cluster():class("h100", GPU), { [MEMORY] = 4000 }):tenant("b", { limits = { h100 = 1 } })
    assert.refused(cluster:submit(pod({ [GPU] = 1 })), "ask for an amount of nvidia.com/gpumem")
    assert.refused(cluster:submit(pod({ [GPU] = 1, [PERCENTAGE] = 1 })), "spec.memory")
    assert.admitted(cluster:submit(pod({ [GPU] = 1, [MEMORY] = 4000 })))
    assert.admitted(cluster:submit(bursar.pod("b", { [GPU] = 1 })))
  end)
end)

describe("a class that is away", function()
  local function full()
    local cluster =
      bursar.cluster():class("h100", GPU, { node_selector = H100 }):class("t4", GPU, { node_selector = T4 })
    limited(cluster:node("n1", { [GPU] = 8 }, { labels = H100 }), { h100 = 4 })
    return cluster:put(pod({ [GPU] = 4 }, { node = "n1" }))
  end

  it("keeps its limit, on every GPU that may be of no other class", function()
    local cluster = full():remove({ kind = "GPUClass", metadata = { name = "h100" } })
    assert.refused(cluster:submit(pod({ [GPU] = 1 }, { node_selector = H100 })), "of that key does not exist")
    assert.refused(cluster:submit(pod({ [GPU] = 1 })), "is 4 and 4 is in use")
    assert.admitted(cluster:submit(pod({ [GPU] = 1 }, { node_selector = T4 })))
    assert.admitted(cluster:submit(pod({ ["nvidia.com/hostdev"] = 1 })))
    assert.same({ h100 = 4 }, cluster:class("h100", GPU, { node_selector = H100 }):usage("a"))
  end)

  it("keeps refusing once its hours are spent", function()
    local cluster = full():tenant("a", { hours = { limits = { h100 = 4 } } }):at("2027-03-01T13:00:00Z")
    cluster:remove({ kind = "GPUClass", metadata = { name = "h100" } })
    assert.refused(cluster:submit(pod({ [GPU] = 1 }, { node_selector = H100 })), "has spent its 4 hours")
    assert.admitted(cluster:submit(pod({ [GPU] = 1 }, { node_selector = T4 })))
    assert.admitted(cluster:tenant("a", { hours = { limits = { h100 = 40 } } }):submit(pod({ [GPU] = 1 })))
  end)

  it("keeps the limit of a DRA class too", function()
    local cluster = limited(bursar.cluster():device_class(DRIVER), { l4 = 2 })
    assert.admitted(cluster:submit(bursar.resource_claim("a", { class = DRIVER, count = 2 })))
    assert.refused(cluster:submit(bursar.resource_claim("a", { class = DRIVER })), "is 2 and 2 is in use")
  end)

  it("keeps the limit of a DRA class whose devices a wider class has too", function()
    local any, narrow = "device.driver == 'gpu.nvidia.com'", "h100." .. DRIVER
    local cluster = bursar.cluster():device_class(DRIVER, { selector = any }):dra_class("any", DRIVER)
    cluster:device_class(narrow, { selector = any .. " && device.attributes['gpu.nvidia.com'].model == 'H100'" })
    assert.admitted(limited(cluster, { h100 = 2 }):submit(bursar.resource_claim("a", { class = narrow, count = 2 })))
    for _, class in ipairs({ narrow, DRIVER }) do
      assert.refused(cluster:submit(bursar.resource_claim("a", { class = class })), "is 2 and 2 is in use")
    end
    assert.same({ h100 = 2 }, cluster:dra_class("h100", narrow):usage("a"))
  end)

  it("leaves its GPUs in total, at the default weight, but not their memory or a NIC", function()
    local cluster = limited(bursar.cluster(), { total = 9 })
    cluster:put(
      pod({ [GPU] = 2, [MEMORY] = 3000, ["nvidia.com/hostdev"] = 1, ["rdma/hca"] = 1, ["example.com/uinput"] = 1 })
    )
    cluster:put(bursar.resource_claim("a", { { class = DRIVER }, { class = "compute-domain-daemon.nvidia.com" } }))
    assert.same({ total = 3 }, cluster:usage("a"))
  end)

  it("keeps the pods of a node that has lost its label, but not those of a node with another value", function()
    local cluster = full():node("n1", { [GPU] = 8 })
    assert.refused(cluster:submit(pod({ [GPU] = 1 }, { node_selector = H100 })), "is 4 and 4 is in use")
    assert.same({ h100 = 0 }, cluster:node("n1", { [GPU] = 8 }, { labels = { gpu = "l4" } }):usage("a"))
  end)

  it("is not billed for the hours that it is charged in doubt", function()
    local cluster = full():tenant("a", { hours = { limits = { h100 = 99, total = 99 } } })
    cluster:put(pod({ [GPU] = 1 }, { node = "n1", node_selector = H100 })):at("2027-03-01T13:00:00Z")
    assert.same({ h100 = 6, total = 10 }, cluster:node("n1", { [GPU] = 8 }):at("2027-03-01T14:00:00Z"):hours("a"))
  end)
end)

describe("a name that only sounds like an accelerator's", function()
  for title, object in pairs({
    ["a resource"] = pod({ ["example.com/gpu"] = 1000 }),
    ["a DeviceClass"] = bursar.resource_claim("a", { class = "my-gpu", count = 30 }),
  }) do
    it("takes no room from other tenants as " .. title .. " that is not guarded", function()
      local cluster = bursar.cluster():budget("uni", { limits = { total = 4, h100 = 4 } })
      assert.admitted(cluster:tenant("a", { parent = "uni" }):tenant("b", { parent = "uni" }):submit(object))
      assert.same({ total = 0, h100 = 0 }, cluster:usage("uni"))
      assert.admitted(cluster:submit(bursar.pod("b", { [GPU] = 4 })))
    end)
  end
end)

describe("a container that picks its own GPUs", function()
  local function setting(variables, fields)
    local object = pod(fields and fields.limits or {}, { annotations = fields and fields.annotations })
    object.spec.containers[1].env = variables
    object.spec.containers[1].securityContext = fields and fields.context
    return object
  end
  local function visible(value)
    return { name = "NVIDIA_VISIBLE_DEVICES", value = value }
  end
  local FROM_MAP = { name = "NVIDIA_VISIBLE_DEVICES", valueFrom = { configMapKeyRef = { name = "m", key = "k" } } }

  it("is refused under a budget, with or without a request", function()
    local cluster = limited(bursar.cluster(), { [GPU] = 8 })
    for _, object in ipairs({
      setting({ visible("all") }),
      setting({ visible("0,1") }, { limits = { [GPU] = 1 } }),
      setting({ visible("none"), visible("all") }),
      setting({ FROM_MAP }, { limits = { [GPU] = 1 } }),
      setting({ visible("all") }, { annotations = { ["gpu-fraction"] = "0.1" } }),
      setting({ { name = "AMD_VISIBLE_DEVICES", value = "all" } }),
    }) do
      assert.refused(cluster:submit(object), "_VISIBLE_DEVICES")
    end
  end)

  it("is admitted if it picks none, only narrows, is privileged or was set up by KAI", function()
    local cluster = limited(bursar.cluster(), { [GPU] = 8 })
    for _, object in ipairs({
      setting({ visible("void") }),
      setting({ visible("") }),
      setting({ visible("all"), visible("none") }),
      setting({ { name = "CUDA_VISIBLE_DEVICES", value = "0" } }),
      setting({ visible("all") }, { context = { privileged = true } }),
      setting({ FROM_MAP }, { annotations = { ["gpu-fraction"] = "0.1" } }),
    }) do
      assert.same({}, cluster:submit(object).warnings)
      assert.admitted(cluster:submit(object))
    end
  end)

  it("meets the mode of the firmest budget above it, and nothing where there is none", function()
    local cluster, object = bursar.cluster():tenant("a"), setting({ visible("all") })
    assert.is_nil(cluster:submit(object).reason)
    cluster:tenant("a", { parent = "uni", limits = { [GPU] = 1 }, enforcement = "Warn" })
    assert.warned(cluster:submit(object), "tenant a")
    assert.refused(cluster:budget("uni", { hours = { limits = { total = 5 } } }):submit(object), "tenant uni")
  end)
end)
