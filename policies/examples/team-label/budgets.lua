-- A namespace labelled team=vision is under the tenant team-vision, unless it names a parent in the usual ways.
local TEAM_LABEL = "team"
local TEAM_PREFIX = "team-"

local default = require("default.budgets")

---@param tenant bursar.Tenant
---@return string?
local function parent(tenant)
  local chosen = default.parent(tenant)
  local team = tenant.labels[TEAM_LABEL]
  if chosen or not team or team == "" then
    return chosen
  end
  -- A label's value may have capitals and underscores; a tenant's name may not.
  local name = TEAM_PREFIX .. team:lower():gsub("_", "-")
  return name ~= tenant.name and name or nil
end

return { parent = parent }
