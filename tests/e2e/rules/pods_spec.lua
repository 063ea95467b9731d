local api = require("support.api")
local cluster = require("support.cluster")
local eventually = require("support.eventually")
local json = require("support.json")
local objects = require("support.objects")

local container = objects.container

local function sidecar(units)
  return container(units, { restartPolicy = "Always" })
end

describe("a pod's charge", function()
  local vision

  before_each(function()
    cluster.class("h100")
    vision = cluster.tenant("vision", { h100 = 8 })
  end)
  after_each(cluster.reset)

  for _, case in ipairs({
    { "adds a sidecar to the app container", 2, { initContainers = { sidecar(1) } } },
    { "is that of an init container larger than the app", 4, { initContainers = { container(4) } } },
    { "adds an earlier sidecar to an init container", 6, { initContainers = { sidecar(2), container(4) } } },
    { "adds no later sidecar to an init container", 4, { initContainers = { container(4), sidecar(2) } } },
    { "adds up the app containers", 5, { containers = { container(2), container(3), container() } } },
    { "counts an init container alone", 3, { containers = { container() }, initContainers = { container(3) } } },
  }) do
    local title, charge, spec = table.unpack(case)
    it(title, function()
      cluster.pod(vision, 1, spec)
      assert.refused(cluster.submit(vision, 9 - charge), ("is 8 and %d is in use"):format(charge))
      assert.admitted(cluster.ask(vision, 8 - charge))
    end)
  end

  it("includes its runtime's overhead", function()
    local runtime = objects.unique("runtime")
    api.add(
      api.object("RuntimeClass", nil, runtime, { handler = "vm", overhead = { podFixed = { [objects.GPU] = 1 } } })
    )
    eventually(function()
      assert.refused(cluster.ask(vision, 8, { runtimeClassName = runtime }), "9 of GPUClass h100 refused")
    end)
    cluster.pod(vision, nil, { runtimeClassName = runtime })
    cluster.await_used(vision, { h100 = "1" })
  end)

  for _, phase in ipairs({ "Succeeded", "Failed" }) do
    it("ends when it has " .. phase, function()
      local pod = cluster.pod(vision, 8)
      cluster.await_used(vision, { h100 = "8" })
      api.set_status(pod, { phase = phase })
      cluster.await_used(vision, { h100 = "0" })
      assert.admitted(cluster.submit(vision, 8))
    end)
  end

  it("lasts while it terminates, and ends with it", function()
    local pod = cluster.pod(vision, 8, { nodeName = "n1" })
    cluster.await_used(vision, { h100 = "8" })
    api.delete(pod, 600)
    eventually(function()
      assert.refused(cluster.ask(vision, 1), "is 8 and 8 is in use", "terminating")
    end)
    api.delete(pod)
    cluster.await_used(vision, { h100 = "0" })
    assert.admitted(cluster.submit(vision, 8))
  end)

  it("ends when its deletion is overdue and its node is gone", function()
    local pod = cluster.pod(vision, 8, { nodeName = "gone" })
    cluster.await_used(vision, { h100 = "8" })
    api.delete(pod, 1)
    cluster.await_used(vision, { h100 = "0" })
    assert.is_string(api.get(pod).metadata.deletionTimestamp)
    assert.admitted(cluster.submit(vision, 8))
  end)

  it("starts when its last gate lifts, if it fits then", function()
    local gates = { { name = "example.com/a" }, { name = "example.com/b" } }
    local running = cluster.pod(vision, 4)
    local queued = cluster.pod(vision, 6, { schedulingGates = gates })
    assert.admitted(api.try_patch(queued, { spec = { schedulingGates = { gates[1] } } }))
    cluster.await_used(vision, { h100 = "4" })

    local lift = { spec = { schedulingGates = json.null } }
    assert.refused(api.try_patch(queued, lift), "exceeded quota: 6 of GPUClass h100 refused", "is 8 and 4 is in use")
    api.delete(running)
    cluster.await_used(vision, { h100 = "0" })
    assert.admitted(api.try_patch(queued, lift))
    cluster.await_used(vision, { h100 = "6" })
  end)

  it("is nothing for a dry run, which is judged all the same and says what is left", function()
    cluster.pod(vision, 3)
    for _ = 1, 3 do
      assert.warned(cluster.ask(vision, 5), "h100", vision, "left")
    end
    assert.refused(cluster.ask(vision, 6), "is 8 and 3 is in use")
    assert.admitted(cluster.submit(vision, 5))
  end)

  it("is counted once when the scheduler places it", function()
    cluster.node("n1", 8)
    local pod = cluster.pod(vision, 3, { schedulerName = "default-scheduler" })
    cluster.await_free("h100", 5, 5)
    assert.equal("n1", api.get(pod).spec.nodeName)
    assert.refused(cluster.submit(vision, 6), "is 8 and 3 is in use")
  end)
end)
