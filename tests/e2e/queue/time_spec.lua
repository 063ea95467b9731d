local api = require("support.api")
local cluster = require("support.cluster")
local dra = require("support.dra")
local eventually = require("support.eventually")
local json = require("support.json")
local objects = require("support.objects")
local queue = require("support.queue")
local replicas = require("support.replicas")
local shell = require("support.shell")
local usage = require("support.usage")

local function deadline(pod)
  return api.get(pod).spec.activeDeadlineSeconds
end

-- Every replica must have a budget before its pods are sure to be given its time limit.
local function await_given(namespace, seconds)
  eventually(function()
    for _ = 1, 8 do
      assert.equal(seconds, cluster.ask(namespace, 1).body.spec.activeDeadlineSeconds)
    end
  end)
end

local function await_evicted(pod)
  eventually(function()
    assert.equal("True", api.condition(api.get(pod), "DisruptionTarget").status)
  end, 20)
end

local function is_evicted(pod)
  return api.get(pod).metadata.deletionTimestamp ~= nil
end

local function set_up_dra()
  api.add(dra.device_class(dra.DRIVER))
  api.add(dra.slice("n1", 4))
  cluster.class("b200", { source = { dra = { deviceClassName = dra.DRIVER } } })
end

describe("time", function()
  before_each(function()
    cluster.class("h100")
  end)
  after_each(dra.SERVED and dra.reset or cluster.reset)

  describe("in maxRuntime", function()
    it("is the lowest on the path, for each GPU pod that has no shorter one, and no edit lifts it", function()
      local lab = cluster.tenant("lab", {}, { maxRuntime = "1h" })
      local vision = cluster.tenant("vision", {}, { parent = lab, maxRuntime = "48h" })
      cluster.await_status("GPUBudget", vision, { maxRuntime = "1h" })
      await_given(vision, 3600)
      assert.equal(3600, deadline(cluster.pod(vision, 1, { nodeName = "n", activeDeadlineSeconds = 3601 })))
      assert.equal(60, deadline(cluster.pod(vision, 1, { activeDeadlineSeconds = 60 })))
      assert.is_nil(deadline(cluster.pod(vision, { cpu = 1 })))
      local pod, alice = cluster.pod(vision, 1), cluster.user(vision)
      assert.answered(422, alice.patch(pod, { spec = { activeDeadlineSeconds = 3601 } }))
      assert.answered(422, alice.patch(pod, { spec = { activeDeadlineSeconds = json.null } }))
    end)

    it("turns away a pod that has missed the mutating webhook", function()
      local vision = cluster.tenant("vision", {}, { maxRuntime = "1h" })
      await_given(vision, 3600)
      queue.skip_gate()
      finally(queue.restore_gate)
      assert.answered(429, cluster.ask(vision, 1, { nodeName = "n" }))
      assert.answered(201, cluster.ask(vision, 1, { activeDeadlineSeconds = 3600 }))
    end)

    it("is lowered for a pod that waits, and not for one that runs", function()
      local vision = cluster.tenant("vision", { h100 = 1 }, { whenFull = "Wait", maxRuntime = "2h" })
      await_given(vision, 7200)
      local running = cluster.pod(vision, 1, { name = "running", nodeName = "n" })
      local waiting = cluster.pod(vision, 1, { name = "waiting" })
      cluster.edit("GPUBudget", vision, { maxRuntime = "1h", limits = { h100 = 2 } })
      queue.await_released(vision, { "running", "waiting" })
      assert.equal(3600, deadline(waiting))
      assert.equal(7200, deadline(running))
    end)

    if dra.SERVED then
      it("is for pods with GPU claims too, even if a claim is made after its pod", function()
        set_up_dra()
        local vision = cluster.tenant("vision", {}, { maxRuntime = "1h" })
        await_given(vision, 3600)
        local early = api.add(dra.claim(vision, dra.request(dra.DRIVER, 1)))
        replicas.await_cached("resourceclaims", 1)
        local first = api.add(dra.pod(vision, { early }))
        assert.equal(3600, first.spec.activeDeadlineSeconds)
        cluster.await_seconds_after(first.metadata.creationTimestamp, 1)
        local late = dra.claim(vision, dra.request(dra.DRIVER, 1), "late")
        local pod = api.add(dra.pod(vision, { late }, { nodeName = "n1" }))
        assert.is_nil(pod.spec.activeDeadlineSeconds)
        api.add(late)
        eventually(function()
          assert.equal(3600, deadline(pod))
        end)
      end)
    end

    it("ends a pod that is still there long after it", function()
      local vision = cluster.tenant("vision", {}, { maxRuntime = "1h" })
      await_given(vision, 3600)
      local overdue, young = cluster.pod(vision, 1, { nodeName = "n" }), cluster.pod(vision, 1, { nodeName = "n" })
      replicas.stop()
      api.set_status(overdue, { phase = "Running", startTime = usage.stamp(os.time() - 2 * 3600) })
      api.set_status(young, { phase = "Running", startTime = usage.stamp(os.time() - 3600) })
      replicas.start()
      await_evicted(overdue)
      cluster.await_event(vision, "Pod", "has not stopped since its budget's maxRuntime ran out")
      assert.is_false(is_evicted(young))
    end)
  end)

  it("limits tell by when a job starts", function()
    local vision = cluster.tenant("vision", { h100 = 2 }, queue.WAIT)
    local running = cluster.pod(vision, 2, { nodeName = "n", activeDeadlineSeconds = 3600 })
    local started = os.time()
    api.set_status(running, { phase = "Running", startTime = usage.stamp(started) })
    cluster.pod(vision, 2, { name = "next", activeDeadlineSeconds = 600 })
    cluster.pod(vision, 2, { name = "then" })
    cluster.pod(vision, 2, { name = "unknown" })
    local items = json.decode(shell.must(shell.bursar("queue", "-n", vision, "-o", "json"))).items
    local grace = running.spec.terminationGracePeriodSeconds
    assert.equal(usage.stamp(started + 3600 + grace), items[1].startsBy)
    assert.equal(usage.stamp(started + 4200 + 2 * grace), items[2].startsBy)
    assert.equal(json.null, items[3].startsBy or json.null)
  end)

  describe("in hours that evict", function()
    local function tenant(stem, key, hours, more)
      cluster.today(usage.ZONE)
      local spec = more or {}
      spec.hours = spec.hours or { whenSpent = "Evict" }
      spec.hours.limits = { [key] = hours }
      return cluster.tenant(stem, {}, spec)
    end

    it("warns twice, and then evicts only the pods that use them, of a budget that denies and opted in", function()
      cluster.class("l40s", { resource = "nvidia.com/l40s" })
      local finish = tenant("finish", "h100", "0.001", { hours = {} })
      local warn = tenant("warn", "h100", "0.001", { hours = { whenSpent = "Evict", enforcement = "Warn" } })
      local vision = tenant("vision", "h100", "0.003")
      local spared = {
        cluster.pod(finish, 1, { nodeName = "n" }),
        cluster.pod(warn, 1, { nodeName = "n" }),
        cluster.pod(vision, { ["nvidia.com/l40s"] = 1 }, { nodeName = "n" }),
      }
      local pod = cluster.pod(vision, 1, { nodeName = "n" })
      assert.matches("within ten minutes", cluster.await_reason(pod, "HoursEnding").message)
      assert.is_false(is_evicted(pod))
      await_evicted(pod)
      assert.matches("the pods that use them are evicted", cluster.await_reason(pod, "HoursLow").message)
      assert.matches("GPU%-hours of its tenant", cluster.await_reason(pod, "Evicted").message)
      cluster.await_reason(api.get(api.object("GPUBudget", nil, vision)), "HoursEnding")
      for _, each in ipairs(spared) do
        assert.is_false(is_evicted(each))
      end
    end)

    it("evicts a gang whole, and keeps its replacements waiting", function()
      local vision = tenant("vision", "h100", "0.001", { whenFull = "Wait" })
      local placed = api.add(queue.member(vision, 1, "g", 2, { name = "placed" }))
      local pending = api.add(queue.member(vision, 1, "g", 2, { name = "pending" }))
      queue.await_released(vision, 2)
      api.bind(placed, "n")
      await_evicted(placed)
      cluster.await_gone(pending)
      local replacement = api.add(queue.member(vision, 1, "g", 2, { name = "replacement" }))
      api.delete(placed, 0)
      assert.matches("hours", cluster.await_reason(replacement, "Waiting").message)
      assert.same({}, queue.released(vision))
    end)

    it("evicts nothing while a record of them cannot be trusted", function()
      local vision, control = tenant("vision", "h100", "0.001"), tenant("control", "h100", "0.002")
      api.add(usage.record(vision, os.time(), { meteredUntil = usage.stamp(os.time() + 3600) }))
      local pod = cluster.pod(vision, 1, { nodeName = "n" })
      await_evicted(cluster.pod(control, 1, { nodeName = "n" }))
      assert.is_false(is_evicted(pod))
    end)

    if dra.SERVED then
      it("evicts the pods of a ResourceClaim that uses them", function()
        set_up_dra()
        local vision = tenant("vision", "b200", "0.001")
        local claim = api.add(dra.claim(vision, dra.request(dra.DRIVER, 1)))
        local pod = api.add(dra.pod(vision, { claim }, { nodeName = "n1" }))
        dra.allocate(claim, "n1", { "gpu-0" })
        await_evicted(pod)
      end)
    end
  end)
end)

describe("a limit as a percentage", function()
  after_each(dra.SERVED and dra.reset or cluster.reset)

  it("follows the nodes, and a job that waits starts when one comes", function()
    cluster.class("h100")
    local first = queue.node("n1", 4)
    local vision = cluster.tenant("vision", { h100 = "50%" }, queue.WAIT)
    cluster.await_status("GPUBudget", vision, { limits = { h100 = "2" } })
    cluster.pod(vision, 4)
    queue.node("n2", 4)
    queue.await_released(vision, 1)
    api.patch(first, { spec = { unschedulable = true } })
    cluster.await_status("GPUBudget", vision, { limits = { h100 = "2" }, used = { h100 = "4" } })
  end)

  it("is refused for hours", function()
    local budget = objects.budget(objects.unique("lab"), {}, { hours = { limits = { h100 = "50%" } } })
    assert.refused(api.create(budget), "only a GPUBudget's spec.limits and spec.guaranteed take a percentage")
  end)

  if dra.SERVED then
    it("follows the slices for a class of DRA", function()
      set_up_dra()
      local devices = dra.DRIVER .. ".deviceclass.resource.k8s.io/devices"
      local vision = cluster.tenant("vision", { b200 = "50%", total = "100%", [devices] = "25%" })
      cluster.await_status("GPUBudget", vision, { limits = { b200 = "2", total = "4", [devices] = "1" } })
      api.add(dra.slice("n2", 4))
      cluster.await_status("GPUBudget", vision, { limits = { b200 = "4", total = "8", [devices] = "2" } })
      assert.matches("b200,,0,4,", shell.must(shell.bursar("usage", vision, "-o", "csv")))
    end)
  end
end)
