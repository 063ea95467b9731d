local api = require("support.api")
local claims = require("support.claims")
local cluster = require("support.cluster")
local eventually = require("support.eventually")
local json = require("support.json")
local kubevirt = require("support.kubevirt")
local manifests = require("support.kubevirt.manifests")
local objects = require("support.objects")
local scene = require("support.kubevirt.scene")

local held, template = manifests.held, manifests.template

local function on_host(...)
  return { matchExpressions = { { key = "kubernetes.io/hostname", operator = "In", values = { ... } } } }
end

local function await_deleting(vmi)
  eventually(function()
    assert.is_string(api.get(vmi).metadata.deletionTimestamp)
  end)
end

describe("a VM's node", function()
  local vision

  lazy_setup(kubevirt.install)
  before_each(function()
    vision = scene.set(4)
  end)
  after_each(kubevirt.reset)

  it("is the one that holds most of its units, where its other claims move", function()
    local two = scene.claim_on_n2(vision, 2)
    local filler = scene.occupy("n1", 3, 3)
    local one = claims.bound(vision, "h100", 1, "n1")
    api.delete(filler)
    cluster.await_free("h100", 5, 3)

    local vmi = kubevirt.create(vision, "vm", { held(one), held(two) })
    local pod = scene.await_pinned(kubevirt.launch(vmi), "n2")
    assert.same({ "Attached on n2", "Attached on n2" }, { claims.state(one), claims.state(two) })
    assert.equal("n2", kubevirt.run(vmi, pod).spec.nodeName)
    cluster.await_free("h100", 5, 4)
  end)

  it("is pinned in every affinity term, and another's gate stays", function()
    local terms = { nodeSelectorTerms = { on_host("n2"), on_host("n2", "n3") } }
    local affinity = { nodeAffinity = { requiredDuringSchedulingIgnoredDuringExecution = terms } }
    local vmi = kubevirt.create(vision, "vm", { template("h100", 1) }, { affinity = affinity })
    local launcher = manifests.launcher(vmi)
    launcher.spec.schedulingGates = { { name = "example.com/queue" } }
    local admitted = kubevirt.launch(vmi, launcher)
    assert.same({ "example.com/queue", "gpu.cozystack.io/claims" }, scene.gates(admitted))

    local pod = scene.await_pinned(admitted, "n2")
    assert.same({ "example.com/queue" }, scene.gates(pod))
    assert.is_nil(pod.spec.nodeName)
    assert.equal(2, #scene.affinity_terms(pod))
    for i, term in ipairs(scene.affinity_terms(pod)) do
      assert.same(scene.affinity_terms(admitted)[i].matchExpressions, term.matchExpressions)
    end
    assert.admitted(cluster.user(vision).patch(pod, { spec = { schedulingGates = json.null } }))
    assert.equal("n2", kubevirt.run(vmi, pod).spec.nodeName)
  end)

  it("may be tainted, since launchers and targets get the class's tolerations and selector", function()
    local taint = { key = "dedicated", value = "gpu", effect = "NoSchedule" }
    for _, node in ipairs({ "n3", "n4" }) do
      api.add(manifests.node(node, 4, { pool = "vms" }, { taints = { taint } }))
    end
    cluster.edit("GPUClass", "h100", { nodeSelector = { pool = "vms" }, tolerations = { taint } })
    local vmi = kubevirt.create(vision, "vm", { template("h100", 1) })
    local source = kubevirt.boot(vmi)
    local target = kubevirt.begin_migration(vmi)
    assert.same({ "n3", "vms" }, { source.spec.nodeName, source.spec.nodeSelector.pool })
    assert.same({ "n4", "vms" }, { target.spec.nodeName, target.spec.nodeSelector.pool })
  end)

  it("is where its volume is, and its claim waits for room there", function()
    local storage = { accessModes = { "ReadWriteOnce" }, storageClassName = "" }
    local volume = api.object("PersistentVolume", nil, objects.unique("disk"), {
      spec = {
        accessModes = storage.accessModes,
        capacity = { storage = "1Gi" },
        ["local"] = { path = "/disks/0" },
        nodeAffinity = { required = { nodeSelectorTerms = { on_host("n2") } } },
      },
    })
    storage.volumeName, storage.resources = api.add(volume).metadata.name, { requests = { storage = "1Gi" } }
    local disk = api.add(api.object("PersistentVolumeClaim", vision, "disk", { spec = storage }))
    eventually(function()
      assert.equal("Bound", api.get(disk).status.phase)
    end, 30)
    local train = claims.bound(vision, "h100", 1, "n1")
    local filler = scene.occupy("n2", 4, 3)

    local volumes = { { name = "root", persistentVolumeClaim = { claimName = "disk" } } }
    local vmi = kubevirt.create(vision, "vm", { held(train) }, { volumes = volumes })
    local pod = kubevirt.launch(vmi)
    claims.await(train, "Attached on n1, waiting: NodeAffinity")
    scene.assert_gated(pod)

    api.delete(filler)
    assert.equal("n2", kubevirt.run(vmi, pod).spec.nodeName)
    claims.await(train, "Attached on n2")
  end)

  it("may be lost under a running VM, whose claim stays charged and returns with the node", function()
    local train = claims.bound(vision, "h100", 4, "n1")
    local vmi = kubevirt.create(vision, "vm", { held(train) })
    local pod = kubevirt.boot(vmi)
    scene.set_ready("n1", "Unknown")
    assert.equal(vmi.metadata.uid, claims.await(train, "Lost on n1, waiting: NodeLost").status.attachedTo.uid)
    assert.refused(claims.ask(vision, "h100", 1), "is 4 and 4 is in use")

    scene.set_ready("n1", "True")
    claims.await(train, "Attached on n1")
    assert.is_nil(api.get(vmi).metadata.deletionTimestamp or api.get(pod).metadata.deletionTimestamp)
  end)

  it("is rejected when the scheduler refuses the pinned pod, and the next VMI goes elsewhere", function()
    api.set_status(api.object("Node", nil, "n1"), { allocatable = { memory = "1Gi" } })
    local train = claims.bound(vision, "h100", 1, "n1")
    local vmi, vm = kubevirt.create(vision, "vm", { held(train) })
    scene.await_pinned(kubevirt.launch(vmi), "n1")
    await_deleting(vmi)
    scene.await_warning(vmi, "Restarted")
    local rejected = eventually(function()
      return (assert(api.get(train).status.rejectedNodes))
    end)
    assert.same({ 1, "n1" }, { #rejected, rejected[1].nodeName })
    assert.contains(rejected[1].reason, "Insufficient memory")

    kubevirt.stop(vmi)
    assert.equal("n2", kubevirt.boot(kubevirt.start(vm)).spec.nodeName)
    claims.await(train, "Attached on n2")
  end)

  it("stays rejected for the VM's next template claim", function()
    api.set_status(api.object("Node", nil, "n1"), { allocatable = { memory = "1Gi" } })
    local vmi, vm = kubevirt.create(vision, "vm", { template("h100", 1) })
    scene.await_pinned(kubevirt.launch(vmi), "n1")
    await_deleting(vmi)
    kubevirt.stop(vmi)
    cluster.await_gone(scene.template_claim(vmi, 0))
    assert.equal("n2", kubevirt.boot(kubevirt.start(vm)).spec.nodeName)
  end)

  describe("is lost under a pinned launcher", function()
    local train

    local function pin(run_strategy)
      train = claims.bound(vision, "h100", 1, "n1")
      local vm = api.add(manifests.vm(vision, "vm", run_strategy, { held(train) }, { schedulerName = "none" }))
      local vmi = kubevirt.start(vm)
      return vm, vmi, scene.await_pinned(kubevirt.launch(vmi), "n1")
    end

    it("and the VMI is deleted, so that it starts again on another", function()
      local vm, vmi = pin("Always")
      scene.set_ready("n1", "False")
      await_deleting(vmi)
      scene.await_warning(vmi, "Restarted")
      assert.equal("n1", api.get(train).status.nodeName)

      kubevirt.stop(vmi)
      scene.await_pinned(kubevirt.launch(kubevirt.start(vm)), "n2")
    end)

    it("and the VMI is deleted even if its claim is being deleted", function()
      local _, vmi = pin("Always")
      api.delete(train)
      scene.catch_up()
      assert.equal("Attached on n1", claims.state(train))
      api.delete(api.object("Node", nil, "n1"))
      await_deleting(vmi)
      kubevirt.stop(vmi)
      cluster.await_gone(train)
    end)

    it("and only the pod is deleted if deleting the VMI would stop the VM for good", function()
      local _, vmi, pod = pin("RerunOnFailure")
      api.delete(api.object("Node", nil, "n1"))
      cluster.await_gone(pod)
      scene.await_warning(vmi, "Restarted")
      assert.is_nil(api.get(vmi).metadata.deletionTimestamp)

      kubevirt.fail(vmi)
      claims.await(train, "Bound on n2")
    end)
  end)

  it("may go while it waits for a missing claim, and its other claim moves", function()
    local train, gone = claims.bound(vision, "h100", 1, "n1"), claims.bound(vision, "h100", 1, "n1")
    local vmi = kubevirt.create(vision, "vm", { held(train), held(gone) })
    api.delete(gone)
    cluster.await_gone(gone)
    kubevirt.launch(vmi)
    claims.await(train, "Attached on n1, waiting: ClaimMissing")
    api.delete(api.object("Node", nil, "n1"))
    claims.await(train, "Attached on n2, waiting: ClaimMissing")
  end)

  it("is kept while other admission refuses the release, which is tried again", function()
    local bystander = cluster.pod(vision, {})
    local allow = scene.forbid(vision, "UPDATE", "pods")
    eventually(function()
      assert.answered(422, api.try_patch(bystander, { metadata = { labels = { a = "b" } } }), "not today")
    end)
    local vmi = kubevirt.create(vision, "vm", { template("h100", 1) })
    local pod = kubevirt.launch(vmi)
    claims.await(scene.template_claim(vmi, 0), "Attached on n1, waiting: ReleaseRefused")
    scene.assert_gated(pod)

    allow()
    assert.equal("n1", kubevirt.run(vmi, pod).spec.nodeName)
    claims.await(scene.template_claim(vmi, 0), "Attached on n1")
  end)
end)
