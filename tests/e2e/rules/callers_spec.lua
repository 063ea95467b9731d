-- Who may use the replicas' two ports. A pod here is an object with an address of the loopback, and curl calls from it.
local api = require("support.api")
local cluster = require("support.cluster")
local eventually = require("support.eventually")
local http = require("support.http")
local objects = require("support.objects")
local replicas = require("support.replicas")
local shell = require("support.shell")
local socket = require("socket")
local webhook = require("support.webhook")

local function run_at(address, pod)
  pod.spec.nodeName = "worker"
  return api.set_status(api.add(pod), { phase = "Running", podIP = address, podIPs = { { ip = address } } })
end

local function forge(address, namespace, dry_run)
  local review = webhook.review(objects.pod(namespace, 1), "pods")
  review.request.dryRun = dry_run or false
  return webhook.post("/validate-pod", review, { interface = address })
end

local function health_request(i, path, address, token)
  return {
    url = "http://" .. shell.sandbox_file(("bursar-%d.metrics"):format(i)) .. path,
    headers = { Authorization = token and "Bearer " .. token },
    options = { interface = address },
  }
end

local function scrape(address, token)
  return http.send(health_request(1, "/metrics", address, token))
end

describe("the replicas", function()
  local vision, speech

  -- Each has seen every pod so far once it has charged a later one.
  local function await_pods()
    local witness = cluster.tenant("witness", { total = 1 })
    api.bind(cluster.pod(witness, 1), "worker")
    replicas.await_metric("bursar_budget_used", { tenant = witness }, 1)
  end

  before_each(function()
    cluster.node("worker", 8, nil, { podCIDR = "127.88.1.0/24" })
    vision, speech = cluster.tenant("vision", { total = 9 }), cluster.namespace("speech")
    run_at("127.88.1.5", objects.pod(speech, {}))
  end)
  after_each(cluster.reset)

  it("take reviews from the API server, a node and an agent in kube-system, and from no tenant's pod", function()
    local agent = run_at("127.88.1.6", objects.pod("kube-system", {}))
    finally(function()
      api.delete(agent)
    end)
    run_at("127.77.0.9", objects.pod(speech, {}, { hostNetwork = true }))
    await_pods()

    assert.equal(0, forge("127.88.1.5", vision).code)
    assert.equal(0, forge("127.88.1.7", vision).code, "a pod whose address is not reported yet")
    assert.equal(0, cluster.holds(vision))
    assert.contains(replicas.log(1) .. replicas.log(2), "127.88.1.5: a tenant's pod may not call", "apiServerCIDRs")
    for _, address in ipairs({ "127.88.1.6", "127.88.1.1", "127.77.0.9" }) do
      assert.is_true(forge(address, vision, true).body.response.allowed, address)
    end
    assert.admitted(cluster.submit(vision, 1))
  end)

  it("show the metrics only for the token of someone who may get /metrics, as the ServiceMonitor's may", function()
    local values = { "--show-only=templates/monitoring.yaml", "--set=monitoring.serviceMonitor.enabled=true" }
    local rendered = shell.helm("template", "bursar", "chart", table.unpack(values))
    local rest, monitor = rendered:match("^(.*)\n%-%-%-(.-\nkind: ServiceMonitor.*)") -- Helm puts it last.
    local file = shell.scratch(rest)
    shell.must(shell.kubectl("apply", "-f", file))
    finally(function()
      shell.must(shell.kubectl("delete", "--ignore-not-found", "-f", file))
    end)
    local name, key = monitor:match("credentials:%s+name: (%S+)%s+key: (%S+)")
    local token = eventually(function()
      return webhook.decode_base64(assert(api.get(api.object("Secret", "bursar-system", name)).data[key]))
    end)
    local tenants = eventually(function()
      return shell.must(shell.kubectl("-n", speech, "create", "token", "default")):match("%S+")
    end)

    for code, tokens in pairs({ [401] = { false, "made-up", '"},{' }, [403] = { tenants } }) do
      for _, other in ipairs(tokens) do
        local response = scrape("127.88.1.5", other or nil)
        assert.answered(code, response, "bursar-metrics-reader")
        assert.is_not.contains(response.text, vision)
      end
    end
    eventually(function()
      assert.answered(200, scrape("127.88.1.5", token), 'tenant="' .. vision)
    end)
    assert.answered(200, scrape("127.0.0.1"), 'tenant="' .. vision)
  end)

  it("answer the kubelet and other tenants while one keeps all the connections that it can get", function()
    run_at("127.88.1.8", objects.pod(vision, {}))
    await_pods()
    local host, port = shell.sandbox_file("bursar-1.metrics"):match("(.*):(%d+)")
    local streams = {}
    finally(function()
      for _, stream in ipairs(streams) do
        stream:close()
      end
    end)
    for i = 1, 400 do
      streams[i] = assert(socket.connect(host, port, "127.88.1.5", 0))
    end

    assert.equal(0, http.send(health_request(1, "/healthz", "127.88.1.5")).code)
    assert.answered(200, http.send(health_request(1, "/healthz", "127.88.1.1")))
    assert.answered(200, http.send(health_request(1, "/healthz", "127.88.1.8")))
  end)
end)
