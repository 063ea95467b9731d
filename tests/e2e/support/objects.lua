-- Manifests. Nothing here talks to the cluster.
local api = require("support.api")
local shell = require("support.shell")

local objects = { GPU = "nvidia.com/gpu" }

-- A name that nothing in the sandbox has had. The count is in a file, as each spec file loads this module anew.
function objects.unique(stem)
  local count = tonumber(shell.sandbox_file("scratch/names") or 0) + 1
  assert(os.rename(shell.scratch(tostring(count)), shell.sandbox .. "/scratch/names"))
  return ("%s-%06d"):format(stem, count)
end

local function with(base, more)
  for key, value in pairs(more or {}) do
    base[key] = value
  end
  return base
end

-- Wherever units are taken, they are a number of nvidia.com/gpu or a table by resource name.
local function resources(units)
  return type(units) == "table" and units or { [objects.GPU] = units }
end

function objects.container(units, fields)
  return with({ name = objects.unique("c"), image = "none", resources = { limits = resources(units) } }, fields)
end

-- `spec` adds to the pod's spec, but for its `name` and `labels`. No scheduler takes the pod unless `spec` names one.
function objects.pod(namespace, units, spec)
  spec = with({ containers = { objects.container(units) }, schedulerName = "none" }, spec)
  local pod = api.object("Pod", namespace, spec.name or objects.unique("pod"), { spec = spec })
  pod.metadata.labels, spec.name, spec.labels = spec.labels, nil, nil
  return pod
end

function objects.deployment(namespace, replicas, units)
  local labels = { app = "train" }
  local template = { metadata = { labels = labels }, spec = objects.pod(namespace, units).spec }
  return api.object("Deployment", namespace, "train", {
    spec = { replicas = replicas, selector = { matchLabels = labels }, template = template },
  })
end

-- A Ready node.
function objects.node(name, units, labels, spec)
  local capacity = with({ cpu = "64", memory = "512Gi", pods = "110" }, resources(units))
  local status = { capacity = capacity, conditions = { { type = "Ready", status = "True" } } }
  local node = api.object("Node", nil, name, { spec = spec, status = status })
  node.metadata.labels = labels
  return node
end

-- `spec` adds to the class's spec; its `resource` (default nvidia.com/gpu) is short for a device plugin source.
function objects.class(name, spec)
  spec = with({}, spec)
  spec.source = spec.source or { devicePlugin = { resourceName = spec.resource or objects.GPU } }
  spec.resource = nil
  return api.object("GPUClass", nil, name, { spec = spec })
end

-- `options` may give a `kind` (default GPUClaim), a `name` and `labels`.
function objects.claim(namespace, class, count, options)
  options = options or {}
  local claim = api.object(options.kind or "GPUClaim", namespace, options.name or objects.unique("claim"), {
    spec = { className = class, count = count },
  })
  claim.metadata.labels = options.labels
  return claim
end

function objects.budget(name, limits, spec)
  return api.object("GPUBudget", nil, name, { spec = with({ limits = limits }, spec) })
end

return objects
