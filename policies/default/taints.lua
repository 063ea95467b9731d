-- Which taints keep a node's or a device's GPUs from counting as free.
local BLOCKING_EFFECTS = { NoSchedule = true, NoExecute = true }

-- These only repeat a node's Ready condition and its cordon, which bursar reads from the node itself.
local NODE_STATE_TAINTS = {
  ["node.kubernetes.io/not-ready"] = true,
  ["node.kubernetes.io/unreachable"] = true,
  ["node.kubernetes.io/unschedulable"] = true,
}

local taints = {}

-- Kubernetes' rule: an empty effect or key matches any, and Exists matches any value.
---@param toleration bursar.Toleration
---@param taint bursar.Taint
---@return boolean
local function matches(toleration, taint)
  return (toleration.effect == "" or toleration.effect == taint.effect)
    and (toleration.key == "" or toleration.key == taint.key)
    and (toleration.operator == "Exists" or toleration.value == taint.value)
end

---@param class bursar.Class? nil for a device's taint
---@param taint bursar.Taint
---@param where bursar.Place
---@return boolean
function taints.tolerates(class, taint, where)
  if not BLOCKING_EFFECTS[taint.effect] then
    return true
  end
  if where.kind == "node" and NODE_STATE_TAINTS[taint.key] then
    return true
  end
  for _, toleration in ipairs(class and class.tolerations or {}) do
    if matches(toleration, taint) then
      return true
    end
  end
  return false
end

return taints
