-- A program that plays one part of support.chaos.load, and appends "TIME KIND NUMBER [TEXT]" lines to a shared record.
-- Arguments: the part, the namespace and the record's path. It knows only the API server, and nothing of bursar.
local api = require("support.api")
local connection = require("support.connection")
local json = require("support.json")
local objects = require("support.objects")
local shell = require("support.shell")
local system = require("system")

local TICK_SECONDS = 0.5
-- So many pods stay through an outage, for a replica that forgot them to overshoot by.
local KEPT_PODS = 2

local PART, NAMESPACE = arg[1], arg[2]
local PODS = api.creation(api.object("Pod", NAMESPACE))

local record = assert(io.open(arg[3], "a"))

local function note(kind, number, text)
  record:write(("%.3f %s %d %s\n"):format(system.monotime(), kind, number, (text or ""):gsub("%s+", " ")))
  record:flush()
end

-- The stored pods by name, and whether each is in use. A deletion is two writes, and the first already ends the charge
-- of a pod with no grace period. An API server that is killed between them leaves the pod stored.
local stored = {}

local function take(pod)
  stored[pod.metadata.name] = not pod.metadata.deletionTimestamp
end

local function note_use(kind)
  local used, deleted = 0, 0
  for _, in_use in pairs(stored) do
    used, deleted = used + (in_use and 1 or 0), deleted + (in_use and 0 or 1)
  end
  note(kind, used, deleted > 0 and ("and %d being deleted"):format(deleted) or nil)
end

-- The pods, or nil if the API server does not answer.
local function list()
  local response = api.try_get(api.object("Pod", NAMESPACE))
  if not response.ok then
    return nil
  end
  stored = {}
  for _, pod in ipairs(response.body.items) do
    take(pod)
  end
  note_use("listed")
  return response.body
end

local parts = {}

function parts.create()
  local pod = objects.pod(NAMESPACE, 1)
  pod.metadata = { namespace = NAMESPACE, generateName = "load-" }
  local request = api.creation(pod)
  request.body = json.encode(pod)
  local ok, head, body = pcall(connection.exchange, request)
  local code = ok and tonumber(head:match("^%S+ (%d+)")) or 0
  if code == 201 or code == 403 and body:find("is in use", 1, true) then
    note("judged", code)
  else
    note("failed", code, ok and (json.decode(body) or {}).message or head)
  end
end

-- Use falls only here, and right after a list. So the lists show an excess that comes while the watch is broken.
function parts.delete()
  local pods = list()
  if pods and #pods.items > KEPT_PODS then
    local pod = pods.items[math.random(#pods.items)]
    pcall(api.delete, api.object("Pod", NAMESPACE, pod.metadata.name))
  end
end

-- Follows every change of the stored pods, in the order of etcd's revisions, until the watch breaks.
function parts.watch()
  local pods = list()
  if not pods then
    return
  end
  local url = PODS.url .. "?watch=true&resourceVersion=" .. pods.metadata.resourceVersion
  local curl = { "setpriv", "--pdeathsig", "KILL", "curl", "-q", "--silent", "--no-buffer", "--noproxy", "*", url }
  local options = { "--cacert", PODS.options.cacert, "--header", "Authorization: " .. PODS.headers.Authorization }
  local events = assert(io.popen(("exec %s %s"):format(shell.command(curl), shell.command(options))))
  for line in events:lines() do
    local event = json.decode(line) or {}
    if event.type == "ADDED" then
      take(event.object)
      note_use("rose")
    elseif event.type == "MODIFIED" then
      take(event.object)
    elseif event.type == "DELETED" then
      stored[event.object.metadata.name] = nil
    end
  end
  events:close()
end

-- All parts wake at the same moments, so that they race.
while true do
  system.sleep(TICK_SECONDS - system.monotime() % TICK_SECONDS)
  parts[PART]()
end
