local bursar = require("bursar")

-- Two teams each queue eight pods behind one that has the whole lab, which then ends.
local function use_after_rush(tier)
  local cluster = bursar.cluster({ policy = "policies/examples/tier-shares" }):class("h100", "nvidia.com/gpu")
  cluster:budget("lab", { limits = { h100 = 8 }, when_full = "Wait" })
  cluster:tenant("vision", { parent = "lab", limits = { h100 = 8 }, labels = { tier = tier } })
  cluster:tenant("speech", { parent = "lab", limits = { h100 = 8 } })
  local large = bursar.pod("speech", { ["nvidia.com/gpu"] = 8 })
  assert.admitted(cluster:submit(large))
  for _, team in ipairs({ "speech", "vision" }) do
    for _ = 1, 8 do
      assert.waiting(cluster:submit(bursar.pod(team, { ["nvidia.com/gpu"] = 1 })), "waits for 1 of h100")
    end
  end
  cluster:remove(large)
  return { vision = cluster:usage("vision").h100, speech = cluster:usage("speech").h100 }
end

describe("shares by tier", function()
  it("give a gold team three GPUs for each one of a team with no tier", function()
    assert.same({ vision = 6, speech = 2 }, use_after_rush("gold"))
  end)

  it("are equal for a tier that is not known", function()
    assert.same({ vision = 4, speech = 4 }, use_after_rush("bronze"))
  end)
end)
