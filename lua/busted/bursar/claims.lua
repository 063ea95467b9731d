-- Claims, VMIs and launchers as Lua tables, which a spec may change further.
local check = require("bursar.options")
local objects = require("bursar.objects")

local claims = {}

local REFERENCE_LABEL = "gpu.cozystack.io/claim-reference"

---@alias bursar.ClaimKind "GPUClaim"|"GPUDevice"

---@class bursar.OrderOptions
---@field name? string claim-1, claim-2 and so on by default
---@field kind? bursar.ClaimKind
---@field labels? table<string, string>
---@field annotations? table<string, string>

local ORDER_OPTIONS = { name = "string", kind = "string", labels = "table", annotations = "table" }
local orders_made = 0

---@param namespace string
---@param class string
---@param count integer
---@param options? bursar.OrderOptions
---@return table
function claims.order(namespace, class, count, options)
  options = check(options, ORDER_OPTIONS)
  if options.kind and options.kind ~= "GPUClaim" and options.kind ~= "GPUDevice" then
    error(("kind must be GPUClaim or GPUDevice, not %q"):format(options.kind), 0)
  elseif type(class) ~= "string" or math.type(count) ~= "integer" or count < 1 then
    error("a claim needs the name of a class, and a whole count of 1 or more", 0)
  end
  orders_made = orders_made + 1
  return {
    apiVersion = "gpu.cozystack.io/v1alpha1",
    kind = options.kind or "GPUClaim",
    metadata = {
      namespace = namespace,
      name = options.name or ("claim-%d"):format(orders_made),
      labels = options.labels,
      annotations = options.annotations,
    },
    spec = { className = class, count = count },
  }
end

---@class bursar.ClaimOptions
---@field node? string
---@field vmi? string the VMI that has it
---@field phase? "Pending"|"Bound"|"Attached"|"Lost" by default, what `node` and `vmi` imply
---@field kind? bursar.ClaimKind
---@field labels? table<string, string>
---@field annotations? table<string, string>

local CLAIM_OPTIONS =
  { node = "string", vmi = "string", phase = "string", kind = "string", labels = "table", annotations = "table" }
local HAS_NODE = { Pending = false, Bound = true, Attached = true, Lost = true }

---@param namespace string
---@param name string
---@param class string
---@param count integer
---@param options? bursar.ClaimOptions
---@return table
function claims.held(namespace, name, class, count, options)
  options = check(options, CLAIM_OPTIONS)
  local phase = options.phase or (not options.node and "Pending") or (options.vmi and "Attached") or "Bound"
  if HAS_NODE[phase] == nil then
    error(("phase must be Pending, Bound, Attached or Lost, not %q"):format(phase), 0)
  elseif HAS_NODE[phase] ~= (options.node ~= nil) then
    error(("a claim that is %s %s"):format(phase, HAS_NODE[phase] and "needs a node" or "has no node"), 0)
  end
  local claim = claims.order(
    namespace,
    class,
    count,
    { name = name, kind = options.kind, labels = options.labels, annotations = options.annotations }
  )
  claim.status = { phase = phase, nodeName = options.node, attachedTo = options.vmi and { vmi = options.vmi } }
  return claim
end

---@alias bursar.Reference string|{ class: string, count: integer } a held claim's name, or a template

---@param references bursar.Reference[]
---@return string
local function annotation(references)
  local entries = {}
  for i, reference in ipairs(references) do
    if type(reference) == "string" then
      entries[i] = { claim = reference }
    else
      check(reference, { class = "string", count = "number" })
      entries[i] = { claimTemplate = { className = reference.class, count = reference.count } }
    end
  end
  return objects.encode(entries)
end

---@param pod string
---@return string
local function pod_uid(pod)
  return "pod-" .. pod
end

---@class bursar.VmiOptions
---@field node? string status.nodeName
---@field launchers? string[] the names of the pods in status.activePods

-- With no references it has neither the label nor the annotation.
---@param namespace string
---@param name string
---@param references bursar.Reference[]
---@param options? bursar.VmiOptions
---@return table
function claims.vmi(namespace, name, references, options)
  options = check(options, { node = "string", launchers = "table" })
  local metadata = { namespace = namespace, name = name, uid = "vmi-" .. name }
  if next(references) then
    metadata.labels = { [REFERENCE_LABEL] = "true" }
    metadata.annotations = { ["gpu.cozystack.io/claims"] = annotation(references) }
  end
  local active = {}
  for _, pod in ipairs(options.launchers or {}) do
    active[pod_uid(pod)] = options.node or ""
  end
  return {
    apiVersion = "kubevirt.io/v1",
    kind = "VirtualMachineInstance",
    metadata = metadata,
    spec = { domain = { devices = {} } },
    status = { nodeName = options.node, activePods = active },
  }
end

-- The pod that KubeVirt makes for a VMI, before any webhook has changed it.
---@param vmi table from `vmi`
---@param resources bursar.Amounts
---@param options? bursar.PodOptions
---@return table
function claims.launcher(vmi, resources, options)
  local pod = objects.pod(vmi.metadata.namespace, resources, options)
  local labels = { ["kubevirt.io"] = "virt-launcher" }
  for _, more in ipairs({ vmi.metadata.labels or {}, pod.metadata.labels }) do
    for key, value in pairs(more) do
      labels[key] = value
    end
  end
  pod.metadata.labels = labels
  pod.metadata.uid = pod_uid(pod.metadata.name)
  pod.metadata.ownerReferences = {
    {
      apiVersion = vmi.apiVersion,
      kind = vmi.kind,
      name = vmi.metadata.name,
      uid = vmi.metadata.uid,
      controller = true,
    },
  }
  return pod
end

return claims
