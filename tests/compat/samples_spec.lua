-- Today's code on the files that each release left. tests/e2e/compat puts them on an API server.
local chart = require("tests.compat.facts.chart")
local cli = require("support.cli")
local commands = require("tests.compat.facts.commands")
local files = require("tests.compat.files")
local json = require("dkjson")
local path = require("pl.path")
local tablex = require("pl.tablex")

local BUILD = path.dirname(cli.binary)

local function settings_in(objects)
  for _, object in ipairs(objects) do
    if object.metadata.name == "bursar-settings" then
      return (json.decode(object.data.args))
    end
  end
end

for _, release in ipairs(files.releases()) do
  describe("what " .. release.version .. " stored:", function()
    local expected = release.expected

    local function rows_of(command)
      local result = cli.run(commands.reading(release, { command, "-o", "json" }))
      assert.same({ 0, "" }, { result.status, result.err })
      return json.decode(result.out).items
    end

    it("the budgets have their limits, modes and use, under the stored policy and settings", function()
      local budgets, modes, hours = {}, {}, {}
      for _, row in ipairs(rows_of("usage")) do
        if row.period then
          hours[row.tenant] = ("%s %s %s %s"):format(row.key, row.limit, row.period, row.enforcement)
        elseif row.limit then
          budgets[row.tenant], modes[row.tenant] = budgets[row.tenant] or {}, row.enforcement
          budgets[row.tenant][row.key] = { row.used, row.limit }
        end
      end
      assert.same({ expected.budgets, expected.modes, expected.hours }, { budgets, modes, hours })
    end)

    it("the classes have their free units", function()
      local free = {}
      for _, row in ipairs(rows_of("capacity")) do
        free[row.class] = row.free
      end
      assert.same(expected.free, free)
    end)

    it("the records of hours have their seconds, in the stored time zone", function()
      local report = cli.json(commands.reading(release, { "report", "archive" }))
      local seconds = {}
      for _, row in ipairs(report.items) do
        seconds[row.tenant] = row.key == "h100" and row.seconds or seconds[row.tenant]
      end
      assert.same({ expected.seconds, "Europe/Berlin" }, { seconds, report.timeZone })
    end)

    it("the ledger is sealed, and no floor or fact of a hold is lost", function()
      local ledger = release.json("ledger.json")
      local read =
        cli.program({ BUILD .. "/read_ledger", ledger.metadata.uid, ledger.metadata.generation, ledger.data })
      assert.same({ ledger.data:match("\n(.*)"), "" }, { read.out, read.err })
      assert.equal(expected.floors, select(2, read.out:match("[^\n]*"):gsub("=", "")))
      assert.equal(expected.holds, select(2, read.out:gsub("\nH ", "")))
    end)

    it("the last good policy stands in for one that does not load", function()
      local broken = release.json("policy.json")
      broken.data["budgets.lua"] = "return {"
      local words = commands.reading(release, { "usage", "vision", "--key", "h100" })
      tablex.insertvalues(words, { "--from", cli.file({ broken, release.json("policy-last-good.json") }) })
      assert.equal(expected.budgets.vision.h100[2], cli.json(words).items[1].limit)
    end)

    it("the policy's folder has its hash, and passes its own specs", function()
      assert.matches(
        expected.policy_hash,
        cli.ok(commands.reading(release, { "policy", "check", release.path("policy") }))
      )
      local result =
        cli.program({ "busted", cwd = release.path("policy"), env = { "BURSAR_MODULE_DIR=" .. BUILD .. "/lua" } })
      assert.matches(expected.policy_specs .. " successes / 0 failures / 0 errors", result.out, 1, true)
    end)

    it("the operator takes the stored arguments, and gets as far as looking for its cluster", function()
      local words = settings_in({ release.json("settings.json") })
      table.insert(words, "--kubeconfig=" .. cli.folder() .. "/absent")
      assert.matches("/absent", cli.run(words).err, 1, true)
    end)

    -- `helm upgrade --reuse-values` takes the old chart's defaults in place of the new one's.
    it("the values give the operator every argument that they did, with today's defaults or without", function()
      local old = cli.folder() .. "/chart"
      assert.equal(0, cli.program({ "cp", "-R", "chart", old }).status)
      files.write(old .. "/values.yaml", files.read(release.path("computed-values.json")))
      -- The default port has moved, and this is the changelog's step for keeping the old one.
      local upgraded = chart.render("chart", "--values", release.path("values.yaml"), "--set", "webhookPort=9443")
      for _, objects in ipairs({ upgraded, chart.render(old) }) do
        local today, lost = tablex.makeset(settings_in(objects)), {}
        for _, argument in ipairs(settings_in({ release.json("settings.json") })) do
          lost[#lost + 1] = not today[argument] and argument or nil
        end
        assert.same({}, lost)
      end
    end)
  end)
end

describe("the hours that 5f39961 printed", function()
  local FOLDER, release = files.HERE .. "/inputs/hours/", files.releases()[1]

  local function on_records(words)
    local from = { "--from=" .. FOLDER .. "records.yaml", "--at=2027-04-02T10:00:00Z", "--time-zone=Europe/Berlin" }
    return tablex.insertvalues(words, from)
  end

  for name, words in pairs({
    report = on_records({ "report", "--since=2027-03-01", "--resources" }),
    daily = on_records({ "report", "--since=2027-03-01", "--resources", "--daily" }),
    usage = on_records({ "usage" }),
    ["samples-report"] = commands.reading(release, { "report", "--resources" }),
    ["samples-usage"] = commands.reading(release, { "usage" }),
  }) do
    it("are the same today, in " .. name .. ".csv", function()
      local old = files.read(FOLDER .. name .. ".csv")
      local old_columns = old:match("[^\n]*"):gsub("[^,]+", "[^,\r\n]*")
      local today = cli.ok(tablex.insertvalues(words, { "-ocsv" })):gsub("(" .. old_columns .. ")[^\n]*", "%1")
      local without_period = "%f[^\n][^,]*,[^,]*,[^,]*,,[^\n]*\n"
      assert.equal(old, name:find("usage") and today:gsub(without_period, "") or today)
    end)
  end
end)
