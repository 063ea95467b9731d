-- Every namespace labelled role=student gets 40 GPU-hours a week, unless its GPUBudget has hours of its own.
local HOURS_A_WEEK = 40

local default = require("default.budgets")

---@param tenant bursar.Tenant
---@param now bursar.Time
---@return table<string, number>, bursar.LimitOptions?
local function limits(tenant, now)
  local allowed = default.limits(tenant, now)
  if tenant.labels.role ~= "student" or (tenant.budget and tenant.budget.hours) then
    return allowed
  end
  return allowed, { hours = { period = "Week", limits = { total = HOURS_A_WEEK } } }
end

return { limits = limits }
