-- A site's own rules for requests that would be charged, and who makes them.
-- Budgets are checked whatever this file says.
local admission = {}

local KUBEFLOW_WEB_APP = "system:serviceaccount:kubeflow:jupyter-web-app-service-account"

-- The service accounts of Kubernetes' controllers, in kube-system, without their ending "-controller".
local CONTROLLERS = " cronjob daemon-set deployment job replicaset replication resource-claim statefulset "

-- Parts of the names of operators' service accounts. Helm adds its release's name to them.
local OPERATORS = "jobset-controller kserve-controller kuberay-operator kubevirt-apiserver llmisvc-controller "
  .. "lws-controller mpi-operator nim-operator notebook-controller spark-operator trainer-controller "
  .. "training-operator volcano-controllers"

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

-- JupyterHub's chart runs the hub beside its users' pods. settings.jupyterhubs lists the hubs' users instead.
---@param request bursar.UserRequest
---@return boolean
local function is_jupyterhub(request)
  if settings.jupyterhubs then
    assert(type(settings.jupyterhubs) == "table", "settings.jupyterhubs must be a list of users")
    for _, user in ipairs(settings.jupyterhubs) do
      if user == request.user then
        return true
      end
    end
    return false
  end
  local namespace, name = service_account(request.user)
  return namespace == request.namespace and (name == "hub" or name:find("jupyterhub.*%-hub$") ~= nil)
end

-- The person who asks. A hub is believed only about what it creates, since others may have edited that by an update.
---@param request bursar.UserRequest
---@return string
function admission.user(request)
  local key = request.kind == "Pod" and is_jupyterhub(request) and "hub.jupyter.org/username"
    or request.kind == "Notebook" and request.user == KUBEFLOW_WEB_APP and "notebooks.kubeflow.org/creator"
  local named = key and request.operation == "CREATE" and (request.object.metadata.annotations or {})[key]
  return named ~= "" and named or request.user
end

-- Whether what this user creates counts for the person of its owner. Anybody can write an owner reference, so this
-- is never true of a service account of the namespace itself.
---@param request bursar.UserRequest
---@return boolean
function admission.is_controller(request)
  local namespace, name = service_account(request.user)
  if not namespace or namespace == request.namespace then
    return request.user == "system:kube-controller-manager"
  end
  local controller = namespace == "kube-system" and name:match("^(.+)%-controller$")
  if controller and CONTROLLERS:find(" " .. controller .. " ", 1, true) then
    return true
  end
  for part in OPERATORS:gmatch("%S+") do
    if name:find(part, 1, true) then
      return true
    end
  end
  return false
end

return admission
