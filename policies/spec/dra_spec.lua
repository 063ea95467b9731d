local bursar = require("bursar")

local GPU, WHOLE, MIG = "nvidia.com/gpu", "gpu.nvidia.com", "mig.nvidia.com"

local function cluster_with(options)
  local cluster = bursar.cluster(options)
  cluster:device_class(WHOLE):dra_class("h100", WHOLE, { weight = 2 })
  cluster:device_class(MIG):dra_class("mig", MIG, { weight = 0.5 })
  return cluster:tenant("a", { limits = { h100 = 4, mig = 40, total = 20 } })
end

local function claim(requests, options)
  return bursar.resource_claim("a", requests, options)
end

describe("a ResourceClaim", function()
  it("is charged from its admission to its removal, on the same total as pods", function()
    local cluster = cluster_with():class("t4", GPU)
    local train = claim({ { class = WHOLE, count = 3 }, { class = MIG } }, { name = "train" })
    assert.admitted(cluster:submit(train))
    assert.admitted(cluster:submit(bursar.pod("a", { [GPU] = 13 }, { claims = { "train" } })))
    assert.same({ h100 = 3, mig = 1, total = 19.5 }, cluster:usage("a"))
    assert.refused(cluster:submit(claim({ class = WHOLE })), "budget total of tenant a is 20 and 19.5 is in use")
    assert.admitted(cluster:remove(train):submit(claim({ class = WHOLE })))
  end)

  it("costs its dearest alternative, 32 for All, and nothing with admin access", function()
    local function usage(requests)
      return cluster_with():put(claim(requests)):usage("a")
    end
    local either = { first_available = { { class = WHOLE }, { class = MIG, count = 7 } } }
    assert.same({ h100 = 1, mig = 7, total = 3.5 }, usage(either))
    assert.same({ h100 = 0, mig = 32, total = 16 }, usage({ class = MIG, count = "All" }))
    assert.same({ h100 = 0, mig = 0, total = 0 }, usage({ class = WHOLE, count = "All", admin_access = true }))
  end)

  it("goes to review with its kind and its charge", function()
    local script = [[return { review = function(r)
      local class = r.object.spec.devices.requests[1].exactly.deviceClassName
      return "refuse", table.concat({ r.kind, r.name, r.charge.h100, r.charge.total, class }, " ")
    end }]]
    local cluster = cluster_with({ files = { ["admission.lua"] = script } })
    local verdict = cluster:submit(claim({ class = WHOLE, count = 2 }, { name = "train" }))
    assert.refused(verdict, "ResourceClaim train 2 4 gpu.nvidia.com")
  end)

  it("is free if a scheduler makes it for a pod's extended resource, which the pod pays for", function()
    local cluster = cluster_with({ scheduler_users = { "batch" } }):device_class(WHOLE, { extended_resource = GPU })
    local made = claim({ name = "container-0-request-0", class = WHOLE, count = 4 })
    assert.admitted(cluster:submit(bursar.pod("a", { [GPU] = 4 })))
    assert.refused(cluster:submit(made, { user = "system:kube-scheduler" }), "rename the requests")
    assert.admitted(cluster:submit(made, { user = "batch" }))
    assert.same({ h100 = 4, mig = 0, total = 8 }, cluster:usage("a"))
  end)

  it("is foreseen by a warning on a pod whose template would not fit", function()
    local cluster = cluster_with():template("a", "four", { class = WHOLE, count = 4 })
    cluster:template("a", "one", { class = WHOLE })
    assert.same({}, cluster:submit(bursar.pod("a", {}, { templates = { "four" } })).warnings)
    assert.warned(
      cluster:submit(bursar.pod("a", {}, { templates = { "four", "one" } })),
      "the ResourceClaim from template one would be refused and this pod would stay Pending: "
    )
    assert.equal(0, cluster:usage("a").h100)
  end)

  it("raises an error for a request that is misspelt or has no amount", function()
    assert.error_matches(function()
      claim({ class = WHOLE, cuont = 2 })
    end, "there is no option 'cuont'")
    for _, request in ipairs({ {}, { class = WHOLE, count = 0 }, { class = WHOLE, count = 1.5 } }) do
      assert.error_matches(function()
        claim(request)
      end, "a request needs the name of a DeviceClass")
    end
  end)
end)

describe("the option", function()
  local function misconfigured(options)
    local cluster = bursar.cluster(options):tenant("a")
    if options.dra ~= false then
      cluster:device_class("gpu.example.com")
    end
    cluster:budget("a", { limits = { ["gpu.example.com.deviceclass.resource.k8s.io/devices"] = 1 } })
    for _, condition in ipairs(cluster:status("GPUBudget", "a").conditions) do
      if condition.type == "Misconfigured" then
        return condition.status == "True" and condition.reason
      end
    end
  end

  it("device_class_suffixes says which DeviceClasses are guarded, unless dra is off", function()
    assert.equal("Unguarded", misconfigured({}))
    assert.is_false(misconfigured({ device_class_suffixes = { "example.com" } }))
    assert.equal("Unguarded", misconfigured({ device_class_suffixes = { "example.com" }, dra = false }))
  end)
end)

describe("a pool", function()
  it("has each device in one state, and its available ones are a class's free units", function()
    local cluster = cluster_with():slice("n1", 4):slice("n2", 2):slice("n1", 8, { name = "nic", driver = "nic" })
    cluster:device_class(WHOLE, { selector = "device.driver == 'gpu.nvidia.com'" })
    cluster:put(claim({ class = WHOLE }, { allocated = { { pool = "n1", device = "gpu-0" } } }))
    cluster:taint_rule("repair", { pool = "n1", device = "gpu-3" }, { key = "repair", effect = "NoSchedule" })

    local status = cluster:pools({ limit = 1 })
    local pool = status.pools[1]
    assert.same({ 2, 1, "Complete" }, { status.poolCount, #status.pools, status.conditions[1].type })
    assert.same({ 1, 1, 2 }, { pool.allocatedDevices, pool.unavailableDevices, pool.availableDevices })
    assert.equal(2, cluster:pools({ pool = "n2" }).totals.totalDevices)
    assert.equal(8, cluster:pools({ driver = "nic" }).totals.totalDevices)
    assert.equal(4, cluster:free("h100"))
  end)

  it("raises an error unless it has a list or a number of devices", function()
    for _, devices in ipairs({ "4", 1.5, -1 }) do
      assert.error_matches(function()
        cluster_with():slice("n1", devices)
      end, "a slice needs a list of devices")
    end
  end)

  it("has no counts while a slice is missing", function()
    local pool = cluster_with():slice("n1", 4, { generation = 2, slice_count = 2 }):pools().pools[1]
    assert.same({ 2 }, { pool.generation, pool.totalDevices })
    assert.matches("^PoolIncomplete: ", pool.validationError)
  end)

  it("tells how many partitions of a type still fit", function()
    local half = {
      attributes = { profile = { string = "half" } },
      consumesCounters = { { counterSet = "gpu", counters = { memory = { value = "40Gi" } } } },
    }
    local counters = { { name = "gpu", counters = { memory = { value = "80Gi" } } } }
    local cluster = cluster_with():slice("n1", { half, half, half }, { counters = counters })
    assert.same(
      { { attribute = "gpu.nvidia.com/profile", type = "half", total = 3, allocatable = 2 } },
      cluster:pools({ partition_attribute = "gpu.nvidia.com/profile" }).pools[1].partitionSummary
    )
    assert.equal(2, cluster:free("mig"))
  end)

  it("gives a class no free count if its selector is beyond bursar", function()
    local cluster = cluster_with():slice("n1", 4):device_class(WHOLE, { selector = "true || false" })
    assert.is_nil(cluster:free("h100"))
  end)
end)
