-- What the API server's clients see when a replica is lost.
local api = require("support.api")
local http = require("support.http")
local install = require("support.life.install")
local nodes = require("nodes")
local objects = require("support.objects")
local shell = require("support.shell")
local traffic = require("support.traffic")

describe("with one of two replicas cut off from the API server", function()
  local tenant, administrator

  local function on_node(script)
    local path = "PATH=/usr/sbin:/busybox; "
    return shell.must(nodes.exec(administrator, "chroot", "/node", "/busybox/sh", "-ec", path .. script))
  end

  local function create(count)
    return http.tally(api.burst(count, function()
      return objects.pod(tenant, 1)
    end, 16)())
  end

  -- A replica to which the API server holds connections.
  local function connected_replica()
    local replicas = nodes.replicas("gpu-1")
    assert.same({ [201] = 32 }, create(32))
    local connections = on_node("grep ESTABLISHED /proc/net/nf_conntrack")
    for _, replica in ipairs(replicas) do
      if connections:find((" src=%s dst=%%S+ sport=10250 "):format(replica.status.podIP)) then
        return replica
      end
    end
    error("the API server has kept no connection")
  end

  setup(function()
    tenant = nodes.add_tenant("cut", 100000)
    local pod = nodes.pod("kube-system", {}, {
      securityContext = { capabilities = { add = { "NET_ADMIN" } } },
      volumeMounts = { { name = "node", mountPath = "/node" } },
    })
    pod.spec.hostNetwork, pod.spec.volumes = true, { { name = "node", hostPath = { path = "/" } } }
    administrator = nodes.run(pod)
  end)

  teardown(function()
    api.delete(administrator)
  end)

  for _, cut in ipairs({ { "rejected", "REJECT --reject-with tcp-reset" }, { "dropped", "DROP" } }) do
    it(("500 creates see no error once it is unready, if its packets are %s"):format(cut[1]), function()
      local replica = connected_replica()
      local port = shell.sandbox_file("server"):match("%d+$")
      local rule = ("FORWARD -s %s -p tcp --dport %s -j %s"):format(replica.status.podIP, port, cut[2])
      on_node("iptables -I " .. rule)
      finally(function()
        on_node("iptables -D " .. rule)
      end)
      nodes.eventually(function()
        assert.equal("False", api.condition(api.get(replica), "Ready").status)
      end)
      assert.same({ [201] = 500 }, create(500))
    end)
  end
end)

describe("a drain of the node that has both replicas", function()
  it("loses no request", function()
    shell.run({ "tests/node/cluster", "boot", shell.sandbox, "2" })
    nodes.replicas("gpu-1")
    traffic.undisturbed_by(nodes.add_tenant("drain", 100000), function()
      install.kubectl("drain", "gpu-1", "--force", "--timeout", nodes.PATIENCE .. "s")
      nodes.replicas("gpu-2")
    end)
  end)
end)
