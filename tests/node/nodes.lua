-- The cluster of tests/node/cluster: pods that really run, and the replicas among them.
local api = require("support.api")
local assert = require("luassert")
local eventually = require("support.eventually")
local install = require("support.life.install")
local objects = require("support.objects")
local shell = require("support.shell")

local nodes = { REGISTRY = "10.77.0.1:5000", NAMESPACE = "bursar-system" }

nodes.PATIENCE = 300 -- Seconds. The nodes are emulated.

function nodes.eventually(check)
  return eventually(check, nodes.PATIENCE)
end

-- A pod of one busybox, which sleeps unless `container` has other `args`. As process 1, sleep ignores SIGTERM.
function nodes.pod(namespace, gpus, container)
  local pod = objects.pod(namespace, gpus, {
    containers = { objects.container(gpus, container) },
    schedulerName = "default-scheduler",
    restartPolicy = "Never",
    terminationGracePeriodSeconds = 1,
  })
  pod.spec.containers[1].image = nodes.REGISTRY .. "/sleep"
  return pod
end

-- Runs one of busybox's commands in the pod. Returns the output and the exit status.
function nodes.exec(pod, ...)
  return shell.kubectl("-n", pod.metadata.namespace, "exec", pod.metadata.name, "--", "/busybox", ...)
end

function nodes.await_phase(pod, phase)
  return nodes.eventually(function()
    local now = api.get(pod)
    assert.equal(phase, now.status.phase)
    return now
  end)
end

function nodes.run(pod)
  return nodes.await_phase(api.add(pod), "Running")
end

-- The kubelet's list of the pods whose containers run, as JSON. The API server may have forgotten some of them.
function nodes.running(node)
  return install.kubectl("get", "--raw", ("/api/v1/nodes/%s/proxy/runningpods/"):format(node))
end

function nodes.add_namespace(name)
  api.add(api.object("Namespace", nil, name))
  nodes.eventually(function()
    api.get(api.object("ServiceAccount", name, "default"))
  end)
  return name
end

-- A new namespace, with a budget of so many GPUs that is in force.
function nodes.add_tenant(stem, gpus)
  local name = nodes.add_namespace(objects.unique(stem))
  local budget = api.add(objects.budget(name, { total = gpus }, { enforcement = "Deny" }))
  nodes.eventually(function()
    assert.equal(budget.metadata.generation, api.get(budget).status.observedGeneration)
  end)
  return name
end

-- Waits for two ready replicas and no other, asserts that they have run on that node without a fault, and returns them.
function nodes.replicas(node)
  local pods = nodes.eventually(function()
    local pods = api.list("Pod", nodes.NAMESPACE)
    assert.equal(2, #pods)
    for _, pod in ipairs(pods) do
      assert.equal("True", api.condition(pod, "Ready").status)
    end
    return pods
  end)
  for _, pod in ipairs(pods) do
    pod.apiVersion, pod.kind = "v1", "Pod"
    local container = pod.status.containerStatuses[1]
    assert.equal(node, pod.spec.nodeName)
    assert.same({}, container.lastState)
    assert.equal(0, container.restartCount)
  end
  return pods
end

return nodes
