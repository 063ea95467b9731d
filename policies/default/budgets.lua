-- Who is whose parent, and how much each tenant may use. C does the counting against what these functions return.
local PARENT_LABEL = "bursar.dev/parent"
local COZYSTACK_ROOT = "tenant-root"

local budgets = {}

-- Cozystack spells the tree in its names: tenant-a-b is under tenant-a, which is under tenant-root.
---@param name string
---@return string?
local function cozystack_parent(name)
  if name == COZYSTACK_ROOT or not name:match("^tenant%-.") then
    return nil
  end
  return name:match("^(tenant%-.*[^-])%-+[^-]+$") or COZYSTACK_ROOT
end

-- The GPUBudget's spec.parent, else the label, else Cozystack's names.
---@param tenant bursar.Tenant
---@return string? name
function budgets.parent(tenant)
  if tenant.budget and tenant.budget.parent then
    return tenant.budget.parent
  end
  local labelled = tenant.labels[PARENT_LABEL]
  if labelled and labelled ~= "" then
    return labelled
  end
  if settings.cozystack then
    return cozystack_parent(tenant.name)
  end
  return nil
end

-- The GPUBudget's limits and the HelmRelease's quotas; where both have a key, the lower holds.
-- The table is new, so the caller may change it.
---@param tenant bursar.Tenant
---@param _now bursar.Time
---@return table<string, number>
function budgets.limits(tenant, _now)
  local limits = {}
  for key, limit in pairs(tenant.budget and tenant.budget.limits or {}) do
    limits[key] = limit
  end
  for key, limit in pairs(tenant.release or {}) do
    limits[key] = math.min(limit, limits[key] or limit)
  end
  return limits
end

return budgets
