local api = require("support.api")
local cluster = require("support.cluster")
local eventually = require("support.eventually")
local load = require("support.chaos.load")
local network = require("support.chaos.network")
local queue = require("support.queue")
local replicas = require("support.replicas")
local scene = require("support.chaos.scene")

-- A Lease lasts 15 s, and a hold without its pod 45 s.
local FREEZE_SECONDS = 50

local function freeze_with_reviews(i)
  replicas.signal(i, "STOP")
  eventually(function()
    assert(replicas.unread_connections(i) > 0, "no review waits on the frozen replica")
  end)
end

describe("under load, the budget holds and bursar heals", function()
  setup(queue.skip_gate) -- The sandbox ends with this file.
  scene.under_load()

  it("through a rolling restart, which fails no request", function()
    local function replace(old, new)
      replicas.launch(new)
      network.await_serves(new, true)
      replicas.signal(old, "TERM")
      network.await_serves(old, false)
      replicas.await_clean_exit(old)
    end
    replace(1, network.SPARE)
    replace(2, 1)
    eventually(function()
      assert.is_true(replicas.pod_reviews(network.SPARE) > 0)
    end)
    replace(network.SPARE, 2)
    scene.await_healing("rolling restart")
    assert.same({}, scene.failures())
  end)

  it("after SIGKILL of the follower, with reviews waiting on it", function()
    local follower = 3 - replicas.leader()
    freeze_with_reviews(follower)
    replicas.kill(follower)
    local killed = scene.now()
    scene.await_failure("failed calling webhook")
    replicas.start()
    scene.await_healing("SIGKILL of the follower", killed)
  end)

  it("after SIGKILL of both, the leader with reviews waiting on it", function()
    local leader = replicas.leader()
    freeze_with_reviews(leader)
    replicas.kill(leader)
    replicas.kill(3 - leader)
    local killed = scene.now()
    scene.await_failure("failed calling webhook")
    replicas.start()
    scene.await_healing("SIGKILL of both", killed)
  end)

  it("after SIGSTOP of the leader for longer than its Lease and a hold last", function()
    local leader = replicas.leader()
    local frozen = scene.now()
    finally(function()
      replicas.signal(leader, "CONT")
    end)
    freeze_with_reviews(leader)
    network.await_serves(leader, false)
    replicas.leader({ 3 - leader })
    scene.await_failure("failed calling webhook")
    scene.await_churn(45 + eventually.SLACK)
    scene.last_until(frozen + FREEZE_SECONDS)

    replicas.signal(leader, "CONT")

    scene.await_healing("SIGSTOP of the leader")
    assert.equal(3 - leader, replicas.leader())
    assert.contains(
      api.get(api.object("Lease", "bursar-system", "bursar")).spec.holderIdentity,
      "bursar-" .. 3 - leader
    )
  end)

  it("and the watch and the lists would have shown one pod too many", function()
    cluster.edit("GPUBudget", scene.tenant, { limits = { h100 = load.LIMIT + 1 } })
    eventually(function()
      assert.same({ 6, 6 }, { load.peak(scene.began, "rose"), load.peak(scene.began, "listed") })
    end)
  end)
end)
