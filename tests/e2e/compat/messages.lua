-- Provokes, in the scene, the messages that the busted module cannot, and adds the fields that each is given.
local api = require("support.api")
local assert = require("luassert")
local claims = require("support.claims")
local cluster = require("support.cluster")
local eventually = require("support.eventually")
local json = require("support.json")
local kubevirt = require("support.kubevirt")
local manifests = require("support.kubevirt.manifests")
local objects = require("support.objects")
local policy = require("support.policy")
local recorder = require("tests.compat.facts.recorder")
local vm_scene = require("support.kubevirt.scene")

local ONE = { manifests.template("h100", 1) }

-- `hear(name, ask)` repeats `ask` until its result has that message.
local function about_reviews(hear)
  local alice = cluster.user("vision")
  hear("status_forbidden", function()
    return alice.set_status(api.object("GPUClaim", "vision", "next"), { phase = "Lost" }).message
  end)
  local slow = cluster.tenant("slow", { h100 = 1 })
  local editor = cluster.user(slow, "edit")
  local pod = cluster.pod(slow, 1, { nodeName = "n2", terminationGracePeriodSeconds = 3600 })
  hear("forced_deletion", function()
    return editor.delete(pod).message
  end)
  api.delete(pod)
  hear("vmi_unnamed", function()
    local vmi = manifests.vmi("vision", nil, ONE)
    vmi.metadata.generateName = "vm-"
    return api.dry_run(vmi).message
  end)
  hear("workload_over_budget", function()
    return api.dry_run(objects.deployment("vision", 5, 1)).warnings
  end)
  local unlimited = cluster.namespace("unlimited")
  hear("workload_fits_no_node", function()
    return api.dry_run(objects.deployment(unlimited, 1, 1000)).warnings
  end)
  local spent = cluster.tenant("spent", {}, { hours = { limits = { h100 = 0 } } })
  hear("workload_hours_spent", function()
    return api.dry_run(objects.deployment(spent, 1, 1)).warnings
  end)
  local waits = cluster.tenant("waits", { h100 = 1 }, { whenFull = "Wait" })
  hear("gang_unknown", function()
    return cluster.ask(waits, 1, { labels = { ["leaderworkerset.sigs.k8s.io/name"] = "gone" } }).warnings
  end)
  local full = cluster.tenant("full", { h100 = 1 })
  local train = api.add(objects.deployment(full, 1, 1))
  cluster.await_used(full, { h100 = "1" })
  hear("surge_over_budget", function()
    local update = api.patching(train, { spec = { template = { metadata = { labels = { version = "2" } } } } })
    update.url = update.url .. "?dryRun=All"
    return api.as("admin", "system:masters").send(update).warnings
  end)
  api.delete(train)
end

local function about_the_binder(hear)
  local function hear_event(name, namespace)
    hear(name, function()
      return api.list("Event", namespace)
    end)
  end
  vm_scene.await_pinned(kubevirt.launch((kubevirt.create("busy", "pinned", ONE, { schedulerName = "none" }))), "n1")
  claims.queue("busy", "h100", 4)
  hear_event("waiting", "busy")

  claims.queue("busy", "absent", 1, { name = "taken-gpu-0" })
  kubevirt.launch((kubevirt.create("busy", "taken", ONE)))
  hear_event("template_name_taken", "busy")

  local changed = kubevirt.create("busy", "changed", ONE)
  api.patch(changed, { metadata = { annotations = { [manifests.ANNOTATION] = json.encode({ ONE[1], ONE[1] }) } } })
  kubevirt.launch(changed)
  hear_event("references_changed", "busy")

  local strict = cluster.namespace("strict")
  local bystander, allow = cluster.pod(strict, {}), vm_scene.forbid(strict, "UPDATE", "pods")
  eventually(function()
    assert.answered(422, api.try_patch(bystander, { metadata = { labels = { a = "b" } } }))
  end)
  api.add(manifests.node("n3", 1, { gpu = "h100" }))
  kubevirt.launch((kubevirt.create(strict, "held-back", ONE)))
  hear_event("release_refused", strict)
  allow()

  api.bind(api.add(objects.pod("busy", 8, { nodeSelector = { gpu = "other" } })), "n1")
  hear_event("displaced", "default")
  hear_event("restarted", "busy")
end

return function(facts)
  policy.install(recorder.messages())
  -- Events also have messages that come and go, so only the named one is read.
  local function hear(name, ask)
    eventually(function()
      local text = json.encode(ask() or "")
      recorder.read(facts, "messages.lua", (assert(text:match("<<" .. name .. ";.->>"), "no message " .. name)))
    end)
  end
  about_reviews(hear)
  about_the_binder(hear)
end
