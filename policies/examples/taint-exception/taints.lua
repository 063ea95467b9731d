-- GPU pools are often tainted only to keep other pods off, and every GPU pod is given the toleration.
-- Count such nodes as free for every class, but only in the pools that are known to work that way.
local HARMLESS_TAINT = "nvidia.com/gpu"
local POOL_LABEL = "pool"
local POOLS = { training = true, inference = true }

local default = require("default.taints")

---@param class bursar.Class?
---@param taint bursar.Taint
---@param where bursar.Place
---@return boolean
local function tolerates(class, taint, where)
  local is_known_pool = where.kind == "node" and POOLS[where.labels[POOL_LABEL]]
  if is_known_pool and taint.key == HARMLESS_TAINT and taint.effect == "NoSchedule" then
    return true
  end
  return default.tolerates(class, taint, where)
end

return { tolerates = tolerates }
