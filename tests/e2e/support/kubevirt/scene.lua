-- The cluster that the specs of VMs start from, and what they read off it.
local api = require("support.api")
local assert = require("luassert")
local claims = require("support.claims")
local cluster = require("support.cluster")
local eventually = require("support.eventually")
local json = require("support.json")
local manifests = require("support.kubevirt.manifests")
local objects = require("support.objects")
local shell = require("support.shell")

local scene = { GATE = "gpu.cozystack.io/claims" }

-- Class h100 on nodes n1 and n2 with 4 units each, and a tenant with a budget of `limit`. Returns the tenant's name.
function scene.set(limit)
  api.add(manifests.node("n1", 4))
  api.add(manifests.node("n2", 4))
  api.add(objects.class("h100"))
  local tenant = cluster.tenant("vision", { h100 = limit })
  cluster.await_free("h100", 8, 4)
  return tenant
end

-- Another tenant's pod takes that many units of the node. Returns the pod once h100 has `free` units left.
function scene.occupy(node, units, free)
  local pod = cluster.pod(cluster.namespace("other"), units, { nodeName = node })
  cluster.await_status("GPUClass", "h100", { free = free })
  return pod
end

-- A claim on n2 in an otherwise empty cluster, where neither the binder nor the scheduler would prefer n2.
function scene.claim_on_n2(namespace, count, options)
  local filler = scene.occupy("n1", 4, 4)
  local claim = claims.bound(namespace, "h100", count, "n2", options)
  api.delete(filler)
  cluster.await_free("h100", 8 - count, 4)
  return claim
end

-- Gives the binder its turn, before a spec asserts that it did nothing: an order comes and goes.
function scene.catch_up()
  local claim = claims.add(cluster.namespace("probe"), "h100", 1)
  eventually(function()
    assert.equal("Bound", (api.get(claim).status or {}).phase)
  end)
  api.delete(claim)
  cluster.await_gone(claim)
end

-- What names the template claim of that entry.
function scene.template_claim(vmi, entry)
  return api.object("GPUClaim", vmi.metadata.namespace, ("%s-gpu-%d"):format(vmi.metadata.name, entry))
end

-- The names of a pod's scheduling gates.
function scene.gates(pod)
  local names = {}
  for i, gate in ipairs(pod.spec.schedulingGates or {}) do
    names[i] = gate.name
  end
  return names
end

function scene.assert_gated(pod)
  assert.same({ scene.GATE }, scene.gates(api.get(pod)))
end

function scene.affinity_terms(pod)
  return pod.spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms
end

-- Waits until each affinity term of the pod has the pin, and returns the pod.
function scene.await_pinned(pod, node)
  return eventually(function()
    local now = api.get(pod)
    for _, term in ipairs(scene.affinity_terms(now)) do
      assert.same({ { key = "metadata.name", operator = "In", values = { node } } }, term.matchFields)
    end
    return now
  end)
end

-- Waits for bursar's Warning with that reason on the VMI, and returns its message.
function scene.await_warning(vmi, reason)
  return eventually(function()
    for _, event in ipairs(api.list("Event", vmi.metadata.namespace)) do
      local on = event.involvedObject
      if on.kind == vmi.kind and on.uid == vmi.metadata.uid and event.reason == reason and event.type == "Warning" then
        return event.message
      end
    end
    error(("VMI %s has no Warning %s"):format(vmi.metadata.name, reason))
  end)
end

function scene.set_ready(node, status)
  local condition = { type = "Ready", status = status, lastTransitionTime = os.date("!%Y-%m-%dT%H:%M:%SZ") }
  api.set_status(api.object("Node", nil, node), { conditions = { condition } })
end

-- Someone else's admission policy refuses, with "not today", the operation on the resource in that namespace. It takes
-- a moment to come into force. The function that it returns removes the policy.
function scene.forbid(namespace, operation, resource)
  local function manifest(kind, spec)
    local object = api.object(kind, nil, namespace, { apiVersion = "admissionregistration.k8s.io/v1", spec = spec })
    return json.encode(object)
  end
  local rule = { apiGroups = { "*" }, apiVersions = { "*" }, operations = { operation }, resources = { resource } }
  local file = shell.scratch(manifest("ValidatingAdmissionPolicy", {
    matchConstraints = { resourceRules = { rule } },
    validations = { { expression = ("request.namespace != '%s'"):format(namespace), message = "not today" } },
  }) .. manifest("ValidatingAdmissionPolicyBinding", { policyName = namespace, validationActions = { "Deny" } }))
  local function kubectl(verb)
    shell.must(shell.kubectl(verb, "--filename", file))
  end
  kubectl("create")
  return function()
    kubectl("delete")
  end
end

return scene
