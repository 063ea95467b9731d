local bursar = require("bursar")

local GPU, NOON = "nvidia.com/gpu", "2027-03-01T12:00:00Z"
local FIRST = { from = "2027-01-01", perHour = 2.5, preemptiblePerHour = 1 }
local PREEMPTIBLE = { ["bursar.dev/preemptible"] = "true" }

local function priced(cluster, prices)
  return cluster:class("h100", GPU, { prices = prices, currency = "EUR", weight = 2 })
end

local function lab(spend, prices, options)
  local cluster = priced(bursar.cluster(options):at(NOON), prices or { FIRST }):node("n1", { [GPU] = 8 })
  return cluster:budget("dept", { spend = spend }):tenant("lab", { parent = "dept" })
end

local function running(cluster, gpus, labels)
  return cluster:put(bursar.pod("lab", { [GPU] = gpus }, { node = "n1", labels = labels }))
end

local function try(cluster, labels)
  return cluster:submit(bursar.pod("lab", { [GPU] = 1 }, { labels = labels }), { dry_run = true })
end

describe("spend", function()
  it("warns from 80%, refuses from 100% to the second, and is renewed with its period", function()
    local cluster = running(lab({ period = "Day", limits = { total = 50 } }), 2)
    assert.is_nil(try(cluster:at("2027-03-01T19:59:59Z")).reason)
    local low = try(cluster:at("2027-03-01T20:00:00Z"))
    assert.same({
      "tenant dept has spent 40.00 of its 50.00 EUR for today; it is renewed on 2027-03-02",
      "money of tenant dept for today: total has 10.00 of 50.00 EUR left; it is renewed on 2027-03-02",
    }, low.warnings)
    assert.admitted(try(cluster:at("2027-03-01T21:59:59Z")))
    assert.refused(try(cluster:at("2027-03-01T22:00:00Z")), "tenant dept has spent its 50.00 EUR for today")
    assert.equal("MoneySpent", try(cluster).reason)
    assert.admitted(try(cluster:at("2027-03-02T00:00:00Z")))
  end)

  it("takes each day's price, and the lower one for preemptible pods", function()
    local second = { from = "2027-03-02", perHour = "4", preemptiblePerHour = "0.125" }
    local cluster = lab({ limits = { total = 900, h100 = 800 } }, { second, FIRST })
    running(running(cluster, 1), 2, PREEMPTIBLE):at("2027-03-02T10:00:00Z")
    -- 12 hours at 2.50 + 2 × 1, and 10 at 4 + 2 × 0.125.
    assert.same({ total = 96.5, h100 = 96.5 }, cluster:spend("dept"))
  end)

  it("counts earlier use once the first prices are given", function()
    local cluster = running(lab({ limits = { total = 9 } }, {}), 1):at("2027-03-01T16:00:00Z")
    assert.admitted(try(cluster))
    assert.same({ total = 10 }, priced(cluster, { FIRST }):spend("dept"))
    assert.refused(try(cluster), "has spent its 9.00 EUR")
  end)

  it("lets free work start when the money is gone", function()
    local cluster = lab({ limits = { total = 0 } }, { { from = "2027-01-01", perHour = 2, preemptiblePerHour = 0 } })
    assert.refused(try(cluster), "has spent its 0.00 EUR")
    assert.admitted(try(cluster, PREEMPTIBLE))
  end)

  it("of one class leaves the others alone", function()
    local cluster = lab({ limits = { h100 = 0 } }):class("mi300", "amd.com/gpu", { prices = { FIRST } })
    assert.refused(try(cluster), "has spent its 0.00 EUR on h100 for this month")
    assert.admitted(cluster:submit(bursar.pod("lab", { ["amd.com/gpu"] = 1 })))
  end)

  it("stays with the parent of the time", function()
    local cluster = running(lab({ limits = { total = 100 } }), 1):at("2027-03-01T14:00:00Z")
    cluster:budget("other", { spend = { limits = { total = 100 } } }):tenant("lab", { parent = "other" })
    cluster:at("2027-03-01T15:00:00Z")
    assert.same({ 5, 2.5 }, { cluster:spend("dept").total, cluster:spend("other").total })
  end)

  it("runs between two dates", function()
    local cluster = running(lab({ from = "2027-03-02", ["until"] = "2027-03-03", limits = { total = 100 } }), 1)
    assert.refused(try(cluster), "has no money to spend today")
    assert.same({ total = 10 }, cluster:at("2027-03-02T04:00:00Z"):spend("dept"))
    assert.admitted(try(cluster))
  end)

  it("makes a pod wait for the next period", function()
    local cluster = lab():budget("dept", { when_full = "Wait", spend = { period = "Day", limits = { total = 5 } } })
    running(cluster, 1):at("2027-03-01T14:00:00Z")
    local verdict = try(cluster)
    cluster:submit(bursar.pod("lab", { [GPU] = 1 }))
    assert.matches("until 2027-03-02: tenant dept has spent its 5.00 EUR.", table.concat(verdict.warnings), 1, true)
    assert.equal("MoneySpent", cluster:queue()[1].reason)
    assert.same({}, cluster:at("2027-03-02T00:00:00Z"):queue())
  end)

  it("can come from Lua, which sees what was spent apart from the hours", function()
    local rule = [[return { limits = function(tenant)
      local seen = { h100 = tenant.spend_used.month.h100 or 0, total = tenant.hours_used.month.h100 or 0 }
      return seen, { enforcement = "Audit", spend = { enforcement = "Warn", limits = { total = 7 } } }
    end }]]
    local cluster = running(lab(nil, nil, { files = { ["budgets.lua"] = rule } }), 1):at("2027-03-01T15:00:00Z")
    assert.same({ h100 = 7.5, total = 3 }, cluster:limits("lab"))
    assert.matches("has spent its 7.00 EUR for this month. New work would be", table.concat(try(cluster).warnings))
  end)

  it("can be handed back by a rule as it was given", function()
    local rule = [[return { limits = function(tenant)
      return {}, { spend = tenant.budget and tenant.budget.spend }
    end }]]
    assert.admitted(try(lab({ limits = { total = 50 } }, nil, { files = { ["budgets.lua"] = rule } })))
  end)

  it("is checked when it is applied", function()
    local function apply(spend)
      return lab(nil, {}):submit({ kind = "GPUBudget", metadata = { name = "lab" }, spec = { spend = spend } })
    end
    assert.refused(apply({ limits = { [GPU] = 1 } }), "spec.spend.limits: nvidia.com/gpu has no price")
    assert.refused(apply({ period = "Hour", limits = { total = 1 } }), "spec.spend.period: want Day")
    assert.same(
      { "key total of spend does not count GPUClass h100, which has no price" },
      apply({ limits = { total = 1 } }).warnings
    )
  end)
end)

describe("an edit of prices", function()
  local function class(prices, currency)
    local source = { devicePlugin = { resourceName = GPU } }
    local spec = { source = source, prices = prices, currency = currency or "EUR" }
    return { kind = "GPUClass", metadata = { name = "h100" }, spec = spec }
  end
  local function from(day, amount)
    return { from = day, perHour = amount }
  end
  local OLD = { FIRST, from("2027-04-01", 3) }

  for title, case in pairs({
    ["may add one from tomorrow"] = { { FIRST, from("2027-03-02", 9) } },
    ["may drop one that has not begun"] = { { FIRST } },
    ["may price days that had none"] = { { from("2026-06-01", 1), FIRST } },
    ["may not add one from today"] = { { FIRST, from("2027-03-01", 9) }, "on 2027-03-01 an hour of h100 cost 2.50" },
    ["may not change the lower price"] = { { from("2027-01-01", 2.5) }, "or 1.00 if preemptible" },
    ["may not drop one that has begun"] = { { from("2027-04-01", 3) }, "give a new one from 2027-03-02 or later" },
    ["may not drop all"] = { nil, "would change the past" },
    ["may not change the currency"] = {
      OLD,
      "GPUClass h100 has had prices in EUR, and another currency would relabel past bills",
      "USD",
    },
    ["names a bad amount"] = { { FIRST, from("2027-05-01", "2,50") }, "spec.prices[1].perHour: want an amount" },
    ["names a bad day"] = { { from("2027-02-30", 1) }, "spec.prices[0].from: want a day" },
    ["names a day that has two"] = { { FIRST, FIRST }, "two are from 2027-01-01" },
    ["names swapped prices"] = { { { from = "2027-05-01", perHour = 1, preemptiblePerHour = 2 } }, "it is higher" },
  }) do
    it(title, function()
      local verdict = lab(nil, OLD):submit(class(case[1], case[3]), { old = class(OLD) })
      if case[2] then
        assert.refused(verdict, case[2])
      else
        assert.admitted(verdict)
      end
    end)
  end
end)
