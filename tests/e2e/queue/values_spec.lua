-- What needs other values than the suite's: short times, and defaultParent.
local api = require("support.api")
local claims = require("support.claims")
local cluster = require("support.cluster")
local eventually = require("support.eventually")
local queue = require("support.queue")
local replicas = require("support.replicas")

local KEPT = "The rest is kept for a job that has waited longer"

-- The root covers every namespace, and so would count the holds that other specs leave for nvidia.com/gpu.
local RESOURCE = "nvidia.com/h100"

local function gpus(count)
  return { [RESOURCE] = count }
end

describe("under one root that is the defaultParent", function()
  setup(function()
    replicas.reconfigure({ defaultParent = "root", queue = { starveAfter = "3s", gangTimeout = "3s" } })
  end)
  teardown(function()
    replicas.reconfigure({})
  end)
  before_each(function()
    cluster.class("h100", { resource = RESOURCE })
    cluster.budget("root", { h100 = 8 }, queue.WAIT)
  end)
  after_each(cluster.reset)

  it("a large job is passed at first, then has room kept from every kind of request, and starts", function()
    local large, small = cluster.namespace("large"), cluster.namespace("small")
    local refusing = cluster.tenant("refusing", {}, { whenFull = "Refuse" })
    cluster.node("n1", gpus(16))
    local first = cluster.pod(small, gpus(1), { name = "s1" })
    queue.await_released(small, { "s1" })
    local job, second = cluster.pod(large, gpus(8), { name = "job" }), cluster.pod(small, gpus(1), { name = "s2" })
    queue.await_released(small, { "s1", "s2" })

    eventually(function()
      assert.refused(cluster.ask(refusing, gpus(1)), "budget h100 of tenant root is 8 and 2 is in use", KEPT)
    end)
    local third = cluster.pod(small, gpus(1), { name = "s3" })
    assert.contains(cluster.await_reason(third, "Waiting").message, KEPT)
    assert.refused(cluster.submit(refusing, gpus(1)), KEPT)
    assert.refused(cluster.submit(small, gpus(1), { nodeName = "n1" }), KEPT)
    assert.refused(claims.order(refusing, "h100", 1), KEPT)

    -- Neither an edit of the job nor one of the limit opens the room for a moment.
    api.patch(job, { metadata = { labels = { edited = "yes" } } })
    cluster.edit("GPUBudget", "root", { limits = { h100 = 8, [RESOURCE] = 100 } })
    api.delete(first)
    cluster.await_used("root", { h100 = "1", [RESOURCE] = "1" })
    queue.await_released(small, { "s2" })

    api.delete(second)
    queue.await_released(large, { "job" })
    queue.await_released(small, {})
    api.delete(job)
    queue.await_released(small, { "s3" })
  end)

  it("a gang gives up room that no member comes for, and a late member then waits like any pod", function()
    local vision, speech = cluster.namespace("vision"), cluster.namespace("speech")
    api.add(queue.member(vision, gpus(2), "g", 4, { name = "g-1" }))
    queue.await_released(vision, { "g-1" })
    local other = cluster.pod(speech, gpus(6), { name = "other" })
    assert.contains(cluster.await_reason(other, "Waiting").message, "is 8 and 8 is in use")

    queue.await_released(speech, { "other" })
    local late = api.add(queue.member(vision, gpus(2), "g", 4, { name = "g-2" }))
    assert.contains(cluster.await_reason(late, "Waiting").message, "the pod waits for 2 of h100")
    api.delete(other)
    queue.await_released(vision, { "g-1", "g-2" })
    cluster.await_used("root", { h100 = "4" })
  end)

  it("a namespace that names another parent is not covered", function()
    cluster.budget("other-root", { h100 = 1 })
    local vision = cluster.tenant("vision", {}, { parent = "other-root" })
    assert.is_false(queue.is_gated(cluster.pod(vision, gpus(1))))
    cluster.await_used("other-root", { h100 = "1" })
    cluster.await_used("root", { h100 = "0" })
  end)
end)
