-- Workloads for kube-controller-manager, each of whose controllers has five workers that all namespaces share.
local api = require("support.api")
local assert = require("luassert")
local cluster = require("support.cluster")
local eventually = require("support.eventually")
local http = require("support.http")
local objects = require("support.objects")

local controllers = {}

local VERSIONS = { Deployment = "apps/v1", StatefulSet = "apps/v1", Job = "batch/v1" }

-- A Job, Deployment or StatefulSet that wants one pod, or so many at once.
function controllers.workload(kind, namespace, units, pods)
  local object = objects.deployment(namespace, pods or 1, units)
  object.apiVersion, object.kind, object.metadata.name = VERSIONS[kind], kind, objects.unique("work")
  object.spec.selector.matchLabels.app = object.metadata.name
  object.spec.podManagementPolicy = kind == "StatefulSet" and pods and "Parallel" or nil
  if kind == "Job" then
    object.spec = { template = object.spec.template, parallelism = pods, completions = pods }
    object.spec.template.spec.restartPolicy = "Never"
  end
  return object
end

-- Each wants one pod with one GPU. Returns the name of the first.
function controllers.add_with_gpus(kind, namespace, count)
  local responses = api.burst(count, function()
    return controllers.workload(kind, namespace, 1)
  end, 8)()
  assert.same({ [201] = count }, http.tally(responses))
  return responses[1].body.metadata.name
end

function controllers.delete_all(namespace)
  for kind, version in pairs(VERSIONS) do
    api.delete(api.object(kind, namespace, nil, { apiVersion = version }))
  end
  api.delete(api.object("ReplicaSet", namespace, nil, { apiVersion = "apps/v1" })) -- Or it would outlive the spec.
end

-- Waits until so many objects of the kind have an Event with the text. A controller records a failure only once its
-- call has returned, and so has given the worker back.
function controllers.await_told(namespace, kind, text, count)
  eventually(function()
    local told, owners = 0, {}
    for _, event in ipairs(api.list("Event", namespace)) do
      local owner = event.involvedObject
      if owner.kind == kind and not owners[owner.name] and event.message:find(text, 1, true) then
        told, owners[owner.name] = told + 1, true
      end
    end
    assert(told >= count, ("%d of %d %ss were told %q"):format(told, count, kind, text))
  end)
end

function controllers.assert_plain_pods_start(kinds)
  local plain = cluster.namespace("plain")
  for _, kind in ipairs(kinds) do
    api.add(controllers.workload(kind, plain, { cpu = 1 }))
  end
  eventually(function()
    assert.equal(#kinds, #api.list("Pod", plain))
  end)
  controllers.delete_all(plain)
end

-- In the way that client-go does not repeat inside the call.
function controllers.assert_turned_away(response, text)
  assert.answered(429, response, text)
  assert.is_nil(response.headers["retry-after"])
end

return controllers
