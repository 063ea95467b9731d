local bursar = require("bursar")

local RESERVED = { key = "example.com/reserved", value = "vision", effect = "NoSchedule" }

-- Four devices, of which the first has these taints.
local function cluster_with(taints)
  local cluster = bursar.cluster({ policy = "policies/examples/device-taints" })
  cluster:device_class("gpu.nvidia.com"):dra_class("h100", "gpu.nvidia.com")
  cluster:device_class("vision.gpu.nvidia.com"):dra_class("h100-vision", "vision.gpu.nvidia.com")
  return cluster:slice("n1", { { taints = taints }, {}, {}, {} })
end

local function available(cluster)
  return cluster:pools().totals.availableDevices
end

describe("a reserved device", function()
  it("is available in its pool, and free only for its team's class", function()
    local cluster = cluster_with({ RESERVED })
    assert.same({ 4, 4, 3 }, { available(cluster), cluster:free("h100-vision"), cluster:free("h100") })
  end)

  it("is the same when a rule reserves it", function()
    local cluster = cluster_with(nil):taint_rule("reserve", { pool = "n1" }, RESERVED)
    assert.same({ 4, 4, 0 }, { available(cluster), cluster:free("h100-vision"), cluster:free("h100") })
  end)

  it("is still blocked by another taint or effect", function()
    local faulty = cluster_with({ RESERVED, { key = "example.com/ecc-errors", effect = "NoSchedule" } })
    assert.same({ 3, 3 }, { available(faulty), faulty:free("h100-vision") })
    assert.equal(3, available(cluster_with({ { key = RESERVED.key, value = "vision", effect = "NoExecute" } })))
  end)

  it("is no exception for a node with that taint", function()
    local cluster = bursar.cluster({ policy = "policies/examples/device-taints" })
    cluster:class("h100-vision", "nvidia.com/gpu"):node("n1", { ["nvidia.com/gpu"] = 8 }, { taints = { RESERVED } })
    assert.equal(0, cluster:free("h100-vision"))
  end)
end)
