-- What the specs of chaos/ share: the proxy, the load, and what it means to have healed.
local api = require("support.api")
local assert = require("luassert")
local busted = require("busted")
local cluster = require("support.cluster")
local eventually = require("support.eventually")
local load = require("support.chaos.load")
local network = require("support.chaos.network")
local objects = require("support.objects")
local replicas = require("support.replicas")
local shell = require("support.shell")
local system = require("system")
local tokens = require("support.chaos.tokens")

local scene = { now = system.monotime }

-- A watch's watchdog takes up to 65 s, and a hold whose pod never came 45 s.
local HEALING_SECONDS = 65 + 45 + eventually.SLACK
local CALM_SECONDS = 3

local log_lengths = {}

-- What a replica has logged since the test began.
function scene.log(i)
  return replicas.log(i):sub(log_lengths[i] + 1)
end

function scene.await_log(i, text, seconds)
  eventually(function()
    assert(scene.log(i):find(text, 1, true), ("replica %d has not logged %q"):format(i, text))
  end, seconds)
end

-- Tells last_spec.lua that a 403 in the logs is the fault's doing, and no right that the chart lacks.
function scene.expect_forbidden()
  assert(os.rename(shell.scratch(""), shell.sandbox .. "/scratch/forbidden"))
end

-- The creates since the test began that got no verdict on the budget.
function scene.failures()
  return load.since(scene.began, "failed")
end

function scene.await_failure(text)
  eventually(function()
    for _, failure in ipairs(scene.failures()) do
      if failure.text:find(text, 1, true) then
        return
      end
    end
    error(("no create has failed with %q"):format(text))
  end)
end

-- Waits until the load has filled the budget again.
function scene.await_churn(seconds)
  local since = scene.now()
  eventually(function()
    assert(load.peak(since, "rose") >= load.LIMIT, "the budget is not filled")
  end, seconds)
end

-- Lets a fault last. Its length is the fault, so this is the one wait that is for no condition.
function scene.last_until(time)
  system.sleep(math.max(0, time - scene.now()))
end

local function assert_within_budget()
  assert.equal(load.LIMIT, load.peak(0, "rose"), "the most pods that the watch saw")
  assert.is_true(load.peak(0, "listed") <= load.LIMIT, "a list had more pods than the budget allows")
end

local function all_ready()
  for _, i in ipairs(replicas.ALL) do
    if not replicas.probe(i, "/readyz").ok then
      return false
    end
  end
  return true
end

-- A new generation of an idle budget is observed only if there is a leader, whose cache and writes work.
local function statuses_written(probe)
  if not probe.generation then
    local response = api.try_patch(probe.budget, { spec = { limits = { [objects.GPU] = math.random(1000000000) } } })
    probe.generation = response.ok and response.body.metadata.generation or nil
  end
  local response = api.try_get(probe.budget)
  local observed = response.ok and api.condition(response.body, "Ready").observedGeneration
  return observed and observed == probe.generation
end

-- The first verdict after the last failure, and the first time after that that the load filled the budget.
local function recovery(since)
  local failures = load.since(since, "failed")
  local calm_since = #failures > 0 and failures[#failures].time or since
  local verdict = assert(load.since(calm_since, "judged")[1], "creates get no verdict")
  assert(scene.now() - calm_since >= CALM_SECONDS, "creates still fail: " .. (failures[#failures] or verdict).text)
  assert(load.peak(scene.now() - CALM_SECONDS, "rose") >= load.LIMIT, "part of the budget cannot be used")
  for _, rise in ipairs(load.since(calm_since, "rose")) do
    if rise.number >= load.LIMIT then
      return verdict.time, rise.time
    end
  end
end

-- Waits until all is well, and prints how long after the fault's end (default: now) each part of that was so.
function scene.await_healing(fault, ended)
  ended = ended or scene.now()
  local probe, ready, written = { budget = objects.budget(scene.idle) }, nil, nil
  local judged, filled
  eventually(function()
    ready = all_ready() and (ready or scene.now()) or nil
    written = written or statuses_written(probe) and scene.now()
    assert(ready, "a replica is not ready")
    assert(written, "no status is written")
    judged, filled = recovery(ended)
  end, HEALING_SECONDS)
  assert_within_budget()
  local times = "verdicts after %.1f s, all ready %.1f s, statuses %.1f s, whole budget %.1f s"
  times = times:format(judged - ended, ready - ended, written - ended, filled - ended)
  local failed, verdicts = #scene.failures(), #load.since(scene.began, "judged")
  print(("# %s: %s; %d of %d creates failed"):format(fault, times, failed, failed + verdicts))
end

-- Every test begins with both replicas taking part of the load.
local function begin()
  for _, i in ipairs(replicas.ALL) do
    network.mend(i)
  end
  replicas.start()
  for _, i in ipairs(replicas.ALL) do
    network.await_serves(i, true, HEALING_SECONDS)
  end
  eventually(function()
    network.redeal()
    local before = { replicas.pod_reviews(1), replicas.pod_reviews(2) }
    eventually(function()
      assert(replicas.pod_reviews(1) > before[1] + 4 and replicas.pod_reviews(2) > before[2] + 4, "a replica is idle")
    end, 5)
  end)
  scene.await_churn(HEALING_SECONDS)
  scene.began = scene.now()
  for _, i in ipairs(replicas.ALL) do
    log_lengths[i] = #replicas.log(i)
  end
end

-- Call it in a `describe`. The load runs through all of its tests, in the namespace `scene.tenant`.
function scene.under_load()
  busted.setup(function()
    tokens.rotate()
    cluster.class("h100")
    scene.tenant, scene.idle = cluster.tenant("tight", { h100 = load.LIMIT }), cluster.tenant("idle", { h100 = 1 })
    network.start(tokens.FILE)
    load.start(scene.tenant)
  end)
  busted.before_each(begin)
  busted.teardown(function()
    load.stop()
    network.stop()
  end)
end

return scene
