-- The part of the public interface that only a running operator shows. tests/compat has the rest.
local api = require("support.api")
local cluster = require("support.cluster")
local eventually = require("support.eventually")
local json = require("dkjson")
local objects = require("support.objects")
local pin = require("tests.compat.pin")
local replicas = require("support.replicas")
local scene = require("tests.e2e.compat.scene")
local shell = require("support.shell")
local webhook = require("support.webhook")

local NAMESPACE = "bursar-system"
-- Those whose values the product chooses.
local CLOSED_LABELS = { le = true, state = true, result = true, kind = true, reason = true }

local function add_metrics(facts)
  local page = replicas.probe(replicas.leader(), "/metrics").text
  for name, type in page:gmatch("# TYPE (%S+) (%S+)") do
    facts:add("%s is a %s", name, type)
  end
  for name, labels in page:gmatch("\n([%w_]+)([^\n]*) %S+") do
    local names = {}
    for label, value in labels:gmatch('([%w_]+)="([^"]*)"') do
      names[label] = true
      if CLOSED_LABELS[label] then
        facts:add("%s has %s=%s", name, label, value)
      end
    end
    facts:add("%s has the labels {%s}", name, table.concat(pin.sorted_keys(names), ","))
  end
end

local function add_routes(facts)
  for _, path in ipairs({ "/healthz", "/readyz", "/metrics" }) do
    facts:add("GET %s answers %d", path, replicas.probe(1, path).code)
  end
  local paths = {}
  for _, kind in ipairs({ "ValidatingWebhookConfiguration", "MutatingWebhookConfiguration" }) do
    for _, hook in ipairs(api.get(api.object(kind, nil, "bursar")).webhooks) do
      paths[hook.clientConfig.service.path] = true
    end
  end
  for path in pairs(paths) do
    local review = webhook.review(objects.pod("busy", {}), "pods")
    review.request.dryRun = true
    local answer = webhook.post(path, review).body or {}
    facts:add("POST %s answers with an %s of %s", path, answer.kind, answer.apiVersion)
  end
end

local function add_decisions(facts)
  assert.refused(cluster.ask("vision", 4, { name = "logged" }))
  facts:add_shape(
    "decision",
    eventually(function()
      return assert(replicas.decisions("logged")[1])
    end)
  )
end

local function add_marks(facts, name, object)
  for _, field in ipairs({ "labels", "annotations" }) do
    for key in pairs(object.metadata[field] or {}) do
      if key:find("bursar") or key:find("cozystack") or key == "app.kubernetes.io/managed-by" then
        facts:add("%s has in its %s %s", name, field, (key:gsub("^(replica%.bursar%.dev/).*", "%1*")))
      end
    end
  end
  for _, finalizer in ipairs(object.metadata.finalizers or {}) do
    if not finalizer:find("^kubevirt") then
      facts:add("%s has the finalizer %s", name, finalizer)
    end
  end
  for _, condition in ipairs(object.apiVersion:find("v1alpha1") and (object.status or {}).conditions or {}) do
    facts:add("%s has the condition %s", name, condition.type)
  end
end

-- The operator makes these only when it has something to keep in them.
local function provoke_maps()
  cluster.budget("group", {}, { parent = "research" })
  cluster.observed(cluster.budget("trial", { h100 = 0 }, { parent = "group", enforcement = "Audit" }))
  cluster.named_namespace("trial")
  api.delete(cluster.pod("trial", 1), 0)
  api.patch(api.object("GPUClass", nil, "h100"), { spec = { prices = { { from = "2020-01-01", perHour = 1 } } } })
  for _, name in ipairs({ "bursar-audit", "bursar-parents", "bursar-prices" }) do
    eventually(function()
      api.get(api.object("ConfigMap", NAMESPACE, name))
    end)
  end
end

local function add_objects(facts)
  provoke_maps()
  for _, kind in ipairs({ "ConfigMap", "Secret", "Lease", "GPULedger" }) do
    for _, object in ipairs(scene.list(api.object(kind, kind ~= "GPULedger" and NAMESPACE or nil))) do
      local name = kind .. " " .. object.metadata.name
      local of_helm = (object.metadata.labels or {})["app.kubernetes.io/managed-by"] == "Helm"
      if not of_helm and (name:find(" bursar") or kind == "GPULedger") then
        facts:add("%s exists", name)
        add_marks(facts, name, object)
      end
    end
  end
  for _, kind in ipairs(scene.KINDS) do
    for _, object in ipairs(kind.kind ~= "Namespace" and scene.list(kind) or {}) do
      add_marks(facts, object.kind, object)
      if object.kind == "GPUUsage" and object.metadata.name == object.spec.month .. "." .. object.spec.namespace then
        facts:add("GPUUsage is named MONTH.NAMESPACE")
      elseif object.kind == "GPUClaim" and object.metadata.ownerReferences then
        facts:add("GPUClaim of entry 1 of the VMI trainer is named %s", object.metadata.name)
      end
      for _, gpu in ipairs(object.kind == "VirtualMachineInstance" and object.spec.domain.devices.gpus or {}) do
        facts:add("VirtualMachineInstance gets a GPU named %s", gpu.name)
      end
    end
  end
end

local function add_commands(facts)
  for _, words in ipairs({ { "policy", "status" }, { "doctor" } }) do
    local name = table.concat(words, " ")
    local function printed(format)
      return shell.bursar(table.unpack(table.move({ "-o", format }, 1, 2, #words + 1, { table.unpack(words) })))
    end
    local output, status = printed("json")
    local decoded = json.decode(output, 1, json.null)
    facts:add_shape(name .. ": json", decoded)
    facts:add("%s exits with %d", name, status)
    facts:add_columns(name .. ": csv", (printed("csv")))
    for _, item in ipairs(name == "doctor" and decoded.items or {}) do
      facts:add("doctor checks %s", item.check)
    end
  end
  for name, words in pairs({
    ["policy push --dry-run"] = { "policy", "push", "--dry-run", scene.FOLDER .. "/policy" },
    ["policy push of a broken policy"] = { "policy", "push", scene.FOLDER .. "/../inputs/broken" },
    ["cleanup --dry-run"] = { "cleanup", "--dry-run" },
  }) do
    facts:add("%s exits with %d", name, select(2, shell.bursar(table.unpack(words))))
  end
end

describe("the running operator is as pinned in", function()
  lazy_setup(function()
    scene.build(scene.FOLDER .. "/policy")
  end)

  for _, part in ipairs({
    { "metrics", add_metrics },
    { "routes", add_routes },
    { "log", add_decisions },
    { "operator-objects", add_objects },
    { "operator-commands", add_commands },
    { "operator-messages", require("tests.e2e.compat.messages") },
  }) do
    it(part[1] .. ".txt", function()
      pin.check(part[1], part[2])
    end)
  end
end)
