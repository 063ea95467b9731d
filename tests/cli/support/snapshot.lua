-- Objects as `kubectl get` shows them, for the specs of why and diff. All are in the namespace vision unless moved.
local snapshot = { GPU = "nvidia.com/gpu" }

local VERSIONS = {
  CronJob = "batch/v1",
  Deployment = "apps/v1",
  GPUBudget = "bursar.dev/v1alpha1",
  GPUClaim = "gpu.cozystack.io/v1alpha1",
  GPUClass = "gpu.cozystack.io/v1alpha1",
  GPUUsage = "bursar.dev/v1alpha1",
  Job = "batch/v1",
  ReplicaSet = "apps/v1",
  ResourceClaim = "resource.k8s.io/v1",
  ResourceClaimTemplate = "resource.k8s.io/v1",
  StatefulSet = "apps/v1",
  VirtualMachine = "kubevirt.io/v1",
  VirtualMachineInstance = "kubevirt.io/v1",
}
local GLOBAL = { GPUBudget = true, GPUClass = true, GPUUsage = true, Namespace = true, Node = true }

-- `more` may have a status, an owner (an object), labels, annotations and a namespace.
function snapshot.object(kind, name, spec, more)
  more = more or {}
  local metadata = { name = name, uid = kind .. "-" .. name, labels = more.labels, annotations = more.annotations }
  metadata.namespace = not GLOBAL[kind] and (more.namespace or "vision") or nil
  local owner = more.owner
  metadata.ownerReferences = owner
    and {
      {
        apiVersion = owner.apiVersion,
        kind = owner.kind,
        name = owner.metadata.name,
        uid = owner.metadata.uid,
        controller = true,
      },
    }
  return { apiVersion = VERSIONS[kind] or "v1", kind = kind, metadata = metadata, spec = spec, status = more.status }
end

function snapshot.pod_spec(units, spec)
  spec = spec or {}
  spec.containers = { { name = "main", resources = units and { limits = { [snapshot.GPU] = units } } } }
  return spec
end

function snapshot.running(name, units, more)
  more = more or {}
  more.status = more.status or { phase = "Running" }
  return snapshot.object("Pod", name, snapshot.pod_spec(units, { nodeName = "gpu-1" }), more)
end

function snapshot.budget(name, limits, spec)
  spec = spec or {}
  spec.limits = limits
  return snapshot.object("GPUBudget", name, spec)
end

-- Hours of h100 that vision used on the day before NOW.
snapshot.NOW = "2027-03-09T10:00:00Z"
function snapshot.usage(hours)
  return snapshot.object("GPUUsage", "2027-03.vision", {
    namespace = "vision",
    month = "2027-03",
    timeZone = "UTC",
    meteredUntil = snapshot.NOW,
    seconds = { ["2027-03-08"] = { h100 = tostring(hours * 3600) } },
  })
end

function snapshot.condition(type, status, reason, message)
  return { conditions = { { type = type, status = status, reason = reason, message = message } } }
end

-- The class h100, a node with 8 of it, and the given objects or lists of them.
function snapshot.cluster(...)
  local node = snapshot.condition("Ready", "True")
  node.allocatable = { [snapshot.GPU] = "8" }
  local all = {
    snapshot.object("GPUClass", "h100", { source = { devicePlugin = { resourceName = snapshot.GPU } } }),
    snapshot.object("Node", "gpu-1", nil, { status = node }),
  }
  for _, item in ipairs({ ... }) do
    local list = item.kind and { item } or item
    table.move(list, 1, #list, #all + 1, all)
  end
  return require("support.cli").file(all)
end

-- The Deployment train of one-GPU pods, its ReplicaSet with that status, and the pods that run.
function snapshot.deployment(replicas, running, status)
  local spec = { replicas = replicas, template = { spec = snapshot.pod_spec(1) } }
  local deployment = snapshot.object("Deployment", "train", spec)
  local all = { deployment, snapshot.object("ReplicaSet", "train-7d", spec, { owner = deployment, status = status }) }
  for i = 1, running do
    all[i + 2] = snapshot.running("train-7d-" .. i, 1, { owner = all[2], labels = { ["pod-template-hash"] = "7d" } })
  end
  return all
end

function snapshot.devices(count)
  return {
    devices = { requests = { { name = "gpu", exactly = { deviceClassName = "gpu.nvidia.com", count = count } } } },
  }
end

-- The words of a command that reads this file, at NOW.
function snapshot.on(file, ...)
  local words = { ... }
  table.move({ "--from", file, "--at", snapshot.NOW }, 1, 4, #words + 1, words)
  return words
end

return snapshot
