-- `check` and `why` on the kinds of workloads.lua.
local cli = require("support.cli")

local GPU = "nvidia.com/gpu"

local function object(api_version, kind, name, spec, namespace)
  local metadata = { name = name, namespace = namespace or "vision" }
  return { apiVersion = api_version, kind = kind, metadata = metadata, spec = spec }
end

local function pods(gpus, image)
  local container = { name = "node", image = image or "a", resources = { limits = { [GPU] = gpus } } }
  return { spec = { containers = { container } } }
end

local function budget(name, limit, parent)
  local spec = { limits = { [GPU] = limit }, parent = parent }
  return { apiVersion = "bursar.dev/v1alpha1", kind = "GPUBudget", metadata = { name = name }, spec = spec }
end

-- Adds running pods of one GPU that the owner controls.
local function run(objects, count, owner)
  local name = owner.metadata.name
  for i = 1, count do
    local pod = object("v1", "Pod", name .. "-worker-" .. i, pods(1).spec, owner.metadata.namespace)
    pod.metadata.ownerReferences =
      { { apiVersion = owner.apiVersion, kind = owner.kind, name = name, controller = true } }
    pod.metadata.uid, pod.spec.nodeName, pod.status = pod.metadata.name, "a", { phase = "Running" }
    table.insert(objects, pod)
  end
  return objects
end

local function torch(name, workers, namespace)
  local roles = { Master = { template = pods(1) }, Worker = { replicas = workers, template = pods(1) } }
  return object("kubeflow.org/v1", "PyTorchJob", name, { pytorchReplicaSpecs = roles }, namespace)
end

local function autoscaler(most)
  local target = { apiVersion = "apps/v1", kind = "Deployment", name = "web" }
  return object("autoscaling/v2", "HorizontalPodAutoscaler", "scaler", { maxReplicas = most, scaleTargetRef = target })
end

local web = object("apps/v1", "Deployment", "web", { replicas = 1, template = pods(1) })

describe("bursar check", function()
  local function verdicts(manifests, cluster, ...)
    local from = cli.file({ budget("vision", 4), table.unpack(cluster or {}) })
    local lines = {}
    for i, item in ipairs(cli.json({ "check", "-f", cli.file(manifests), "--from", from, ... }).items) do
      lines[i] = ("%s %s %d/%d"):format(item.name, item.verdict, item.fit, item.count)
    end
    return table.concat(lines, ", ")
  end

  local function ray(workers, image)
    local group = { groupName = "gpu", replicas = workers, template = pods(1, image) }
    local head = { template = { spec = { containers = { { name = "head" } } } } }
    return { headGroupSpec = head, workerGroupSpecs = { group } }
  end

  it("counts a RayJob's submitter", function()
    local job = object("ray.io/v1", "RayJob", "job", { rayClusterSpec = ray(4) })
    assert.equal("job admitted 4/4", verdicts({ job }))
    job.spec.submitterPodTemplate = pods(1)
    assert.equal("job refused 4/5", verdicts({ job }))
  end)

  it("counts both clusters of a RayService that changes, but not of one that scales", function()
    local function service(config, strategy)
      return object("ray.io/v1", "RayService", "llm", { rayClusterConfig = config, upgradeStrategy = strategy })
    end
    local cluster = run({ service(ray(3)) }, 3, object("ray.io/v1", "RayCluster", "llm-x7k2p"))
    assert.equal("llm admitted 3/3", verdicts({ service(ray(3)) }, cluster))
    assert.equal("llm admitted 4/4", verdicts({ service(ray(4)) }, cluster))
    assert.equal("llm refused 1/3", verdicts({ service(ray(3, "b")) }, cluster))
    assert.equal("llm admitted 3/3", verdicts({ service(ray(3, "b"), { type = "None" }) }, cluster))
  end)

  it("finds a TrainJob's runtime among later manifests, or in the cluster", function()
    local labels = { ["trainer.kubeflow.org/trainjob-ancestor-step"] = "trainer" }
    local node = { name = "node", template = { metadata = { labels = labels }, spec = { template = pods(2) } } }
    local spec = { mlPolicy = { numNodes = 3 }, template = { spec = { replicatedJobs = { node } } } }
    local runtime = object("trainer.kubeflow.org/v1alpha1", "ClusterTrainingRuntime", "torch", spec)
    runtime.metadata.namespace = nil
    local job = object("trainer.kubeflow.org/v1alpha1", "TrainJob", "job", { runtimeRef = { name = "torch" } })
    assert.equal("job refused 2/3", verdicts({ job, runtime }))
    assert.equal("job refused 2/3", verdicts({ job }, { runtime }))
    assert.equal("job warned 0/0", verdicts({ job }))
  end)

  it("judges an autoscaler's target at its maximum", function()
    assert.equal("web admitted 4/4", verdicts({ autoscaler(4), web }))
    assert.equal("web refused 4/6", verdicts({ web, autoscaler(6) }))
    assert.equal("web refused 4/6", verdicts({ autoscaler(6) }, { web }))
    assert.equal("web admitted 1/1", verdicts({ web, autoscaler(6) }, nil, "--skip", "HorizontalPodAutoscaler"))
  end)

  it("knows the kinds of the policy", function()
    local simulation =
      object("example.com/v1", "Simulation", "tide", { coordinator = pods(1), worker = pods(1), workers = 4 })
    assert.equal("tide unknown 0/0", verdicts({ simulation }))
    assert.equal("tide refused 4/5", verdicts({ simulation }, nil, "--policy", "policies/examples/own-kind"))
  end)
end)

describe("bursar why", function()
  local function why(what, cluster)
    return (cli.json({ "why", what, "-n", "vision", "--from", cli.file(cluster) }))
  end

  it("tries the roles together", function()
    assert.is_true(why("pytorchjob/a", { budget("vision", 4), torch("a", 3) }).ok)
    local answer = why("PyTorchJob.kubeflow.org/a", run({ budget("vision", 4), torch("a", 5) }, 2, torch("a")))
    assert.equal("OverBudget", answer.reason)
    assert.equal("2 of 6 pods exist", answer.chain[1].state)
    assert.matches("^Raise nvidia.com/gpu of tenant vision from 4 to 6", answer.help[1])
    local unequal = torch("a", 3)
    unequal.spec.pytorchReplicaSpecs.Master.template = pods(2)
    assert.equal("OverBudget", why("pytorchjobs/a", { budget("vision", 4), unequal }).reason)
  end)

  it("tells Volcano's Job from Kubernetes'", function()
    local tasks = { { name = "a", replicas = 5, template = pods(1) } }
    local cluster = {
      budget("vision", 4),
      object("batch.volcano.sh/v1alpha1", "Job", "a", { tasks = tasks }),
      object("batch/v1", "Job", "a", { template = pods(1) }),
    }
    assert.is_true(why("job/a", cluster).ok)
    assert.equal("OverBudget", why("vcjob/a", cluster).reason)
    assert.equal("OverBudget", why("job.batch.volcano.sh/a", cluster).reason)
  end)

  it("tries an autoscaler's maximum", function()
    assert.is_true(why("hpa/scaler", { budget("vision", 4), web, autoscaler(4) }).ok)
    assert.equal("OverBudget", why("hpa/scaler", { budget("vision", 4), web, autoscaler(5) }).reason)
    assert.equal("Missing", why("hpa/scaler", { budget("vision", 4), autoscaler(5) }).reason)
  end)

  it("finds two gangs that block each other", function()
    local function halves(ours, theirs)
      local cluster = { budget("lab", 4), budget("vision", 9, "lab"), budget("speech", 9, "lab"), ours, theirs }
      return why("pytorchjob/a", run(run(cluster, 2, ours), 2, theirs))
    end
    for _, namespace in ipairs({ "vision", "speech" }) do
      local answer = halves(torch("a", 3), torch("b", 2, namespace))
      assert.equal("Deadlock", answer.reason)
      local other = ("PyTorchJob %s/b has 2 of the 3 pods that it needs"):format(namespace)
      assert.matches("PyTorchJob vision/a has 2 of the 4 pods that it needs, and " .. other, answer.message, 1, true)
    end
    assert.equal("OverBudget", halves(torch("a", 3), torch("b", 1)).reason, "the other is whole, and will end")
    assert.equal("OverBudget", halves(torch("a", 4), torch("b", 3)).reason, "ours would not fit alone")
  end)
end)
