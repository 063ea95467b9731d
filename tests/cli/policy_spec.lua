local cli = require("support.cli")
local json = require("dkjson")
local path = require("pl.path")
local utils = require("pl.utils")

local function has(text, part)
  assert(text:find(part, 1, true), ("%q is not in:\n%s"):format(part, text))
end

local RULE =
  "local function limits(tenant)\n  return { total = #tenant.labels.size }\nend\nreturn { limits = limits }\n"

describe("policy new", function()
  local function busted(folder, env)
    return cli.program({ "busted", cwd = folder, env = env })
  end

  it("makes a folder whose specs pass under plain busted, and fail for a wrong rule", function()
    local folder = cli.folder() .. "/gpu rules/v1"
    cli.ok({ "policy", "new", folder })
    local result = busted(folder)
    has(result.out, "2 successes / 0 failures / 0 errors")
    assert.equal(0, result.status)
    has(cli.ok({ "policy", "check", folder, "--load-only" }), " loads")

    utils.writefile(folder .. "/budgets.lua", "return { limits = function() return {} end }")
    result = busted(folder)
    has(result.out, "0 successes / 2 failures")
    assert.not_equal(0, result.status)
  end)

  it("finds the module under an installed prefix, also after that has moved", function()
    local prefix, folder = cli.folder({ ['a "b"/bin/.keep'] = "", ['a "b"/lib/bursar/.keep'] = "" }), cli.folder()
    cli.program({ "cp", cli.binary, prefix .. '/a "b"/bin/' })
    cli.program({ "cp", path.dirname(cli.binary) .. "/../lua/bursar.so", prefix .. '/a "b"/lib/bursar/' })
    assert.equal("", cli.program({ prefix .. '/a "b"/bin/bursar', "policy", "new", folder }).err)
    has(busted(folder).out, "2 successes")

    assert(os.rename(prefix .. '/a "b"', prefix .. "/moved"))
    has(busted(folder, { "PATH=" .. prefix .. "/moved/bin:" .. os.getenv("PATH") }).out, "2 successes")
  end)

  it("keeps a file that exists", function()
    local folder = cli.folder({ ["budgets.lua"] = "mine" })
    has(cli.ok({ "policy", "new", folder }), "kept    " .. folder .. "/budgets.lua")
    assert.equal("mine", utils.readfile(folder .. "/budgets.lua"))
    assert.equal(2, cli.run({ "policy", "new", folder .. "/budgets.lua" }).status)
  end)
end)

describe("policy check", function()
  local function check(files, labels)
    local tenants =
      cli.file({ { apiVersion = "v1", kind = "Namespace", metadata = { name = "lab", labels = labels } } })
    return cli.run({ "policy", "check", cli.folder(files), "--from", tenants })
  end

  it("names the file, the line and the tenant that a rule fails for", function()
    assert.equal(0, check({ ["budgets.lua"] = RULE }, { size = "xl" }).status)
    local result = check({ ["budgets.lua"] = RULE })
    assert.equal(1, result.status)
    has(result.out, "budgets.lua:2: ")
    has(result.out, "(Namespace lab)")
  end)

  it("fails for an error in admission.lua, even behind a full budget, but not for a refusal", function()
    local s = require("support.snapshot")
    local dra = s.object("GPUClass", "dra", { source = { dra = { deviceClassName = "gpu.nvidia.com" } } })
    local from = s.cluster(s.budget("vision", { h100 = 0 }), s.running("a", 1), dra)
    local function rule(body)
      return { ["admission.lua"] = "return { review = function(r)\n" .. body .. " end }" }
    end
    local function run(body)
      return cli.run({ "policy", "check", cli.folder(rule(body)), "--from", from })
    end
    local result = run("if r.charge.h100 == 1 then return r.x.y end")
    assert.equal(1, result.status)
    has(result.out, "admission.lua:2: ")
    has(result.out, "(Namespace vision)")
    assert.equal(1, run("if r.kind == 'ResourceClaim' then return r.x.y end").status)
    assert.equal(1, check(rule("return r.x.y")).status)
    result = run("return 'refuse', 'not in ' .. r.tenant.name")
    assert.equal(0, result.status)
    has(result.out, "namespaces: 1")
  end)

  it("gives one hash for a clean folder, one saved on Windows, and one with specs", function()
    local function run(files)
      return check(files, { size = "xl" })
    end
    local clean = run({ ["budgets.lua"] = RULE })
    assert.same(clean, run({ ["budgets.lua"] = "\xef\xbb\xbf" .. RULE:gsub("\n", "\r\n") }))
    assert.same(clean, run({ ["budgets.lua"] = RULE, ["a_spec.lua"] = "(", ["types/b.lua"] = "(" }))
    assert.not_same(clean, run({ ["budgets.lua"] = RULE .. "-- more\n" }))
  end)

  for _, case in ipairs({
    { "a syntax error", { ["taints.lua"] = "\r\n\r\nreturn {{" }, 1, "taints.lua:3: " },
    { "UTF-16", { ["budgets.lua"] = "\xff\xfe" .. RULE:gsub(".", "%0\0") }, 2, "budgets.lua:1: it is not UTF-8" },
    { "Windows-1252", { ["budgets.lua"] = "\n-- caf\xe9\n" .. RULE }, 2, "budgets.lua:2: it is not UTF-8" },
    { "a name that is no key", { ["budgets (1).lua"] = RULE }, 2, "a ConfigMap takes only names" },
    { "an empty folder", {}, 2, "has no policy files" },
  }) do
    it("refuses " .. case[1], function()
      local result = check(case[2])
      has(result.err, case[4])
      assert.equal(case[3], result.status)
    end)
  end
end)

describe("policy status", function()
  it("says why each replica differs, and does not count one that is gone", function()
    local hash = cli.ok({ "policy", "check", "policies/starter", "--load-only" }):match("Policy (%x+)")
    local data = {}
    for _, name in ipairs({ "admission.lua", "budgets.lua", "messages.lua", "taints.lua" }) do
      data[name] = utils.readfile("policies/starter/" .. name)
    end
    local function status(reports)
      local annotations = { ["replica.bursar.dev/junk"] = "{", other = "1" }
      for name, report in pairs(reports) do
        report.name, report.time = name, report.time or "2027-03-01T11:59:15Z"
        annotations["replica.bursar.dev/" .. name] = json.encode(report)
      end
      local file = cli.file({
        { kind = "ConfigMap", metadata = { name = "bursar-policy", namespace = "bursar-system" }, data = data },
        {
          kind = "Lease",
          metadata = { name = "bursar-replicas", namespace = "bursar-system", annotations = annotations },
        },
      })
      local answer, code = cli.json({ "policy", "status", "--from", file, "--at", "2027-03-01T12:00:00Z" })
      local rows = {}
      for i, item in ipairs(answer.items) do
        rows[i] = ("%s %s %s"):format(item.name, item.state, item.why or "-")
      end
      return { code, table.unpack(rows) }
    end
    local gone = { policyHash = "old", time = "2027-03-01T11:59:14Z" }
    assert.same({ 0, "b Ready -", "a Gone it has stopped reporting" }, status({ a = gone, b = { policyHash = hash } }))
    assert.same({ 1, "a Gone it has stopped reporting" }, status({ a = gone }))
    assert.same(
      {
        1,
        "a Ready it has not seen the stored policy yet",
        "b Ready the stored policy does not load there: x.lua:1: no",
        "c NotReady it has not read the policy's ConfigMap yet",
      },
      status({
        a = { policyHash = "old" },
        b = { policyHash = "old", policyError = "x.lua:1: no" },
        c = { notReady = "starting" },
      })
    )
  end)
end)
