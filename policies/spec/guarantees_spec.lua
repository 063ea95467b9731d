local bursar = require("bursar")

local GPU = "nvidia.com/gpu"

-- vision and speech are each guaranteed half of lab's 8.
local function lab(when_full, options)
  local cluster = bursar.cluster(options):class("h100", GPU)
  cluster:budget("lab", { limits = { h100 = 8 }, when_full = when_full or "Wait" })
  cluster:tenant("vision", { parent = "lab", guaranteed = { h100 = 4 } })
  return cluster:tenant("speech", { parent = "lab", guaranteed = { h100 = 4 }, preemptible = true })
end

local function pod(namespace, name, gpus, options)
  options = options or {}
  options.name = name
  return bursar.pod(namespace, { [GPU] = gpus }, options)
end

local function evicted(cluster)
  local names = {}
  for i, eviction in ipairs(cluster:evictions()) do
    names[i] = eviction.namespace .. "/" .. eviction.name
  end
  table.sort(names)
  return names
end

local function apply(cluster, name, spec)
  local budget = { apiVersion = "bursar.dev/v1alpha1", kind = "GPUBudget", metadata = { name = name }, spec = spec }
  return cluster:submit(budget, { dry_run = true }).warnings
end

local function figures(cluster, object)
  object.metadata.annotations = { ["bursar.dev/check"] = "Deployment/web" }
  local warnings = cluster:submit(object, { dry_run = true }).warnings
  return require("dkjson").decode(warnings[#warnings]:match("{.*"))
end

describe("a guarantee", function()
  it("is lent while it is idle, and taken back by eviction", function()
    local cluster = lab()
    cluster:submit(pod("speech", "old", 4, { priority = 1 }))
    assert.is_not.waiting(cluster:submit(pod("speech", "spare", 4)))
    assert.same({ h100 = 4 }, cluster:borrowed("speech"))
    assert.same({}, cluster:evictions())
    assert.is_not.waiting(cluster:submit(pod("vision", "train", 3)))
    assert.same({ "speech/spare" }, evicted(cluster))
    assert.matches("guaranteed to another tenant", cluster:evictions()[1].message)
    assert.same({ h100 = 7 }, cluster:usage("lab"))
    assert.same({}, cluster:borrowed("speech"))
  end)

  it("takes back a whole node, and then lets other jobs start with no time passing", function()
    local cluster = lab():node("n1", { [GPU] = 4 }):node("n2", { [GPU] = 4 })
    for i = 1, 4 do
      cluster:put(pod("speech", "p" .. i, 2, { node = i > 2 and "n2" or "n1", priority = i > 2 and 1 or 0 }))
    end
    assert.is_not.waiting(cluster:submit(pod("vision", "train", 3)))
    assert.same({ "speech/p1", "speech/p2" }, evicted(cluster))
    assert.is_not.waiting(cluster:submit(pod("speech", "small", 1)))
  end)

  it("is not for a pod that says it is firm", function()
    assert.waiting(lab():submit(pod("speech", "a", 5, { preemptible = false })), "guaranteed to other tenants")
    assert.is_not.waiting(lab():submit(pod("vision", "a", 5, { preemptible = true })))
  end)

  it("is left out of what a refusal says would fit", function()
    assert.refused(lab("Refuse"):submit(pod("vision", "a", 9)), "4 would fit now")
    assert.refused(lab():submit(pod("vision", "a", 9, { node = "n1", preemptible = true })), "8 would fit now")
  end)

  it("is left out of what a dry run says is left", function()
    local verdict = lab():submit(pod("vision", "a", 1), { dry_run = true })
    assert.warned(verdict, "h100 has 4 of 8 left (4 more is guaranteed to others or kept for them)")
    assert.warned(lab():submit(pod("speech", "a", 1), { dry_run = true }), "h100 has 8 of 8 left")
    assert.equal(4, figures(lab(), pod("vision", "a", 1)).guaranteedToOthers / 1000)
    assert.is_nil(figures(lab(), pod("speech", "a", 1)).guaranteedToOthers)
  end)

  it("lets a dry run say that it would evict, which evicts nothing", function()
    local cluster = lab()
    for i = 1, 8 do
      cluster:submit(pod("speech", "p" .. i, 1))
    end
    assert.warned(cluster:submit(pod("vision", "a", 4), { dry_run = true }), "will start once preemptible pods")
    assert.warned(cluster:submit(pod("vision", "a", 5), { dry_run = true }), "will wait for 5 of h100")
    assert.equal(4, figures(cluster, pod("vision", "a", 1)).used / 1000)
    assert.same({}, cluster:evictions())
  end)
end)

describe("applying a budget warns", function()
  it("of nothing if the guarantees can be kept", function()
    assert.same({}, apply(lab(), "vision", { parent = "lab", guaranteed = { h100 = 4 } }))
  end)

  it("of guarantees above a limit, from either end and for a new tenant", function()
    local text = "the guarantees of h100 under tenant lab add up to %d, but its limit is %d"
    assert.same({ text:format(9, 8) }, apply(lab(), "vision", { parent = "lab", guaranteed = { h100 = 5 } }))
    assert.same({ text:format(10, 8) }, apply(lab(), "new", { parent = "lab", guaranteed = { h100 = 2 } }))
    assert.same({ text:format(8, 7) }, apply(lab(), "lab", { limits = { h100 = 7 } }))
    assert.same(
      { "tenant vision is guaranteed 4 of h100, but its own limit is 3" },
      apply(lab(), "vision", { parent = "lab", guaranteed = { h100 = 4 }, limits = { h100 = 3 } })
    )
  end)

  it("of guarantees above their parent's, and counts a tenant that moves once", function()
    local cluster = lab():budget("lab", { limits = { h100 = 8 } }):budget("group", { parent = "lab" })
    assert.same({}, apply(cluster, "vision", { parent = "group", guaranteed = { h100 = 4 } }))
    cluster:budget("group", { parent = "lab", guaranteed = { h100 = 3 } })
    assert.same(
      { "the guarantees of h100 under tenant group add up to 4, but its own guarantee is 3" },
      apply(cluster, "vision", { parent = "group", guaranteed = { h100 = 4 } })
    )
  end)

  it("of a guarantee with no limit on its key above it", function()
    assert.same(
      { "no tenant above vision has a limit on total, so firm work of others can take its guarantee" },
      apply(lab(), "vision", { parent = "lab", guaranteed = { total = 4 } })
    )
  end)

  it("of guarantees above the nodes", function()
    local cluster = lab():node("n1", { [GPU] = 7 })
    local text = "all guarantees of h100 add up to 8, but the nodes have 7"
    assert.same({ text }, apply(cluster, "vision", { parent = "lab", guaranteed = { h100 = 4 } }))
    assert.same({}, apply(cluster, "vision", { parent = "lab", guaranteed = { h100 = 3 } }))
  end)

  it("of a key that names nothing", function()
    assert.same(
      { "key h10 guarantees nothing: GPUClass h10 does not exist; did you mean h100?" },
      apply(lab(), "vision", { parent = "lab", guaranteed = { h10 = 4 } })
    )
  end)

  it("of running pods that become preemptible, unless they or a nearer budget say", function()
    local cluster = lab()
    cluster:put(pod("vision", "a", 1)):put(pod("vision", "b", 1, { preemptible = false })):put(pod("speech", "c", 1))
    assert.same(
      { "1 running pod of tenant lab will become preemptible, and can be evicted when it borrows" },
      apply(cluster, "lab", { limits = { h100 = 8 }, preemptible = true })
    )
  end)

  it("of running pods that become firm beyond a guarantee", function()
    local cluster, firm = lab():put(pod("speech", "a", 4)), { parent = "lab", guaranteed = { h100 = 4 } }
    assert.same({}, apply(cluster, "speech", firm))
    assert.same({
      "2 running pods of tenant speech will become firm, so it will have 5 of h100 that cannot be evicted, "
        .. "and is guaranteed 4: other tenants may not get their guarantees until that work ends",
    }, apply(cluster:put(pod("speech", "b", 1)), "speech", firm))
  end)
end)

describe("a budget's status", function()
  it("is Misconfigured while the guarantees below it are too large", function()
    local function reason(cluster)
      for _, condition in ipairs(cluster:status("GPUBudget", "lab").conditions) do
        if condition.type == "Misconfigured" and condition.status == "True" then
          return condition.reason
        end
      end
    end
    assert.is_nil(reason(lab()))
    assert.equal("GuaranteeTooLarge", reason(lab():tenant("more", { parent = "lab", guaranteed = { h100 = 1 } })))
  end)
end)
