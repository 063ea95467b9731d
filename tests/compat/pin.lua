-- A set of facts about the product, and its comparison with a file of interface/.
local files = require("tests.compat.files")
local json = require("dkjson")
local path = require("pl.path")
local stringx = require("pl.stringx")

local pin = {}

local Facts = {}
Facts.__index = Facts

function pin.facts()
  return setmetatable({ lines = {} }, Facts)
end

function Facts:add(format, ...)
  self.lines[format:format(...):gsub("\n", "\\n")] = true
end

function pin.sorted_keys(map)
  local keys = {}
  for key in pairs(map) do
    keys[#keys + 1] = key
  end
  table.sort(keys)
  return keys
end

-- Of a value that dkjson decoded.
function pin.json_type(value)
  return value == json.null and "null" or (getmetatable(value) or {}).__jsontype or type(value)
end

-- JSON with its keys in order.
function pin.show(value)
  local kind, parts = pin.json_type(value), {}
  if kind ~= "object" and kind ~= "array" then
    return json.encode(value)
  end
  for i, key in ipairs(pin.sorted_keys(value)) do
    parts[i] = (kind == "object" and json.encode(key) .. ":" or "") .. pin.show(value[key])
  end
  return (kind == "object" and "{%s}" or "[%s]"):format(table.concat(parts, ","))
end

-- Adds "PREFIX PATH TYPE" for everything in a decoded value.
function Facts:add_shape(prefix, value, at)
  local kind = pin.json_type(value)
  if at then
    self:add("%s %s %s", prefix, at, kind)
  end
  for key, member in pairs((kind == "object" or kind == "array") and value or {}) do
    self:add_shape(prefix, member, (at or "") .. (kind == "array" and "[]" or "." .. key))
  end
end

-- A program may read a column by its position.
function Facts:add_columns(prefix, csv)
  for i, column in ipairs(stringx.split(csv:match("[^\r\n]*"), ",")) do
    self:add("%s column %02d %s", prefix, i, column)
  end
end

local function only_in(lines, others)
  local found = {}
  for _, line in ipairs(pin.sorted_keys(lines)) do
    found[#found + 1] = not others[line] and line or nil
  end
  return found
end

-- Raises an error unless the file has exactly these facts. With `append`, new ones are written to it first. No line is
-- ever removed.
function pin.compare(file, facts, append)
  local pinned = {}
  for line in (path.exists(file) and files.read(file) or ""):gmatch("[^\r\n]+") do
    pinned[line] = true
  end
  local gone, new = only_in(pinned, facts.lines), only_in(facts.lines, pinned)
  if append and new[1] then
    for _, line in ipairs(new) do
      pinned[line] = true
    end
    files.write(file, table.concat(pin.sorted_keys(pinned), "\n") .. "\n")
  end
  local name, complaints = path.basename(file), {}
  if gone[1] then
    complaints[1] = ("BREAK: no longer true of %s (see docs/compatibility.md):\n- %s"):format(
      name,
      table.concat(gone, "\n- ")
    )
  end
  if new[1] and not append then
    table.insert(complaints, ("NEW: `make pin` adds to %s:\n+ %s"):format(name, table.concat(new, "\n+ ")))
  end
  if complaints[1] then
    error(table.concat(complaints, "\n"), 0)
  end
end

-- The same for interface/NAME.txt, with the facts that `gather` adds. `make pin` sets PIN.
function pin.check(name, gather)
  local facts = pin.facts()
  gather(facts)
  pin.compare(("%s/interface/%s.txt"):format(files.HERE, name), facts, os.getenv("PIN") == "append")
end

return pin
