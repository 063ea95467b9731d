-- Claims whose VMI, launcher or node changes under them.
local api = require("support.api")
local claims = require("support.claims")
local cluster = require("support.cluster")
local eventually = require("support.eventually")
local json = require("support.json")
local kubevirt = require("support.kubevirt")
local manifests = require("support.kubevirt.manifests")
local objects = require("support.objects")
local replicas = require("support.replicas")
local scene = require("support.kubevirt.scene")
local shell = require("support.shell")

local held, template = manifests.held, manifests.template

local function annotate(vmi, text)
  api.patch(vmi, { metadata = { annotations = { [manifests.ANNOTATION] = text } } })
end

local function delete_in_use(claim)
  api.delete(claim)
  scene.catch_up()
  assert.is_string(api.get(claim).metadata.deletionTimestamp)
end

-- How many GETs of a PersistentVolumeClaim the API server has answered.
local function volume_reads()
  local metrics, count = shell.must(shell.kubectl("get", "--raw", "/metrics")), 0
  for reads in metrics:gmatch('\napiserver_request_total{[^\n]*"persistentvolumeclaims"[^\n]*"GET"[^\n]*} (%d+)') do
    count = count + reads
  end
  return count
end

describe("the binder", function()
  local vision

  lazy_setup(kubevirt.install)
  before_each(function()
    vision = scene.set(8)
  end)
  after_each(kubevirt.reset)

  -- Returns the launcher of a VMI whose first claim was deleted after it was admitted.
  local function miss_a_claim(name, other_references)
    local lost = claims.bound(vision, "h100", 1, "n1")
    local vmi = kubevirt.create(vision, name, { held(lost), table.unpack(other_references or {}) })
    claims.await(lost, "Attached on n1")
    api.delete(lost)
    cluster.await_gone(lost)
    local pod = kubevirt.launch(vmi)
    scene.await_warning(vmi, "ClaimMissing")
    return pod
  end

  it("goes on when a VMI waits for capacity, then for its references, and is deleted", function()
    scene.occupy("n1", 2, 6)
    scene.occupy("n2", 1, 5)
    local bystander = miss_a_claim("bystander")
    local vmi = kubevirt.create(vision, "vm", { template("h100", 4) })
    kubevirt.launch(vmi)
    local claim = claims.await(scene.template_claim(vmi, 0), "Pending, waiting: Capacity")
    -- A write to the claim would wake both VMIs, and so take them off the list that they are about to share.
    finally(scene.forbid(vision, "UPDATE", "gpuclaims/status"))
    eventually(function()
      assert.answered(422, api.as("admin", "system:masters").set_status(claim, claim.status), "not today")
    end)
    annotate(vmi, "[")
    scene.await_warning(vmi, "InvalidReferences")

    kubevirt.stop(vmi)
    cluster.await_gone(claim)
    assert.equal(2, replicas.total("bursar_ready"))
    scene.assert_gated(bystander)
  end)

  it("hands a claim to the next VMI of the same name only when the last one's pod has ended", function()
    cluster.edit("GPUBudget", vision, { limits = { h100 = 1 } })
    local train = claims.bound(vision, "h100", 1, "n1")
    local first, vm = kubevirt.create(vision, "vm", { held(train) })
    local survivor = kubevirt.boot(first)
    api.delete(survivor, 3600)
    api.patch(first, { metadata = { finalizers = json.null } })
    api.delete(first)
    scene.catch_up()

    local second = kubevirt.start(vm)
    local pod = kubevirt.launch(second)
    scene.await_warning(second, "ClaimTaken")
    scene.assert_gated(pod)
    assert.equal(first.metadata.uid, api.get(train).status.attachedTo.uid)
    cluster.await_used(vision, { h100 = "1" })

    api.delete(survivor)
    assert.equal("n1", kubevirt.run(second, pod).spec.nodeName)
    assert.equal(second.metadata.uid, claims.await(train, "Attached on n1").status.attachedTo.uid)
    cluster.await_used(vision, { h100 = "1" })
  end)

  it("gives a running VMI no further claim, whatever its annotation and a second create say", function()
    local vmis, own = {}, {}
    for i = 1, 2 do
      own[i] = claims.bound(vision, "h100", 1, "n1")
      vmis[i] = kubevirt.create(vision, "vm" .. i, { held(own[i]) })
      kubevirt.boot(vmis[i])
    end
    local neighbour = claims.bound(cluster.namespace("other"), "h100", 2, "n1")
    local larger, equal = claims.bound(vision, "h100", 2, "n2"), claims.bound(vision, "h100", 1, "n2")

    for i, references in ipairs({ { held(larger) }, { held(equal), held(own[2]) } }) do
      annotate(vmis[i], json.encode(references))
      assert.answered(409, api.create(manifests.vmi(vision, "vm" .. i, references)), "already exists")
    end
    for i, claim in ipairs({ larger, equal }) do
      assert.equal("vm" .. i, api.get(claim).status.attachedTo.vmi)
    end
    for i, claim in ipairs({ larger, equal }) do
      eventually(function()
        assert.is_nil(api.get(claim).status.attachedTo)
      end)
      assert.same({ "Bound on n2", "Attached on n1" }, { claims.state(claim), claims.state(own[i]) })
    end
    assert.same(neighbour.status, api.get(neighbour).status)
  end)

  it("counts a launcher and its claim once in a class outside resourcePrefixes", function()
    api.add(manifests.node("n3", { ["example.com/gpu"] = 1 }))
    cluster.class("exotic", { resource = "example.com/gpu" })
    local lab = cluster.tenant("lab", { exotic = 1 })
    local train = claims.bound(lab, "exotic", 1, "n3")
    local vmi = kubevirt.create(lab, "vm", { held(train) })
    assert.equal("n3", kubevirt.boot(vmi).spec.nodeName)

    delete_in_use(train)
    assert.equal("Attached on n3", claims.state(train))
    cluster.await_used(lab, { exotic = "1" })
  end)

  it("restarts a pinned VMI whose node goes after its only claim was deleted", function()
    local train = claims.bound(vision, "h100", 1, "n1")
    local vmi = kubevirt.create(vision, "vm", { held(train) }, { schedulerName = "none" })
    scene.await_pinned(kubevirt.launch(vmi), "n1")
    delete_in_use(train)

    api.delete(api.object("Node", nil, "n1"))
    scene.await_warning(vmi, "Restarted")
    eventually(function()
      assert.is_string(api.get(vmi).metadata.deletionTimestamp)
    end)
    kubevirt.stop(vmi)
    cluster.await_gone(train)
  end)

  it("reports a deleted claim as Lost when the node goes under its running VMI", function()
    local train = claims.bound(vision, "h100", 1, "n1")
    kubevirt.boot(kubevirt.create(vision, "vm", { held(train) }))
    delete_in_use(train)
    scene.set_ready("n1", "Unknown")
    claims.await(train, "Lost on n1, waiting: NodeLost")
  end)

  it("moves a claim off a lost node while its VMI waits for another claim", function()
    local train = claims.bound(vision, "h100", 1, "n1")
    local pod = miss_a_claim("vm", { held(train) })
    claims.await(train, "Attached on n1, waiting: ClaimMissing")

    api.delete(api.object("Node", nil, "n1"))
    claims.await(train, "Attached on n2, waiting: ClaimMissing")
    scene.assert_gated(pod)
  end)

  it("keeps the turn of a launcher with volumes when another replica takes the lead", function()
    scene.occupy("n2", 1, 7)
    local filler = scene.occupy("n1", 1, 6)
    local volumes = { { name = "root", persistentVolumeClaim = { claimName = "disk" } } }
    local vmi = kubevirt.create(vision, "vm", { template("h100", 4) }, { volumes = volumes })
    local pod = kubevirt.launch(vmi)
    local earlier = claims.await(scene.template_claim(vmi, 0), "Pending, waiting: Capacity")
    cluster.await_seconds_after(earlier.metadata.creationTimestamp, 1)
    local later = claims.await(claims.queue(vision, "h100", 4), "Pending, waiting: Capacity")

    -- For how long an unanswered read keeps the turn is in tests/unit/turns_test.c, which moves the clock itself.
    local leader, reads = replicas.leader(), nil
    replicas.leaderless(function()
      replicas.kill(leader)
      reads = volume_reads()
    end)
    eventually(function()
      assert.is_true(volume_reads() > reads, "the new leader has not read the volumes")
    end)
    api.delete(filler)
    eventually(function()
      assert.same({ "Attached on n1", "Pending, waiting: Capacity" }, { claims.state(earlier), claims.state(later) })
    end)
    scene.await_pinned(pod, "n1")
  end)

  it("reserves a node for every class of a set that has starved", function()
    local L4, STARVE_AFTER = "nvidia.com/l4", 4
    api.add(objects.node("both", { [objects.GPU] = 1, [L4] = 2 }))
    api.add(objects.class("l4", { resource = L4 }))
    cluster.await_free("l4", 2, 2)
    cluster.pod(cluster.namespace("other"), { [L4] = 1 }, { nodeName = "both" })
    cluster.await_free("l4", 1, 1)
    api.patch(api.object("Node", nil, "both"), { metadata = { labels = manifests.node("both", 1).metadata.labels } })
    local vmi = kubevirt.create(vision, "vm", { template("h100", 1), template("l4", 2) })
    kubevirt.launch(vmi)
    claims.await(scene.template_claim(vmi, 0), "Pending, waiting: Capacity")
    local large = claims.await(scene.template_claim(vmi, 1), "Pending, waiting: Capacity")
    cluster.await_seconds_after(api.condition(api.get(large), "Waiting").lastTransitionTime, STARVE_AFTER + 2)

    local orders = { claims.add(vision, "l4", 1), claims.add(vision, "h100", 1) }
    claims.await(orders[1], "Pending, waiting: Queued")
    claims.await(orders[2], "Bound on n1")
    kubevirt.stop(vmi)
    claims.await(orders[1], "Bound on both")
  end)
end)
