-- What bursar says when it refuses or warns. C has already decided; these functions only choose the words.
local messages = {}

---@param r bursar.OverBudget
---@return string
function messages.over_budget(r)
  return ("budget %s of tenant %s is %s and %s is in use."):format(r.key, r.tenant, r.limit, r.used)
end

return messages
