local claims = require("bursar.claims")
local cli = require("support.cli")
local dra = require("bursar.dra")
local objects = require("bursar.objects")

local GPU, AT = "nvidia.com/gpu", "2027-03-09T10:00:00Z"

local function class(name)
  return objects.class(name, { devicePlugin = { resourceName = GPU } }, { node_selector = { gpu = name } })
end

local function node(name, model, units, options)
  options = options or {}
  options.labels = { gpu = model }
  return objects.node(name, { [GPU] = units }, options)
end

local function pod(namespace, name, units, node_name)
  return objects.pod(namespace, { [GPU] = units }, { name = name, node = node_name, node_selector = { gpu = "h100" } })
end

local function university(...)
  return cli.file({
    class("h100"),
    class("a100"),
    node("n1", "h100", 8),
    node("n2", "h100", 8),
    objects.budget("research", { limits = { h100 = 10, total = 20 } }),
    objects.budget("speech", { parent = "research", limits = { h100 = 2 }, enforcement = "Warn" }),
    objects.budget("vision", { parent = "research", limits = { h100 = 8 } }),
    objects.namespace("idle", {}),
    pod("vision", "train", 4, "n1"),
    pod("vision", "queued", 1),
    pod("speech", "asr", 3, "n2"),
    pod("web", "demo", 1, "n2"),
    ...,
  })
end

describe("usage", function()
  it("draws the tree, with a bar for each limit", function()
    assert.equal(
      [[
TENANT     KEY    USED  LIMIT                              MODE
research   h100      8     10  ████████████████░░░░   80%  Deny
│          total     8     20  ████████░░░░░░░░░░░░   40%  Deny
├─ speech  h100      3      2  ████████████████████  150%  Warn  over the limit
└─ vision  h100      5      8  ████████████░░░░░░░░   62%  Deny
web        h100      1      -
]],
      cli.ok({ "usage", "--from", university(), env = { "LC_ALL=C.UTF-8" } })
    )
  end)

  it("keeps to ASCII in another locale, and has colour only on a terminal without NO_COLOR", function()
    local file = university()
    assert.not_matches("[^\n -~]", cli.ok({ "usage", "--from", file, env = { "LC_ALL=C" } }))
    assert.matches("\27[31mover the limit", cli.ok({ "usage", "--from", file, terminal = true }), 1, true)
    assert.not_matches("\27", cli.ok({ "usage", "--from", file, terminal = true, env = { "NO_COLOR=1" } }))
  end)

  it("shows the grants that are in force or to come, and the dates of hours", function()
    local file = university(objects.budget("web", {
      limits = { h100 = 2 },
      hours = { from = "2027-03-01", ["until"] = "2027-08-31", limits = { total = 100 } },
      grants = {
        { ["until"] = "2027-03-08", limits = { h100 = 9 } },
        { ["until"] = "2027-03-14", limits = { h100 = 4 }, reason = "launch\27[2J" },
        { from = "2027-04-01", ["until"] = "2027-04-02 18:00", hours = { total = 50 } },
      },
    }))
    local shown = cli.ok({ "usage", "web", "--from", file, "--at", AT })
    assert.matches("h100 +1 +6 .*%+4 until 2027%-03%-14 %(launch", shown)
    assert.matches("total 2027%-03%-01 to 2027%-08%-31 .* 100h .*%+50h from 2027%-04%-01 until 2027", shown)
    assert.is_nil(shown:find("[\27]") or shown:find("+9", 1, true))
    assert.equal(4, cli.json({ "usage", "web", "--key", "h100", "--from", file, "--at", AT }).items[1].granted)
  end)

  it("shows only as much of a grant as is in force", function()
    local file = university(
      { kind = "GPUBudget", metadata = { name = "lab" }, spec = { managers = { { kind = "User", name = "ann" } } } },
      objects.budget("web", {
        parent = "lab",
        limits = { h100 = 2, total = 2 },
        hours = { from = "2027-04-01", ["until"] = "2027-08-31", limits = { total = 100 } },
        grants = { { ["until"] = "2027-03-14", limits = { h100 = 4, total = 4 }, hours = { total = 50 } } },
      })
    )
    local policy = cli.folder({
      ["budgets.lua"] = [[return { limits = function(tenant, now)
        local limits = require("default.budgets").limits(tenant, now)
        limits.h100 = limits.h100 and math.min(limits.h100, 3)
        return limits
      end }]],
    })
    local items = cli.json({ "usage", "web", "--from", file, "--policy", policy, "--at", AT }).items
    assert.same({
      "h100 3 1 +4 until 2027-03-14; +1 in force",
      "nvidia.com/gpu nil 0 nil",
      "total 6 4 +4 until 2027-03-14",
      "total 0 0 +50h until 2027-03-14; +0h in force",
    }, cli.columns(items, "key", "limit", "granted", "grants"))
  end)

  it("shows a subtree for TENANT, and the lineage for -n, as CSV, JSON and YAML", function()
    local file = university()
    assert.equal(
      "tenant,parent,key,period,used,limit,own,onNodes,enforcement,problem,"
        .. "waiting,guaranteed,borrowed,lent,granted,grants\n"
        .. "research,,h100,,8,10,0,7,Deny,,0,0,0,0,0,\nvision,research,h100,,5,8,5,4,Deny,,0,0,0,0,0,\n",
      cli.ok({ "usage", "-n", "vision", "--key", "h100", "--from", file, "-o", "csv" })
    )
    assert.same({
      {
        tenant = "web",
        key = "total",
        used = 1,
        own = 1,
        onNodes = 1,
        waiting = 0,
        guaranteed = 0,
        borrowed = 0,
        lent = 0,
        granted = 0,
      },
    }, cli.json({ "usage", "web", "--key", "total", "--from", file }).items)
    assert.matches(
      "^items:\n%- tenant: web\n  parent: null\n  key: h100\n  period: null\n  used: 1\n",
      cli.ok({ "usage", "web", "--from", file, "-oyaml" })
    )
  end)

  it("lists holders, with a VM once for its claim and its launcher", function()
    local vmi = claims.vmi("vision", "desk", { "mine" }, { node = "n1" })
    local mine = claims.held("vision", "mine", "h100", 2, { node = "n1", vmi = "desk" })
    mine.status.boundAt = "2027-03-09T09:00:00Z"
    local file = university(
      mine,
      claims.held("vision", "spare", "h100", 1, { node = "n1" }),
      claims.launcher(vmi, { [GPU] = 2 }, { name = "launcher", node = "n1" }),
      vmi
    )
    assert.equal(
      [[
namespace,kind,name,key,used,state,node,through,preemptible,ageSeconds
vision,VirtualMachine,desk,h100,2,Scheduled,n1,GPUClaim/mine Pod/launcher,false,3600
vision,GPUClaim,spare,h100,1,Bound,n1,,false,0
vision,Pod,train,h100,4,Scheduled,n1,,false,0
vision,Pod,queued,h100,1,Pending,,,false,
]],
      cli.ok({ "usage", "-n", "vision", "--key", "h100", "--holders", "--from", file, "--at", AT, "-o", "csv" })
    )
    assert.equal(8, cli.json({ "usage", "vision", "--key", "h100", "--from", file }).items[1].used)
  end)

  it("shows the hours of the period at --at", function()
    local running = pod("lab", "long", 2, "n1")
    running.status = { startTime = "2027-03-09T07:00:00Z" }
    local file = university(running, objects.budget("lab", { hours = { period = "Day", limits = { h100 = 24 } } }))
    assert.matches("h100 per Day +6h +24h .* 25%%", cli.ok({ "usage", "lab", "--from", file, "--at", AT }))
  end)

  it("warns that an old snapshot's work runs on until now, unless --at is given", function()
    local spec = { namespace = "vision", month = "2020-03", meteredUntil = "2020-03-09T10:00:00Z" }
    local file = university({ kind = "GPUUsage", metadata = { name = "2020-03.vision" }, spec = spec })
    assert.matches("--at 2020-03-09T10:00:00Z", cli.run({ "usage", "--from", file }).err, 1, true)
    assert.equal("", cli.run({ "usage", "--from", file, "--at", AT }).err)
  end)

  it("ends on a cycle of parents, and says so", function()
    local file = cli.file({ objects.budget("a", { parent = "b" }), objects.budget("b", { parent = "a" }) })
    local items = cli.json({ "usage", "--from", file }).items
    assert.same({ 2, "a", "b" }, { #items, items[1].tenant, items[2].tenant })
    assert.matches("cycle", items[1].problem)
  end)

  it("names what was probably meant", function()
    local trace = cli.file("submit,tenant,gpus,seconds,class\n0,vision,1,60,nvidia.com/gpus\n", "jobs.csv")
    local replayed = cli.run({ "replay", "--trace", trace, "--from", university() })
    assert.matches('no resource named "nvidia.com/gpus"; did you mean nvidia.com/gpu?', replayed.err, 1, true)
    for wanted, words in pairs({
      ['there is no tenant named "visoin"; did you mean vision?'] = { "usage", "visoin" },
      ['there is no GPUClass or limit named "h1000"; did you mean h100?'] = { "usage", "--key", "h1000" },
      ['there is no GPUClass named "h1000"; did you mean h100?'] = { "capacity", "h1000" },
      ['there is no tenant named "spech"; did you mean speech?'] = { "report", "spech" },
      ['there is no namespace named "visoin"; did you mean vision?'] = { "queue", "-n", "visoin" },
      ["research is a tenant, but not a namespace"] = { "queue", "-n", "research" },
      ['there is no namespace named "reserch"'] = { "usage", "--holders", "-n", "reserch" },
      ['unknown command "usgae"; did you mean usage?'] = { "usgae" },
      ['unexpected argument "b"'] = { "usage", "a", "b" },
    }) do
      table.insert(words, "--from=" .. university())
      assert.same({ out = "", err = "bursar: " .. wanted .. "\n", status = 2 }, cli.run(words))
    end
  end)
end)

describe("capacity", function()
  it("sums the nodes that count, and says why the others do not", function()
    local file = university(
      node("n3", "h100", 8, { unschedulable = true }),
      node("n4", "h100", 8, { ready = false }),
      node("n5", "h100", 8, { taints = { { key = "repair", value = "fan", effect = "NoSchedule" } } }),
      node("n6", "h100", 0),
      node("n7", "l4", 2)
    )
    local h100 = cli.json({ "capacity", "--from", file }).items[2]
    assert.same(
      { "h100", 8, 4, 8, 40, 6, 4 },
      { h100.class, h100.free, h100.maxFreePerNode, h100.used, h100.allocatable, h100.nodes, h100.excludedNodes }
    )
    assert.equal(
      [[
CLASS  NODE  FREE  USED  ALLOCATABLE  NOT COUNTED BECAUSE
h100   n1       4     4            8
h100   n2       4     4            8
h100   n3       0     0            8  the node is cordoned
h100   n4       0     0            8  the node is not Ready
h100   n5       0     0            8  the class does not tolerate repair=fan:NoSchedule
h100   n6       0     0            0  the node advertises no nvidia.com/gpu; is its device plugin running?
-      n7       0     -            2  no GPUClass of nvidia.com/gpu in service selects the node's labels
]],
      cli.ok({ "capacity", "h100", "--from", file })
    )
  end)

  it("has ? for what it cannot know, and names a pool that is incomplete", function()
    local function from(slice_count, selector)
      return cli.file({
        class("h100"),
        objects.class("l4", { dra = { deviceClassName = "gpu.nvidia.com" } }, {}),
        dra.device_class("gpu.nvidia.com", { selector = selector }),
        dra.slice("n1", 4, { slice_count = slice_count }),
      })
    end
    assert.matches("\nh100 +%? .*\nl4 +4 ", cli.ok({ "capacity", "--from", from(1) }))
    assert.matches("\nl4 +%? ", cli.ok({ "capacity", "--from", from(1, "size(device.attributes) > 2") }))
    assert.matches("\nl4 +0 .*1 not counted", cli.ok({ "capacity", "--from", from(2) }))
    assert.matches("\nl4 +n1 +0 .*PoolIncomplete", cli.ok({ "capacity", "l4", "--from", from(2) }))
  end)
end)

describe("pools", function()
  local function part(name, profile, memory)
    local consumes = { { counterSet = "gpu", counters = { memory = { value = memory } } } }
    return { name = name, attributes = { profile = { string = profile } }, consumesCounters = consumes }
  end

  local function from(profile)
    local counters = { { name = "gpu", counters = { memory = { value = "80Gi" } } } }
    local claim = dra.claim("vision", { class = "gpu.nvidia.com" }, {
      allocated = { { pool = "mig", device = "a" }, { pool = "shared", device = "gpu-0" } },
    })
    claim.status.allocation.devices.results[2].shareID = "00000000-0000-4000-8000-000000000001"
    claim.status.allocation.devices.results[2].consumedCapacity = { memory = "10Gi" }
    return cli.file({
      dra.slice("mig", { part("a", profile, "40Gi"), part("b", profile, "40Gi") }, { counters = counters }),
      dra.slice("shared", { { allowMultipleAllocations = true, capacity = { memory = { value = "40Gi" } } } }),
      dra.slice("late", 2, { slice_count = 2, driver = "gpu.amd.com" }),
      claim,
    })
  end

  it("shows counts, partitions, shares and errors", function()
    local file = from("3g.40gb")
    local table = cli.ok({ "pools", "--from", file })
    assert.matches("\ngpu.amd.com +late +%? +%? +%? +%? +%- +%- +PoolIncomplete", table)
    assert.matches("\ngpu.nvidia.com +mig +2 +1 +0 +1 +3g.40gb 1/2 free", table)
    assert.matches("shared .* memory 10Gi/40Gi used\n", table)
    local items = cli.json({ "pools", "--driver", "gpu.nvidia.com", "--from", file }).items
    assert.equal(2, #items)
    assert.same({ { name = "memory", total = 40 * 2 ^ 30, consumed = 10 * 2 ^ 30 } }, items[2].shares.capacity)
  end)

  it("keeps a driver's text from steering the terminal, in every format", function()
    local file = from("\27]0;x\7\u{9b}\u{202e}\r\n")
    for _, format in ipairs({ "table", "wide", "csv", "json", "yaml" }) do
      local out = cli.ok({ "pools", "--from", file, "-o", format })
      assert.matches("]0;x", out, 1, true)
      assert.not_matches("[^\n -~]", out)
    end
  end)
end)

describe("a hostile name", function()
  it("is no formula in CSV, and stays in its cell", function()
    local file = cli.file({ class("h100"), pod("web", "p", 1, '=cmd|"/c calc",\n1') })
    local out = cli.ok({ "usage", "--holders", "--key", "h100", "--from", file, "-o", "csv" })
    assert.matches('\nweb,Pod,p,h100,1,Scheduled,"\'=cmd|""/c calc"",?1",,false,0\n', out, 1, true)
  end)

  it("is harmless in an error", function()
    local result = cli.run({ "usage", "--from", cli.file({ pod("web", "\27[2J\u{202e}", 1) }) })
    assert.matches('Pod: "?[2J?" is not a valid metadata.name\n', result.err, 1, true)
  end)
end)

describe("a percentage in files", function()
  local budget = objects.budget("lab", { limits = { h100 = "50%" } })

  it("is of the nodes among them, wherever those stand", function()
    local file = cli.file({ budget, class("h100"), node("n1", "h100", 8) })
    assert.equal(4, cli.json({ "usage", "--from", file }).items[1].limit)
  end)

  it("is left out with a warning if there are none", function()
    local result = cli.run({ "usage", "--from", cli.file({ budget, class("h100") }) })
    assert.equal(0, result.status)
    assert.matches("percentages such as h100 of GPUBudget lab are left out", result.err)
  end)
end)
