-- A site's own rules for requests that would be charged. Budgets are checked whatever this file says.
local admission = {}

-- The shipped rule admits everything. Return "warn", text or "refuse", text to object.
---@param _request bursar.Request
---@return bursar.Opinion? opinion
---@return string? text
function admission.review(_request)
  return nil
end

return admission
