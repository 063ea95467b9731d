local bursar = require("bursar")

local GPU = "nvidia.com/gpu"

local function gpus(namespace, count)
  return bursar.pod(namespace, { [GPU] = count })
end

-- The starter files defer to the shipped rules, so both must pass.
for title, policy in pairs({ ["the shipped rules"] = false, ["the starter files"] = "policies/starter" }) do
  local function new_cluster(cozystack)
    return bursar.cluster({ policy = policy or nil, cozystack = cozystack }):class("h100", GPU)
  end

  describe(title .. ": parent", function()
    it("is spec.parent before the label", function()
      local cluster = new_cluster():budget("a", { limits = { h100 = 0 } }):budget("b", { limits = { h100 = 0 } })
      cluster:tenant("both", { parent = "a", labels = { ["bursar.dev/parent"] = "b" } })
      cluster:tenant("labelled", { limits = { h100 = 1 }, labels = { ["bursar.dev/parent"] = "b" } })
      assert.refused(cluster:submit(gpus("both", 1)), "of tenant a is 0")
      assert.refused(cluster:submit(gpus("labelled", 1)), "of tenant b is 0")
    end)

    it("is none for an empty label", function()
      local cluster = new_cluster():tenant("a", { labels = { ["bursar.dev/parent"] = "" } })
      assert.admitted(cluster:submit(gpus("a", 1)))
    end)

    it("follows Cozystack's names only when asked to", function()
      for cozystack, used in pairs({ [true] = 1, [false] = 0 }) do
        local cluster = new_cluster(cozystack):tenant("tenant-a-b"):tenant("other")
        cluster:tenant("tenant-root", { limits = { h100 = 8 } }):tenant("tenant-a", { limits = { h100 = 8 } })
        assert.admitted(cluster:submit(gpus("tenant-a-b", 1)))
        assert.admitted(cluster:submit(gpus("other", 2)))
        assert.same({ h100 = used }, cluster:usage("tenant-a"))
        assert.same({ h100 = used }, cluster:usage("tenant-root"))
      end
    end)
  end)

  describe(title .. ": limits", function()
    it("are the GPUBudget's, to the milli-unit", function()
      local cluster = new_cluster():tenant("a", { limits = { h100 = 8, total = "290m", [GPU] = 0 } })
      assert.same({ h100 = 8, total = 0.29, [GPU] = 0 }, cluster:limits("a"))
    end)

    it("are none without a budget", function()
      assert.admitted(new_cluster():tenant("a"):submit(gpus("a", 1000)))
    end)

    it("take the lower of a budget and a release", function()
      local cluster = new_cluster(true):tenant("tenant-root")
      cluster:tenant("tenant-a", { limits = { [GPU] = 2, ["amd.com/gpu"] = 9, h100 = 5 } })
      cluster:release("tenant-root", "tenant-a", { [GPU] = 3, ["amd.com/gpu"] = 4, cpu = 64 })
      assert.same({ [GPU] = 2, ["amd.com/gpu"] = 4, h100 = 5 }, cluster:limits("tenant-a"))
    end)

    it("keep the budget's enforcement", function()
      local cluster = new_cluster():tenant("a", { limits = { h100 = 1 }, enforcement = "Warn" })
      assert.warned(cluster:submit(gpus("a", 2)), "budget h100 of tenant a is 1")
    end)
  end)

  describe(title .. ": tolerates", function()
    local REPAIR = { key = "repair", value = "fan", effect = "NoSchedule" }
    for _, case in ipairs({
      { "no toleration", REPAIR, nil, 0 },
      { "an equal key and value", REPAIR, { key = "repair", value = "fan" }, 4 },
      { "another value", REPAIR, { key = "repair", value = "disk" }, 0 },
      { "no value", REPAIR, { key = "repair" }, 0 },
      { "another key", REPAIR, { key = "drain", operator = "Exists" }, 0 },
      { "Exists on the key", REPAIR, { key = "repair", operator = "Exists" }, 4 },
      { "Exists on every key", REPAIR, { operator = "Exists" }, 4 },
      { "the same effect", REPAIR, { operator = "Exists", effect = "NoSchedule" }, 4 },
      { "another effect", REPAIR, { operator = "Exists", effect = "NoExecute" }, 0 },
      { "two empty values", { key = "repair", effect = "NoExecute" }, { key = "repair" }, 4 },
      { "NoExecute", { key = "repair", effect = "NoExecute" }, nil, 0 },
      { "PreferNoSchedule", { key = "repair", effect = "PreferNoSchedule" }, nil, 4 },
      { "not-ready", { key = "node.kubernetes.io/not-ready", effect = "NoExecute" }, nil, 4 },
      { "unreachable", { key = "node.kubernetes.io/unreachable", effect = "NoExecute" }, nil, 4 },
      { "unschedulable", { key = "node.kubernetes.io/unschedulable", effect = "NoSchedule" }, nil, 4 },
      { "disk-pressure", { key = "node.kubernetes.io/disk-pressure", effect = "NoSchedule" }, nil, 0 },
    }) do
      local name, taint, toleration, free = table.unpack(case, 1, 4)
      it(("leaves %d free with %s"):format(free, name), function()
        local cluster = new_cluster():class("h100", GPU, { tolerations = { toleration } })
        assert.equal(free, cluster:node("n1", { [GPU] = 4 }, { taints = { taint } }):free("h100"))
      end)
    end
  end)

  describe(title .. ": review", function()
    it("objects to nothing", function()
      local verdict = new_cluster():node("n1", { [GPU] = 4 }):tenant("a"):submit(gpus("a", 1))
      assert.admitted(verdict)
      assert.same({}, verdict.warnings)
    end)
  end)
end
