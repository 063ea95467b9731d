local bursar = require("bursar")

local GPU, MEMORY, PERCENTAGE = "nvidia.com/gpu", "nvidia.com/gpumem", "nvidia.com/gpumem-percentage"

local function new_cluster(policy)
  local cluster = bursar.cluster({ policy = policy }):class("h100", GPU)
  return cluster:tenant("vision", { limits = { h100 = 10, total = 10, [MEMORY] = 8000 } })
end

local function pod(resources)
  return bursar.pod("vision", resources)
end

describe("HAMi's memory, under the shipped rules", function()
  it("is counted once for several GPUs, and not at all as a percentage or a default", function()
    local cluster = new_cluster()
    assert.admitted(cluster:submit(pod({ [GPU] = 2, [MEMORY] = 8000 })))
    assert.admitted(cluster:submit(pod({ [GPU] = 1, [PERCENTAGE] = 50 })))
    assert.admitted(cluster:submit(pod({ [GPU] = 1 })))
    assert.same({ h100 = 4, total = 4, [MEMORY] = 8000 }, cluster:usage("vision"))
  end)
end)

describe("HAMi's memory, under this rule", function()
  local cluster

  before_each(function()
    cluster = new_cluster("policies/examples/hami-memory")
  end)

  it("is held to its budget", function()
    assert.admitted(cluster:submit(pod({ [GPU] = "1", [MEMORY] = "6k" })))
    assert.refused(cluster:submit(pod({ [GPU] = 1, [MEMORY] = 3000 })), "is 8000 and 6000 is in use")
  end)

  for shape, resources in pairs({
    ["for several GPUs"] = { [GPU] = 2, [MEMORY] = 1000 },
    ["as a percentage"] = { [GPU] = 1, [MEMORY] = 1000, [PERCENTAGE] = 50 },
    ["by default"] = { [GPU] = 1 },
    ["as 0"] = { [GPU] = 1, [MEMORY] = 0 },
  }) do
    it("cannot be had " .. shape, function()
      assert.refused(cluster:submit(pod(resources)), "must ask for one nvidia.com/gpu and an amount of")
    end)
  end

  it("is not asked of a container without a GPU", function()
    local with_sidecar = pod({ [GPU] = 1, [MEMORY] = 1000 })
    with_sidecar.spec.initContainers = { { name = "fetch" } }
    assert.admitted(cluster:submit(with_sidecar))
  end)
end)
