-- Manifests of resource.k8s.io. A spec writes the fields of v1, and gets the newest version that the sandbox serves.
-- The builders create nothing. A spec that creates their objects calls `after_each(dra.reset)`.
local api = require("support.api")
local assert = require("luassert")
local cluster = require("support.cluster")
local eventually = require("support.eventually")
local json = require("support.json")
local objects = require("support.objects")
local shell = require("support.shell")
local tablex = require("pl.tablex")

local dra = { DRIVER = "gpu.nvidia.com" }

local V1, V1BETA2, V1BETA1 = "resource.k8s.io/v1", "resource.k8s.io/v1beta2", "resource.k8s.io/v1beta1"
local OTHER_VERSIONS =
  { DeviceTaintRule = "resource.k8s.io/v1alpha3", ResourcePoolStatusRequest = "bursar.dev/v1alpha1" }

-- What the sandbox's release has. A spec that needs one of these is defined under an `if`.
dra.SERVED = shell.kubernetes_from("1.32")
dra.TAINTS = shell.kubernetes_from("1.33")
dra.PARTITIONS = shell.kubernetes_from("1.33")
dra.FIRST_AVAILABLE = shell.kubernetes_from("1.33")
dra.SHARES = shell.kubernetes_from("1.34")
dra.BINDING_CONDITIONS = shell.kubernetes_from("1.34")
dra.EXTENDED_RESOURCES = shell.kubernetes_from("1.34")
dra.VERSION = shell.kubernetes_from("1.34") and V1 or shell.kubernetes_from("1.33") and V1BETA2 or V1BETA1

local function with(base, more)
  return tablex.update(base, more or {})
end

-- As api.object.
function dra.object(kind, namespace, name, fields)
  return api.object(kind, namespace, name, with({ apiVersion = OTHER_VERSIONS[kind] or dra.VERSION }, fields))
end

function dra.list(kind, namespace)
  return api.get(dra.object(kind, namespace)).items
end

-- The selectors of a class or a request, from one CEL expression.
function dra.selectors(expression)
  return { { cel = { expression = expression } } }
end

-- It selects every device of dra.DRIVER, unless `spec` has selectors.
function dra.device_class(name, spec)
  local selectors = dra.selectors(("device.driver == '%s'"):format(dra.DRIVER))
  return dra.object("DeviceClass", nil, name, { spec = with({ selectors = selectors }, spec) })
end

-- Devices named gpu-0, gpu-1 and so on, each with these fields.
function dra.devices(count, fields)
  local devices = {}
  for i = 1, count do
    devices[i] = with({ name = "gpu-" .. i - 1 }, fields)
  end
  return devices
end

local function served_device(device)
  if dra.VERSION ~= V1BETA1 then
    return device
  end
  local basic = tablex.copy(device)
  basic.name = nil
  return { name = device.name, basic = basic }
end

-- The only slice of a pool of dra.DRIVER, on the node of the pool's name. `devices` is a list or a number. `spec` adds
-- to the slice's spec, but for its `name`, and for the pool's `generation` and `resourceSliceCount`.
function dra.slice(pool, devices, spec)
  spec = with({ driver = dra.DRIVER, nodeName = pool }, spec)
  local name = spec.name or objects.unique("slice")
  spec.pool = { name = pool, generation = spec.generation or 1, resourceSliceCount = spec.resourceSliceCount or 1 }
  spec.devices = tablex.imap(served_device, type(devices) == "number" and dra.devices(devices) or devices)
  spec.name, spec.generation, spec.resourceSliceCount = nil, nil, nil
  return dra.object("ResourceSlice", nil, name, { spec = spec })
end

-- The effect is NoSchedule unless one is given.
function dra.taint(key, effect)
  return { key = key, effect = effect or "NoSchedule" }
end

function dra.taint_rule(selector, taint)
  local spec = { deviceSelector = selector, taint = taint }
  return dra.object("DeviceTaintRule", nil, objects.unique("rule"), { spec = spec })
end

-- A request, or one of its alternatives. `count` is a number, "All", or nil for the default.
function dra.request(class, count, fields)
  local amount = count == "All" and { allocationMode = "All" } or { count = count }
  return with(with({ deviceClassName = class }, amount), fields)
end

function dra.first_available(...)
  local alternatives = {}
  for i, alternative in ipairs({ ... }) do
    alternatives[i] = with({ name = "choice-" .. i }, alternative)
  end
  return { firstAvailable = alternatives }
end

local function claim_spec(requests)
  local served = {}
  for i, request in ipairs(next(requests) and not requests[1] and { requests } or requests) do
    local fields = tablex.copy(request)
    fields.name = nil
    served[i] = dra.VERSION ~= V1BETA1 and not request.firstAvailable and { exactly = fields } or fields
    served[i].name = request.name or "request-" .. i
  end
  return { devices = { requests = served[1] and served } }
end

-- `requests` is one request or a list. Those with no name are called request-1, request-2 and so on.
function dra.claim(namespace, requests, name)
  return dra.object("ResourceClaim", namespace, name or objects.unique("claim"), { spec = claim_spec(requests) })
end

function dra.template(namespace, requests, name)
  local spec = { spec = claim_spec(requests) }
  return dra.object("ResourceClaimTemplate", namespace, name or objects.unique("template"), { spec = spec })
end

-- A pod that uses a list of claims and templates. `spec` is as for objects.pod, so no scheduler takes it by default.
function dra.pod(namespace, sources, spec)
  local entries = {}
  for i, source in ipairs(sources) do
    local field = source.kind == "ResourceClaim" and "resourceClaimName" or "resourceClaimTemplateName"
    entries[i] = { name = "entry-" .. i, [field] = source.metadata.name }
  end
  return objects.pod(namespace, {}, with({ resourceClaims = entries }, spec))
end

function dra.status_request(spec)
  local fields = { spec = with({ driver = dra.DRIVER }, spec) }
  return dra.object("ResourcePoolStatusRequest", nil, objects.unique("status"), fields)
end

-- Writes what a scheduler would: the claim's first request gets these devices, each a name or the fields of a result.
-- Returns the claim.
function dra.allocate(claim, pool, devices)
  local results = {}
  for i, device in ipairs(devices) do
    results[i] = { request = claim.spec.devices.requests[1].name, driver = dra.DRIVER, pool = pool }
    with(results[i], type(device) == "table" and device or { device = device })
  end
  return api.set_status(claim, { allocation = { devices = { results = results } } })
end

-- Deletes every object of a namespaced kind, and says whether there was none.
local function clear(kind)
  local emptied = {}
  for _, object in ipairs(dra.list(kind)) do
    local namespace = object.metadata.namespace
    emptied[namespace] = emptied[namespace] or api.delete(dra.object(kind, namespace))
    if object.metadata.finalizers then
      api.try_patch(dra.object(kind, namespace, object.metadata.name), { metadata = { finalizers = json.null } })
    end
  end
  return next(emptied) == nil
end

-- cluster.reset, and then deletes the objects of all the kinds above.
function dra.reset()
  cluster.reset()
  if not dra.SERVED then
    return
  end
  clear("ResourceClaimTemplate")
  eventually(function()
    assert.is_true(clear("ResourceClaim"), "a ResourceClaim outlives its deletion")
  end)
  for _, kind in ipairs({ "ResourcePoolStatusRequest", "ResourceSlice", "DeviceClass" }) do
    api.delete(dra.object(kind))
  end
  if dra.TAINTS then
    api.delete(dra.object("DeviceTaintRule"))
  end
end

return dra
