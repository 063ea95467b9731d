local api = require("support.api")
local cluster = require("support.cluster")
local eventually = require("support.eventually")
local objects = require("support.objects")
local policy = require("support.policy")
local replicas = require("support.replicas")

local function tainted(key, effect)
  return { taints = { { key = key, value = "x", effect = effect } } }
end

local function lost_capacity(status)
  return cluster.await_condition("GPUClass", "h100", "LostCapacity", status)
end

describe("a class's capacity", function()
  local vision

  before_each(function()
    vision = cluster.namespace("vision")
  end)
  after_each(cluster.reset)
  after_each(policy.reset)

  it("is written as 0 while no node has the resource, with its conditions", function()
    cluster.class("h100")
    cluster.await_free("h100", 0, 0)
    local class = api.get(objects.class("h100"))
    for _, type in ipairs({ "ResourceNameConflict", "LostCapacity", "ResourceNameNotPermitted" }) do
      local condition = api.condition(class, type)
      assert.same({ "False", "None", 1 }, { condition.status, condition.reason, condition.observedGeneration }, type)
    end
  end)

  it("is what the selected nodes have free, and follows pods and nodes", function()
    cluster.node("n1", 4, { pool = "a" })
    local n2 = cluster.node("n2", 4, { pool = "a" })
    cluster.node("elsewhere", 16, { pool = "b" })
    cluster.class("h100", { nodeSelector = { pool = "a" } })
    cluster.await_free("h100", 8, 4)

    local pod = cluster.pod(vision, 3, { nodeName = "n1" })
    cluster.pod(vision, 1, { nodeName = "n2" })
    cluster.pod(vision, 2)
    cluster.await_free("h100", 4, 3)
    assert.equal(4, replicas.metric(replicas.leader(), "bursar_class_free_units", { class = "h100" }))

    api.set_status(pod, { phase = "Succeeded" })
    api.delete(n2)
    cluster.await_free("h100", 4, 4)
  end)

  it("leaves out nodes that are cordoned, not Ready or tainted, unless the class tolerates it", function()
    cluster.node("preferred", 1, nil, tainted("dedicated", "PreferNoSchedule"))
    cluster.node("stale-taint", 2, nil, tainted("node.kubernetes.io/not-ready", "NoSchedule"))
    cluster.node("dedicated", 4, nil, tainted("dedicated", "NoExecute"))
    cluster.node("pressed", 8, nil, tainted("node.kubernetes.io/disk-pressure", "NoSchedule"))
    cluster.node("cordoned", 16, nil, { unschedulable = true })
    api.set_status(cluster.node("down", 32), { conditions = { { type = "Ready", status = "Unknown" } } })
    cluster.class("h100")
    cluster.await_free("h100", 3, 2)

    cluster.edit("GPUClass", "h100", { tolerations = { { key = "dedicated", operator = "Exists" } } })
    cluster.await_free("h100", 7, 4)
  end)

  it("follows taints.lua, and a failure there blocks", function()
    cluster.node("n1", 4, nil, tainted("maintenance", "NoSchedule"))
    cluster.node("n2", 1, nil, tainted("dedicated", "NoSchedule"))
    cluster.class("h100", { tolerations = { { key = "dedicated", value = "x" } } })
    cluster.await_free("h100", 1, 1)
    policy.install({
      ["taints.lua"] = [[return { tolerates = function(class, taint, where)
        return assert(class.name == "h100" and taint.key == "maintenance" and where.name == "n1")
      end }]],
    })
    cluster.await_free("h100", 4, 4)
  end)

  it("is never negative when a node loses a unit in use, and the shortfall is reported", function()
    local node = cluster.node("n1", 8)
    cluster.node("n2", 2)
    cluster.class("h100")
    cluster.pod(vision, 8, { nodeName = "n1" })
    cluster.await_free("h100", 2, 2)

    api.set_status(node, { allocatable = { [objects.GPU] = "7" } })

    local leader = replicas.leader()
    eventually(function()
      assert.equal(1, replicas.metric(leader, "bursar_class_short_units", { class = "h100" }))
    end)
    local condition = lost_capacity("True")
    assert.equal("NodeLostCapacity", condition.reason)
    assert.is_not.contains(condition.message, "n1")
    cluster.await_free("h100", 2, 2)

    api.set_status(node, { allocatable = { [objects.GPU] = "8" } })
    lost_capacity("False")
  end)

  it("drops at once when a node stops being Ready, and is reported lost only after the grace", function()
    local node = cluster.node("n1", 4)
    cluster.class("h100")
    cluster.await_free("h100", 4, 4)

    local since = os.time()
    local at = os.date("!%Y-%m-%dT%H:%M:%SZ", since)
    api.set_status(node, { conditions = { { type = "Ready", status = "False", lastTransitionTime = at } } })

    cluster.await_free("h100", 0, 0)
    lost_capacity("True")
    assert.is_true(os.time() - since >= 3, "lostGrace is 3s")
  end)

  describe("gives a pod that fits no node a warning", function()
    before_each(function()
      cluster.node("n1", 4)
      cluster.node("n2", 4, nil, tainted("dedicated", "PreferNoSchedule"))
      cluster.class("h100")
      cluster.await_free("h100", 8, 4)
    end)

    it("when it is too large for any one", function()
      assert.warned(cluster.submit(vision, 8), "no node has more than 4")
      assert.silent(cluster.submit(vision, 4))
    end)

    it("when all are busy", function()
      cluster.pod(vision, 4, { nodeName = "n1" })
      cluster.pod(vision, 3, { nodeName = "n2" })
      cluster.await_free("h100", 1, 1)
      assert.warned(cluster.submit(vision, 2), "h100")
      assert.silent(cluster.submit(vision, 1))
    end)

    it("when a taint keeps it off the one that is large enough", function()
      cluster.node("n3", 8, nil, tainted("reserved", "NoSchedule"))
      eventually(function()
        assert.warned(cluster.ask(vision, 8), "taint")
      end)
      assert.silent(cluster.submit(vision, 8, { tolerations = { { key = "reserved", operator = "Exists" } } }))
    end)
  end)
end)
