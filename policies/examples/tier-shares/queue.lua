-- While tenants wait for the same GPUs, each gets a share by the label `tier` of its namespace or GPUBudget.
local SHARES = { gold = 3, silver = 2 }
local OTHERS = 1

---@param tenant bursar.Tenant
---@return number
local function share(tenant)
  return SHARES[tenant.labels.tier] or OTHERS
end

return { share = share }
