-- Kubernetes objects as Lua tables, and their JSON.
local check = require("bursar.options")
local dkjson = require("dkjson") -- One of busted's own dependencies.

local objects = { null = dkjson.null }

---@alias bursar.Amounts table<string, number|string> quantities by resource name or budget key

-- An empty JSON array. A plain `{}` is an empty object.
---@return table
function objects.array()
  return setmetatable({}, { __jsontype = "array" })
end

---@param value any
---@return any
local function with_empty_objects(value)
  if type(value) ~= "table" or getmetatable(value) then
    return value
  end
  local copy = {}
  for key, item in pairs(value) do
    copy[key] = with_empty_objects(item)
  end
  return next(copy) and copy or setmetatable(copy, { __jsontype = "object" })
end

---@param value table
---@return string
function objects.encode(value)
  return dkjson.encode(with_empty_objects(value))
end

---@param text string
---@return table
function objects.decode(text)
  return (assert(dkjson.decode(text, 1, nil, nil)))
end

---@param list table?
---@return table?
local function unless_empty(list)
  return list and next(list) and list or nil
end

-- As the API server stores them: strings.
---@param amounts bursar.Amounts
---@return table<string, string>
function objects.quantities(amounts)
  local texts = {}
  for name, amount in pairs(amounts) do
    texts[name] = tostring(amount)
  end
  return texts
end

---@class bursar.PodOptions
---@field name? string pod-1, pod-2 and so on by default
---@field labels? table<string, string>
---@field annotations? table<string, string>
---@field node? string spec.nodeName
---@field node_selector? table<string, string>
---@field tolerations? table[]
---@field claims? string[] the names of ResourceClaims
---@field templates? string[] the names of ResourceClaimTemplates
---@field priority? integer spec.priority
---@field preemptible? boolean the label bursar.dev/preemptible
---@field gang? { name: string, size: integer } the gang that it is a member of

local POD_OPTIONS = {
  name = "string",
  labels = "table",
  annotations = "table",
  node = "string",
  node_selector = "table",
  tolerations = "table",
  claims = "table",
  templates = "table",
  priority = "number",
  preemptible = "boolean",
  gang = "table",
}
local pods_made = 0

---@param options bursar.PodOptions
---@return table[]?
local function resource_claims(options)
  local entries = {}
  for _, name in ipairs(options.claims or {}) do
    entries[#entries + 1] = { name = ("entry-%d"):format(#entries + 1), resourceClaimName = name }
  end
  for _, name in ipairs(options.templates or {}) do
    entries[#entries + 1] = { name = ("entry-%d"):format(#entries + 1), resourceClaimTemplateName = name }
  end
  return unless_empty(entries)
end

---@param options bursar.PodOptions
---@return table<string, string>?
local function pod_annotations(options)
  if not options.gang then
    return options.annotations
  end
  local gang = check(options.gang, { name = "string", size = "number" })
  local annotations = { ["bursar.dev/gang"] = gang.name, ["bursar.dev/gang-size"] = gang.size and tostring(gang.size) }
  for key, value in pairs(options.annotations or {}) do
    annotations[key] = value
  end
  return annotations
end

---@param options bursar.PodOptions
---@return table<string, string>?
local function pod_labels(options)
  if options.preemptible == nil then
    return options.labels
  end
  local labels = { ["bursar.dev/preemptible"] = tostring(options.preemptible) }
  for key, value in pairs(options.labels or {}) do
    labels[key] = value
  end
  return labels
end

-- A pod with one container. It is a plain table, which a spec may change further.
---@param namespace string
---@param resources bursar.Amounts
---@param options? bursar.PodOptions
---@return table
function objects.pod(namespace, resources, options)
  options = check(options, POD_OPTIONS)
  pods_made = pods_made + 1
  local amounts = { requests = objects.quantities(resources), limits = objects.quantities(resources) }
  return {
    apiVersion = "v1",
    kind = "Pod",
    metadata = {
      namespace = namespace,
      name = options.name or ("pod-%d"):format(pods_made),
      labels = pod_labels(options),
      annotations = pod_annotations(options),
    },
    spec = {
      priority = options.priority,
      containers = { { name = "main", image = "busybox", resources = amounts } },
      nodeName = options.node,
      nodeSelector = options.node_selector,
      tolerations = unless_empty(options.tolerations),
      resourceClaims = resource_claims(options),
    },
  }
end

---@class bursar.NodeOptions
---@field labels? table<string, string>
---@field taints? { key: string, value: string?, effect: string }[]
---@field ready? boolean true by default
---@field unschedulable? boolean

---@param name string
---@param allocatable bursar.Amounts
---@param options bursar.NodeOptions
---@return table
function objects.node(name, allocatable, options)
  return {
    apiVersion = "v1",
    kind = "Node",
    metadata = { name = name, labels = options.labels },
    spec = { taints = unless_empty(options.taints), unschedulable = options.unschedulable },
    status = {
      allocatable = objects.quantities(allocatable),
      conditions = { { type = "Ready", status = options.ready == false and "False" or "True" } },
    },
  }
end

---@class bursar.ClassOptions
---@field vendor? string
---@field model? string
---@field mode? "passthrough"|"vgpu"
---@field profile? string
---@field weight? number
---@field prices? { from: string, perHour: number|string, preemptiblePerHour: (number|string)? }[]
---@field currency? string
---@field memory? string such as 80Gi
---@field max_count? integer
---@field direct_requests? "Allow"|"Forbid"
---@field node_selector? table<string, string>
---@field tolerations? table[]

---@param name string
---@param source table
---@param options bursar.ClassOptions
---@return table
function objects.class(name, source, options)
  return {
    apiVersion = "gpu.cozystack.io/v1alpha1",
    kind = "GPUClass",
    metadata = { name = name },
    spec = {
      source = source,
      vendor = options.vendor,
      model = options.model,
      mode = options.mode,
      profile = options.profile,
      weight = options.weight and tostring(options.weight),
      memory = options.memory,
      prices = unless_empty(options.prices),
      currency = options.currency,
      maxCount = options.max_count,
      directRequests = options.direct_requests,
      nodeSelector = options.node_selector,
      tolerations = unless_empty(options.tolerations),
    },
  }
end

---@class bursar.TenantOptions
---@field labels? table<string, string>
---@field annotations? table<string, string>
---@field limits? bursar.Amounts
---@field hours? bursar.HoursBudget
---@field spend? bursar.HoursBudget
---@field parent? string
---@field enforcement? bursar.Enforcement
---@field when_full? "Wait"|"Refuse"
---@field guaranteed? bursar.Amounts
---@field preemptible? boolean
---@field per_user? bursar.PerUser
---@field max_runtime? string such as "48h"
---@field grants? table[] as in a GPUBudget

---@param name string
---@param options bursar.TenantOptions
---@return table
function objects.namespace(name, options)
  return {
    apiVersion = "v1",
    kind = "Namespace",
    metadata = { name = name, labels = options.labels, annotations = options.annotations },
  }
end

---@param name string
---@param options bursar.TenantOptions
---@return table
function objects.budget(name, options)
  return {
    apiVersion = "bursar.dev/v1alpha1",
    kind = "GPUBudget",
    metadata = { name = name, labels = options.labels, annotations = options.annotations },
    spec = {
      parent = options.parent,
      enforcement = options.enforcement,
      whenFull = options.when_full,
      maxRuntime = options.max_runtime,
      limits = options.limits and objects.quantities(options.limits),
      guaranteed = options.guaranteed and objects.quantities(options.guaranteed),
      preemptible = options.preemptible,
      hours = options.hours,
      spend = options.spend,
      perUser = options.per_user,
      grants = options.grants,
    },
  }
end

---@param namespace string
---@param name string
---@param quotas bursar.Amounts
---@return table
function objects.release(namespace, name, quotas)
  return {
    apiVersion = "helm.toolkit.fluxcd.io/v2",
    kind = "HelmRelease",
    metadata = { namespace = namespace, name = name },
    spec = { values = { resourceQuotas = objects.quantities(quotas) } },
  }
end

return objects
