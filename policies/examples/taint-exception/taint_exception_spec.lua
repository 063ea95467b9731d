local bursar = require("bursar")

local GPU_TAINT = { key = "nvidia.com/gpu", value = "present", effect = "NoSchedule" }

local function free_units(pool, taints)
  local cluster = bursar.cluster({ policy = "policies/examples/taint-exception" })
  cluster:class("h100", "nvidia.com/gpu")
  cluster:node("n1", { ["nvidia.com/gpu"] = 8 }, { labels = { pool = pool }, taints = taints })
  return cluster:free("h100")
end

describe("the taint exception", function()
  it("counts a tainted node of a listed pool", function()
    assert.equal(8, free_units("training", { GPU_TAINT }))
  end)

  it("does not reach other nodes", function()
    assert.equal(0, free_units("private", { GPU_TAINT }))
    assert.equal(0, free_units(nil, { GPU_TAINT }))
  end)

  it("does not reach other taints or effects", function()
    assert.equal(0, free_units("training", { GPU_TAINT, { key = "repair", effect = "NoSchedule" } }))
    assert.equal(0, free_units("training", { { key = "nvidia.com/gpu", effect = "NoExecute" } }))
  end)
end)
