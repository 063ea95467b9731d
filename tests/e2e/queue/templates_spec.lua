local api = require("support.api")
local cluster = require("support.cluster")
local dra = require("support.dra")
local eventually = require("support.eventually")
local json = require("support.json")
local queue = require("support.queue")
local replicas = require("support.replicas")
local usage = require("support.usage")

local MARK = "bursar.dev/waits-with"

if not dra.SERVED then
  return
end

describe("a ResourceClaim from a template, in a tenant that waits,", function()
  local vision, two

  before_each(function()
    queue.node("n1", {})
    api.add(dra.device_class(dra.DRIVER))
    api.add(dra.slice("n1", 16))
    cluster.class("h100", { source = { dra = { deviceClassName = dra.DRIVER } } })
    vision = cluster.tenant("vision", { h100 = 2 }, queue.WAIT)
    two = api.add(dra.template(vision, dra.request(dra.DRIVER, 2)))
    replicas.await_cached("resourceclaimtemplates", 1)
  end)
  after_each(dra.reset)

  local function pod(name, source)
    return dra.pod(vision, { source or two }, { name = name, schedulerName = "default-scheduler" })
  end

  local function claim_of(owner)
    return eventually(function()
      return api.get(
        dra.object("ResourceClaim", vision, api.get(owner).status.resourceClaimStatuses[1].resourceClaimName)
      )
    end)
  end

  local function await_bound(object)
    return eventually(function()
      local stored = api.get(object)
      assert.equal("n1", stored.spec.nodeName, api.condition(stored, "PodScheduled").message)
      return stored
    end)
  end

  local function await_unscheduled(object, text)
    eventually(function()
      assert.contains(api.condition(api.get(object), "PodScheduled").message, text)
    end)
  end

  it("is free while its pod waits, and then charged and metered once", function()
    local began = os.time()
    local first = await_bound(api.add(pod("first")))
    local second = api.add(pod("second"))
    assert.equal("second/" .. second.metadata.uid, claim_of(second).metadata.annotations[MARK])
    cluster.await_status("GPUBudget", vision, { used = { h100 = "2" }, waiting = { h100 = "2" } })
    cluster.await_reason(second, "Waiting")
    assert.is_nil(claim_of(second).status.allocation)

    cluster.await_seconds_after(api.condition(first, "PodScheduled").lastTransitionTime, 4)
    api.set_status(first, { phase = "Succeeded" })
    await_bound(second)
    cluster.await_status("GPUBudget", vision, { used = { h100 = "2" } })
    api.delete(second)
    cluster.await_used(vision, { h100 = "0" })
    eventually(function()
      local seconds = usage.stored(vision, "h100")
      assert(seconds >= 2 * 3 and seconds <= 2 * (os.time() - began + 1), seconds .. " seconds are stored")
    end)
  end)

  it("starts with the rest of its gang", function()
    cluster.edit("GPUBudget", vision, { limits = { h100 = 5 } })
    local blocker, members = await_bound(api.add(pod("blocker"))), {}
    for i = 1, 2 do
      members[i] = pod("g-" .. i)
      members[i].metadata.annotations = queue.member(vision, 0, "g", 2).metadata.annotations
      api.add(members[i])
    end
    cluster.await_event(vision, "Pod", "gang g, of 2 pods, waits for 4 of h100")
    queue.await_released(vision, { "blocker" })
    api.delete(blocker)
    await_bound(members[1])
    await_bound(members[2])
    cluster.await_used(vision, { h100 = "4" })
  end)

  it("goes to no other pod, and keeps its mark and what its pod pays", function()
    local alice, running = cluster.user(vision), await_bound(api.add(pod("running")))
    local waiting = api.add(pod("waiting"))
    local claim = claim_of(waiting)
    replicas.await_cached("resourceclaims", 2)
    assert.refused(alice.create(pod("other", claim)), "no other pod can use it")
    assert.refused(alice.create(pod("other", claim_of(running))), "no other pod can use it")
    for _, mark in ipairs({ json.null, "running/" .. running.metadata.uid }) do
      assert.refused(alice.patch(claim, { metadata = { annotations = { [MARK] = mark } } }), "only bursar may", MARK)
    end
    assert.refused(
      alice.patch(running, { metadata = { annotations = { [queue.ROOM] = json.null } } }),
      "only bursar may"
    )
    assert.refused(alice.patch(waiting, { spec = { schedulingGates = json.null } }), "only bursar may")
  end)

  it("gains nothing from a mark that the tenant wrote", function()
    local alice, running = cluster.user(vision), await_bound(api.add(pod("running")))
    -- A pod that names a claim before that exists passes every check of pods.
    local function forge(name, owner)
      local claim = dra.claim(vision, dra.request(dra.DRIVER, 2), name)
      local user = api.add(pod(name, claim))
      owner = owner or user
      claim.metadata.annotations = { [MARK] = owner.metadata.name .. "/" .. owner.metadata.uid }
      assert.admitted(alice.create(claim))
      return user
    end
    await_unscheduled(forge("own"), "is 2 and 2 is in use")
    await_unscheduled(forge("paid", running), "no other pod can use it")
    cluster.await_used(vision, { h100 = "2" })
  end)

  it("is judged when it is allocated, if its pod came before the template and so has no gate", function()
    local running, late = await_bound(api.add(pod("running"))), dra.template(vision, dra.request(dra.DRIVER, 2))
    local early = api.add(pod("early", late))
    api.add(late)
    await_unscheduled(early, "is 2 and 2 is in use")
    api.delete(running)
    await_bound(early)
    cluster.await_used(vision, { h100 = "2" })
  end)
end)
