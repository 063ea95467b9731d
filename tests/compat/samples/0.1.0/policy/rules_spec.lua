local bursar = require("bursar")

local GPU = "nvidia.com/gpu"

describe("our rules", function()
  local cluster

  before_each(function()
    cluster = bursar.cluster({ policy = ".", settings = { bonus = 2, helpdesk = "room 12" } })
    cluster:class("h100", GPU, { weight = 2 }):budget("research", { limits = { total = 20 } })
    cluster:tenant("vision", { labels = { deadline = "friday", team = "science" }, limits = { h100 = 4 } })
  end)

  it("give a bonus before a deadline, and say where to ask for more", function()
    assert.same({ h100 = 6 }, cluster:limits("vision"))
    assert.warned(cluster:submit(bursar.pod("vision", { [GPU] = 6 })), "a large request")
    assert.same({ total = 12 }, cluster:usage("research"))
    assert.refused(cluster:submit(bursar.order("vision", "h100", 1)), "Ask in room 12.")
  end)

  it("refuse miners", function()
    assert.refused(cluster:submit(bursar.pod("vision", { [GPU] = 1 }, { name = "miner" })), "for research")
  end)

  it("count a node during its burn-in", function()
    cluster:node("new", { [GPU] = 8 }, { taints = { { key = "example.com/burn-in", effect = "NoSchedule" } } })
    cluster:node("broken", { [GPU] = 4 }, { taints = { { key = "repair", effect = "NoSchedule" } } })
    assert.equal(8, cluster:free("h100"))
  end)
end)
