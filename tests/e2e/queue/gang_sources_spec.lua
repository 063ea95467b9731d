-- Gangs that bursar finds from a pod's owner. The spec plays each operator, and labels pods as that does.
local api = require("support.api")
local cluster = require("support.cluster")
local dra = require("support.dra")
local eventually = require("support.eventually")
local json = require("support.json")
local objects = require("support.objects")
local policy = require("support.policy")
local queue = require("support.queue")
local shell = require("support.shell")

local GPU, LWS, JOB_SET = objects.GPU, "leaderworkerset.sigs.k8s.io/", "jobset.sigs.k8s.io/"

local VERSIONS = {
  PyTorchJob = "kubeflow.org/v1",
  MPIJob = "kubeflow.org/v1", -- Not the version that bursar asks for first.
  JobSet = "jobset.x-k8s.io/v1alpha2",
  LeaderWorkerSet = "leaderworkerset.x-k8s.io/v1",
  RayCluster = "ray.io/v1",
  RayJob = "ray.io/v1",
  PodGroup = "scheduling.volcano.sh/v1beta1",
  Simulation = "example.com/v1",
}

local function definitions()
  local items = {}
  for kind, api_version in pairs(VERSIONS) do
    local group, version = api_version:match("(.*)/(.*)")
    local schema = { openAPIV3Schema = { type = "object", ["x-kubernetes-preserve-unknown-fields"] = true } }
    local spec = {
      group = group,
      scope = "Namespaced",
      names = { kind = kind, plural = kind:lower() .. "s" },
      versions = { { name = version, served = true, storage = true, schema = schema } },
    }
    table.insert(items, api.object("CustomResourceDefinition", nil, spec.names.plural .. "." .. group, { spec = spec }))
  end
  return shell.scratch(json.encode({ apiVersion = "v1", kind = "List", items = items }))
end

local function template(units)
  return { spec = { containers = { units > 0 and objects.container(units) or { name = "main", image = "none" } } } }
end

local function declared(pod)
  local annotations = pod.metadata.annotations or {}
  return {
    size = annotations["bursar.dev/gang-size"],
    roles = annotations["bursar.dev/gang-roles"],
    at_most = annotations["bursar.dev/gang-size-at-most"],
  }
end

local function gang_of(pod)
  return assert(pod.metadata.annotations["bursar.dev/gang"])
end

describe("the gang of a new pod", function()
  local file, namespace

  setup(function()
    file = definitions()
    shell.must(shell.kubectl("create", "--filename", file))
    shell.must(shell.kubectl("wait", "--for=condition=Established", "--filename", file))
  end)
  teardown(function()
    shell.kubectl("delete", "--filename", file)
  end)
  before_each(function()
    cluster.class("h100")
    namespace = cluster.tenant("vision", { h100 = 8 }, queue.WAIT)
  end)
  after_each(cluster.reset)

  local function manifest(kind, name, spec)
    return api.object(kind, namespace, name, { apiVersion = VERSIONS[kind], spec = spec })
  end

  local function owner(...)
    return api.add(manifest(...))
  end

  local function pod(name, units, controller, labels, annotations)
    local made = objects.pod(namespace, units, { name = name, labels = labels })
    made.metadata.annotations = annotations
    if controller then
      local reference = { apiVersion = controller.apiVersion, kind = controller.kind, controller = true }
      reference.name, reference.uid = controller.metadata.name, controller.metadata.uid
      made.metadata.ownerReferences = { reference }
    end
    return made
  end

  local function torch(name, workers, more)
    local spec = more or {}
    spec.pytorchReplicaSpecs =
      { Master = { template = template(1) }, Worker = { replicas = workers, template = template(1) } }
    return "PyTorchJob", name, spec
  end

  local function reads(resource)
    local total = 0
    for labels, count in
      shell.must(shell.kubectl("get", "--raw", "/metrics")):gmatch("\napiserver_request_total(%b{}) (%d+)")
    do
      local counts = labels:find('resource="' .. resource .. '"', 1, true) and labels:find('verb="GET"', 1, true)
      total = total + (counts and tonumber(count) or 0)
    end
    return total
  end

  it("is its PyTorchJob, so that of two jobs that do not both fit, one starts whole", function()
    local a, b = owner(torch("a", 5)), owner(torch("b", 5))
    local of_a = { api.add(pod("a-0", 1, a)) }
    assert.same({ size = "6" }, declared(of_a[1]))
    queue.await_released(namespace, { "a-0" })
    for i = 0, 5 do
      api.add(pod("b-" .. i, 1, b))
      of_a[i + 1] = of_a[i + 1] or api.add(pod("a-" .. i, 1, a))
    end
    cluster.await_event(namespace, "Pod", "of 6 pods, waits for 6 of h100")
    queue.await_released(namespace, { "a-0", "a-1", "a-2", "a-3", "a-4", "a-5" })
    for _, each in ipairs(of_a) do
      api.delete(each)
    end
    queue.await_released(namespace, { "b-0", "b-1", "b-2", "b-3", "b-4", "b-5" })
  end)

  it("keeps the room of a LeaderWorkerSet's workers, which are made only once their leader is Ready", function()
    local group = { size = 4, leaderTemplate = template(1), workerTemplate = template(2) }
    owner("LeaderWorkerSet", "llm", { replicas = 2, startupPolicy = "LeaderReady", leaderWorkerTemplate = group })
    local function member(name, units, index)
      local labels =
        { [LWS .. "name"] = "llm", [LWS .. "template-revision-hash"] = "7d9f", [LWS .. "group-index"] = index }
      return api.add(pod(name, units, nil, labels, { [LWS .. "size"] = "4" }))
    end
    local leader = member("llm-0", 1)
    assert.same({ size = "4", roles = ("1 %s=1 | 3 %s=2"):format(GPU, GPU) }, declared(leader))
    queue.await_released(namespace, { "llm-0" })
    local second, other = member("llm-1", 1), api.add(pod("other", 2))
    assert.not_equal(gang_of(leader), gang_of(second))
    cluster.await_reason(other, "Waiting")
    assert.same({ "llm-0" }, queue.released(namespace))
    api.set_status(leader, { phase = "Running", conditions = { { type = "Ready", status = "True" } } })
    for i = 1, 3 do
      assert.equal(gang_of(leader), gang_of(member("llm-0-" .. i, 2, "0")))
    end
    queue.await_released(namespace, { "llm-0", "llm-0-1", "llm-0-2", "llm-0-3" })
    cluster.await_used(namespace, { h100 = "7" })
  end)

  it("is its JobSet's, for the pods that the Job controller makes", function()
    local job = { parallelism = 2, completions = 2, template = template(1) }
    job.template.spec.restartPolicy, job.template.spec.schedulerName = "Never", "none"
    local set = owner("JobSet", "set", { replicatedJobs = { { name = "a", replicas = 3, template = { spec = job } } } })
    local labels = { [JOB_SET .. "jobset-name"] = "set", [JOB_SET .. "jobset-uid"] = set.metadata.uid }
    labels[JOB_SET .. "replicatedjob-name"], labels[JOB_SET .. "restart-attempt"] = "a", "0"
    job.template.metadata = { labels = labels }
    finally(function()
      shell.kubectl("delete", "jobs", "--all", "--namespace", namespace)
    end)
    for i = 0, 2 do
      api.add(api.object("Job", namespace, "set-a-" .. i, { apiVersion = "batch/v1", spec = job }))
    end
    queue.await_released(namespace, 6)
    local pods = api.list("Pod", namespace)
    for _, each in ipairs(pods) do
      assert.same({ gang_of(pods[1]), "6" }, { gang_of(each), declared(each).size })
    end
  end)

  it("counts elastic roles at their minimum, and roles without GPUs as nothing", function()
    local elastic = owner(torch("elastic", 7, { elasticPolicy = { minReplicas = 2 } }))
    assert.same({ size = "3" }, declared(api.add(pod("e", 1, elastic))))
    local roles = { Launcher = { template = template(0) }, Worker = { replicas = 2, template = template(1) } }
    assert.same({ size = "2" }, declared(api.add(pod("m", 1, owner("MPIJob", "mpi", { mpiReplicaSpecs = roles })))))
  end)

  it("prices a role's ResourceClaims with it", function()
    finally(dra.reset)
    local claims = api.add(dra.template(namespace, dra.request("gpu.nvidia.com", 2)))
    local workers = { spec = dra.pod(namespace, { claims }).spec }
    local roles = { Master = { template = template(1) }, Worker = { replicas = 3, template = workers } }
    local master = pod("master", 1, owner("PyTorchJob", "a", { pytorchReplicaSpecs = roles }))
    eventually(function()
      assert.matches(
        "^1 nvidia.com/gpu=1 | 3 +@request0:gpu.nvidia.com=2$",
        declared(api.dry_run(master).body).roles or ""
      )
    end)
  end)

  it("has a RayJob's submitter in it", function()
    local workers = { { groupName = "gpu", replicas = 2, template = template(1) } }
    local spec = { headGroupSpec = { template = template(0) }, workerGroupSpecs = workers }
    local origin = { ["ray.io/originated-from-crd"] = "RayJob", ["ray.io/originated-from-cr-name"] = "job" }
    local job, made = manifest("RayJob", "job"), manifest("RayCluster", "job-x7k2p", spec)
    job.spec, job.status =
      { rayClusterSpec = spec, submitterPodTemplate = template(1) }, { rayClusterName = "job-x7k2p" }
    made.metadata.labels = origin
    api.add(job)
    local worker = api.add(pod("worker", 1, api.add(made), { ["ray.io/group"] = "gpu" }))
    assert.same({ size = "3" }, declared(worker))
    assert.equal(gang_of(worker), gang_of(api.add(pod("submitter", 1, nil, origin))))
  end)

  it("is a PodGroup's resources where it has them, and else its count or Kueue's", function()
    local function member(name, spec)
      owner("PodGroup", name, spec)
      return declared(api.add(pod(name, 2, nil, nil, { ["scheduling.k8s.io/group-name"] = name })))
    end
    assert.same({ size = "3", at_most = "true" }, member("count", { minMember = 3, minResources = { cpu = "4" } }))
    local total = { cpu = "4", [GPU] = "5", ["requests." .. GPU] = "5" }
    local roles = ("2 %s=2 | 1 %s=1"):format(GPU, GPU)
    assert.same({ size = "3", roles = roles }, member("total", { minMember = 9, minResources = total }))
    local of_kueue = pod(
      "k",
      1,
      nil,
      { ["kueue.x-k8s.io/pod-group-name"] = "k" },
      { ["kueue.x-k8s.io/pod-group-total-count"] = "2" }
    )
    assert.same({ size = "2", at_most = "true" }, declared(api.add(of_kueue)))
  end)

  it("is another one when its owner is created again, and costs few reads", function()
    local first, before = owner(torch("a", 99)), reads("pytorchjobs")
    local name = gang_of(api.add(pod("first", 1, first)))
    for _, response in
      ipairs(api.burst(99, function(i)
        return pod("a-" .. i, 1, first)
      end, 4)())
    do
      assert.admitted(response)
    end
    assert.is_true(reads("pytorchjobs") - before <= 20)
    api.delete(first)
    local second = api.add(pod("second", 1, owner(torch("a", 1))))
    assert.not_equal(name, gang_of(second))
    assert.same({ size = "2" }, declared(second))
  end)

  it("is the pod's own if it declares one, and none with a warning if its owner is missing", function()
    local own = pod("own", 1, owner(torch("a", 5)), nil, { ["bursar.dev/gang"] = "g", ["bursar.dev/gang-size"] = "1" })
    assert.equal("g", gang_of(api.add(own)))
    local orphan = pod("orphan", 1, nil, { [LWS .. "name"] = "gone" })
    assert.warned(api.create(orphan), "by itself", "LeaderWorkerSet gone", "not found")
    queue.await_released(namespace, { "orphan", "own" })
  end)

  it("is asked for again if its owner cannot be read just now", function()
    local spec =
      { group = "scheduling.x-k8s.io", version = "v1alpha1", groupPriorityMinimum = 100, versionPriority = 1 }
    spec.service = { namespace = namespace, name = "absent" }
    local fields = { apiVersion = "apiregistration.k8s.io/v1", spec = spec }
    local broken = api.add(api.object("APIService", nil, "v1alpha1.scheduling.x-k8s.io", fields))
    finally(function()
      api.delete(broken)
    end)
    eventually(function()
      assert.equal("False", api.condition(api.get(broken), "Available").status)
    end)
    eventually(function()
      local response = api.dry_run(pod("p", 1, nil, { ["scheduling.x-k8s.io/pod-group"] = "g" }))
      assert.answered(429, response, "the pod's owner cannot be read")
    end)
  end)

  it("is that of a site's own kind, once a ClusterRole lets bursar read it", function()
    local example = "policies/examples/own-kind/"
    finally(function()
      shell.kubectl("delete", "--filename", example .. "role.yaml")
      policy.reset()
    end)
    policy.install({ ["workloads.lua"] = shell.read(example .. "workloads.lua") })
    local spec = { coordinator = template(1), worker = template(1), workers = 4 }
    local member = pod("tide", 1, owner("Simulation", "tide", spec))
    assert.warned(api.dry_run(member), "may not read Simulation tide", "bursar.dev/aggregate-to-workload-reader")
    shell.must(shell.kubectl("create", "--filename", example .. "role.yaml"))
    eventually(function()
      assert.same({ size = "5" }, declared(api.dry_run(member).body))
    end)
  end)

  it("is not looked for behind Volcano's or KAI's gate, which must be the last", function()
    for i, gate in ipairs({ "scheduling.volcano.sh/queue-allocation-gate", "kai.scheduler/queue-admission" }) do
      local made = cluster.pod(namespace, 1, { name = "p" .. i, schedulingGates = { { name = gate } } })
      assert.same({ { name = gate } }, made.spec.schedulingGates)
    end
  end)

  it("is known to the warnings at apply, to `check` and to `why` where a budget refuses", function()
    namespace = cluster.tenant("speech", { h100 = 4 })
    eventually(function()
      assert.warned(api.dry_run(manifest(torch("large", 5))), "4 of 6 pods of PyTorchJob large fit")
    end)
    local a, b = owner(torch("a", 2)), owner(torch("b", 2))
    for i = 1, 2 do
      api.add(pod("a-worker-" .. i, 1, a))
      api.add(pod("b-worker-" .. i, 1, b))
    end
    assert.matches("Cause: Deadlock", (shell.bursar("why", "pytorchjob/a", "--namespace", namespace)))
    local smaller = shell.scratch(json.encode(manifest(torch("a", 1))))
    assert.matches("2 of 2 pods fit", (shell.bursar("check", "--filename", smaller)))
  end)

  it("has its pods found by `check` with rights in one namespace, through the Jobs of a JobSet", function()
    namespace = cluster.tenant("speech", { h100 = 4 })
    local job = { managedBy = "example.com/nobody", template = template(0) }
    job.template.spec.restartPolicy = "Never"
    local held = api.add(api.object("Job", namespace, "set-a-0", { apiVersion = "batch/v1", spec = job }))
    for i = 1, 3 do
      api.add(pod("set-a-0-" .. i, 1, held))
    end
    cluster.await_used(namespace, { h100 = "3" })
    cluster.user(namespace)
    local kubeconfig = json.decode((shell.kubectl("config", "view", "--raw", "--output=json")))
    kubeconfig.users[1].user.as = api.list("RoleBinding", namespace)[1].subjects[1].name
    local function check(name)
      local jobs = { { name = "a", template = { spec = { parallelism = 4, template = template(1) } } } }
      local set = shell.scratch(json.encode(manifest("JobSet", name, { replicatedJobs = jobs })))
      return (shell.bursar("check", "--filename", set, "--kubeconfig", shell.scratch(json.encode(kubeconfig))))
    end
    assert.matches("dry runs.*4 of 4 pods fit", check("set"))
    assert.matches("dry runs.*1 of 4 pods fit", check("other"))
  end)
end)
