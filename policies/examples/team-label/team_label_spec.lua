local bursar = require("bursar")

local function gpus(namespace, count)
  return bursar.pod(namespace, { ["nvidia.com/gpu"] = count })
end

describe("the team label", function()
  local cluster

  before_each(function()
    cluster = bursar.cluster({ policy = "policies/examples/team-label" })
    cluster:class("h100", "nvidia.com/gpu")
    cluster:budget("team-ml-ops", { labels = { team = "ml-ops" }, limits = { h100 = 4 } })
  end)

  it("puts a team's namespaces under one budget, however the name is written", function()
    cluster:tenant("training", { labels = { team = "ml-ops" } })
    cluster:tenant("serving", { labels = { team = "ML_Ops" } })
    assert.admitted(cluster:submit(gpus("training", 3)))
    assert.refused(cluster:submit(gpus("serving", 2)), "budget h100 of tenant team-ml-ops is 4 and 3 is in use")
  end)

  it("yields to spec.parent", function()
    cluster:budget("research", { limits = { h100 = 8 } })
    cluster:tenant("training", { labels = { team = "ml-ops" }, parent = "research" })
    assert.admitted(cluster:submit(gpus("training", 8)))
    assert.same({ h100 = 0 }, cluster:usage("team-ml-ops"))
  end)

  it("moves what is in use when it changes", function()
    cluster:tenant("training")
    assert.admitted(cluster:submit(gpus("training", 3)))
    assert.same({ h100 = 0 }, cluster:usage("team-ml-ops"))

    cluster:tenant("training", { labels = { team = "ml-ops" } })
    assert.same({ h100 = 3 }, cluster:usage("team-ml-ops"))
  end)
end)
