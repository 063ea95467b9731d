local cli = require("support.cli")
local json = require("dkjson")
local utils = require("pl.utils")

local NOW = "2027-03-09T12:00:00Z"

local function object(kind, name, spec)
  local version = ({ Namespace = "v1", Node = "v1", GPUClass = "gpu.cozystack.io/v1alpha1" })[kind]
    or "bursar.dev/v1alpha1"
  return { apiVersion = version, kind = kind, metadata = { name = name }, spec = spec }
end

-- `hours` has unit-hours by day and key, within one month.
local function usage(namespace, parents, hours)
  local month, seconds = next(hours):sub(1, 7), {}
  for day, keys in pairs(hours) do
    seconds[day] = {}
    for key, amount in pairs(keys) do
      seconds[day][key] = ("%.0f"):format(amount * 3600)
    end
  end
  local spec = { namespace = namespace, month = month, parents = parents, meteredUntil = NOW, seconds = seconds }
  return object("GPUUsage", month .. "." .. namespace, spec)
end

-- Namespace `old` and class `a100` are gone. 1 March 2027 is a Monday.
local function cluster(...)
  return cli.file({
    object("GPUClass", "h100", { source = { devicePlugin = { resourceName = "nvidia.com/gpu" } }, weight = 2 }),
    object("Namespace", "vision"),
    object("GPUBudget", "uni", { limits = { h100 = 8 } }),
    object("GPUBudget", "research", { parent = "uni" }),
    object("GPUBudget", "vision", { parent = "research", hours = { period = "Week", limits = { h100 = 200 } } }),
    usage("vision", { "research", "uni" }, { ["2027-02-28"] = { h100 = 5, total = 10 } }),
    usage("vision", { "research", "uni" }, {
      ["2027-03-01"] = { h100 = 48, total = 96, ["nvidia.com/gpu"] = 48 },
      ["2027-03-07"] = { h100 = 96, total = 192 },
      ["2027-03-08"] = { h100 = 24, total = 48 },
      ["2027-03-09"] = { h100 = 36, total = 72 },
    }),
    usage(
      "old",
      { "uni" },
      { ["2027-03-07"] = { a100 = 24, total = 24 }, ["2027-03-02"] = { a100 = 1000.5, total = 1000.5 } }
    ),
    ...,
  })
end

local function words(file, ...)
  return { "report", "--from", file, "--at", NOW, ... }
end

local function firm(row)
  row.preemptibleHours, row.preemptibleSeconds = 0, 0
  return row
end

describe("preemptible hours", function()
  local function record()
    local stored = usage("lab", { "new" }, { ["2027-03-02"] = { h100 = 10, a100 = 1, total = 21 } })
    stored.spec.preemptibleSeconds = { ["2027-03-02"] = { h100 = "14400", total = "28800" } }
    return stored
  end
  local function rows(...)
    local lines = {}
    for _, row in ipairs(cli.json(words(cli.file({ ... }))).items) do
      lines[#lines + 1] = row.key == "h100" and ("%s %s of %s"):format(row.tenant, row.preemptibleHours, row.hours)
        or nil
    end
    return lines
  end

  it("have a column after each key that has any, and are on the page", function()
    local table = cli.ok(words(cli.file({ record() }), "lab")):gsub(" +", " ")
    assert.matches("TENANT a100 h100 (PREEMPTIBLE) TOTAL (PREEMPTIBLE)\nlab 1.0 10.0 4.0 21.0 8.0\n", table, 1, true)
    assert.matches("Preemptible hours<dd>8<", cli.ok(words(cli.file({ record() }), "-ohtml")))
  end)

  it("stay with the parent of the time", function()
    local moved = record()
    moved.spec.moves = {
      {
        day = "2027-03-02",
        formerParents = { "former" },
        secondsBefore = { h100 = "10800" },
        preemptibleSecondsBefore = { h100 = "3600" },
      },
    }
    assert.same({ "former 1 of 3", "lab 1 of 3", "new 3 of 7", "lab 3 of 7" }, rows(moved))
  end)

  it("are never more than the hours that were left after some were forgiven", function()
    local forgiven = record()
    forgiven.spec.seconds["2027-03-02"].h100 = "3600"
    assert.same({ "new 1 of 1", "lab 1 of 1" }, rows(forgiven))
  end)

  it("count once against a budget of hours", function()
    local budget = object("GPUBudget", "lab", { hours = { limits = { total = 100 } } })
    assert.equal(21, cli.json({ "usage", "--from", cli.file({ record(), budget }), "--at", NOW }).items[1].used)
  end)
end)

describe("report", function()
  local file = cluster()

  it("sums this month up the tree, with a namespace that is gone", function()
    assert.equal(
      [[
GPU-hours from 2027-03-01 to 2027-03-31 (UTC)
TENANT a100 h100 TOTAL COST (EUR)
uni 1,024.5 204.0 1,432.5 1,739.40
  old 1,024.5 - 1,024.5 1,229.40
  research - 204.0 408.0 510.00
    vision - 204.0 408.0 510.00
(all) 1,024.5 204.0 1,432.5 1,739.40
]],
      (cli.ok(words(file, "--price", "h100=2.50", "--price", "a100=1.2", "--currency", "EUR")):gsub("(%S) +", "%1 "))
    )
  end)

  it("takes -n for TENANT, and -A for all", function()
    assert.equal(cli.ok(words(file, "vision")), cli.ok(words(file, "-n", "vision")))
    assert.equal(cli.ok(words(file)), cli.ok(words(file, "-n", "vision", "-A")))
    assert.equal(2, cli.run(words(file, "uni", "-n", "vision")).status)
  end)

  it("gives one subtree by day as CSV, with both ends included", function()
    assert.equal(
      [[
day,tenant,parent,key,hours,ownHours,seconds,cost,preemptibleHours,preemptibleSeconds,ownCost,forecast
2027-02-28,research,,h100,5,0,18000,,0,0,,
2027-02-28,research,,total,10,0,36000,1.25,0,0,0.00,
2027-02-28,vision,research,h100,5,5,18000,,0,0,,
2027-02-28,vision,research,total,10,10,36000,1.25,0,0,1.25,
2027-03-01,research,,h100,48,0,172800,,0,0,,
2027-03-01,research,,total,96,0,345600,12.00,0,0,0.00,
2027-03-01,vision,research,h100,48,48,172800,,0,0,,
2027-03-01,vision,research,total,96,96,345600,12.00,0,0,12.00,
]],
      (
        cli
          .ok(
            words(
              file,
              "research",
              "--since=2027-02-28",
              "--until=2027-03-01",
              "--daily",
              "--price=total=0.125",
              "-ocsv"
            )
          )
          :gsub("\r", "")
      )
    )
  end)

  it("gives last month as JSON, with totals that count each namespace once", function()
    local report = cli.json(words(file, "--month", "last", "--price", "h100=3"))
    assert.same({ "2027-02-01", "2027-02-28", "UTC" }, { report.since, report["until"], report.timeZone })
    assert.same(
      firm({
        tenant = "vision",
        parent = "research",
        key = "h100",
        hours = 5,
        ownHours = 5,
        seconds = 18000,
        cost = 15,
        ownCost = 15,
      }),
      report.items[5]
    )
    assert.same({
      firm({ key = "h100", hours = 5, seconds = 18000, cost = 15 }),
      firm({ key = "total", hours = 10, seconds = 36000, cost = 15 }),
    }, report.totals)
  end)

  it("joins days into one document, past days with no use", function()
    local sparse = cli.file({ usage("lab", nil, { ["2027-03-02"] = { h100 = 1 }, ["2027-03-04"] = { h100 = 2 } }) })
    local report = cli.json(words(sparse, "--daily"))
    assert.same({ 2, "2027-03-02", "2027-03-04" }, { #report.items, report.items[1].day, report.items[2].day })
    assert.same({ firm({ key = "h100", hours = 3, seconds = 10800 }) }, report.totals)
    local yaml = cli.ok(words(sparse, "--daily", "-oyaml"))
    assert.matches('UTC\nitems:\n- day: "2027-03-02"\n  tenant: lab\n', yaml, 1, true)
    assert.matches('  forecast: null\n- day: "2027-03-04"\n', yaml, 1, true)
    assert.matches("  forecast: null\ntotals:\n- key: h100\n", yaml, 1, true)
  end)

  it("gives empty lists for days with no use", function()
    local function ending(format)
      return cli.ok(words(file, "--month=2026-01", "--daily", "-o", format)):match("UTC(.*)")
    end
    assert.equal('",\n  "items": [],\n  "totals": []\n}\n', ending("json"))
    assert.equal("\nitems: []\ntotals: []\n", ending("yaml"))
  end)

  it("has a column for each of 40 classes", function()
    local hours, header, row = {}, "TENANT", ""
    for i = 10, 49 do
      hours["c" .. i] = i
      header, row = header .. " c" .. i, row .. " " .. i .. ".0"
    end
    local out = cli.ok(words(cli.file({ usage("lab", nil, { ["2027-03-01"] = hours }) })))
    assert.equal(("%s\nlab%s\n(all)%s\n"):format(header, row, row), (out:match("\n(.*)"):gsub(" +", " ")))
  end)

  it("adds what has run since the use was stored", function()
    local node = object("Node", "n1")
    node.status = { allocatable = { ["nvidia.com/gpu"] = "8" } }
    local limits = { ["nvidia.com/gpu"] = "2" }
    local pod = {
      apiVersion = "v1",
      kind = "Pod",
      metadata = { name = "train", namespace = "vision", creationTimestamp = "2027-03-09T11:00:00Z" },
      spec = { nodeName = "n1", containers = { { name = "main", resources = { limits = limits } } } },
      status = { phase = "Running", startTime = "2027-03-09T11:00:00Z" },
    }
    local report = cli.json({
      "report",
      "--from",
      cluster(),
      "--from",
      cli.file({ node, pod }),
      "--at",
      "2027-03-09T12:03:00Z",
      "--since",
      "2027-03-09",
    })
    assert.same(firm({ key = "h100", hours = 36.1, seconds = 129960 }), report.totals[1])
  end)

  it("shows resource names on request, or where there are no classes", function()
    assert.matches("nvidia.com/gpu", cli.ok(words(file, "--resources")), 1, true)
    local bare = cli.file({ usage("solo", {}, { ["2027-03-01"] = { ["amd.com/gpu"] = 3 } }) })
    assert.same({ firm({ key = "amd.com/gpu", hours = 3, seconds = 10800 }) }, cli.json(words(bare)).totals)
  end)

  it("counts use once where stored lineages form a cycle", function()
    local day = { ["2027-03-01"] = { total = 1 } }
    local report = cli.json(words(cli.file({ usage("a", { "b", "a", "b" }, day), usage("b", { "a" }, day) })))
    assert.same({ 4, 1, 1, 2 }, { #report.items, report.items[1].hours, report.items[3].hours, report.totals[1].hours })
  end)

  it("averages over the 23 hours of the day on which the clocks go forward", function()
    local spring = cli.file({ usage("solo", {}, { ["2027-03-28"] = { h100 = 230, total = 230 } }) })
    local page =
      cli.ok({ "report", "--from", spring, "--at=2027-03-30T00:00:00Z", "--time-zone=Europe/Berlin", "-ohtml" })
    assert.matches("<title>2027-03-28\nh100: 10</title>", page, 1, true)
  end)

  it("does not round a minute's use to nothing", function()
    local minute = cli.file({ usage("solo", {}, { ["2027-03-01"] = { total = 1 / 60 } }) })
    assert.matches("solo +0.017\n", cli.ok(words(minute)))
  end)

  it("says when nothing was used", function()
    assert.equal(
      "No GPU-hours from 2026-01-01 to 2026-01-31 (UTC)\n",
      cli.ok(words(file, "--month", "2026-01", "--price", "h100=1"))
    )
    assert.matches("No GPU was used", cli.ok(words(file, "--month", "2026-01", "-o", "html")))
  end)

  local function squeezed(text)
    return (text:gsub("(%S) +", "%1 "):gsub("\r", ""))
  end

  it("gives hours to the ancestors of their time, also within a day", function()
    local march = usage("lab", { "new" }, { ["2027-03-01"] = { h100 = 4 }, ["2027-03-02"] = { h100 = 3 } })
    march.spec.moves = { { day = "2027-03-02", formerParents = { "old", "uni" }, secondsBefore = { h100 = "3600" } } }
    local moved = cli.file({
      object("Namespace", "lab"),
      object("GPUBudget", "lab", { parent = "new" }),
      object("GPUBudget", "old", { parent = "elsewhere" }),
      usage("lab", { "old", "uni" }, { ["2027-02-10"] = { h100 = 100 } }),
      march,
    })
    assert.equal(
      "TENANT h100\nuni 100.0\n  old 100.0\n    lab 100.0\n(all) 100.0\n",
      squeezed(cli.ok(words(moved, "--month=last"))):match("\n(.*)")
    )
    assert.equal(
      "TENANT h100\nnew 2.0\n  lab 2.0\nuni 5.0\n  old 5.0\n    lab 5.0\n(all) 7.0\n",
      squeezed(cli.ok(words(moved))):match("\n(.*)")
    )
    assert.equal("TENANT h100\nlab 7.0\n", squeezed(cli.ok(words(moved, "lab"))):match("\n(.*)"))
  end)

  -- Of a report that must call itself incomplete for this cause.
  local function incomplete(cause, ...)
    local result = cli.run(words(...))
    assert.equal(1, result.status)
    assert.matches(cause, result.err, 1, true)
    return squeezed(result.out)
  end

  it("gives no cost that leaves out a class, in any format", function()
    local function unpriced(format)
      return incomplete("class a100 has no price", file, "--price=h100=1", "-o", format)
    end
    assert.matches(
      "incomplete\n.*vision %- 204.0 408.0 204.00\n%(all%) 1,024.5 204.0 1,432.5 unknown\n",
      unpriced("table")
    )
    assert.matches("forecast,incomplete\n.*\nuni,,total,1432.5,0,5157000,,0,0,0.00,,true\n", unpriced("csv"))
    assert.matches("<dt>Cost <dd>unknown<", unpriced("html"), 1, true)
    assert.matches('incomplete:\n- "class a100 has no price"\n', unpriced("yaml"), 1, true)
    local report = json.decode(unpriced("json"))
    assert.same({ "class a100 has no price" }, report.incomplete)
    assert.same(firm({ key = "total", hours = 1432.5, seconds = 5157000 }), report.totals[3])
    assert.matches("204.00", cli.ok(words(file, "research", "--price=h100=1")), 1, true)
  end)

  it("shows accelerators that had no class, and wants a price for them", function()
    local day = { h100 = 1, ["nvidia.com/gpu"] = 1, ["nvidia.com/gpumem"] = 900, ["amd.com/gpu"] = 3 }
    local mixed = cluster(usage("lab", {}, { ["2027-03-01"] = day }))
    incomplete("amd.com/gpu was used without a class", mixed, "lab", "--price=h100=2")
    local early = cluster(usage("lab", {}, { ["2027-03-01"] = { h100 = 1, ["nvidia.com/gpu"] = 5 } }))
    assert.matches(
      "lab 1.0 5.0 42.00",
      squeezed(cli.ok(words(early, "lab", "--price=h100=2", "--price=nvidia.com/gpu=10"))),
      1,
      true
    )
    assert.equal(
      "TENANT h100 amd.com/gpu COST\nlab 1.0 3.0 32.00\n",
      squeezed(cli.ok(words(mixed, "lab", "--price=h100=2", "--price=amd.com/gpu=10"))):match("\n(.*)")
    )
  end)

  it("wants no price for the time before a resource's first class", function()
    local class = object("GPUClass", "mi300", { source = { devicePlugin = { resourceName = "amd.com/gpu" } } })
    class.metadata.creationTimestamp = "2027-03-02T10:00:00Z"
    local day = { mi300 = 1, ["amd.com/gpu"] = 3 }
    local started = cli.file({ class, usage("lab", {}, { ["2027-03-02"] = day, ["2027-03-03"] = day }) })
    cli.ok(words(started, "--price=mi300=1", "--until=2027-03-02"))
    incomplete("amd.com/gpu was used without a class", started, "--price=mi300=1")
  end)

  it("costs a resource's hours the same once it has got a class", function()
    local class = object("GPUClass", "mi300", { source = { devicePlugin = { resourceName = "amd.com/gpu" } } })
    class.metadata.creationTimestamp = "2027-03-02T10:00:00Z"
    local february = usage("lab", {}, { ["2027-02-02"] = { ["amd.com/gpu"] = 100 } })
    for _, objects in ipairs({ { february }, { february, class } }) do
      local out = cli.ok(words(cli.file(objects), "--month=last", "--price=amd.com/gpu=2"))
      assert.matches("lab 100.0 200.00", squeezed(out), 1, true)
    end
  end)

  it("meters a finished pod on a node of no class as it does a running one", function()
    local objects = { object("Node", "unlabelled"), object("GPUBudget", "lab", { limits = { missing = 1 } }) }
    for _, name in ipairs({ "a100", "h100" }) do
      local source = { devicePlugin = { resourceName = "nvidia.com/gpu" } }
      table.insert(objects, object("GPUClass", name, { source = source, nodeSelector = { product = name } }))
    end
    for namespace, phase in pairs({ done = "Succeeded", lab = "Running" }) do
      local containers = { { name = "main", resources = { limits = { ["nvidia.com/gpu"] = 1 } } } }
      local state = phase == "Succeeded" and { terminated = { finishedAt = NOW } } or nil
      table.insert(objects, {
        apiVersion = "v1",
        kind = "Pod",
        metadata = { name = "train", namespace = namespace },
        spec = { nodeName = "unlabelled", containers = containers },
        status = {
          phase = phase,
          startTime = "2027-03-09T10:00:00Z",
          containerStatuses = { { name = "main", state = state } },
        },
      })
    end
    assert.equal(
      "TENANT nvidia.com/gpu TOTAL\ndone 2.0 2.0\nlab 2.0 2.0\n(all) 4.0 4.0\n",
      squeezed(cli.ok(words(cli.file(objects), "-o", "wide"))):match("\n(.*)")
    )
  end)

  it("counts what can be read of a record, and tells of the rest to those whom it concerns", function()
    local odd = usage("lab", { "uni" }, { ["2027-03-02"] = { h100 = 3 } })
    odd.spec.seconds["2027-03-1"] = { h100 = "5" }
    local late = usage("late", {}, { ["2027-03-02"] = { h100 = 2 } })
    late.spec.meteredUntil = "2099-01-01T00:00:00Z"
    local flawed = cluster(odd, late)
    assert.matches("  lab - 3.0", incomplete("GPUUsage 2027-03.lab may lack hours", flawed, "uni"), 1, true)
    assert.matches("late 2.0", incomplete("2099-01-01T00:00:00Z is in the future", flawed, "late"), 1, true)
    assert.matches("Incomplete:</b> GPUUsage 2027-03.lab", incomplete("2027-03-1", flawed, "-ohtml"), 1, true)
    cli.ok(words(flawed, "research"))
    cli.ok(words(flawed, "--month=last"))
  end)

  it("says when the period starts before the records that retention has left", function()
    local aged = cluster(usage("lab", {}, { ["2026-02-02"] = { h100 = 3 } }))
    incomplete("records from before 2026-02 are past", aged, "--since=2026-01-31")
    cli.ok(words(aged, "--since=2026-02-01"))
  end)

  it("names the time zone that the days were counted in", function()
    local record = usage("lab", {}, { ["2027-02-02"] = { h100 = 3 } })
    record.spec.timeZone = "Asia/Tokyo"
    assert.equal("Asia/Tokyo", cli.json(words(cli.file({ record }), "--month=last")).timeZone)
  end)

  it("names the cause of a wrong question", function()
    for cause, flags in pairs({
      ["want a month"] = { "--month", "2027-13" },
      ["--since: want a day"] = { "--since", "2027-02-30" },
      ["cannot be combined"] = { "--month", "2027-03", "--until", "2027-03-02" },
      ["is after the last day, 2027-03-09"] = { "--since", "2027-03-10" },
      ["at most 1100 days"] = { "--since", "2020-01-01" },
      ["want CLASS=AMOUNT"] = { "--price", "h100=2,50" },
      ['there is no GPUClass named "h10"; did you mean h100?'] = { "--price", "h10=2" },
      ["has a price already"] = { "--price", "h100=2", "--price", "h100=3" },
      ["must be the only one"] = { "--price", "h100=2", "--price", "total=3" },
      ['no tenant named "visoin"; did you mean vision?'] = { "visoin" },
      ['no resource named "nvidia.com/gpus"; did you mean nvidia.com/gpu?'] = { "--price", "nvidia.com/gpus=2" },
    }) do
      local result = cli.run(words(file, table.unpack(flags)))
      assert.matches(cause, result.err, 1, true)
      assert.same({ 2, "" }, { result.status, result.out })
    end
  end)

  local HOSTILE = "=1+1\"'><img src=x><script>document.write(1)</script>\27[2J" .. ("w"):rep(80)
  local hostile = cluster(usage("gone", { HOSTILE }, { ["2027-03-01"] = { h100 = 1, total = 2 } }))

  it("lets no text steer the terminal, and takes no stored parent that is not a name", function()
    local shown = cli.ok(words(hostile, "--price=total=1", "--currency", HOSTILE))
    assert.matches("</script>?[2J", shown, 1, true)
    assert.matches("\ngone,,h100,1,1,3600,", cli.ok(words(hostile, "-o", "csv")), 1, true)
  end)

  describe("in Chromium", function()
    local seen

    setup(function()
      local many = {}
      for i = 1, 1000 do
        many[#many + 1] = usage("t" .. i, {}, { ["2027-03-02"] = { h100 = i, total = i } })
        many[#many + 1] = object("GPUBudget", "t" .. i, { limits = { total = 50 } })
      end
      local week = cli.ok(words(file, "--since", "2027-03-04", "--until", "2027-03-10", "-o", "html"))
      local pages = {
        { width = 1200, html = week },
        { width = 340, html = week, scheme = "dark" },
        {
          width = 340,
          html = cli.ok(words(hostile, "-ohtml", "--title", HOSTILE, "--currency", HOSTILE, "--price=total=1")),
        },
        { width = 340, html = week .. "<p style=width:900px><img src=x><script>document.write(1)</script>" },
        { width = 1200, html = cli.ok(words(cli.file(many), "-o", "html")) },
      }
      local harness = ("<!doctype html><meta charset=utf-8><body><script>const pages = %s;\n%s</script>"):format(
        json.encode(pages):gsub("<", "\\u003c"),
        assert(utils.readfile("tests/cli/report/measure.js"))
      )
      local result = cli.program({
        "tests/cli/report/browser",
        "--virtual-time-budget=5000",
        "--dump-dom",
        cli.file(harness, "harness.html"),
      })
      local measured =
        assert(result.out:match("<body>MEASURED (%S+) END"), "the harness did not finish: " .. result.err)
      seen = json.decode((measured:gsub("%%(%x%x)", function(hex)
        return string.char(tonumber(hex, 16))
      end)))
      assert.is_table(seen)
      seen[5].bytes = #pages[5].html
    end)

    it("draws use and limits to scale, on a desktop and on a phone", function()
      for i = 1, 2 do
        local all, hours, units = table.unpack(seen[i].charts)
        -- Today is half over, so its 36 hours are 3 units.
        assert.same({ { 0, 0, 0, 1, 0, 0, 0 }, { 0, 0, 0, 4, 1, 3, 0 } }, all.series)
        -- The week had 48 hours before the report's first day, and the next one starts from nothing.
        assert.same({
          caption = "72% vision h100 144 of 200 hours a week",
          drawn = true,
          limit = 200,
          series = { { 48, 48, 48, 96, 12, 42, 0 } },
        }, hours)
        assert.same({
          caption = "50% uni h100 4 of 8 units on the busiest day",
          drawn = true,
          limit = 8,
          series = { { 0, 0, 0, 4, 1, 3, 0 } },
        }, units)
        assert.same(
          { "uni|336.0|24.0|156.0|", "old|24.0|24.0|–|", "research|312.0|–|156.0|", "vision|312.0|–|156.0|" },
          seen[i].rows
        )
      end
    end)

    it("follows the reader's light or dark scheme", function()
      assert.same({ "rgb(245, 246, 248)", "rgb(18, 21, 27)" }, { seen[1].background, seen[2].background })
    end)

    it("overflows nowhere, asks for nothing and runs nothing, whatever the names", function()
      for _, i in ipairs({ 1, 2, 3, 5 }) do
        assert.same({ i, 0, {} }, { i, seen[i].overflows, seen[i].violations })
      end
      assert.equal(HOSTILE:gsub("\27", "?"), seen[3].heading)
      -- The page that was spoiled on purpose shows that the harness would notice.
      assert.same({ 1, { "img-src", "script-src-elem" } }, { seen[4].overflows, seen[4].violations })
    end)

    it("lists 1,000 tenants, and draws the fullest and largest", function()
      assert.same({ 1000, 97 }, { #seen[5].rows, seen[5].chartCount })
      assert.equal("83% t1000 total 41.7 of 50 units on the busiest day", seen[5].charts[2].caption)
      assert.is_true(seen[5].bytes < 250000)
    end)
  end)
end)
