local cli = require("support.cli")

local CLUSTER = [[
apiVersion: gpu.cozystack.io/v1alpha1
kind: GPUClass
metadata: {name: h100}
spec: {source: {devicePlugin: {resourceName: nvidia.com/gpu}}}
---
apiVersion: bursar.dev/v1alpha1
kind: GPUBudget
metadata: {name: vision}
spec: {limits: {h100: 4, gpu.nvidia.com.deviceclass.resource.k8s.io/devices: 3}}
]]

local function pod_spec(gpus, image)
  return ("{containers: [{name: c, image: %s, resources: {limits: {nvidia.com/gpu: %s}}}]}"):format(image or "a", gpus)
end

local function object(api_version, kind, name, spec)
  return ("---\napiVersion: %s\nkind: %s\nmetadata: {name: %s}\nspec: %s\n"):format(api_version, kind, name, spec)
end

local function pod(name, gpus)
  return object("v1", "Pod", name, pod_spec(gpus))
end

local function deployment(name, replicas, gpus, image, more)
  local spec = ("{replicas: %s, template: {spec: %s}, %s}"):format(replicas, pod_spec(gpus, image), more or "")
  return object("apps/v1", "Deployment", name, spec)
end

local function in_vision(text)
  return (text:gsub("metadata: {name", "metadata: {namespace: vision, name"))
end

-- A Deployment named web, with that many running pods.
local function running(count)
  local text = deployment("web", count, '"1"')
  for i = 1, count do
    local owner = "ownerReferences: [{kind: ReplicaSet, name: web-7d9f, controller: true}]"
    text = text .. pod(("web-7d9f-%d, labels: {pod-template-hash: 7d9f}, %s"):format(i, owner), 1)
  end
  return in_vision(text)
end

local function words(manifests, more, ...)
  local from = cli.file(CLUSTER .. (more or ""))
  return { "check", "-n", "vision", "-f", "-", "--from", from, stdin = manifests, ... }
end

-- Each verdict as "NAME VERDICT FIT/COUNT", then the exit status.
local function verdicts(...)
  local document, status = cli.json(words(...))
  local lines = {}
  for i, item in ipairs(document.items) do
    lines[i] = ("%s %s %d/%d"):format(item.name, item.verdict, item.fit, item.count)
  end
  return table.concat(lines, ", ") .. "; " .. status
end

describe("bursar check", function()
  it("prints a line a verdict, with file and line, and takes the manifests together", function()
    local file = cli.file(pod("first", 2) .. object("v1", "Service", "gpu", "{}") .. deployment("web", 5, 1))
    local result = cli.run({ "check", "-n", "vision", "-f", file, "--from", cli.file(CLUSTER) })
    local first, second = result.out:match("^(.-)\n(.-)\n$")
    assert.equal(file .. ":2: admitted: Pod vision/first", first)
    local start = ":12: refused: Deployment vision/web: 2 of 5 pods fit: exceeded quota: 1 of GPUClass h100 refused"
    assert.equal(file .. start, second:sub(1, #file + #start))
    assert.equal(1, result.status)
  end)

  it("applies budgets first, and frees what shrinks before it admits what grows", function()
    local budget = object("bursar.dev/v1alpha1", "GPUBudget", "vision", "{limits: {h100: 5}}")
    assert.equal("web admitted 5/5, vision admitted 0/0; 0", verdicts(deployment("web", 5, 1) .. budget))
    local swap = deployment("new", 3, 1) .. deployment("web", 1, 1)
    assert.equal("new admitted 3/3, web admitted 1/1; 0", verdicts(swap, running(4)))
    for enforcement, verdict in pairs({ Warn = "warned", Audit = "audited" }) do
      local mild = budget:gsub("limits", "enforcement: " .. enforcement .. ", limits")
      assert.equal("vision admitted 0/0, web " .. verdict .. " 5/7; 0", verdicts(mild .. deployment("web", 7, 1)))
    end
  end)

  it("does not count twice what exists, or what is given twice", function()
    assert.equal("web admitted 4/4; 0", verdicts(deployment("web", 4, 1), running(4)))
    assert.equal("web admitted 6/6; 0", verdicts(deployment("web", 6, 1), running(6)))
    assert.equal("web refused 4/5; 1", verdicts(deployment("web", 5, 1), running(3)))
    assert.equal("p admitted 1/1; 0", verdicts(pod("p", 3), in_vision(pod("p", 3))))
    assert.equal("p admitted 1/1, q refused 0/1; 1", verdicts(pod("p", 4) .. pod("q", 1), in_vision(pod("p", 3))))
    assert.equal("p admitted 1/1; 0", verdicts(pod("p", 3) .. pod("p", 4)))
  end)

  it("refuses a rolling update that would stall, and warns of one that is slowed", function()
    local function rolling(strategy)
      return verdicts(deployment("web", 4, 1, "b", "strategy: " .. strategy), running(4))
    end
    assert.equal("web refused 4/4; 1", rolling("{rollingUpdate: {maxUnavailable: 0}}"))
    assert.equal("web warned 4/4; 0", rolling("{}"))
    assert.equal("web admitted 4/4; 0", rolling("{rollingUpdate: {maxSurge: 0}}"))
    assert.equal("web admitted 4/4; 0", rolling("{type: Recreate}"))
  end)

  it("sees a rolling update stall at its last step, and takes the stored replicas where a manifest has none", function()
    assert.equal("web refused 2/2; 1", verdicts(deployment("web", 2, 2), running(2)))
    assert.equal("web admitted 1/1; 0", verdicts(deployment("web", 1, 3), running(1)))
    assert.equal("web refused 2/4; 1", verdicts(deployment("web", 4, 2):gsub("replicas: 4, ", ""), running(4)))
  end)

  it("points out requests that are misspelled, fractional or hidden", function()
    assert.equal("web unknown 0/0; 1", verdicts((deployment("web", 1, 9):gsub("limits", "limit"))))
    assert.matches("^p refused", verdicts(pod("p", 0.5)))
    local vm = "{runStrategy: Always, instancetype: {name: gn1.xlarge}, template: {spec: {}}}"
    assert.equal("v unknown 0/0; 1", verdicts(object("kubevirt.io/v1", "VirtualMachine", "v", vm)))
    local template = object("v1", "Template", "t", "{}") .. "objects: [" .. pod_spec(9) .. "]\n"
    assert.equal("t unknown 0/0; 1", verdicts(template))
  end)

  it("counts the claims that are made from templates", function()
    local request = "{devices: {requests: [{name: a, exactly: {deviceClassName: gpu.nvidia.com}}]}}"
    local template = object("resource.k8s.io/v1", "ResourceClaimTemplate", "one", "{spec: " .. request .. "}")
    local spec = "{parallelism: 5, template: {spec: {resourceClaims: [{name: a, resourceClaimTemplateName: one}]}}}"
    local job, claim = object("batch/v1", "Job", "j", spec), object("resource.k8s.io/v1", "ResourceClaim", "c", request)
    assert.equal("c admitted 1/1, j refused 2/5; 1", verdicts(claim .. job .. template))
    assert.equal("j refused 3/5; 1", verdicts(job, in_vision(template)))
    assert.equal("j unknown 5/5; 1", verdicts(job))
  end)

  it("understands training jobs, JobSets, DaemonSets, VMs and orders", function()
    local role = "{replicas: %d, template: {spec: " .. pod_spec(1) .. "}}"
    local roles = ("{pytorchReplicaSpecs: {Master: %s, Worker: %s}}"):format(role:format(1), role:format(4))
    assert.equal("t refused 4/5; 1", verdicts(object("kubeflow.org/v1", "PyTorchJob", "t", roles)))

    local job = "template: {spec: {parallelism: 3, template: {spec: " .. pod_spec(1) .. "}}}"
    local jobs = "{replicatedJobs: [{name: a, %s}, {name: b, dependsOn: [{name: a, status: %s}], %s}]}"
    for status, expected in pairs({ Complete = "s admitted 6/6; 0", Ready = "s refused 4/6; 1" }) do
      assert.equal(expected, verdicts(object("jobset.x-k8s.io/v1alpha2", "JobSet", "s", jobs:format(job, status, job))))
    end

    local daemons = object("apps/v1", "DaemonSet", "d", "{template: {spec: " .. pod_spec(3) .. "}}")
    local nodes = object("v1", "Node", "a", "{}") .. object("v1", "Node", "b", "{}")
    local tainted = object("v1", "Node", "c", "{taints: [{key: k, effect: NoSchedule}]}")
    assert.equal("d refused 1/2; 1", verdicts(daemons, nodes .. tainted))

    local vm = [[{runStrategy: Always, template: {spec: {domain: {}}, metadata: {
      labels: {gpu.cozystack.io/claim-reference: "true"},
      annotations: {gpu.cozystack.io/claims: '[{"claimTemplate": {"className": "h100", "count": 3}}]'}}}}]]
    local order = object("gpu.cozystack.io/v1alpha1", "GPUClaim", "o", "{className: h100, count: 2}")
    local node = object("v1", "Node", "a", "{}")
      .. 'status: {allocatable: {nvidia.com/gpu: 8}, conditions: [{type: Ready, status: "True"}]}\n'
    vm = object("kubevirt.io/v1", "VirtualMachine", "v", vm)
    assert.equal("v admitted 1/1, o refused 0/1; 1", verdicts(vm .. order, node))
    assert.equal("o admitted 1/1, v refused 0/1; 1", verdicts(order .. vm, node))
    assert.equal("o admitted 1/1, p refused 0/1; 1", verdicts(order .. pod("p", 3)))
    assert.equal("v admitted 0/0, o admitted 1/1; 0", verdicts(vm:gsub("Always", "Halted") .. order))
  end)

  it("asks admission.lua about each pod, as whoever would create it", function()
    local rule = 'return { review = function(request) return "refuse", "made by " .. request.user end }'
    local manifests, policy = pod("p", 1) .. deployment("web", 1, 1), cli.folder({ ["admission.lua"] = rule })
    local items = cli.json(words(manifests, nil, "--policy", policy, "--creator", "ada")).items
    assert.matches("made by ada$", items[1].message)
    assert.matches("made by system:serviceaccount:kube%-system:replicaset%-controller$", items[2].message)
  end)

  it("never passes in silence a kind that it does not know and that mentions a GPU", function()
    local spark = object("example.com/v1", "SparkApplication", "s", "{executor: {gpu: {quantity: 1}}}")
    assert.equal("s unknown 0/0; 1", verdicts(spark))
    assert.equal("web unknown 0/0; 1", verdicts((deployment("web", 1, 1):gsub("Deployment", "Deploymnet"))))
    local volcano = object("batch.example.com/v1", "Job", "v", "{tasks: [{template: " .. pod_spec(1) .. "}]}")
    assert.equal("v unknown 0/0; 1", verdicts(volcano))
    assert.equal("; 0", verdicts(volcano, nil, "--skip", "Job"))
    local monitor = object("monitoring.coreos.com/v1", "ServiceMonitor", "gpu", "{selector: {app: gpu-server}}")
    local quota = object("v1", "ResourceQuota", "q", "{hard: {requests.nvidia.com/gpu: 1}}")
    assert.equal("Nothing asks for a GPU in 2 objects.\n", cli.ok(words(monitor .. quota)))
  end)

  it("gives the same answer for a file from Windows, with anchors and quoted numbers", function()
    local anchored = deployment("a", '"3"', '"1"'):gsub("spec: {r", "x: &s {r") .. "spec: {<<: *s} # the same\n"
    local saved = "\239\187\191" .. (anchored .. deployment("b", 3, 1)):gsub("\n", "\r\n")
    assert.equal("a admitted 3/3, b refused 1/3; 1", verdicts(saved))
  end)

  it("names the file, the line and the cause of bad input", function()
    for manifests, cause in pairs({
      [pod("p", 1) .. deployment("web", "many", 1)] = ":7: Deployment web: spec.replicas is not a whole number",
      [pod('"\\e[2J"', 1)] = ':2: Pod: "?[2J" is not a valid metadata.name',
      ["# nothing\n"] = "the manifests hold no object",
    }) do
      local result = cli.run(words(manifests))
      assert.equal(2, result.status)
      assert.is_truthy(result.err:find(cause, 1, true), result.err)
    end
    assert.equal("web refused 4/2000000000; 1", verdicts(deployment("web", 2000000000, 1)))
  end)
end)
