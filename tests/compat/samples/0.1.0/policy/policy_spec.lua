-- Run `busted` in this folder. The specs use the operator's own engine, and are not shipped with the policy.
local bursar = require("bursar")

local function gpus(namespace, count)
  return bursar.pod(namespace, { ["nvidia.com/gpu"] = count })
end

describe("the policy", function()
  local cluster

  before_each(function()
    cluster = bursar.cluster({ policy = "." })
    cluster:class("h100", "nvidia.com/gpu")
    cluster:budget("research", { limits = { h100 = 6 } })
    cluster:tenant("vision", { parent = "research", limits = { h100 = 4 } })
    cluster:tenant("speech", { parent = "research" })
  end)

  it("admits up to a budget, and no more", function()
    assert.admitted(cluster:submit(gpus("vision", 4)))
    assert.refused(cluster:submit(gpus("vision", 1)), "budget h100 of tenant vision is 4")
  end)

  it("makes children share their parent's budget", function()
    assert.admitted(cluster:submit(gpus("vision", 4)))
    assert.refused(cluster:submit(gpus("speech", 3)), "budget h100 of tenant research is 6")
  end)
end)
