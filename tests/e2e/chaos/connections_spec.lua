local api = require("support.api")
local cluster = require("support.cluster")
local cut_off = require("support.chaos.cut_off")
local eventually = require("support.eventually")
local network = require("support.chaos.network")
local objects = require("support.objects")
local replicas = require("support.replicas")
local scene = require("support.chaos.scene")
local tokens = require("support.chaos.tokens")

-- The proxy's kernel answers TCP keepalives, so only a watch's watchdog is left to notice, at worst.
local WATCHDOG_SECONDS, UNREADY_AFTER_SECONDS = 65, 10

local function await_nodes(i, count, seconds)
  eventually(function()
    assert.equal(count, replicas.metric(i, "bursar_cache_objects", { kind = "nodes" }))
  end, seconds)
end

describe("under load, the budget holds and bursar heals", function()
  scene.under_load()

  it("when the token is rotated and the old one revoked, which fails no request", function()
    local old = tokens.current
    tokens.rotate()
    tokens.revoke(old)
    scene.await_healing("rotated token")
    replicas.await_renewals(2)
    assert.same({}, scene.failures())
  end)

  it("when the token is revoked before there is a new one", function()
    tokens.revoke(tokens.current)
    for _, i in ipairs(replicas.ALL) do
      scene.await_log(i, "401")
    end
    scene.await_failure("denied the request")
    tokens.rotate()
    scene.await_healing("revoked token")
  end)

  it("when one replica's connections go silent during 500 creates, none of which fails", function()
    cut_off.assert_unnoticed(cluster.tenant("roomy", { h100 = 1000 }), network.isolate)
    network.mend(1)
    scene.await_healing("silent during creates")
  end)

  it("when the leader's connections, old and new, are silent, and it is unready while it is stale", function()
    local stale = replicas.leader()
    network.isolate(stale)
    local isolated = scene.now()
    local node = cluster.node(objects.unique("gpu"), 8)
    finally(function()
      api.delete(node)
    end)
    await_nodes(3 - stale, 1)

    network.await_serves(stale, false, WATCHDOG_SECONDS + UNREADY_AFTER_SECONDS + eventually.SLACK)
    print(("# isolated leader: out of the Service after %.1f s"):format(scene.now() - isolated))
    assert.answered(503, replicas.probe(stale, "/readyz"))
    await_nodes(stale, 0, 0)
    replicas.leader({ 3 - stale })
    scene.await_churn(45 + eventually.SLACK)

    network.mend(stale)

    scene.await_healing("isolated leader")
    await_nodes(stale, 1, WATCHDOG_SECONDS + eventually.SLACK)
  end)

  it("when the leader's open connections go silent, and each watch is replaced, however quiet", function()
    local leader = replicas.leader()
    local kinds = replicas.samples(leader, "bursar_cache_served")
    assert.is_true(network.silence(leader) >= 10)
    local silenced = scene.now()

    -- A watch that lags a floor is reconnected at once, and any other when it fails.
    table.insert(kinds, { labels = { kind = "gpuledgers" }, value = 1 })
    eventually(function()
      local log = scene.log(leader)
      for _, served in ipairs(kinds) do
        local kind = ('","kind":"%s"'):format(served.labels.kind)
        local replaced = log:find("a watch that lags" .. kind, 1, true) or log:find("watch recovered" .. kind, 1, true)
        assert(served.value == 0 or replaced, ("the watch of %s is not replaced"):format(served.labels.kind))
      end
    end, silenced + WATCHDOG_SECONDS + 2 * eventually.SLACK - scene.now())
    print(("# silent connections: every watch replaced after %.1f s"):format(scene.now() - silenced))
    scene.await_healing("silent connections", silenced)
  end)
end)
