local api = require("support.api")
local claims = require("support.claims")
local cluster = require("support.cluster")
local eventually = require("support.eventually")
local kubevirt = require("support.kubevirt")
local manifests = require("support.kubevirt.manifests")
local objects = require("support.objects")
local scene = require("support.kubevirt.scene")

local held, template = manifests.held, manifests.template

describe("a VM with claim references", function()
  local vision

  lazy_setup(kubevirt.install)
  before_each(function()
    vision = scene.set(3)
  end)
  after_each(kubevirt.reset)

  it("gets its GPUs, runs on its claim's node, restarts there, and leaves the held claim behind", function()
    local train = scene.claim_on_n2(vision, 2, { name = "train-0" })
    local vmi, vm = kubevirt.create(vision, "vm", { held(train), template("h100", 1) })
    assert.same({
      { name = "gpuclaim-0-0", deviceName = "nvidia.com/gpu" },
      { name = "gpuclaim-0-1", deviceName = "nvidia.com/gpu" },
      { name = "gpuclaim-1-0", deviceName = "nvidia.com/gpu" },
    }, vmi.spec.domain.devices.gpus)

    for life = 1, 2 do
      vmi = life == 1 and vmi or kubevirt.start(vm)
      local pod = kubevirt.launch(vmi)
      assert.same({ "gpu.cozystack.io/claims" }, scene.gates(pod))
      assert.same({}, scene.gates(scene.await_pinned(pod, "n2")))
      assert.equal("n2", kubevirt.run(vmi, pod).spec.nodeName)
      for _, claim in ipairs({ train, scene.template_claim(vmi, 1) }) do
        local attached_to = claims.await(claim, "Attached on n2").status.attachedTo
        assert.same({ "vm", vmi.metadata.uid }, { attached_to.vmi, attached_to.uid })
      end
      cluster.await_used(vision, { h100 = "3" })
      cluster.await_free("h100", 5, 4)

      kubevirt.stop(vmi)
      cluster.await_gone(scene.template_claim(vmi, 1))
      assert.is_nil(claims.await(train, "Bound on n2").status.attachedTo)
      cluster.await_used(vision, { h100 = "2" })
      cluster.await_free("h100", 6, 4)
    end
  end)

  it("counts for its creator, and so do its launcher and the claim from its template", function()
    cluster.edit("GPUBudget", vision, { perUser = { limits = { h100 = 1 } } })
    local vm = cluster.user(vision).create(manifests.vm(vision, "vm", "Always", { template("h100", 1) })).body
    local vmi = kubevirt.start(vm)
    for _, object in ipairs({ vm, vmi, kubevirt.boot(vmi), api.get(scene.template_claim(vmi, 0)) }) do
      assert.equal("alice", object.metadata.annotations["bursar.dev/user"], object.kind)
    end
  end)

  it("starts again at once at a full budget, without waiting for the last VMI's claims to be tidied", function()
    local train = scene.claim_on_n2(vision, 2)
    local vmi, vm = kubevirt.create(vision, "vm", { held(train), template("h100", 1) })
    for _ = 1, 3 do
      assert.equal("n2", kubevirt.boot(vmi).spec.nodeName)
      assert.equal(vmi.metadata.uid, api.get(train).status.attachedTo.uid)
      assert.equal(vmi.metadata.uid, api.get(scene.template_claim(vmi, 1)).status.attachedTo.uid)
      kubevirt.stop(vmi)
      vmi = kubevirt.start(vm)
    end
  end)

  it("attaches a GPUDevice by its name", function()
    local device = claims.bound(vision, "h100", 1, "n1", { kind = "GPUDevice", name = "a" })
    assert.equal("n1", kubevirt.boot(kubevirt.create(vision, "vm", '[{"claim":"a"}]')).spec.nodeName)
    claims.await(device, "Attached on n1")
  end)

  it("has a template claim that is marked, protected and owned by the VMI", function()
    local vmi = kubevirt.create(vision, "vm", { template("h100", 2) })
    kubevirt.boot(vmi)
    local claim = api.get(scene.template_claim(vmi, 0))
    assert.same({ className = "h100", count = 2 }, claim.spec)
    assert.same({ ["gpu.cozystack.io/template-claim"] = "true" }, claim.metadata.labels)
    assert.same({ "gpu.cozystack.io/claim-protection" }, claim.metadata.finalizers)
    assert.same(
      { { apiVersion = "kubevirt.io/v1", kind = "VirtualMachineInstance", name = "vm", uid = vmi.metadata.uid } },
      claim.metadata.ownerReferences
    )
  end)

  it("waits at the gate while the budget is full", function()
    local hog = cluster.pod(vision, 3)
    local vmi = kubevirt.create(vision, "vm", { template("h100", 1) })
    local pod = kubevirt.launch(vmi)
    local waiting = api.condition(claims.await(scene.template_claim(vmi, 0), "Pending, waiting: Budget"), "Waiting")
    assert.contains(waiting.message, "1 of GPUClass h100 refused: budget h100 of tenant", "is 3 and 3 is in use")
    assert.contains(scene.await_warning(vmi, "Budget"), "is 3 and 3 is in use")
    scene.assert_gated(pod)

    api.delete(hog)
    assert.equal("n1", kubevirt.run(vmi, pod).spec.nodeName)
    claims.await(scene.template_claim(vmi, 0), "Attached on n1")
  end)

  it("waits while a tenant's own claim has its template's name, and leaves that claim alone", function()
    local own = claims.bound(vision, "h100", 2, "n1", { name = "vm-gpu-0" })
    local vmi = kubevirt.create(vision, "vm", { template("h100", 1) })
    local pod = kubevirt.launch(vmi)
    assert.contains(scene.await_warning(vmi, "NameTaken"), "vm-gpu-0")
    scene.assert_gated(pod)
    local now = api.get(own)
    assert.same({ own.spec, own.status, own.metadata.uid }, { now.spec, now.status, now.metadata.uid })
    assert.is_nil(now.metadata.deletionTimestamp or now.metadata.labels or now.metadata.ownerReferences)

    api.delete(own)
    kubevirt.run(vmi, pod)
    assert.equal(1, claims.await(scene.template_claim(vmi, 0), "Attached on n1").spec.count)
  end)

  it("keeps its claims when it fails, until its pod has ended", function()
    local train = claims.bound(vision, "h100", 1, "n1", { name = "train-0" })
    local vmi = kubevirt.create(vision, "vm", { held(train), template("h100", 1) })
    local pod = kubevirt.boot(vmi)
    kubevirt.fail(vmi)
    scene.catch_up()
    assert.equal("Attached on n1", claims.state(scene.template_claim(vmi, 1)))
    assert.refused(api.create(manifests.vmi(vision, "other", { held(train) })), "GPUClaim train-0 is in use by VMI vm")

    api.set_status(pod, { phase = "Failed" })
    cluster.await_gone(scene.template_claim(vmi, 1))
    assert.is_nil(claims.await(train, "Bound on n1").status.attachedTo)
    cluster.await_used(vision, { h100 = "1" })
  end)

  it("keeps a deleted claim attached and charged while it runs", function()
    local train = claims.bound(vision, "h100", 3, "n1")
    local vmi = kubevirt.create(vision, "vm", { held(train) })
    kubevirt.boot(vmi)
    api.delete(train)
    scene.catch_up()
    assert.equal("Attached on n1", claims.state(train))
    assert.refused(claims.ask(vision, "h100", 1), "is 3 and 3 is in use")

    kubevirt.stop(vmi)
    cluster.await_gone(train)
    cluster.await_used(vision, { h100 = "0" })
  end)

  it("lets a claim go at once that is deleted under its gated launcher", function()
    local train = claims.bound(vision, "h100", 3, "n1")
    local vmi = kubevirt.create(vision, "vm", { held(train), template("h100", 1) })
    local pod = kubevirt.launch(vmi)
    claims.await(train, "Attached on n1, waiting: Budget")
    api.delete(train)
    cluster.await_gone(train)
    scene.await_warning(vmi, "ClaimMissing")
    scene.assert_gated(pod)
  end)

  it("may be deleted after its reason to wait has changed, while another waits on", function()
    local gone = claims.bound(vision, "h100", 1, "n1")
    local second = kubevirt.create(vision, "second", { held(gone) })
    api.delete(gone)
    cluster.await_gone(gone)
    kubevirt.launch(second)
    scene.await_warning(second, "ClaimMissing")
    local first = kubevirt.create(vision, "first", { template("h100", 3) })
    scene.occupy("n1", 2, 6)
    scene.occupy("n2", 2, 4)
    kubevirt.launch(first)
    claims.await(scene.template_claim(first, 0), "Pending, waiting: Capacity")
    api.patch(first, { metadata = { annotations = { [manifests.ANNOTATION] = "[]" } } })
    scene.await_warning(first, "InvalidReferences")

    kubevirt.stop(first)
    cluster.await_gone(scene.template_claim(first, 0))
  end)

  it("counts once on a class whose pods the pod check never sees", function()
    api.add(manifests.node("n3", { ["example.com/gpu"] = 1 }))
    cluster.class("other", { resource = "example.com/gpu" })
    cluster.edit("GPUBudget", vision, { limits = { other = 1 } })
    local card = claims.bound(vision, "other", 1, "n3")
    kubevirt.boot(kubevirt.create(vision, "vm", { held(card) }))
    scene.catch_up()
    assert.equal("Attached on n3", claims.state(card))
    cluster.await_used(vision, { h100 = "0", other = "1" })
  end)

  it("starts on a class that forbids direct requests, unlike a pod or a VM without references", function()
    cluster.edit("GPUClass", "h100", { directRequests = "Forbid" })
    local refusal = "GPUClass h100 forbids direct requests for nvidia.com/gpu; use a GPUClaim"
    local direct = kubevirt.create(vision, "direct", nil, { domain = { devices = { gpus = manifests.devices(1) } } })
    eventually(function()
      assert.refused(api.dry_run(objects.pod(vision, 1)), refusal)
    end)
    assert.refused(kubevirt.controller.create(manifests.launcher(direct)), refusal)

    local vmi = kubevirt.create(vision, "vm", { template("h100", 1) })
    assert.equal("n1", kubevirt.boot(vmi).spec.nodeName)
    assert.equal("n2", kubevirt.begin_migration(vmi).spec.nodeName)
  end)
end)
