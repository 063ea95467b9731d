-- The words of refusals and warnings, one function a reason. A reason that is missing here keeps its shipped text.
local default = require("default.messages")

---@param r bursar.OverBudget
---@return string
local function over_budget(r)
  local text = default.over_budget(r)
  -- text = text .. " Ask for more at https://wiki.example.com/gpus"
  return text
end

return { over_budget = over_budget }
