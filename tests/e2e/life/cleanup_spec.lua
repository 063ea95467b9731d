local api = require("support.api")
local cluster = require("support.cluster")
local eventually = require("support.eventually")
local install = require("support.life.install")
local json = require("support.json")
local objects = require("support.objects")
local shell = require("support.shell")

local GROUP, FINALIZER = "gpu.cozystack.io/v1alpha1", "gpu.cozystack.io/class-protection"

describe("bursar cleanup spares", function()
  before_each(install.wipe)

  -- The flag for a user who may do all that a cleanup does, but may not read CRDs.
  local function as_janitor()
    install.run([=[
      kubectl create clusterrole janitor --verb=get,list,patch --resource=pods --dry-run=client --output=json |
        jq '.rules += [.rules[0] | .apiGroups = ["gpu.cozystack.io"] | .resources = ["*"]]' | kubectl apply -f -
      kubectl create clusterrolebinding janitor --clusterrole=janitor --user=janitor
    ]=])
    local kubeconfig = json.decode(install.kubectl("config", "view", "--raw", "--output=json"))
    kubeconfig.users[1].user.as = "janitor"
    return "--kubeconfig=" .. shell.scratch(json.encode(kubeconfig))
  end

  it("another controller's finalizers, also for a user who may not read CRDs", function()
    local crd = install.define(GROUP, "GPUClass", "gpuclasses", "Cluster")
    local class = objects.class("theirs")
    class.metadata.finalizers = { FINALIZER }
    api.add(class)
    local janitor = as_janitor()
    finally(function()
      api.patch(class, { metadata = { finalizers = json.null } })
      install.kubectl("delete", "crd/" .. crd.metadata.name, "clusterrole/janitor", "clusterrolebinding/janitor")
    end)
    local output = eventually(function()
      return shell.must(shell.bursar("cleanup", janitor))
    end)
    assert.contains(output, "another controller has the kind GPUClass")
    assert.same({ FINALIZER }, api.get(class).metadata.finalizers)
  end)

  it("none of bursar's own for that user", function()
    install.helm()
    install.kubectl("delete", "validatingwebhookconfiguration/bursar")
    install.kubectl("wait", "--for=condition=Established", "crd", "--all")
    local class = objects.class("ours")
    class.metadata.finalizers = { FINALIZER }
    api.add(class)
    local janitor = as_janitor()
    finally(function()
      install.kubectl("delete", "clusterrole/janitor", "clusterrolebinding/janitor")
    end)
    eventually(function()
      assert.same({ "GPUClass ours: removed finalizer " .. FINALIZER .. "\n", 0 }, { shell.bursar("cleanup", janitor) })
    end)
  end)

  it("an install whose webhook configurations were deleted", function()
    install.helm()
    for i, left in ipairs({ "MutatingWebhookConfiguration", "ClusterRoleBinding" }) do
      api.delete(install.CONFIGURATIONS[i])
      local output, status = shell.bursar("cleanup", "--purge")
      assert.equal(1, status, output)
      assert.contains(output, "nothing was changed", "still installed", left)
      local crd = api.get(api.object("CustomResourceDefinition", nil, "gpubudgets.bursar.dev"))
      assert.is_nil(crd.metadata.deletionTimestamp)
    end
  end)

  it("the policy and others' ConfigMaps in a purge, but not what it kept of budgets and classes", function()
    install.helm()
    install.adopt()
    api.add(objects.class("priced", { prices = { { from = "2020-01-01", perHour = 1 } } }))
    cluster.pod(cluster.tenant("trial", { priced = 0 }, { enforcement = "Audit" }), 1)
    local theirs = api.add(api.object("ConfigMap", "default", "bursar-audit"))
    local function own(name)
      return api.try_get(api.object("ConfigMap", "bursar-system", "bursar-" .. name)).code
    end
    eventually(function()
      assert.same({ 200, 200 }, { own("audit"), own("prices") })
    end)
    install.stop()
    install.run("helm uninstall bursar -n bursar-system")
    shell.must(shell.bursar("cleanup", "--purge"))
    assert.same({ 404, 404, 200 }, { own("audit"), own("prices"), own("policy") })
    assert.same(theirs, api.get(theirs))
    api.delete(theirs)
  end)

  -- The folder's last spec wants replicas that run.
  teardown(function()
    install.wipe()
    install.helm()
    install.adopt()
  end)
end)
