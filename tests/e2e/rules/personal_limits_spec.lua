local api = require("support.api")
local cluster = require("support.cluster")
local eventually = require("support.eventually")
local http = require("support.http")
local json = require("dkjson")
local objects = require("support.objects")
local queue = require("support.queue")
local replicas = require("support.replicas")
local shell = require("support.shell")

local function pod_of(user, namespace, spec)
  local pod = objects.pod(namespace, 1, spec)
  pod.metadata.annotations = { ["bursar.dev/user"] = user }
  return pod
end

local function creation(user, namespace, spec)
  local request = api.creation(pod_of(user, namespace, spec))
  request.headers["Impersonate-User"], request.headers["Impersonate-Group"] = user, "system:masters"
  return request
end

describe("a personal limit", function()
  before_each(function()
    cluster.class("h100")
  end)
  after_each(cluster.reset)

  it("of 2 admits exactly 2 of one person's 100 racing creates, over two replicas", function()
    finally(queue.restore_gate)
    queue.skip_gate()
    local hub = cluster.tenant("hub", { h100 = 50 }, { perUser = { limits = { h100 = 2 } } })
    local before, requests = { replicas.pod_reviews(1), replicas.pod_reviews(2) }, {}
    for i = 1, 100 do
      requests[i] = creation("ada", hub)
    end

    -- While neither answers, the API server must open connections, and some go to each.
    local responses = replicas.frozen(function()
      local wait = http.start(requests)
      eventually(function()
        assert.is_true(math.min(replicas.unread_connections(1), replicas.unread_connections(2)) >= 4)
      end)
      return wait
    end)()

    assert.same({ [201] = 2, [403] = 98 }, http.tally(responses))
    assert.equal(2, #api.list("Pod", hub))
    assert.is_true(replicas.pod_reviews(1) > before[1] and replicas.pod_reviews(2) > before[2], "one replica was idle")
    assert.refused(http.send(creation("ada", hub)), "the personal limit h100 of ada in tenant " .. hub .. " is 2")
    assert.admitted(http.send(creation("bob", hub)))
  end)

  it("makes one person's pod wait, with an Event, while a classmate's starts", function()
    local hub = cluster.tenant("hub", { h100 = 4 }, { whenFull = "Wait", perUser = { limits = { h100 = 1 } } })
    assert.admitted(http.send(creation("ada", hub, { name = "first" })))
    queue.await_released(hub, { "first" })
    assert.admitted(http.send(creation("ada", hub, { name = "second" })))
    assert.admitted(http.send(creation("bob", hub, { name = "classmate" })))
    cluster.await_event(hub, "Pod", "the personal limit h100 of ada in tenant " .. hub .. " is 1 and 1 is in use")
    queue.await_released(hub, { "classmate", "first" })
    api.delete(api.object("Pod", hub, "first"))
    queue.await_released(hub, { "classmate", "second" })
  end)

  it("is told of a Deployment at apply, and by check with rights in one namespace", function()
    local hub = cluster.tenant("hub", { h100 = 8 }, { perUser = { limits = { h100 = 2 } } })
    local serve = objects.deployment(hub, 3, 1)
    serve.metadata.annotations = { ["bursar.dev/user"] = "ada" }
    serve.spec.template.metadata.annotations = serve.metadata.annotations
    local told = "2 of 3 pods of Deployment train fit: the personal limit h100 of "
    local editor = cluster.member(hub, "edit")
    assert.contains((shell.bursar("check", "-f", shell.scratch(json.encode(serve)), editor)), told)
    assert.warned(api.as("ada", "system:masters").dry_run(serve), told .. "ada")
  end)

  it("that why tells of is that of the workload's person, not that of whoever asks", function()
    local hub = cluster.tenant("hub", { h100 = 8 }, { perUser = { limits = { h100 = 1 } } })
    local editor = cluster.member(hub, "edit")
    local asker = api.list("RoleBinding", hub)[1].subjects[1].name
    local owner = asker:sub(1, -2)
    assert.admitted(http.send(creation(asker, hub)))
    assert.admitted(api.as(owner, "system:masters").create(objects.deployment(hub, 2, 1)))
    eventually(function()
      local answer = shell.bursar("why", "deploy/train", "-n", hub, editor)
      assert.contains(answer, "the personal limit h100 of " .. owner .. " in tenant")
      assert.contains(answer, "End some of the same person's work, or ask for more in spec.perUser.limits.")
    end)
  end)

  it("on hours is spent by what runs, which is stored in a GPUUsage of that person's own", function()
    local hub = cluster.tenant("hub", {}, { perUser = { hours = { limits = { h100 = "1m" } } } })
    local node = cluster.node(objects.unique("node"), 8).metadata.name
    local pod = pod_of("ada", hub, { name = "run", nodeName = node })
    pod.spec.containers = objects.pod(hub, 4).spec.containers
    assert.admitted(api.as("ada", "system:masters").create(pod))
    eventually(function()
      assert.refused(api.as("ada", "system:masters").dry_run(pod_of("ada", hub)), "personal hours of h100")
    end)
    assert.admitted(http.send(creation("bob", hub)))
    api.delete(pod)
    eventually(function()
      local seconds = {}
      for _, record in ipairs(api.list("GPUUsage")) do
        if record.spec.namespace == hub then
          seconds[record.spec.user or "all"] = record.spec.seconds
        end
      end
      assert.is_table(seconds.ada)
      assert.same({ ada = seconds.ada, all = seconds.ada }, seconds)
    end)
  end)
end)
