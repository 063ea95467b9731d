local default = require("default.budgets")
local teams = require("teams")

local function parent(tenant)
  return teams[tenant.labels.team] or default.parent(tenant)
end

local function limits(tenant, now)
  local allowed = default.limits(tenant, now)
  if tenant.labels.deadline then
    allowed.h100 = allowed.h100 + (settings.bonus or 0)
  end
  return allowed
end

return { parent = parent, limits = limits }
