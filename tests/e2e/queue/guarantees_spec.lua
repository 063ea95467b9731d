local api = require("support.api")
local cluster = require("support.cluster")
local controllers = require("support.controllers")
local dra = require("support.dra")
local eventually = require("support.eventually")
local lending = require("support.lending")
local objects = require("support.objects")
local queue = require("support.queue")
local replicas = require("support.replicas")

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

describe("a tenant within its guarantee", function()
  local FIRM = { [lending.LABEL] = "false" }

  before_each(function()
    cluster.class("h100")
  end)
  after_each(cluster.reset)

  local function submit(namespace, name, units)
    return cluster.pod(namespace, units, { name = name, schedulerName = "default-scheduler" })
  end

  local function add_workload(workload)
    workload.spec.template.spec.schedulerName = "default-scheduler"
    finally(function()
      controllers.delete_all(workload.metadata.namespace)
    end)
    return api.add(workload)
  end

  -- Returns the names of so many pods, once those are all that are released and each has a node.
  local function await_running(namespace, count)
    queue.await_released(namespace, count)
    local names = queue.released(namespace)
    for _, name in ipairs(names) do
      lending.await_bound(api.object("Pod", namespace, name))
    end
    return names
  end

  it("gets its GPUs back from a Job, which carries on later by itself, and no firm pod is touched", function()
    local vision, speech = lending.siblings(4, 2, 2)
    queue.node("n1", 4)
    local job = controllers.workload("Job", speech, 2)
    job.spec.backoffLimit = 0
    local rule = { action = "Ignore", onPodConditions = { { type = "DisruptionTarget" } } }
    job.spec.podFailurePolicy = { rules = { rule } }
    add_workload(job)
    local borrower = api.object("Pod", speech, await_running(speech, 1)[1])
    local firm = lending.run(speech, "firm", 2, "n1", { labels = FIRM })

    local owner = submit(vision, "owner", 2)
    lending.await_evicted(speech, { borrower.metadata.name })
    for _, object in ipairs({ borrower, job }) do
      local message = cluster.await_reason(object, "Evicted").message
      assert.contains(message, borrower.metadata.name, "guaranteed to another tenant")
      assert.is_not.contains(message, vision)
      assert.is_not.contains(message, "owner")
    end
    assert.is_true(queue.is_gated(api.get(owner)))

    -- The Job's controller replaces a pod 10 seconds after its end, so that is put in the past.
    local ended = { terminated = { exitCode = 143, finishedAt = os.date("!%Y-%m-%dT%H:%M:%SZ", os.time() - 10) } }
    local container = { name = job.spec.template.spec.containers[1].name, state = ended }
    api.set_status(borrower, { phase = "Failed", containerStatuses = { container } })
    lending.await_bound(owner)
    cluster.await_status("GPUBudget", speech, { used = { h100 = "2" }, waiting = { h100 = "2" } })

    api.set_status(owner, { phase = "Succeeded" })
    api.set_status(api.object("Pod", speech, await_running(speech, 2)[2]), { phase = "Succeeded" })
    eventually(function()
      assert.equal(1, api.get(job).status.succeeded)
    end)
    assert.is_nil(api.get(job).status.failed)
    assert.equal(firm.metadata.resourceVersion, api.get(firm).metadata.resourceVersion)
  end)

  it("evicts only up to it, and is not evicted in turn, when both want more", function()
    local vision, speech = lending.siblings(4, 2, 2)
    local before = replicas.total("bursar_queue_evictions_total")
    for i = 1, 4 do
      cluster.pod(speech, 1)
      queue.await_released(speech, i)
    end
    for _ = 1, 4 do
      cluster.pod(vision, 1)
    end
    queue.await_released(vision, 2)
    cluster.pod(speech, 1)
    cluster.await_reason(cluster.pod(speech, 1), "Waiting")
    assert.same({ 2, 2 }, { #queue.released(vision), #queue.released(speech) })
    assert.equal(before + 2, replicas.total("bursar_queue_evictions_total"))
  end)

  it("evicts the borrowers of one node, when they are spread over four", function()
    local vision, speech = lending.siblings(32, 8, 0)
    for i = 1, 4 do
      queue.node("n" .. i, 8)
    end
    for i = 1, 8 do
      local node = "n" .. i % 4 + 1
      cluster.pod(speech, 1, { name = node .. "-" .. i, nodeName = node })
    end
    cluster.await_used(speech, { h100 = "8" })
    local owner = submit(vision, "owner", 8)
    local node = eventually(function()
      return lending.evicted(speech)[2]:match("^n%d")
    end)
    for _, name in ipairs(lending.evicted(speech)) do
      assert.matches("^" .. node, name)
      api.delete(api.object("Pod", speech, name))
    end
    assert.equal(node, lending.await_bound(owner))
    assert.same({}, lending.evicted(speech))
    assert.equal(6, #queue.released(speech))
  end)

  it("passes over a borrower whose disruption budget allows nothing, or that is slow to stop", function()
    local vision, speech = lending.siblings(3, 3, 0)
    lending.run(speech, "other", 1, "n1", { terminationGracePeriodSeconds = 86400 })
    cluster.await_seconds_after(api.list("Pod", speech)[1].metadata.creationTimestamp, 1) -- The youngest goes first.
    lending.run(speech, "protected", 1, "n1", { labels = { app = "db" } })
    api.delete(lending.run(speech, "slow", 1, "n1"), 86400)
    lending.protect(speech, "db")
    cluster.await_used(speech, { h100 = "3" })

    cluster.pod(vision, 1, { name = "owner" })
    lending.await_evicted(speech, { "other", "slow" })
    local other = api.get(api.object("Pod", speech, "other"))
    assert.near(285, other.metadata.deletionGracePeriodSeconds, 15) -- What is left of queue.evictionDeadline.
    api.delete(other)
    queue.await_released(vision, { "owner" })
    assert.same({ "slow" }, lending.evicted(speech))
  end)

  it("evicts a gang whole, which comes back whole", function()
    local vision, speech = lending.siblings(3, 1, 0)
    queue.node("n1", 3)
    add_workload(queue.gang(controllers.workload("Deployment", speech, 1, 3)))
    local members = await_running(speech, 3)
    local owner = submit(vision, "owner", 1)
    lending.stop_evicted(speech, members)
    lending.await_bound(owner)
    cluster.await_event(speech, "Pod", "of 3 pods, waits for 3 of h100")
    assert.same({}, queue.released(speech))
    api.delete(owner)
    await_running(speech, 3)
  end)

  it("also evicts a borrower that takes the cleared node first", function()
    local vision, speech = lending.siblings(8, 2, 0)
    queue.node("n1", 2)
    lending.run(speech, "first", 2, "n1")
    local busy = lending.run(speech, "busy", { cpu = 64 }, "n1") -- Keeps the scheduler from being quicker.
    cluster.await_used(speech, { h100 = "2" })
    local owner = submit(vision, "owner", { [objects.GPU] = 2, cpu = 1 })
    lending.stop_evicted(speech, { "first" })
    queue.await_released(vision, { "owner" })
    eventually(function()
      cluster.pod(speech, 2, { name = "second", nodeName = "n1" })
    end)
    lending.stop_evicted(speech, { "second" })
    api.delete(busy)
    lending.await_bound(owner)
  end)

  it("has it kept idle if it does not wait", function()
    local vision, speech = lending.siblings(4, 2, 0)
    cluster.edit("GPUBudget", vision, { whenFull = "Refuse" })
    lending.run(speech, "borrower", 2, "n1")
    eventually(function()
      assert.refused(cluster.ask(speech, 1, { nodeName = "n1" }), "The rest is guaranteed to other tenants")
    end)
    assert.is_false(queue.is_gated(cluster.pod(vision, 2)))
  end)

  it("evicts nothing under Warn or Audit, and no pod that has not opted in", function()
    local borrowers, owners = {}, {}
    for i, spec in ipairs({ { enforcement = "Warn" }, { enforcement = "Audit" }, { preemptible = false } }) do
      local vision, speech = lending.siblings(2, 0, 0, spec)
      for _, tenant in ipairs(spec.enforcement and { vision, speech } or {}) do
        cluster.edit("GPUBudget", tenant, spec)
      end
      borrowers[i] = lending.run(speech, "borrower", 2, "n1")
      cluster.edit("GPUBudget", vision, { guaranteed = { h100 = 2 } })
      owners[i] = cluster.pod(vision, 2)
    end
    cluster.await_reason(owners[3], "Waiting")
    for i, borrower in ipairs(borrowers) do
      assert.equal(borrower.metadata.resourceVersion, api.get(borrower).metadata.resourceVersion)
      assert.equal(i == 3, queue.is_gated(api.get(owners[i])))
    end
  end)
end)

describe("a pod's priority", function()
  after_each(cluster.reset)

  it("evicts within its namespace, and neither evicts nor holds up another tenant", function()
    cluster.class("h100")
    local vision, speech = lending.siblings(8, 0, 0)
    local high = api.add(api.object("PriorityClass", nil, objects.unique("high"), { value = 1000 })).metadata.name
    queue.node("n1", 2)
    queue.node("n2", 5)
    lending.run(speech, "theirs", 5, "n2")
    lending.run(vision, "low", 2, "n1")
    cluster.await_used(speech, { h100 = "5" })
    local large = eventually(function() -- The API server takes a moment to know the class.
      return cluster.pod(vision, 4, { name = "large", priorityClassName = high })
    end)
    cluster.await_reason(large, "Waiting")
    assert.same({ {}, {} }, { lending.evicted(vision), lending.evicted(speech) })
    api.delete(large)

    api.delete(api.object("Node", nil, "n2"))
    replicas.await_cached("nodes", 1)
    api.delete(api.object("Pod", speech, "theirs"))
    cluster.pod(vision, 2, { name = "urgent", priorityClassName = high })
    cluster.await_event(vision, "Pod", "pod low is evicted: pod urgent has a higher priority")
    cluster.pod(speech, 1, { name = "meanwhile" })
    queue.await_released(speech, { "meanwhile" }, eventually.SLACK)
    lending.stop_evicted(vision, { "low" })
    queue.await_released(vision, { "urgent" })
  end)
end)

if dra.SERVED then
  describe("borrowers with ResourceClaims from a template", function()
    after_each(dra.reset)

    it("give their devices back, and no more of them go than are needed", function()
      queue.node("n1", {})
      api.add(dra.device_class(dra.DRIVER))
      api.add(dra.slice("n1", 4))
      cluster.class("h100", { source = { dra = { deviceClassName = dra.DRIVER } } })
      local vision, speech = lending.siblings(4, 2, 0)
      local templates = {}
      for _, tenant in ipairs({ vision, speech }) do
        templates[tenant] = api.add(dra.template(tenant, dra.request(dra.DRIVER, 2)))
      end
      replicas.await_cached("resourceclaimtemplates", 2)
      local function submit(tenant)
        return api.add(dra.pod(tenant, { templates[tenant] }, { schedulerName = "default-scheduler" }))
      end
      lending.await_bound(submit(speech))
      lending.await_bound(submit(speech))

      local owner = submit(vision)
      local victim = eventually(function()
        return lending.evicted(speech)[1] or error("no pod is evicted")
      end)
      lending.stop_evicted(speech, { victim })
      lending.await_bound(owner)
      assert.same({}, lending.evicted(speech))
      cluster.await_used(speech, { h100 = "2" })
    end)
  end)
end
