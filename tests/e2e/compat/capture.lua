-- Run as a spec by tests/compat/capture: writes what the scene stores into the folder SAMPLES.
local api = require("support.api")
local claims = require("support.claims")
local cluster = require("support.cluster")
local dra = require("support.dra")
local eventually = require("support.eventually")
local files = require("tests.compat.files")
local json = require("support.json")
local manifests = require("support.kubevirt.manifests")
local objects = require("support.objects")
local scene = require("tests.e2e.compat.scene")
local shell = require("support.shell")
local tablex = require("pl.tablex")
local webhook = require("support.webhook")

local SAMPLES, NAMESPACE = assert(os.getenv("SAMPLES")), "bursar-system"

local function save(name, value)
  local tidy = 'walk(if type == "object" then del(.managedFields) else . end)'
  files.write(SAMPLES .. "/" .. name, shell.run({ "jq", "--sort-keys", tidy, shell.scratch(json.encode(value)) }))
end

local function save_own(name, kind, object_name)
  save(name, api.get(api.object(kind, NAMESPACE, object_name)))
end

local function snapshot()
  local items = {}
  for _, kind in ipairs(scene.KINDS) do
    for _, item in ipairs(scene.list(kind)) do
      local foreign = item.kind == "Namespace" and not tablex.find(scene.TENANTS, item.metadata.name)
      items[#items + 1] = not foreign and item or nil
    end
  end
  return { apiVersion = "v1", kind = "List", items = items }
end

-- A review whose object is never stored leaves its hold.
local function leave_hold(route, resource, object, change)
  local review = webhook.review(object, resource)
  if change then
    change(review.request)
  end
  local response = webhook.post(route, review)
  assert.is_true(response.body.response.allowed, response.text)
end

local function requiring(key, values)
  local terms = { { matchExpressions = { { key = key, operator = "In", values = values } } } }
  return { nodeAffinity = { requiredDuringSchedulingIgnoredDuringExecution = { nodeSelectorTerms = terms } } }
end

local function leave_holds_of_reviews()
  local function pod(units, spec, change)
    leave_hold("/validate-pod", "pods", objects.pod("busy", units, spec), change)
  end
  pod(1, { name = "placed", nodeName = "n1" })
  pod(2, { name = "choosy", nodeSelector = { gpu = "h100" }, affinity = requiring("zone", { "east", "west" }) })
  local racks = {}
  for i = 1, 200 do
    racks[i] = "rack-" .. i
  end
  pod(1, { name = "abridged", affinity = requiring("rack", racks) })

  local gated = cluster.pod("busy", 3, { name = "ungated", schedulingGates = { { name = "example.com/queue" } } })
  pod(3, { name = "ungated" }, function(request)
    request.operation, request.oldObject, request.object.metadata = "UPDATE", gated, gated.metadata
  end)

  local vmi = api.add(manifests.vmi("busy", "guest", nil, { domain = { devices = { gpus = manifests.devices(1) } } }))
  local launcher = manifests.launcher(vmi)
  launcher.metadata.name = "virt-launcher-guest"
  leave_hold("/validate-pod", "pods", launcher, function(request)
    request.userInfo.username = "system:serviceaccount:kubevirt:kubevirt-controller"
  end)

  local either = dra.first_available(dra.request(dra.DRIVER, 2), dra.request("mig.nvidia.com", 4))
  leave_hold("/validate-resourceclaim", "resourceclaims", dra.claim("busy", { dra.request(dra.DRIVER), either }, "two"))
end

-- A webhook that fails makes the binder's writes end in a 500, whose outcome it cannot know.
local function leave_holds_of_binds()
  local config = api.get(webhook.CONFIGURATION).webhooks[1].clientConfig
  config.service.path = "/no-such-route"
  local rule = {
    apiGroups = { "gpu.cozystack.io" },
    apiVersions = { "*" },
    operations = { "UPDATE" },
    resources = { "gpuclaims/status", "gpudevices/status" },
  }
  local failing = { name = "failing.example.com", clientConfig = config, rules = { rule }, sideEffects = "None" }
  failing.admissionReviewVersions = { "v1" }
  api.add(api.object("ValidatingWebhookConfiguration", nil, "failing", { webhooks = { failing } }))
  eventually(function()
    assert.answered(500, api.as("admin", "system:masters").set_status(api.object("GPUClaim", "vision", "next"), {}))
  end)
  for _, kind in ipairs(claims.KINDS) do
    claims.queue("busy", "h100", 1, { name = kind:lower(), kind = kind })
  end
end

-- The Secret in the middle of a rotation, with the labels of each value's PEM blocks in place of the value.
local function secret_shape()
  local secret = api.object("Secret", NAMESPACE, "bursar-tls")
  api.patch(secret, { metadata = { annotations = { ["bursar.dev/rotate"] = "now" } } })
  secret = eventually(function()
    local stored = api.get(secret)
    return assert(stored.data["next.crt"]) and stored
  end)
  for key, value in pairs(secret.data) do
    secret.data[key] = {}
    for label in webhook.decode_base64(value):gmatch("BEGIN ([%u ]+)") do
      table.insert(secret.data[key], label)
    end
  end
  return secret
end

describe("the release", function()
  it("writes its samples", function()
    scene.build(SAMPLES .. "/policy")
    save("snapshot.json", snapshot())
    files.write(SAMPLES .. "/taken-at", os.date("!%Y-%m-%dT%H:%M:%SZ\n"))
    save_own("settings.json", "ConfigMap", "bursar-settings")
    save_own("policy.json", "ConfigMap", "bursar-policy")
    save_own("policy-last-good.json", "ConfigMap", "bursar-policy-last-good")
    save_own("ledger-origin.json", "ConfigMap", "bursar-ledger-origin")
    save_own("replicas.json", "Lease", "bursar-replicas")
    local values = json.decode(shell.helm("get", "values", "bursar", "--all", "--output", "json"))
    values.replicas, values.service.port = 2, 443 -- The sandbox sets these.
    save("computed-values.json", values)

    cluster.node("n3", 16, { gpu = "h100" })
    leave_holds_of_binds()
    eventually(function()
      assert.equal(2, cluster.holds("busy"))
    end)
    leave_holds_of_reviews()
    save(
      "ledger.json",
      eventually(function()
        local ledger = cluster.ledger()
        assert.equal(8, select(2, ledger.data:gsub("\nH ", "")), ledger.data)
        return ledger
      end)
    )
    save("tls-shape.json", secret_shape())
  end)
end)
