local api = require("support.api")
local cluster = require("support.cluster")
local eventually = require("support.eventually")
local json = require("support.json")
local objects = require("support.objects")
local replicas = require("support.replicas")
local shell = require("support.shell")
local usage = require("support.usage")

local DAY = 24 * 3600
local FIRST = { from = "2020-01-01", perHour = 2.5, preemptiblePerHour = "1.00" }

local function day(seconds)
  return shell.day(usage.ZONE, seconds)
end

-- Ten hours on that day, of which four were preemptible: 19.00 at the first price.
local function used(class, namespace, parent, seconds)
  api.add(usage.record(namespace, seconds, {
    parents = { parent },
    seconds = { [day(seconds)] = { [class] = "36000", total = "36000" } },
    preemptibleSeconds = { [day(seconds)] = { [class] = "14400", total = "14400" } },
  }))
end

describe("money", function()
  after_each(cluster.reset)

  it("gives the same bill for a month after a new price, a reorganisation, and the class's end and return", function()
    local class, past = objects.unique("h100"), os.time() - 40 * DAY
    local dept, other = cluster.tenant("dept", {}), cluster.tenant("other", {})
    local lab = cluster.tenant("lab", {}, { parent = dept })
    local function bill()
      return shell.must(shell.bursar("report", dept, "--month", day(past):sub(1, 7), "-o", "json"))
    end
    local function reprice(prices)
      return api.try_patch(api.object("GPUClass", nil, class), { spec = { prices = prices } })
    end
    cluster.class(class)
    used(class, lab, dept, past)
    cluster.edit("GPUClass", class, { currency = "EUR", prices = { FIRST } })
    local closed = bill()
    local rows = json.decode(closed).items
    assert.same({ dept, 19, 0 }, { rows[1].tenant, rows[1].cost, rows[1].ownCost })
    assert.same({ lab, 19, 19 }, { rows[3].tenant, rows[3].cost, rows[3].ownCost })

    assert.matches("would change the past", reprice({ FIRST, { from = day(past), perHour = 9 } }).message)
    assert.matches("perHour", reprice({ FIRST, { from = "2099-01-01", perHour = "2,50" } }).message)
    cluster.edit("GPUClass", class, { prices = { FIRST, { from = day(os.time() + 2 * DAY), perHour = 9 } } })
    cluster.edit("GPUBudget", lab, { parent = other })
    api.delete(api.object("GPUBudget", nil, dept))
    assert.equal(closed, bill())

    api.delete(api.object("GPUClass", nil, class))
    eventually(function()
      assert.equal(404, api.try_get(api.object("GPUClass", nil, class)).code)
    end)
    assert.equal(closed, bill())

    local dearer = objects.class(class, { prices = { { from = FIRST.from, perHour = 9 } } })
    assert.matches("would change the past", api.create(dearer).message)
    cluster.class(class, { weight = 2, prices = { { from = day(os.time() + 2 * DAY), perHour = 9 } } })
    assert.equal(closed, bill())
  end)

  it("that is spent refuses pods, and shows in the status and the metrics", function()
    local class = objects.unique("h100")
    cluster.class(class, { currency = "EUR", prices = { FIRST } })
    local spend = { from = day(os.time() - 9 * DAY), ["until"] = day(os.time() + 9 * DAY), limits = { total = 19 } }
    local dept = cluster.tenant("dept", {}, { spend = spend })
    local lab = cluster.tenant("lab", {}, { parent = dept })
    cluster.pod(lab, 1)
    used(class, lab, dept, os.time() - 2 * DAY)
    eventually(function()
      local budget = api.get(api.object("GPUBudget", nil, dept))
      assert.same({ total = "19" }, budget.status.spend.used)
      assert.equal("MoneySpent", api.condition(budget, "OverBudget").reason)
      assert.matches("has spent its 19.00 EUR", api.dry_run(objects.pod(lab, 1)).message or "")
      assert.equal(19, replicas.metric(1, "bursar_budget_spend_used", { tenant = dept }))
    end)
    local warning = api.dry_run(objects.deployment(lab, 1, 1)).warnings[1]
    assert.matches("will not start: tenant %S+ has spent its 19.00 EUR", warning)
    cluster.edit("GPUBudget", dept, { spend = { limits = { total = 100 } } })
    cluster.pod(lab, 1)
  end)
end)
