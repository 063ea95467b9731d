-- Borrowers that hold on to their GPUs, under short times.
local api = require("support.api")
local cluster = require("support.cluster")
local eventually = require("support.eventually")
local http = require("support.http")
local lending = require("support.lending")
local queue = require("support.queue")
local replicas = require("support.replicas")
local shell = require("support.shell")

local DEADLINE, MIN_RUNTIME = 2, 2

local function restart_with(flags)
  replicas.stop()
  for _, i in ipairs(replicas.ALL) do
    replicas.override(i, flags)
  end
  replicas.start()
end

local function unix_time(stamp)
  return tonumber(shell.run({ "date", "--date", stamp, "+%s" }))
end

describe("a borrower", function()
  setup(function()
    restart_with({ ("--eviction-deadline=%ds"):format(DEADLINE), ("--min-runtime=%ds"):format(MIN_RUNTIME) })
  end)
  teardown(function()
    restart_with({})
  end)
  before_each(function()
    cluster.class("h100")
  end)
  after_each(cluster.reset)

  it("has its minRuntime, and then goes at the deadline despite a disruption budget", function()
    local vision, speech = lending.siblings(1, 1, 0)
    local spec = { labels = { app = "db" }, terminationGracePeriodSeconds = 900 }
    local borrower = lending.run(speech, "db", 1, "n1", spec)
    lending.protect(speech, "db")
    cluster.pod(vision, 1, { name = "owner" })
    lending.await_evicted(speech, { "db" })
    local stored = api.get(borrower)
    local disruption = api.condition(stored, "DisruptionTarget")
    assert.equal("EvictionDeadline", disruption.reason)
    local ran = unix_time(disruption.lastTransitionTime) - unix_time(borrower.metadata.creationTimestamp)
    assert(ran >= MIN_RUNTIME + DEADLINE, ("it ran for %d s"):format(ran))
    assert(stored.metadata.deletionGracePeriodSeconds <= DEADLINE, "it has kept its long grace period")
    cluster.await_reason(borrower, "Evicted")
    http.send(api.deletion(borrower, 0))
    queue.await_released(vision, { "owner" })
  end)

  it("cannot escape by changing all the time", function()
    local vision, speech = lending.siblings(2, 2, 0)
    local running = lending.run(speech, "running", 1, "n1", { terminationGracePeriodSeconds = 0 })
    local borrowers = { running, cluster.pod(speech, 1) }
    queue.await_released(speech, 2)
    local configs = {}
    for i = 1, 200 do
      local patch = { metadata = { annotations = { step = tostring(i) } } }
      configs[i] = http.config(api.patching(borrowers[i % 2 + 1], patch))
    end
    local going, config = shell.scratch(""), shell.scratch(table.concat(configs, "next\n"))
    local loop = 'while [ -e "$0" ]; do curl -q -s -Z --parallel-max 4 -K "$1" >/dev/null; done'
    local wait = shell.start({ "sh", "-c", loop, going, config })
    finally(function()
      os.remove(going)
      wait()
    end)
    eventually(function()
      assert.truthy(api.get(running).metadata.annotations.step)
    end)
    cluster.pod(vision, 2, { name = "owner" })
    queue.await_released(vision, { "owner" })
  end)

  it("cannot be made firm once it is being evicted", function()
    local _, speech = lending.siblings(2, 0, 2)
    local alice, firm = cluster.user(speech), { metadata = { labels = { [lending.LABEL] = "false" } } }
    local marked, terminating = lending.run(speech, "marked", 1, "n1"), lending.run(speech, "terminating", 1, "n1")
    local now = os.date("!%Y-%m-%dT%H:%M:%SZ") -- Kubernetes clears a condition that is old.
    local disruption = { type = "DisruptionTarget", status = "True", lastTransitionTime = now }
    api.set_status(marked, { conditions = { disruption } })
    api.delete(terminating, 30)
    assert.refused(alice.patch(marked, firm), "the pod is being evicted or deleted")
    assert.refused(alice.patch(terminating, firm), "the pod is being evicted or deleted")
  end)

  it("does not stay young by replacing the members of its gang", function()
    local vision, speech = lending.siblings(2, 2, 0)
    local members = {}
    local function add_member()
      local member = api.add(queue.member(speech, 1, "g", 2, { terminationGracePeriodSeconds = 0 }))
      table.insert(members, member)
      eventually(function()
        return #queue.released(vision) == 1 or api.bind(member, "n1") -- Which fails while it is gated.
      end)
    end
    add_member()
    add_member()
    cluster.pod(vision, 2, { name = "owner" })
    eventually(function()
      http.send(api.deletion(table.remove(members, 1)))
      add_member()
      assert.same({ "owner" }, queue.released(vision))
    end)
  end)
end)
