-- The sandbox's API server, as its admin. Functions take an object, of which most need only what names it.
-- `create`, `dry_run` and `try_patch` return a response to assert on. The others raise an error unless they succeed.
local http = require("support.http")
local shell = require("support.shell")

local api = {}

local SERVER, TOKEN = shell.sandbox_file("server"), shell.sandbox_file("admin.token")

local VERSIONS = {
  CustomResourceDefinition = "apiextensions.k8s.io/v1",
  Deployment = "apps/v1",
  Eviction = "policy/v1",
  FlowSchema = "flowcontrol.apiserver.k8s.io/v1",
  GPUBalance = "bursar.dev/v1alpha1",
  GPUBudget = "bursar.dev/v1alpha1",
  GPUClaim = "gpu.cozystack.io/v1alpha1",
  GPUClass = "gpu.cozystack.io/v1alpha1",
  GPUDevice = "gpu.cozystack.io/v1alpha1",
  GPULedger = "bursar.dev/v1alpha1",
  GPUUsage = "bursar.dev/v1alpha1",
  HelmRelease = "helm.toolkit.fluxcd.io/v2",
  Lease = "coordination.k8s.io/v1",
  MutatingWebhookConfiguration = "admissionregistration.k8s.io/v1",
  PodDisruptionBudget = "policy/v1",
  PriorityClass = "scheduling.k8s.io/v1",
  ReplicaSet = "apps/v1",
  RoleBinding = "rbac.authorization.k8s.io/v1",
  RuntimeClass = "node.k8s.io/v1",
  ValidatingWebhookConfiguration = "admissionregistration.k8s.io/v1",
}

-- An object of that kind and name, with any further fields. Without a name it stands for the collection.
function api.object(kind, namespace, name, fields)
  local object = { apiVersion = VERSIONS[kind] or "v1", kind = kind, metadata = { namespace = namespace, name = name } }
  for key, value in pairs(fields or {}) do
    object[key] = value
  end
  return object
end

local function collection_path(object)
  local namespace, plural = object.metadata.namespace, object.kind:lower():gsub("s$", "se"):gsub("cy$", "cie") .. "s"
  local root = (object.apiVersion == "v1" and "/api/" or "/apis/") .. object.apiVersion
  return root .. (namespace and "/namespaces/" .. namespace or "") .. "/" .. plural
end

local function path(object)
  return collection_path(object) .. (object.metadata.name and "/" .. object.metadata.name or "")
end

local function request(method, where, body)
  return {
    method = method,
    url = SERVER .. where,
    body = body,
    headers = {
      Authorization = "Bearer " .. TOKEN,
      ["Content-Type"] = method == "PATCH" and "application/merge-patch+json" or "application/json",
    },
    options = { cacert = shell.sandbox .. "/ca.crt" },
  }
end

local function must(response)
  if not response.ok then
    error(("the API server answered %d: %s"):format(response.code, response.message), 3)
  end
  return response.body
end

-- The request that creates the object, for support.http and support.traffic.
function api.creation(object, dry_run)
  return request("POST", collection_path(object) .. (dry_run and "?dryRun=All" or ""), object)
end

function api.create(object)
  return http.send(api.creation(object))
end

function api.dry_run(object)
  return http.send(api.creation(object, true))
end

function api.add(object)
  return (must(api.create(object)))
end

-- Starts `count` creates of make(1), make(2) and so on, all at once or `width` at a time. The function that it returns
-- waits for the responses.
function api.burst(count, make, width)
  local requests = {}
  for i = 1, count do
    requests[i] = api.creation(make(i))
  end
  return http.start(requests, width)
end

function api.get(object)
  return (must(http.send(request("GET", path(object)))))
end

-- The response, which is a 404 once the object is gone.
function api.try_get(object)
  return http.send(request("GET", path(object)))
end

function api.list(kind, namespace)
  return api.get(api.object(kind, namespace)).items
end

-- The request for a JSON merge patch, in which json.null removes a field.
function api.patching(object, patch)
  return request("PATCH", path(object), patch)
end

function api.try_patch(object, patch)
  return http.send(api.patching(object, patch))
end

function api.patch(object, patch)
  return (must(api.try_patch(object, patch)))
end

function api.set_status(object, status)
  return (must(http.send(request("PATCH", path(object) .. "/status", { status = status }))))
end

function api.bind(pod, node_name)
  local binding = api.object("Binding", nil, pod.metadata.name, { target = { name = node_name } })
  must(http.send(request("POST", path(pod) .. "/binding", binding)))
end

-- The requests that delete an object and evict a pod, with the object's own grace period unless one is given.
function api.deletion(object, grace_seconds)
  return request("DELETE", path(object) .. (grace_seconds and "?gracePeriodSeconds=" .. grace_seconds or ""))
end

function api.eviction(pod, grace_seconds)
  local options = grace_seconds and { gracePeriodSeconds = grace_seconds }
  local eviction = api.object("Eviction", pod.metadata.namespace, pod.metadata.name, { deleteOptions = options })
  return request("POST", path(pod) .. "/eviction", eviction)
end

-- At once, unless a grace period is given.
function api.delete(object, grace_seconds)
  return (must(http.send(api.deletion(object, grace_seconds or 0))))
end

-- The API server as another user, in at most one group. Every function returns the response.
function api.as(user, group)
  local client = {}
  -- Takes a request such as api.creation makes.
  function client.send(built)
    built.headers["Impersonate-User"], built.headers["Impersonate-Group"] = user, group
    return http.send(built)
  end
  function client.get(object)
    return client.send(request("GET", path(object)))
  end
  function client.create(object)
    return client.send(api.creation(object))
  end
  function client.dry_run(object)
    return client.send(api.creation(object, true))
  end
  function client.patch(object, patch)
    return client.send(api.patching(object, patch))
  end
  function client.set_status(object, status)
    return client.send(request("PATCH", path(object) .. "/status", { status = status }))
  end
  function client.delete(object)
    return client.send(api.deletion(object, 0))
  end
  return client
end

-- The condition of that type, or an empty table.
function api.condition(object, type)
  for _, condition in ipairs(object.status and object.status.conditions or {}) do
    if condition.type == type then
      return condition
    end
  end
  return {}
end

return api
