local api = require("support.api")
local eventually = require("support.eventually")
local http = require("support.http")
local load = require("support.chaos.load")
local network = require("support.chaos.network")
local replicas = require("support.replicas")
local scene = require("support.chaos.scene")
local shell = require("support.shell")

-- Longer than the API server waits for a write, and than a hold waits for its pod.
local PAUSE_SECONDS = 45

-- An API server answers 403 until it has read its roles.
local function restart(...)
  scene.expect_forbidden()
  shell.run({ "tests/cluster/sandbox", "restart", shell.sandbox, ... })
end

-- When the load could list its pods again. No list need fail: one may wait at the port of the server that is starting.
local function end_of_outage()
  local restarted = scene.now()
  eventually(function()
    assert(load.since(restarted, "listed")[1], "the API server answers no list")
  end)
  local last, longest, ended = scene.began, 0, nil
  for _, list in ipairs(load.since(scene.began, "listed")) do
    if list.time - last > longest then
      longest, ended = list.time - last, list.time
    end
    last = list.time
  end
  return ended
end

local function compact_etcd()
  local revision = api.get(api.object("Pod", scene.tenant)).metadata.resourceVersion
  local url = ("http://127.0.0.1:%s/v3/kv/compaction"):format(shell.sandbox_file("ports"))
  assert.admitted(http.send({ method = "POST", url = url, body = { revision = revision, physical = true } }))
end

describe("under load, the budget holds and bursar heals", function()
  scene.under_load()

  it("after the API server is killed and started again", function()
    restart()
    scene.await_healing("restart of the API server", end_of_outage())
    for _, i in ipairs(replicas.ALL) do
      assert.contains(scene.log(i), "watch failed", "watch recovered")
    end
  end)

  it("after etcd is paused for longer than a hold lasts", function()
    finally(function()
      shell.signal("etcd", "CONT")
    end)
    shell.signal("etcd", "STOP")
    local paused = scene.now()
    eventually(function()
      assert.equal(0, replicas.total("bursar_leader"), "a replica leads without renewing its Lease")
    end)
    scene.last_until(paused + PAUSE_SECONDS)
    assert.same({}, load.since(paused + eventually.SLACK, "rose"))

    shell.signal("etcd", "CONT")

    scene.await_healing("paused etcd")
  end)

  -- The watch cache keeps its own history, whatever etcd drops.
  describe("without a watch cache", function()
    lazy_setup(function()
      restart("--no-watch-cache")
    end)

    it("after etcd is compacted past the position of a replica that was cut off", function()
      local lists = replicas.metric(1, "bursar_cache_lists_total", { kind = "pods" })
      network.cut(1)
      network.await_serves(1, false)
      network.redeal()
      scene.await_churn(45 + eventually.SLACK)
      compact_etcd()

      network.mend(1)

      scene.await_healing("compaction")
      assert.matches('"kind":"pods"[^\n]*410', scene.log(1))
      assert.is_true(replicas.metric(1, "bursar_cache_lists_total", { kind = "pods" }) > lists)
    end)
  end)
end)
