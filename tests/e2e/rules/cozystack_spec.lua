local api = require("support.api")
local cluster = require("support.cluster")
local eventually = require("support.eventually")
local replicas = require("support.replicas")
local shell = require("support.shell")

-- Flux's own CRD, where a copy of it is at hand.
local FLUX_CRD = os.getenv("FLUX_CRD") or "../shared/fixtures/flux/helmrelease-crd.yaml"
local CRD = shell.read(FLUX_CRD) and FLUX_CRD or "tests/e2e/support/helmrelease-crd.yaml"

local function kubectl(...)
  shell.must(shell.kubectl(...))
end

local function install_flux()
  kubectl("create", "--filename", CRD)
  eventually(function()
    api.list("HelmRelease")
  end)
  replicas.await_served("helmreleases", true)
end

local function uninstall_flux()
  kubectl("delete", "--filename", CRD)
  replicas.await_served("helmreleases", false)
end

local function release(namespace, name, quotas)
  local chart = { kind = "OCIRepository", name = "tenant" }
  local spec = { interval = "5m", chartRef = chart, values = { resourceQuotas = quotas } }
  return api.add(api.object("HelmRelease", namespace, name, { spec = spec }))
end

local function await_refusal(namespace, units, ...)
  local texts = { ... }
  eventually(function()
    assert.refused(cluster.ask(namespace, units), table.unpack(texts))
  end)
end

local function await_admission(namespace, units)
  eventually(function()
    assert.admitted(cluster.ask(namespace, units))
  end)
end

describe("Cozystack's tenants", function()
  lazy_setup(function()
    for _, name in ipairs({ "tenant-root", "tenant-acme", "tenant-acme-ml", "tenant-other" }) do
      api.add(api.object("Namespace", nil, name))
    end
  end)
  before_each(function()
    cluster.class("h100")
  end)
  after_each(cluster.reset)

  it("take limits from a HelmRelease whose CRD arrives late, and lose them when it goes", function()
    assert.admitted(cluster.ask("tenant-acme", 3))
    install_flux()
    release("tenant-root", "tenant-acme", { ["gpu.cozystack.io/h100"] = 2 })
    await_refusal("tenant-acme", 3, "budget gpu.cozystack.io/h100 of tenant tenant-acme is 2")

    uninstall_flux()
    await_admission("tenant-acme", 3)
    replicas.await_metric("bursar_ready", nil, 1)
  end)

  describe("with Flux", function()
    lazy_setup(install_flux)
    lazy_teardown(uninstall_flux)
    after_each(function()
      kubectl("delete", "helmreleases,pods", "--all", "--namespace", "tenant-acme")
      api.delete(api.object("HelmRelease", "tenant-root"))
    end)

    it("form a tree by their names, and only GPU keys with a slash count", function()
      release("tenant-root", "tenant-root", { ["gpuclass.cozystack.io/devices"] = "6" })
      release("tenant-root", "tenant-acme", { ["requests.nvidia.com/gpu"] = 4, cpu = 0, ["count/pods"] = 0, h100 = 0 })
      release("tenant-acme", "tenant-ml", { ["h100.gpuclass.cozystack.io/devices"] = 2 })
      await_refusal("tenant-acme-ml", 3, "of tenant tenant-acme-ml is 2")

      cluster.pod("tenant-acme", 3)
      await_refusal("tenant-acme-ml", 2, "of tenant tenant-acme is 4 and 3 is in use")
      await_refusal("tenant-other", 4, "of tenant tenant-root is 6 and 3 is in use")
      assert.admitted(cluster.ask("tenant-acme-ml", 1))
    end)

    it("hold to the lower of a HelmRelease and a GPUBudget", function()
      cluster.budget("tenant-acme", { h100 = 3 })
      local acme = release("tenant-root", "tenant-acme", { ["gpu.cozystack.io/h100"] = 2 })
      await_refusal("tenant-acme", 3, "of tenant tenant-acme is 2")
      api.patch(acme, { spec = { values = { resourceQuotas = { ["gpu.cozystack.io/h100"] = 5 } } } })
      await_admission("tenant-acme", 3)
      assert.refused(cluster.ask("tenant-acme", 4), "of tenant tenant-acme is 3")
    end)

    it("refuse a subtree's GPU requests under a malformed quota, and say why", function()
      local acme = release("tenant-root", "tenant-acme", { ["gpu.cozystack.io/h100"] = "plenty" })
      await_refusal("tenant-acme-ml", 1, "gpu.cozystack.io/h100", "plenty")
      assert.admitted(cluster.ask("tenant-other", 1))
      api.delete(acme)
      await_admission("tenant-acme-ml", 1)
    end)
  end)
end)
