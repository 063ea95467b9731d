-- JSON in which an empty table that a spec wrote is an object.
local dkjson = require("dkjson")

local json = { null = dkjson.null }

local function mark_objects(value)
  if type(value) ~= "table" or value == json.null then
    return value
  elseif next(value) == nil then
    return getmetatable(value) and value or setmetatable({}, { __jsontype = "object" })
  end
  local copy = {}
  for key, member in pairs(value) do
    copy[key] = mark_objects(member)
  end
  return copy
end

function json.encode(value)
  return dkjson.encode(mark_objects(value))
end

-- Returns nil for anything but an object.
function json.decode(text)
  return text:find("^%s*{") and dkjson.decode(text) or nil
end

return json
