-- The busted module: its functions, the options that each takes, and what comes back.
local bursar = require("bursar")
local pin = require("tests.compat.pin")

local GPU, DRIVER = "nvidia.com/gpu", "gpu.nvidia.com"
local OPTIONS = {}

-- A call of each function that takes options.
local CALLS = {
  ["bursar.cluster"] = { OPTIONS },
  ["bursar.pod"] = { "a", {}, OPTIONS },
  ["bursar.order"] = { "a", "h100", 1, OPTIONS },
  ["bursar.resource_claim"] = { "a", { class = DRIVER }, OPTIONS },
  ["bursar.vmi"] = { "a", "vm", {}, OPTIONS },
  ["bursar.launcher"] = { bursar.vmi("a", "vm", {}), {}, OPTIONS },
  ["cluster:budget"] = { "a", OPTIONS },
  ["cluster:claim"] = { "a", "c", "h100", 1, OPTIONS },
  ["cluster:class"] = { "h100", GPU, OPTIONS },
  ["cluster:device_class"] = { DRIVER, OPTIONS },
  ["cluster:dra_class"] = { "l40s", DRIVER, OPTIONS },
  ["cluster:node"] = { "n1", {}, OPTIONS },
  ["cluster:pools"] = { OPTIONS },
  ["cluster:slice"] = { "d1", 1, OPTIONS },
  ["cluster:submit"] = { bursar.pod("a", {}), OPTIONS },
  ["cluster:taint_rule"] = { "rule", OPTIONS, {} },
  ["cluster:template"] = { "a", "t", OPTIONS },
  ["cluster:tenant"] = { "a", OPTIONS },
}

-- A wrong option's error names the right ones, and a wrong value's error the right type.
local function add_options(facts, cluster, name, call)
  local function complaint(options)
    local arguments, method = {}, name:match(":(.*)")
    for i, argument in ipairs(call) do
      arguments[i] = argument == OPTIONS and options or argument
    end
    if method then
      table.insert(arguments, 1, cluster)
    end
    return tostring(
      select(2, pcall(method and cluster[method] or bursar[name:match("%.(.*)")], table.unpack(arguments)))
    )
  end
  for option in (complaint({ no_such_option = true }):match("there are (.*)") or ""):gmatch("[%w_]+") do
    local wanted = complaint({ [option] = print }):match("must be a (%l+)")
    facts:add("%s argument %d has the option %s %s", name, require("pl.tablex").find(call, OPTIONS), option, wanted)
  end
end

local function add_verdicts(facts)
  local cluster = bursar.cluster():class("h100", GPU):node("n1", { [GPU] = 4 }):tenant("a", { limits = { h100 = 2 } })
  for _, object in ipairs({
    bursar.pod("a", { [GPU] = 3 }),
    bursar.pod("a", { [GPU] = 1 }),
    bursar.vmi("a", "vm", { { class = "h100", count = 1 } }),
  }) do
    for field, value in pairs(cluster:submit(object)) do
      facts:add("verdict.%s %s", field, type(value))
    end
  end
  local asking = bursar.pod("a", { [GPU] = 2 }, { annotations = { ["bursar.dev/check"] = "Deployment/web" } })
  for _, warning in ipairs(cluster:submit(asking, { dry_run = true }).warnings) do
    local word, figures = warning:match("^(%S+) ({.*)")
    facts:add_shape("a dry run with bursar.dev/check warns " .. word, (require("dkjson").decode(figures)))
  end
end

return function(facts)
  local cluster = bursar.cluster()
  for name, value in pairs(bursar) do
    facts:add("bursar.%s %s", name, type(value))
  end
  for _, name in ipairs(pin.sorted_keys(getmetatable(cluster).__index)) do
    if not name:find("^__") then
      facts:add("cluster:%s function", name)
    end
  end
  for name, call in pairs(CALLS) do
    add_options(facts, cluster, name, call)
  end
  add_verdicts(facts)
  local warned = { admitted = true, code = 200, warnings = { "text" } }
  for name, verdict in pairs({
    admitted = warned,
    warned = warned,
    refused = { admitted = false, code = 403, message = "", warnings = {} },
  }) do
    if pcall(function()
      require("luassert")[name](verdict)
    end) then
      facts:add("assert.%s function", name)
    end
  end
end
