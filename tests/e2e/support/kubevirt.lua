-- Plays KubeVirt, a step at a time: virt-controller under its own user name, and the parts of virt-handler and the
-- kubelet. Nothing runs in the background. A spec that uses this calls `after_each(kubevirt.reset)`.
local api = require("support.api")
local assert = require("luassert")
local cluster = require("support.cluster")
local eventually = require("support.eventually")
local json = require("support.json")
local manifests = require("support.kubevirt.manifests")
local replicas = require("support.replicas")
local shell = require("support.shell")

local kubevirt = { controller = api.as("system:serviceaccount:kubevirt:kubevirt-controller") }

local HERE = "tests/e2e/support/kubevirt/"
local CAPTURES = (os.getenv("KUBEVIRT_CAPTURES") or "../shared/fixtures/kubevirt") .. "/"
local KINDS = { "virtualmachineinstance", "virtualmachine", "kubevirt" }

local function installed()
  return api.try_get(manifests.object("KubeVirt")).ok
end

-- A file that was captured from a real KubeVirt, decoded; nil where no copy is at hand.
function kubevirt.capture(name)
  return json.decode(shell.read(CAPTURES .. name) or "")
end

local function kubectl_on_manifests(...)
  local words = { "--filename", HERE .. "rbac.yaml", ... }
  for _, kind in ipairs(KINDS) do
    local real = CAPTURES .. "crd-" .. kind .. ".json"
    table.insert(words, "--filename=" .. (shell.read(real) and real or HERE .. "crd-" .. kind .. ".yaml"))
  end
  shell.must(shell.kubectl(table.unpack(words)))
end

local function await_served(served)
  for _, kind in ipairs(KINDS) do
    replicas.await_served(kind .. "s", served)
  end
end

-- Installs the CRDs, the real ones where they are at hand, and waits until every replica watches them.
function kubevirt.install()
  if not installed() then
    kubectl_on_manifests("create")
  end
  await_served(true)
end

function kubevirt.uninstall()
  if installed() then
    kubectl_on_manifests("delete", "--timeout=30s")
  end
  await_served(false)
end

local function stored(response)
  assert.admitted(response)
  return response.body
end

-- The VMI has no status subresource.
local function report(vmi, status)
  return stored(kubevirt.controller.patch(vmi, { status = status }))
end

local function list_pod(vmi, pod, phase)
  report(vmi, { phase = phase, activePods = { [pod.metadata.uid] = pod.spec.nodeName or "" } })
end

local function settle_on(vmi, node)
  local labels = { ["kubevirt.io/nodeName"] = node }
  stored(kubevirt.controller.patch(vmi, { metadata = { labels = labels }, status = { nodeName = node } }))
end

-- Creates a VirtualMachine whose runStrategy is Always, and starts it. Returns the VMI and the VirtualMachine.
function kubevirt.create(namespace, name, references, spec)
  local vm = api.add(manifests.vm(namespace, name, "Always", references, spec))
  return kubevirt.start(vm), vm
end

-- Creates a VirtualMachine's VMI, which must be admitted.
function kubevirt.start(vm)
  return stored(kubevirt.controller.create(manifests.instance(vm)))
end

-- Creates the VMI's launcher, or this pod in its place, and lists it. Returns the pod as it was admitted.
function kubevirt.launch(vmi, pod)
  pod = stored(kubevirt.controller.create(pod or manifests.launcher(vmi)))
  list_pod(vmi, pod, "Scheduling")
  return pod
end

local function start_pod(pod)
  eventually(function()
    local now = api.get(pod)
    assert(now.spec.nodeName, "not scheduled: " .. json.encode(api.condition(now, "PodScheduled")))
  end)
  return api.set_status(pod, { phase = "Running" })
end

-- Waits for the scheduler, and runs the guest. Returns the pod.
function kubevirt.run(vmi, pod)
  pod = start_pod(pod)
  list_pod(vmi, pod)
  settle_on(vmi, pod.spec.nodeName)
  report(vmi, { phase = "Running" })
  return pod
end

function kubevirt.boot(vmi)
  return kubevirt.run(vmi, kubevirt.launch(vmi))
end

-- Creates and lists a migration's target, and returns it once it runs. The guest has not moved yet.
function kubevirt.begin_migration(vmi)
  local target = stored(kubevirt.controller.create(manifests.target(api.get(vmi))))
  list_pod(vmi, target)
  target = start_pod(target)
  list_pod(vmi, target)
  return target
end

-- The source stays behind, finished and listed.
function kubevirt.finish_migration(vmi, source, target)
  settle_on(vmi, target.spec.nodeName)
  api.set_status(source, { phase = "Succeeded" })
end

-- Makes the VMI final, and leaves its pods as they are.
function kubevirt.fail(vmi)
  report(vmi, { phase = "Failed" })
end

-- An object that had no finalizer is gone already.
local function let_go(object)
  api.try_patch(object, { metadata = { finalizers = json.null } })
end

-- Deletes the VMI, unless that has been done. It disappears after its pods.
function kubevirt.stop(vmi)
  api.delete(vmi)
  for _, pod in ipairs(api.list("Pod", vmi.metadata.namespace)) do
    if (pod.metadata.labels or {})["kubevirt.io/created-by"] == vmi.metadata.uid then
      api.delete(api.object("Pod", vmi.metadata.namespace, pod.metadata.name))
    end
  end
  let_go(vmi)
end

-- Deletes KubeVirt's objects, and then does cluster.reset.
function kubevirt.reset()
  for _, kind in ipairs(installed() and { "VirtualMachineInstance", "VirtualMachine", "KubeVirt" } or {}) do
    for _, object in ipairs(api.get(manifests.object(kind)).items) do
      api.delete(object)
      let_go(object)
    end
  end
  cluster.reset()
end

return kubevirt
