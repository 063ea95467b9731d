local bursar = require("bursar")

local function gpu_pod(namespace, labels)
  return bursar.pod(namespace, { ["nvidia.com/gpu"] = 1 }, { labels = labels })
end

describe("the cost-centre label", function()
  local cluster

  before_each(function()
    cluster = bursar.cluster({ policy = "policies/examples/cost-centre" })
    cluster:class("h100", "nvidia.com/gpu")
    cluster:tenant("vision", { limits = { h100 = 1 } })
  end)

  it("is required, and a refused pod is not charged", function()
    assert.refused(cluster:submit(gpu_pod("vision")), "add the label cost-centre to this Pod or to namespace vision")
    assert.admitted(cluster:submit(gpu_pod("vision", { ["cost-centre"] = "cc-0042" })))
  end)

  it("may be on the namespace", function()
    cluster:tenant("speech", { labels = { ["cost-centre"] = "cc-0042" } })
    assert.admitted(cluster:submit(gpu_pod("speech")))
  end)

  it("must be well formed", function()
    local verdict = cluster:submit(gpu_pod("vision", { ["cost-centre"] = "cc-42" }))
    assert.refused(verdict, 'label cost-centre is "cc-42"; it must look like cc-1234')
  end)

  it("is not asked of pods without GPUs", function()
    assert.admitted(cluster:submit(bursar.pod("vision", { cpu = 2 })))
  end)
end)
