local bursar = require("bursar")

local function gpus(namespace, count)
  return bursar.pod(namespace, { ["nvidia.com/gpu"] = count })
end

describe("a lab's students", function()
  local cluster

  before_each(function()
    cluster = bursar.cluster({ policy = "policies/examples/student-lab" })
    cluster:class("a100", "nvidia.com/gpu")
    cluster:budget("robotics", { labels = { kind = "lab" }, limits = { total = 3 } })
    cluster:tenant("student-1", { labels = { ["bursar.dev/parent"] = "robotics" } })
    cluster:tenant("student-2", { labels = { ["bursar.dev/parent"] = "robotics" } })
  end)

  it("get two GPUs each with no GPUBudget", function()
    assert.refused(cluster:submit(gpus("student-1", 3)), "budget total of tenant student-1 is 2")
    assert.admitted(cluster:submit(gpus("student-1", 2)))
  end)

  it("share the lab's limit", function()
    assert.admitted(cluster:submit(gpus("student-1", 2)))
    assert.refused(cluster:submit(gpus("student-2", 2)), "budget total of tenant robotics is 3 and 2 is in use")
    assert.admitted(cluster:submit(gpus("student-2", 1)))
  end)

  it("get more, or nothing, from a GPUBudget of their own", function()
    cluster:budget("student-1", { limits = { total = 3 } })
    cluster:budget("student-2", { limits = { total = 0 } })
    assert.same({ total = 3 }, cluster:limits("student-1"))
    assert.same({ total = 0 }, cluster:limits("student-2"))
  end)

  it("are only those under a lab", function()
    cluster:budget("platform", { limits = { total = 8 } })
    cluster:tenant("ci", { parent = "platform" })
    assert.same({}, cluster:limits("ci"))
  end)
end)
