-- A program that stands in for the cluster's network, on loopback. support.chaos.network starts it and gives it orders.
-- As the Service, it deals new connections out to the replicas that are ready, and like kube-proxy leaves open ones be.
-- As each replica's way to the API server, it can go silent or be cut. It copies bytes, and never opens TLS.
-- Arguments: the Service, the API server, then each replica's webhook and health ports, all as HOST:PORT.
local socket = require("socket")
local system = require("system")

local PROBE_SECONDS, PROBE_TIMEOUT, FAILED_PROBES = 1, 3, 2
local CHUNK = 65536

local SERVICE, API_SERVER = arg[1], arg[2]

-- What each coroutine waits for: a stream to `read` or to `write`, or a `deadline`.
local waiting = {}

local function resume(task, ...)
  waiting[task] = nil
  local ok, wait = coroutine.resume(task, ...)
  assert(ok, wait)
  waiting[task] = wait
end

local function spawn(body, ...)
  resume(coroutine.create(body), ...)
end

local function turn()
  local reads, writes, pause = {}, {}, PROBE_SECONDS
  for _, wait in pairs(waiting) do
    reads[#reads + 1], writes[#writes + 1] = wait.read, wait.write
    pause = math.min(pause, (wait.deadline or math.huge) - system.monotime())
  end
  local readable, writable = socket.select(reads, writes, math.max(pause, 0))
  local due = {}
  for task, wait in pairs(waiting) do
    local stream = wait.read or wait.write
    if readable[wait.read] or writable[wait.write] or stream and stream:getfd() < 0 then
      due[task] = true
    elseif wait.deadline and system.monotime() >= wait.deadline then
      due[task] = false
    end
  end
  for task, in_time in pairs(due) do
    resume(task, in_time)
  end
end

local function unblock(stream)
  stream:settimeout(0)
  stream:setoption("tcp-nodelay", true)
  return stream
end

-- On loopback, the kernel accepts or refuses at once.
local function connect(address)
  local stream = socket.connect(address:match("(.*):(%d+)"))
  return stream and unblock(stream)
end

-- Returns nil at the end of the stream, or past the deadline.
local function receive(stream, deadline)
  while coroutine.yield({ read = stream, deadline = deadline }) do
    local data, failure, part = stream:receive(CHUNK)
    if data or part ~= "" then
      return data or part
    elseif failure ~= "timeout" then
      return nil
    end
  end
end

local function send(stream, data)
  local _, failure, sent = stream:send(data)
  while failure == "timeout" do
    coroutine.yield({ write = stream })
    _, failure, sent = stream:send(data, sent + 1)
  end
  return not failure
end

-- Returns the port.
local function listen(address, serve)
  local host, port = address:match("(.*):(%d+)")
  local listener = assert(socket.bind(host, port, 512))
  listener:settimeout(0)
  spawn(function()
    while coroutine.yield({ read = listener }) do
      local client = listener:accept()
      if client then
        spawn(serve, unblock(client))
      end
    end
  end)
  return (select(2, listener:getsockname()))
end

local function close(link)
  link.client:close()
  link.server:close()
  link.set[link] = nil
end

local function close_all(links)
  for link in pairs(links) do
    close(link)
  end
end

-- A silent link drops what it reads, and does not pass on the server's close either.
local function copy(link, from, to)
  repeat
    local data = receive(from)
  until not (data and (link.silent or send(to, data)))
  if from == link.client or not link.silent then
    close(link)
  end
end

local function join(client, address, set, silent)
  local server = address and connect(address)
  if not server then
    client:close()
    return
  end
  local link = { client = client, server = server, set = set, silent = silent }
  set[link] = true
  spawn(copy, link, client, server)
  spawn(copy, link, server, client)
end

local function is_ready(replica)
  local stream = connect(replica.health)
  if not stream then
    return false
  end
  local answer = send(stream, "GET /readyz HTTP/1.0\r\n\r\n") and receive(stream, system.monotime() + PROBE_TIMEOUT)
  stream:close()
  return answer and answer:find("^HTTP/1.%d 200")
end

local function probe(replica)
  while true do
    replica.failed_probes = is_ready(replica) and 0 or replica.failed_probes + 1
    coroutine.yield({ deadline = system.monotime() + PROBE_SECONDS })
  end
end

local replicas, service_links, last_dealt = {}, {}, 0

for i = 3, #arg, 2 do
  local replica = { webhook = arg[i], health = arg[i + 1], failed_probes = FAILED_PROBES, links = {}, way = "open" }
  replica.port = listen("127.0.0.1:0", function(client)
    join(client, replica.way ~= "cut" and API_SERVER, replica.links, replica.way == "silent")
  end)
  spawn(probe, replica)
  table.insert(replicas, replica)
end

local function next_endpoint()
  for _ = 1, #replicas do
    last_dealt = last_dealt % #replicas + 1
    if replicas[last_dealt].failed_probes < FAILED_PROBES then
      return replicas[last_dealt].webhook
    end
  end
end

listen(SERVICE, function(client)
  join(client, next_endpoint(), service_links)
end)

-- support.chaos.network describes these.
local orders = {}

function orders.port(replica)
  return replica.port
end

function orders.serves(replica)
  return replica.failed_probes < FAILED_PROBES
end

function orders.redeal()
  close_all(service_links)
end

function orders.silence(replica)
  local count = 0
  for link in pairs(replica.links) do
    link.silent, count = true, count + 1
  end
  return count
end

function orders.isolate(replica)
  replica.way = "silent"
  return orders.silence(replica)
end

function orders.cut(replica)
  replica.way = "cut"
  close_all(replica.links)
end

function orders.mend(replica)
  replica.way = "open"
end

print(listen("127.0.0.1:0", function(client)
  local order, i = receive(client):match("(%a+) (%d*)")
  send(client, tostring((orders[order](replicas[tonumber(i)]))) .. "\n")
  client:close()
end))
io.stdout:flush()

while true do
  turn()
end
