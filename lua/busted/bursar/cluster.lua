-- A cluster in memory, judged by the operator's engine. A mistake in a spec raises an error; a refusal is a verdict.
local check = require("bursar.options")
local claims = require("bursar.claims")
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
  at = "string",
}
local CLASS_OPTIONS = {
  vendor = "string",
  model = "string",
  mode = "string",
  profile = "string",
  weight = "number",
  max_count = "number",
  direct_requests = "string",
  node_selector = "table",
  tolerations = "table",
}
local TENANT_OPTIONS =
  { labels = "table", annotations = "table", limits = "table", parent = "string", enforcement = "string" }
local NODE_OPTIONS = { labels = "table", taints = "table", ready = "boolean", unschedulable = "boolean" }
local SUBMIT_OPTIONS = { user = "string", groups = "table", dry_run = "boolean", old = "table", mutating = "boolean" }

---@class bursar.Verdict
---@field admitted boolean
---@field code integer 200, or what the API server would answer, such as 403
---@field message string? why not
---@field warnings string[]
---@field reason string? the first thing that was wrong, such as OverBudget, even if the request was admitted
---@field detail string? its text, which under Audit is nowhere else
---@field charge string? what was asked, such as "h100=2 total=2"
---@field patch { op: string, path: string, value: any }[]? the JSON Patch for a VMI or a launcher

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
  return self:put(objects.class(name, resource, check(options, CLASS_OPTIONS)))
end

-- A namespace with the labels and annotations, and a GPUBudget if any other option is given.
---@param name string
---@param options? bursar.TenantOptions
---@return bursar.Cluster
function Cluster:tenant(name, options)
  options = check(options, TENANT_OPTIONS)
  local spec = { limits = options.limits, parent = options.parent, enforcement = options.enforcement }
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

-- Judges the object as its webhook would, and stores it, unpatched, if it is admitted. An order is then bound if a
-- node fits. With `old` it is an update. With `mutating` a pod goes to the launchers' webhook, and is not stored.
---@param object table
---@param options? { user: string?, groups: string[]?, dry_run: boolean?, old: table?, mutating: boolean? }
---@return bursar.Verdict
function Cluster:submit(object, options)
  options = check(options, SUBMIT_OPTIONS)
  local request = objects.encode({
    object = object,
    oldObject = options.old,
    userInfo = { username = options.user or "tester", groups = options.groups },
    dryRun = options.dry_run,
    mutating = options.mutating,
  })
  return objects.decode(must(self.engine:submit(request)))
end

-- The status that the operator would write. Every tenant has one here, with or without a GPUBudget.
---@param kind "GPUBudget"|"GPUClass"|"GPUClaim"|"GPUDevice"
---@param name string NAMESPACE/NAME for the last two
---@return table
function Cluster:status(kind, name)
  return objects.decode(must(self.engine:status(kind, name)))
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

-- The free units on the class's eligible nodes.
---@param class string
---@return integer
function Cluster:free(class)
  return self:status("GPUClass", class).free
end

return { new = new }
