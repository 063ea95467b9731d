-- What an administrator asks of a running cluster. The answers under the questions of docs/recipes.md are checked too.
local cli = require("support.cli")
local s = require("support.snapshot")
local utils = require("pl.utils")

local function pod(namespace, name, units, started)
  return s.running(name, units, { namespace = namespace, status = { phase = "Running", startTime = started } })
end

local function counts(days)
  local map = s.object("ConfigMap", "bursar-audit", nil, { namespace = "bursar-system" })
  map.data = days
  return map
end

local function campus(...)
  return s.cluster({
    s.budget("physics", { total = 12 }, { enforcement = "Audit" }),
    s.budget("optics", nil, { parent = "physics" }),
    s.budget("plasma", { total = 2 }, { parent = "physics" }),
    s.budget("idle", { total = 2 }),
    pod("optics", "train", 4, "2027-03-09T05:00:00Z"),
    pod("web", "notebook", 1, "2027-02-01T09:00:00Z"),
    counts({
      ["2027-03-01"] = "physics total OverBudget optics 100 12 40\n",
      ["2027-03-02"] = "physics total OverBudget optics 10 12 15\n- - Policy web 1 - -\n",
      ["2027-03-08"] = "physics total OverBudget optics 7 13 14\n",
      ["2027-03-09"] = "vision h100 HoursSpent vision 4 500 512\n",
    }),
  }, ...)
end

local function on(file, line)
  local words = utils.split(("%s --from %s --at %s"):format(line, file, s.NOW))
  words.env = { "LC_ALL=C.UTF-8" }
  return words
end

-- The distinct values of a field, in order.
local function column(file, line, field)
  local values = {}
  for _, item in ipairs(cli.json(on(file, line)).items) do
    values[#values + 1] = item[field] ~= values[#values] and item[field] or nil
  end
  return values
end

local function recipe(heading, language)
  local page = assert(utils.readfile("docs/recipes.md"))
  return page:match("\n```" .. language .. "\n(.-\n)```", (assert(page:find("\n## " .. heading, 1, true))))
end

describe("the manual's answer to", function()
  for _, question in ipairs({
    "What would Audit have refused last week?",
    "Who has held GPUs longest?",
    "Which namespaces use GPUs under no budget?",
    "Which of many tenants are busy?",
  }) do
    it(question, function()
      local line, answer = recipe(question, "console"):match("^%$ bursar (.-)\n(.*)")
      assert.equal(answer, cli.ok(on(campus(), line)))
    end)
  end
end)

describe("audit", function()
  it("takes both ends of a span, and a tenant as the limit's or the request's", function()
    local file = campus()
    assert.same({ 110, 1 }, column(file, "audit --since 2027-03-01 --until 2027-03-02", "requests"))
    assert.same({ 17 }, column(file, "audit physics", "requests"))
    assert.same({ "Policy" }, column(file, "audit web", "reason"))
    local none = cli.run(on(file, "audit plasma"))
    assert.same(
      { out = "", err = "From 2027-03-02 to 2027-03-09, Audit let nothing through for plasma.\n", status = 0 },
      none
    )
  end)

  it("does not take a misspelt tenant for a quiet one, but shows the counts of one that is gone", function()
    local err = 'bursar: there is no tenant named "plsama"; did you mean plasma?\n'
    assert.same({ out = "", err = err, status = 2 }, cli.run(on(campus(), "audit plsama")))
    assert.same(
      { 2 },
      column(s.cluster(counts({ ["2027-03-09"] = "c d OverBudget c 2 1 2\n" })), "audit c", "requests")
    )
  end)

  it("exits with 1 for days that are not kept, and for lines that it cannot read", function()
    assert.equal(0, cli.run(on(campus(), "audit --since 2027-02-07")).status)
    local old = cli.run(on(campus(), "audit --since 2027-02-06"))
    assert.same({ 1, "Warning: the counts of days before 2027-02-07 are not kept\n" }, { old.status, old.err })

    local edited = counts({ ["2027-03-09"] = "a b OverBudget a many 1 2\r\nc d OverBudget c 2 1 2\r\n" })
    local result = cli.run(on(s.cluster(edited), "audit -o csv"))
    assert.equal(
      "tenant,key,reason,namespace,requests,limit,peak,lastDay\nc,d,OverBudget,c,2,1,2,2027-03-09\n",
      result.out
    )
    assert.same(
      { 1, "Warning: ConfigMap bursar-audit: 2027-03-09 has unreadable lines\n" },
      { result.status, result.err }
    )
  end)

  it("does not take a snapshot without bursar's ConfigMaps for a quiet week", function()
    local result = cli.run(on(s.cluster(), "audit"))
    assert.equal(2, result.status)
    assert.matches("found none of bursar's ConfigMaps in the namespace bursar-system", result.err, 1, true)
  end)
end)

describe("usage", function()
  it("lists as unbudgeted only a namespace's own use, and only with no limit of any sort above it", function()
    local file = campus(
      s.budget("shop", { total = 4 }, { parent = "web" }),
      pod("shop", "a", 2),
      s.budget("bare", nil),
      pod("bare", "b", 3),
      s.budget("metered", nil, { hours = { period = "Month", limits = { total = 10 } } }),
      pod("metered", "c", 1),
      s.budget("hub", nil, { perUser = { limits = { total = 1 } } }),
      pod("hub", "d", 1)
    )
    assert.equal(
      "namespace,key,used\nbare,h100,3\nweb,h100,1\n",
      cli.ok(on(file, "usage --unbudgeted --key h100 -o csv"))
    )
    assert.same({ "notebook", "b" }, column(file, "usage --unbudgeted --holders", "name"))
  end)

  it("gives ages in seconds, and none for a pod that has no node", function()
    local file = campus(s.object("Pod", "early", s.pod_spec(1), { namespace = "idle" }))
    assert.same({ "notebook", "train", "early" }, column(file, "usage --holders", "name"))
    assert.same({ 36 * 86400 + 3600, 5 * 3600 }, column(file, "usage --holders", "ageSeconds"))
  end)

  it("cuts a tree of 1,000 tenants by depth and by activity", function()
    local all = { s.budget("uni", { total = 64 }), pod("lab-3-7", "job", 1) }
    for department = 1, 9 do
      table.insert(all, s.budget("dept-" .. department, { total = 16 }, { parent = "uni" }))
      for lab = 1, 110 do
        table.insert(
          all,
          s.budget(("lab-%d-%d"):format(department, lab), { total = 2 }, { parent = "dept-" .. department })
        )
      end
    end
    local file = s.cluster(all)
    assert.equal(10, #column(file, "usage --depth 2", "tenant"))
    assert.matches("^TENANT.*\ndept%-2 %(%+110%) +total[^\n]*\n$", cli.ok(on(file, "usage dept-2 --depth 1")))
    assert.same({ "uni", "dept-3", "lab-3-7" }, column(file, "usage --active", "tenant"))
  end)

  it("names a flag that is mistaken", function()
    for line, cause in pairs({
      ["usage --depth 0"] = '--depth: want a whole number from 1, got "0"',
      ["usage --depth 2x"] = '--depth: want a whole number from 1, got "2x"',
      ["usage --active --holders"] = "--depth and --active do not go with --holders",
      ["audit --since monday"] = '--since: want a day such as 2027-03-08, got "monday"',
      ["audit --since 2027-03-10"] = "--since 2027-03-10 is after the last day, 2027-03-09",
    }) do
      local result = cli.run(on(s.cluster(), line))
      assert.equal(2, result.status)
      assert.matches(cause, result.err, 1, true)
    end
  end)
end)

describe("a policy's print", function()
  local SPEC = [[
    local bursar = require("bursar")
    it("admits", function()
      local cluster = bursar.cluster({ policy = "." }):class("h100", "nvidia.com/gpu"):tenant("vision")
      assert.admitted(cluster:submit(bursar.pod("vision", { ["nvidia.com/gpu"] = 2 }, { name = "train" })))
    end)]]

  local function printed(script)
    local module = require("pl.path").abspath("../lua/?.so", require("pl.path").dirname(cli.binary))
    local folder = cli.folder({ ["admission.lua"] = script, ["rule_spec.lua"] = SPEC })
    local result = cli.program({ "busted", "--lua=lua5.4", "--cpath=" .. module, "rule_spec.lua", cwd = folder })
    assert(result.status == 0, result.out .. result.err)
    return result.err
  end

  it("shows under busted as in the manual, and not in a command", function()
    local script = recipe("What does my rule see?", "lua")
    assert.equal(recipe("What does my rule see?", "text"), printed(script))

    local new = cli.file({ s.object("Pod", "new", s.pod_spec(1)) })
    local policy = cli.folder({ ["admission.lua"] = script })
    local result =
      cli.run(on(s.cluster(s.object("Namespace", "vision")), ("check -f %s --policy %s"):format(new, policy)))
    assert.same({ 0, "" }, { result.status, result.err })
  end)

  it("shows the request's object and a cycle, and cuts a long line", function()
    local lines = utils.split(
      printed([[
      return { review = function(request)
        print(request.object.spec.containers[1].resources.limits, { "a", true }, nil, print)
        local cycle = {}
        cycle[1] = cycle
        print(cycle)
        print(("x"):rep(100000))
      end }]]),
      "\n"
    )
    assert.matches('^admission.lua:2: {nvidia.com/gpu = "?2"?} {"a", true} nil function$', lines[1])
    assert.equal("admission.lua:5: {{{{{{{{{...}}}}}}}}}", lines[2])
    assert.is_true(#lines[3] < 8192 and lines[3]:sub(-4) == "x...")
  end)
end)
