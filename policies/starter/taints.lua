-- Which taints keep a node's GPUs from counting as free.
local default = require("default.taints")

-- Shipped: what the GPUClass's tolerations match.
---@param class bursar.Class?
---@param taint bursar.Taint
---@param where bursar.Place
---@return boolean
local function tolerates(class, taint, where)
  -- if taint.key == "nvidia.com/gpu" then return true end
  return default.tolerates(class, taint, where)
end

return { tolerates = tolerates }
