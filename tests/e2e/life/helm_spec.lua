-- One cluster's story: each spec goes on from the one before.
local api = require("support.api")
local claims = require("support.claims")
local cluster = require("support.cluster")
local eventually = require("support.eventually")
local install = require("support.life.install")
local json = require("support.json")
local objects = require("support.objects")
local policy = require("support.policy")
local shell = require("support.shell")
local traffic = require("support.traffic")

local KUEUE, CLAIMS_GATE = "kueue.x-k8s.io/admission", "gpu.cozystack.io/claims"
local LIFT = { spec = { schedulingGates = json.null, nodeSelector = { flavor = "h100" } } }

-- A copy of the chart with one file edited.
local function chart_with(file, edit)
  local chart = shell.scratch()
  shell.run({ "cp", "-r", "chart", chart })
  assert(require("pl.utils").writefile(chart .. "/" .. file, (edit(shell.read("chart/" .. file)))))
  return chart
end

local function generations()
  return require("pl.tablex").imap(function(configuration)
    return api.get(configuration).metadata.generation
  end, install.CONFIGURATIONS)
end

describe("a Helm release", function()
  local vision, speech, busy, running, queued, before, held, hash, secret

  local function assert_state_is_kept()
    assert.equal(hash, eventually(policy.hash))
    assert.same(secret.data, api.get(install.SECRET).data)
    assert.refused(cluster.ask(speech, 1, { name = "unlucky" }), "no unlucky pods")
    assert.equal("Bound on n1", claims.state(held))
  end

  local function set_note()
    return api.patch(api.object("GPUBudget", nil, vision), { spec = { note = "kept" } }).spec.note
  end

  setup(function()
    install.wipe()
    install.kubectl("delete", "namespace", "bursar-system", "--ignore-not-found", "--wait=false")
    vision, speech, busy = cluster.namespace("vision"), cluster.namespace("speech"), cluster.namespace("busy")
    cluster.node("n1", 16)
    running = { cluster.pod(vision, 4, { nodeName = "n1" }), cluster.pod(vision, 2, { nodeName = "n1" }) }
    queued = cluster.pod(vision, 2, { schedulingGates = { { name = KUEUE } } })
    cluster.await_gone(api.object("Namespace", nil, "bursar-system"), 60)
    before = install.snapshot()
  end)

  it("counts the GPU pods that already run, and touches none, even over their budget", function()
    local released = chart_with("values.yaml", function()
      return shell.read("tests/e2e/support/life/released-values.yaml")
    end)
    local command, found = install
      .page("Install")
      :match("helm install.*")
      :gsub("%./chart", released .. " --set workloadAdvice.enabled=false")
    assert.equal(1, found)
    install.run(command)
    install.adopt()

    cluster.budget(vision, { [objects.GPU] = 4 })
    cluster.await_used(vision, { [objects.GPU] = "6" })
    assert.refused(cluster.submit(vision, 1), "is 4 and 6 is in use")
    for _, pod in ipairs({ running[1], running[2], queued }) do
      assert.same(pod, api.get(pod))
    end
  end)

  it("judges a pod that Kueue had queued before it, once Kueue lets that go", function()
    assert.refused(api.try_patch(queued, LIFT), "is 4 and 6 is in use")
    assert.same(queued, api.get(queued))
  end)

  it("leaves the last word to the lower of a budget and a ResourceQuota on the same GPUs", function()
    local key = "requests." .. objects.GPU
    cluster.budget(speech, { [objects.GPU] = 4 })
    local quota = api.add(api.object("ResourceQuota", speech, "gpus", { spec = { hard = { [key] = "6" } } }))
    local function await_quota(used)
      eventually(function()
        assert.equal(used, api.get(quota).status.used[key])
      end)
    end
    await_quota("0")
    assert.refused(cluster.submit(speech, 5), "pods.bursar.dev", "is 4 and 0 is in use")
    assert.equal("0", api.get(quota).status.used[key])

    -- The quota counts a pod while it is queued, and the budget does not.
    local gated = cluster.pod(speech, 4, { schedulingGates = { { name = KUEUE } } })
    assert.refused(cluster.ask(speech, 3), "exceeded quota: gpus")
    assert.admitted(cluster.ask(speech, 2))
    assert.admitted(api.try_patch(gated, LIFT))
    cluster.await_used(speech, { [objects.GPU] = "4" })
    await_quota("4")
    assert.refused(cluster.ask(speech, 1), "pods.bursar.dev", "is 4 and 4 is in use")
    api.delete(gated)
    api.delete(quota)
    cluster.await_used(speech, { [objects.GPU] = "0" })
  end)

  it("upgrades its CRDs with --reuse-values, fails no request, and keeps the policy and the certificate", function()
    policy.install(policy.review('if request.name == "unlucky" then return "refuse", "no unlucky pods" end'))
    cluster.class("h100")
    held = claims.bound(speech, "h100", 2, "n1")
    hash, secret = policy.hash(), api.get(install.SECRET)
    local later = chart_with("templates/crds/gpubudget.yaml", function(text)
      return text:gsub("\n( +)limits:\n", "\n%1note: {type: string}\n%1limits:\n", 1)
    end)
    assert.is_nil(set_note())

    local bundles, old = install.bundles(), generations()
    traffic.undisturbed_by(busy, function()
      shell.helm("upgrade", "bursar", later, "--reuse-values", "--set", "resourcePrefixes={nvidia.com/,example.com/}")
    end)
    -- Helm's own write alone: a caBundle that was wiped and put back would make two.
    assert.same({ old[1] + 1, old[2] + 1 }, generations())
    assert.same(bundles, install.bundles())
    eventually(function()
      assert.equal("kept", set_note())
    end)
    install.stop()
    install.adopt()
    assert_state_is_kept()
  end)

  it("rolls back in the same way, CRDs too", function()
    local old = generations()
    traffic.undisturbed_by(busy, function()
      shell.helm("rollback", "bursar")
    end)
    assert.same({ old[1] + 1, old[2] + 1 }, generations())
    assert.is_not.contains(shell.helm("get", "values", "bursar"), "resourcePrefixes")
    eventually(function()
      assert.is_nil(set_note())
    end)
    assert_state_is_kept()
    api.delete(api.object("Pod", busy))
  end)

  it("has a caBundle given to a webhook that an upgrade adds", function()
    assert.is_nil(install.bundles()["workloads.bursar.dev"])
    install.run(install.page("Upgrading"):gsub("\n$", " --set workloadAdvice.enabled=true"))
    eventually(function()
      assert.equal(secret.data["ca.crt"], install.bundles()["workloads.bursar.dev"])
    end)
  end)

  it("is not purged while it is installed", function()
    local output, status = shell.bursar("cleanup", "--purge")
    assert.equal(1, status, output)
    assert.contains(output, "still installed")
    output = shell.must(shell.bursar("cleanup", "--purge", "--dry-run"))
    assert.contains(output, "CustomResourceDefinition gpuusages.bursar.dev: would delete")
    assert.same({ "gpu.cozystack.io/claim-protection" }, api.get(held).metadata.finalizers)
  end)

  it("blocks nothing after an uninstall and a cleanup, and a new install takes up what it kept", function()
    local doomed = claims.bound(speech, "h100", 1, "n1")
    local launcher = cluster.pod(speech, { cpu = 1 }, { schedulingGates = { { name = CLAIMS_GATE } } })
    local today = shell.day("UTC")
    local month = today:sub(1, 7)
    local usage = api.add(api.object("GPUUsage", nil, month .. ".former", {
      spec = {
        namespace = "former",
        month = month,
        meteredUntil = os.date("!%Y-%m-%dT%H:%M:%SZ"),
        seconds = { [today] = { h100 = "7200" } },
      },
    }))
    install.stop()
    local budgets, records = api.list("GPUBudget"), api.list("GPUUsage")
    install.run(install.page("Removing", 2))

    for _, configuration in ipairs(install.CONFIGURATIONS) do
      assert.equal(404, api.try_get(configuration).code)
    end
    local unjudged = eventually(function()
      return cluster.pod(vision, 1)
    end)
    assert.is_nil(api.get(launcher).spec.schedulingGates)
    assert.is_nil(api.get(api.object("GPUClass", nil, "h100")).metadata.finalizers)
    api.delete(doomed)
    assert.equal(404, api.try_get(doomed).code)
    assert.same(budgets, api.list("GPUBudget"))
    assert.same(records, api.list("GPUUsage"))
    assert.equal(404, api.try_get(api.object("GPUBalance", vision, "gpus")).code)

    install.helm()
    install.adopt()
    assert_state_is_kept()
    assert.refused(cluster.ask(vision, 1), "is 4 and 7 is in use")
    assert.contains(shell.bursar("report", "--month", month, "--output", "csv"), usage.spec.namespace)
    eventually(function()
      assert.same({ "gpu.cozystack.io/claim-protection" }, api.get(held).metadata.finalizers)
    end)
    api.delete(unjudged)
    api.delete(launcher)
  end)

  it("leaves no trace after the way out that docs/install.md gives", function()
    -- An Event on a Node is kept in `default`.
    local intruder = cluster.pod("kube-system", 10, { nodeName = "n1" })
    cluster.await_reason(api.object("Node", nil, "n1"), "Displaced")
    api.delete(intruder)
    assert.is_true(#install.changes_since(before) > 40)

    install.stop()
    install.run(install.page("Removing"))
    eventually(function()
      assert.same({}, install.changes_since(before))
    end)
    assert.same({ "Nothing to clean up.\n", 0 }, { shell.bursar("cleanup", "--purge") })
  end)

  it("starts afresh after that", function()
    install.helm()
    install.adopt()
    assert.admitted(cluster.ask(vision, 1, { name = "unlucky" }))
    cluster.reset()
  end)
end)
