-- Requests over this process's own sockets, as starting a curl costs more CPU time than the API server takes to answer.
local ltn12 = require("ltn12")
local socket = require("socket")
local ssl = require("ssl")
local system = require("system")
local url = require("socket.url")
require("socket.http") -- Registers the source "http-chunked".

local connection = {}

local TIMEOUT_SECONDS = 60
local IDLE_SECONDS = 30 -- Well before the API server closes a connection.

-- TLS connections by HOST:PORT. Plain ones go to replicas, which come and go, so they are not kept.
local kept = {}

local function open(target, cacert)
  local stream = assert(socket.tcp())
  stream:settimeout(TIMEOUT_SECONDS)
  assert(stream:connect(target.host, target.port))
  if target.scheme == "https" then
    stream = assert(ssl.wrap(stream, { mode = "client", protocol = "any", verify = "peer", cafile = cacert }))
    stream:settimeout(TIMEOUT_SECONDS)
    assert(stream:dohandshake())
  end
  return stream
end

local function read_head(stream)
  local lines = {}
  repeat
    lines[#lines + 1] = assert(stream:receive("*l"))
  until lines[#lines] == ""
  return table.concat(lines, "\n")
end

local function read_body(stream, head)
  local length, parts = tonumber(head:lower():match("\ncontent%-length: (%d+)")), {}
  local source = length and socket.source("by-length", stream, length) or socket.source("http-chunked", stream)
  assert(ltn12.pump.all(source, (ltn12.sink.table(parts))))
  return table.concat(parts)
end

-- Takes a request of support.http, with any body as text.
-- Returns the answer's head and body as text, or raises an error.
function connection.exchange(request)
  local target = url.parse(request.url)
  local last = kept[target.authority]
  kept[target.authority] = nil
  -- An idle connection has something to read only if its server has gone.
  local fresh = last and system.monotime() - last.used < IDLE_SECONDS and not socket.select({ last.stream }, nil, 0)[1]
  local stream = fresh and last.stream or open(target, request.options and request.options.cacert)

  local resource = url.build({ path = target.path, query = target.query })
  local lines = { ("%s %s HTTP/1.1"):format(request.method or "GET", resource), "Host: " .. target.authority }
  for name, value in pairs(request.headers or {}) do
    lines[#lines + 1] = name .. ": " .. value
  end
  lines[#lines + 1] = request.body and "Content-Length: " .. #request.body
  assert(stream:send(table.concat(lines, "\r\n") .. "\r\n\r\n" .. (request.body or "")))
  local head = read_head(stream)
  local body = read_body(stream, head)

  if target.scheme == "https" and not head:lower():find("\nconnection: close") then
    kept[target.authority] = { stream = stream, used = system.monotime() }
  else
    stream:close()
  end
  return head, body
end

return connection
