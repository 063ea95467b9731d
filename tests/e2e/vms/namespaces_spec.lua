-- The chart's values name none of the users here.
local api = require("support.api")
local claims = require("support.claims")
local cluster = require("support.cluster")
local eventually = require("support.eventually")
local kubevirt = require("support.kubevirt")
local manifests = require("support.kubevirt.manifests")
local replicas = require("support.replicas")
local scene = require("support.kubevirt.scene")

local ONLY_KUBEVIRT = "only KubeVirt makes a VirtualMachineInstance the owner of a GPU pod"

-- The ServiceAccount kubevirt-controller of a namespace, with the right to create pods in `tenant`.
local function controller_of(namespace, tenant)
  local user = ("system:serviceaccount:%s:kubevirt-controller"):format(namespace)
  api.add(api.object("RoleBinding", tenant, namespace, {
    roleRef = { apiGroup = "rbac.authorization.k8s.io", kind = "ClusterRole", name = "kubevirt-controller" },
    subjects = { { kind = "User", name = user } },
  }))
  return api.as(user)
end

local function await_answer(check, user, pod, ...)
  local parts = { ... }
  eventually(function()
    check(user.dry_run(pod), table.unpack(parts))
  end)
end

describe("KubeVirt's controller", function()
  local vision, vmi, settings

  -- Returns once every replica has seen the object as virt-operator leaves it.
  local function deploy(namespace)
    settings = api.add(manifests.object("KubeVirt", namespace, "kubevirt", { spec = { workloads = {} } }))
    api.set_status(settings, { phase = "Deployed" })
    replicas.await_cached("kubevirts", 1)
    local controller = controller_of(namespace, vision)
    await_answer(assert.admitted, controller, manifests.launcher(vmi))
    return controller
  end

  lazy_setup(kubevirt.install)
  before_each(function()
    vision = scene.set(2)
    vmi = kubevirt.create(vision, "vm", { manifests.held(claims.bound(vision, "h100", 2, "n1")) })
  end)
  after_each(kubevirt.reset)

  it("starts VMs from whichever namespace KubeVirt is deployed in, and no longer once it is gone", function()
    local usual = kubevirt.controller
    finally(function()
      kubevirt.controller = usual
    end)
    kubevirt.controller = deploy(cluster.namespace("openshift-cnv"))
    assert.equal("n1", kubevirt.boot(vmi).spec.nodeName)
    cluster.await_used(vision, { h100 = "2" })

    api.delete(settings)
    await_answer(assert.refused, kubevirt.controller, manifests.launcher(vmi), ONLY_KUBEVIRT)
  end)

  it("is not a tenant's account of that name, even beside a KubeVirt object of the tenant's own", function()
    local real = deploy(cluster.namespace("harvester-system"))
    local own = api.add(manifests.object("KubeVirt", vision, "kubevirt", { status = { phase = "Deployed" } }))
    for _, namespace in ipairs({ vision, "cozy-kubevirt" }) do
      await_answer(assert.refused, controller_of(namespace, vision), manifests.launcher(vmi), ONLY_KUBEVIRT)
    end
    assert.admitted(real.dry_run(manifests.launcher(vmi)))
    api.delete(own)
    assert.admitted(real.dry_run(manifests.launcher(vmi)))
  end)
end)
