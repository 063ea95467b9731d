-- Tenants that lend each other their guarantees, and a stand-in for the kubelet of their pods.
local api = require("support.api")
local assert = require("luassert")
local cluster = require("support.cluster")
local eventually = require("support.eventually")
local objects = require("support.objects")

local lending = { LABEL = "bursar.dev/preemptible" }

-- Two namespaces with these guarantees of h100, under a budget that waits. All three have the limit. Their pods
-- are preemptible unless `spec`, which adds to the parent's, or a label says otherwise. Returns the two names.
function lending.siblings(limit, first, second, spec)
  local parent = objects.budget(objects.unique("research"), { h100 = limit }, { whenFull = "Wait", preemptible = true })
  for field, value in pairs(spec or {}) do
    parent.spec[field] = value
  end
  local budgets = { api.add(parent) }
  for i, child in ipairs({ { "vision", first }, { "speech", second } }) do
    local guarantee = { parent = parent.metadata.name, guaranteed = { h100 = child[2] } }
    budgets[i + 1] = api.add(objects.budget(cluster.namespace(child[1]), { h100 = limit }, guarantee))
  end
  for _, budget in ipairs(budgets) do
    cluster.observed(budget)
  end
  return budgets[2].metadata.name, budgets[3].metadata.name
end

-- Returns the node's name.
function lending.await_bound(pod)
  return eventually(function()
    return api.get(pod).spec.nodeName or error(pod.metadata.name .. " has no node")
  end)
end

-- A pod that is Running and Ready on the node, which need not exist. `spec` is as for objects.pod.
function lending.run(namespace, name, units, node, spec)
  local pod = objects.pod(namespace, units, spec)
  pod.metadata.name, pod.spec.nodeName = name, node
  return api.set_status(api.add(pod), { phase = "Running", conditions = { { type = "Ready", status = "True" } } })
end

-- A disruption budget that allows nothing, for the pod with this label `app`.
function lending.protect(namespace, app)
  local spec = { minAvailable = 1, selector = { matchLabels = { app = app } } }
  local budget = api.add(api.object("PodDisruptionBudget", namespace, app, { spec = spec }))
  eventually(function()
    assert.equal(1, api.get(budget).status.currentHealthy)
  end)
end

-- The sorted names of the namespace's pods that are terminating.
function lending.evicted(namespace)
  local names = {}
  for _, pod in ipairs(api.list("Pod", namespace)) do
    names[#names + 1] = pod.metadata.deletionTimestamp and pod.metadata.name
  end
  table.sort(names)
  return names
end

function lending.await_evicted(namespace, names)
  eventually(function()
    assert.same(names, lending.evicted(namespace))
  end)
end

-- Waits until exactly these pods are terminating, and removes them as their kubelet would.
function lending.stop_evicted(namespace, names)
  lending.await_evicted(namespace, names)
  for _, name in ipairs(names) do
    api.delete(api.object("Pod", namespace, name))
  end
end

return lending
