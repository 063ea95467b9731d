-- Takes each recipe's YAML and Lua from docs/recipes.md, and expects the message that the page shows under it.
local cli = require("support.cli")
local snapshot = require("support.snapshot")
local tablex = require("pl.tablex")
local utils = require("pl.utils")

local PRODUCTS = { h100 = "NVIDIA-H100-80GB-HBM3", a100 = "NVIDIA-A100-SXM4-80GB" }
local WEDNESDAY = "2027-03-10T12:00:00Z"

local function selector(class)
  return class and { ["nvidia.com/gpu.product"] = PRODUCTS[class] }
end

local function pod(namespace, units, class, name)
  local spec = snapshot.pod_spec(units, { nodeSelector = selector(class) })
  return snapshot.object("Pod", name or "new", spec, { namespace = namespace })
end

local function firm(object)
  object.metadata.labels = { ["bursar.dev/preemptible"] = "false" }
  return object
end

local function namespace(name, labels)
  return snapshot.object("Namespace", name, nil, { labels = labels })
end

local function used(name, hours)
  local seconds = tostring(hours * 3600)
  return snapshot.object("GPUUsage", "2027-03." .. name, {
    namespace = name,
    month = "2027-03",
    timeZone = "UTC",
    meteredUntil = WEDNESDAY,
    seconds = { ["2027-03-09"] = { h100 = seconds, total = seconds } },
  })
end

local BUSY_OPTICS = pod("optics", 8, "a100", "old")
local ADA = namespace("ada", { role = "student" })

-- By heading: the verdict on a new pod, and what else is in the cluster. The last of each gets the page's message.
local CASES = {
  ["A limit for a department"] = {
    { "admitted", pod("plasma", 4, "a100"), BUSY_OPTICS },
    { "refused", pod("optics", 1, "a100"), BUSY_OPTICS },
    { "refused", pod("laser", 5, "a100"), BUSY_OPTICS, namespace("laser", { ["bursar.dev/parent"] = "physics" }) },
    { "refused", pod("plasma", 5, "a100"), BUSY_OPTICS },
  },
  ["A queue for a department"] = {
    { "admitted", pod("plasma", 4, "a100"), BUSY_OPTICS },
    { "refused", pod("demos", 5, "a100"), BUSY_OPTICS },
    { "waiting", pod("plasma", 5, "a100"), BUSY_OPTICS },
  },
  ["From fixed limits to guarantees"] = {
    { "admitted", pod("plasma", 8, "a100") },
    { "admitted", pod("optics", 4, "a100"), BUSY_OPTICS },
    { "waiting", pod("plasma", 5, "a100"), BUSY_OPTICS },
    { "admitted", firm(pod("plasma", 4, "a100")), BUSY_OPTICS },
    { "waiting", firm(pod("plasma", 5, "a100")) },
  },
  ["40 hours for each student"] = {
    { "admitted", pod("ada", 1), ADA, used("ada", 31) },
    { "warned", pod("ada", 1), ADA, used("ada", 32) },
    { "admitted", pod("ada", 1), ADA, used("ada", 40), at = "2027-03-15T00:00:00Z" },
    { "admitted", pod("staff", 1), used("staff", 40) },
    { "refused", pod("ada", 1), ADA, used("ada", 40) },
  },
  ["Hours for a team each month"] = {
    { "admitted", pod("vision", 8, "a100"), used("vision", 500) },
    { "refused", pod("vision", 9, "a100") },
    { "refused", pod("vision", 1), used("vision", 500) },
  },
  ["Keep a team off the H100s"] = {
    { "admitted", pod("teaching", 8, "a100") },
    { "refused", pod("teaching", 1, "h100") },
    { "refused", pod("teaching", 1) },
  },
  ["Count an H100 as two A100s"] = {
    { "admitted", pod("vision", 4, "h100") },
    { "admitted", pod("vision", 8, "a100") },
    { "refused", pod("vision", 5, "h100") },
  },
  ["Warn before you refuse"] = {
    { "admitted", pod("vision", 4, "a100") },
    { "warned", pod("vision", 5, "a100") },
  },
  ["A default limit for new namespaces"] = {
    { "admitted", pod("scratch", 2, "a100") },
    { "admitted", pod("vision", 3, "a100"), snapshot.budget("vision", { total = 3 }) },
    { "admitted", pod("lab", 3, "a100"), namespace("lab", { ["bursar.dev/parent"] = "uni" }), snapshot.budget("uni") },
    { "refused", pod("scratch", 3, "a100") },
  },
  ["More GPUs until a deadline"] = {
    { "admitted", pod("vision", 6, "h100"), at = "2027-03-15T23:59:59Z" },
    { "refused", pod("vision", 6, "h100"), at = "2027-03-16T00:00:00Z" },
  },
  ["At most four GPUs for one pod"] = {
    { "admitted", pod("vision", 4) },
    { "refused", pod("vision", 5) },
  },
  ["Say where to ask for more"] = {
    { "admitted", pod("vision", 1), snapshot.budget("vision", { total = 1 }) },
    { "refused", pod("vision", 2), snapshot.budget("vision", { total = 1 }) },
  },
}

local function check(recipe, case)
  local cluster = { table.unpack(case, 3) }
  for class in pairs(PRODUCTS) do
    local spec = { nodeSelector = selector(class), source = { devicePlugin = { resourceName = snapshot.GPU } } }
    table.insert(cluster, snapshot.object("GPUClass", class, spec))
  end
  table.insert(cluster, 1, namespace(case[2].metadata.namespace))
  local words = { "check", "-f", cli.file({ case[2] }), "--at", case.at or WEDNESDAY, "--from", cli.file(cluster) }
  if recipe.yaml then
    table.insert(words, "--from=" .. cli.file(recipe.yaml))
  end
  if recipe.lua then
    table.insert(words, "--policy=" .. cli.folder({ [recipe.lua:match("^%-%- (%S+)")] = recipe.lua }))
  end
  return cli.json(words).items[1]
end

describe("the recipe", function()
  local recipes = {}
  local page = assert(utils.readfile("docs/recipes.md")):match("\n## (.*)")
  for _, section in ipairs(utils.split(page, "\n## ", true)) do
    local recipe = {}
    for language, block in section:gmatch("\n```(%a+)\n(.-)\n```") do
      recipe[language] = block
    end
    recipes[section:match("[^\n]+")] = recipe
  end

  it("under each heading has cases here", function()
    for heading in pairs(recipes) do
      assert(CASES[heading] or heading:find("%?$"), heading) -- questions_spec.lua has the questions.
    end
  end)

  for heading, cases in tablex.sort(CASES) do
    it(heading, function()
      local recipe, item = assert(recipes[heading], "it is not on the page"), nil
      for i, case in ipairs(cases) do
        item = check(recipe, case)
        assert.equal(case[1], item.verdict, ("case %d: %s"):format(i, item.message))
      end
      local said = ((item.message or "") .. " " .. table.concat(item.warnings or {}, " ")):gsub("%s+", " ")
      assert.matches(recipe.text:gsub("^%.%.%. ", ""):gsub("%s+", " "), said, 1, true)
    end)
  end
end)
