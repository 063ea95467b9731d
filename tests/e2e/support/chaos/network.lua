-- Puts support/chaos/proxy.lua in the Service's place, and between each replica and the API server.
-- Each replica then has an address of its own and reads its token from a file, as a pod does.
local eventually = require("support.eventually")
local json = require("support.json")
local program = require("support.chaos.program")
local replicas = require("support.replicas")
local shell = require("support.shell")
local socket = require("socket")
local ssl = require("ssl")

-- SPARE is a replica that runs only during a rollout.
local network = { SPARE = 3 }

local proxy, control_port

local function order(name, i)
  local stream = assert(socket.connect("127.0.0.1", control_port))
  assert(stream:send(("%s %s\n"):format(name, i or "")))
  local answer = assert(stream:receive("*l"))
  stream:close()
  return answer
end

local function webhook_address(i)
  return ("127.97.0.%d:%s"):format(i, shell.sandbox_file("webhook"):match("%d+$"))
end

local function health_address(i)
  return "127.0.0.1:" .. shell.sandbox_file("bursar-1.metrics"):match("%d+$") + i - 1
end

local function kubeconfig(i, token_file)
  local cluster = { server = "https://127.0.0.1:" .. order("port", i) }
  cluster["certificate-authority"] = shell.sandbox .. "/ca.crt"
  return shell.scratch(json.encode({
    ["current-context"] = "pod",
    contexts = { { name = "pod", context = { cluster = "pod", user = "pod" } } },
    clusters = { { name = "pod", cluster = cluster } },
    users = { { name = "pod", user = { tokenFile = token_file } } },
  }))
end

function network.start(token_file)
  local arguments = { shell.sandbox_file("webhook"), shell.sandbox_file("server"):match("[^/]*$") }
  for i = 1, network.SPARE do
    table.move({ webhook_address(i), health_address(i) }, 1, 2, #arguments + 1, arguments)
  end
  replicas.stop()
  proxy = program.start("proxy", table.unpack(arguments))
  control_port = assert(proxy.output:read("l"), "the proxy does not start")
  for i = 1, network.SPARE do
    replicas.override(i, { "--listen=" .. webhook_address(i), "--kubeconfig=" .. kubeconfig(i, token_file) })
  end
  replicas.start()
  eventually(function()
    assert(network.serves(1) and network.serves(2), "a replica is not in the Service")
  end)
end

function network.stop()
  replicas.stop()
  proxy.stop()
  for i = 1, network.SPARE do
    replicas.override(i, {})
  end
  replicas.start()
end

-- A TLS connection straight to the replica's webhooks, which is readable only once it is handed back.
function network.connect(i)
  local plain = assert(socket.connect(webhook_address(i):match("(.*):(%d+)")))
  local stream = assert(ssl.wrap(plain, { mode = "client", protocol = "tlsv1_2" }))
  stream:settimeout(eventually.SLACK)
  assert(stream:dohandshake())
  return stream
end

-- Whether the Service gives this replica new connections.
function network.serves(i)
  return order("serves", i) == "true"
end

function network.await_serves(i, wanted, seconds)
  eventually(function()
    assert(network.serves(i) == wanted, ("replica %d is %s the Service"):format(i, wanted and "not in" or "still in"))
  end, seconds)
end

-- Closes the API server's connections to the Service. It would otherwise stay with the replicas that it has.
function network.redeal()
  order("redeal")
end

-- The replica's open connections to the API server carry nothing ever again, and stay open. Returns their number.
function network.silence(i)
  return tonumber(order("silence", i))
end

-- The same, and so it is with new ones until `mend`.
function network.isolate(i)
  return tonumber(order("isolate", i))
end

-- Closes the replica's connections to the API server, and new ones until `mend`.
function network.cut(i)
  order("cut", i)
end

function network.mend(i)
  order("mend", i)
end

return network
