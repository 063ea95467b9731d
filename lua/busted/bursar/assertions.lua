-- assert.admitted, assert.refused, assert.warned and assert.waiting. Texts are plain substrings, never patterns.
local luassert = require("luassert")

local FORBIDDEN = 403

---@param verdict bursar.Verdict
---@return string
local function describe(verdict)
  local lines = { verdict.admitted and "it was admitted" or ("it got %d: %s"):format(verdict.code, verdict.message) }
  for _, warning in ipairs(verdict.warnings) do
    lines[#lines + 1] = "warning: " .. warning
  end
  lines[#lines + 1] = verdict.waiting and "in the queue: " .. verdict.waiting.message
  return table.concat(lines, "\n")
end

---@param name string
---@param holds fun(verdict: bursar.Verdict, text: string): boolean
local function register(name, holds)
  luassert:register("assertion", name, function(state, arguments)
    local verdict, text = arguments[1], arguments[2]
    if type(verdict) ~= "table" or type(verdict.admitted) ~= "boolean" then
      error(("assert.%s takes what cluster:submit returns"):format(name), 0)
    end
    local wanted = (state.mod and "" or "not ") .. "to be " .. name .. (text and (" with %q"):format(text) or "")
    state.failure_message = ("Expected the request %s, but %s"):format(wanted, describe(verdict))
    return holds(verdict, text or "")
  end)
end

register("admitted", function(verdict, text)
  if text ~= "" then
    error("assert.admitted takes no text; use assert.warned", 0)
  end
  return verdict.admitted
end)

register("refused", function(verdict, text)
  return verdict.code == FORBIDDEN and verdict.message:find(text, 1, true) ~= nil
end)

register("warned", function(verdict, text)
  for _, warning in ipairs(verdict.warnings) do
    if warning:find(text, 1, true) then
      return verdict.admitted
    end
  end
  return false
end)

register("waiting", function(verdict, text)
  return verdict.waiting ~= nil and verdict.waiting.message:find(text, 1, true) ~= nil
end)
