-- A site's own rules for requests that would be charged, and who makes them.
-- Budgets are checked whatever this file says.
local admission = {}

local KUBEFLOW_WEB_APP = "system:serviceaccount:kubeflow:jupyter-web-app-service-account"

-- The service accounts of Kubernetes' controllers, in kube-system, without their ending "-controller".
local CONTROLLERS = " cronjob daemon-set deployment job replicaset replication resource-claim statefulset "

-- Parts of the names of operators' service accounts, to which Helm adds its release's name, and the API group of each.
local OPERATORS = {
  ["jobset-controller"] = "jobset.x-k8s.io",
  ["kserve-controller"] = "serving.kserve.io",
  ["kuberay-operator"] = "ray.io",
  ["kubevirt-apiserver"] = "kubevirt.io",
  ["llmisvc-controller"] = "serving.kserve.io",
  ["lws-controller"] = "leaderworkerset.x-k8s.io",
  ["mpi-operator"] = "kubeflow.org",
  ["nim-operator"] = "apps.nvidia.com",
  ["notebook-controller"] = "kubeflow.org",
  ["spark-operator"] = "sparkoperator.k8s.io",
  ["trainer-controller"] = "trainer.kubeflow.org",
  ["training-operator"] = "kubeflow.org",
  ["volcano-controllers"] = "batch.volcano.sh",
}

-- The shipped rule admits everything. Return "warn", text or "refuse", text to object.
---@param _request bursar.Request
---@return bursar.Opinion? opinion
---@return string? text
function admission.review(_request)
  return nil
end

---@param user string
---@return string? namespace
---@return string name
local function service_account(user)
  return user:match("^system:serviceaccount:([^:]+):(.+)$")
end

-- What to put before the names that JupyterHub gives, or nil if this is no hub. Its chart runs the hub beside its
-- users' pods. Any tenant can give a service account the hub's name, so only a hub in settings.jupyterhubs names the
-- cluster's own users.
---@param request bursar.UserRequest
---@return string?
local function jupyterhub_prefix(request)
  local listed = settings.jupyterhubs or {}
  assert(type(listed) == "table", "settings.jupyterhubs must be a list of users")
  for _, user in ipairs(listed) do
    if user == request.user then
      return ""
    end
  end
  local namespace, name = service_account(request.user)
  local is_hub = namespace == request.namespace and (name == "hub" or name:find("jupyterhub.*%-hub$"))
  return is_hub and namespace .. "/" or nil
end

-- The person who asks. A hub is believed only about what it creates, since others may have edited that by an update.
---@param request bursar.UserRequest
---@return string
function admission.user(request)
  local prefix, key
  if request.kind == "Pod" then
    prefix, key = jupyterhub_prefix(request), "hub.jupyter.org/username"
  elseif request.kind == "Notebook" and request.user == KUBEFLOW_WEB_APP and request.cluster_wide then
    prefix, key = "", "notebooks.kubeflow.org/creator"
  end
  local named = prefix and request.operation == "CREATE" and (request.object.metadata.annotations or {})[key]
  return named and named ~= "" and prefix .. named or request.user
end

-- An operator may update an object that a tenant has given some other project's workload as its owner.
---@param request bursar.UserRequest
---@param group string
---@return boolean
local function has_foreign_owner(request, group)
  for _, owner in ipairs(request.operation == "UPDATE" and request.object.metadata.ownerReferences or {}) do
    if owner.controller == true and owner.apiVersion:match("^[^/]*") ~= group then
      return true
    end
  end
  return false
end

-- Whether what this user creates counts for the person of its owner. Anybody can write an owner reference, and give
-- a service account an operator's name, so that one must also have a right that no tenant has.
---@param request bursar.UserRequest
---@return boolean
function admission.is_controller(request)
  local namespace, name = service_account(request.user)
  if namespace ~= "kube-system" and not request.cluster_wide then
    return request.user == "system:kube-controller-manager"
  end
  local controller = namespace == "kube-system" and name:match("^(.+)%-controller$")
  if controller and CONTROLLERS:find(" " .. controller .. " ", 1, true) then
    return true
  end
  for part, group in pairs(OPERATORS) do
    if name:find(part, 1, true) and not has_foreign_owner(request, group) then
      return true
    end
  end
  return false
end

return admission
