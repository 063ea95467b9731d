local api = require("support.api")
local cluster = require("support.cluster")
local eventually = require("support.eventually")
local json = require("support.json")
local objects = require("support.objects")
local queue = require("support.queue")
local shell = require("support.shell")
local usage = require("support.usage")

local function balance_of(namespace)
  return api.object("GPUBalance", namespace, "gpus")
end

local function await_summary(namespace, summary)
  return eventually(function()
    local balance = api.get(balance_of(namespace))
    for column, text in pairs(summary) do
      assert.equal(text, balance.status.summary[column], column)
    end
    return balance
  end)
end

local function add_pod_of(user, namespace, units, name)
  local pod = objects.pod(namespace, units, { name = name })
  pod.metadata.annotations = { ["bursar.dev/user"] = user }
  api.add(pod)
end

describe("a namespace's balance", function()
  local lab, vision, speech, viewer, record

  lazy_setup(function()
    cluster.class("h100", { currency = "EUR", prices = { { from = "2020-01-01", perHour = "2.50" } } })
    local spec = { whenFull = "Wait", hours = { period = "Month", limits = { h100 = 100 } } }
    spec.spend = { period = "Month", limits = { total = 50 } }
    spec.perUser = { hours = { period = "Month", limits = { h100 = 40 } } }
    lab = cluster.budget(objects.unique("lab"), { h100 = 6 }, spec).metadata.name
    vision = cluster.tenant("vision", { h100 = 4 }, { parent = lab, perUser = { limits = { h100 = 3 } } })
    speech = cluster.tenant("speech", nil, { parent = lab })
    add_pod_of("ada", vision, 1, "train")
    add_pod_of("secret-agent", speech, 3, "secret")
    queue.await_released(vision, 1)
    queue.await_released(speech, 1)
    cluster.pod(speech, 4, { name = "secret-too" })
    add_pod_of("ada", vision, 5, "large")
    local today = cluster.today(usage.ZONE)
    local adas = usage.record(vision, os.time(), {
      user = "ada",
      parents = { lab },
      seconds = { [today] = { h100 = "5400", total = "5400" } },
      preemptibleSeconds = { [today] = { h100 = "1800", total = "1800" } },
    })
    adas.metadata.name = adas.metadata.name .. "." .. shell.run({ "sha256sum", shell.scratch("ada") }):sub(1, 24)
    api.add(adas)
    record = api.add(usage.record(vision, os.time(), {
      parents = { lab },
      timeZone = usage.ZONE,
      meteredUntil = usage.stamp(os.time()),
      seconds = { [today] = { h100 = "7200", total = "7200" } },
      preemptibleSeconds = { [today] = { h100 = "3600", total = "3600" } },
    }))
    viewer = cluster.member(vision, "view")
    await_summary(vision, { used = "h100 1", left = "h100 2", hoursLeft = "h100 98", waiting = "h100 5" })
    await_summary(vision, { moneyLeft = "total 45.00 EUR" })
  end)
  lazy_teardown(cluster.reset)

  it("shows a viewer what is used, left and waiting, and nothing of a sibling", function()
    local text = shell.must(shell.kubectl(viewer, "get", "gpubalance", "-n", vision))
    assert.matches("NAME +USED +LEFT +PER USER +HOURS LEFT +MONEY LEFT +WAITING +UPDATED +NOTE\n", text)
    assert.matches("gpus +h100 1 +h100 2 +h100 3 +h100 98 +total 45.00 EUR +h100 5 +%d+s", text)
    local whole = shell.must(shell.kubectl(viewer, "get", "gpubalance", "-n", vision, "-o", "json"))
    assert.is_not.contains(whole, "speech")
    assert.is_not.contains(whole, "secret")
    assert.contains(shell.kubectl(viewer, "get", "gpubalance", "-n", speech), "Forbidden")
  end)

  it("can be read with view, edit and admin, and written with none", function()
    for _, role in ipairs({ "view", "edit", "admin" }) do
      local namespace = cluster.namespace(role)
      local alice, balance = cluster.user(namespace, role), balance_of(namespace)
      await_summary(namespace, { used = "0", left = "no limit" })
      assert.admitted(alice.get(balance))
      for _, response in ipairs({
        alice.create(balance),
        alice.patch(balance, { status = { problem = "forged" } }),
        alice.delete(balance),
      }) do
        assert.equal(403, response.code, role)
      end
    end
  end)

  it("gives a viewer's usage, queue and report the rows that an administrator gets", function()
    local function rows(text, columns)
      local found = {}
      for _, item in ipairs(json.decode(text:match("%b{}")).items) do
        local row = {}
        for _, column in ipairs(columns) do
          row[column] = item[column]
        end
        -- Of the tenants above, a balance has only the limits.
        found[#found + 1] = (item.tenant ~= lab or tonumber(item.limit)) and row or nil
      end
      return found
    end
    for command, columns in pairs({
      usage = { "tenant", "parent", "key", "period", "used", "limit", "enforcement" },
      queue = { "namespace", "name", "pods", "key", "requested", "position", "reason" },
      report = { "tenant", "key", "hours", "preemptibleHours", "cost" },
    }) do
      local words = { "-n", vision, "-o", "json" }
      local own = shell.must(shell.bursar(command, viewer, table.unpack(words)))
      local wanted = rows(shell.must(shell.bursar(command, table.unpack(words))), columns)
      assert.is_true(#wanted > 0, command)
      assert.same(wanted, rows(own, columns), command)
      assert.contains(own, "this is from the GPUBalance of " .. vision)
      assert.is_not.contains(own, "speech")
      local refusal, status = shell.bursar(command, viewer, "-n", speech)
      assert.equal(2, status)
      assert.contains(refusal, "needs to read the whole cluster", "forbidden")
    end
    assert.matches("COST %(EUR%).* 5%.00", shell.bursar("report", viewer, "-n", vision))
    local output, status = shell.bursar("report", viewer, "-n", vision, "--month", "2020-01")
    assert.equal(1, status)
    assert.contains(output, "only this month and the last")
    assert.contains(shell.bursar("usage", viewer, "-n", vision, "--holders"), "needs to read the whole cluster for")
  end)

  it("tells a viewer when it has nothing of the key that was asked for", function()
    for _, by in ipairs({ "tenant", "user" }) do
      assert.contains(shell.bursar("usage", viewer, "-n", vision, "--by", by, "--key", "h10"), "no use of that key")
      assert.matches("h100 +1 +%d", shell.bursar("usage", viewer, "-n", vision, "--by", by, "--key", "h100"))
    end
  end)

  it("gives a viewer the namespace's people as an administrator gets them, and nobody else", function()
    for command, wanted in pairs({
      usage = { "ada +h100 per Month +1.5h +40h", "ada +h100 +1 +3 " },
      report = { "ada +1.5 +0.5 +1.5 +0.5 +3.75\n" },
    }) do
      local own = shell.must(shell.bursar(command, viewer, "-n", vision, "--by", "user"))
      for _, pattern in ipairs(wanted) do
        assert.matches(pattern, own)
      end
      assert.is_not.contains(own, "secret")
    end
    local function adas(...)
      local found = {}
      local text = shell.must(shell.bursar("usage", "-n", vision, "--by", "user", "-o", "json", ...))
      for _, item in ipairs(json.decode(text:match("%b{}")).items) do
        found[#found + 1] = item.user == "ada" and item or nil
      end
      return found
    end
    assert.same(adas(), adas(viewer))
    assert.contains(shell.bursar("usage", "-n", vision, "--by", "user"), "secret-agent")
    local refusal = shell.bursar("report", viewer, "-n", vision, "--by", "user", "--daily")
    assert.contains(refusal, "needs to read the whole cluster for --by user with --daily")
  end)

  it("names the right that a viewer lacks for each other command", function()
    local manifest = shell.scratch(json.encode(objects.pod(vision, 1, { name = "new" })))
    for _, words in ipairs({
      { "capacity", "--nodes" },
      { "pools" },
      { "audit" },
      { "doctor" },
      { "init" },
      { "why", "pod/secret", "-n", speech },
      { "diff", "-f", manifest },
      { "replay", "--trace", manifest },
      { "policy", "check", "policies/starter" },
      { "policy", "push", "policies/starter", "--dry-run" },
      { "policy", "status" },
      { "cleanup", "--dry-run" },
    }) do
      words[#words + 1] = viewer
      local output, status = shell.bursar(table.unpack(words))
      assert.is_true(status > 0, output)
      assert.matches("^bursar: " .. words[1] .. "[ a-z]* needs the r[^\n]* %([^\n]*%): [^\n]*403[^\n]*\n$", output)
    end
    assert.matches("cannot create .*bursar usage shows", shell.bursar("check", "-f", manifest, viewer))
    assert.contains(shell.bursar("why", "pod/large", "-n", vision, viewer), "Cause: TooLarge")
  end)

  it("decides nothing when it is edited, and is put right", function()
    api.patch(balance_of(vision), { status = { left = { { key = "h100", amount = "99" } }, limits = json.null } })
    eventually(function()
      assert.equal("2", api.get(balance_of(vision)).status.left[1].amount)
    end)
    assert.same({ "train" }, queue.released(vision))
  end)

  it("follows a sibling's use, while that of another tree is not written", function()
    local other = cluster.namespace("other")
    local before = await_summary(other, { used = "0" }).metadata.resourceVersion
    api.delete(api.object("Pod", speech))
    await_summary(vision, { left = "h100 3" })
    assert.equal(before, api.get(balance_of(other)).metadata.resourceVersion)
    assert.same(record.spec.seconds, api.get(balance_of(vision)).status.history.records[1].seconds)
  end)
end)

describe("a viewer whose pod runs", function()
  local vision, viewer

  lazy_setup(function()
    cluster.node("n1", 8)
    cluster.node("n2", 4)
    cluster.class("a100", { currency = "EUR", prices = { { from = "2020-01-01", perHour = "3600" } } })
    vision = cluster.tenant("vision", { a100 = 4 })
    local pod = objects.pod(vision, 3, { name = "train" })
    pod.spec.nodeName = "n1"
    api.add(pod)
    viewer = cluster.member(vision, "view")
  end)
  lazy_teardown(cluster.reset)

  it("learns what is free by class, and no node's name", function()
    for _, words in ipairs({ { viewer }, { viewer, "a100" } }) do
      eventually(function()
        local output = shell.must(shell.bursar("capacity", table.unpack(words)))
        assert.matches("\na100 +9 +5 ", output)
        assert.is_not.contains(output, "n1")
      end)
    end
    assert.contains(shell.bursar("capacity", viewer, "a10"), "did you mean a100")
  end)

  it("has its hours in the report, up to when the balance was written", function()
    local limit = 4
    eventually(function()
      limit = limit + 1
      api.patch(api.object("GPUBudget", nil, vision), { spec = { limits = { a100 = limit } } })
      local month = api.get(balance_of(vision)).status.history.records[1]
      assert.is_true(month.running)
      local output = shell.must(shell.bursar("report", viewer, "-n", vision, "-o", "json"))
      local row = json.decode(output:match("%b{}")).items[1]
      assert.is_true(row.seconds >= 3)
      assert.equal(row.seconds, row.cost)
      assert.contains(output, "The pods that run count up to that time.")
    end)
  end)
end)
