-- A budget refusal ends with a link to the form that asks for more. The chart's policy.settings.helpUrl overrides it.
local HELP_URL = settings.helpUrl or "https://wiki.example.com/gpus"

local default = require("default.messages")

---@param r bursar.OverBudget
---@return string
local function over_budget(r)
  return ("%s Ask for more at %s?tenant=%s"):format(default.over_budget(r), HELP_URL, r.tenant)
end

return { over_budget = over_budget }
