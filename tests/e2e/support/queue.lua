-- Pods that wait at bursar's gate.
local api = require("support.api")
local assert = require("luassert")
local eventually = require("support.eventually")
local objects = require("support.objects")

local queue = { GATE = "bursar.dev/budget", WAIT = { whenFull = "Wait" } }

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

return queue
