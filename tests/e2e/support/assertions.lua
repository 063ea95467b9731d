-- busted's helper: assertions on responses and texts. Each takes any number of plain texts that must all be there.
--   assert.contains(text, ...)
--   assert.admitted(response)            a success, with or without warnings
--   assert.silent(response)              a success with no warning
--   assert.warned(response, ...)         a success with such warnings
--   assert.refused(response, ...)        a 403 with such a message
--   assert.denied(response, ...)         any refusal by a webhook
--   assert.answered(code, response, ...)
local assert = require("luassert")

io.stdout:setvbuf("line")

local function has_all(text, ...)
  for _, part in ipairs({ ... }) do
    if not (text or ""):find(part, 1, true) then
      return false
    end
  end
  return true
end

local function show(value)
  if type(value) ~= "table" then
    return ("%q"):format(value)
  end
  local message = value.ok and "" or " " .. value.message:sub(1, 1000)
  return ("%d%s, with warnings [%s]"):format(value.code, message, table.concat(value.warnings, " | "))
end

local function register(name, holds)
  assert:register("assertion", name, function(state, arguments)
    local shown = {}
    for i = 1, arguments.n do
      shown[i] = show(arguments[i])
    end
    state.failure_message = ("assert%s.%s fails on:\n  %s"):format(
      state.mod and "" or ".is_not",
      name,
      table.concat(shown, "\n  ")
    )
    return holds(table.unpack(arguments, 1, arguments.n))
  end)
end

local function admitted(response)
  return response.ok
end

register("contains", has_all)
register("admitted", admitted)
register("silent", function(response)
  return admitted(response) and #response.warnings == 0
end)
register("warned", function(response, ...)
  return admitted(response) and #response.warnings > 0 and has_all(table.concat(response.warnings, "\n"), ...)
end)
register("refused", function(response, ...)
  return response.code == 403 and has_all(response.message, ...)
end)
register("denied", function(response, ...)
  return response.code >= 400 and response.code < 500 and has_all(response.message, "denied the request", ...)
end)
register("answered", function(code, response, ...)
  return response.code == code and has_all(response.message, ...)
end)
