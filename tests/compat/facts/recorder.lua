-- A policy whose functions answer with the fields that they were given, and the reading of those answers.
local recorder = {}

-- A text from Lua is cut short, so a long answer is read a page at a time.
local SHAPE = [[
local function walk(value, at, lines)
  lines[#lines + 1] = at .. " " .. (math.type(value) or type(value))
  for key, member in pairs(type(value) == "table" and at ~= "request.object" and value or {}) do
    if type(key) == "string" or key == 1 then
      walk(member, at .. (key == 1 and "[]" or "." .. key), lines)
    end
  end
end

local shape = {}

function shape.lines(arguments)
  local lines = {}
  for name, value in pairs(arguments) do
    walk(value, name, lines)
  end
  return lines
end

function shape.tell(name, arguments)
  local lines, first = shape.lines(arguments), settings.first or 1
  local last = settings.first and math.min(first + 3, #lines) or #lines
  return "<<" .. name .. ";" .. table.concat(lines, ";", first, last) .. ">>"
end

return shape
]]

-- The policy's files, with `file` as this text. It may use the module `shape`.
function recorder.policy(file, text)
  return { ["shape.lua"] = SHAPE, [file] = 'local shape = require("shape")\n' .. text }
end

function recorder.messages()
  return recorder.policy(
    "messages.lua",
    [[
local messages = {}
for name in pairs(require("default.messages")) do
  messages[name] = function(r) return shape.tell(name, { r = r }) end
end
return messages]]
  )
end

-- Adds the facts of every answer in the text, and returns how many there were.
function recorder.read(facts, file, text)
  local count = 0
  for name, lines in text:gmatch("<<([%w_]+);([^<>]*)>>") do
    for line in lines:gmatch("[^;]+") do
      facts:add("%s %s gets %s", file, name, line)
      count = count + 1
    end
  end
  return count
end

-- `ask(settings)` runs the policy and returns a text with its answer.
function recorder.read_pages(facts, file, ask)
  local first = 1
  while recorder.read(facts, file, ask({ first = first })) > 0 do
    first = first + 4
  end
end

return recorder
