-- Reviews that a real KubeVirt caused, sent to the webhooks. Without a copy of them, these specs are skipped.
local api = require("support.api")
local cluster = require("support.cluster")
local json = require("support.json")
local kubevirt = require("support.kubevirt")
local manifests = require("support.kubevirt.manifests")
local scene = require("support.kubevirt.scene")
local webhook = require("support.webhook")

local H100, L40S = "nvidia.com/GH100_H100", "nvidia.com/NVIDIA_L40S-24C"
local it_with_captures = kubevirt.capture("admission/vmi-create.json") and it or pending

describe("a captured review", function()
  local vision

  local function capture(name)
    local review = kubevirt.capture("admission/" .. name .. ".json")
    review.request.namespace, review.request.object.metadata.namespace = vision, vision
    return review, review.request.object
  end

  -- Returns the response, and its patch as text.
  local function send(route, review)
    local answer = webhook.post(route, review)
    assert.answered(200, answer)
    assert.equal(review.request.uid, answer.body.response.uid)
    return answer.body.response, answer.body.response.patch and webhook.decode_base64(answer.body.response.patch)
  end

  -- A captured object, made fit to be created here as a child of that VMI.
  local function adopt(object, vmi)
    local metadata = object.metadata
    metadata.namespace, metadata.uid, metadata.resourceVersion, metadata.creationTimestamp = vision, nil, nil, nil
    metadata.ownerReferences = vmi and { manifests.controller_reference(vmi) }
    if vmi then
      metadata.labels["kubevirt.io/created-by"], metadata.labels[manifests.LABEL] = vmi.metadata.uid, "true"
    end
    return object
  end

  lazy_setup(kubevirt.install)
  before_each(function()
    local labels = { ["kubernetes.io/arch"] = "amd64", ["machine-type.node.kubevirt.io/q35"] = "true" }
    api.add(manifests.node("n1", { [H100] = 4, [L40S] = 2, ["ephemeral-storage"] = "1Ti" }, labels))
    cluster.class("h100", { resource = H100 })
    cluster.class("l40s", { resource = L40S, mode = "vgpu" })
    vision = cluster.tenant("vision", { h100 = 2, l40s = 1 })
  end)
  after_each(kubevirt.reset)

  it_with_captures("of a VM without references is admitted unchanged by the mutating webhooks", function()
    for name, route in pairs({
      ["vmi-create"] = "/gpu/mutate-vmi",
      ["launcher-pod-create-mutating"] = "/gpu/gate-virt-launcher",
      ["target-pod-create-mutating"] = "/gpu/gate-virt-launcher",
    }) do
      local response, patch = send(route, (capture(name)))
      assert.is_true(response.allowed, name)
      assert.is_nil(patch, name)
    end
  end)

  it_with_captures("of a launcher is charged its GPUs, and is refused from anyone but KubeVirt", function()
    local review = capture("launcher-pod-create")
    review.request.userInfo = { username = "alice", groups = { "system:authenticated" } }
    assert.contains(send("/validate-pod", review).status.message, "only KubeVirt makes a VirtualMachineInstance")

    assert.is_true(send("/validate-pod", (capture("launcher-pod-create"))).allowed)
    assert.refused(cluster.submit(vision, { [H100] = 1 }), "is 2 and 2 is in use")
  end)

  it_with_captures("of a migration's target is admitted at a budget that its source fills", function()
    local vmi = kubevirt.create(vision, "vgpu-vm", nil, kubevirt.capture("migration/1-before-vmi.json").spec)
    kubevirt.boot(vmi)
    cluster.await_used(vision, { h100 = "0", l40s = "1" })

    local review, target = capture("target-pod-create")
    assert.contains(send("/validate-pod", review).status.message, "exceeded quota: ", "is 1 and 1 is in use")
    target.metadata.ownerReferences = { manifests.controller_reference(vmi) }
    assert.is_true(send("/validate-pod", review).allowed)
    assert.refused(cluster.submit(vision, { [L40S] = 1 }), "is 1 and 1 is in use")
  end)

  it_with_captures("gives objects that run on a claim once they have references", function()
    local _, vmi = capture("vmi-create")
    adopt(vmi).spec.domain.devices.gpus = nil
    vmi.metadata.labels = { [manifests.LABEL] = "true" }
    vmi.metadata.annotations[manifests.ANNOTATION] = json.encode({ manifests.template("h100", 2) })
    vmi = api.add(vmi)
    assert.same(
      { { name = "gpuclaim-0-0", deviceName = H100 }, { name = "gpuclaim-0-1", deviceName = H100 } },
      vmi.spec.domain.devices.gpus
    )

    local review, launcher = capture("launcher-pod-create-mutating")
    adopt(launcher, vmi)
    assert.contains(select(2, send("/gpu/gate-virt-launcher", review)), "/spec/schedulingGates", scene.GATE)
    local pod = scene.await_pinned(kubevirt.launch(vmi, launcher), "n1")
    assert.equal("n1", kubevirt.run(vmi, pod).spec.nodeName)
    cluster.await_used(vision, { h100 = "2", l40s = "0" })

    local target_review, target = capture("target-pod-create-mutating")
    adopt(target, vmi)
    local response, patch = send("/gpu/gate-virt-launcher", target_review)
    assert.is_true(response.allowed)
    assert.is_nil(patch)
  end)
end)
