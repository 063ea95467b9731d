local bursar = require("bursar")

local STUDENT = { role = "student" }

local function gpus(namespace, count, options)
  return bursar.pod(namespace, { ["nvidia.com/gpu"] = count }, options)
end

describe("a student", function()
  local cluster

  before_each(function()
    cluster = bursar.cluster({ policy = "policies/examples/student-hours", at = "2027-03-01T12:00:00Z" })
    cluster:class("a100", "nvidia.com/gpu"):node("n1", { ["nvidia.com/gpu"] = 16 })
  end)

  it("has 40 hours, and 40 more from Monday", function()
    cluster:tenant("student-1", { labels = STUDENT })
    local training = gpus("student-1", 4, { node = "n1" })
    cluster:put(training)

    assert.admitted(cluster:at("2027-03-01T21:59:59Z"):submit(gpus("student-1", 1)))
    cluster:at("2027-03-01T22:00:00Z"):remove(training)
    assert.same({ total = 40 }, cluster:hours("student-1"))
    assert.refused(cluster:at("2027-03-07T23:59:59Z"):submit(gpus("student-1", 1)), "has spent its 40 hours")
    assert.admitted(cluster:at("2027-03-08T00:00:00Z"):submit(gpus("student-1", 1)))
  end)

  it("has what a GPUBudget gives instead", function()
    cluster:tenant("student-2", { labels = STUDENT, hours = { period = "Day", limits = { total = 0 } } })
    assert.refused(cluster:submit(gpus("student-2", 1)), "has spent its 0 hours of total for today")
  end)

  it("is no one without the label", function()
    assert.same({}, cluster:tenant("staff"):hours("staff"))
  end)
end)
