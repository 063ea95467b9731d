-- A cluster in memory, judged by the operator's engine. A mistake in a spec raises an error; a refusal is a verdict.
local check = require("bursar.options")
local claims = require("bursar.claims")
local dra = require("bursar.dra")
local engine = require("bursar.engine")
local lfs = require("lfs") -- One of busted's own dependencies.
local objects = require("bursar.objects")

local A_MONDAY_NOON = "2027-03-01T12:00:00Z"

local CLUSTER_OPTIONS = {
  policy = "string",
  files = "table",
  settings = "table",
  cozystack = "boolean",
  claims = "boolean",
  time_zone = "string",
  enforcement = "string",
  resource_prefixes = "table",
  dra = "boolean",
  device_class_suffixes = "table",
  scheduler_users = "table",
  at = "string",
}
local CLASS_OPTIONS = {
  vendor = "string",
  model = "string",
  mode = "string",
  profile = "string",
  weight = "number",
  prices = "table",
  currency = "string",
  memory = "string",
  max_count = "number",
  direct_requests = "string",
  node_selector = "table",
  tolerations = "table",
}
local TENANT_OPTIONS = {
  labels = "table",
  annotations = "table",
  limits = "table",
  hours = "table",
  spend = "table",
  parent = "string",
  enforcement = "string",
  when_full = "string",
  guaranteed = "table",
  preemptible = "boolean",
  per_user = "table",
  max_runtime = "string",
  grants = "table",
}
local NODE_OPTIONS = { labels = "table", taints = "table", ready = "boolean", unschedulable = "boolean" }
local SUBMIT_OPTIONS = {
  user = "string",
  groups = "table",
  cluster_wide = "boolean",
  dry_run = "boolean",
  old = "table",
  mutating = "boolean",
}

---@class bursar.Verdict
---@field admitted boolean
---@field code integer 200, or what the API server would answer, such as 403
---@field message string? why not
---@field warnings string[]
---@field reason string? the first thing that was wrong, such as OverBudget, even if the request was admitted
---@field detail string? its text, which under Audit is nowhere else
---@field charge string? what was asked, such as "h100=2 total=2"
---@field user string? the person that it counts for, in a tenant with perUser
---@field patch { op: string, path: string, value: any }[]? the JSON Patch for a VMI or a launcher
---@field waiting bursar.WaitingJob? the pod's job, if the queue did not release it at once

---@class bursar.WaitingJob
---@field namespace string
---@field name string a gang's, or else the pod's
---@field pods integer
---@field key string? of the limit in its way, or else of what it asks for
---@field requested number
---@field position integer? nil until it has joined the queue
---@field waitedSeconds integer
---@field reason string such as OverBudget
---@field message string

---@class bursar.Cluster
---@field private engine table
local Cluster = {}
Cluster.__index = Cluster

-- The engine's errors name their own place, if they have one.
---@generic T
---@param result T?
---@param why string?
---@return T
local function must(result, why)
  return result or error(why, 0)
end

---@param folder string
---@return table<string, string>
local function read_policy(folder)
  local files = {}
  for name in lfs.dir(folder) do
    if name:match("^[^.].*%.lua$") and not name:match("_spec%.lua$") then
      local file = must(io.open(folder .. "/" .. name, "rb"))
      files[name] = file:read("a")
      file:close()
    end
  end
  if not next(files) then
    error(("%s has no policy files"):format(folder), 0)
  end
  return files
end

---@class bursar.ClusterOptions
---@field policy? string a folder of policy files; the shipped rules by default
---@field files? table<string, string> texts by file name, over those of the folder
---@field settings? table the chart's policy.settings
---@field cozystack? boolean
---@field claims? boolean the chart's claims.enabled
---@field time_zone? string
---@field enforcement? bursar.Enforcement
---@field resource_prefixes? string[]
---@field dra? boolean the chart's dra.enabled
---@field device_class_suffixes? string[]
---@field scheduler_users? string[]
---@field at? string the time to start at

-- Raises an error, with file and line, if the policy does not load.
---@param options? bursar.ClusterOptions
---@return bursar.Cluster
local function new(options)
  options = check(options, CLUSTER_OPTIONS)
  local files = options.policy and read_policy(options.policy) or {}
  for name, text in pairs(options.files or {}) do
    files[name] = text
  end
  local settings = objects.encode({
    settings = options.settings,
    cozystack = options.cozystack,
    claims = options.claims,
    time_zone = options.time_zone,
    enforcement = options.enforcement,
    resource_prefixes = options.resource_prefixes,
    dra = options.dra,
    device_class_suffixes = options.device_class_suffixes,
    scheduler_users = options.scheduler_users,
    at = options.at or A_MONDAY_NOON,
  })
  return setmetatable({ engine = must(engine.open(settings, files)) }, Cluster)
end

-- Stores or replaces any object that bursar reads, with no admission.
---@param object table
---@return bursar.Cluster
function Cluster:put(object)
  must(self.engine:put(objects.encode(object)))
  return self
end

---@param object table
---@return bursar.Cluster
function Cluster:remove(object)
  must(self.engine:remove(objects.encode(object)))
  return self
end

---@param name string
---@param resource string such as nvidia.com/gpu
---@param options? bursar.ClassOptions
---@return bursar.Cluster
function Cluster:class(name, resource, options)
  return self:put(objects.class(name, { devicePlugin = { resourceName = resource } }, check(options, CLASS_OPTIONS)))
end

-- A GPUClass whose source is a DeviceClass.
---@param name string
---@param device_class string such as gpu.nvidia.com
---@param options? bursar.ClassOptions
---@return bursar.Cluster
function Cluster:dra_class(name, device_class, options)
  return self:put(objects.class(name, { dra = { deviceClassName = device_class } }, check(options, CLASS_OPTIONS)))
end

---@param name string
---@param options? bursar.DeviceClassOptions
---@return bursar.Cluster
function Cluster:device_class(name, options)
  return self:put(dra.device_class(name, options))
end

-- A ResourceClaimTemplate.
---@param namespace string
---@param name string
---@param requests bursar.DeviceRequests
---@return bursar.Cluster
function Cluster:template(namespace, name, requests)
  return self:put(dra.template(namespace, name, requests))
end

-- A ResourceSlice.
---@param pool string
---@param devices integer|table[] how many plain ones, or the entries of spec.devices
---@param options? bursar.SliceOptions
---@return bursar.Cluster
function Cluster:slice(pool, devices, options)
  return self:put(dra.slice(pool, devices, options))
end

-- A DeviceTaintRule.
---@param name string
---@param selector bursar.DeviceSelector
---@param taint { key: string, value: string?, effect: string }
---@return bursar.Cluster
function Cluster:taint_rule(name, selector, taint)
  return self:put(dra.taint_rule(name, selector, taint))
end

-- A namespace with the labels and annotations, and a GPUBudget if any other option is given.
---@param name string
---@param options? bursar.TenantOptions
---@return bursar.Cluster
function Cluster:tenant(name, options)
  options = check(options, TENANT_OPTIONS)
  local spec = {
    limits = options.limits,
    hours = options.hours,
    spend = options.spend,
    parent = options.parent,
    enforcement = options.enforcement,
    when_full = options.when_full,
    guaranteed = options.guaranteed,
    preemptible = options.preemptible,
    per_user = options.per_user,
    max_runtime = options.max_runtime,
    grants = options.grants,
  }
  if next(spec) then
    self:put(objects.budget(name, spec))
  end
  return self:put(objects.namespace(name, options))
end

-- A GPUBudget alone, as for a tenant that only groups others.
---@param name string
---@param options? bursar.TenantOptions
---@return bursar.Cluster
function Cluster:budget(name, options)
  return self:put(objects.budget(name, check(options, TENANT_OPTIONS)))
end

-- The HelmRelease of a Cozystack tenant.
---@param namespace string
---@param name string
---@param quotas bursar.Amounts
---@return bursar.Cluster
function Cluster:release(namespace, name, quotas)
  return self:put(objects.release(namespace, name, quotas))
end

---@param name string
---@param allocatable bursar.Amounts
---@param options? bursar.NodeOptions
---@return bursar.Cluster
function Cluster:node(name, allocatable, options)
  return self:put(objects.node(name, allocatable, check(options, NODE_OPTIONS)))
end

-- A held claim as it is stored, in any phase. To have one judged, submit a `bursar.order`.
---@param namespace string
---@param name string
---@param class string
---@param count integer
---@param options? bursar.ClaimOptions
---@return bursar.Cluster
function Cluster:claim(namespace, name, class, count, options)
  return self:put(claims.held(namespace, name, class, count, options))
end

-- Sets the clock, forwards or backwards.
---@param time string RFC 3339
---@return bursar.Cluster
function Cluster:at(time)
  must(self.engine:at(time))
  return self
end

---@class bursar.SubmitOptions
---@field user string?
---@field groups string[]?
---@field cluster_wide boolean? the user may do this in every namespace
---@field dry_run boolean?
---@field old table?
---@field mutating boolean?

-- Judges the object as its webhook would, and stores it if it is admitted. A pod then goes through the queue, and a
-- GPUClaim is bound if a node fits.
-- With `old` it is an update. With `mutating` a pod goes to the launchers' webhook, and is not stored.
---@param object table
---@param options? bursar.SubmitOptions
---@return bursar.Verdict
function Cluster:submit(object, options)
  options = check(options, SUBMIT_OPTIONS)
  local request = objects.encode({
    object = object,
    oldObject = options.old,
    userInfo = { username = options.user or "tester", groups = options.groups, clusterWide = options.cluster_wide },
    dryRun = options.dry_run,
    mutating = options.mutating,
  })
  return objects.decode(must(self.engine:submit(request)))
end

---@class bursar.Workload
---@field roles { name: string, count: integer, minimum: integer, maximum: integer, template: table }[]
---@field suspended boolean
---@field warning string? what cannot be counted
---@field gang string? the name of the pod's gang
---@field size integer of a PodGroup; otherwise 0
---@field resources table<string, string|number>? likewise

-- What workloads.lua says that an object runs.
---@param object table
---@param ... table the objects that it may read, such as a runtime
---@return bursar.Workload
function Cluster:workload(object, ...)
  return objects.decode(must(self.engine:workload(objects.encode({ object = object, others = { ... } }))))
end

-- The same for the gang of a pod, or nil if it goes alone.
---@param pod table
---@param ... table its owner, and whatever else may be read
---@return bursar.Workload?
function Cluster:gang(pod, ...)
  local workload = objects.decode(must(self.engine:workload(objects.encode({ pod = pod, others = { ... } }))))
  return workload.gang and workload or nil
end

-- The status that the operator would write. Every tenant has one here, with or without a GPUBudget.
---@param kind "GPUBudget"|"GPUClass"|"GPUClaim"|"GPUDevice"
---@param name string NAMESPACE/NAME for the last two
---@return table
function Cluster:status(kind, name)
  return objects.decode(must(self.engine:status(kind, name)))
end

-- The jobs that wait, as `bursar queue` lists them, once all that can start have been released.
---@param namespace? string
---@return bursar.WaitingJob[]
function Cluster:queue(namespace)
  return objects.decode(must(self.engine:queue(namespace)))
end

-- The pods that have been evicted so far, the earliest first. Each was removed at once.
---@return { namespace: string, name: string, message: string }[]
function Cluster:evictions()
  return objects.decode(must(self.engine:evictions()))
end

---@param quantities table<string, string>?
---@return table<string, number>
local function numbers(quantities)
  local amounts = {}
  for key, text in pairs(quantities or {}) do
    amounts[key] = assert(tonumber(text))
  end
  return amounts
end

-- The limits in force, after Lua.
---@param tenant string
---@return table<string, number>
function Cluster:limits(tenant)
  return numbers(self:status("GPUBudget", tenant).limits)
end

-- What the tenant's subtree uses, as in a GPUBudget's status.used.
---@param tenant string
---@return table<string, number>
function Cluster:usage(tenant)
  return numbers(self:status("GPUBudget", tenant).used)
end

-- What it uses beyond its guarantee with preemptible pods, as in status.borrowed.
---@param tenant string
---@return table<string, number>
function Cluster:borrowed(tenant)
  return numbers(self:status("GPUBudget", tenant).borrowed)
end

-- The GPU-hours that the subtree has used of each limit of hours. What is on a node uses them as `at` moves the clock.
---@param tenant string
---@return table<string, number>
function Cluster:hours(tenant)
  return numbers((self:status("GPUBudget", tenant).hours or {}).used)
end

-- The money that the subtree has used of each limit of `spend`.
---@param tenant string
---@return table<string, number>
function Cluster:spend(tenant)
  return numbers((self:status("GPUBudget", tenant).spend or {}).used)
end

-- The free units on the class's eligible nodes, or in its pools. nil if that is unknown.
---@param class string
---@return integer?
function Cluster:free(class)
  return self:status("GPUClass", class).free or tonumber(must(self.engine:free_devices(class)))
end

-- The status that a ResourcePoolStatusRequest would get, with no wait for incomplete pools.
---@param options? bursar.PoolOptions
---@return table
function Cluster:pools(options)
  return objects.decode(must(self.engine:pool_status(objects.encode(dra.status_request(options)))))
end

return { new = new }
