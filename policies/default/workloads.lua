-- The kinds of other projects that run pods: what they run, and which of their pods start together.
local NVIDIA = "nvidia.com/gpu"
local MOST = 2147483647
local LONGEST_LIST = 256 -- A tenant writes these objects, and must not make their reading slow.

---@type table<string, bursar.Kind>
local kinds = {}

-- The value at a path, or nil if any step of it is absent or null.
---@param value any
---@param ... string|integer
---@return any
local function at(value, ...)
  for i = 1, select("#", ...) do
    if type(value) ~= "table" then
      return nil
    end
    value = value[select(i, ...)]
  end
  if value ~= json.null then
    return value
  end
end

---@param value any
---@param ... string
---@return table
local function list(value, ...)
  value = at(value, ...)
  value = type(value) == "table" and value or {}
  return #value <= LONGEST_LIST and value or error(("it has a list of more than %d items"):format(LONGEST_LIST))
end

-- A count, written as a number or as digits. With no default, an absent one is nil.
---@param object table?
---@param field string
---@param default integer?
---@return integer
local function whole(object, field, default)
  local value = at(object, field)
  if value == nil then
    return default --[[@as integer]]
  end
  local number = math.tointeger(tonumber(value))
  return number and number >= 0 and number <= MOST and number
    or error(("%s is not a whole number from 0 to %d"):format(field, MOST))
end

---@param object table?
---@param key string
---@return string?
local function label(object, key)
  return at(object, "metadata", "labels", key)
end

---@param object table?
---@param key string
---@return string?
local function annotation(object, key)
  return at(object, "metadata", "annotations", key)
end

---@param object table?
---@return string
local function name_of(object)
  return at(object, "metadata", "name") or ""
end

---@param items table[]
---@param name string?
---@return table? item
---@return integer? index
local function named(items, name)
  for index, item in ipairs(items) do
    if at(item, "name") == name then
      return item, index
    end
  end
end

-- Kubernetes' strategic merge: maps by key, lists of named items by name, and anything else is replaced.
---@param base any
---@param over any
---@return any
local function merge(base, over)
  base, over = at(base), at(over)
  if over == nil then
    return base
  elseif type(base) ~= "table" or type(over) ~= "table" or (over[1] and not at(over, 1, "name")) then
    return over
  end
  local merged = {}
  for key, value in pairs(base) do
    merged[key] = value
  end
  for key, value in pairs(over) do
    if type(key) == "number" then
      key = select(2, named(merged, at(value, "name"))) or #merged + 1
    end
    merged[key] = merge(merged[key], value)
  end
  return merged
end

-- The first resource of a container that is not one of Kubernetes' own, and how much of it.
---@param container table?
---@return string? resource
---@return integer? amount
local function device_of(container)
  for _, side in ipairs({ "limits", "requests" }) do
    for resource, amount in pairs(list(container, "resources", side)) do
      if resource:find("/", 1, true) and not resource:find("^rdma/") then
        return resource, math.tointeger(tonumber(amount))
      end
    end
  end
end

-- A pod template from fields that an operator copies to its pods.
---@param from table?
---@param containers table[]
---@return table
local function template_of(from, containers)
  local spec = { containers = {} }
  for field in ("nodeSelector affinity tolerations runtimeClassName priorityClassName resourceClaims"):gmatch("%S+") do
    spec[field] = at(from, field)
  end
  for i, container in ipairs(containers) do
    spec.containers[i] = { name = at(container, "name"), image = "none", resources = at(container, "resources") }
  end
  return { spec = spec }
end

---@param template table
---@param container string
---@param resource string
---@param amount integer
---@return table
local function with_devices(template, container, resource, amount)
  local resources = { limits = { [resource] = amount }, requests = { [resource] = amount } }
  return merge(template, { spec = { containers = { { name = container, resources = resources } } } })
end

---@param children string[]
---@param name string
---@param ... string patterns, in which %s is the name
---@return string[]
local function add_children(children, name, ...)
  for _, pattern in ipairs({ ... }) do
    children[#children + 1] = pattern:format(name)
  end
  return children
end

local function add_deployment(children, name)
  return add_children(children, name, "Deployment/%s", "Pod/%s-*-*")
end

local function add_leader_worker_set(children, name)
  return add_children(
    children,
    name,
    "StatefulSet/%s",
    "StatefulSet/%s-#",
    "LeaderWorkerSet/%s",
    "Pod/%s-#",
    "Pod/%s-#-#"
  )
end

-- Kubeflow's training jobs. Each has one map from a role to its pods.

---@param field string
---@return bursar.Roles
local function training_roles(field)
  return function(job)
    local roles, children, others, worker = {}, {}, 0, nil
    for name, spec in pairs(list(job, "spec", field)) do
      local count = whole(spec, "replicas", field == "mpiReplicaSpecs" and name == "Worker" and 0 or 1)
      roles[#roles + 1] = { name = name, count = count, template = at(spec, "template") }
      add_children(children, name_of(job) .. "-" .. name:lower(), "Pod/%s-*")
      if name == "Worker" then
        worker = roles[#roles]
      else
        others = others + count
      end
    end
    if worker then
      local elastic = at(job, "spec", "elasticPolicy")
      local available = whole(at(job, "spec", "runPolicy", "schedulingPolicy"), "minAvailable")
      worker.minimum = whole(elastic, "minReplicas") or (available and math.max(0, available - others))
    end
    if field == "mpiReplicaSpecs" then
      add_children(children, name_of(job), "Job/%s-launcher")
    end
    return roles, { children = children, suspended = at(job, "spec", "runPolicy", "suspend") == true }
  end
end

for kind, prefix in pairs({
  JAXJob = "jax",
  MXJob = "mx",
  PaddleJob = "paddle",
  PyTorchJob = "pytorch",
  TFJob = "tf",
  XGBoostJob = "xgb",
}) do
  kinds[kind .. ".kubeflow.org"] = {
    resource = kind:lower() .. "s",
    versions = { "v1" },
    roles = training_roles(prefix .. "ReplicaSpecs"),
    gang = true,
  }
end

-- The launcher of v2beta1 belongs to a Job, so only its labels lead to the MPIJob.
kinds["MPIJob.kubeflow.org"] = {
  resource = "mpijobs",
  versions = { "v2beta1", "v1" },
  roles = training_roles("mpiReplicaSpecs"),
  gang = function(pod)
    local owner = at(pod, "metadata", "ownerReferences", 1)
    if at(owner, "kind") == "MPIJob" then
      return { name = owner.name, uid = owner.uid }
    end
    return label(pod, "training.kubeflow.org/operator-name") == "mpi-operator"
      and { name = label(pod, "training.kubeflow.org/job-name") }
  end,
}

kinds["Notebook.kubeflow.org"] = {
  resource = "notebooks",
  versions = { "v1" },
  roles = function(notebook)
    return { { count = 1, template = at(notebook, "spec", "template") } }, {
      children = add_children({}, name_of(notebook), "StatefulSet/%s", "Pod/%s-#"),
      suspended = annotation(notebook, "kubeflow-resource-stopped") ~= nil,
    }
  end,
}

-- JobSet, and TrainJob, which makes one.

local JOB_SET = "jobset.sigs.k8s.io/"

-- A job's stage is how many completions in a row it waits for. Each stage of each attempt is a gang of its own.
---@param set table
---@param context bursar.KindContext
local function job_set_roles(set, context)
  local roles, children, stages = {}, {}, {}
  for _, job in ipairs(list(set, "spec", "replicatedJobs")) do
    local name, spec = at(job, "name") or "", at(job, "template", "spec")
    local at_once = math.min(whole(spec, "parallelism", 1), whole(spec, "completions", MOST))
    stages[name] = 0
    for _, dependency in ipairs(list(job, "dependsOn")) do
      local earlier = named(roles, at(dependency, "name"))
      local ends = at(dependency, "status") == "Complete"
      if earlier then
        stages[name] = math.max(stages[name], stages[earlier.name] + (ends and 1 or 0))
        earlier.ends_before = earlier.ends_before or (ends and name or nil)
      end
    end
    roles[#roles + 1] = {
      name = name,
      count = math.min(whole(job, "replicas", 1) * at_once, MOST),
      template = at(spec, "template"),
      shared_claims = at(spec, "scheduling", "resourceClaims"),
    }
    local pods = at(spec, "completionMode") == "NonIndexed" and "Pod/%s-#-*" or "Pod/%s-#-#-*"
    add_children(children, name_of(set) .. "-" .. name, "Job/%s-#", pods)
  end
  local stage = stages[label(context.pod, JOB_SET .. "replicatedjob-name")] or 0
  for _, role in ipairs(roles) do
    role.minimum = stages[role.name] == stage and role.count or 0
  end
  local attempt = label(context.pod, JOB_SET .. "restart-attempt") or "0"
  return roles, { children = children, part = attempt .. "/" .. stage }
end

kinds["JobSet.jobset.x-k8s.io"] = {
  resource = "jobsets",
  versions = { "v1alpha2" },
  roles = job_set_roles,
  gang = function(pod)
    return { name = label(pod, JOB_SET .. "jobset-name"), uid = label(pod, JOB_SET .. "jobset-uid") }
  end,
}

kinds["TrainingRuntime.trainer.kubeflow.org"] = { resource = "trainingruntimes", versions = { "v1alpha1" } }
kinds["ClusterTrainingRuntime.trainer.kubeflow.org"] =
  { resource = "clustertrainingruntimes", versions = { "v1alpha1" }, cluster_scoped = true }

local ANCESTOR = "trainer.kubeflow.org/trainjob-ancestor-step"

-- What stands in for a runtime that cannot be read.
local PLAIN_RUNTIME = {
  template = {
    spec = {
      replicatedJobs = {
        {
          name = "node",
          template = {
            metadata = { labels = { [ANCESTOR] = "trainer" } },
            spec = { template = template_of(nil, { { name = "node" } }) },
          },
        },
      },
    },
  },
}

-- Its pods find their gang through its JobSet.
kinds["TrainJob.trainer.kubeflow.org"] = {
  resource = "trainjobs",
  versions = { "v1alpha1" },
  roles = function(job, context)
    local reference, trainer = at(job, "spec", "runtimeRef"), at(job, "spec", "trainer")
    local kind, name = at(reference, "kind") or "ClusterTrainingRuntime", at(reference, "name") or ""
    local found = at(context.get(kind .. ".trainer.kubeflow.org", name), "spec")
    local runtime = found or PLAIN_RUNTIME
    for _, patch in ipairs(found and list(job, "spec", "runtimePatches") or {}) do
      runtime = merge(runtime, at(patch, "trainingRuntimeSpec"))
    end
    local mpi, asked = at(runtime, "mlPolicy", "mpi"), whole(trainer, "numNodes")
    local launcher_is_node = at(mpi, "runLauncherAsNode") == true
    local resources = at(trainer, "resourcesPerNode")
    local jobs = {}
    for i, each in ipairs(list(runtime, "template", "spec", "replicatedJobs")) do
      local is_trainer, is_node = label(at(each, "template"), ANCESTOR) == "trainer", at(each, "name") == "node"
      local count = is_trainer and whole(at(runtime, "mlPolicy"), "numNodes") or nil
      if asked and mpi and is_node then
        count = launcher_is_node and math.max(asked - 1, 1) or asked
      elseif asked and not mpi and is_trainer then
        count = asked
      end
      local spec = { parallelism = count, completions = count }
      local has_node = named(list(each, "template", "spec", "template", "spec", "containers"), "node")
      if resources and has_node and (is_trainer or (launcher_is_node and is_node)) then
        spec.template = { spec = { containers = { { name = "node", resources = resources } } } }
      end
      jobs[i] = merge(each, { replicas = is_trainer and 1 or nil, template = { spec = spec } })
    end
    local roles, about = job_set_roles({ metadata = job.metadata, spec = { replicatedJobs = jobs } }, context)
    add_children(about.children, name_of(job), "JobSet/%s")
    about.warning = not found and ("any GPUs of %s %s are not counted, as it was not found"):format(kind, name) or nil
    return roles, about
  end,
}

-- LeaderWorkerSet. Each group is a gang.

local LWS = "leaderworkerset.sigs.k8s.io/"

---@param roles bursar.Role[]
---@param prefix string
---@param groups { count: integer, maximum: integer?, size: integer, leader: table?, worker: table? }
---@return bursar.Role[]
local function add_groups(roles, prefix, groups)
  local function add(name, each, template)
    roles[#roles + 1] = {
      name = prefix .. name,
      count = math.min(groups.count * each, MOST),
      minimum = each,
      maximum = groups.maximum and math.min(groups.maximum * each, MOST),
      template = template,
    }
  end
  add("leader", 1, groups.leader or groups.worker)
  if groups.size > 1 then
    add("worker", groups.size - 1, groups.worker)
  end
  return roles
end

kinds["LeaderWorkerSet.leaderworkerset.x-k8s.io"] = {
  resource = "leaderworkersets",
  short_name = "lws",
  versions = { "v1" },
  roles = function(set, context)
    local group, pod = at(set, "spec", "leaderWorkerTemplate"), context.pod
    local roles = add_groups({}, "", {
      count = whole(at(set, "spec"), "replicas", 1),
      size = whole(at(pod, "metadata", "annotations"), LWS .. "size") or whole(group, "size", 1),
      leader = at(group, "leaderTemplate"),
      worker = at(group, "workerTemplate"),
    })
    for _, role in ipairs(pod and roles or {}) do
      role.count = role.minimum
    end
    -- A leader gets its group's index from another webhook, which may come after bursar's. Its name ends with it.
    local index = label(pod, LWS .. "group-index") or name_of(pod):match("%d+$") or ""
    return roles,
      {
        children = add_leader_worker_set({}, name_of(set)),
        part = index .. "/" .. (label(pod, LWS .. "template-revision-hash") or ""),
      }
  end,
  gang = function(pod)
    return { name = label(pod, LWS .. "name") }
  end,
}

-- KubeRay.

local RAY_ORIGIN = "ray.io/originated-from-"

---@param spec table? a RayCluster's
---@param cluster string its name, or a pattern for that
---@return bursar.Role[] roles
---@return string[] children
local function ray_roles(spec, cluster)
  local roles = { { name = "head", count = 1, template = at(spec, "headGroupSpec", "template") } }
  local children = add_children({}, cluster, "RayCluster/%s", "Pod/%s-head-*")
  for _, group in ipairs(list(spec, "workerGroupSpecs")) do
    local name, least = at(group, "groupName") or "", whole(group, "minReplicas", 0)
    local hosts = at(group, "suspend") == true and 0 or whole(group, "numOfHosts", 1)
    local replicas = math.min(math.max(least, whole(group, "replicas", 0)), whole(group, "maxReplicas", MOST))
    roles[#roles + 1] = {
      name = name,
      count = math.min(replicas * hosts, MOST),
      minimum = at(spec, "enableInTreeAutoscaling") == true and math.min(least * hosts, MOST) or nil,
      template = at(group, "template"),
    }
    add_children(children, cluster .. "-" .. name, "Pod/%s-worker-*")
  end
  return roles, children
end

-- The same for a RayJob or a RayService. Older releases put "-raycluster" in the name of its cluster.
local function ray_roles_below(spec, owner)
  local roles, children = ray_roles(spec, name_of(owner) .. "-*")
  local _, older = ray_roles(spec, name_of(owner) .. "-raycluster-*")
  return roles, table.move(older, 1, #older, #children + 1, children)
end

---@param roles bursar.Role[]
---@param job table?
local function add_submitter(roles, job)
  local template = at(job, "spec", "submitterPodTemplate")
  if template and (at(job, "spec", "submissionMode") or "K8sJobMode") == "K8sJobMode" then
    roles[#roles + 1] = { name = "submitter", count = 1, template = template }
  end
end

kinds["RayCluster.ray.io"] = {
  resource = "rayclusters",
  versions = { "v1" },
  roles = function(cluster, context)
    local roles, children = ray_roles(at(cluster, "spec"), name_of(cluster))
    local own = named(roles, label(context.pod, "ray.io/group"))
    if context.pod and label(cluster, RAY_ORIGIN .. "crd") == "RayJob" then
      add_submitter(roles, context.get("RayJob.ray.io", label(cluster, RAY_ORIGIN .. "cr-name") or ""))
    end
    return roles, { children = children, alone = own ~= nil and own.minimum == 0 }
  end,
  gang = true,
}

kinds["RayJob.ray.io"] = {
  resource = "rayjobs",
  versions = { "v1" },
  roles = function(job, context)
    local roles, children, spec = {}, {}, at(job, "spec", "rayClusterSpec")
    local borrows = not spec and at(job, "spec", "clusterSelector") ~= nil
    if not borrows then
      roles, children = ray_roles_below(spec, job)
    end
    add_submitter(roles, job)
    local cluster = context.pod and spec and at(job, "status", "rayClusterName")
    return roles,
      {
        children = add_children(children, name_of(job), "Job/%s", "Pod/%s-*"),
        suspended = #roles == 0,
        gang_of = cluster and context.get("RayCluster.ray.io", cluster) or nil,
      }
  end,
  gang = function(pod) -- Only the submitter leads here. It joins the gang of the cluster.
    return label(pod, RAY_ORIGIN .. "crd") == "RayJob" and { name = label(pod, RAY_ORIGIN .. "cr-name") }
  end,
}

local RAY_SCALING = { replicas = true, minReplicas = true, maxReplicas = true, scaleStrategy = true }

-- Whether KubeRay can make the change in place: to the numbers of workers, or by adding groups.
---@param new any
---@param old any
---@param key string|integer?
---@return boolean
local function ray_keeps_cluster(new, old, key)
  if type(new) ~= "table" or new == json.null then
    return at(new) == nil or RAY_SCALING[key] or tostring(new) == tostring(old)
  end
  for inner, value in pairs(new) do
    local is_added = key == "workerGroupSpecs" and at(old, inner) == nil
    if not (is_added or RAY_SCALING[inner] or ray_keeps_cluster(value, at(old, inner), inner)) then
      return false
    end
  end
  return #new >= #list(old)
end

kinds["RayService.ray.io"] = {
  resource = "rayservices",
  versions = { "v1" },
  roles = function(service, context)
    local spec, old = at(service, "spec", "rayClusterConfig"), at(context.old, "spec", "rayClusterConfig")
    local roles, children = ray_roles_below(spec, service)
    local function has(status)
      return (at(service, "status", status, "rayClusterName") or "") ~= ""
    end
    for _, role in ipairs(has("activeServiceStatus") and has("pendingServiceStatus") and roles or {}) do
      role.count = math.min(2 * role.count, MOST)
    end
    local replaces = old ~= nil and at(service, "spec", "upgradeStrategy", "type") ~= "None"
    return roles, { children = children, beside_old = replaces and not ray_keeps_cluster(spec, old) }
  end,
}

-- KServe.

kinds["ServingRuntime.serving.kserve.io"] = { resource = "servingruntimes", versions = { "v1alpha1" } }
kinds["ClusterServingRuntime.serving.kserve.io"] =
  { resource = "clusterservingruntimes", versions = { "v1alpha1" }, cluster_scoped = true }
kinds["LLMInferenceServiceConfig.serving.kserve.io"] =
  { resource = "llminferenceserviceconfigs", versions = { "v1alpha2", "v1alpha1" } }

local KSERVE_STOP = "serving.kserve.io/stop"
local SERVER, WORKER = "kserve-container", "worker-container"
local FRAMEWORKS = "model sklearn xgboost tensorflow pytorch triton onnx huggingface pmml lightgbm paddle art"

-- How KServe spreads a model over a head and workers.
---@param sizes table a workerSpec
---@param backend string?
---@param head integer the GPUs that the head asks for, or 0
---@param worker integer the same for a worker
---@return integer workers
---@return integer head
---@return integer worker
local function spread(sizes, backend, head, worker)
  local pipeline, tensor = whole(sizes, "pipelineParallelSize", 1), whole(sizes, "tensorParallelSize", 1)
  local total = pipeline * tensor
  if backend == "mp" then
    return math.max(pipeline - 1, 0), tensor, tensor
  elseif worker == 0 then
    return math.max(total - math.max(head, 1), 0), math.max(head, 1), 1
  end
  local workers = head >= total and 0 or math.floor(math.max(total - 1, 0) / worker)
  return workers, (workers == 0 or head == 0) and total - workers * worker or head, worker
end

---@param roles bursar.Role[]
---@param about bursar.About
---@param service table
---@param name string
---@param component table
---@param context bursar.KindContext
local function add_component(roles, about, service, name, component, context)
  local wanted = at(component, "model", "runtime")
  local runtime = wanted
    and (
      context.get("ServingRuntime.serving.kserve.io", wanted)
      or context.get("ClusterServingRuntime.serving.kserve.io", wanted)
    )
  local spec = merge(at(runtime, "spec"), component)
  for framework in FRAMEWORKS:gmatch("%S+") do
    if at(component, framework) then
      spec = merge(spec, { containers = { { name = SERVER, resources = at(component, framework, "resources") } } })
    end
  end
  local resource, asked = device_of(named(list(spec, "containers"), SERVER))
  if wanted and not runtime and not resource then
    about.warning = ("any GPUs of its runtime %s are not counted, as that was not found"):format(wanted)
  end
  local role = {
    name = name,
    count = whole(component, "minReplicas", 1),
    maximum = math.max(whole(component, "maxReplicas", 1), 1),
    template = template_of(spec, list(spec, "containers")),
  }
  roles[#roles + 1] = role
  add_deployment(about.children, name_of(service) .. "-" .. name)
  for _, field in ipairs({ "latestCreatedRevision", "latestReadyRevision" }) do -- Under Knative.
    local revision = at(context.old or service, "status", "components", name, field)
    if revision then
      add_deployment(about.children, revision .. "-deployment")
    end
  end
  if at(component, "workerSpec") then
    local sizes = spec.workerSpec
    local worker_resource, worker_asked = device_of(named(list(sizes, "containers"), WORKER))
    local backend = annotation(service, "multinode/executor-backend")
      or annotation(runtime, "multinode/executor-backend")
    local workers, of_head, of_worker = spread(sizes, backend, asked or 0, worker_asked or 0)
    local template = template_of(sizes, merge({ { name = WORKER } }, at(sizes, "containers")))
    resource = resource or worker_resource or NVIDIA
    role.template = with_devices(role.template, SERVER, resource, of_head)
    roles[#roles + 1] =
      { name = name .. "-worker", count = workers, template = with_devices(template, WORKER, resource, of_worker) }
    add_deployment(about.children, name_of(service) .. "-" .. name .. "-worker")
  end
end

kinds["InferenceService.serving.kserve.io"] = {
  resource = "inferenceservices",
  short_name = "isvc",
  versions = { "v1beta1" },
  roles = function(service, context)
    local roles, about = {}, { children = {}, suspended = annotation(service, KSERVE_STOP) == "true" }
    local function add(name, component)
      if component then
        local own = name == "predictor" and at(component, "name")
        add_component(roles, about, service, own and own .. "-" .. name or name, component, context)
      end
    end
    for _, name in ipairs({ "predictor", "transformer", "explainer" }) do
      add(name, at(service, "spec", name))
    end
    for _, canary in ipairs(list(service, "spec", "canary")) do
      add("predictor", at(canary, "predictor"))
    end
    return roles, about
  end,
}

---@param parallelism table?
---@return integer
local function llm_group_size(parallelism)
  local data, each = whole(parallelism, "data", 0), whole(parallelism, "dataLocal", 0)
  return math.max(1, data + each > 0 and math.floor(data / math.max(each, 1)) or whole(parallelism, "pipeline", 1))
end

-- With a `worker` it makes a LeaderWorkerSet, through which its pods find their gangs.
kinds["LLMInferenceService.serving.kserve.io"] = {
  resource = "llminferenceservices",
  short_name = "llmisvc",
  versions = { "v1alpha2", "v1alpha1" },
  roles = function(service, context)
    local roles, about = {}, { children = {}, suspended = annotation(service, KSERVE_STOP) == "true" }
    local spec
    for _, reference in ipairs(list(service, "spec", "baseRefs")) do
      local name = at(reference, "name") or ""
      local config = context.get("LLMInferenceServiceConfig.serving.kserve.io", name)
      spec = merge(spec, at(config, "spec"))
      if not config then
        about.warning = ("any GPUs of LLMInferenceServiceConfig %s are not counted, as it was not found"):format(name)
      end
    end
    spec = merge(spec, at(service, "spec"))
    local function template(pod)
      return template_of(pod, merge({ { name = "main" } }, at(pod, "containers")))
    end
    local function add(part, name)
      local scaling, worker = at(part, "scaling"), at(part, "worker")
      add_groups(roles, name .. "-", {
        count = whole(scaling, "minReplicas") or whole(part, "replicas", 1),
        maximum = whole(scaling, "maxReplicas"),
        size = worker and llm_group_size(at(part, "parallelism")) or 1,
        leader = template(at(part, "template") or worker),
        worker = template(worker),
      })
    end
    for _, suffix in ipairs({ "", "-prefill" }) do
      add_deployment(about.children, name_of(service) .. "-kserve" .. suffix)
      add_leader_worker_set(about.children, name_of(service) .. "-kserve-mn" .. suffix)
    end
    add(spec, "main")
    if at(spec, "prefill") then
      add(spec.prefill, "prefill")
    end
    return roles, about
  end,
}

-- NVIDIA's NIM operator.

kinds["NIMService.apps.nvidia.com"] = {
  resource = "nimservices",
  versions = { "v1alpha1" },
  roles = function(service)
    local spec, name = at(service, "spec"), name_of(service)
    local about = { children = add_leader_worker_set(add_deployment({}, name), name .. "-lws") }
    add_children(add_deployment(about.children, name .. "-predictor"), name, "InferenceService/%s")
    local template = template_of(spec, { { name = "nim", resources = at(spec, "resources") } })
    local claims, parallelism = list(spec, "draResources"), at(spec, "multiNode", "parallelism")
    for i, claim in ipairs(claims) do
      local entry = { name = "claim-" .. i }
      entry.resourceClaimName = at(claim, "resourceClaimName")
      entry.resourceClaimTemplateName = at(claim, "resourceClaimTemplateName")
      if at(claim, "claimCreationSpec") then
        about.unknown = "its operator makes a ResourceClaim from a claimCreationSpec"
      else
        template = merge(template, { spec = { resourceClaims = { entry } } })
      end
    end
    if #claims == 0 and not (at(spec, "resources", "limits", NVIDIA) or at(spec, "resources", "requests", NVIDIA)) then
      template = with_devices(template, "nim", NVIDIA, whole(parallelism, "tensor", 1))
      about.unknown = not parallelism and "it names no GPUs, so its operator chooses GPUs for it" or nil
    end
    local scale = at(spec, "scale", "enabled") == true and at(spec, "scale", "hpa") or nil
    local groups = {
      count = whole(scale, "minReplicas") or whole(spec, "replicas", 1),
      maximum = whole(scale, "maxReplicas"),
      size = whole(parallelism, "pipeline", 1),
      worker = template,
    }
    return add_groups({}, "", groups), about
  end,
}

-- Kubeflow's Spark operator. Executors come one by one, so they are no gang.

-- What follows the prefix in the keys that have it, with their values.
---@param conf table
---@param prefix string
---@return table<string, any>
local function spark_settings(conf, prefix)
  local found = {}
  for key, value in pairs(conf) do
    if type(key) == "string" and key:sub(1, #prefix) == prefix then
      found[key:sub(#prefix + 1)] = value
    end
  end
  return found
end

-- Spark applies its settings to the role's template, and the operator's webhook then applies the role's other fields.
---@param spec table?
---@param name "driver"|"executor"
---@return table template
---@return boolean has_devices
local function spark_template(spec, name)
  local role, conf, container = at(spec, name), list(spec, "sparkConf"), "spark-kubernetes-" .. name
  local own = at(role, "template", "spec")
  local containers = #list(own, "containers") > 0 and own.containers or { { name = container } }
  local selector = merge(spark_settings(conf, "spark.kubernetes.node.selector."), at(spec, "nodeSelector"))
  selector = merge(selector, spark_settings(conf, "spark.kubernetes." .. name .. ".node.selector."))
  local placement = merge(merge(own, { nodeSelector = next(selector) and selector or nil }), role)
  local template = template_of(placement, merge(containers, at(role, "sidecars")))
  container = named(containers, container) and container or at(containers, 1, "name")
  local function add(resource, amount)
    template = resource and amount > 0 and with_devices(template, container, resource, amount) or template
  end
  local resources = spark_settings(conf, "spark." .. name .. ".resource.")
  for key, vendor in pairs(resources) do
    local resource = key:match("^([^.]+)%.vendor$")
    if resource then
      add(vendor .. "/" .. resource, whole(resources, resource .. ".amount", 0))
    end
  end
  add(at(role, "gpu", "name"), whole(at(role, "gpu"), "quantity", 0))
  return template, device_of((named(template.spec.containers, container))) ~= nil
end

kinds["SparkApplication.sparkoperator.k8s.io"] = {
  resource = "sparkapplications",
  short_name = "sparkapp",
  versions = { "v1beta2" },
  roles = function(application)
    local spec, state = at(application, "spec"), at(application, "status", "applicationState", "state")
    local conf = list(spec, "sparkConf")
    local driver = at(spec, "driver", "podName") or at(conf, "spark.kubernetes.driver.pod.name")
    local about = {
      children = { "Pod/" .. (driver or name_of(application) .. "-driver") },
      suspended = at(spec, "suspend") == true or state == "COMPLETED" or state == "FAILED",
    }
    local instances = whole(at(spec, "executor"), "instances") or whole(conf, "spark.executor.instances")
    local template, has_devices = spark_template(spec, "executor")
    local executors = { name = "executor", count = instances or 1, template = template }
    local dynamic = spark_settings(conf, "spark.dynamicAllocation.")
    if at(spec, "dynamicAllocation", "enabled") == true then
      dynamic = merge(dynamic, spec.dynamicAllocation)
    end
    if tostring(dynamic.enabled):lower() == "true" then
      local least = math.max(whole(dynamic, "initialExecutors", 0), whole(dynamic, "minExecutors", 0))
      executors.count, executors.maximum = math.max(instances or 0, least), whole(dynamic, "maxExecutors", 1)
      if has_devices and not at(dynamic, "maxExecutors") then
        about.warning = "it has no maxExecutors, so Spark may ask for any number of executors"
      end
    end
    return { { name = "driver", count = 1, template = (spark_template(spec, "driver")) }, executors }, about
  end,
}

-- Volcano's Job. Its pods find their gang through the PodGroup that it makes.

local VOLCANO_ENDINGS = { Aborted = true, Completed = true, Failed = true, Terminated = true }

kinds["Job.batch.volcano.sh"] = {
  resource = "jobs",
  short_name = "vcjob",
  versions = { "v1alpha1" },
  roles = function(job)
    local roles, children = {}, {}
    for i, task in ipairs(list(job, "spec", "tasks")) do
      local name = at(task, "name") or ("default%d"):format(i - 1)
      roles[i] = { name = name, count = whole(task, "replicas", 0), template = at(task, "template") }
      add_children(children, name_of(job) .. "-" .. name, "Pod/%s-#")
    end
    return roles, { children = children, suspended = VOLCANO_ENDINGS[at(job, "status", "state", "phase")] }
  end,
}

-- Groups of pods that something else makes. Their counts include pods without GPUs.

-- Volcano also lists each amount as a ResourceQuota would name it.
---@param group table
local function pod_group_roles(group)
  local resources = {}
  for resource, amount in pairs(list(group, "spec", "minResources")) do
    if not (resource:find("^requests%.") or resource:find("^limits%.") or resource:find("^count/")) then
      resources[resource] = amount
    end
  end
  return {}, { size = whole(at(group, "spec"), "minMember", 0), resources = resources }
end

kinds["PodGroup.scheduling.k8s.io"] = {
  resource = "podgroups",
  versions = { "v1beta1", "v1alpha3", "v1alpha2" },
  pod_group = true,
  roles = function(group)
    return {}, { size = whole(at(group, "spec", "schedulingPolicy", "gang"), "minCount", 0) }
  end,
  gang = function(pod)
    return { name = at(pod, "spec", "schedulingGroup", "podGroupName") }
  end,
}

kinds["PodGroup.scheduling.x-k8s.io"] = {
  resource = "podgroups",
  versions = { "v1alpha1" },
  pod_group = true,
  roles = pod_group_roles,
  gang = function(pod)
    return { name = label(pod, "scheduling.x-k8s.io/pod-group") }
  end,
}

kinds["PodGroup.scheduling.volcano.sh"] = {
  resource = "podgroups",
  versions = { "v1beta1" },
  pod_group = true,
  roles = pod_group_roles,
  gang = function(pod)
    return {
      name = annotation(pod, "scheduling.k8s.io/group-name") or annotation(pod, "scheduling.volcano.sh/group-name"),
    }
  end,
}

-- Kueue's pods carry their group's size, so there is nothing to read.
kinds["Workload.kueue.x-k8s.io"] = {
  resource = "workloads",
  versions = { "v1beta2", "v1beta1" },
  pod_group = true,
  gang = function(pod)
    local key = "kueue.x-k8s.io/pod-group-name"
    local name = label(pod, key) or annotation(pod, key)
    local annotations = at(pod, "metadata", "annotations")
    return name and { name = name, size = whole(annotations, "kueue.x-k8s.io/pod-group-total-count", 0) }
  end,
}

return kinds
