local default = require("default.taints")

local function tolerates(class, taint, where)
  return taint.key == "example.com/burn-in" or default.tolerates(class, taint, where)
end

return { tolerates = tolerates }
