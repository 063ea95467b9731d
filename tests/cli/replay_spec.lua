local cli = require("support.cli")
local json = require("dkjson")
local path = require("pl.path")
local snapshot = require("support.snapshot")
local utils = require("pl.utils")

local GPU, HOUR = snapshot.GPU, 3600
local MONDAY = 1803859200 -- 2027-03-01T00:00:00Z
local TRACES = os.getenv("TRACES") or "../shared/traces"

-- Each row is { hour, tenant, gpus, hours }, and may have the optional columns by name.
local function trace(rows)
  local lines = { "submit,tenant,gpus,seconds,pods,class,priority,preemptible" }
  for _, row in ipairs(rows) do
    local cells = { os.date("!%FT%TZ", MONDAY + row[1] * HOUR), row[2], row[3], row[4] * HOUR }
    for _, name in ipairs({ "pods", "class", "priority", "preemptible" }) do
      table.insert(cells, row[name] == nil and "" or tostring(row[name]))
    end
    table.insert(lines, table.concat(cells, ","))
  end
  return cli.file(table.concat(lines, "\n") .. "\n", "jobs.csv")
end

local function waits(name, gpus, spec)
  spec = spec or {}
  spec.whenFull = "Wait"
  return snapshot.budget(name, gpus and { [GPU] = gpus }, spec)
end

local function lab(gpus, each, spec)
  return {
    waits("lab", gpus, spec),
    snapshot.budget("vision", nil, { parent = "lab", guaranteed = each and { [GPU] = each } }),
    snapshot.budget("speech", nil, { parent = "lab", guaranteed = each and { [GPU] = each } }),
  }
end

local function with_nodes(objects, count, gpus)
  for i = 1, count do
    local status = snapshot.condition("Ready", "True")
    status.allocatable = { [GPU] = tostring(gpus) }
    table.insert(objects, snapshot.object("Node", "gpu-" .. i, nil, { status = status }))
  end
  return objects
end

local function words(objects, file, ...)
  return { "replay", "--trace", type(file) == "table" and trace(file) or file, "--from", cli.file(objects), ... }
end

local function hour_of(time)
  local day, hour, minute = time:match("^2027%-03%-(%d+)T(%d+):(%d+)")
  return ("%g"):format((day - 1) * 24 + hour + minute / 60)
end

-- For each job, the hours of its first start and its end, and what else became of it.
local function played(...)
  local jobs = {}
  for i, job in ipairs(cli.json(words(...)).items) do
    jobs[i] = (job["end"] and hour_of(job.start) .. "-" .. hour_of(job["end"]) .. " " or "")
      .. (job.evictions > 0 and "evicted " or "")
      .. (job.outcome == "Finished" and "" or job.outcome)
    jobs[i] = jobs[i]:gsub(" $", "")
  end
  return jobs
end

local function jobs(objects, rows, ...)
  return played(objects, rows, "--jobs", ...)
end

local function fails(text, run)
  local result = cli.run(run)
  assert.same({ 2, "" }, { result.status, result.out })
  assert.matches(text, result.err, 1, true)
end

local BORROWED = { { 0, "speech", 4, 10 }, { 1, "speech", 4, 10 }, { 3, "vision", 4, 2 } }

describe("bursar replay", function()
  it("gives the figures of each tenant, and of all", function()
    local result = cli.json(words(lab(8, 4, { preemptible = true }), BORROWED))
    assert.same({
      tenant = "speech",
      jobs = 2,
      finished = 2,
      meanDelayHours = 2,
      p95DelayHours = 4,
      evictions = 1,
      gpuHours = 80,
      lostGpuHours = 8,
      peakUsed = 8,
      refused = 0,
      timedOut = 0,
      noNode = 0,
      waiting = 0,
    }, result.items[1])
    assert.same({ "vision", 0 }, { result.items[2].tenant, result.items[2].meanDelayHours })
    local totals = result.totals
    assert.same({ 3, 1.333333, 88, 8 }, { totals.jobs, totals.meanDelayHours, totals.gpuHours, totals.peakUsed })
    assert.same({ "3-4", 3 }, { result.sizes[1].gpus, result.sizes[1].jobs })
  end)

  it("lets an evicted job start again or resume, and evicts only what opted in", function()
    local lends = lab(8, 4, { preemptible = true })
    assert.same({ "0-10", "1-15 evicted", "3-5" }, jobs(lends, BORROWED))
    assert.same({ "0-10", "1-13 evicted", "3-5" }, jobs(lends, BORROWED, "--evicted", "resume"))
    assert.same(
      { "0-10", "1-18 evicted", "6-8" },
      jobs(lab(8, 4), {
        BORROWED[1],
        { 1, "speech", 4, 10, preemptible = true },
        BORROWED[3],
      }, "--min-runtime", "5h")
    )
    assert.same({ "0-10", "10-20", "3-5" }, jobs(lab(8, 4), BORROWED))
  end)

  it("evicts the youngest borrower, but a larger one of about its age while many jobs wait", function()
    local rows = { { 0, "speech", 4, 50 }, { 1, "speech", 4, 9 }, { 1.25, "speech", 1, 9 }, { 2, "vision", 1, 1 } }
    local function evicted()
      local all = jobs(lab(9, 4, { preemptible = true }), rows)
      return { all[2]:match("evicted") ~= nil, all[3]:match("evicted") ~= nil }
    end
    assert.same({ false, true }, evicted())
    for _ = 1, 10 do
      table.insert(rows, { 1.5, "speech", 1, 1 })
    end
    assert.same({ true, false }, evicted())
  end)

  it("keeps room for a large job once it has starved", function()
    local rows = { { 0, "vision", 1, 2 }, { 0.5, "vision", 2, 1 }, { 1, "vision", 1, 2 }, { 2, "vision", 1, 2 } }
    assert.same({ "0-2", "4-5", "1-3", "2-4" }, jobs({ waits("vision", 2) }, rows))
    assert.same({ "0-2", "3-4", "1-3", "4-6" }, jobs({ waits("vision", 2) }, rows, "--queue-starve-after", "1h"))
  end)

  it("orders a namespace's jobs by priority, or as queue.lua says", function()
    local rows = { { 0, "vision", 2, 2 }, { 1, "vision", 2, 1 }, { 1, "vision", 1, 1, priority = 5 } }
    assert.same({ "0-2", "3-4", "2-3" }, jobs({ waits("vision", 2) }, rows))
    local policy = cli.folder({ ["queue.lua"] = "return { priority = function(job) return job.charge.total end }" })
    assert.same({ "0-2", "2-3", "3-4" }, jobs({ waits("vision", 2) }, rows, "--policy", policy))
  end)

  it("lets the policy's share count the hours used", function()
    local rows = { { 0, "speech", 4, 100 } }
    for i = 1, 8 do
      table.insert(rows, { 99, i <= 4 and "speech" or "vision", 1, 1 })
    end
    local function first_of_speech(...)
      return select(2, table.concat(jobs(lab(4), rows, ...), " ", 2, 5):gsub("100%-101", ""))
    end
    assert.equal(2, first_of_speech())
    assert.equal(1, first_of_speech("--policy", "policies/examples/fair-share"))
  end)

  it("follows limits that change with the time, and --at moves the trace", function()
    local policy = cli.folder({
      ["budgets.lua"] = "return { limits = function(_, now) return { total = now.hour >= 20 and 2 or 1 } end }",
    })
    local rows = { { 9, "vision", 1, 30 }, { 10, "vision", 1, 1 } }
    assert.same({ "9-39", "20-21" }, jobs({ waits("vision") }, rows, "--policy", policy))
    assert.same(
      { "21-51", "22-23" },
      jobs({ waits("vision") }, rows, "--policy", policy, "--at", "2027-03-01T21:00:00Z")
    )
  end)

  it("lets a job wait for the next period once the hours of a parent are spent", function()
    local objects = lab(8, nil, { hours = { period = "Day", limits = { total = 10 } } })
    local rows = { { 0, "speech", 2, 25 }, { 4, "vision", 1, 0.5 }, { 5, "vision", 1, 1 }, { 24, "vision", 1, 1 } }
    assert.same({ "0-25", "4-4.5", "24-25", "24-25" }, jobs(objects, rows))
  end)

  it("ends a job at its maxRuntime, and lets one that ends in time use kept room", function()
    local objects = lab(4, nil, { maxRuntime = "10h" })
    objects[3].spec.maxRuntime = "2h"
    local rows = { { 0, "vision", 2, 30 }, { 1, "vision", 4, 1 }, { 3, "speech", 1, 1 }, { 9, "speech", 1, 1 } }
    assert.same({ "0-10 TimedOut", "10-11", "3-4", "11-12" }, jobs(objects, rows, "--queue-starve-after", "1h"))
  end)

  it("evicts when hours with whenSpent: Evict run out, and gives up on a job that they never let finish", function()
    local objects = lab(8, nil, { hours = { period = "Day", limits = { total = 10 }, whenSpent = "Evict" } })
    assert.same({ "0-27 evicted" }, jobs(objects, { { 0, "speech", 2, 8 } }, "--evicted", "resume"))
    assert.same({ "evicted Waiting" }, jobs(objects, { { 0, "speech", 2, 8 } }))
  end)

  it("renews hours with the quarter and with the year", function()
    local rows = { { 0, "speech", 2, 5 }, { 6, "vision", 1, 1 } }
    for _, case in ipairs({
      { "Quarter", "2027-02-20", "2027-04-01" },
      { "Quarter", "2027-06-20", "2027-07-01" },
      { "Year", "2027-12-20", "2028-01-01" },
      { "Year", "2027-06-20" },
    }) do
      local objects = lab(8, nil, { hours = { period = case[1], limits = { total = 10 } } })
      table.insert(rows, { 20 * 24, "vision", 1, 1 })
      local waited = cli.json(words(objects, rows, "--jobs", "--at", case[2] .. "T00:00:00Z")).items[2]
      table.remove(rows)
      assert.equal(case[3] and case[3] .. "T00:00:00Z", waited.start)
    end
  end)

  it("has hours between two dates on those days alone, and evicts nothing outside them", function()
    local hours = { from = "2027-03-02", ["until"] = "2027-03-03", limits = { total = 10 }, whenSpent = "Evict" }
    local objects = lab(8, nil, { hours = hours })
    local rows = { { 0, "speech", 1, 1 }, { 70, "vision", 1, 30 }, { 72, "vision", 1, 1 } }
    assert.same({ "24-25", "70-100", "Waiting" }, jobs(objects, rows))
    assert.same({ "evicted Waiting" }, jobs(objects, { { 30, "vision", 1, 11 } }))
  end)

  it("starts a grant and lets it lapse", function()
    local grant = { from = "2027-03-01 02:30", ["until"] = "2027-03-01 06:00", limits = { [GPU] = 2 } }
    local rows = { { 0, "vision", 2, 10 }, { 0, "vision", 2, 1 }, { 6, "vision", 2, 1 } }
    assert.same({ "0-10", "2.5-3.5", "10-11" }, jobs(lab(2, nil, { grants = { grant } }), rows))
    grant.limits, grant.hours = nil, { total = 50 }
    local hours = { period = "Day", limits = { total = 4 }, whenSpent = "Evict" }
    local objects = lab(2, nil, { hours = hours, grants = { grant } })
    assert.same({ "0-26 evicted" }, jobs(objects, { { 0, "vision", 1, 8 } }, "--evicted", "resume"))
  end)

  it("takes a percentage of the nodes", function()
    local rows = { { 0, "vision", 4, 1 }, { 0, "vision", 1, 1 } }
    assert.same({ "0-1", "1-2" }, jobs(with_nodes({ waits("vision", "50%") }, 2, 4), rows))
  end)

  it("does the same once its money is spent", function()
    local objects = lab(8, nil, { spend = { period = "Day", limits = { total = 25 } } })
    local source, prices = { devicePlugin = { resourceName = GPU } }, { { from = "2020-01-01", perHour = 2.5 } }
    table.insert(objects, snapshot.object("GPUClass", "h100", { source = source, prices = prices }))
    local rows = { { 0, "speech", 2, 25 }, { 4, "vision", 1, 0.5 }, { 5, "vision", 1, 1 }, { 24, "vision", 1, 1 } }
    assert.same({ "0-25", "4-4.5", "24-25", "24-25" }, jobs(objects, rows))
  end)

  it("says which jobs are refused, never fit or have no limit", function()
    local objects = { snapshot.budget("web", { [GPU] = 2 }), waits("vision", 4) }
    local rows = { { 0, "web", 2, 2 }, { 1, "web", 1, 1 }, { 1, "vision", 5, 1 }, { 2, "visoin", 9, 1 } }
    assert.same({ "0-2", "Refused", "Waiting", "2-3" }, jobs(objects, rows))
    assert.same({ "0-2", "1-2", "1-2", "2-3" }, jobs(objects, rows, "--enforcement", "Warn"))
    local result = cli.run(words(objects, rows))
    assert.equal(0, result.status)
    assert.matches("1 job was still waiting at the end[^\n]*line 4", result.err)
    assert.matches("1 job was refused[^\n]*line 3", result.err)
    assert.matches("No limit applies to jobs of visoin.", result.err)
  end)

  it("prices a job by its class, and leaves out the pods that run today", function()
    local budget = snapshot.budget("vision", { h100 = 2 }, { whenFull = "Wait" })
    local file = snapshot.cluster(budget, snapshot.running("a", 2))
    local rows = { { 0, "vision", 2, 1, class = "h100" }, { 0, "vision", 1, 1 } }
    local items = cli.json({ "replay", "--trace", trace(rows), "--from", file, "--jobs" }).items
    assert.same({ "0", "1" }, { hour_of(items[1].start), hour_of(items[2].start) })
    rows[2].class = "h10"
    fails('jobs.csv:3: class: there is no GPUClass named "h10"; did you mean h100?', {
      "replay",
      "--trace=" .. trace(rows),
      "--from=" .. file,
    })
  end)

  it("counts nodes if there are any", function()
    local rows = {
      { 0, "vision", 3, 2 },
      { 0, "vision", 3, 4 },
      { 1, "vision", 2, 1 },
      { 1, "vision", 8, 1 },
      { 1, "vision", 8, 1, pods = 2 },
    }
    assert.same({ "0-2", "0-4", "1-2", "1-2", "1-2" }, jobs({ waits("vision", 99) }, rows))
    assert.same({ "0-2", "0-4", "2-3", "NoNode", "4-5" }, jobs(with_nodes({ waits("vision", 99) }, 2, 4), rows))
  end)

  it("evicts the borrowers of one node for a job that needs all of it", function()
    local rows = { { 0, "speech", 3, 20 }, { 1, "speech", 3, 20 }, { 2, "speech", 1, 20 }, { 3, "vision", 4, 1 } }
    local objects = with_nodes(lab(8, 4, { preemptible = true }), 2, 4)
    assert.same({ "0-20", "1-24 evicted", "2-22", "3-4" }, jobs(objects, rows))
  end)

  it("puts two sets of budgets, or two policies, side by side", function()
    local shared = cli.file(json.encode({ kind = "List", items = lab(8, 4, { preemptible = true }) }), "shared.json")
    local run = words({ waits("vision", 4), waits("speech", 4) }, BORROWED, "--versus", shared)
    local result = cli.json(run)
    assert.same({ 4.5, 2 }, { result.items[1].meanDelayHours, result.versus.items[1].meanDelayHours })
    assert.same({ 0, 1 }, { result.totals.evictions, result.versus.totals.evictions })
    assert.matches("^cluster.json → shared.json\n.*\nspeech +2 +2 → 2 +4.50 h → 2.00 h", cli.ok(run))
    local policy = cli.folder({ ["budgets.lua"] = "return { limits = function() return { total = 8 } end }" })
    result = cli.json(words({ waits("vision", 4), waits("speech", 4) }, BORROWED, "--versus-policy", policy))
    assert.same({ 3, 0 }, { result.totals.meanDelayHours, result.versus.totals.meanDelayHours })
    fails("--versus: the files have no GPUBudget", words(lab(8), BORROWED, "--versus", snapshot.cluster()))
  end)

  it("stops where the policy fails for a tenant", function()
    local policy = cli.folder({
      ["budgets.lua"] = "return { limits = function(_, now) assert(now.hour < 3, 'late') return {} end }",
    })
    fails("at 2027-03-01T03:00:00Z, the limits of tenant speech", words(lab(8), BORROWED, "--policy", policy))
  end)

  it("shows progress only on a terminal", function()
    local run = words(lab(8), BORROWED)
    assert.equal("", cli.run(run).err)
    run.terminal = true
    assert.matches("\rReplaying: 33%%.*\r\27%[K.*TENANT", cli.run(run).out)
  end)

  it("draws a page to scale, that needs nothing else and keeps a file's name as text", function()
    local file = cli.file(utils.readfile(trace({ { 0, "vision", 2, 2 }, { 0, "vision", 4, 1 } })), "<img src=x>.csv")
    local html = cli.ok(words({ waits("vision", 4) }, file, "-o", "html"))
    local harness = ("<!doctype html><meta charset=utf-8><body><script>const pages = %s;\n%s</script>"):format(
      json.encode({ { html = html, width = 1200 }, { html = html, width = 360 } }):gsub("<", "\\u003c"),
      assert(utils.readfile("tests/cli/report/measure.js"))
    )
    local browser = { "tests/cli/report/browser", "--virtual-time-budget=5000", "--dump-dom" }
    table.insert(browser, cli.file(harness, "harness.html"))
    local measured = assert(cli.program(browser).out:match("<body>MEASURED (%S+) END"))
    local seen = json.decode((measured:gsub("%%(%x%x)", function(hex)
      return string.char(tonumber(hex, 16))
    end)))
    assert.equal(2, #seen)
    for _, page in ipairs(seen) do
      assert.same({ "Replay of <img src=x>.csv", {}, 0 }, { page.heading, page.violations, page.overflows })
      local first = {}
      for i = 1, 3 do
        first[page.charts[i].caption] = page.charts[i].series[1][1]
      end
      assert.same({ ["GPUs in use"] = 2, ["GPUs that jobs wait for"] = 4, ["Mean delay in hours"] = 1 }, first)
      assert.equal("vision|2|2|1.00 h|2.00 h|0|0|4", page.rows[1])
    end
  end)
end)

describe("a trace", function()
  local BUDGETS, HEADER = { waits("vision", 2) }, "submit,tenant,gpus,seconds\n"

  local function ended(uid, submit, gpus, seconds, evicted)
    local line = { msg = "job ended", tenant = "vision", uid = uid, gpus = gpus, seconds = seconds, evicted = evicted }
    line.submit = "2027-03-01T" .. submit .. "Z"
    return json.encode(line) .. "\n"
  end

  for name, text in pairs({
    ["in another order, with more columns"] = "seconds,Note,GPUs,tenant,submit\n"
      .. '3600,"a, ""b""\nc",1,vision,2027-03-01T14:00:00Z\n7200,,2,vision,2027-03-01T13:00:00Z',
    ["from a spreadsheet"] = "\xef\xbb\xbfJobs of March;;;\r\n\r\nsubmit;tenant;gpus;seconds\r\n"
      .. '01.03.2027 13:00;vision;"2";"7200"\r\n;;;\r\n01.03.2027 14:00;vision;1.0;3600\r\n',
    ["with tabs and offsets"] = "submit\ttenant\tgpus\tseconds\n2027-03-01 14:00:00 +01:00\tvision\t2\t7200\n"
      .. "2027/03/01 14:00:00.000 UTC\tvision\t1\t3600\n",
    ["with Unix times, and a job without GPUs"] = "submit|tenant|gpus|seconds\n1803906000|vision|2|7200\n"
      .. "1803906001|vision|0|5\n1803909600000|vision|1|3600\n",
    ["with names of months"] = HEADER .. '"Mar 1, 2027 1:00 PM", vision, 2, 7200\n1 March 2027 14:00,vision,1,3600\n',
    ["that is the log of two replicas"] = 'Found 2 pods\n{"msg":"decision"}\n[pod/bursar-1/bursar] '
      .. ended("b", "14:00:00", "1", "3600")
      .. ended("c", "12:00:00", "2", "9000", "true")
      .. ended("a", "13:00:00", "2", "7200"):rep(2),
  }) do
    it(name .. " gives the same result", function()
      assert.same({ "13-15", "15-16" }, jobs(BUDGETS, cli.file(text, "jobs.txt")))
    end)
  end

  it("that is a log has the evicted runs as jobs, if they resume", function()
    local file = cli.file(ended("a", "12:00:00", "2", "3600", "true") .. ended("b", "13:00:00", "2", "3600"), "log")
    assert.same({ "12-13", "13-14" }, jobs(BUDGETS, file, "--evicted", "resume"))
  end)

  it("may be standard input, and its times are in the time zone unless they name one", function()
    local run = words(BUDGETS, "-", "--jobs", "--time-zone", "Europe/Berlin")
    run.stdin = HEADER .. "2027-03-01 14:00,vision,1,1\n2027-07-01 14:00,vision,1,1\n"
    local items = cli.json(run).items
    assert.same({ "2027-03-01T13:00:00Z", "2027-07-01T12:00:00Z" }, { items[1].submit, items[2].submit })
  end)

  for text, message in pairs({
    [""] = "jobs.csv: it has no job with GPUs",
    ["submit,team,gpus,seconds\n"] = "jobs.csv:1: the header has no column tenant",
    ["submit,tenant,gpus,gpus,seconds\n"] = "jobs.csv:1: the header has two columns gpus",
    ["\xff\xfes\0u\0"] = "jobs.csv: it is not UTF-8 text",
    [HEADER .. "0,vision,1,1\n\n01/03/2027 13:00,vision,1,1"] = "jobs.csv:4: submit: want a time such as "
      .. '2027-03-01T09:00:00Z, got "01/03/2027 13:00", in which the day and the month',
    [HEADER .. "2027-02-30T00:00:00Z,vision,1,1"] = "jobs.csv:2: submit: want a time",
    [HEADER .. "46447.54,vision,1,1"] = "jobs.csv:2: submit: 46447.54 may be no number of seconds",
    [HEADER .. "0,Vision,1,1"] = 'jobs.csv:2: tenant: "Vision" is not a namespace\'s name',
    [HEADER .. "0,vision,-1,1"] = 'jobs.csv:2: gpus: want a number from 0 to 1000000, got "-1"',
    [HEADER .. "0,vision,1,90m"] = "jobs.csv:2: seconds: want a number",
    [HEADER .. '0,vision,1,"7,200"'] = 'jobs.csv:2: seconds: "7,200" can be read in two ways',
    [HEADER .. "0,vision,1,7,200"] = "jobs.csv:2: it has 5 cells, and the header has 4",
    [HEADER .. "0,vision,1"] = "jobs.csv:2: seconds has no value",
    [HEADER .. '0,"vision,1,1'] = "jobs.csv:2: a quote is not closed",
    ['{"msg":"decision"}\n'] = 'jobs.csv: it has no line "job ended"',
    ['\n{"msg":"job ended","tenant":"vis'] = "jobs.csv:2: ",
  }) do
    it("fails with " .. message, function()
      fails(message, words(BUDGETS, cli.file(text, "jobs.csv")))
    end)
  end
end)

-- Jeon et al., "Analysis of Large-Scale Multi-Tenant GPU Clusters for DNN Training Workloads", under CC BY 4.0.
describe("Microsoft's Philly trace", function()
  local check = path.exists(TRACES .. "/philly.csv") and it or pending

  check("is delayed by at most 0.40 h under guarantees, and loses at most 1% of its work", function()
    local run = { "replay", "--trace", TRACES .. "/philly.csv", "--from", TRACES .. "/philly-shared.yaml" }
    local totals = cli.json(run).totals
    assert.same({ 82229, 82229, 704 }, { totals.jobs, totals.finished, totals.peakUsed })
    assert(totals.meanDelayHours <= 0.40, totals.meanDelayHours)
    assert(totals.lostGpuHours <= totals.gpuHours / 100, totals.lostGpuHours)
  end)
end)
