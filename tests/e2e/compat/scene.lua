-- A cluster in which the product under test has written every format. The pins of the operator are read off it, and a
-- release's samples are a copy of it.
local api = require("support.api")
local assert = require("luassert")
local claims = require("support.claims")
local cluster = require("support.cluster")
local dra = require("support.dra")
local eventually = require("support.eventually")
local files = require("tests.compat.files")
local kubevirt = require("support.kubevirt")
local manifests = require("support.kubevirt.manifests")
local objects = require("support.objects")
local pools = require("support.pools")
local replicas = require("support.replicas")
local shell = require("support.shell")

local scene = { FOLDER = files.HERE .. "/scene", TENANTS = { "vision", "speech", "archive", "busy" } }

local VGPU = "nvidia.com/A10-4Q"

-- The kinds of a snapshot, each after those that it refers to.
scene.KINDS = {
  api.object("Namespace"),
  api.object("Node"),
  api.object("GPUClass"),
  api.object("GPUBudget"),
  api.object("GPUUsage"),
  manifests.object("VirtualMachine"),
  manifests.object("VirtualMachineInstance"),
  api.object("GPUClaim"),
  api.object("GPUDevice"),
  api.object("Pod"),
  dra.object("DeviceClass"),
  dra.object("ResourceSlice"),
  dra.object("ResourceClaim"),
  dra.object("ResourcePoolStatusRequest"),
}

-- The items of a list of built-in objects lack their kind.
function scene.list(collection)
  local items = api.get(collection).items
  for _, item in ipairs(items) do
    item.apiVersion, item.kind = collection.apiVersion, collection.kind
  end
  return items
end

-- KubeVirt's kinds, which a replica finds at once only when it starts.
function scene.install_kubevirt()
  shell.must(shell.kubectl("apply", "--filename", "tests/e2e/support/kubevirt"))
end

local function add_hardware()
  local h100 = { gpu = "h100" }
  api.add(manifests.node("n1", 8, h100))
  api.add(objects.node("n2", 4, h100, { taints = { { key = "repair", value = "fan", effect = "NoSchedule" } } }))
  api.add(objects.node("v1", { [VGPU] = 4 }))
  api.add(objects.class("h100", {
    vendor = "NVIDIA",
    model = "H100",
    weight = 2,
    maxCount = 4,
    nodeSelector = h100,
    tolerations = { { key = "dedicated", operator = "Equal", value = "gpu", effect = "NoSchedule" } },
  }))
  local vgpu = { resource = VGPU, mode = "vgpu", profile = "A10-4Q", weight = 0.25, directRequests = "Forbid" }
  api.add(objects.class("a10-4q", vgpu))

  api.add(dra.device_class(dra.DRIVER))
  api.add(objects.class("l40s", { weight = "500m", source = { dra = { deviceClassName = dra.DRIVER } } }))
  local whole = dra.devices(4)
  whole[4].taints = { dra.taint("example.com/ecc-errors") }
  api.add(dra.slice("d1", whole, { name = "d1" }))
  api.add(dra.slice("d2", { pools.shareable("gpu-0", { memory = "48Gi" }) }, { name = "d2" }))
  local halves = {}
  for i = 1, 2 do
    halves[i] = pools.partition("half-" .. i, "half", "gpu", { memory = "24Gi" })
  end
  api.add(dra.slice("d3", halves, { name = "d3", sharedCounters = { pools.counter_set("gpu", { memory = "48Gi" }) } }))
  api.add(dra.slice("d4", 1, { name = "d4", driver = "gpu.example.com", resourceSliceCount = 2 }))
end

local function add_tenants()
  cluster.named_namespace("vision", { deadline = "friday" })
  cluster.named_namespace("speech", { ["bursar.dev/parent"] = "research", ["namespace.cozystack.io/vgpu"] = "true" })
  cluster.named_namespace("archive", { team = "science" })
  cluster.named_namespace("busy")
  api.add(objects.budget("research", { h100 = 16, total = "40" }, { hours = { limits = { total = 100000 } } }))
  api.add(objects.budget("vision", { h100 = 6, [objects.GPU] = 12 }, {
    parent = "research",
    hours = { period = "Week", limits = { h100 = "5k" }, enforcement = "Audit" },
  }))
  api.add(objects.budget("speech", { l40s = 4, ["a10-4q"] = 1, total = 2.5 }, { enforcement = "Warn" }))
  api.add(objects.budget("busy", { h100 = 30, l40s = 30 }))
  cluster.budget("stray", { h100 = 1 }, { parent = "nowhere", enforcement = "Audit" })
end

local function add_claims()
  cluster.await_free("h100", 6, 6)
  local workstation = claims.bound("vision", "h100", 1, "n1", { name = "workstation" })
  claims.bound("vision", "h100", 1, "n1", { name = "legacy", kind = "GPUDevice" })
  kubevirt.boot((kubevirt.create("vision", "trainer", { manifests.held(workstation), manifests.template("h100", 1) })))
  claims.await(workstation, "Attached on n1")
  claims.await(claims.queue("vision", "h100", 3, { name = "next" }), "Pending, waiting: Budget")
  local desktop = claims.bound("speech", "a10-4q", 1, "v1", { name = "desktop" })
  api.delete(api.object("Node", nil, "v1"))
  claims.await(desktop, "Lost on v1, waiting: Capacity")
end

local function add_devices()
  dra.allocate(api.add(dra.claim("speech", dra.request(dra.DRIVER, 2), "decode")), "d1", { "gpu-0", "gpu-1" })
  local share = pools.share("gpu-0", { memory = "12Gi" })
  dra.allocate(api.add(dra.claim("speech", dra.request(dra.DRIVER, 1), "share")), "d2", { share })
  replicas.await_metric("bursar_pool_devices", { driver = dra.DRIVER, state = "allocated" }, 3)
  local request = dra.status_request({ limit = 10, defaultPartitionTypeAttribute = pools.PROFILE })
  request.metadata.name = "what-is-free"
  pools.answer(api.add(request))
end

-- `policy` is the folder to push.
function scene.build(policy)
  replicas.stop()
  scene.install_kubevirt()
  replicas.start_with(scene.FOLDER .. "/values.yaml")
  shell.must(shell.bursar("policy", "push", policy))
  add_hardware()
  add_tenants()
  local finished = cluster.pod("archive", 4, { name = "finished", nodeName = "n2" })
  cluster.pod("vision", 2, { name = "train", nodeName = "n1" })
  cluster.pod("vision", 1, { name = "pending" })
  cluster.pod("vision", 4, { name = "queued", schedulingGates = { { name = "example.com/queue" } } })
  add_claims()
  add_devices()
  cluster.await_seconds_after(finished.metadata.creationTimestamp, 3)
  api.delete(finished)
  eventually(function()
    local stored = {}
    for _, usage in ipairs(api.list("GPUUsage")) do
      stored[usage.spec.namespace] = true
    end
    assert.is_true(stored.archive)
  end)
  cluster.await_used("research", { h100 = "6", total = "13.75" })
end

return scene
