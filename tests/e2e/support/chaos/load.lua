-- Continuous load on a tight budget. Twice a second one pod is deleted, and more one-GPU creates race for its place
-- than the whole budget would hold. A watch and lists of the API server record how many pods are stored.
local program = require("support.chaos.program")
local shell = require("support.shell")

local load = { LIMIT = 5 }

local CREATORS = 6

local programs, record, entries

function load.start(namespace)
  local path = shell.sandbox .. "/load.log"
  assert(io.open(path, "w")):close()
  programs, record, entries = {}, assert(io.open(path)), {}
  for i = 1, 2 + CREATORS do
    programs[i] = program.start("client", ({ "watch", "delete" })[i] or "create", namespace, path)
  end
end

function load.stop()
  for _, running in ipairs(programs) do
    running.stop()
  end
  record:close()
end

-- The entries of one kind from a time of system.monotime on, each as { time, number, text }.
--   judged     a create was admitted, or refused for the budget; the number is the HTTP status
--   failed     a create ended in any other way; the text says how
--   rose       the watch saw a pod added; the number is how many were then in use
--   listed     a list had that many pods in use
function load.since(time, kind)
  for line in record:lines() do
    local at, its_kind, number, text = line:match("^(%S+) (%a+) (%d+) (.*)")
    table.insert(entries, { time = tonumber(at), kind = its_kind, number = tonumber(number), text = text })
  end
  local found = {}
  for _, entry in ipairs(entries) do
    found[#found + 1] = entry.time >= time and entry.kind == kind and entry or nil
  end
  return found
end

-- The most pods that were in use at once, as the watch or the lists saw it.
function load.peak(time, kind)
  local peak = 0
  for _, entry in ipairs(load.since(time, kind)) do
    peak = math.max(peak, entry.number)
  end
  return peak
end

return load
