local api = require("support.api")
local cluster = require("support.cluster")
local eventually = require("support.eventually")
local json = require("support.json")
local objects = require("support.objects")
local replicas = require("support.replicas")
local shell = require("support.shell")

local GATE, OTHER = "gpu.cozystack.io/claims", "example.com/other"

-- Returns the output and the exit status.
local function cleanup(...)
  return shell.try({ os.getenv("E2E_BINARY"), "cleanup", "--kubeconfig", shell.sandbox .. "/kubeconfig", ... })
end

local function finalizers(object)
  return api.get(object).metadata.finalizers or {}
end

local function gates(pod)
  return api.get(pod).spec.schedulingGates or {}
end

-- Waits until the operator has added its finalizer.
local function protected(object)
  eventually(function()
    assert.contains(table.concat(finalizers(object), " "), "-protection")
  end)
  return object
end

-- The pod webhook never sees kube-system, so this pod is as any is after an uninstall.
local function unjudged_pod(gate_list)
  return cluster.pod("kube-system", { cpu = 1 }, { schedulingGates = gate_list })
end

local function serve_devices(served)
  local patch = ('[{"op": "replace", "path": "/spec/versions/0/served", "value": %s}]'):format(served)
  shell.must(shell.kubectl("patch", "crd", "gpudevices.gpu.cozystack.io", "--type=json", "--patch", patch))
  eventually(function()
    assert.equal(served and 200 or 404, api.try_get(api.object("GPUDevice")).code)
  end)
end

describe("bursar cleanup", function()
  local namespace, class

  before_each(function()
    namespace = cluster.namespace("vision")
    cluster.node(objects.unique("node"), 4)
    class = protected(cluster.class("h100"))
    cluster.await_free("h100", 4, 4)
  end)
  after_each(function()
    api.delete(api.object("Pod", "kube-system"))
    cluster.reset()
  end)

  it("removes only our finalizers and our gate, so that a deletion ends, and a dry run removes nothing", function()
    local claim = objects.claim(namespace, "h100", 1, { name = "train" })
    claim.metadata.finalizers = { OTHER }
    protected(api.add(claim))
    local device = protected(api.add(objects.claim(namespace, "h100", 1, { kind = "GPUDevice", name = "old" })))
    local gated = unjudged_pod({ { name = OTHER }, { name = GATE }, { name = "example.com/last" } })
    local bystander = unjudged_pod({ { name = OTHER } })
    replicas.stop()
    api.delete(device)

    local lines = table.concat({
      "GPUClaim " .. namespace .. "/train: VERB finalizer gpu.cozystack.io/claim-protection\n",
      "GPUDevice " .. namespace .. "/old: VERB finalizer gpu.cozystack.io/device-protection\n",
      "GPUClass h100: VERB finalizer gpu.cozystack.io/class-protection\n",
      "Pod kube-system/" .. gated.metadata.name .. ": VERB scheduling gate gpu.cozystack.io/claims\n",
    })
    assert.same({ (lines:gsub("VERB", "would remove")), 0 }, { cleanup("--dry-run") })
    assert.same({ (lines:gsub("VERB", "removed")), 0 }, { cleanup("--context", "sandbox") })
    assert.same({ OTHER }, finalizers(claim))
    assert.equal(404, api.try_get(device).code)
    assert.same({}, finalizers(class))
    assert.same({ { name = OTHER }, { name = "example.com/last" } }, gates(gated))
    assert.same({ { name = OTHER } }, gates(bystander))
    assert.same({ "Nothing to clean up.\n", 0 }, { cleanup() })
    api.patch(claim, { metadata = { finalizers = json.null } })
  end)

  it("reads every page of a list", function()
    replicas.stop()
    api.burst(201, function()
      return objects.pod("kube-system", { cpu = 1 }, { schedulingGates = { { name = GATE } } })
    end, 8)()
    local output, status = cleanup()
    assert.equal(0, status, output)
    assert.equal(201, select(2, output:gsub("removed scheduling gate", "")))
    assert.same({ "Nothing to clean up.\n", 0 }, { cleanup() })
  end)

  it("goes on past a pod that it may not change, and then fails with the cause", function()
    local judged = cluster.pod(cluster.namespace("first"), 1, { schedulingGates = { { name = GATE } } })
    local later = unjudged_pod({ { name = GATE } })
    replicas.stop()
    local output, status = cleanup()
    assert.equal(1, status, output)
    assert.contains(output, judged.metadata.name .. ": FAILED to remove", "1 of 3 objects failed", "pods.bursar.dev")
    assert.same({ { name = GATE } }, gates(judged))
    assert.same({}, gates(later))
  end)

  it("takes a kind that is not served for empty", function()
    replicas.stop()
    finally(function()
      serve_devices(true)
    end)
    serve_devices(false)
    assert.same({ "GPUClass h100: removed finalizer gpu.cozystack.io/class-protection\n", 0 }, { cleanup() })
  end)

  it("changes nothing after a mistake in its flags", function()
    for flag, cause in pairs({ ["--dryrun"] = "did you mean --dry-run?", ["--context=elsewhere"] = "elsewhere" }) do
      local output, status = cleanup(flag)
      assert.equal(2, status, output)
      assert.contains(output, cause)
      assert.is_not.contains(output, "removed")
    end
  end)
end)
