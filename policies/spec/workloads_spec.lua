local bursar = require("bursar")

local GPU = "nvidia.com/gpu"
local cluster = bursar.cluster()

local function resources(gpus)
  return { limits = { [GPU] = gpus } }
end

local function pods(gpus, name)
  return { spec = { containers = { { name = name or "main", resources = gpus > 0 and resources(gpus) or nil } } } }
end

local function object(api_version, kind, spec, metadata)
  metadata = metadata or {}
  metadata.name, metadata.uid = metadata.name or "web", metadata.uid or "u"
  return { apiVersion = api_version, kind = kind, metadata = metadata, spec = spec }
end

local function pod(labels, owner, annotations)
  local reference = owner
    and { apiVersion = owner.apiVersion, kind = owner.kind, name = owner.metadata.name, controller = true }
  return { metadata = { labels = labels, annotations = annotations, ownerReferences = reference and { reference } } }
end

-- Each role as NAME=PODSxGPUS, where the pods are its `field`.
local function shape(workload, field)
  local words = {}
  for i, role in ipairs(workload.roles) do
    local gpus = 0
    for _, container in ipairs(role.template.spec.containers) do
      gpus = gpus + (((container.resources or {}).limits or {})[GPU] or 0)
    end
    words[i] = ("%s=%dx%d"):format(role.name, role[field or "count"], gpus)
  end
  return table.concat(words, " ")
end

local function runs(...)
  return shape(cluster:workload(...))
end

local function at_most(...)
  return shape(cluster:workload(...), "maximum")
end

local function gang(...)
  return shape(cluster:gang(...), "minimum")
end

describe("workloads.lua: Kubeflow's training jobs", function()
  local function roles(first)
    return { [first] = { template = pods(1) }, Worker = { replicas = "4", template = pods(2) } }
  end

  it("run all their roles, as one gang", function()
    local prefixes =
      { PyTorchJob = "pytorch", TFJob = "tf", XGBoostJob = "xgb", PaddleJob = "paddle", JAXJob = "jax", MXJob = "mx" }
    for kind, prefix in pairs(prefixes) do
      local job = object("kubeflow.org/v1", kind, { [prefix .. "ReplicaSpecs"] = roles("Master") })
      assert.equal("Master=1x1 Worker=4x2", runs(job))
      assert.equal("Master=1x1 Worker=4x2", gang(pod(nil, job), job))
    end
  end)

  it("start at their minimum if they are elastic", function()
    local ways = { elasticPolicy = { minReplicas = 2 }, runPolicy = { schedulingPolicy = { minAvailable = 3 } } }
    for field, value in pairs(ways) do
      local job = object("kubeflow.org/v1", "PyTorchJob", { pytorchReplicaSpecs = roles("Master"), [field] = value })
      assert.equal("Master=1x1 Worker=2x2", gang(pod(nil, job), job))
    end
  end)

  it("have an MPIJob's launcher in the gang of its workers", function()
    local job = object("kubeflow.org/v2beta1", "MPIJob", { mpiReplicaSpecs = roles("Launcher") })
    local labels =
      { ["training.kubeflow.org/operator-name"] = "mpi-operator", ["training.kubeflow.org/job-name"] = "web" }
    local launcher = pod(labels, object("batch/v1", "Job", nil, { name = "web-launcher" }))
    assert.equal(cluster:gang(pod(nil, job), job).gang, cluster:gang(launcher, job).gang)
    job.spec.mpiReplicaSpecs.Worker.replicas, job.spec.runPolicy = bursar.null, { suspend = true }
    assert.equal("Launcher=1x1 Worker=0x2", runs(job))
    assert.is_true(cluster:workload(job).suspended)
  end)

  it("name a count that is no number", function()
    local job = object("kubeflow.org/v1", "TFJob", { tfReplicaSpecs = { Worker = { replicas = "many" } } })
    assert.error_matches(function()
      cluster:workload(job)
    end, "replicas is not a whole number")
  end)
end)

describe("workloads.lua: a JobSet", function()
  local function job(name, after, status)
    local template = { spec = { parallelism = 3, template = pods(1) } }
    local depends = after and { { name = after, status = status } }
    return { name = name, replicas = 2, template = template, dependsOn = depends }
  end
  local set = object("jobset.x-k8s.io/v1alpha2", "JobSet", {
    replicatedJobs = { job("a"), job("b", "a", "Ready"), job("c", "b", "Complete") },
  })
  local function member(name, attempt)
    return pod({
      ["jobset.sigs.k8s.io/jobset-name"] = "web",
      ["jobset.sigs.k8s.io/replicatedjob-name"] = name,
      ["jobset.sigs.k8s.io/restart-attempt"] = attempt or "0",
    })
  end

  it("is not read if it has too many jobs", function()
    local jobs = {}
    for i = 1, 257 do
      jobs[i] = job("a" .. i)
    end
    assert.error_matches(function()
      cluster:workload(object("jobset.x-k8s.io/v1alpha2", "JobSet", { replicatedJobs = jobs }))
    end, "more than 256 items")
  end)

  it("has a gang for the jobs that run together, in each attempt", function()
    assert.equal("a=6x1 b=6x1 c=0x1", gang(member("a"), set))
    assert.equal("a=0x1 b=0x1 c=6x1", gang(member("c"), set))
    local first = cluster:gang(member("a"), set).gang
    assert.equal(first, cluster:gang(member("b"), set).gang)
    assert.not_equal(first, cluster:gang(member("c"), set).gang)
    assert.not_equal(first, cluster:gang(member("a", "1"), set).gang)
  end)
end)

describe("workloads.lua: a TrainJob", function()
  local API = "trainer.kubeflow.org/v1alpha1"
  local function job(name, is_trainer)
    local labels = is_trainer and { ["trainer.kubeflow.org/trainjob-ancestor-step"] = "trainer" } or nil
    return { name = name, template = { metadata = { labels = labels }, spec = { template = pods(1, "node") } } }
  end
  local function runtime(policy, ...)
    local spec = { mlPolicy = policy, template = { spec = { replicatedJobs = { ... } } } }
    return object(API, "ClusterTrainingRuntime", spec, { name = "torch" })
  end
  local function train(trainer)
    return object(API, "TrainJob", { runtimeRef = { name = "torch" }, trainer = trainer })
  end
  local large = train({ numNodes = 4, resourcesPerNode = resources(8) })

  it("is its runtime, with its own nodes and resources", function()
    local torch = runtime({ numNodes = 2 }, job("node", true))
    assert.equal("node=2x1", runs(train(), torch))
    assert.equal("node=4x8", runs(large, torch))
    local mpi = runtime({ numNodes = 1, mpi = { runLauncherAsNode = true } }, job("launcher", true), job("node"))
    assert.equal("launcher=1x8 node=3x8", runs(large, mpi))
  end)

  it("is counted by its own fields, with a warning, if the runtime is missing", function()
    assert.equal("node=4x8", runs(large))
    assert.matches("ClusterTrainingRuntime torch", cluster:workload(large).warning)
  end)
end)

describe("workloads.lua: a LeaderWorkerSet", function()
  local set = object("leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet", {
    replicas = 3,
    leaderWorkerTemplate = { size = 4, leaderTemplate = pods(1), workerTemplate = pods(2) },
  })
  local function member(name, index)
    local labels = { ["leaderworkerset.sigs.k8s.io/name"] = "web", ["leaderworkerset.sigs.k8s.io/group-index"] = index }
    local made = pod(labels, nil, { ["leaderworkerset.sigs.k8s.io/size"] = "3" })
    made.metadata.name = name
    return made
  end

  it("has a gang for each group, of the size that its pods were given", function()
    assert.equal("leader=3x1 worker=9x2", runs(set))
    assert.equal("leader=1x1 worker=2x2", gang(member("web-1"), set))
    assert.equal(cluster:gang(member("web-1"), set).gang, cluster:gang(member("web-1-2", "1"), set).gang)
    assert.not_equal(cluster:gang(member("web-1"), set).gang, cluster:gang(member("web-2"), set).gang)
  end)
end)

describe("workloads.lua: Ray", function()
  local function spec(autoscaling)
    return {
      enableInTreeAutoscaling = autoscaling,
      headGroupSpec = { template = pods(0) },
      workerGroupSpecs = {
        { groupName = "a", replicas = 3, minReplicas = 2, numOfHosts = 4, template = pods(1) },
        { groupName = "b", replicas = 9, maxReplicas = 5, template = pods(2) },
      },
    }
  end

  it("starts at its minimum only with an autoscaler", function()
    local fixed, elastic = object("ray.io/v1", "RayCluster", spec()), object("ray.io/v1", "RayCluster", spec(true))
    assert.equal("head=1x0 a=12x1 b=5x2", runs(elastic))
    assert.equal("head=1x0 a=12x1 b=5x2", gang(pod(nil, fixed), fixed))
    assert.equal("head=1x0 a=8x1 b=0x2", gang(pod({ ["ray.io/group"] = "a" }, elastic), elastic))
    assert.is_nil(cluster:gang(pod({ ["ray.io/group"] = "b" }, elastic), elastic))
  end)

  it("has a RayJob's submitter in the gang of its cluster", function()
    local origin = { ["ray.io/originated-from-crd"] = "RayJob", ["ray.io/originated-from-cr-name"] = "web" }
    local job = object("ray.io/v1", "RayJob", { rayClusterSpec = spec(), submitterPodTemplate = pods(1) })
    job.status = { rayClusterName = "web-abcde" }
    local made = object("ray.io/v1", "RayCluster", spec(), { name = "web-abcde", uid = "c", labels = origin })
    assert.equal("head=1x0 a=12x1 b=5x2 submitter=1x1", gang(pod(nil, made), made, job))
    assert.equal(cluster:gang(pod(nil, made), made, job).gang, cluster:gang(pod(origin), made, job).gang)
    job.spec.submissionMode = "HTTPMode"
    assert.equal("head=1x0 a=12x1 b=5x2", runs(job))
  end)
end)

describe("workloads.lua: serving", function()
  local function service(predictor, metadata)
    return object("serving.kserve.io/v1beta1", "InferenceService", { predictor = predictor }, metadata)
  end

  it("counts an InferenceService with its runtime, up to its maximum", function()
    local runtime = object("serving.kserve.io/v1alpha1", "ClusterServingRuntime", pods(2, "kserve-container").spec)
    assert.equal("predictor=3x2", at_most(service({ maxReplicas = 3, model = { runtime = "web" } }), runtime))
    assert.equal("predictor=1x4", runs(service({ model = { runtime = "web", resources = resources(4) } }), runtime))
    assert.matches("runtime web", cluster:workload(service({ model = { runtime = "web" } })).warning)
  end)

  it("spreads one over nodes as KServe does", function()
    local predictor =
      { model = { storageUri = "pvc://m" }, workerSpec = { pipelineParallelSize = 2, tensorParallelSize = 4 } }
    assert.equal("predictor=1x1 predictor-worker=7x1", runs(service(predictor)))
    local mp = { annotations = { ["multinode/executor-backend"] = "mp" } }
    assert.equal("predictor=1x4 predictor-worker=1x4", runs(service(predictor, mp)))
    predictor.workerSpec.containers = pods(3, "worker-container").spec.containers
    assert.equal("predictor=1x2 predictor-worker=2x3", runs(service(predictor)))
  end)

  it("counts an LLMInferenceService with its configs, workers and prefill", function()
    local config = object("serving.kserve.io/v1alpha2", "LLMInferenceServiceConfig", { template = pods(8).spec })
    local llm = object("serving.kserve.io/v1alpha1", "LLMInferenceService", {
      baseRefs = { { name = "web" } },
      replicas = 2,
      parallelism = { data = 32, dataLocal = 8 },
      worker = pods(8).spec,
      prefill = { scaling = { maxReplicas = 5 }, template = pods(1).spec },
    })
    assert.equal("main-leader=2x8 main-worker=6x8 prefill-leader=5x1", at_most(llm, config))
  end)

  it("counts a NIMService, unless its operator chooses the GPUs", function()
    local function nim(spec)
      return object("apps.nvidia.com/v1alpha1", "NIMService", spec)
    end
    local scale = { enabled = true, hpa = { minReplicas = 1, maxReplicas = 3 } }
    assert.equal("leader=3x2", at_most(nim({ resources = resources(2), scale = scale })))
    assert.equal("leader=1x8 worker=1x8", runs(nim({ multiNode = { parallelism = { pipeline = 2, tensor = 8 } } })))
    assert.matches("chooses GPUs", cluster:workload(nim({ replicas = 1 })).warning)
  end)
end)

describe("workloads.lua: other kinds", function()
  it("counts a Notebook, a SparkApplication and Volcano's Job, none of which is a gang", function()
    local spark = {
      executor = { instances = 2, gpu = { name = GPU, quantity = 2 } },
      dynamicAllocation = { enabled = true, maxExecutors = 6 },
    }
    local tasks = { { name = "a", replicas = 3, template = pods(1) } }
    for expected, each in pairs({
      ["=1x1"] = object("kubeflow.org/v1", "Notebook", { template = pods(1) }),
      ["driver=1x0 executor=6x2"] = object("sparkoperator.k8s.io/v1beta2", "SparkApplication", spark),
      ["a=3x1"] = object("batch.volcano.sh/v1alpha1", "Job", { tasks = tasks }),
    }) do
      assert.equal(expected, at_most(each))
      assert.is_nil(cluster:gang(pod(nil, each), each))
    end
  end)

  it("reads a SparkApplication's settings as Spark and its operator do", function()
    local function application(conf, spec)
      spec = spec or {}
      conf["spark.executor.resource.gpu.vendor"], conf["spark.executor.resource.gpu.amount"] = "nvidia.com", "2"
      spec.sparkConf = conf
      return object("sparkoperator.k8s.io/v1beta2", "SparkApplication", spec)
    end
    local dynamic = { ["spark.dynamicAllocation.enabled"] = "True", ["spark.dynamicAllocation.maxExecutors"] = "9" }
    assert.equal("driver=1x0 executor=9x2", at_most(application(dynamic, { dynamicAllocation = { maxExecutors = 3 } })))
    assert.equal(
      "driver=1x0 executor=3x2",
      at_most(application(dynamic, { dynamicAllocation = { enabled = true, maxExecutors = 3 } }))
    )
    assert.matches(
      "no maxExecutors",
      cluster:workload(application({}, { dynamicAllocation = { enabled = true } })).warning
    )
    assert.is_true(cluster:workload(application({}, { suspend = true })).suspended)

    local placed = cluster:workload(application({
      ["spark.kubernetes.node.selector.zone"] = "a",
      ["spark.kubernetes.node.selector.gpu"] = "none",
      ["spark.kubernetes.executor.node.selector.gpu"] = "h100",
      ["spark.executor.resource.mig-1g.vendor"] = "example.com",
      ["spark.executor.resource.mig-1g.amount"] = "1",
    }))
    local driver, executor = placed.roles[1].template.spec, placed.roles[2].template.spec
    assert.same({ zone = "a", gpu = "none" }, driver.nodeSelector)
    assert.same({ zone = "a", gpu = "h100" }, executor.nodeSelector)
    assert.same({ [GPU] = 2, ["example.com/mig-1g"] = 1 }, executor.containers[1].resources.limits)
  end)

  it("takes the size of a PodGroup, or of Kueue's pod group", function()
    local own = object("scheduling.k8s.io/v1beta1", "PodGroup", { schedulingPolicy = { gang = { minCount = 3 } } })
    assert.equal(3, cluster:gang({ spec = { schedulingGroup = { podGroupName = "web" } } }, own).size)
    local plugin = object("scheduling.x-k8s.io/v1alpha1", "PodGroup", { minMember = 4 })
    assert.equal(4, cluster:gang(pod({ ["scheduling.x-k8s.io/pod-group"] = "web" }), plugin).size)
    local amounts = { [GPU] = "8", ["requests." .. GPU] = "8", ["count/pods"] = "5" }
    local volcano = object("scheduling.volcano.sh/v1beta1", "PodGroup", { minMember = 5, minResources = amounts })
    local found = cluster:gang(pod(nil, nil, { ["scheduling.k8s.io/group-name"] = "web" }), volcano)
    assert.same({ 5, { [GPU] = "8" } }, { found.size, found.resources })
    local count = { ["kueue.x-k8s.io/pod-group-total-count"] = "6" }
    assert.equal(6, cluster:gang(pod({ ["kueue.x-k8s.io/pod-group-name"] = "web" }, nil, count)).size)
  end)
end)

describe("a policy's own workloads.lua", function()
  local function with(fields)
    local text = 'return { ["Sim.example.com"] = { resource = "sims", versions = { "v1" },\n' .. fields .. " } }"
    return bursar.cluster({ files = { ["workloads.lua"] = text } })
  end

  it("does not load with a kind of the wrong shape", function()
    for fields, expected in pairs({
      ["role = function() end"] = 'workloads.lua:1: Sim.example.com: a kind has no field "role"',
      ["roles = {}"] = "workloads.lua:2: Sim.example.com: roles must be a function",
      ['versions = { "example.com/v1" }'] = "without the group",
    }) do
      assert.matches(expected, select(2, pcall(with, fields)), 1, true)
    end
    assert.error_matches(function()
      bursar.cluster({ files = { ["workload.lua"] = "return {}" } })
    end, "did you mean workloads.lua?", 1, true)
  end)

  it("says what is wrong with a result", function()
    for body, expected in pairs({
      ["return"] = "workloads.lua:2: roles must return a list",
      ["return { { replicas = 2 } }"] = 'a role has no field "replicas"',
      ["local t = {} t[1] = t return t"] = "contains itself",
      ["context.get('Other.example.com', 'a')"] = "has no kind Other.example.com",
      ["for i = 1, 99 do context.get('Sim.example.com', 'a' .. i) end"] = "no more than 16 objects",
      ["while true do end"] = "ms of CPU time",
    }) do
      local own = with("roles = function(_, context) " .. body .. " end")
      assert.matches(expected, select(2, pcall(own.workload, own, object("example.com/v1", "Sim"))), 1, true)
    end
  end)

  it("stays a plain module if another file requires it", function()
    local files = {
      ["workloads.lua"] = "return { banned = 'no' }",
      ["admission.lua"] = "local w = require('workloads') return { review = function() return 'refuse', w.banned end }",
    }
    local own = bursar.cluster({ files = files }):class("h100", GPU):tenant("a")
    assert.refused(own:submit(bursar.pod("a", { [GPU] = 1 })), "no")
  end)
end)
