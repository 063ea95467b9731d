local api = require("support.api")
local cluster = require("support.cluster")
local cut_off = require("support.chaos.cut_off")
local eventually = require("support.eventually")
local network = require("support.chaos.network")
local objects = require("support.objects")
local replicas = require("support.replicas")
local socket = require("socket")
local tokens = require("support.chaos.tokens")

describe("when connections to the API server are refused", function()
  local tenant

  setup(function()
    tokens.rotate()
    tenant = cluster.tenant("cut", { total = 1000 })
    network.start(tokens.FILE)
  end)
  teardown(function()
    network.stop()
    cluster.reset()
  end)
  after_each(function()
    for _, i in ipairs(replicas.ALL) do
      network.mend(i)
    end
  end)
  before_each(function()
    for _, i in ipairs(replicas.ALL) do
      network.await_serves(i, true, 30)
    end
  end)

  it("to one of two replicas, 500 creates see no error", function()
    cut_off.assert_unnoticed(tenant, network.cut)
  end)

  -- An API server that is only overloaded fails a call too, and may be about to use the connection.
  it("a replica hands back an idle connection once it is unready, and not for a failed call", function()
    local stream = network.connect(2)
    finally(function()
      stream:close()
    end)
    network.cut(2)
    eventually(function()
      assert(socket.select({ stream }, nil, 0)[1], "the connection is idle")
    end, 10 + eventually.SLACK)
    assert.equal("HTTP/1.1 500 Internal Server Error", stream:receive("*l"))
    assert.answered(503, replicas.probe(2, "/readyz"))
  end)

  it("to both, a create is told the cause", function()
    for _, i in ipairs(replicas.ALL) do
      network.cut(i)
    end
    eventually(function()
      assert.answered(500, cluster.submit(tenant, 1), "bursar cannot check GPU budgets just now")
    end)
    assert.admitted(api.dry_run(objects.pod(tenant, {})))
  end)
end)
