-- kube-scheduler is the judge of the numbers in a pool's status. SEED=N gives other random pools.
local api = require("support.api")
local cluster = require("support.cluster")
local dra = require("support.dra")
local eventually = require("support.eventually")
local objects = require("support.objects")
local pools = require("support.pools")
local tablex = require("pl.tablex")

local SEED = assert(math.tointeger(tonumber(os.getenv("SEED") or "1")), "SEED must be a whole number")
local CLASS = "any.example.com"

-- Not math.random, which also makes names, and must not repeat them.
local function generator(seed)
  local state = seed % 2147483646 + 1
  return function(least, most)
    state = state * 48271 % 2147483647
    return least + state % (most - least + 1)
  end
end

-- A layout is a pool without a name: { slices = { { devices, counters } }, held = what pools.hold takes }.

local function with_memory_slices(amounts, first, count)
  for i = first, first + count - 1 do
    amounts["memory-slice-" .. i] = 1
  end
  return amounts
end

-- An A100 of 40 GB has 7 compute slices of 14 multiprocessors, and 8 memory slices. A profile may start only at some.
local function a100()
  local profiles = {
    { name = "1g.5gb", compute = 1, memory = 1, starts = { 0, 1, 2, 3, 4, 5, 6 } },
    { name = "2g.10gb", compute = 2, memory = 2, starts = { 0, 2, 4 } },
    { name = "3g.20gb", compute = 3, memory = 4, starts = { 0, 4 } },
    { name = "4g.20gb", compute = 4, memory = 4, starts = { 0 } },
    { name = "7g.40gb", compute = 7, memory = 8, starts = { 0 } },
  }
  local whole = with_memory_slices({ multiprocessors = 98 }, 0, 8)
  local devices = { pools.partition("gpu-0", nil, "gpu-0", whole) }
  for _, profile in ipairs(profiles) do
    for _, start in ipairs(profile.starts) do
      local cost = with_memory_slices({ multiprocessors = 14 * profile.compute }, start, profile.memory)
      table.insert(devices, pools.partition(("mig-%dg-%d"):format(profile.compute, start), profile.name, "gpu-0", cost))
    end
  end
  return { slices = { { devices = devices, counters = { pools.counter_set("gpu-0", whole) } } }, held = {} }
end

local function taint_some(random, devices)
  for _, device in ipairs(devices) do
    local effect = ({ "NoSchedule", "NoExecute" })[random(1, 12)]
    device.taints = dra.TAINTS and effect and { dra.taint("example.com/faulty", effect) } or nil
  end
  return devices
end

-- When the scheduler of 1.34 passes over a tainted partition, it does not give its counters back for the rest of that
-- search, and so misses later partitions that fit. With the tainted ones last, the fault cannot show.
local function tainted_last(devices, drained)
  local clean, tainted = {}, {}
  for _, device in ipairs(devices) do
    table.insert((device.taints or tablex.find(drained, device.name)) and tainted or clean, device)
  end
  return tablex.insertvalues(clean, tainted)
end

-- Unlike an A100's, these partitions overlap others of their profile and are shuffled, so the order of packing matters.
local function random_partitions(random, drained)
  local layout = { slices = {}, held = {} }
  for gpu = 0, random(0, 1) do
    local set, devices = "gpu-" .. gpu, {}
    for width = 1, 3 do
      for start = 0, 6 - width do
        local cost = with_memory_slices({ memory = 1536 * width .. "Mi" }, start, width)
        local device = pools.partition(("%s-%dg-%d"):format(set, width, start), width .. "g", set, cost)
        table.insert(devices, random(1, #devices + 1), device)
      end
    end
    local whole = with_memory_slices({ memory = random(6, 9) .. "Gi" }, 0, 6)
    devices = tainted_last(taint_some(random, devices), drained)
    table.insert(layout.slices, { devices = devices, counters = { pools.counter_set(set, whole) } })
    layout.held[#layout.held + 1] = random(1, 3) > 1 and devices[random(1, #devices)].name or nil
  end
  return layout
end

-- The scheduler of 1.34 also refuses a share that the first device of the slice has no room for, whichever device it is
-- trying. So each device has a slice of its own.
local function random_shares(random)
  local layout = { slices = {}, held = {} }
  for i = 0, random(3, 5) do
    local device = pools.shareable("gpu-" .. i, { memory = "16Gi", cores = 4 })
    for _ = 1, random(-1, 2) do
      table.insert(layout.held, pools.share(device.name, { memory = 4 * random(1, 2) .. "Gi", cores = random(1, 2) }))
    end
    table.insert(layout.slices, { devices = taint_some(random, { device }) })
  end
  return layout
end

local function random_wholes(random)
  local devices = taint_some(random, dra.devices(random(4, 8)))
  return { slices = { { devices = devices } }, held = { devices[random(1, #devices)].name } }
end

-- A question pairs a number in a pool's status with a request, which may depend on the devices that earlier ones got.

local function partitions_of(profile)
  return {
    number = function(pool)
      for _, group in ipairs(pool.partitionSummary) do
        if group.type == profile then
          return group.allocatable
        end
      end
    end,
    request = function()
      local test = ("device.attributes['%s'].?profile.orValue('') == '%s'"):format(dra.DRIVER, profile)
      return { selectors = dra.selectors(test) }
    end,
  }
end

local AVAILABLE = {
  number = function(pool)
    return pool.availableDevices
  end,
  request = function() end,
}

local function share_of_another(amounts)
  return function(taken)
    local test = ("!(device.attributes['%s'].name in ['%s'])"):format(dra.DRIVER, table.concat(taken, "', '"))
    return { selectors = dra.selectors(test), capacity = { requests = amounts } }
  end
end

local FULLY_AVAILABLE = {
  number = function(pool)
    return pool.shareableSummary.fullyAvailableDevices
  end,
  request = share_of_another({ memory = "16Gi", cores = 4 }),
}

local WITH_ROOM = {
  number = function(pool)
    return pool.shareableSummary.fullyAvailableDevices + pool.shareableSummary.partiallyAvailableDevices
  end,
  request = share_of_another({ memory = "1Gi", cores = 1 }),
}

local function add_all(manifests)
  local responses = api.burst(#manifests, function(i)
    return manifests[i]
  end, 8)()
  for _, response in ipairs(responses) do
    assert.admitted(response)
  end
end

local function by_name(list)
  local found = {}
  for _, object in ipairs(list) do
    found[object.metadata.name] = object
  end
  return found
end

-- The numbers of one pool are alternatives, so each trial has a copy of its layout, on a node of its own.
local function publish(trials)
  local manifests = { dra.device_class(CLASS) }
  for _, trial in ipairs(trials) do
    table.insert(manifests, objects.node(trial.pool, {}, { pool = trial.pool }))
    for _, slice in ipairs(trial.layout.slices) do
      local spec = { sharedCounters = slice.counters, resourceSliceCount = #trial.layout.slices }
      table.insert(manifests, dra.slice(trial.pool, slice.devices, spec))
    end
  end
  add_all(manifests)
  for _, trial in ipairs(trials) do
    if trial.layout.held[1] then
      pools.hold(trial.pool, trial.layout.held)
    end
  end
end

local function verdict(pod)
  return pod.spec.nodeName and "placed" or api.condition(pod, "PodScheduled").reason
end

-- Gives each trial its nth pod, which must be placed if and only if the status promised that many.
local function play_round(namespace, trials, n)
  local claims, pods = {}, {}
  for i, trial in ipairs(trials) do
    local name = trial.pool .. "-" .. n
    claims[i] = dra.claim(namespace, dra.request(CLASS, 1, trial.question.request(trial.taken)), name)
    local spec = { name = name, schedulerName = "default-scheduler", nodeSelector = { pool = trial.pool } }
    pods[i] = dra.pod(namespace, { claims[i] }, spec)
  end
  add_all(claims)
  add_all(pods)
  eventually(function()
    local stored = by_name(api.list("Pod", namespace))
    for _, trial in ipairs(trials) do
      local what = ("pod %d of %s, which has room for %d"):format(n, trial.pool, trial.promised)
      assert.equal(n <= trial.promised and "placed" or "Unschedulable", verdict(stored[trial.pool .. "-" .. n]), what)
    end
  end, 30)
  local stored = by_name(dra.list("ResourceClaim", namespace))
  for _, trial in ipairs(trials) do
    local allocation = stored[trial.pool .. "-" .. n].status.allocation
    trial.taken[n] = allocation and allocation.devices.results[1].device
  end
end

-- Takes a list of { pool, layout, question }. Returns the numbers by pool, once the scheduler has borne them out.
local function judge(trials)
  publish(trials)
  local reported = pools.by_name(pools.ask({ defaultPartitionTypeAttribute = pools.PROFILE }))
  local namespace, numbers = cluster.namespace("judge"), {}
  for _, trial in ipairs(trials) do
    assert.is_nil(reported[trial.pool].validationError)
    trial.promised, trial.taken = trial.question.number(reported[trial.pool]), {}
    numbers[trial.pool] = trial.promised
  end

  local playing, n = trials, 1
  while playing[1] do
    play_round(namespace, playing, n)
    playing = tablex.filter(playing, function(trial)
      return trial.promised >= n
    end)
    n = n + 1
  end

  -- The scheduler tries a refused pod again if it had not yet seen the pool.
  local pods = by_name(api.list("Pod", namespace))
  for _, trial in ipairs(trials) do
    assert.equal("Unschedulable", verdict(pods[trial.pool .. "-" .. trial.promised + 1]), trial.pool)
  end
  return numbers
end

describe("the scheduler places exactly what a pool's status promises", function()
  after_each(dra.reset)

  if dra.PARTITIONS then
    it("on a free A100", function()
      local trials = {}
      for i, profile in ipairs({ "1g.5gb", "2g.10gb", "3g.20gb", "4g.20gb", "7g.40gb" }) do
        trials[i] = { pool = profile, layout = a100(), question = partitions_of(profile) }
      end
      assert.same({ ["1g.5gb"] = 7, ["2g.10gb"] = 3, ["3g.20gb"] = 2, ["4g.20gb"] = 1, ["7g.40gb"] = 1 }, judge(trials))
    end)
  end

  if dra.SHARES then
    it("on shareable devices that a request policy, a whole allocation or a neighbour leaves no room on", function()
      local function one_device(policy, held)
        local device = pools.shareable("gpu-0", { memory = "16Gi", cores = 4 })
        device.capacity.memory.requestPolicy = policy
        held = held and pools.share("gpu-0", { memory = held, cores = 1 }) or "gpu-0"
        return { slices = { { devices = { device } } }, held = { held } }
      end
      local range = { default = "6Gi", validRange = { min = "6Gi" } }
      local values = { default = "6Gi", validValues = { "6Gi", "10Gi", "12Gi" } }

      local function beside_a_half(counter)
        local shared = pools.shareable("gpu-0", { memory = "16Gi", cores = 4 })
        shared.consumesCounters = pools.partition("gpu-0", nil, "gpu", { memory = "16Gi" }).consumesCounters
        local half = pools.partition("half", "half", "gpu", { memory = "8Gi" })
        half.attributes.name = { string = "half" }
        local counters = { pools.counter_set("gpu", { memory = counter }) }
        return { slices = { { devices = { shared, half }, counters = counters } }, held = { "half" } }
      end

      assert.same(
        { min = 1, ["under-min"] = 0, valid = 1, ["under-valid"] = 0, whole = 0, beside = 1, crowded = 0 },
        judge({
          { pool = "min", layout = one_device(range, "10Gi"), question = WITH_ROOM },
          { pool = "under-min", layout = one_device(range, "11Gi"), question = WITH_ROOM },
          { pool = "valid", layout = one_device(values, "10Gi"), question = WITH_ROOM },
          { pool = "under-valid", layout = one_device(values, "12Gi"), question = WITH_ROOM },
          { pool = "whole", layout = one_device(), question = WITH_ROOM },
          { pool = "beside", layout = beside_a_half("24Gi"), question = FULLY_AVAILABLE },
          { pool = "crowded", layout = beside_a_half("16Gi"), question = FULLY_AVAILABLE },
        })
      )
    end)
  end

  it(("on random pools with partitions, shares and taints (SEED=%d)"):format(SEED), function()
    local random, trials = generator(SEED), {}
    local drained = { "gpu-" .. random(0, 3), "gpu-0-1g-" .. random(0, 5), "gpu-0-2g-" .. random(0, 4) }
    local function try(stem, layout, questions)
      for name, question in pairs(questions) do
        table.insert(trials, { pool = stem .. "-" .. name, layout = layout, question = question })
      end
    end
    local profiles = { ["1g"] = partitions_of("1g"), ["2g"] = partitions_of("2g"), ["3g"] = partitions_of("3g") }
    for i = 1, 3 do
      if dra.PARTITIONS then
        try("mig" .. i, random_partitions(random, drained), profiles)
      end
      if dra.SHARES then
        try("shared" .. i, random_shares(random), { fully = FULLY_AVAILABLE, room = WITH_ROOM })
      end
    end
    try("whole", random_wholes(random), { available = AVAILABLE })
    for _, device in ipairs(dra.TAINTS and drained or {}) do
      api.add(dra.taint_rule({ driver = dra.DRIVER, device = device }, dra.taint("example.com/drained")))
    end
    judge(trials)
  end)
end)
