local cli = require("support.cli")
local json = require("dkjson")
local s = require("support.snapshot")

-- A quarter of March has passed.
local NOW = "2027-03-08T18:00:00Z"
local FIRST = { from = "2027-01-01", perHour = 2.5, preemptiblePerHour = 1 }

local function class(prices, name, currency)
  local source = { devicePlugin = { resourceName = "nvidia.com/" .. (name or "gpu") } }
  local spec = { source = source, prices = prices, currency = currency or "EUR" }
  local metadata = { name = name or "h100" }
  return { apiVersion = "gpu.cozystack.io/v1alpha1", kind = "GPUClass", metadata = metadata, spec = spec }
end

local function usage(namespace, parents, day, hours, preemptible, key)
  local function seconds(amount)
    local text = ("%.0f"):format(amount * 3600)
    return { [day] = { [key or "h100"] = text, total = text } }
  end
  local spec = { namespace = namespace, month = day:sub(1, 7), parents = parents, seconds = seconds(hours) }
  spec.preemptibleSeconds = preemptible and seconds(preemptible)
  local name = spec.month .. "." .. namespace
  return { apiVersion = "bursar.dev/v1alpha1", kind = "GPUUsage", metadata = { name = name }, spec = spec }
end

local function cluster(...)
  return cli.file({
    usage("vision", { "research" }, "2027-03-02", 300, 100),
    usage("research", {}, "2027-03-03", 40),
    usage("vision", { "research" }, "2027-02-10", 10),
    ...,
  })
end

local function words(objects, ...)
  return { "report", "--from", cluster(table.unpack(objects)), "--at", NOW, ... }
end

local function squeezed(text)
  return (text:gsub("(%S) +", "%1 "):gsub("\r", ""))
end

local function total(objects, ...)
  local totals = cli.json(words(objects, ...)).totals
  return totals[#totals]
end

local function kept(prices)
  local map = s.object("ConfigMap", "bursar-prices", nil, { namespace = "bursar-system" })
  map.data = { h100 = json.encode({ currency = "EUR", prices = prices }) }
  return map
end

describe("a report with stored prices", function()
  local priced = { class({ FIRST }) }

  it("needs no flags, and is as the manual shows it", function()
    local manual = assert(io.open("docs/money.md")):read("a")
    assert.equal(manual:match("%$ bursar report\n(.-)```"), cli.ok(words(priced)))
  end)

  it("has own costs and forecasts in every format", function()
    assert.matches(
      ",ownCost,forecast\nresearch,,h100,340,40,1224000,700.00,100,360000,100.00,2800.00\n",
      squeezed(cli.ok(words(priced, "-ocsv"))),
      1,
      true
    )
    assert.matches("ownCost: 100\n  forecast: 2800\n", cli.ok(words(priced, "-oyaml")), 1, true)
    assert.same({ 700, 2800 }, { total(priced).cost, total(priced).forecast })
    local page = cli.ok(words(priced, "-ohtml"))
    assert.matches("<td>700.00<td>100.00<td>2,800.00", page, 1, true)
    assert.matches("in EUR: h100 2.50 (1.00 if preemptible).", page, 1, true)
  end)

  it("draws hours and money against their limits, from the start of a period of any length", function()
    local function captions(period, ...)
      local function limited(limits)
        return { period = period.name, from = period[1], ["until"] = period[2], limits = limits }
      end
      local spec = { hours = limited({ h100 = 1000 }), spend = limited({ total = 2000, h100 = 1500 }) }
      local objects = {
        class({ { from = "2026-01-01", perHour = 10 }, FIRST }),
        s.budget("research", nil, spec),
        usage("vision", { "research" }, "2026-12-31", 20),
        usage("vision", { "research" }, "2027-01-02", 4),
        usage("vision", { "research" }, "2027-04-02", 2),
      }
      local page = cli.ok({ "report", "--from", cluster(table.unpack(objects)), "-ohtml", ... })
      local found = {}
      for key, text in page:gmatch("<b>research</b> ([%w.]+)<small>(.-)</small>") do
        found[key] = text
      end
      return found
    end
    local march, april = "--at=" .. NOW, "--at=2027-04-03T00:00:00Z"
    assert.same({
      h100 = "354 of 1,000 hours a quarter",
      ["spend.h100"] = "735 of 1,500 EUR a quarter",
      ["spend.total"] = "735 of 2,000 EUR a quarter",
    }, captions({ name = "Quarter" }, march))
    assert.equal("2 of 1,000 hours a quarter", captions({ name = "Quarter" }, april).h100)
    assert.equal("356 of 1,000 hours a year", captions({ name = "Year" }, april).h100)
    assert.equal("740 of 2,000 EUR a year", captions({ name = "Year" }, april)["spend.total"])
    local term = { "2026-12-31", "2027-03-02" }
    local closed = captions(term, april, "--month=last")
    assert.equal("334 of 1,000 hours between two dates", closed.h100)
    assert.equal("835 of 2,000 EUR between two dates", closed["spend.total"])
    assert.same({}, captions(term, april))
  end)

  it("takes each day's price, also for the forecast, and forecasts no closed month", function()
    local changing = { class({ FIRST, { from = "2027-03-03", perHour = 5 }, { from = "2027-03-09", perHour = 0 } }) }
    -- The last six hours of today: 340 hours in 186, at 5.
    assert.same({ 800, 854.84 }, { total(changing).cost, total(changing).forecast })
    assert.same({ 25 }, { total(changing, "--month=last").cost, total(changing, "--month=last").forecast })
  end)

  it("is exact where a double is not", function()
    for amount, cost in pairs({ ["0.1005"] = "1.01", ["0.100499999"] = "1.00", ["9999999.9995"] = "100000000.00" }) do
      local out = cli.ok(words({ class({ { from = "2027-01-01", perHour = amount } }) }, "--month=last", "-ocsv"))
      assert.matches("\nvision,research,h100,10,10,36000," .. cost .. ",", out, 1, true)
    end
  end)

  it("gives each person's cost", function()
    local ada = usage("vision", { "research" }, "2027-03-02", 10, 4)
    ada.metadata.name, ada.spec.user = "2027-03.vision.fdee430d40bd57deeac186cd", "ada"
    local out = cli.ok(words({ class({ FIRST }), ada }, "--by=user"))
    assert.matches("\nada 10.0 4.0 10.0 4.0 19.00 76.00\n", squeezed(out), 1, true)
  end)

  it("gives way to --price", function()
    assert.equal(340, total(priced, "--price=h100=1").cost)
    assert.equal(680, total(priced, "--price=total=2").cost)
  end)

  it("keeps the past of a class that was edited, deleted or made again", function()
    local backdated = class({ { from = "2026-01-01", perHour = 9 } })
    for _, objects in ipairs({ { kept({ FIRST }) }, { kept({ FIRST }), class() }, { kept({ FIRST }), backdated } }) do
      assert.equal(cli.ok(words(priced, "--month=last")), cli.ok(words(objects, "--month=last")))
      assert.equal(700, total(objects).cost)
    end
  end)

  it("has no costs for a month before any price", function()
    assert.is_nil(cli.ok(words({ class({ { from = "2027-03-01", perHour = 1 } }) }, "--month=last")):find("COST"))
  end)

  it("says why it is incomplete", function()
    local t4 = usage("speech", {}, "2027-03-02", 1, nil, "t4")
    local stored = class({ { from = "2027-01-01", perHour = "2,50" } })
    stored.metadata.resourceVersion = "7"
    for cause, objects in pairs({
      ["class h100 has no price before 2027-03-03"] = { class({ { from = "2027-03-03", perHour = 1 } }) },
      ["class t4 has no price"] = { class({ FIRST }), t4 },
      ["class h100 has prices in EUR, but class t4 in USD"] = { class({ FIRST }), class({ FIRST }, "t4", "USD"), t4 },
      ["GPUClass h100: spec.prices[0].perHour: want"] = { stored },
    }) do
      local result = cli.run(words(objects))
      assert.matches(cause, result.err, 1, true)
      assert.equal(1, result.status)
    end
  end)
end)

describe("usage", function()
  it("shows stored hours as money, against spend", function()
    local budget = s.budget("research", nil, { spend = { period = "Quarter", limits = { total = 725 } } })
    local out = squeezed(cli.ok({ "usage", "--from", cluster(class({ FIRST }), budget), "--at", NOW }))
    assert.matches("research spend.total per Quarter 725.00 725.00 .* spent", out)
    budget.spec.spend = { from = "2027-04-01", ["until"] = "2027-04-30", limits = { total = 725 } }
    out = squeezed(cli.ok({ "usage", "--from", cluster(class({ FIRST }), budget), "--at", NOW }))
    assert.matches("2027%-04%-01 to 2027%-04%-30 0.00 0.00 .* none today", out)
  end)
end)
