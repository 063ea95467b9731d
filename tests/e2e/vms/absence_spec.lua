local api = require("support.api")
local claims = require("support.claims")
local cluster = require("support.cluster")
local json = require("support.json")
local kubevirt = require("support.kubevirt")
local manifests = require("support.kubevirt.manifests")
local replicas = require("support.replicas")
local scene = require("support.kubevirt.scene")

local held, template = manifests.held, manifests.template

describe("KubeVirt", function()
  after_each(kubevirt.reset)

  it("may arrive after the operator, leave and come back", function()
    kubevirt.uninstall()
    local vision = scene.set(3)
    local train = claims.bound(vision, "h100", 1, "n1")

    kubevirt.install()
    local vmi = kubevirt.create(vision, "vm", { held(train), template("h100", 1) })
    local pod = kubevirt.boot(vmi)
    assert.equal("n1", pod.spec.nodeName)

    api.patch(vmi, { metadata = { finalizers = json.null } })
    kubevirt.uninstall()
    api.delete(api.object("Pod", vision))
    assert.is_nil(claims.await(train, "Bound on n1").status.attachedTo)
    cluster.await_gone(scene.template_claim(vmi, 1))
    local second = claims.bound(vision, "h100", 2, "n1")
    replicas.await_metric("bursar_ready", nil, 1)

    kubevirt.install()
    assert.equal("n1", kubevirt.boot(kubevirt.create(vision, "vm", { held(train), held(second) })).spec.nodeName)
    cluster.await_used(vision, { h100 = "3" })
  end)
end)
