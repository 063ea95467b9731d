local api = require("support.api")
local claims = require("support.claims")
local cluster = require("support.cluster")
local json = require("support.json")
local kubevirt = require("support.kubevirt")
local manifests = require("support.kubevirt.manifests")
local objects = require("support.objects")
local scene = require("support.kubevirt.scene")

local held, template = manifests.held, manifests.template

local ONLY_KUBEVIRT = "only KubeVirt makes a VirtualMachineInstance the owner of a GPU pod"
local ONLY_THE_OPERATOR = "only the operator lifts the GPU scheduling gate"
local FULL = "is 2 and 2 is in use"

local function annotate(user, vmi, references)
  assert.admitted(
    user.patch(vmi, { metadata = { annotations = { [manifests.ANNOTATION] = json.encode(references) } } })
  )
end

describe("a tenant", function()
  local vision, alice

  lazy_setup(kubevirt.install)
  before_each(function()
    vision = scene.set(2)
    alice = cluster.user(vision)
  end)
  after_each(kubevirt.reset)

  describe("whose VM runs on her whole budget", function()
    local train, vmi, launcher

    before_each(function()
      train = claims.bound(vision, "h100", 1, "n1", { name = "train-0" })
      vmi = kubevirt.create(vision, "vm", { held(train), template("h100", 1) })
      launcher = kubevirt.boot(vmi)
    end)

    it("cannot hide a pod behind it, by an owner or by KubeVirt's labels", function()
      local pod = objects.pod(vision, 1)
      pod.metadata.ownerReferences = { manifests.controller_reference(vmi) }
      assert.refused(alice.create(pod), ONLY_KUBEVIRT)
      pod.metadata.ownerReferences[1].controller = nil
      assert.refused(alice.create(pod), ONLY_KUBEVIRT)

      for _, copy in ipairs({ manifests.launcher(vmi), manifests.target(vmi) }) do
        assert.refused(alice.create(copy), ONLY_KUBEVIRT)
        copy.metadata.ownerReferences = nil
        assert.refused(alice.create(copy), "no VirtualMachineInstance controls launcher virt-launcher-vm-")
        copy.metadata.labels["kubevirt.io"] = nil
        assert.refused(alice.create(copy), FULL)
      end
    end)

    it("frees nothing by taking the owner, label or annotation away", function()
      assert.refused(alice.patch(launcher, { metadata = { ownerReferences = json.null } }), ONLY_KUBEVIRT)
      local stripped = { metadata = { labels = json.null, annotations = json.null } }
      assert.admitted(alice.patch(launcher, stripped))
      annotate(alice, vmi, { { claim = "nothing" } })
      assert.admitted(alice.patch(vmi, stripped))
      scene.catch_up()

      assert.equal("Attached on n1", claims.state(train))
      assert.equal("Attached on n1", claims.state(scene.template_claim(vmi, 1)))
      assert.refused(alice.create(manifests.vmi(vision, "twin", { held(train) })), "train-0 is in use by VMI vm")
      assert.refused(alice.create(objects.pod(vision, 1)), FULL)
    end)

    it("cannot keep its template claim, by the mark or by the owner", function()
      local claim, mark = scene.template_claim(vmi, 1), "gpu.cozystack.io/template-claim"
      for _, value in ipairs({ json.null, "false" }) do
        local edit = { metadata = { labels = { [mark] = value } } }
        assert.refused(alice.patch(claim, edit), "only the operator sets or changes label " .. mark)
      end
      assert.admitted(alice.patch(claim, { metadata = { ownerReferences = json.null } }))
      assert.refused(alice.create(objects.pod(vision, 1)), FULL)

      kubevirt.stop(vmi)
      cluster.await_gone(claim)
    end)

    it("cannot start a second one on the same claims while the first pod lingers", function()
      assert.admitted(alice.patch(vmi, { metadata = { finalizers = json.null } }))
      assert.admitted(alice.delete(vmi))
      scene.catch_up()
      local twin = alice.create(manifests.vmi(vision, "vm", { held(train) })).body
      local second = kubevirt.launch(twin)
      scene.catch_up()
      scene.assert_gated(second)
      assert.equal(vmi.metadata.uid, api.get(train).status.attachedTo.uid)

      api.set_status(launcher, { phase = "Failed" })
      assert.equal("n1", kubevirt.run(twin, second).spec.nodeName)
    end)

    it("cannot order past the budget with a template mark", function()
      for _, mark in ipairs({ "gpu.cozystack.io/template-claim", "gpu.cozystack.io/template-device" }) do
        local claim = objects.claim(vision, "h100", 1, { name = "vm-gpu-2", labels = { [mark] = "true" } })
        claim.metadata.ownerReferences = { manifests.controller_reference(vmi) }
        assert.refused(alice.create(claim), "only the operator sets or changes label " .. mark)
        claim.metadata.labels = nil
        assert.refused(alice.create(claim), FULL)
      end
    end)
  end)

  describe("whose VM waits at the gate", function()
    local hog, vmi, launcher

    before_each(function()
      hog = cluster.pod(vision, 1)
      vmi = kubevirt.create(vision, "vm", { template("h100", 2) })
      launcher = kubevirt.launch(vmi)
      claims.await(scene.template_claim(vmi, 0), "Pending, waiting: Budget")
    end)

    it("cannot lift the gate, with or without the pod's labels", function()
      local lift = { spec = { schedulingGates = json.null } }
      assert.refused(alice.patch(launcher, lift), ONLY_THE_OPERATOR)
      assert.admitted(alice.patch(launcher, { metadata = { labels = json.null, annotations = json.null } }))
      assert.refused(alice.patch(launcher, lift), ONLY_THE_OPERATOR)
      scene.catch_up()
      scene.assert_gated(launcher)
    end)

    it("is not let through by asking for less than the VMI has", function()
      annotate(alice, vmi, { template("h100", 1) })
      scene.await_warning(vmi, "InvalidReferences")
      scene.assert_gated(launcher)
      cluster.await_used(vision, { h100 = "1" })

      annotate(alice, vmi, { template("h100", 2) })
      api.delete(hog)
      kubevirt.run(vmi, launcher)
      cluster.await_used(vision, { h100 = "2" })
    end)

    it("is not let through by removing the VMI's label", function()
      assert.admitted(alice.patch(vmi, { metadata = { labels = json.null } }))
      scene.catch_up()
      scene.assert_gated(launcher)
      cluster.await_used(vision, { h100 = "1" })
    end)
  end)

  it("cannot make a VMI the owner of a GPU pod, even with budget to spare", function()
    local owners = { manifests.controller_reference(kubevirt.create(vision, "vm")) }
    local pod = objects.pod(vision, 1)
    assert.admitted(alice.create(pod))
    assert.refused(alice.patch(pod, { metadata = { ownerReferences = owners } }), ONLY_KUBEVIRT)
    pod = objects.pod(vision, 1)
    pod.metadata.ownerReferences = owners
    assert.refused(alice.create(pod), ONLY_KUBEVIRT)
  end)

  it("cannot pull a claim to a running VM's node by naming it afterwards", function()
    local far = scene.claim_on_n2(vision, 1)
    scene.occupy("n1", 3, 4)
    local vmi = kubevirt.create(vision, "vm", { template("h100", 1) })
    assert.equal("n1", kubevirt.boot(vmi).spec.nodeName)
    annotate(alice, vmi, { held(far) })
    assert.answered(409, alice.create(manifests.vmi(vision, "vm", { held(far) })), "already exists")
    scene.catch_up()
    assert.equal("Bound on n2", claims.state(far))
  end)

  it("pays for a pod that she lists in a VMI's status", function()
    local train = claims.bound(vision, "h100", 1, "n1")
    local pod = cluster.pod(vision, 1, { nodeName = "n2" })
    local vmi = manifests.vmi(vision, "vm", { held(train) })
    vmi.status = { phase = "Running", nodeName = "n2", activePods = { [pod.metadata.uid] = "n2" } }
    assert.admitted(alice.create(vmi))
    claims.await(train, "Attached on n1")
    assert.refused(alice.create(objects.pod(vision, 1)), FULL)
  end)

  it("gets nothing from the annotation without the label, or from another tenant's claim", function()
    local train = claims.bound(vision, "h100", 1, "n1")
    local vmi = manifests.vmi(vision, "vm", { held(train), template("h100", 1) })
    vmi.metadata.labels[manifests.LABEL] = "True"
    local created = alice.create(vmi).body
    assert.is_nil(created.spec.domain.devices.gpus)
    assert.same({}, scene.gates(kubevirt.launch(created)))
    scene.catch_up()
    assert.same({ train }, api.list("GPUClaim", vision))

    local theirs = claims.bound(cluster.namespace("other"), "h100", 1, "n1", { name = "theirs" })
    assert.refused(alice.create(manifests.vmi(vision, "vm2", { held(theirs) })), "GPUClaim theirs does not exist")
  end)

  it("gets no pod past Forbid by giving it the gate", function()
    cluster.edit("GPUClass", "h100", { directRequests = "Forbid" })
    local labels = { [manifests.LABEL] = "true", ["kubevirt.io/migrationJobUID"] = "1" }
    local pod = objects.pod(vision, 1, { labels = labels, schedulingGates = { { name = scene.GATE } } })
    assert.refused(alice.create(pod), "GPUClass h100 forbids direct requests")
  end)
end)
