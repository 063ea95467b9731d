-- Pods that wait at bursar's gate.
local api = require("support.api")
local assert = require("luassert")
local cluster = require("support.cluster")
local eventually = require("support.eventually")
local json = require("support.json")
local objects = require("support.objects")
local replicas = require("support.replicas")
local shell = require("support.shell")

local queue = { GATE = "bursar.dev/budget", ROOM = "bursar.dev/room", WAIT = { whenFull = "Wait" } }

function queue.is_gated(pod)
  for _, gate in ipairs(pod.spec.schedulingGates or {}) do
    if gate.name == queue.GATE then
      return true
    end
  end
  return false
end

-- The names of the namespace's pods that are past the gate and have not finished, sorted.
function queue.released(namespace)
  local names = {}
  for _, pod in ipairs(api.list("Pod", namespace)) do
    if not queue.is_gated(pod) and pod.status.phase ~= "Failed" and pod.status.phase ~= "Succeeded" then
      table.insert(names, pod.metadata.name)
    end
  end
  table.sort(names)
  return names
end

-- Waits until exactly these pods are released, or with a number so many.
function queue.await_released(namespace, want, seconds)
  eventually(function()
    local names = queue.released(namespace)
    assert.same(want, type(want) == "number" and #names or names)
  end, seconds)
end

-- A pod of a gang. `spec` is as for objects.pod.
function queue.member(namespace, units, gang, size, spec)
  local pod = objects.pod(namespace, units, spec)
  pod.metadata.annotations = { ["bursar.dev/gang"] = gang, ["bursar.dev/gang-size"] = tostring(size) }
  return pod
end

-- Makes one gang of the pods of a workload.
function queue.gang(workload)
  local spec = workload.spec
  local member = queue.member(nil, 0, workload.metadata.name, spec.parallelism or spec.replicas)
  spec.template.metadata.annotations = member.metadata.annotations
  return workload
end

-- A node that the scheduler uses. The API server taints a new one until it is known to be ready.
function queue.node(name, units)
  return api.patch(cluster.node(name, units), { spec = { taints = json.null } })
end

-- Two tenants that do not wait, under a limit of 64. In the first, a ResourceQuota refuses every pod that asks for CPU.
function queue.siblings_with_quota()
  local parent = { parent = cluster.budget(objects.unique("lab"), { h100 = 64 }).metadata.name }
  local broken, sibling = cluster.tenant("broken", nil, parent), cluster.tenant("sibling", nil, parent)
  api.add(api.object("ResourceQuota", broken, "no-cpu", { spec = { hard = { cpu = "0" } } }))
  eventually(function()
    assert.refused(cluster.ask(broken, { cpu = 1 }), "exceeded quota: no-cpu")
  end)
  return broken, sibling
end

local function select_for_gate(selector)
  local patch = json.encode({ webhooks = { { name = "queue.bursar.dev", objectSelector = selector } } })
  shell.must(shell.kubectl("patch", "mutatingwebhookconfiguration/bursar", "--patch", patch))
  eventually(function()
    local before = replicas.total("bursar_reviews_total", { route = "/gate-pod" })
    cluster.ask("default", 1)
    assert.equal(selector == json.null, replicas.total("bursar_reviews_total", { route = "/gate-pod" }) > before)
  end)
end

-- No pod comes to the webhook that gates until `restore_gate`. It is called first and fails open, so a spec that
-- freezes or kills a replica would otherwise catch no review that takes a hold.
function queue.skip_gate()
  select_for_gate({ matchLabels = { absent = "true" } })
end

function queue.restore_gate()
  replicas.start()
  select_for_gate(json.null)
end

return queue
