-- Fair share by past use: the more a tenant has used this month, the less it gets while others wait too.
-- Guarantees are still kept. This decides only whose turn it is.
local PERIOD = "month"
local HALVED_AFTER_HOURS = 168 -- A tenant that has had its share's GPUs for so long has half of that share left.

-- The GPUs that its budget guarantees, or 1.
---@param tenant bursar.Tenant
---@return number
local function plain_share(tenant)
  local guaranteed = tenant.budget and tenant.budget.guaranteed or {}
  local sum = 0
  for _, gpus in pairs(guaranteed) do
    sum = sum + gpus
  end
  return math.max(1, guaranteed.total or sum)
end

---@param tenant bursar.Tenant
---@return number
local function share(tenant)
  local plain = plain_share(tenant)
  local used = tenant.hours_used[PERIOD].total or 0
  return plain / (1 + used / (plain * HALVED_AFTER_HOURS))
end

return { share = share }
