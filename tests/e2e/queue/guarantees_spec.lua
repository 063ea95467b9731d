local api = require("support.api")
local cluster = require("support.cluster")
local objects = require("support.objects")
local queue = require("support.queue")

describe("a guarantee", function()
  local vision, speech

  before_each(function()
    cluster.class("h100")
    local research = cluster.tenant("research", { h100 = 4 }, queue.WAIT)
    vision = cluster.tenant("vision", {}, { parent = research, guaranteed = { h100 = 2 } })
    speech = cluster.tenant("speech", {}, { parent = research, guaranteed = { h100 = 2 } })
  end)
  after_each(cluster.reset)

  local function pod(namespace, name, units, preemptible)
    local object = objects.pod(namespace, units, { name = name })
    object.metadata.labels = { ["bursar.dev/preemptible"] = tostring(preemptible or false) }
    return api.add(object)
  end

  it("is lent to preemptible pods alone, and taken back from them", function()
    pod(speech, "firm", 2)
    pod(speech, "more", 1)
    cluster.await_event(speech, "Pod", "The rest is guaranteed to other tenants")
    pod(speech, "borrower", 2, true)
    queue.await_released(speech, { "borrower", "firm" })
    cluster.await_status("GPUBudget", speech, { borrowed = { h100 = "2" } })
    pod(vision, "owner", 2)
    queue.await_released(vision, { "owner" })
    queue.await_released(speech, { "firm" })
    cluster.await_event(speech, "Pod", "preemptible pod borrower is evicted")
  end)

  it("cannot be taken by making a borrower firm", function()
    local own, borrower = pod(speech, "own", 2, true), pod(speech, "borrower", 2, true)
    queue.await_released(speech, 2)
    local firm = { metadata = { labels = { ["bursar.dev/preemptible"] = "false" } } }
    local alice = cluster.user(speech)
    assert.answered(200, alice.patch(own, firm))
    assert.refused(alice.patch(borrower, firm), "The rest is guaranteed to other tenants")
  end)
end)
