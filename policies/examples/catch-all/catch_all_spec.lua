local bursar = require("bursar")

local function gpus(namespace, count)
  return bursar.pod(namespace, { ["nvidia.com/gpu"] = count })
end

describe("a catch-all parent", function()
  local cluster

  before_each(function()
    cluster = bursar.cluster({ policy = "policies/examples/catch-all" })
    cluster:class("h100", "nvidia.com/gpu")
    cluster:budget("unassigned", { limits = { total = 2 } })
  end)

  it("makes unplaced namespaces share one budget", function()
    cluster:tenant("scratch"):tenant("demo")
    assert.admitted(cluster:submit(gpus("scratch", 2)))
    assert.refused(cluster:submit(gpus("demo", 1)), "budget total of tenant unassigned is 2 and 2 is in use")
  end)

  it("leaves a tenant with a budget, and its children, alone", function()
    cluster:tenant("research", { limits = { total = 8 } })
    cluster:tenant("vision", { labels = { ["bursar.dev/parent"] = "research" } })
    assert.admitted(cluster:submit(gpus("research", 4)))
    assert.admitted(cluster:submit(gpus("vision", 4)))
    assert.same({ total = 0 }, cluster:usage("unassigned"))
  end)

  it("gives the GPUs back once a namespace is placed", function()
    cluster:tenant("scratch")
    assert.admitted(cluster:submit(gpus("scratch", 2)))
    assert.same({ total = 2 }, cluster:usage("unassigned"))

    cluster:budget("scratch", { limits = { total = 4 } })
    assert.same({ total = 0 }, cluster:usage("unassigned"))
  end)
end)
