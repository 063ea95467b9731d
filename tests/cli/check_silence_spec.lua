-- What `bursar check` must not pass in silence, and what it must not complain of.
local cli = require("support.cli")

local function object(api_version, kind, spec, name)
  return ("---\napiVersion: %s\nkind: %s\nmetadata: {name: %s}\nspec: %s\n"):format(
    api_version,
    kind,
    name or "x",
    spec
  )
end

local function custom(kind, spec, name)
  return object("acme.example/v1", kind, spec, name)
end

local function containers(resources)
  return ("containers: [{name: c, image: a, resources: {%s}}]"):format(resources or "")
end

local GPU_POD = "{spec: {" .. containers("limits: {nvidia.com/gpu: 1}") .. "}}"
local CLUSTER = object("bursar.dev/v1alpha1", "GPUBudget", "{limits: {nvidia.com/gpu: 1}}", "default")

-- The verdict of the only object that gets one, with its reason and message, or "silent"; and the exit status.
local function verdict(manifests)
  local document, status = cli.json({ "check", "-f", "-", "--from", cli.file(CLUSTER), stdin = manifests })
  local item = document.items[1]
  assert(#document.items <= 1, "more than one line")
  return item and ("%s %s: %s"):format(item.verdict, item.reason, item.message) or "silent", status
end

local function assert_verdict(start, words, manifests)
  local said, status = verdict(manifests)
  assert.equal(start, said:sub(1, #start), manifests)
  assert.is_truthy(said:find(words, 1, true), said)
  assert.equal((start:find("^unknown") or start:find("^refused")) and 1 or 0, status)
end

describe("bursar check", function()
  it("quotes the field by which a kind that it does not know asks for a GPU", function()
    for spec, quoted in pairs({
      ["{resource: {instanceType: Standard_NC24ads_A100_v4}}"] = 'instanceType: "Standard_NC24ads_A100_v4"',
      ["{workers: [{instance_type: ml.g5.2xlarge}]}"] = 'instance_type: "ml.g5.2xlarge"',
      ["{machineType: g2-standard-8}"] = 'machineType: "g2-standard-8"',
      ["{resourceProfile: 'google-tpu-v5e-1x1:1'}"] = 'resourceProfile: "google-tpu-v5e-1x1:1"',
      ["{numGPUs: 2}"] = "numGPUs: 2",
      ["{conf: {spark.executor.resource.gpu.amount: '1'}}"] = 'spark.executor.resource.gpu.amount: "1"',
      ["{hardware: {accelerator: cuda}}"] = 'accelerator: "cuda"',
      ["{limits: {huawei.com/Ascend910: 1}}"] = "huawei.com/Ascend910: 1",
      ["{template: {metadata: {annotations: {gpu-fraction: '0.5'}}}}"] = 'gpu-fraction: "0.5"',
      ["{claims: [{resourceClaimTemplateName: one}]}"] = 'resourceClaimTemplateName: "one"',
      ['{podSpecPatch: \'{"limits": {"nvidia.com/gpu": "{{n}}"}}\'}'] = "podSpecPatch: ",
    }) do
      assert_verdict("unknown UnknownKind", "and it has " .. quoted, custom("Trainer", spec))
    end
    assert_verdict("unknown", "its operator chooses GPUs", object("kaito.sh/v1beta1", "Workspace", "{}"))
  end)

  it("says nothing of a kind that it does not know and that asks for none", function()
    local manifests = ""
    for _, spec in ipairs({
      "{image: nvcr.io/nvidia/store, description: for gpu users}",
      "{inputs: 2, outputs: 3, debugPush: true}",
      "{gpu: {enabled: false, count: 1}, numGPUs: 0, accelerator: cpu}",
      "{instanceType: Standard_D8s_v3, machineType: n2-standard-8, size: m5.large}",
      "{limits: {nvidia.com/hostdev: 1, nvidia.com/gpu: 0}}",
    }) do
      manifests = manifests .. custom("Store", spec)
    end
    assert.same({ "silent", 0 }, { verdict(manifests) })
  end)

  it("says nothing of what runs nothing, whatever GPUs it speaks of", function()
    local manifests = ""
    for kind in ("ClusterQueue ResourceFlavor ElasticQuota ServiceMonitor NodePool ClusterPolicy"):gmatch("%a+") do
      manifests = manifests .. custom(kind, "{resources: {nvidia.com/gpu: 8}}")
    end
    for kind in
      ("ServingRuntime WorkflowTemplate GpuDevicePlugin PodGroup PodMonitoring ProvisioningRequest"):gmatch("%a+")
    do
      manifests = manifests .. custom(kind, "{template: " .. GPU_POD .. "}")
    end
    assert.same({ "silent", 0 }, { verdict(manifests) })
    for _, kind in ipairs({ "DeploymentConfig", "VirtualMachinePool", "Configuration", "ModelRuntime" }) do
      assert_verdict("unknown", "nvidia.com/gpu: 1", custom(kind, "{template: " .. GPU_POD .. "}"))
    end
  end)

  it("tells of a runtime's GPUs where the runtime is used", function()
    local job = custom("TrainJob", "{runtimeRef: {name: torch}}")
    local runtime = custom("ClusterTrainingRuntime", "{template: " .. GPU_POD .. "}", "torch")
    assert_verdict("unknown", "ClusterTrainingRuntime torch, which has nvidia.com/gpu: 1", job .. runtime)
    assert_verdict("silent", "", job .. custom("ClusterTrainingRuntime", "{}", "torch"))
    assert_verdict("warned", 'any GPUs of its runtimeRef: "torch" are not counted', job)
    local steps = custom("FlowTemplate", "{steps: [{templateRef: {name: a}}, {runtime: torch}]}", "steps")
    assert_verdict("unknown", "Runtime torch", custom("Flow", "{flowTemplateRef: {name: steps}}") .. steps .. runtime)
    assert_verdict("warned", "seeks their nodes", custom("Tuner", "{tolerations: [{key: nvidia.com/gpu}]}"))
  end)

  it("names an accelerator that is not guarded, and passes other devices", function()
    local function pod(resource)
      return object("v1", "Pod", "{" .. containers("limits: {" .. resource .. ": 1}") .. "}")
    end
    local function devices(class)
      return "{devices: {requests: [{name: a, exactly: {deviceClassName: " .. class .. "}}]}}"
    end
    assert_verdict("unknown Unguarded", "acme.example/npu, as it is not in", pod("acme.example/npu"))
    assert_verdict("silent", "", pod("rdma/hca"))
    local claim = object("resource.k8s.io/v1", "ResourceClaim", devices("gpu.acme.example"))
    assert_verdict("unknown Unguarded", "DeviceClass gpu.acme.example", claim)
    local user = object("v1", "Pod", "{resourceClaims: [{name: a, resourceClaimTemplateName: x}]}")
    local template = object("resource.k8s.io/v1", "ResourceClaimTemplate", "{spec: %s}")
    assert_verdict("unknown Unguarded", "gpu.acme.example", user .. template:format(devices("gpu.acme.example")))
    assert_verdict("admitted", "", user .. template:format(devices("nic.acme.example")))
    local domain =
      object("resource.nvidia.com/v1beta1", "ComputeDomain", "{channel: {resourceClaimTemplate: {name: x}}}")
    assert_verdict("admitted", "", user .. domain)
  end)

  it("passes NICs and channels in a GPU vendor's domain", function()
    for _, name in ipairs({ "nvidia.com/mlnxnics", "amd.com/vnic", "gpu.intel.com/monitoring" }) do
      local limits = "limits: {" .. name .. ": 1}"
      assert_verdict("admitted", "", object("v1", "Pod", "{" .. containers(limits) .. "}"))
      assert_verdict("silent", "", custom("Trainer", "{resources: {" .. limits .. "}}"))
    end
    local all = "{deviceClassName: compute-domain-default-channel.nvidia.com, allocationMode: All}"
    local spec = "{devices: {requests: [{name: a, exactly: " .. all .. "}]}}"
    assert_verdict("admitted", "", object("resource.k8s.io/v1", "ResourceClaim", spec))
  end)

  it("sees the ways to a GPU that are no limit of a container", function()
    local mounts = "{volumes: [{name: v, hostPath: {path: /dev/nvidia0}}], " .. containers() .. "}"
    assert_verdict("unknown HostDevice", "/dev/nvidia0", object("v1", "Pod", mounts))
    assert_verdict("silent", "", object("apps/v1", "DaemonSet", "{template: {spec: " .. mounts .. "}}"))
    local request = object("v1", "Pod", "{" .. containers("requests: {nvidia.com/gpu: 1}") .. "}")
    assert_verdict("refused RequestWithoutLimit", "only with an equal limit", request)
    local halves = "{parallelism: %d, template: {metadata: {annotations: {gpu-fraction: '0.5'}}, spec: {%s}}}"
    assert_verdict("admitted", "", object("batch/v1", "Job", halves:format(2, containers())))
    assert_verdict("refused OverBudget", "is 1", object("batch/v1", "Job", halves:format(3, containers())))
    local sees_all = "{containers: [{name: c, env: [{name: NVIDIA_VISIBLE_DEVICES, value: all}]}]}"
    assert_verdict("refused", "NVIDIA_VISIBLE_DEVICES", object("v1", "Pod", sees_all))
  end)

  it("sees GPUs that are taken unasked where admission does not, and in any kind", function()
    local variable = "env: [{name: NVIDIA_VISIBLE_DEVICES, value: all}]"
    local map = "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: e}, data: {NVIDIA_VISIBLE_DEVICES: all}}\n"
    for container, quoted in pairs({
      [variable .. ", securityContext: {privileged: true}"] = 'NVIDIA_VISIBLE_DEVICES: "all"',
      ["envFrom: [{configMapRef: {name: e}}]"] = 'NVIDIA_VISIBLE_DEVICES: "all"',
      ["volumeMounts: [{mountPath: /var/run/nvidia-container-devices/all}]"] = "mountPath: ",
    }) do
      local spec = "{template: {spec: {containers: [{name: c, " .. container .. "}]}}}"
      assert_verdict("unknown HostDevice", quoted, object("apps/v1", "Deployment", spec) .. map)
      assert_verdict("unknown UnknownKind", quoted, custom("Trainer", spec) .. map)
      assert_verdict("silent", "", object("apps/v1", "DaemonSet", spec) .. map)
    end
    assert_verdict("unknown UnknownKind", '"0"', custom("Trainer", "{envVars: {NVIDIA_VISIBLE_DEVICES: '0'}}"))
    assert_verdict("unknown UnknownKind", "/dev/kfd", custom("Trainer", "{volumes: [{hostPath: {path: /dev/kfd}}]}"))
    assert_verdict("silent", "", custom("Trainer", "{" .. variable:gsub("all", "void") .. "}"))
    assert_verdict("silent", "", custom("Trainer", "{envFrom: [{configMapRef: {name: other}}]}") .. map)
  end)

  it("takes a workload's annotation for a request only if it has an amount or names a device", function()
    local function annotated(annotation)
      local spec = "{template: {metadata: {annotations: {%s}}, spec: {%s}}}"
      return object("apps/v1", "Deployment", spec:format(annotation, containers()))
    end
    assert_verdict("silent", "", annotated("checksum/gpu-config: 9f86d0, gpu-team: vision"))
    assert_verdict("unknown StrayRequest", "gpu-fractions", annotated("gpu-fractions: '0.5'"))
    assert_verdict("unknown StrayRequest", "cdi.k8s.io", annotated("cdi.k8s.io/gpus: nvidia.com/gpu=all"))
  end)
end)
