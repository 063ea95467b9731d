-- Rules of your own for requests that would be charged. Budgets are checked whatever this file says.
local default = require("default.admission")

-- Return nothing, or "warn" and a text, or "refuse" and a text. Shipped: nothing.
---@param request bursar.Request
---@return bursar.Opinion?
---@return string?
local function review(request)
  -- if (request.charge.total or 0) > 8 then return "warn", "tell the GPU team about jobs this large" end
  return default.review(request)
end

return { review = review }
