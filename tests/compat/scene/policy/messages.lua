local default = require("default.messages")

local function over_budget(r)
  return ("%s Ask in %s."):format(default.over_budget(r), settings.helpdesk or "the office")
end

return { over_budget = over_budget }
