local api = require("support.api")
local claims = require("support.claims")
local cluster = require("support.cluster")
local eventually = require("support.eventually")
local kubevirt = require("support.kubevirt")
local manifests = require("support.kubevirt.manifests")
local scene = require("support.kubevirt.scene")

describe("a live migration at a budget of 1", function()
  local vision

  -- The refusal shows the count of whichever replica answers, holds included.
  local function assert_use_is_one()
    assert.refused(cluster.ask(vision, 1), "is 1 and 1 is in use")
  end

  local function migrate(vmi, source)
    assert_use_is_one()
    local target = kubevirt.begin_migration(vmi)
    assert.is_nil(scene.affinity_terms(target)[1].matchFields)
    assert_use_is_one()
    cluster.await_free("h100", 6, 3)
    cluster.await_used(vision, { h100 = "1" })
    kubevirt.finish_migration(vmi, source, target)
    assert_use_is_one()
    cluster.await_free("h100", 7, 4)
    cluster.await_used(vision, { h100 = "1" })
    return target
  end

  lazy_setup(kubevirt.install)
  before_each(function()
    vision = scene.set(1)
  end)
  after_each(kubevirt.reset)

  it("takes the claim along, there and back", function()
    local train = claims.bound(vision, "h100", 1, "n1")
    local vmi = kubevirt.create(vision, "vm", { manifests.held(train) })
    local pod = kubevirt.boot(vmi)
    for _, node in ipairs({ "n2", "n1" }) do
      assert.same({}, scene.gates(kubevirt.controller.dry_run(manifests.target(vmi)).body))
      pod = migrate(vmi, pod)
      assert.equal(node, pod.spec.nodeName)
      claims.await(train, "Attached on " .. node)
    end
  end)

  it("costs nothing for a VM without references either", function()
    local vmi = kubevirt.create(vision, "vm", nil, { domain = { devices = { gpus = manifests.devices(1) } } })
    local source = kubevirt.launch(vmi)
    assert.same({}, scene.gates(source))
    source = kubevirt.run(vmi, source)
    assert.not_equal(source.spec.nodeName, migrate(vmi, source).spec.nodeName)
  end)

  it("moves a vGPU and keeps its use at 1", function()
    for _, node in ipairs({ "n3", "n4" }) do
      api.add(manifests.node(node, { ["nvidia.com/L40S-24C"] = 2 }))
    end
    cluster.class("l40s", { mode = "vgpu", resource = "nvidia.com/L40S-24C" })
    local desks = cluster.namespace("desks", { ["namespace.cozystack.io/vgpu"] = "true" })
    cluster.budget(desks, { l40s = 1, total = 1 })
    local vmi = kubevirt.create(desks, "vm", { manifests.template("l40s", 1) })
    local source = kubevirt.boot(vmi)
    local target = kubevirt.begin_migration(vmi)
    cluster.await_free("l40s", 2, 1)
    cluster.await_used(desks, { l40s = "1", total = "1" })

    kubevirt.finish_migration(vmi, source, target)
    claims.await(scene.template_claim(vmi, 0), "Attached on n4")
    cluster.await_free("l40s", 3, 2)
    cluster.await_used(desks, { l40s = "1", total = "1" })
  end)

  it("changes no claim when it fails", function()
    local train = claims.bound(vision, "h100", 1, "n1")
    local vmi = kubevirt.create(vision, "vm", { manifests.held(train) })
    kubevirt.boot(vmi)
    local before = claims.await(train, "Attached on n1")
    local target = kubevirt.begin_migration(vmi)
    cluster.await_free("h100", 6, 3)
    api.set_status(target, { phase = "Failed" })
    cluster.await_free("h100", 7, 4)
    assert.same(before.status, api.get(train).status)
  end)

  it("shares the charge between two launchers, and no more", function()
    local vmi = kubevirt.create(vision, "vm", { manifests.template("h100", 1) })
    kubevirt.boot(vmi)
    kubevirt.begin_migration(vmi)
    eventually(function()
      assert.refused(kubevirt.controller.dry_run(manifests.target(vmi)), "exceeded quota: ", "is 1 and 1 is in use")
    end)
  end)
end)
