local bursar = require("bursar")

local TEMPLATE = { spec = { containers = { { name = "main", resources = { limits = { ["nvidia.com/gpu"] = 1 } } } } } }

local function simulation(uid)
  return {
    apiVersion = "example.com/v1",
    kind = "Simulation",
    metadata = { name = "tide", uid = uid },
    spec = { coordinator = TEMPLATE, worker = TEMPLATE, workers = 8, minWorkers = 3 },
  }
end

local function pod_of(owner)
  local reference = { apiVersion = owner.apiVersion, kind = owner.kind, name = owner.metadata.name, controller = true }
  return { metadata = { ownerReferences = { reference } } }
end

describe("a Simulation", function()
  local cluster = bursar.cluster({ policy = "policies/examples/own-kind" })

  it("runs a coordinator and its workers", function()
    local roles = cluster:workload(simulation("a")).roles
    assert.same({ "coordinator", 1 }, { roles[1].name, roles[1].count })
    assert.same({ "worker", 8, 3 }, { roles[2].name, roles[2].count, roles[2].minimum })
    assert.same(TEMPLATE, roles[2].template)
  end)

  it("is a gang, and another one each time that it is created", function()
    local first, second = simulation("a"), simulation("b")
    assert.matches("^tide%-", cluster:gang(pod_of(first), first).gang)
    assert.not_equal(cluster:gang(pod_of(first), first).gang, cluster:gang(pod_of(second), second).gang)
    assert.is_nil(cluster:gang(bursar.pod("vision", { ["nvidia.com/gpu"] = 1 })))
  end)
end)
