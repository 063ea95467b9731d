local api = require("support.api")
local cluster = require("support.cluster")
local eventually = require("support.eventually")
local json = require("dkjson")
local objects = require("support.objects")
local queue = require("support.queue")
local replicas = require("support.replicas")
local shell = require("support.shell")

local bursar = shell.bursar

describe("the commands, while pods wait", function()
  before_each(function()
    cluster.class("h100")
  end)
  after_each(function()
    api.delete(api.object("Pod", "kube-system"))
    cluster.reset()
  end)

  it("list the queue, and say what a pod waits for", function()
    local vision = cluster.tenant("vision", { h100 = 2 }, queue.WAIT)
    cluster.pod(vision, 2, { name = "runs" })
    queue.await_released(vision, { "runs" })
    cluster.pod(vision, 1, { name = "z-first" })
    cluster.pod(vision, 2, { name = "a-second" })
    local items = json.decode((bursar("queue", "-n", vision, "-o", "json"))).items
    assert.same({ "z-first", "a-second", "OverBudget" }, { items[1].name, items[2].name, items[2].reason })
    local answer, status = bursar("why", "pod/a-second", "-n", vision)
    assert.equal(1, status)
    assert.contains(answer, "Pod a-second: waits in the queue, at position 2")
    assert.contains(answer, "the pod waits for 2 of h100")
    assert.contains((bursar("doctor")), "bursar may release pods, and evict them")
    replicas.await_metric("bursar_queue_jobs", { tenant = vision }, 2)
    replicas.await_metric("bursar_budget_waiting", { tenant = vision, key = "h100" }, 3)
  end)

  it("tell a tenant with rights in one namespace that its workload's pods will wait, and do", function()
    local vision = cluster.tenant("vision", { h100 = 2 }, queue.WAIT)
    local deployment = objects.deployment(vision, 3, 1)
    local file, editor = shell.scratch(json.encode(deployment)), cluster.member(vision, "edit")
    local output, status = bursar("check", "-f", file, editor)
    assert.contains(output, "waiting: Deployment " .. vision .. "/train: 2 of 3 pods fit")
    assert.equal(0, status)
    assert.warned(api.create(deployment), "The rest will wait until there is room.")
    eventually(function()
      assert.contains((bursar("why", "deploy/train", "-n", vision, editor)), "the pod waits for 1 of h100")
    end)
  end)

  it("know what is guaranteed and borrowed, also with rights in one namespace", function()
    local lab = cluster.tenant("lab", { h100 = 4 }, queue.WAIT)
    local vision = cluster.tenant("vision", {}, { parent = lab, guaranteed = { h100 = 2 } })
    local speech = cluster.tenant("speech", {}, { parent = lab, guaranteed = { h100 = 2 }, preemptible = true })
    local editor = cluster.member(vision, "edit")
    local function check(deployment)
      return (bursar("check", "-f", shell.scratch(json.encode(deployment)), editor))
    end
    local firm, borrowing = objects.deployment(vision, 3, 1), objects.deployment(vision, 3, 1)
    borrowing.spec.template.metadata.labels["bursar.dev/preemptible"] = "true"
    borrowing.spec.selector.matchLabels["bursar.dev/preemptible"] = "true"
    eventually(function()
      assert.matches("waiting: .* 2 of 3 pods fit.* guaranteed to other tenants", check(firm))
    end)
    assert.contains(check(borrowing), "3 of 3 pods fit")

    for _ = 1, 4 do
      cluster.pod(speech, 1)
    end
    queue.await_released(speech, 4)
    replicas.await_metric("bursar_budget_guaranteed", { tenant = lab, key = "h100" }, 4)
    replicas.await_metric("bursar_budget_borrowed", { tenant = speech, key = "h100" }, 2)
    replicas.await_metric("bursar_budget_lent", { tenant = vision, key = "h100" }, 2)
    assert.matches("2 of 3 pods fit.*will start once preemptible pods have been evicted", check(firm))
    assert.warned(api.create(firm), "2 of 3 pods of Deployment train fit")
    queue.await_released(vision, 2)
    local evicted
    eventually(function()
      evicted = json.decode(
        (shell.kubectl("get", "events", "-n", speech, "--field-selector=reason=Evicted", "--output=json"))
      ).items[1]
      assert.truthy(evicted)
    end)
    assert.contains((bursar("why", "pod/" .. evicted.involvedObject.name, "-n", speech)), "Cause: Evicted")
  end)

  it("store the hours of a preemptible pod apart, and report them", function()
    local vision = cluster.tenant("vision", { h100 = 2 }, { preemptible = true })
    local pod = cluster.pod(vision, 2, { nodeName = "absent" })
    local function row()
      return assert(json.decode((bursar("report", vision, "-o", "json"))).items[1])
    end
    eventually(function()
      assert.is_true(row().seconds >= 4)
    end)
    api.delete(pod)
    eventually(function()
      local stored = json.decode((shell.kubectl("get", "gpuusages", "--output=json"))).items
      local record = require("pl.tablex").filter(stored, function(usage)
        return usage.spec.namespace == vision
      end)[1]
      assert.same(assert(record).spec.seconds, record.spec.preemptibleSeconds)
    end)
    local hours = row()
    assert.equal(hours.seconds, hours.preemptibleSeconds)
  end)

  it("say that nothing releases a pod while no replica leads", function()
    local vision = cluster.tenant("vision", { h100 = 2 }, queue.WAIT)
    cluster.pod(vision, 3)
    replicas.stop()
    finally(replicas.start)
    assert.contains((bursar("doctor")), "nothing releases the 1 pod behind the gate")
  end)

  -- The webhooks never see kube-system, and its other gate keeps the leader from this pod.
  it("leave no pod behind the gate at a cleanup", function()
    local other = { name = "example.com/other" }
    local pod = cluster.pod("kube-system", { cpu = 1 }, { schedulingGates = { { name = queue.GATE }, other } })
    local output, status = bursar("cleanup")
    assert.equal(0, status)
    assert.contains(output, "removed scheduling gate " .. queue.GATE)
    assert.same({ other }, api.get(pod).spec.schedulingGates)
  end)
end)
