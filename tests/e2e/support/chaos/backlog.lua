-- Far more work than a limit allows, from real controllers and through the real scheduler, while leaders are killed.
-- This plays the kubelet, and ends a workload only once all its pods have a node, so one that starts in part stays.
-- It counts GPUs from a watch of the pods, and reads nothing that bursar reports. SEED=N gives another run.
local api = require("support.api")
local assert = require("luassert")
local cluster = require("support.cluster")
local controllers = require("support.controllers")
local dra = require("support.dra")
local eventually = require("support.eventually")
local http = require("support.http")
local json = require("support.json")
local objects = require("support.objects")
local program = require("support.chaos.program")
local queue = require("support.queue")
local replicas = require("support.replicas")
local shell = require("support.shell")
local system = require("system")

local backlog = {}

local watch, record, tenants

local SEED = assert(math.tointeger(tonumber(os.getenv("SEED") or "1")), "SEED must be a whole number")

-- One round is 40 pods of one GPU each.
local ROUND = {
  { kind = "Job", pods = 8, gang = true },
  { kind = "Deployment", pods = 4 },
  { kind = "Job", pods = 6, gang = true },
  { kind = "Job", pods = 3, dra = true },
  { kind = "StatefulSet", pods = 4 },
  { kind = "Job", pods = 4, gang = true, dra = true },
  { kind = "Job", pods = 1, refusing = true },
  { kind = "Job", pods = 5, gang = true },
  { kind = "Job", pods = 4 },
  { kind = "Job", pods = 1, refusing = true },
}

-- Returns the tenants that wait, and the one that does not.
local function furnish(limit)
  api.add(dra.device_class(dra.DRIVER))
  for _, node in ipairs({ "n1", "n2" }) do
    queue.node(node, limit) -- So only the budget holds anything back.
    api.add(dra.slice(node, limit))
  end
  cluster.class("h100")
  cluster.class("l40s", { source = { dra = { deviceClassName = dra.DRIVER } } })
  local lab, waiting = cluster.budget(objects.unique("lab"), { total = limit }, queue.WAIT).metadata.name, {}
  for i = 1, 3 do
    waiting[i] = cluster.tenant("waits", nil, { parent = lab })
    api.add(dra.template(waiting[i], dra.request(dra.DRIVER), "one"))
  end
  replicas.await_cached("resourceclaimtemplates", #waiting)
  return waiting, cluster.tenant("refuses", nil, { parent = lab, whenFull = "Refuse" })
end

local function manifest(shape, namespace)
  local object = controllers.workload(shape.kind, namespace, shape.dra and {} or 1, shape.pods)
  local spec = object.spec.template.spec
  spec.schedulerName = "default-scheduler"
  spec.resourceClaims = shape.dra and { { name = "gpu", resourceClaimTemplateName = "one" } } or nil
  return shape.gang and queue.gang(object) or object
end

-- The GPUs of the pods that are past the gate; and the same with each gang that has begun counted whole.
local function use(works)
  local used, promised = 0, 0
  for _, work in pairs(works) do
    local running = 0
    for _, pod in pairs(work.pods) do
      running = running + ((pod.gated or pod.ended) and 0 or 1)
    end
    used = used + running
    promised = promised + (work.shape.gang and running > 0 and not work.ending and work.shape.pods or running)
  end
  return used, promised
end

local function is_whole(work)
  local bound = 0
  for _, pod in pairs(work.pods) do
    bound = bound + (pod.bound and 1 or 0)
  end
  return bound == work.shape.pods
end

local function add_ending(work, requests)
  if work.shape.kind ~= "Job" then
    return table.insert(requests, api.deletion(work.object))
  end
  for _, pod in pairs(work.pods) do
    local request = api.patching(api.object("Pod", pod.namespace, pod.name), { status = { phase = "Succeeded" } })
    request.url = request.url .. "/status"
    table.insert(requests, request)
  end
end

-- The other replica need not wait for the Lease to run out, so it takes over while the last writes are under way.
local function kill_leader()
  replicas.kill(replicas.leader())
  api.patch(api.object("Lease", "bursar-system", "bursar"), { spec = { holderIdentity = "" } })
  replicas.start()
end

-- `size` has the `limit`, the `rounds` of 40 pods, the `kills`, and the `seconds` in which all must have run.
function backlog.assert_runs(size)
  math.randomseed(SEED)
  local waiting, refusing = furnish(size.limit)
  local path, works, list = shell.scratch(""), {}, {}
  watch = program.start("pod_watch", api.get(api.object("Pod", refusing)).metadata.resourceVersion, path)
  record, tenants = assert(io.open(path)), { refusing, table.unpack(waiting) }
  for i = 1, size.rounds * #ROUND do
    local shape = ROUND[(i - 1) % #ROUND + 1]
    list[i] = manifest(shape, shape.refusing and refusing or waiting[math.random(#waiting)])
    works[list[i].metadata.name] = { shape = shape, object = list[i], pods = {} }
  end
  local kills, part = {}, math.floor(#list / (size.kills + 1)) -- By how many workloads have run.
  for i = 1, size.kills do
    kills[i] = (i - 1) * part + math.random(part)
  end
  local began, ran, peak, rest = system.monotime(), 0, 0, ""
  local created = api.burst(#list, function(i)
    return list[i]
  end, 4)()
  assert.same({ [201] = #list }, http.tally(created))

  local function take(pod, requests)
    assert(pod.type ~= "ERROR", "the watch broke")
    local work = works[pod.owner]
    if not work then
      return
    end
    assert(pod.type ~= "ADDED" or pod.gated or work.shape.refusing, pod.name .. " has no gate")
    work.pods[pod.uid], work.ending = pod, work.ending or pod.ended
    local used, promised = use(works)
    assert(used <= size.limit, used .. " GPUs are in use")
    assert(promised <= size.limit, ("a gang has started in part: %d GPUs are needed"):format(promised))
    peak = math.max(peak, used)
    if pod.deleted and not pod.ended then
      table.insert(requests, api.deletion(api.object("Pod", pod.namespace, pod.name), 0))
    end
  end

  -- Nothing ends until the limit has been felt.
  local function turn()
    local requests = {}
    rest = (rest .. record:read("a")):gsub("(.-)\n", function(line)
      take(json.decode(line), requests)
      return ""
    end)
    for _, work in pairs(peak == size.limit and works or {}) do
      if not work.has_run and is_whole(work) then
        work.has_run, ran = true, ran + 1
        add_ending(work, requests)
      end
    end
    local wait = http.start(requests, 8)
    if kills[1] and ran >= kills[1] then
      table.remove(kills, 1)
      kill_leader()
    end
    -- A deletion may have met the replica that was killed.
    for i, response in ipairs(wait()) do
      if not response.ok and response.code ~= 404 then
        eventually(function()
          assert.admitted(http.send(requests[i]))
        end)
      end
    end
  end

  while ran < #list or use(works) > 0 do
    assert(
      system.monotime() - began < size.seconds,
      ("%d of %d workloads have run, with a peak of %d"):format(ran, #list, peak)
    )
    turn()
    system.sleep(0.1)
  end
  assert.same({}, kills)
  print(("# %d pods ran in %.0f s"):format(size.rounds * 40, system.monotime() - began))
end

function backlog.reset()
  if watch then
    watch.stop()
    record:close()
  end
  for _, namespace in ipairs(tenants or {}) do
    controllers.delete_all(namespace)
  end
  dra.reset()
end

return backlog
