-- What a policy can define, reach and expect to be given, found by running policies that report it.
local bursar = require("bursar")
local cli = require("support.cli")
local json = require("dkjson")
local recorder = require("tests.compat.facts.recorder")

local policy = {}

local GPU, DRIVER = "nvidia.com/gpu", "gpu.nvidia.com"
local TAINT = { key = "repair", value = "fan", effect = "NoSchedule" }
local CLASS = {
  vendor = "NVIDIA",
  model = "H100",
  profile = "whole",
  weight = 1.5,
  node_selector = { gpu = "h100" },
  tolerations = { { key = "dedicated", operator = "Exists" } },
}

-- The tenant `tenant-a` has every optional field, an hour of use, and a parent.
local function furnished(files, settings)
  local cluster = bursar.cluster({ files = files, settings = settings, cozystack = true }):class("h100", GPU, CLASS)
  cluster:node("n1", { [GPU] = 8 }, { labels = { gpu = "h100" } }):budget("research", { limits = { total = 99 } })
  cluster:tenant("tenant-a"):budget("tenant-a", {
    labels = { team = "vision" },
    annotations = { owner = "alice" },
    parent = "research",
    enforcement = "Deny",
    when_full = "Refuse",
    limits = { h100 = 8 },
    hours = { period = "Week", limits = { h100 = 100 }, enforcement = "Warn" },
  })
  cluster:release("tenant-root", "tenant-a", { ["gpu.cozystack.io/h100"] = 8 })
  return cluster:put(bursar.pod("tenant-a", { [GPU] = 1 }, { node = "n1" })):at("2027-03-01T13:00:00Z")
end

local function ask(files, settings, object)
  local options = { user = "alice", groups = { "staff" } }
  return furnished(files, settings):submit(object or bursar.pod("tenant-a", { [GPU] = 1 }), options).message or ""
end

local function add_tenant_rules(facts)
  for name, arguments in pairs({ parent = "{ tenant = tenant }", limits = "{ tenant = tenant, now = now }" }) do
    local script = ([[
return { %s = function(tenant, now)
  if tenant.name == "tenant-a" then error(shape.tell("%s", %s), 0) end
  return require("default.budgets").%s(tenant, now)
end }]]):format(name, name, arguments, name)
    recorder.read_pages(facts, "budgets.lua", function(settings)
      return ask(recorder.policy("budgets.lua", script), settings)
    end)
  end
end

local function add_review(facts)
  local script = 'return { review = function(r) return "refuse", shape.tell("review", { request = r }) end }'
  recorder.read_pages(facts, "admission.lua", function(settings)
    return ask(recorder.policy("admission.lua", script), settings)
  end)
  local kinds = { ["admission.lua"] = 'return { review = function(r) return "refuse", "<" .. r.kind .. ">" end }' }
  for _, object in ipairs({
    bursar.pod("tenant-a", { [GPU] = 1 }),
    bursar.order("tenant-a", "h100", 1),
    bursar.order("tenant-a", "h100", 1, { kind = "GPUDevice" }),
    bursar.resource_claim("tenant-a", { class = DRIVER }),
  }) do
    facts:add("admission.lua review is asked about a %s", ask(kinds, {}, object):match("<(%a+)>"))
  end
end

local function add_people(facts)
  for _, name in ipairs({ "user", "is_controller" }) do
    local script = ('return { %s = function(r) error(shape.tell("%s", { request = r }), 0) end }'):format(name, name)
    recorder.read_pages(facts, "admission.lua", function(settings)
      local cluster = bursar.cluster({ files = recorder.policy("admission.lua", script), settings = settings })
      cluster:tenant("a"):budget("a", { per_user = { limits = { total = 1 } } })
      return cluster:submit(bursar.pod("a", { [GPU] = 1 }), { groups = { "staff" } }).message
    end)
  end
end

-- An error of `tolerates` is shown only for a node. For a device, the policy is asked whether it got each field.
local function add_tolerates(facts)
  local signature = "return { tolerates = function(class, taint, where)\n"
    .. "local arguments = { class = class, taint = taint, where = where }\n"
  local folder =
    cli.folder(recorder.policy("taints.lua", signature .. 'error(shape.tell("tolerates", arguments), 0) end }'))
  local spec = { vendor = "NVIDIA", model = "H100", profile = "whole", weight = 1.5, tolerations = CLASS.tolerations }
  spec.nodeSelector, spec.source = CLASS.node_selector, { devicePlugin = { resourceName = GPU } }
  local objects = cli.file({
    { apiVersion = "gpu.cozystack.io/v1alpha1", kind = "GPUClass", metadata = { name = "h100" }, spec = spec },
    {
      apiVersion = "v1",
      kind = "Node",
      metadata = { name = "n1", labels = CLASS.node_selector },
      spec = { taints = { TAINT } },
      status = { allocatable = { [GPU] = "8" }, conditions = { { type = "Ready", status = "True" } } },
    },
  })
  recorder.read_pages(facts, "taints.lua", function(settings)
    local result = cli.run({ "policy", "check", folder, "--from", objects, "--policy-settings", json.encode(settings) })
    return result.out .. result.err
  end)

  local probe =
    "for _, line in ipairs(shape.lines(arguments)) do if line == settings.line then return true end end end }"
  local files = recorder.policy("taints.lua", signature .. probe)
  for _, field in ipairs({
    "class.name",
    "class.deviceClass",
    "taint.key",
    "taint.value",
    "taint.effect",
    "where.kind",
    "where.name",
  }) do
    local cluster = bursar.cluster({ files = files, settings = { line = field .. " string" } }):device_class(DRIVER)
    if cluster:dra_class("l40s", DRIVER):slice("d1", { { taints = { TAINT } } }):free("l40s") == 1 then
      facts:add("taints.lua tolerates, for a device, gets %s string", field)
    end
  end
end

-- An error of queue.lua is only logged, so a job or tenant goes first if the function got the field.
local function add_queue(facts)
  local script = [[
local function has(arguments)
  for _, line in ipairs(shape.lines(arguments)) do if line == settings.line then return true end end
end
return {
  priority = function(job) return job.name == "new" and has({ job = job }) and 1 or 0 end,
  share = function(tenant, now) return tenant.name == "a" and has({ tenant = tenant, now = now }) and 0 or 1 end,
}]]
  local function probe(name, namespace, lines)
    for _, line in ipairs(lines) do
      local cluster = bursar.cluster({ files = recorder.policy("queue.lua", script), settings = { line = line } })
      cluster:class("h100", GPU):budget("lab", { limits = { h100 = 0 }, when_full = "Wait" })
      cluster:tenant("a", { parent = "lab" }):tenant("b", { parent = "lab" })
      cluster:submit(bursar.pod("a", { [GPU] = 1 }, { name = "old" }))
      cluster:submit(bursar.pod(namespace, { [GPU] = 1 }, { name = "new" }))
      if cluster:queue()[1].name == "new" then
        facts:add("queue.lua %s gets %s", name, line)
      end
    end
  end
  probe("priority", "a", { "job.namespace string", "job.name string", "job.charge.h100 integer" })
  probe("priority", "a", { "job.priority integer", "job.pods integer", "job.since integer" })
  probe("share", "b", { "tenant.name string", "tenant.labels table", "now.hour integer" })
end

-- The names that an expression lists in the sandbox, each with its type.
local function names_in(expression)
  local script = ([[
local names = {}
for name, value in pairs(%s) do names[#names + 1] = name .. " " .. type(value) end
return { review = function() return "refuse", "<" .. table.concat(names, ";") .. ">" end }]]):format(expression)
  return assert(ask({ ["admission.lua"] = script }):match("<(.*)>"), expression):gmatch("[^;]+")
end

local function add_sandbox(facts)
  for global in names_in("_G") do
    facts:add("global %s", global)
    local library = global ~= "_G table" and global:match("(%S+) table$")
    if library then
      for member in names_in(library) do
        facts:add("global %s.%s", library, member)
      end
    end
  end
  for _, file in ipairs({ "admission", "budgets", "messages", "queue", "taints" }) do
    for member in names_in(('require("default.%s")'):format(file)) do
      local name = member:match("%S+")
      facts:add('require("default.%s").%s', file, member)
      if pcall(bursar.cluster, { files = { [file .. ".lua"] = ("return { %s = function() end }"):format(name) } }) then
        facts:add("%s.lua may define %s", file, name)
      end
    end
  end
end

function policy.rules(facts)
  add_sandbox(facts)
  add_tenant_rules(facts)
  add_review(facts)
  add_people(facts)
  add_tolerates(facts)
  add_queue(facts)
end

return policy
