-- Namespaces that nobody has placed in the tree share one budget, so a new namespace is not unlimited.
-- Create a GPUBudget of this name: a parent that does not exist limits nothing.
local CATCH_ALL = "unassigned"

local default = require("default.budgets")

---@param tenant bursar.Tenant
---@return string?
local function parent(tenant)
  local chosen = default.parent(tenant)
  local is_a_root = tenant.budget or tenant.release or tenant.name == CATCH_ALL
  if chosen or is_a_root then
    return chosen
  end
  return CATCH_ALL
end

return { parent = parent }
