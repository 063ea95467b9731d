local api = require("support.api")
local cluster = require("support.cluster")
local eventually = require("support.eventually")
local http = require("support.http")
local json = require("support.json")
local objects = require("support.objects")
local queue = require("support.queue")
local replicas = require("support.replicas")

local function start_burst(namespaces, count)
  return api.burst(count, function(i)
    return objects.pod(namespaces[i % #namespaces + 1], 1)
  end)
end

local function burst(namespaces, count)
  return start_burst(namespaces, count)()
end

local function stored(namespaces)
  local count = 0
  for _, namespace in ipairs(namespaces) do
    count = count + #api.list("Pod", namespace)
  end
  return count
end

local function family(limit)
  local parent, children = objects.unique("research"), {}
  for i = 1, 4 do
    children[i] = cluster.namespace("team", { ["bursar.dev/parent"] = parent })
  end
  cluster.budget(parent, { h100 = limit })
  return parent, children
end

describe("under races", function()
  before_each(function()
    cluster.class("h100")
  end)
  after_each(cluster.reset)

  it("exactly 50 of 400 pods fit a parent's budget of 50, over four namespaces and two replicas", function()
    finally(queue.restore_gate)
    queue.skip_gate()
    local parent, children = family(50)
    local before = { replicas.pod_reviews(1), replicas.pod_reviews(2) }

    -- While neither answers, the API server must open connections, and some go to each.
    local responses = replicas.frozen(function()
      local wait = start_burst(children, 400)
      eventually(function()
        assert.is_true(math.min(replicas.unread_connections(1), replicas.unread_connections(2)) >= 4)
      end)
      return wait
    end)()

    assert.same({ [201] = 50, [403] = 350 }, http.tally(responses))
    assert.equal(50, stored(children))
    assert.is_true(replicas.pod_reviews(1) > before[1] and replicas.pod_reviews(2) > before[2], "one replica was idle")
    cluster.await_used(parent, { h100 = "50" })
  end)

  it("all of 400 pods fit a budget of 400, and no client sees a conflict", function()
    local parent, children = family(400)
    assert.same({ [201] = 400 }, http.tally(burst(children, 400)))
    assert.refused(cluster.submit(children[1], 1), "is 400 and 400 is in use")
    cluster.await_used(parent, { h100 = "400" })
  end)

  it("a repeated create is charged once", function()
    local vision = cluster.tenant("vision", { h100 = 4 })
    local pod = objects.pod(vision, 1)
    assert.admitted(api.create(pod))
    for _ = 1, 3 do
      assert.answered(409, api.create(pod), "already exists")
    end
    cluster.await_used(vision, { h100 = "1" })
    assert.same({ [201] = 3 }, http.tally(burst({ vision }, 3)))
    assert.refused(cluster.submit(vision, 1), "is 4 and 4 is in use")
  end)

  it("a tenant that repeats a create 2,000 times keeps no other tenant out", function()
    local noisy, quiet = cluster.tenant("noisy", { h100 = 4 }), cluster.tenant("quiet", { h100 = 40 })
    local pod = objects.pod(noisy, 1)
    api.add(pod)

    local responses = api.burst(2040, function(i)
      return i % 51 == 0 and objects.pod(quiet, 1) or pod
    end, 32)()

    assert.same({ [201] = 40, [409] = 2000 }, http.tally(responses))
    assert.equal(40, stored({ quiet }))
    assert.is_true(cluster.holds(noisy) <= 4)
  end)

  it("gates that lift at once cannot overshoot", function()
    local vision, lifts = cluster.tenant("vision", { h100 = 5 }), {}
    for i = 1, 20 do
      local pod = cluster.pod(vision, 1, { schedulingGates = { { name = "example.com/queue" } } })
      lifts[i] = api.patching(pod, { spec = { schedulingGates = json.null } })
    end
    assert.same({ [200] = 5, [403] = 15 }, http.tally(http.start(lifts)()))
    cluster.await_used(vision, { h100 = "5" })
  end)

  it("a pod in a namespace made a moment ago is held to that namespace's parent", function()
    local parent = objects.unique("lab")
    cluster.budget(parent, { h100 = 0 })
    for _ = 1, 10 do
      local student = cluster.namespace("student", { ["bursar.dev/parent"] = parent })
      assert.refused(cluster.submit(student, 1), "of tenant " .. parent .. " is 0")
    end
  end)
end)
