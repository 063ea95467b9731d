-- Devices that are set aside for a team carry a taint, which the team's claims tolerate. Count them as available in
-- the status of their pools, and as free only for the classes that the team uses.
local RESERVED_TAINT = "example.com/reserved"
local CLASS_OF_TEAM = { vision = "h100-vision" }

local default = require("default.taints")

---@param class bursar.Class?
---@param taint bursar.Taint
---@param where bursar.Place
---@return boolean
local function tolerates(class, taint, where)
  if where.kind == "device" and taint.key == RESERVED_TAINT and taint.effect == "NoSchedule" then
    return class == nil or class.name == CLASS_OF_TEAM[taint.value]
  end
  return default.tolerates(class, taint, where)
end

return { tolerates = tolerates }
