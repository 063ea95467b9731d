local cli = require("support.cli")
local snapshot = require("support.snapshot")

local HASHES = {
  ada = "fdee430d40bd57deeac186cd",
  bob = "81b637d8fcd2c6da6359e696",
  ["=eve"] = "d883b8bdd6d4909c8e1eb0d8",
}

local function pod(user, name, units, spec)
  local object = snapshot.object("Pod", name, snapshot.pod_spec(units, spec))
  object.metadata.annotations = { ["bursar.dev/user"] = user }
  object.status = { phase = "Pending" }
  return object
end

local function record(user, hours)
  local seconds = { ["2027-03-02"] = { h100 = tostring(hours * 3600) } }
  return {
    apiVersion = "bursar.dev/v1alpha1",
    kind = "GPUUsage",
    metadata = { name = "2027-03.vision" .. (user and "." .. HASHES[user] or "") },
    spec = { namespace = "vision", user = user, month = "2027-03", meteredUntil = snapshot.NOW, seconds = seconds },
  }
end

local function command(name, how, ...)
  local per_user = { limits = { h100 = 2 }, hours = { limits = { h100 = 50 } } }
  local file = snapshot.cluster(
    snapshot.budget("vision", { h100 = 8 }, { whenFull = "Wait", perUser = per_user }),
    pod("ada", "first", 2),
    pod("ada", "second", 1, { schedulingGates = { { name = "bursar.dev/budget" } } }),
    pod("bob", "classmate", 1),
    record(nil, 100),
    record("ada", 30),
    record("bob", 10),
    record("=eve", 5)
  )
  return how({ name, "--from", file, "--at", snapshot.NOW, ... })
end

local function rows(document, ...)
  local lines = {}
  for i, item in ipairs(document.items) do
    local cells = {}
    for j, key in ipairs({ ... }) do
      cells[j] = tostring(item[key])
    end
    lines[i] = table.concat(cells, " ")
  end
  return lines
end

describe("people", function()
  it("each have their use and their hours in usage --by user, also one who has nothing now", function()
    assert.same({
      "vision =eve nil 0 2",
      "vision =eve Month 5 50",
      "vision ada nil 2 2",
      "vision ada Month 30 50",
      "vision bob nil 1 2",
      "vision bob Month 10 50",
    }, rows(
      command("usage", cli.json, "--by", "user", "--key", "h100"),
      "tenant",
      "user",
      "period",
      "used",
      "limit"
    ))
  end)

  it("each have a row in report --by user, whose totals are the namespaces'", function()
    local report = command("report", cli.json, "--by", "user", "--price", "h100=2")
    assert.same({ "=eve 5 10", "ada 30 60", "bob 10 20" }, rows(report, "user", "hours", "cost"))
    assert.equal(100, report.totals[1].hours)
  end)

  it("add nothing to their namespace's report", function()
    assert.same({ "vision 100" }, rows(command("report", cli.json), "tenant", "hours"))
  end)

  it("are told by queue and why that it is their own limit, and of nobody else", function()
    assert.same({ "second OverPersonalLimit" }, rows(command("queue", cli.json), "name", "reason"))
    local text = command("why", cli.run, "pod/second", "-n", "vision").out
    assert.matches("Personal limit h100 of tenant vision: 2 of 2 in use, 1 more wanted", text, 1, true)
    assert.matches("Pod vision/first holds 2", text, 1, true)
    assert.matches("Raise the personal limit h100 of tenant vision from 2 to 3", text, 1, true)
    assert.is_nil(text:find("bob") or text:find("classmate"))
  end)

  local function train(user)
    local template = { spec = snapshot.pod_spec(1) }
    local annotations = { ["bursar.dev/user"] = user }
    return snapshot.object("Job", "train", { parallelism = 2, template = template }, { annotations = annotations })
  end

  local function refusing(...)
    local budget = snapshot.budget("vision", { h100 = 8 }, { perUser = { limits = { h100 = 2 } } })
    return snapshot.cluster(budget, pod("ada", "first", 1), ...)
  end

  it("are told by check how much of a Job fits their own limit", function()
    local job = train()
    job.metadata.uid = nil
    local function checked(user)
      local report = cli.json({ "check", "-f", cli.file({ job }), "--from", refusing(), "--creator", user })
      return rows(report, "verdict", "reason", "fit")
    end
    assert.same({ "refused OverPersonalLimit 1" }, checked("ada"))
    assert.same({ "admitted nil 2" }, checked("bob"))
  end)

  it("are told by why that their Job's pods would be refused", function()
    local text = cli.run({ "why", "job/train", "-n", "vision", "--from", refusing(train("ada")) }).out
    assert.matches("Cause: OverPersonalLimit", text, 1, true)
    assert.matches("Or run 1 at once instead of 2.", text, 1, true)
  end)
end)
