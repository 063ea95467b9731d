-- What a tenant with the role `edit`, and with pods that run, cannot do under the chart's defaults.
local api = require("support.api")
local cluster = require("support.cluster")
local install = require("support.life.install")
local json = require("support.json")
local nodes = require("nodes")
local objects = require("support.objects")
local shell = require("support.shell")
local webhook = require("support.webhook")

local UNTIL_DONE = { "sh", "-c", "trap 'touch /stopping' TERM; until [ -e /done ]; do sleep 2; done" }

describe("a tenant's pod", function()
  local tenant, victim, ordinary, agent
  local webhooks, metrics = {}, {} -- By the Service, and by each replica's address.

  local function wget(pod, ...)
    return nodes.exec(pod, "wget", "-q", "-O-", "--no-check-certificate", ...)
  end

  -- Has this pod send the review of one of the victim's. Returns whether the ledger then has its hold, and the output.
  local function takes_hold(pod, url)
    local forged = objects.pod(victim, 1)
    local review = json.encode(webhook.review(forged, "pods"))
    local output = wget(pod, "--header=Content-Type: application/json", "--post-data=" .. review, url)
    return api.get(api.object("GPULedger", nil, "cluster")).data:find(forged.metadata.name, 1, true) ~= nil, output
  end

  local function assert_shut_out(pod)
    for _, url in ipairs(webhooks) do
      local held, output = takes_hold(pod, url)
      assert.is_false(held, url)
      -- It has connected, and how wget words what came then depends on the timing.
      assert.contains(output, "wget: ")
      assert.is_not.contains(output, "can't connect")
    end
  end

  setup(function()
    tenant, victim = nodes.add_tenant("tenant", 2), nodes.add_tenant("victim", 100)
    ordinary, agent = api.add(nodes.pod(tenant, {})), api.add(nodes.pod("kube-system", {}))
    local function add_place(address, port)
      table.insert(webhooks, ("https://%s:%d/validate-pod"):format(address, port))
      table.insert(metrics, ("http://%s:8080/metrics"):format(address))
    end
    add_place(api.get(api.object("Service", nodes.NAMESPACE, "bursar")).spec.clusterIP, 443)
    for _, replica in ipairs(nodes.replicas("gpu-1")) do
      add_place(replica.status.podIP, 10250)
    end
    nodes.await_phase(ordinary, "Running")
    nodes.await_phase(agent, "Running")
  end)

  teardown(function()
    api.delete(ordinary)
    api.delete(agent)
  end)

  it("takes no hold with a review that takes one from kube-system", function()
    for _, url in ipairs(webhooks) do
      assert(takes_hold(agent, url))
    end
    assert_shut_out(ordinary)
  end)

  it("takes none before the kubelet has reported its address, while the API server is served", function()
    local hook = { exec = { command = { "/busybox", table.unpack(UNTIL_DONE) } } }
    local pod = api.add(nodes.pod(tenant, {}, { lifecycle = { postStart = hook } }))
    nodes.eventually(function()
      shell.must(nodes.exec(pod, "true"))
    end)
    assert_shut_out(pod)
    for _, response in
      ipairs(api.burst(32, function()
        return objects.pod(victim, 1)
      end)())
    do
      assert.admitted(response)
    end
    assert.is_nil(api.get(pod).status.podIP)
    shell.must(nodes.exec(pod, "touch", "/done"))
    api.delete(pod, 1)
  end)

  it("reads no figures, with its own token or without, until it is given the right", function()
    local token = shell.must(nodes.exec(ordinary, "cat", "/var/run/secrets/kubernetes.io/serviceaccount/token"))
    for _, url in ipairs(metrics) do
      assert.contains(wget(ordinary, url), "401 Unauthorized")
      assert.contains(wget(ordinary, "--header=Authorization: Bearer " .. token, url), "403 Forbidden")
    end
    local account = ("--serviceaccount=%s:default"):format(tenant)
    install.kubectl("create", "clusterrolebinding", tenant, "--clusterrole=bursar-metrics-reader", account)
    nodes.eventually(function()
      assert.contains(
        wget(ordinary, "--header=Authorization: Bearer " .. token, metrics[1]),
        ('tenant="%s"'):format(victim)
      )
    end)
  end)
end)

describe("a tenant whose pod ignores SIGTERM for a grace period of an hour", function()
  local tenant

  local function kubectl(...)
    return shell.kubectl("--as=alice", "--namespace", tenant, ...)
  end

  local function stubborn()
    local pod = nodes.pod(tenant, 2, { args = UNTIL_DONE })
    pod.spec.terminationGracePeriodSeconds = 3600
    return pod
  end

  local function runs(pod)
    for _, running in ipairs(json.decode(nodes.running("gpu-1")).items) do
      if running.metadata.uid == pod.metadata.uid then
        return running.spec.containers ~= nil
      end
    end
    return false
  end

  it("gets no second pod, however it deletes the first, until the first one's container has stopped", function()
    tenant = nodes.add_tenant("force", 2)
    local developer, first = cluster.user(tenant, "edit"), nodes.run(stubborn())
    local function delete(...)
      return kubectl("delete", "pod", first.metadata.name, "--wait=false", ...)
    end
    local function assert_no_way_out()
      assert.contains((delete("--force")), "cannot be removed with a grace period of 0")
      assert.refused(developer.create(stubborn()), "exceeded quota: ")
      assert.is_true(runs(first))
    end
    nodes.eventually(function() -- The kubelet answers from a cache.
      assert.is_true(runs(first))
    end)
    assert_no_way_out()

    shell.must(delete())
    nodes.eventually(function()
      shell.must(nodes.exec(first, "test", "-e", "/stopping"))
    end)
    assert_no_way_out()

    -- The API server shortens the grace period, but the kubelet keeps to the stop that it has begun.
    shell.must(delete("--now"))
    cluster.await_seconds_after(api.get(first).metadata.deletionTimestamp, 5)
    assert_no_way_out()

    nodes.exec(first, "touch", "/done") -- The container may end before this does.
    nodes.eventually(function()
      assert.is_false(runs(first))
      assert.admitted(developer.dry_run(stubborn()))
    end)
  end)
end)
