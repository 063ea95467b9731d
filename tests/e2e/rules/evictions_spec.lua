local api = require("support.api")
local cluster = require("support.cluster")
local eventually = require("support.eventually")
local objects = require("support.objects")
local shell = require("support.shell")

describe("the chart's disruption budget", function()
  after_each(cluster.reset)

  it("lets a drain evict an unready replica only while the other is ready", function()
    local namespace = cluster.namespace("drained")
    local shipped = api.object("PodDisruptionBudget", "bursar-system", "bursar", { apiVersion = "policy/v1" })
    local spec = api.get(shipped).spec
    local budget = api.add(api.object(shipped.kind, namespace, "bursar", { apiVersion = "policy/v1", spec = spec }))
    local deployment = objects.deployment(namespace, 2, {})
    deployment.spec.selector, deployment.spec.template.metadata.labels = spec.selector, spec.selector.matchLabels
    api.add(deployment)
    local pods = eventually(function()
      local pods = api.list("Pod", namespace)
      assert.equal(2, #pods)
      for i, pod in ipairs(pods) do
        pods[i] = api.object("Pod", namespace, pod.metadata.name)
      end
      return pods
    end)

    local function evict_second_while_first_is(ready, healthy)
      api.set_status(pods[1], { phase = "Running", conditions = { { type = "Ready", status = ready } } })
      eventually(function()
        local status = api.get(budget).status
        assert.same({ 2, healthy }, { status.expectedPods, status.currentHealthy })
      end)
      local name = pods[2].metadata.name
      local eviction = ('{"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "%s"}}'):format(name)
      local path = ("/api/v1/namespaces/%s/pods/%s/eviction"):format(namespace, name)
      return shell.kubectl("create", "--raw", path, "--filename", shell.scratch(eviction))
    end

    api.set_status(pods[2], { phase = "Running", conditions = { { type = "Ready", status = "False" } } })
    assert.contains((evict_second_while_first_is("False", 0)), "would violate the pod's disruption budget")
    shell.must(evict_second_while_first_is("True", 1))
    api.delete(deployment)
  end)
end)
