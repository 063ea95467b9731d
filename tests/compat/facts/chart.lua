-- What Helm makes of the chart in the working directory: its kinds, values, objects and webhooks.
local cli = require("support.cli")
local files = require("tests.compat.files")
local json = require("dkjson")
local pin = require("tests.compat.pin")

local chart = {}

local function run(words)
  local result = cli.program(words)
  assert(result.status == 0, result.err)
  return result.out
end

-- The objects that a chart renders to, with these further options of Helm.
function chart.render(folder, ...)
  local yaml = run({ "helm", "template", "bursar", folder, "--namespace", "bursar-system", ... })
  local stream = run({ "kubectl", "patch", "--local", "--type=merge", "--patch={}", "-o=json", "-f-", stdin = yaml })
  return (json.decode(run({ "jq", "--slurp", "--compact-output", ".", stdin = stream })))
end

local rendered = {}

local function objects_with(values)
  rendered[values] = rendered[values] or chart.render("chart", "--values", cli.file(values))
  return rendered[values]
end

local DEFAULTS = "{}"
local OPTIONAL_PARTS = [[
cozystack: {enabled: true}
policy: {files: {budgets.lua: "return {}"}}
certificates: {certManager: {enabled: true}}
clientCA: "-----BEGIN CERTIFICATE-----\n-----END CERTIFICATE-----\n"
networkPolicy: {enabled: true, webhookFrom: [{ipBlock: {cidr: 10.0.0.0/28}}]}
monitoring: {serviceMonitor: {enabled: true}, rules: {enabled: true}, dashboard: {enabled: true}}
]]

local PROSE = { description = true, title = true, ["$schema"] = true, definitions = true }
local NESTED = { properties = true, items = true, additionalProperties = true }

-- All that restricts a field is on its one line, so that a new restriction changes a line. What it allows has lines of
-- its own, so that allowing more only adds one.
local function add_schema(facts, prefix, schema, at, ignored)
  local terms = { schema.type and pin.show(schema.type):gsub('"', "") or "any" }
  for _, key in ipairs(pin.sorted_keys(schema)) do
    local value = schema[key]
    if key == "enum" then
      terms[#terms + 1] = "enum"
      for _, allowed in ipairs(value) do
        facts:add("%s %s allows %s", prefix, at, pin.show(allowed))
      end
    elseif key == "x-kubernetes-validations" then
      for _, validation in ipairs(value) do
        terms[#terms + 1] = "rule=" .. pin.show(validation.rule)
      end
    elseif key ~= "type" and key ~= ignored and not PROSE[key] and not (NESTED[key] and type(value) == "table") then
      terms[#terms + 1] = key .. "=" .. pin.show(value)
    end
  end
  facts:add("%s %s %s", prefix, at, table.concat(terms, " "))
  local stem = at == "." and "" or at
  for name, field in pairs(schema.properties or {}) do
    add_schema(facts, prefix, field, stem .. "." .. name, ignored)
  end
  for key, step in pairs({ items = "[]", additionalProperties = ".*" }) do
    if type(schema[key]) == "table" then
      add_schema(facts, prefix, schema[key], stem .. step, ignored)
    end
  end
end

local function add_kind(facts, spec)
  local kind = spec.names.kind
  facts:add("%s is %s.%s, %s", kind, spec.names.plural, spec.group, spec.scope)
  for _, list in ipairs({ "shortNames", "categories" }) do
    for _, name in ipairs(spec.names[list] or {}) do
      facts:add("%s %s has %s", kind, list, name)
    end
  end
  for _, version in ipairs(spec.versions) do
    local prefix = kind .. " " .. version.name
    facts:add("%s served=%s", prefix, version.served)
    for name in pairs(version.subresources or {}) do
      facts:add("%s subresource %s", prefix, name)
    end
    for _, column in ipairs(version.additionalPrinterColumns or {}) do
      facts:add("%s column %s %s %s", prefix, column.name, column.type, column.jsonPath)
    end
    for _, field in ipairs(version.selectableFields or {}) do
      facts:add("%s selectable %s", prefix, field.jsonPath)
    end
    add_schema(facts, prefix, version.schema.openAPIV3Schema, ".")
  end
end

function chart.kinds(facts)
  for _, object in ipairs(objects_with(DEFAULTS)) do
    if object.kind == "CustomResourceDefinition" then
      add_kind(facts, object.spec)
    end
  end
end

local function resolved(schema, root)
  if type(schema) ~= "table" then
    return schema
  end
  local reference = schema["$ref"]
  schema["$ref"] = nil
  for key, value in pairs(reference and root.definitions[reference:match("[^/]+$")] or {}) do
    schema[key] = schema[key] or value
  end
  for key, value in pairs(schema) do
    schema[key] = resolved(value, root)
  end
  return schema
end

local function add_defaults(facts, value, at)
  if pin.json_type(value) ~= "object" or not next(value) then
    return facts:add("default %s %s", at, pin.show(value))
  end
  for key, member in pairs(value) do
    add_defaults(facts, member, at .. "." .. key)
  end
end

-- A required value has a default, so `required` restricts no user. The samples' computed values check it.
function chart.values(facts)
  local schema = json.decode(files.read("chart/values.schema.json"), 1, json.null)
  add_schema(facts, "value", resolved(schema, schema), ".", "required")
  local printer = cli.folder({
    ["Chart.yaml"] = files.read("chart/Chart.yaml"),
    ["values.yaml"] = files.read("chart/values.yaml"),
    ["templates/values.yaml"] = "{{ toJson .Values }}",
  })
  add_defaults(facts, json.decode(run({ "helm", "template", printer }):match("\n({.*)"), 1, json.null), "")
end

local function add_details(facts, name, object)
  local spec = object.spec or {}
  if object.kind == "Deployment" then
    facts:add("%s selects %s", name, pin.show(spec.selector))
  elseif object.kind == "Service" then
    for _, port in ipairs(spec.ports) do
      facts:add("%s port %s %d", name, port.name, port.port)
    end
  elseif object.kind == "PrometheusRule" then
    for _, group in ipairs(spec.groups) do
      for _, rule in ipairs(group.rules) do
        facts:add("%s alert %s %s", name, rule.alert, rule.labels.severity)
      end
    end
  elseif object.kind == "ConfigMap" then
    for key in pairs(object.data) do
      facts:add("%s key %s", name, key)
    end
  end
end

-- A hook's objects do not outlast Helm's command, so nothing can depend on them.
function chart.objects(facts)
  for _, values in ipairs({ DEFAULTS, OPTIONAL_PARTS }) do
    for _, object in ipairs(objects_with(values)) do
      local metadata = object.metadata
      if not (metadata.annotations or {})["helm.sh/hook"] then
        local name = object.kind .. " " .. metadata.name
        facts:add("%s labels %s", name, "app.kubernetes.io/name=" .. metadata.labels["app.kubernetes.io/name"])
        for key, value in pairs(metadata.labels) do
          if not key:find("^app%.kubernetes%.io/") and key ~= "helm.sh/chart" then
            facts:add("%s labels %s=%s", name, key, value)
          end
        end
        for key, value in pairs(metadata.annotations or {}) do
          facts:add("%s annotation %s=%s", name, key, value)
        end
        add_details(facts, name, object)
      end
    end
  end
end

function chart.webhooks(facts)
  for _, object in ipairs(objects_with(DEFAULTS)) do
    for _, hook in ipairs(object.webhooks or {}) do
      local name = object.kind:match("^%u%l+"):lower() .. " " .. hook.name
      facts:add("%s %s failurePolicy=%s", name, hook.clientConfig.service.path, hook.failurePolicy)
      for _, rule in ipairs(hook.rules) do
        for _, resource in ipairs(rule.resources) do
          for _, operation in ipairs(rule.operations) do
            facts:add("%s on %s %s/%s", name, operation, table.concat(rule.apiGroups, ","), resource)
          end
        end
      end
    end
  end
end

return chart
