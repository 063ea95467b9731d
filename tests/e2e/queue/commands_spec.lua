local api = require("support.api")
local cluster = require("support.cluster")
local json = require("dkjson")
local objects = require("support.objects")
local queue = require("support.queue")
local shell = require("support.shell")

local function bursar(...)
  local words = { os.getenv("E2E_BINARY"), ... }
  table.move({ "--kubeconfig", shell.sandbox .. "/kubeconfig" }, 1, 2, #words + 1, words)
  return shell.try(words)
end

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
    assert.contains((bursar("doctor")), "bursar may release pods")
  end)

  it("warn at apply that a workload's pods will wait", function()
    local vision = cluster.tenant("vision", { h100 = 2 }, queue.WAIT)
    local labels = { app = "train" }
    local deployment = api.object("Deployment", vision, "train")
    deployment.spec = {
      replicas = 3,
      selector = { matchLabels = labels },
      template = { metadata = { labels = labels }, spec = objects.pod(vision, 1).spec },
    }
    deployment.spec.template.spec.restartPolicy = nil
    assert.warned(api.create(deployment), "The rest will wait until there is room.")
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
