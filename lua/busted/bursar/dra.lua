-- Objects of resource.k8s.io/v1 as Lua tables, which a spec may change further.
local check = require("bursar.options")

local dra = {}

local DEFAULT_DRIVER = "gpu.nvidia.com"

---@param kind string
---@param metadata table
---@param spec table
---@return table
local function object(kind, metadata, spec)
  return { apiVersion = "resource.k8s.io/v1", kind = kind, metadata = metadata, spec = spec }
end

---@class bursar.DeviceClassOptions
---@field selector? string CEL; with none, the class has every device
---@field extended_resource? string a resource name that the class backs

---@param name string
---@param options? bursar.DeviceClassOptions
---@return table
function dra.device_class(name, options)
  options = check(options, { selector = "string", extended_resource = "string" })
  return object("DeviceClass", { name = name }, {
    selectors = options.selector and { { cel = { expression = options.selector } } },
    extendedResourceName = options.extended_resource,
  })
end

---@class bursar.DeviceRequest
---@field class? string a DeviceClass; required, unless there is `first_available`
---@field count? integer|"All" 1 by default
---@field name? string request-1, request-2 and so on by default
---@field admin_access? boolean
---@field first_available? bursar.DeviceRequest[]

---@alias bursar.DeviceRequests bursar.DeviceRequest|bursar.DeviceRequest[]

---@param request bursar.DeviceRequest
---@return table
local function alternative(request)
  local all = request.count == "All"
  check(request, { class = "string", count = all and "string" or "number", name = "string", admin_access = "boolean" })
  local count = request.count or 1
  if not request.class or not all and (math.type(count) ~= "integer" or count < 1) then
    error('a request needs the name of a DeviceClass, and a whole count of 1 or more or "All"', 0)
  end
  return {
    deviceClassName = request.class,
    allocationMode = all and "All" or "ExactCount",
    count = not all and count or nil,
    adminAccess = request.admin_access,
  }
end

---@param requests bursar.DeviceRequests
---@return table
local function claim_spec(requests)
  if type(requests) ~= "table" then
    error("a ResourceClaim needs a request, or a list of them", 0)
  end
  local entries = {}
  for i, request in ipairs(requests[1] and requests or { requests }) do
    local entry = { name = request.name or ("request-%d"):format(i) }
    if request.first_available then
      check(request, { name = "string", first_available = "table" })
      entry.firstAvailable = {}
      for j, choice in ipairs(request.first_available) do
        entry.firstAvailable[j] = alternative(choice)
        entry.firstAvailable[j].name = choice.name or ("choice-%d"):format(j)
      end
    else
      entry.exactly = alternative(request)
    end
    entries[i] = entry
  end
  return { devices = { requests = entries } }
end

---@class bursar.ResourceClaimOptions
---@field name? string devices-1, devices-2 and so on by default
---@field labels? table<string, string>
---@field annotations? table<string, string>
---@field allocated? { pool: string, device: string, driver: string? }[] the devices that its first request has

local CLAIM_OPTIONS = { name = "string", labels = "table", annotations = "table", allocated = "table" }
local claims_made = 0

---@param namespace string
---@param requests bursar.DeviceRequests
---@param options? bursar.ResourceClaimOptions
---@return table
function dra.claim(namespace, requests, options)
  options = check(options, CLAIM_OPTIONS)
  claims_made = claims_made + 1
  local claim = object("ResourceClaim", {
    namespace = namespace,
    name = options.name or ("devices-%d"):format(claims_made),
    labels = options.labels,
    annotations = options.annotations,
  }, claim_spec(requests))

  local results = {}
  for i, held in ipairs(options.allocated or {}) do
    check(held, { pool = "string", device = "string", driver = "string" })
    results[i] = {
      request = claim.spec.devices.requests[1].name,
      driver = held.driver or DEFAULT_DRIVER,
      pool = held.pool,
      device = held.device,
    }
  end
  claim.status = results[1] and { allocation = { devices = { results = results } } }
  return claim
end

---@param namespace string
---@param name string
---@param requests bursar.DeviceRequests
---@return table
function dra.template(namespace, name, requests)
  return object("ResourceClaimTemplate", { namespace = namespace, name = name }, { spec = claim_spec(requests) })
end

---@class bursar.SliceOptions
---@field name? string the pool's by default
---@field driver? string gpu.nvidia.com by default
---@field generation? integer 1 by default
---@field slice_count? integer how many slices the pool has; 1 by default
---@field counters? table[] spec.sharedCounters

local SLICE_OPTIONS =
  { name = "string", driver = "string", generation = "number", slice_count = "number", counters = "table" }

-- On the node of the pool's name. A device with no name is gpu-0, gpu-1 and so on, by its position.
---@param pool string
---@param devices integer|table[] how many plain ones, or the entries of spec.devices
---@param options? bursar.SliceOptions
---@return table
function dra.slice(pool, devices, options)
  options = check(options, SLICE_OPTIONS)
  if type(devices) ~= "table" and (math.type(devices) ~= "integer" or devices < 0) then
    error("a slice needs a list of devices, or their number", 0)
  end
  local given, named = type(devices) == "table" and devices or {}, {}
  for i = 1, type(devices) == "table" and #devices or devices do
    named[i] = { name = ("gpu-%d"):format(i - 1) }
    for field, value in pairs(given[i] or {}) do
      named[i][field] = value
    end
  end
  return object("ResourceSlice", { name = options.name or pool }, {
    driver = options.driver or DEFAULT_DRIVER,
    nodeName = pool,
    pool = { name = pool, generation = options.generation or 1, resourceSliceCount = options.slice_count or 1 },
    sharedCounters = options.counters,
    devices = named[1] and named,
  })
end

---@alias bursar.DeviceSelector { driver: string?, pool: string?, device: string? }

---@param name string
---@param selector bursar.DeviceSelector
---@param taint { key: string, value: string?, effect: string }
---@return table
function dra.taint_rule(name, selector, taint)
  return object("DeviceTaintRule", { name = name }, {
    deviceSelector = check(selector, { driver = "string", pool = "string", device = "string" }),
    taint = check(taint, { key = "string", value = "string", effect = "string" }),
  })
end

---@class bursar.PoolOptions
---@field driver? string gpu.nvidia.com by default
---@field pool? string
---@field limit? integer
---@field partition_attribute? string

---@param options? bursar.PoolOptions
---@return table
function dra.status_request(options)
  options = check(options, { driver = "string", pool = "string", limit = "number", partition_attribute = "string" })
  return {
    apiVersion = "bursar.dev/v1alpha1",
    kind = "ResourcePoolStatusRequest",
    metadata = { name = "request" },
    spec = {
      driver = options.driver or DEFAULT_DRIVER,
      poolName = options.pool,
      limit = options.limit,
      defaultPartitionTypeAttribute = options.partition_attribute,
    },
  }
end

return dra
