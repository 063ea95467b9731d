-- Manifests in the shapes that KubeVirt 1.9 gives them. Nothing here talks to the cluster.
-- `references` are the claims annotation: a list of entries, a text to send as it is, or nil for a VM without any.
local api = require("support.api")
local json = require("support.json")
local objects = require("support.objects")
local tablex = require("pl.tablex")

local manifests = { LABEL = "gpu.cozystack.io/claim-reference", ANNOTATION = "gpu.cozystack.io/claims" }

local DEVICES = { "devices.kubevirt.io/kvm", "devices.kubevirt.io/tun", "devices.kubevirt.io/vhost-net" }

-- api.object for KubeVirt's kinds.
function manifests.object(kind, namespace, name, fields)
  local object = api.object(kind, namespace, name, fields)
  object.apiVersion = "kubevirt.io/v1"
  return object
end

function manifests.held(claim)
  return { claim = claim.metadata.name }
end

function manifests.template(class, count)
  return { claimTemplate = { className = class, count = count } }
end

-- A `gpus` or `hostDevices` list of that many devices.
function manifests.devices(count)
  local devices = {}
  for i = 1, count do
    devices[i] = { name = "gpu" .. i, deviceName = objects.GPU }
  end
  return devices
end

function manifests.controller_reference(owner)
  return {
    apiVersion = owner.apiVersion,
    kind = owner.kind,
    name = owner.metadata.name,
    uid = owner.metadata.uid,
    controller = true,
    blockOwnerDeletion = true,
  }
end

-- A node that virt-handler has prepared.
function manifests.node(name, units, labels, spec)
  local node = objects.node(name, units, tablex.copy(labels or {}), spec)
  node.metadata.labels["kubernetes.io/hostname"], node.metadata.labels["kubevirt.io/schedulable"] = name, "true"
  for _, device in ipairs(DEVICES) do
    node.status.capacity[device] = "1k"
  end
  return node
end

-- `spec` adds to the VMI's spec.
function manifests.vmi(namespace, name, references, spec)
  local vmi = manifests.object("VirtualMachineInstance", namespace, name, {
    spec = tablex.union({ domain = { devices = {} } }, spec or {}),
  })
  if references then
    vmi.metadata.labels = { [manifests.LABEL] = "true" }
    vmi.metadata.annotations =
      { [manifests.ANNOTATION] = type(references) == "table" and json.encode(references) or references }
  end
  return vmi
end

function manifests.vm(namespace, name, run_strategy, references, spec)
  local vmi = manifests.vmi(nil, nil, references, spec)
  return manifests.object("VirtualMachine", namespace, name, {
    spec = { runStrategy = run_strategy, template = { metadata = vmi.metadata, spec = vmi.spec } },
  })
end

-- The VMI that virt-controller makes of a stored VirtualMachine.
function manifests.instance(vm)
  local template = tablex.deepcopy(vm.spec.template)
  local vmi = manifests.vmi(vm.metadata.namespace, vm.metadata.name, nil, template.spec)
  vmi.metadata.labels, vmi.metadata.annotations = template.metadata.labels, template.metadata.annotations
  vmi.metadata.ownerReferences = { manifests.controller_reference(vm) }
  vmi.metadata.finalizers = { "kubevirt.io/foregroundDeleteVirtualMachine" }
  vmi.status = { phase = "Pending" }
  return vmi
end

local function compute_container(domain)
  local limits = {}
  for _, device in ipairs(DEVICES) do
    limits[device] = 1
  end
  for _, gpu in ipairs(domain.devices.gpus or {}) do
    limits[gpu.deviceName] = (limits[gpu.deviceName] or 0) + 1
  end
  local requests = tablex.union(limits, { cpu = "400m", memory = domain.memory and domain.memory.guest or "16Gi" })
  return { name = "compute", image = "virt-launcher", resources = { limits = limits, requests = requests } }
end

-- Every term gets the same further expression, and there is always a term.
local function launcher_affinity(vmi)
  local wanted = vmi.spec.affinity and vmi.spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution
  local terms = tablex.deepcopy(wanted and wanted.nodeSelectorTerms or { { matchExpressions = {} } })
  for _, term in ipairs(terms) do
    table.insert(
      term.matchExpressions,
      { key = "node-labeller.kubevirt.io/obsolete-host-model", operator = "DoesNotExist" }
    )
  end
  return { nodeAffinity = { requiredDuringSchedulingIgnoredDuringExecution = { nodeSelectorTerms = terms } } }
end

-- The launcher of a stored VMI.
function manifests.launcher(vmi)
  local pod = api.object("Pod", vmi.metadata.namespace, nil, {
    spec = {
      containers = { compute_container(vmi.spec.domain) },
      volumes = vmi.spec.volumes,
      restartPolicy = "Never",
      schedulerName = vmi.spec.schedulerName,
      nodeSelector = tablex.union(vmi.spec.nodeSelector or {}, { ["kubevirt.io/schedulable"] = "true" }),
      affinity = launcher_affinity(vmi),
    },
  })
  pod.metadata.generateName = "virt-launcher-" .. vmi.metadata.name .. "-"
  pod.metadata.ownerReferences = { manifests.controller_reference(vmi) }
  pod.metadata.annotations =
    tablex.union(vmi.metadata.annotations or {}, { ["kubevirt.io/domain"] = vmi.metadata.name })
  pod.metadata.labels = tablex.union(
    vmi.metadata.labels or {},
    { ["kubevirt.io"] = "virt-launcher", ["kubevirt.io/created-by"] = vmi.metadata.uid }
  )
  return pod
end

-- A migration's target: a second launcher that keeps away from the first.
function manifests.target(vmi)
  local pod = manifests.launcher(vmi)
  pod.metadata.labels["kubevirt.io/migrationJobUID"] = ("22222222-0000-4000-8000-%012x"):format(math.random(0xffffffff))
  pod.metadata.annotations["kubevirt.io/migrationJobName"] = vmi.metadata.name .. "-migration"
  local same_vmi = { matchLabels = { ["kubevirt.io/created-by"] = vmi.metadata.uid } }
  pod.spec.affinity.podAntiAffinity = {
    requiredDuringSchedulingIgnoredDuringExecution = {
      { labelSelector = same_vmi, topologyKey = "kubernetes.io/hostname" },
    },
  }
  return pod
end

return manifests
