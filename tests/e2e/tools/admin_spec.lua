local api = require("support.api")
local cluster = require("support.cluster")
local decode = require("dkjson").decode
local eventually = require("support.eventually")
local json = require("support.json")
local objects = require("support.objects")
local policy = require("support.policy")
local replicas = require("support.replicas")
local shell = require("support.shell")
local utils = require("pl.utils")

local ROSTER = api.object("Lease", "bursar-system", "bursar-replicas")

local function words(...)
  local all = { os.getenv("E2E_BINARY"), ... }
  table.insert(all, "--kubeconfig=" .. shell.sandbox .. "/kubeconfig")
  return all
end

-- Runs a command, and checks its status and a part of its output.
local function expect(status, part, ...)
  local output, got = shell.try(words(...))
  assert(got == status and output:find(part, 1, true), ("status %d: %s"):format(got, output))
  return output
end

describe("policy push", function()
  local folder

  before_each(function()
    cluster.reset()
    policy.edit({ ["NOTES"] = "not Lua" })
    folder = shell.scratch()
    shell.run({ "mkdir", folder })
    local rule = policy.review('return "refuse", "closed today"')["admission.lua"]
    utils.writefile(folder .. "/admission.lua", "\xef\xbb\xbf" .. rule:gsub("\n", "\r\n"), true)
    utils.writefile(folder .. "/rule_spec.lua", "error()")
  end)

  after_each(function()
    api.patch(policy.CONFIGMAP, { metadata = { annotations = json.null } })
    if api.get(policy.CONFIGMAP).data["budgets.lua"] then
      api.patch(policy.CONFIGMAP, { data = { NOTES = json.null } })
    end
    policy.reset()
  end)

  it("returns once every replica runs the folder, and keeps an edit made by hand", function()
    local before = api.get(policy.CONFIGMAP)
    expect(0, "removed  budgets.lua", "policy", "push", folder, "--dry-run")
    assert.same(before, api.get(policy.CONFIGMAP))
    expect(2, "not installed in namespace default", "policy", "push", folder, "--operator-namespace=default")

    local hash = expect(0, "Every replica runs it (2 of 2)", "policy", "push", folder):match("Policy (%x+)")
    assert.equal(hash, policy.hash())
    assert.refused(cluster.ask(cluster.namespace("pushed"), 1), "closed today")
    local data = api.get(policy.CONFIGMAP).data
    assert.same({ NOTES = "not Lua", ["admission.lua"] = data["admission.lua"] }, data)
    local status = decode(expect(0, hash, "policy", "status", "-o", "json"))
    assert.same({ "bursar-1", "bursar-2" }, { status.items[1].name, status.items[2].name })

    policy.install(policy.review("return"))
    expect(1, "has edits that no push made", "policy", "push", folder)
    expect(0, "Every replica runs it", "policy", "push", folder, "--overwrite")
  end)

  it("writes nothing over an edit that lands while it checks", function()
    -- The command reads the ConfigMap first, and then waits at this pipe for the policy's text.
    local pipe = folder .. "/zone.lua"
    shell.run({ "mkfifo", pipe })
    local wait = shell.start(words("policy", "push", folder))
    local writer = assert(io.open(pipe, "w"))
    policy.edit({ NOTES = "edited meanwhile" })
    writer:close()
    local output, status = wait()
    assert.matches("someone changed ConfigMap bursar-policy just now", output, 1, true)
    assert.equal(1, status)
    assert.is_string(api.get(policy.CONFIGMAP).data["budgets.lua"])
  end)

  it("refuses a ConfigMap that another tool manages", function()
    for tool, mark in pairs({
      Helm = { "annotations", "meta.helm.sh/release-name" },
      ["Argo CD"] = { "annotations", "argocd.argoproj.io/tracking-id" },
      Flux = { "labels", "kustomize.toolkit.fluxcd.io/name" },
    }) do
      local marked = api.patch(policy.CONFIGMAP, { metadata = { [mark[1]] = { [mark[2]] = "gpus" } } })
      expect(1, tool .. " manages ConfigMap bursar-policy", "policy", "push", folder, "--overwrite")
      assert.same(
        marked.data,
        api.patch(policy.CONFIGMAP, { metadata = { [mark[1]] = { [mark[2]] = json.null } } }).data
      )
    end
  end)
end)

describe("init and doctor", function()
  before_each(cluster.reset)

  it("take a busy cluster to classes and budgets that apply as they are", function()
    local taints = { taints = { { key = objects.GPU, value = "present", effect = "NoSchedule" } } }
    cluster.node("big", 8, { ["nvidia.com/gpu.product"] = "NVIDIA-H100-80GB-HBM3" }, taints)
    cluster.node("cut", 7, { ["nvidia.com/gpu.product"] = "NVIDIA-A100-SXM4-40GB-MIG-1g.5gb" })
    cluster.node("odd", { ["gpu.intel.com/millicores"] = 1000 })
    local vision = cluster.namespace("vision")
    cluster.pod(vision, 2, { nodeName = "big" })
    expect(1, "no GPUClass has the resource name nvidia.com/gpu", "doctor")

    shell.must(shell.kubectl("apply", "-f", shell.scratch(expect(0, "GPUClass", "init"))))
    cluster.await_used(vision, { h100 = "2", total = "2" })
    expect(0, "Nothing to propose", "init")
    expect(0, "bursar answered a dry run", "doctor")
  end)

  it("tell of a dead install, and the replicas clear away what dead ones left", function()
    replicas.stop()
    assert.is_nil(api.get(ROSTER).metadata.annotations)
    local old = json.encode({ name = "killed", time = "2020-01-01T00:00:00Z" })
    api.patch(ROSTER, { metadata = { annotations = { ["replica.bursar.dev/killed"] = old } } })
    local patch = '[{"op": "remove", "path": "/webhooks/0/clientConfig/caBundle"}]'
    shell.kubectl("patch", "mutatingwebhookconfiguration", "bursar", "--type=json", "--patch", patch)
    patch = '[{"op": "replace", "path": "/webhooks/2/clientConfig/caBundle", "value": "anVuaw=="}]'
    shell.kubectl("patch", "validatingwebhookconfiguration", "bursar", "--type=json", "--patch", patch)

    local output = expect(1, "5 problems", "doctor")
    for _, part in ipairs({ "lacks a caBundle", "does not trust", "no verdict", "0 of 1 have", "no replica leads" }) do
      assert.matches(part, output, 1, true)
    end
    expect(1, "it has stopped reporting", "policy", "status")
    expect(1, "and has not been renewed", "doctor", "--at", "2099-01-01T00:00:00Z")

    replicas.start()
    eventually(function()
      expect(0, "No problem found", "doctor")
      assert.is_nil(api.get(ROSTER).metadata.annotations["replica.bursar.dev/killed"])
    end)
  end)
end)
