-- Provokes each message, under a messages.lua that answers with the fields that it was given. Those that need a
-- running operator are in tests/e2e/compat/messages.lua.
local bursar = require("bursar")
local recorder = require("tests.compat.facts.recorder")
local tablex = require("pl.tablex")

local GPU, DRIVER = "nvidia.com/gpu", "gpu.nvidia.com"
local ONE, BY_KUBEVIRT = { [GPU] = 1 }, { user = bursar.KUBEVIRT }
local GATING = { user = bursar.KUBEVIRT, mutating = true }
local TAINT = { key = "repair", value = "fan", effect = "NoSchedule" }

local function new_cluster(more_files, claims)
  local cluster = bursar.cluster({ files = tablex.update(recorder.messages(), more_files or {}), claims = claims })
  cluster:class("h100", GPU, { node_selector = { gpu = "h100" } }):device_class(DRIVER):dra_class("l40s", DRIVER)
  cluster:node("n1", { [GPU] = 4 }, { labels = { gpu = "h100" } })
  return cluster:tenant("a", { limits = { h100 = 2, l40s = 2 } }):tenant("b")
end

-- A copy of the object, in which each dotted path has the value that follows it.
local function edited(object, ...)
  local copy, edits = tablex.deepcopy(object), { ... }
  for i = 1, #edits, 2 do
    local parent, last = copy, edits[i]:match("[^.]+$")
    for step in edits[i]:gmatch("([^.]+)%.") do
      parent = parent[step]
    end
    parent[last] = edits[i + 1]
  end
  return copy
end

local function about_budgets(hear)
  local cluster = new_cluster():class("t4", GPU, { node_selector = { gpu = "t4" } })
  cluster:tenant("a", { limits = { h100 = 2, t4 = 8, l40s = 2 } }):put(bursar.pod("a", ONE, { node = "n1" }))
  hear(cluster, bursar.pod("a", { [GPU] = 2 }))
  hear(cluster, bursar.pod("a", { [GPU] = 2 }, { node_selector = { gpu = "h100" } }))
  hear(cluster, bursar.pod("a", ONE), { dry_run = true })
  hear(cluster, bursar.resource_claim("a", { class = DRIVER, count = 3 }))
  cluster:tenant("a", { hours = { limits = { h100 = 10 } } })
  hear(cluster, bursar.pod("a", ONE), { dry_run = true })
  hear(cluster:at("2027-03-01T21:00:00Z"), bursar.pod("a", ONE))
  hear(cluster:at("2027-03-01T23:00:00Z"), bursar.pod("a", ONE))
  hear(new_cluster():node("n1", ONE, { labels = { gpu = "h100" }, taints = { TAINT } }), bursar.pod("b", ONE))
  local adas = bursar.pod("a", ONE, { annotations = { ["bursar.dev/user"] = "ada" } })
  for _, per_user in ipairs({ { limits = { h100 = 0 } }, { hours = { limits = { h100 = 0 } } } }) do
    hear(new_cluster():tenant("a", { per_user = per_user }), adas, { user = "ada" })
  end
  hear(new_cluster(), bursar.pod("b", { [GPU] = 5 }, { node_selector = { gpu = "h100" } }))
  hear(new_cluster({ ["budgets.lua"] = "return { limits = function() end }" }), bursar.pod("a", ONE))
  hear(new_cluster({ ["admission.lua"] = "return { review = function() error('no') end }" }), bursar.pod("a", ONE))
end

local function about_money(hear)
  local prices = { { from = "2027-01-01", perHour = 1 } }
  local cluster = new_cluster():class("h100", GPU, { prices = prices, currency = "EUR" })
  cluster:tenant("a", { spend = { limits = { h100 = 10 } } }):put(bursar.pod("a", ONE, { node = "n1" }))
  hear(cluster, bursar.pod("a", ONE), { dry_run = true })
  hear(cluster:at("2027-03-01T21:00:00Z"), bursar.pod("a", ONE))
  hear(cluster:at("2027-03-01T23:00:00Z"), bursar.pod("a", ONE))
end

local function about_shared_gpus(hear)
  local cluster, plain = new_cluster():tenant("a", { limits = { ["nvidia.com/gpumem"] = 1 } }), bursar.pod("a", {})
  hear(cluster, bursar.pod("a", ONE))
  hear(cluster, edited(plain, "metadata.annotations", { ["gpu-fraction"] = "0.5" }), { old = plain })
  local hooked = edited(bursar.pod("a", ONE), "spec.terminationGracePeriodSeconds", 0)
  hooked.spec.containers[1].lifecycle = { postStart = { sleep = { seconds = 1 } } }
  hear(cluster, hooked)
  plain.spec.containers[1].env = { { name = "NVIDIA_VISIBLE_DEVICES", value = "all" } }
  hear(cluster, plain)
end

local function about_resource_claims(hear)
  local cluster = new_cluster():template("a", "three", { class = DRIVER, count = 3 })
  hear(cluster, bursar.pod("a", {}, { templates = { "three" } }))
  hear(cluster, bursar.resource_claim("b", { class = DRIVER, count = "All" }))
  local allocated = bursar.resource_claim(
    "a",
    { class = DRIVER },
    { allocated = { { pool = "n1", device = "gpu-0" } } }
  )
  local finalizers = { "resource.kubernetes.io/delete-protection" }
  hear(cluster, allocated, { old = edited(allocated, "metadata.finalizers", finalizers) })
  local known = bursar.resource_claim("b", { class = DRIVER })
  hear(cluster, edited(known, "spec.devices.requests", { known.spec.devices.requests[1], { name = "new" } }))
  local schedulers = bursar.resource_claim("b", { class = DRIVER, name = "container-0-request-0" })
  hear(cluster:device_class(DRIVER, { extended_resource = GPU }), schedulers)
  local owner = { apiVersion = "v1", kind = "Pod", name = "other", uid = "other" }
  hear(cluster:put(schedulers), edited(schedulers, "metadata.ownerReferences", { owner }), { old = schedulers })
end

local function a_class(name, resource, metadata)
  local spec = { source = { devicePlugin = { resourceName = resource } } }
  metadata.name = name
  return { apiVersion = "gpu.cozystack.io/v1alpha1", kind = "GPUClass", metadata = metadata, spec = spec }
end

local function about_orders(hear)
  local cluster = new_cluster():class("vgpu", "nvidia.com/vgpu", { mode = "vgpu" }):class("twin", GPU)
  cluster:put(a_class("old", "nvidia.com/old", { deletionTimestamp = "2027-03-01T11:00:00Z" }))
  for _, class in ipairs({ "absent", "old", "l40s", "twin", "vgpu" }) do
    hear(cluster, bursar.order("b", class, 1))
  end
  hear(cluster, bursar.order("b", "vgpu", 2))
  hear(new_cluster(), bursar.order("b", "h100", 5))
  hear(new_cluster():node("n2", ONE, { labels = { gpu = "h100" } }), bursar.order("b", "h100", 5))
  hear(new_cluster():claim("b", "c", "h100", 1), bursar.order("b", "h100", 1, { name = "c", kind = "GPUDevice" }))
  hear(new_cluster({}, false), bursar.order("b", "h100", 1))
  local mark = { ["gpu.cozystack.io/template-claim"] = "true" }
  hear(cluster, bursar.order("b", "h100", 1, { labels = mark, annotations = mark }))
  local order = bursar.order("b", "h100", 1)
  hear(cluster, order, { old = edited(order, "metadata.finalizers", { "gpu.cozystack.io/claim-protection" }) })
  hear(new_cluster():claim("b", "c", "h100", 4, { node = "n1" }), bursar.pod("b", ONE))
  hear(new_cluster():class("h100", GPU, { direct_requests = "Forbid" }), bursar.pod("b", ONE))
end

local function about_vmis(hear)
  local cluster, template = new_cluster(), { class = "h100", count = 1 }
  local function refer(...)
    hear(cluster, bursar.vmi("b", "vm", { ... }))
  end
  local mark = { ["gpu.cozystack.io/template-claim"] = "true" }
  cluster:claim("b", "used", "h100", 1, { node = "n1", vmi = "other" })
  cluster:claim("b", "made", "h100", 1, { labels = mark, annotations = mark })
  cluster:put(
    edited(bursar.order("b", "h100", 1, { name = "old" }), "metadata.deletionTimestamp", "2027-03-01T11:00:00Z")
  )
  refer("absent", "used", "made", "old")
  refer(template, "vm-gpu-0")
  refer({ class = "h100", count = 5 })
  local vmi = bursar.vmi("b", "vm", { template })
  hear(cluster, edited(vmi, "metadata.annotations", { ["gpu.cozystack.io/claims"] = "[" }))
  hear(cluster, edited(vmi, "spec.domain.devices.gpus", { { name = "own", deviceName = GPU } }))
  for _, name in ipairs({ "q1", "q2" }) do
    cluster:class(name, "nvidia.com/" .. name, { mode = "vgpu" }):claim("b", name, name, 1)
  end
  refer("q1", "q2")
  cluster:claim("b", "huge", "h100", 1000)
  refer("huge")
  cluster:put({
    apiVersion = "kubevirt.io/v1",
    kind = "KubeVirt",
    metadata = { namespace = "kubevirt", name = "kubevirt" },
    spec = {
      configuration = { permittedHostDevices = { pciHostDevices = { { resourceName = "nvidia.com/other" } } } },
    },
  })
  refer(template)
end

local function about_launchers(hear)
  local cluster, vmi = new_cluster(), bursar.vmi("b", "vm", { "c" })
  local launcher = bursar.launcher(vmi, ONE)
  hear(cluster, launcher, GATING)
  hear(cluster, launcher)
  hear(cluster, edited(launcher, "metadata.ownerReferences", bursar.array()), GATING)
  local gated = edited(launcher, "spec.schedulingGates", { { name = "gpu.cozystack.io/claims" } })
  hear(cluster:put(vmi), launcher, tablex.union(BY_KUBEVIRT, { old = gated }))
end

local function about_the_queue(hear)
  local function waiting(spec)
    spec.whenFull = "Wait"
    local budget = { apiVersion = "bursar.dev/v1alpha1", kind = "GPUBudget", metadata = { name = "a" }, spec = spec }
    return new_cluster():put(budget):put(bursar.pod("a", ONE, { node = "n1" }))
  end
  local function gated(gpus)
    return edited(bursar.pod("a", { [GPU] = gpus }), "spec.schedulingGates", { { name = "bursar.dev/budget" } })
  end
  local cluster, pod = waiting({ limits = { h100 = 2 } }), gated(2)
  hear(cluster, pod, { dry_run = true })
  hear(cluster, edited(pod, "metadata.annotations", { ["bursar.dev/gang"] = "g", ["bursar.dev/gang-size"] = "2" }))
  hear(cluster, edited(pod, "spec.schedulingGates", bursar.array()), { old = pod })
  hear(waiting({ hours = { limits = { h100 = 0 } } }), gated(1), { dry_run = true })
  cluster:put(edited(pod, "metadata.creationTimestamp", "2027-03-01T11:00:00Z"))
  hear(cluster:at("2027-03-02T13:00:00Z"), bursar.pod("a", ONE, { node = "n1" }))
  hear(new_cluster():tenant("a", { max_runtime = "1h", enforcement = "Warn" }), bursar.pod("a", ONE))
  local shared = new_cluster():tenant("a", { limits = { h100 = 2 } })
  hear(shared:tenant("b", { parent = "a", guaranteed = { h100 = 2 } }), bursar.pod("a", ONE))
  local claim = bursar.resource_claim("a", { class = DRIVER }, { name = "made" })
  cluster:put(edited(claim, "metadata.annotations", { ["bursar.dev/waits-with"] = "other/uid" }))
  hear(cluster, edited(bursar.pod("a", {}), "spec.resourceClaims", { { name = "gpu", resourceClaimName = "made" } }))
end

return function(facts)
  local function hear(cluster, object, options)
    local verdict = cluster:submit(object, options)
    recorder.read(facts, "messages.lua", (verdict.message or "") .. table.concat(verdict.warnings))
    if verdict.reason then
      facts:add("verdict.reason may be %s", verdict.reason)
    end
  end
  for _, provoke in ipairs({
    about_budgets,
    about_money,
    about_shared_gpus,
    about_resource_claims,
    about_orders,
    about_vmis,
    about_launchers,
    about_the_queue,
  }) do
    provoke(hear)
  end
end
