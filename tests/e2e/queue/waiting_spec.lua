local api = require("support.api")
local cluster = require("support.cluster")
local eventually = require("support.eventually")
local json = require("support.json")
local objects = require("support.objects")
local queue = require("support.queue")

describe("a tenant that waits", function()
  before_each(function()
    cluster.class("h100")
  end)
  after_each(cluster.reset)

  local function pod(namespace, name, units, spec)
    spec = spec or {}
    spec.name = name
    return cluster.pod(namespace, units, spec)
  end

  local function member(namespace, gang, size, index)
    return api.add(queue.member(namespace, 1, gang, size, { name = gang .. "-" .. index }))
  end

  it("has its pods gated, released in order as room comes free, and told why they wait", function()
    local vision = cluster.tenant("vision", { h100 = 2 }, queue.WAIT)
    local first = pod(vision, "a", 2)
    assert.is_true(queue.is_gated(first))
    local second = pod(vision, "b", 2)
    pod(vision, "c", 2)
    queue.await_released(vision, { "a" })
    cluster.await_status("GPUBudget", vision, { used = { h100 = "2" }, waiting = { h100 = "4" } })
    local event = cluster.await_reason(second, "Waiting")
    assert.equal(
      ("the pod waits for 2 of h100: budget h100 of tenant %s is 2 and 2 is in use."):format(vision),
      event.message
    )
    api.set_status(first, { phase = "Succeeded" })
    queue.await_released(vision, { "b" })
    api.delete(second)
    queue.await_released(vision, { "c" })
  end)

  it("is told at once of a job that is larger than a limit, which starts when that is raised", function()
    local vision = cluster.tenant("vision", { h100 = 2 }, queue.WAIT)
    assert.warned(cluster.submit(vision, 3, { name = "large" }), "It cannot start unless that limit is raised")
    assert.warned(api.create(queue.member(vision, 1, "g", 3, { name = "g-0" })), "gang g, of 3 pods, needs 3 of h100")
    pod(vision, "small", 1)
    queue.await_released(vision, { "small" })
    cluster.edit("GPUBudget", vision, { limits = { h100 = 7 } })
    queue.await_released(vision, { "g-0", "large", "small" })
  end)

  it("cannot lift the gate or write what a release records, and a pod that names its node is judged at once", function()
    local vision = cluster.tenant("vision", { h100 = 2 }, queue.WAIT)
    local alice, running = cluster.user(vision), member(vision, "g", 2, 0)
    queue.await_released(vision, { "g-0" })
    local waiting = pod(vision, "b", 1)
    assert.refused(alice.patch(waiting, { spec = { schedulingGates = json.null } }), "only bursar may lift")
    assert.refused(
      alice.patch(running, { metadata = { annotations = { ["bursar.dev/room"] = json.null } } }),
      "only bursar may"
    )
    assert.refused(cluster.submit(vision, 1, { nodeName = "n1" }), "exceeded quota")
  end)

  it("starts one of two gangs whole, and then the other", function()
    local vision = cluster.tenant("vision", { h100 = 8 }, queue.WAIT)
    local of_a = {}
    for i = 1, 6 do
      of_a[i] = member(vision, "a", 6, i)
      member(vision, "b", 6, i)
    end
    queue.await_released(vision, { "a-1", "a-2", "a-3", "a-4", "a-5", "a-6" })
    cluster.await_event(vision, "Pod", "gang b, of 6 pods, waits for 6 of h100")
    assert.equal(6, #queue.released(vision))
    for _, each in ipairs(of_a) do
      api.delete(each)
    end
    queue.await_released(vision, { "b-1", "b-2", "b-3", "b-4", "b-5", "b-6" })
  end)

  it("keeps a gang's room for members that come later, and for a replacement", function()
    local vision = cluster.tenant("vision", { h100 = 4 }, queue.WAIT)
    local leader = member(vision, "g", 4, 1)
    queue.await_released(vision, { "g-1" })
    cluster.await_used(vision, { h100 = "4" })
    cluster.await_reason(pod(vision, "other", 1), "Waiting")
    for i = 2, 4 do
      member(vision, "g", 4, i)
    end
    queue.await_released(vision, { "g-1", "g-2", "g-3", "g-4" })
    api.set_status(leader, { phase = "Failed" })
    cluster.edit("GPUBudget", vision, { limits = { h100 = 3 } })
    member(vision, "g", 4, 5)
    queue.await_released(vision, { "g-2", "g-3", "g-4", "g-5" })
  end)

  it("shares a parent's limit by least use, whatever the pods' ages", function()
    local research = cluster.budget(objects.unique("research"), { h100 = 0 }, queue.WAIT).metadata.name
    local vision, speech =
      cluster.tenant("vision", nil, { parent = research }), cluster.tenant("speech", nil, { parent = research })
    for _, namespace in ipairs({ vision, speech }) do
      for i = 1, 4 do
        pod(namespace, "p" .. i, 1)
      end
    end
    cluster.await_status("GPUBudget", research, { waiting = { h100 = "8" } })
    cluster.edit("GPUBudget", research, { limits = { h100 = 4 } })
    queue.await_released(vision, { "p1", "p2" })
    queue.await_released(speech, { "p1", "p2" })
  end)

  it("leaves no pod at the gate when it goes back to Refuse or to Warn", function()
    local vision = cluster.tenant("vision", { h100 = 2 }, queue.WAIT)
    local running, large = pod(vision, "a", 2), pod(vision, "large", 3)
    pod(vision, "b", 2)
    pod(vision, "c", 2)
    cluster.edit("GPUBudget", vision, { whenFull = "Refuse" })
    eventually(function()
      assert.equal("Failed", api.get(large).status.phase)
    end)
    api.delete(running)
    queue.await_released(vision, { "b" })
    cluster.edit("GPUBudget", vision, { enforcement = "Warn" })
    queue.await_released(vision, { "b", "c" })
  end)
end)
