-- Tenants labelled tier=batch may use twice their budget overnight and on weekends.
-- Nothing is evicted in the morning: a tenant that is over its limit can only start no more.
local NIGHT_STARTS, NIGHT_ENDS = 20, 6
local SATURDAY = 6
local OFF_PEAK_FACTOR = 2

local default = require("default.budgets")

---@param now bursar.Time
---@return boolean
local function is_off_peak(now)
  return now.hour >= NIGHT_STARTS or now.hour < NIGHT_ENDS or now.weekday >= SATURDAY
end

---@param tenant bursar.Tenant
---@param now bursar.Time
---@return table<string, number>
local function limits(tenant, now)
  local allowed = default.limits(tenant, now)
  if tenant.labels.tier == "batch" and is_off_peak(now) then
    for key, limit in pairs(allowed) do
      allowed[key] = limit * OFF_PEAK_FACTOR
    end
  end
  return allowed
end

return { limits = limits }
