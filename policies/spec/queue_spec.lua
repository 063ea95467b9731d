local bursar = require("bursar")

local function lab(options)
  local cluster = bursar.cluster(options):class("h100", "nvidia.com/gpu")
  cluster:budget("lab", { limits = { h100 = 4 }, when_full = "Wait" })
  return cluster:tenant("vision", { parent = "lab" }):tenant("speech", { parent = "lab" })
end

local function pod(name, gpus, options, namespace)
  options = options or {}
  options.name = name
  return bursar.pod(namespace or "vision", { ["nvidia.com/gpu"] = gpus }, options)
end

local function waiting(cluster, namespace)
  local names = {}
  for i, job in ipairs(cluster:queue(namespace)) do
    names[i] = job.name
  end
  return names
end

describe("the queue", function()
  it("releases a pod that fits, and keeps one that does not until there is room", function()
    local cluster = lab()
    assert.is_not.waiting(cluster:submit(pod("a", 3)))
    local verdict = cluster:submit(pod("b", 2))
    assert.admitted(verdict)
    assert.same({}, verdict.warnings)
    assert.waiting(verdict, "the pod waits for 2 of h100: budget h100 of tenant lab is 4 and 3 is in use.")
    local job = cluster:at("2027-03-01T12:01:30Z"):queue()[1]
    job.message = nil
    assert.same({
      namespace = "vision",
      name = "b",
      pods = 1,
      key = "h100",
      requested = 2,
      position = 1,
      waitedSeconds = 90,
      reason = "OverBudget",
    }, job)
    assert.same({}, cluster:remove(pod("a", 3)):queue())
    assert.same({ h100 = 2 }, cluster:usage("lab"))
  end)

  it("charges a gang whole from its first pod, and starts none of one that does not fit", function()
    local cluster = lab()
    local first, second = { gang = { name = "first", size = 3 } }, { gang = { name = "second", size = 2 } }
    assert.is_not.waiting(cluster:submit(pod("first-0", 1, first)))
    assert.same({ h100 = 3 }, cluster:usage("lab"))
    assert.waiting(cluster:submit(pod("second-0", 1, second)), "gang second, of 2 pods, waits for 2 of h100")
    assert.waiting(cluster:submit(pod("second-1", 1, second)), "gang second")
    assert.is_not.waiting(cluster:submit(pod("first-1", 1, first)))
    assert.same({ "second" }, waiting(cluster))
    cluster:remove(pod("first-0", 1)):remove(pod("first-1", 1))
    assert.same({}, waiting(cluster))
    assert.same({ h100 = 2 }, cluster:usage("lab"))
  end)

  it("gives up the room that a gang has not filled after five minutes", function()
    local cluster = lab()
    cluster:submit(pod("g-0", 1, { gang = { name = "g", size = 4 } }))
    assert.same({ h100 = 4 }, cluster:at("2027-03-01T12:04:59Z"):usage("lab"))
    assert.same({ h100 = 1 }, cluster:at("2027-03-01T12:05:01Z"):usage("lab"))
  end)

  it("puts the tenant with less use first, and priority first only within a namespace", function()
    local cluster = lab()
    cluster:submit(pod("runs", 4))
    cluster:submit(pod("old", 1))
    cluster:submit(pod("urgent", 1, { priority = 10 }))
    cluster:submit(pod("other", 1, nil, "speech"))
    assert.same({ "other", "urgent", "old" }, waiting(cluster))
    assert.same({ "urgent", "old" }, waiting(cluster, "vision"))
  end)

  it("orders a namespace's jobs by the priority of queue.lua", function()
    local cluster = lab({ files = { ["queue.lua"] = "return { priority = function(j) return -j.charge.h100 end }" } })
    cluster:submit(pod("runs", 4))
    cluster:submit(pod("large", 3))
    cluster:submit(pod("small", 1))
    assert.same({ "small", "large" }, waiting(cluster))
  end)

  it("lets small jobs pass a large one for a day, and then keeps its room", function()
    local cluster = lab()
    cluster:submit(pod("runs", 1))
    cluster:submit(pod("large", 4))
    assert.is_not.waiting(cluster:at("2027-03-02T11:59:59Z"):submit(pod("early", 1, nil, "speech")))
    assert.waiting(cluster:at("2027-03-02T12:00:00Z"):submit(pod("late", 1, nil, "speech")), "kept for a job")
  end)

  it("lets a job use kept room if its time limit ends before the rest is free", function()
    local cluster = lab():at("2027-03-01T12:00:00Z")
    cluster:tenant("vision", { parent = "lab", max_runtime = "26h" })
    cluster:submit(pod("runs", 1, { node = "n1" }))
    cluster:submit(pod("large", 4))
    cluster:at("2027-03-02T12:00:00Z"):tenant("speech", { parent = "lab", max_runtime = "2h1s" })
    assert.waiting(cluster:submit(pod("long", 1, nil, "speech")), "kept for a job")
    local short = pod("short", 1, nil, "speech")
    short.spec.activeDeadlineSeconds = 2 * 3600
    assert.is_not.waiting(cluster:submit(short))
    assert.same({ h100 = 2 }, cluster:usage("lab"))
  end)

  it("still asks admission.lua, and refuses a pod that names its node", function()
    local cluster = lab({ files = { ["admission.lua"] = 'return { review = function() return "refuse", "no" end }' } })
    assert.refused(cluster:submit(pod("a", 5)), "no")
    assert.refused(lab():submit(pod("b", 5, { node = "n1" })), "exceeded quota")
  end)

  it("releases what waits for a raised limit", function()
    local cluster = lab()
    local verdict = cluster:submit(pod("large", 6))
    assert.warned(verdict, "It cannot start unless that limit is raised.")
    assert.equal("TooLarge", verdict.waiting.reason)
    assert.same({ h100 = 6 }, cluster:budget("lab", { limits = { h100 = 6 }, when_full = "Wait" }):usage("lab"))
  end)
end)

describe("a module of the policy's own that is named", function()
  for _, name in ipairs({ "queue", "queues", "workloads" }) do
    for where, admission in pairs({
      ["at the top"] = "local m = require('NAME') return { review = function() return 'refuse', m.push() end }",
      ["in a function"] = "return { review = function() return 'refuse', require 'NAME'.push() end }",
    }) do
      it(("%s.lua loads if it is required %s, and bursar calls none of it"):format(name, where), function()
        local module = "return { push = function() return 'pushed' end, share = function() error('called') end }"
        local cluster = lab({ files = { [name .. ".lua"] = module, ["admission.lua"] = admission:gsub("NAME", name) } })
        assert.refused(cluster:submit(pod("a", 1)), "pushed")
      end)
    end
  end

  it("queue.lua is bursar's if only a comment requires it", function()
    local files =
      { ["queue.lua"] = "return { push = function() end }", ["taints.lua"] = "return {} -- require('queue')" }
    assert.matches("has 'push', which bursar never calls", select(2, pcall(lab, { files = files })))
  end)
end)
