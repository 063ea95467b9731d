local api = require("support.api")
local cluster = require("support.cluster")
local eventually = require("support.eventually")
local http = require("support.http")
local objects = require("support.objects")
local queue = require("support.queue")
local replicas = require("support.replicas")
local shell = require("support.shell")

describe("audit on a live cluster", function()
  after_each(cluster.reset)

  it("adds up what both replicas let through, across a restart, and leaves out dry runs", function()
    finally(queue.restore_gate)
    queue.skip_gate()
    cluster.class("h100")
    local vision = cluster.tenant("vision", { h100 = 2 }, { enforcement = "Audit" })
    local function assert_counts(counts)
      local row = ("\n%s,h100,OverBudget,%s,%s,"):format(vision, vision, counts)
      assert.matches(row, (shell.bursar("audit", vision, "-o", "csv")), 1, true)
    end
    cluster.pod(vision, 2)

    local before, requests = { replicas.pod_reviews(1), replicas.pod_reviews(2) }, {}
    for i = 1, 40 do
      requests[i] = api.creation(objects.pod(vision, 1))
    end
    -- While neither answers, the API server must open connections, and some go to each.
    local responses = replicas.frozen(function()
      local wait = http.start(requests)
      eventually(function()
        assert.is_true(math.min(replicas.unread_connections(1), replicas.unread_connections(2)) >= 2)
      end)
      return wait
    end)()
    assert.same({ [201] = 40 }, http.tally(responses))
    assert.is_true(replicas.pod_reviews(1) > before[1] and replicas.pod_reviews(2) > before[2], "one replica was idle")
    assert.admitted(api.dry_run(objects.pod(vision, 1)))

    replicas.stop()
    assert_counts("40,2,42")
    replicas.start()
    replicas.await_trusted()
    cluster.pod(vision, 3)
    eventually(function()
      assert_counts("41,2,45")
    end)
  end)
end)
