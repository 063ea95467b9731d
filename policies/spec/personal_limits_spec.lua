local bursar = require("bursar")

local GPU = "nvidia.com/gpu"
local TWO_EACH = { limits = { h100 = 2 } }

local function course(budget, options)
  local cluster = bursar.cluster(options):class("h100", GPU):budget("course", budget)
  return cluster:tenant("hub", { parent = "course" }):tenant("batch", { parent = "course" })
end

local function of(user, object)
  object.metadata.annotations = object.metadata.annotations or {}
  object.metadata.annotations["bursar.dev/user"] = user
  return object
end

local function pod(user, name, gpus, options, namespace)
  options = options or {}
  options.name = name
  return of(user, bursar.pod(namespace or "hub", { [GPU] = gpus }, options))
end

local function submit(cluster, user, ...)
  return cluster:submit(pod(user, ...), { user = user })
end

local function try(cluster, user, gpus, namespace)
  return cluster:submit(pod(user, "try", gpus, nil, namespace), { user = user, dry_run = true })
end

local function waiting(cluster)
  local names = {}
  for i, job in ipairs(cluster:queue()) do
    names[i] = job.name
  end
  return names
end

describe("a personal limit", function()
  it("counts one person over the whole subtree, and names nobody else", function()
    local cluster = course({ limits = { h100 = 8 }, per_user = TWO_EACH })
    assert.admitted(submit(cluster, "ada", "a1", 1))
    assert.admitted(submit(cluster, "bob", "b1", 2))
    assert.admitted(submit(cluster, "ada", "a2", 1, nil, "batch"))
    local verdict = submit(cluster, "ada", "a3", 1)
    assert.equal("OverPersonalLimit", verdict.reason)
    assert.equal(
      "exceeded quota: 1 of h100 refused: the personal limit h100 of ada in tenant course is 2 and 2 is in use.",
      verdict.message
    )
    assert.admitted(submit(cluster, "eve", "e1", 2))
    assert.admitted(submit(cluster:remove(pod("ada", "a1", 1)), "ada", "a3", 1))
  end)

  it("leaves the tenant's own limit in force", function()
    local cluster = course({ limits = { h100 = 3 }, per_user = TWO_EACH })
    assert.admitted(submit(cluster, "ada", "a", 2))
    assert.equal("OverBudget", submit(cluster, "bob", "b", 2).reason)
  end)

  it("has the enforcement of its budget", function()
    local verdict = submit(course({ enforcement = "Warn", per_user = TWO_EACH }), "ada", "a", 3)
    assert.admitted(verdict)
    assert.matches("would be refused: the personal limit", verdict.warnings[1])
  end)

  it("counts what has no person for the tenant alone", function()
    local cluster = course({ limits = { h100 = 8 }, per_user = TWO_EACH }):put(pod(nil, "old", 4))
    assert.admitted(submit(cluster, "ada", "a", 2))
    assert.same({ h100 = 6 }, cluster:usage("course"))
  end)

  it("finds what people have when it comes, and lets go of them when it goes", function()
    local cluster = course({ limits = { h100 = 8 } }):put(pod("ada", "a", 2))
    assert.refused(try(cluster:budget("course", { per_user = TWO_EACH }), "ada", 1), "is 2 and 2 is in use")
    assert.admitted(try(cluster:budget("course", { limits = { h100 = 8 } }), "ada", 1))
  end)

  it("follows a namespace that moves", function()
    local cluster = course({ per_user = TWO_EACH }):budget("other", { per_user = TWO_EACH })
    cluster:tenant("lab", { parent = "other" }):put(pod("ada", "a", 2, nil, "batch"))
    assert.refused(try(cluster, "ada", 1), "ada in tenant course")
    assert.admitted(try(cluster, "ada", 2, "lab"))
    cluster:tenant("batch", { parent = "other" })
    assert.admitted(try(cluster, "ada", 2))
    assert.refused(try(cluster, "ada", 1, "lab"), "ada in tenant other")
  end)

  it("can come from budgets.lua", function()
    local script = [[return { limits = function(tenant)
      local written = tenant.budget and tenant.budget.perUser
      return {}, { perUser = written and { limits = { h100 = written.limits.h100 * 2 } } }
    end }]]
    local cluster = course({ per_user = TWO_EACH }, { files = { ["budgets.lua"] = script } })
    assert.admitted(try(cluster, "ada", 4))
    assert.refused(try(cluster, "ada", 5), "is 4 and 0 is in use")
  end)

  it("tells a dry run what is left", function()
    local cluster = course({ per_user = TWO_EACH }):node("n1", { [GPU] = 8 }):put(pod("ada", "a", 1))
    assert.same(
      { "personal limit of ada in tenant course before this request: h100 has 1 of 2 left" },
      try(cluster, "ada", 1).warnings
    )
  end)

  it("tells two long names apart", function()
    local first, second = ("é"):rep(300) .. "1", ("é"):rep(300) .. "2"
    local cluster = course({ per_user = TWO_EACH })
    assert.admitted(submit(cluster, first, "a", 2))
    assert.admitted(submit(cluster, second, "b", 2))
    assert.refused(submit(cluster, first, "c", 1), "is 2 and 2 is in use")
  end)

  it("counts GPUClaims and ResourceClaims with pods", function()
    local cluster = course({ per_user = { limits = { total = 3 } } }):node("n1", { [GPU] = 8 })
    cluster:dra_class("l4", "gpu.nvidia.com")
    local by_ada = { user = "ada" }
    assert.admitted(cluster:submit(of("ada", bursar.order("hub", "h100", 1)), by_ada))
    assert.admitted(cluster:submit(of("ada", bursar.resource_claim("hub", { class = "gpu.nvidia.com" })), by_ada))
    assert.admitted(submit(cluster, "ada", "a", 1))
    assert.refused(cluster:submit(of("ada", bursar.order("hub", "h100", 1)), by_ada), "is 3 and 3 is in use")
    assert.refused(
      cluster:submit(of("ada", bursar.resource_claim("hub", { class = "gpu.nvidia.com" })), by_ada),
      "is 3 and 3 is in use"
    )
  end)
end)

describe("personal hours", function()
  local function used_up(budget)
    budget.hours = { limits = { h100 = 100 } }
    budget.per_user = { hours = { period = "Day", limits = { h100 = 5 } } }
    local cluster = course(budget):node("n1", { [GPU] = 8 })
    return cluster:put(pod("ada", "a", 1, { node = "n1" })):put(pod("ada", "b", 1, { node = "n1" }, "batch"))
  end

  it("warn from 80%, refuse that person alone when spent, and renew", function()
    local cluster = used_up({})
    local warning = submit(cluster:at("2027-03-01T14:00:00Z"), "ada", "low", 1).warnings[1]
    assert.matches("ada in tenant course has used 4.0 of their 5 personal hours of h100 for today", warning, 1, true)
    assert.admitted(try(cluster:at("2027-03-01T14:29:59Z"), "ada", 1))
    local verdict = try(cluster:at("2027-03-01T14:30:00Z"), "ada", 1)
    assert.refused(verdict, "ada in tenant course has spent their 5 personal hours of h100 for today.")
    assert.equal("PersonalHoursSpent", verdict.reason)
    assert.admitted(try(cluster, "bob", 1))
    assert.same({ h100 = 5 }, cluster:hours("course"))
    assert.admitted(try(cluster:at("2027-03-02T00:00:00Z"), "ada", 1))
  end)

  it("make pods wait where the tenant waits", function()
    local cluster = used_up({ when_full = "Wait" }):at("2027-03-01T15:00:00Z")
    assert.waiting(submit(cluster, "ada", "c", 1), "waits until 2027-03-02: ada in tenant course has spent their 5")
    assert.is_not.waiting(submit(cluster, "bob", "d", 1))
    assert.same({}, waiting(cluster:at("2027-03-02T00:00:00Z")))
  end)
end)

describe("people in the queue", function()
  local function waits(limit, per_user)
    return course({ limits = { h100 = limit }, when_full = "Wait", per_user = per_user })
  end

  it("wait at their own limit while a classmate starts", function()
    local cluster = waits(8, TWO_EACH)
    assert.is_not.waiting(submit(cluster, "ada", "a1", 2))
    local verdict = submit(cluster, "ada", "a2", 1)
    assert.waiting(verdict, "for 1 of h100: the personal limit h100 of ada in tenant course is 2 and 2 is in use.")
    assert.equal("OverPersonalLimit", verdict.waiting.reason)
    assert.is_not.waiting(submit(cluster, "bob", "b", 1))
    assert.same({}, waiting(cluster:remove(pod("ada", "a1", 2))))
  end)

  it("wait where a personal limit is the only one", function()
    local cluster = course({ when_full = "Wait", per_user = TWO_EACH })
    submit(cluster, "ada", "a1", 2)
    assert.waiting(submit(cluster, "ada", "a2", 1), "the personal limit")
  end)

  it("are told of a job that is larger than their limit", function()
    local verdict = submit(waits(8, TWO_EACH), "ada", "a", 3)
    assert.equal("TooLarge", verdict.waiting.reason)
    assert.matches("needs 3 of h100, but the personal limit h100 of ada in tenant course is 2", verdict.warnings[1])
  end)

  local function crowded(per_user)
    local cluster = waits(4, per_user):put(pod(nil, "old", 4))
    for _, name in ipairs({ "a1", "a2", "a3", "a4", "b1", "b2", "e1" }) do
      submit(cluster, ({ a = "ada", b = "bob", e = "eve" })[name:sub(1, 1)], name, 1)
    end
    return cluster
  end

  it("take turns by their use", function()
    local cluster = crowded({})
    assert.same({ "a1", "b1", "e1", "a2", "b2", "a3", "a4" }, waiting(cluster))
    assert.same({ "b2", "a3", "a4" }, waiting(cluster:remove(pod(nil, "old", 4))))
  end)

  it("go by age where the budget has no perUser", function()
    assert.same({ "b1", "b2", "e1" }, waiting(crowded(nil):remove(pod(nil, "old", 4))))
  end)

  it("get no more than their limit when much comes free at once", function()
    local cluster = crowded({ limits = { h100 = 1 } }):remove(pod(nil, "old", 4))
    assert.same({ h100 = 3 }, cluster:usage("course"))
  end)

  it("keep no room while they are at their own limit", function()
    for limit, kept in pairs({ [3] = false, [4] = true }) do
      local cluster = waits(4, { limits = { h100 = limit } }):put(pod("ada", "a1", 2)):put(pod("eve", "e", 1))
      assert.waiting(submit(cluster, "ada", "a2", 2))
      local verdict = submit(cluster:at("2027-03-02T12:01:00Z"), "bob", "b", 1, nil, "batch")
      assert.equal(kept and "RoomKept" or nil, (verdict.waiting or {}).reason)
    end
  end)

  it("evict nobody while they are at their own limit", function()
    for limit, used in pairs({ [2] = 4, [3] = 3 }) do
      local cluster = waits(4, { limits = { h100 = limit } }):put(pod("ada", "a1", 2))
      cluster:put(pod("bob", "b", 2, { labels = { ["bursar.dev/preemptible"] = "true" } }))
      submit(cluster:at("2027-03-01T14:00:00Z"), "ada", "a2", 1, { priority = 10 })
      assert.same({ h100 = used }, cluster:usage("course"))
    end
  end)

  it("are charged for their whole gang, which nobody else joins", function()
    local cluster = waits(8, { limits = { h100 = 3 } })
    local function gang()
      return { gang = { name = "g", size = 3 } }
    end
    assert.is_not.waiting(submit(cluster, "ada", "a0", 1, gang()))
    assert.waiting(submit(cluster, "ada", "alone", 1), "is 3 and 3 is in use")
    assert.is_not.waiting(submit(cluster, "bob", "b0", 1, gang()))
    assert.same({ h100 = 6 }, cluster:usage("course"))
    assert.is_not.waiting(submit(cluster, "ada", "a1", 1, gang()))
    assert.is_not.waiting(submit(cluster, "ada", "a2", 1, gang()))
    assert.same({ h100 = 6 }, cluster:usage("course"))
    assert.waiting(submit(cluster, "ada", "a3", 1, gang()), "the personal limit")
  end)
end)
