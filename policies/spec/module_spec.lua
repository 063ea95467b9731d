local bursar = require("bursar")

local GPU = "nvidia.com/gpu"

local function gpus(namespace, count)
  return bursar.pod(namespace, { [GPU] = count })
end

local function fails_with(text, action)
  local ok, why = pcall(action)
  assert.is_false(ok)
  assert.matches(text, type(why) == "table" and why.message or why, 1, true)
end

-- What `expression` is inside review(r), as text.
local function seen(expression, pod, options)
  local script = "return { review = function(r) return 'refuse', '<' .. table.concat({ %s }, ' ') .. '>' end }"
  local cluster =
    bursar.cluster({ files = { ["admission.lua"] = script:format(expression) }, time_zone = "Asia/Tokyo" })
  cluster:class("h100", GPU, { weight = 1.5 }):budget("research", { limits = { total = 9 } })
  cluster:tenant("vision", { parent = "research", labels = { tier = "batch" }, annotations = { owner = "ml" } })
  cluster:put(gpus("vision", 2))
  return cluster:submit(pod or gpus("vision", 1), options).message:match("<(.*)>")
end

describe("a request", function()
  it("says who asks for what", function()
    local pod = bursar.pod("vision", { [GPU] = 1 }, { name = "train" })
    local fields = "r.kind, r.namespace, r.name, r.operation, tostring(r.dry_run), r.user, r.groups[2]"
    assert.equal(
      "Pod vision train CREATE true student staff",
      seen(fields, pod, { user = "student", groups = { "all", "staff" }, dry_run = true })
    )
  end)

  it("has the charge and the usage by key", function()
    assert.equal("1 1.5 1", seen("r.charge.h100, r.charge.total, r.charge['nvidia.com/gpu']"))
    assert.equal("2 3 2", seen("r.usage.h100, r.usage.total, r.usage['nvidia.com/gpu']"))
  end)

  it("has the tenant and its ancestors", function()
    local fields = "r.tenant.labels.tier, r.tenant.annotations.owner, r.tenant.budget.parent, "
      .. "r.tenant.parent.budget.limits.total, r.tenant.parent.budget.enforcement, tostring(r.tenant.parent.parent)"
    assert.equal("batch ml research 9 Deny nil", seen(fields))
  end)

  it("has the local time", function()
    local fields = "r.now.unix, r.now.year, r.now.month, r.now.day, r.now.weekday, r.now.hour, r.now.minute"
    assert.equal("1803902400 2027 3 1 1 21 0", seen(fields))
  end)

  it("has the object, with {}, [] and null apart", function()
    local pod = gpus("vision", 1)
    pod.spec.securityContext, pod.spec.volumes, pod.spec.hostname = {}, bursar.array(), bursar.null
    local fields = "json.type(r.object.spec.securityContext), json.type(r.object.spec.volumes), "
      .. "json.type(r.object.spec.hostname)"
    assert.equal("object array null", seen(fields, pod))
  end)
end)

describe("the bursar module", function()
  local cluster

  before_each(function()
    cluster = bursar.cluster():class("h100", GPU):node("n1", { [GPU] = 8 }):tenant("a", { limits = { h100 = 2 } })
  end)

  it("keeps an admitted pod until it is removed, and never a dry run", function()
    local pod = gpus("a", 2)
    assert.admitted(cluster:submit(pod, { dry_run = true }))
    assert.same({ h100 = 0 }, cluster:usage("a"))
    assert.admitted(cluster:submit(pod))
    assert.same({ h100 = 2 }, cluster:usage("a"))
    assert.same({ h100 = 0 }, cluster:remove(pod):usage("a"))
  end)

  it("judges an update against the old object", function()
    local gated, lifted = bursar.pod("a", { [GPU] = 3 }, { name = "p" }), bursar.pod("a", { [GPU] = 3 }, { name = "p" })
    gated.spec.schedulingGates = { { name = "example.com/queue" } }
    assert.admitted(cluster:submit(gated))
    assert.refused(cluster:submit(lifted, { old = gated }), "budget h100 of tenant a is 2")
  end)

  it("counts no units on a node that is not ready or is cordoned", function()
    assert.equal(8, cluster:free("h100"))
    assert.equal(0, cluster:node("n1", { [GPU] = 8 }, { ready = false }):free("h100"))
    assert.equal(0, cluster:node("n1", { [GPU] = 8 }, { unschedulable = true }):free("h100"))
  end)

  it("fails an assertion that does not hold, and shows the verdict", function()
    local yes, no = cluster:submit(gpus("a", 1)), cluster:submit(gpus("a", 9))
    for text, action in pairs({
      ["to be admitted, but it got 403: exceeded quota"] = { assert.admitted, no },
      ["to be refused, but it was admitted"] = { assert.refused, yes },
      ['to be refused with "h1.0"'] = { assert.refused, no, "h1.0" },
      ["to be warned, but it was admitted"] = { assert.warned, yes },
      ["takes what cluster:submit returns"] = { assert.admitted, cluster },
    }) do
      fails_with(text, function()
        action[1](table.unpack(action, 2))
      end)
    end
    assert.is_not.warned(yes)
  end)

  it("names a mistake in the spec", function()
    for text, action in pairs({
      ["there is no option 'limit'"] = { cluster.tenant, cluster, "b", { limit = {} } },
      ["option 'parent' must be a string"] = { cluster.tenant, cluster, "b", { parent = {} } },
      ["want a time such as"] = { cluster.at, cluster, "noon" },
      ["nowhere"] = { cluster.submit, cluster, gpus("nowhere", 1) },
      ["Mars/Olympus"] = { bursar.cluster, { time_zone = "Mars/Olympus" } },
      ["enforcement must be"] = { bursar.cluster, { enforcement = "deny" } },
      ["cannot open policies/absent"] = { bursar.cluster, { policy = "policies/absent" } },
      ["policies/spec has no policy files"] = { bursar.cluster, { policy = "policies/spec" } },
      ["budgets.lua:1: the file has a NUL byte"] = { bursar.cluster, { files = { ["budgets.lua"] = "r\0e\0" } } },
    }) do
      fails_with(text, function()
        action[1](table.unpack(action, 2))
      end)
    end
  end)
end)
