local api = require("support.api")
local cluster = require("support.cluster")
local eventually = require("support.eventually")
local objects = require("support.objects")
local policy = require("support.policy")
local replicas = require("support.replicas")
local traffic = require("support.traffic")

local function holder()
  return api.get(api.object("Lease", "bursar-system", "bursar")).spec.holderIdentity
end

describe("replicas", function()
  local vision

  before_each(function()
    cluster.class("h100")
    vision = cluster.tenant("vision", { h100 = 8 })
  end)
  after_each(cluster.reset)
  after_each(policy.reset)

  it("that are all down stop GPU pods and nothing else, and count right as soon as they are ready", function()
    local gone, kept = cluster.pod(vision, 5), cluster.pod(vision, 3)
    cluster.await_used(vision, { h100 = "8" })
    eventually(function()
      assert.equal(0, cluster.holds(vision))
    end)

    replicas.stop()

    assert.answered(500, cluster.submit(vision, 1), "failed calling webhook")
    assert.answered(500, api.create(objects.budget("other", { h100 = 1 })), "failed calling webhook")
    assert.admitted(cluster.submit(vision, { cpu = 1 }))
    local template = api.get(api.object("Deployment", "bursar-system", "bursar")).spec.template
    assert.admitted(api.dry_run(api.object("Pod", "bursar-system", "bursar-0", { spec = template.spec })))
    assert.admitted(cluster.ask("kube-system", 1))
    assert.admitted(api.try_patch(kept, { metadata = { labels = { edited = "yes" } } }))
    assert.admitted(api.create(objects.class("l40s", { resource = "nvidia.com/l40s" })))
    api.delete(gone)

    replicas.start()

    assert.refused(cluster.submit(vision, 6), "is 8 and 3 is in use")
    assert.admitted(cluster.submit(vision, 5))
  end)

  it("run the last good policy after a restart under a broken ConfigMap, and take its repair", function()
    local good = policy.review('return "refuse", "the good policy"')
    policy.install(good)
    local hash = policy.hash()
    eventually(function()
      assert.equal(good["admission.lua"], api.get(policy.LAST_GOOD).data["admission.lua"])
    end)

    replicas.stop()
    assert.admitted(policy.edit({ ["admission.lua"] = "return return" }))
    replicas.start()

    assert.equal(hash, policy.hash())
    assert.refused(cluster.submit(vision, 1), "the good policy")
    for _, i in ipairs(replicas.ALL) do
      assert.is_true(replicas.metric(i, "bursar_policy_load_failures_total") > 0)
      assert.contains(replicas.log(i), "admission.lua:1:")
    end
    assert.equal("return return", api.get(policy.CONFIGMAP).data["admission.lua"])
    policy.install(policy.review("return"))
    assert.admitted(cluster.submit(vision, 1))
  end)

  it("drain on SIGTERM: unready at once, and no request fails", function()
    local reviewed = { replicas.pod_reviews(1), replicas.pod_reviews(2) }
    traffic.undisturbed_by(cluster.namespace("busy"), function()
      local busier = replicas.pod_reviews(1) - reviewed[1] >= replicas.pod_reviews(2) - reviewed[2] and 1 or 2
      replicas.signal(busier, "TERM")
      eventually(function()
        assert.answered(503, replicas.probe(busier, "/readyz"))
      end, 5)
      assert.answered(200, replicas.probe(busier, "/healthz"))
      replicas.await_clean_exit(busier)
      replicas.start()
    end)
  end)

  it("hand the Lease over on SIGTERM, without waiting for it to run out", function()
    local leader = replicas.leader()
    local other = 3 - leader
    assert.contains(holder(), "bursar-" .. leader)
    replicas.signal(leader, "TERM")
    replicas.leader({ other }, 12) -- It lasts 15 s from a renewal, and is renewed every 2.
    assert.contains(holder(), "bursar-" .. other)
    replicas.await_clean_exit(leader)
  end)

  it("keep judging when the leader is killed, and another then writes the statuses", function()
    local leader = replicas.leader()
    replicas.kill(leader)
    assert.admitted(cluster.submit(vision, 8))
    assert.refused(cluster.submit(vision, 1), "is 8 and 8 is in use")
    replicas.leader({ 3 - leader })
    cluster.await_used(vision, { h100 = "8" })
  end)
end)
