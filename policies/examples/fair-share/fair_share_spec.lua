local bursar = require("bursar")

local function gpus(team, count, options)
  return bursar.pod(team, { ["nvidia.com/gpu"] = count }, options)
end

-- speech has had the whole lab since `from`. At `rush` both teams queue eight pods, and its job ends.
local function use_after(from, rush)
  local cluster = bursar.cluster({ policy = "policies/examples/fair-share", at = from })
  cluster:class("h100", "nvidia.com/gpu"):node("n1", { ["nvidia.com/gpu"] = 8 })
  cluster:budget("lab", { limits = { h100 = 8 }, when_full = "Wait" })
  cluster:tenant("vision", { parent = "lab", limits = { h100 = 8 } })
  cluster:tenant("speech", { parent = "lab", limits = { h100 = 8 } })
  local large = gpus("speech", 8, { node = "n1" })
  cluster:put(large)
  cluster:at(rush)
  for _, team in ipairs({ "speech", "vision" }) do
    for _ = 1, 8 do
      assert.waiting(cluster:submit(gpus(team, 1)), "waits for 1 of h100")
    end
  end
  cluster:remove(large)
  return { vision = cluster:usage("vision").h100, speech = cluster:usage("speech").h100 }
end

describe("fair share by past use", function()
  it("leaves a team that has used 336 GPU-hours a third of the other's share", function()
    assert.same({ vision = 6, speech = 2 }, use_after("2027-03-01T00:00:00Z", "2027-03-02T18:00:00Z"))
  end)

  it("forgets the month before", function()
    assert.same({ vision = 4, speech = 4 }, use_after("2027-03-01T00:00:00Z", "2027-04-01T00:00:00Z"))
  end)
end)
