local api = require("support.api")
local cluster = require("support.cluster")
local dra = require("support.dra")
local eventually = require("support.eventually")
local json = require("support.json")
local objects = require("support.objects")
local replicas = require("support.replicas")

local LONG = { terminationGracePeriodSeconds = 3600 }
local PROBE = { livenessProbe = { exec = { command = { "true" } }, terminationGracePeriodSeconds = 3600 } }
local HOOK = { lifecycle = { postStart = { exec = { command = { "true" } } } } }

describe("a pod whose containers may still run", function()
  local vision, alice

  local function tenant(stem, limits, spec)
    local namespace = cluster.tenant(stem, limits, spec)
    alice = cluster.user(namespace, "edit")
    return namespace
  end

  local function on_node(pod)
    pod.spec.nodeName = "n1"
    return api.add(pod)
  end

  local function running(spec)
    return on_node(objects.pod(vision, 1, spec))
  end

  local function delete(object, grace_seconds, dry_run)
    local request = api.deletion(object, grace_seconds)
    request.url = request.url .. (dry_run and "&dryRun=All" or "")
    return alice.send(request)
  end

  local function evict(pod, grace_seconds)
    return alice.send(api.eviction(pod, grace_seconds))
  end

  local function set_ready(status)
    api.set_status(api.object("Node", nil, "n1"), { conditions = { { type = "Ready", status = status } } })
  end

  before_each(function()
    cluster.node("n1", 8)
    replicas.await_cached("nodes", 1)
    vision = tenant("vision", { [objects.GPU] = 8 })
  end)
  after_each(dra.reset)

  it("cannot be removed by its tenant while it terminates, and is charged until its node stops reporting", function()
    local pod = on_node(objects.pod(vision, 8))
    assert.admitted(delete(pod, 3600))
    assert.refused(delete(pod, 0), "is terminating", vision)
    assert.refused(delete(api.object("Pod", vision), 0), pod.metadata.name, "is terminating")
    assert.refused(evict(pod, 0), "is terminating")

    assert.admitted(delete(pod, 1))
    assert.refused(delete(pod, 0), "is terminating")
    cluster.await_seconds_after(api.get(pod).metadata.deletionTimestamp, 2)
    assert.refused(cluster.ask(vision, 1), "is 8 and 8 is in use", "terminating")

    set_ready("Unknown")
    cluster.await_used(vision, { [objects.GPU] = "0" })
    eventually(function()
      assert.admitted(delete(pod, 0))
    end)
    cluster.await_gone(pod)
  end)

  it("cannot be removed at once by its tenant if it is slow to stop, or by an eviction", function()
    local function three()
      return { objects.container(1), objects.container(), objects.container() }
    end
    for _, spec in ipairs({
      { terminationGracePeriodSeconds = 61 },
      { containers = { objects.container(1, PROBE) } },
      { containers = { objects.container(1, HOOK) } },
      { containers = three() },
      {
        containers = { objects.container(1), objects.container() },
        initContainers = { objects.container(nil, { restartPolicy = "Always" }) },
      },
    }) do
      local pod = running(spec)
      assert.refused(delete(pod, 0), "kubectl delete pod " .. pod.metadata.name .. " --now")
      assert.admitted(delete(pod, 1))
    end
    local plain = running()
    assert.refused(evict(plain, 0), "--now")
    assert.admitted(evict(plain))
  end)

  it("is guarded if its GPUs come from a ResourceClaim", function()
    if not dra.SERVED then
      return pending("this Kubernetes has no DRA")
    end
    local claim = api.add(dra.claim(vision, dra.request(dra.DRIVER)))
    cluster.edit("GPUBudget", vision, { limits = { [dra.DRIVER .. ".deviceclass.resource.k8s.io/devices"] = 1 } })
    local pod = on_node(dra.pod(vision, { claim }, LONG))
    eventually(function()
      assert.refused(delete(pod, 0, true), "--now")
    end)
    local network = api.add(dra.claim(vision, dra.request("nic.example.com")))
    assert.admitted(delete(on_node(dra.pod(vision, { network }, LONG)), 0))
  end)

  it("keeps its ResourceClaim, whose finalizer its tenant cannot remove", function()
    if not dra.SERVED then
      return pending("this Kubernetes has no DRA")
    end
    local claim = api.add(dra.claim(vision, dra.request(dra.DRIVER)))
    local protected = { metadata = { finalizers = { "resource.kubernetes.io/delete-protection" } } }
    local bare = { metadata = { finalizers = json.null } }
    local pod = on_node(dra.pod(vision, { claim }))
    api.set_status(claim, {
      allocation = dra.allocate(claim, "n1", { "gpu-0" }).status.allocation,
      reservedFor = { { resource = "pods", name = pod.metadata.name, uid = pod.metadata.uid } },
    })
    api.patch(claim, protected)
    assert.refused(alice.patch(claim, bare), "is allocated", vision)
    assert.admitted(alice.patch(claim, { metadata = { labels = { a = "b" } } }))
    assert.admitted(api.try_patch(claim, bare))
  end)

  it("must have a grace period if it is slow to stop, or any deletion would remove it at once", function()
    local function ask(grace_seconds, fields)
      local spec = { terminationGracePeriodSeconds = grace_seconds, containers = { objects.container(1, fields) } }
      return api.dry_run(objects.pod(vision, nil, spec))
    end
    assert.refused(ask(0, PROBE), "terminationGracePeriodSeconds to 1 or more")
    assert.refused(ask(0, HOOK), "terminationGracePeriodSeconds to 1 or more")
    assert.admitted(ask(1, PROBE))
    assert.admitted(ask(0))
  end)

  it("is removed where no budget denies, and so is a pod without GPUs", function()
    assert.admitted(delete(on_node(objects.pod(tenant("free", {}), 1, LONG)), 0))
    local lenient = tenant("lenient", { [objects.GPU] = 8 }, { enforcement = "Warn" })
    assert.warned(delete(on_node(objects.pod(lenient, 1, LONG)), 0), "--now")
    local plain = on_node(objects.pod(vision, nil, LONG))
    assert.admitted(evict(plain, 0))
    assert.answered(404, api.try_get(plain))
  end)

  it("is not kept from an eviction while no replica runs, since that may be of any pod", function()
    local plain = on_node(objects.pod(vision, nil, LONG))
    replicas.stop()
    assert.admitted(evict(plain, 0))
  end)

  it("is the only one whose deletion reaches bursar, and not from an administrator", function()
    local long, terminating, finished, evicted = running(LONG), running(LONG), running(LONG), running(LONG)
    api.delete(terminating, 3600)
    api.set_status(finished, { phase = "Failed" })
    local at_once = {
      finished,
      running({ containers = { objects.container(1), objects.container() }, initContainers = { objects.container() } }),
      running({ terminationGracePeriodSeconds = 0 }),
      cluster.pod(vision, 1, LONG),
      on_node(objects.pod(vision, nil, LONG)),
    }
    local before = replicas.total("bursar_reviews_total", { route = "/validate-pod" })
    for _, pod in ipairs(at_once) do
      assert.admitted(delete(pod, 0))
      assert.answered(404, api.try_get(pod))
    end
    assert.admitted(delete(long))
    assert.admitted(evict(evicted, 30))
    api.delete(terminating)
    assert.answered(404, api.try_get(terminating))
    assert.equal(before, replicas.total("bursar_reviews_total", { route = "/validate-pod" }))
  end)
end)
