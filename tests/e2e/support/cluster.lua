-- What a spec sets up, and what bursar reports of it. A spec that uses this calls `after_each(cluster.reset)`.
-- Namespaces are slow to delete, so they stay, and each has a name of its own.
local api = require("support.api")
local assert = require("luassert")
local dkjson = require("dkjson")
local eventually = require("support.eventually")
local objects = require("support.objects")
local replicas = require("support.replicas")
local shell = require("support.shell")

local cluster = {}

local namespaces = {}

function cluster.named_namespace(name, labels)
  local namespace = api.object("Namespace", nil, name)
  namespace.metadata.labels = labels
  api.add(namespace)
  table.insert(namespaces, name)
  return name
end

-- Returns its name, which starts with the stem.
function cluster.namespace(stem, labels)
  return cluster.named_namespace(objects.unique(stem), labels)
end

-- An ordinary user, as api.as gives one. Unless a ClusterRole is named, RBAC lets her do anything in the namespace,
-- so a refusal there is bursar's.
function cluster.user(namespace, role)
  api.add(api.object("RoleBinding", namespace, objects.unique("alice"), {
    roleRef = { kind = "ClusterRole", name = role or "cluster-admin" },
    subjects = { { kind = "User", name = "alice" } },
  }))
  local alice = api.as("alice")
  eventually(function()
    assert.admitted(alice.get(api.object("Pod", namespace)))
  end)
  return alice
end

-- The path of a kubeconfig that acts as that user.
function cluster.kubeconfig_of(user)
  local config = dkjson.decode((shell.kubectl("config", "view", "--raw", "--flatten", "--minify", "-o", "json")))
  config.users[1].user.as = user
  return shell.scratch(dkjson.encode(config))
end

-- The kubeconfig of a user who has one of Kubernetes' own roles in the namespace, and nothing else.
function cluster.member(namespace, role)
  local user = objects.unique(role)
  api.add(api.object("RoleBinding", namespace, user, {
    roleRef = { kind = "ClusterRole", name = role },
    subjects = { { kind = "User", name = user } },
  }))
  eventually(function()
    assert.admitted(api.as(user).get(api.object("Pod", namespace)))
  end)
  return "--kubeconfig=" .. cluster.kubeconfig_of(user)
end

function cluster.label(kind, name, labels)
  api.patch(api.object(kind, nil, name), { metadata = { labels = labels } })
end

-- Waits until the status describes the object's present generation, which is then in force, and returns the object.
function cluster.observed(object)
  return eventually(function()
    local stored = api.get(object)
    local condition = api.condition(stored, object.kind == "GPUBudget" and "Ready" or "ResourceNameConflict")
    assert.equal(stored.metadata.generation, condition.observedGeneration, object.metadata.name .. " is not observed")
    return stored
  end)
end

function cluster.class(name, spec)
  return cluster.observed(api.add(objects.class(name, spec)))
end

function cluster.budget(name, limits, spec)
  return cluster.observed(api.add(objects.budget(name, limits, spec)))
end

function cluster.edit(kind, name, spec)
  return cluster.observed(api.patch(api.object(kind, nil, name), { spec = spec }))
end

-- A namespace with a budget. Returns its name.
function cluster.tenant(stem, limits, spec)
  local name = cluster.namespace(stem)
  cluster.budget(name, limits, spec)
  return name
end

function cluster.node(name, units, labels, spec)
  return api.add(objects.node(name, units, labels, spec))
end

-- Creates a pod that must be admitted.
function cluster.pod(namespace, units, spec)
  return api.add(objects.pod(namespace, units, spec))
end

-- Creates a pod, and returns the response.
function cluster.submit(namespace, units, spec)
  return api.create(objects.pod(namespace, units, spec))
end

-- The same as a dry run.
function cluster.ask(namespace, units, spec)
  return api.dry_run(objects.pod(namespace, units, spec))
end

-- Waits until the object's status has these fields, each with exactly this value.
function cluster.await_status(kind, name, fields)
  eventually(function()
    local status, found = api.get(api.object(kind, nil, name)).status or {}, {}
    for field in pairs(fields) do
      found[field] = status[field]
    end
    assert.same(fields, found, "the status of " .. name)
  end)
end

function cluster.await_used(tenant, used)
  cluster.await_status("GPUBudget", tenant, { used = used })
  replicas.await_agreement("bursar_budget_used", { tenant = tenant })
end

function cluster.await_free(class, free, max_per_node)
  cluster.await_status("GPUClass", class, { free = free, maxFreePerNode = max_per_node })
end

-- Waits until the condition has this status, and returns it.
function cluster.await_condition(kind, name, type, status)
  return eventually(function()
    local condition = api.condition(api.get(api.object(kind, nil, name)), type)
    assert.equal(status, condition.status, ("%s of %s (%s)"):format(type, name, condition.message))
    return condition
  end)
end

-- The timestamps in objects are in whole seconds, and the sandbox runs on this clock.
function cluster.await_seconds_after(timestamp, seconds)
  eventually(function()
    assert.is_true(os.date("!%Y-%m-%dT%H:%M:%SZ", os.time() - seconds) >= timestamp)
  end, seconds + 5)
end

-- YYYY-MM-DD in that time zone. In a month's last minute it waits for the next, so that the day's hours still count.
function cluster.today(zone)
  return eventually(function()
    local now = os.time()
    local today = shell.day(zone, now)
    assert(today:sub(1, 7) == shell.day(zone, now + 60):sub(1, 7), "the month is about to end")
    return today
  end, 60 + eventually.SLACK)
end

function cluster.await_gone(object, seconds)
  eventually(function()
    assert.equal(404, api.try_get(object).code, object.metadata.name .. " is still there")
  end, seconds)
end

-- Waits for an Event of bursar's on an object of that kind, whose message has the text, and returns it.
function cluster.await_event(namespace, kind, text)
  return eventually(function()
    for _, event in ipairs(api.list("Event", namespace)) do
      local source = (event.source.component or "") .. (event.reportingComponent or "")
      if source:find("bursar") and event.involvedObject.kind == kind and event.message:find(text, 1, true) then
        return event
      end
    end
    error(("no Event on a %s says %q"):format(kind, text))
  end)
end

-- Waits for an Event with that reason on this very object, and returns it.
function cluster.await_reason(object, reason)
  return eventually(function()
    for _, event in ipairs(api.list("Event", object.metadata.namespace or "default")) do
      local about = event.involvedObject
      if event.reason == reason and about.kind == object.kind and about.name == object.metadata.name then
        return event
      end
    end
    error(("%s %s has no Event %s"):format(object.kind, object.metadata.name, reason))
  end)
end

function cluster.ledger()
  return api.get(api.object("GPULedger", nil, "cluster"))
end

-- How many holds the stored ledger has, in one namespace or in all.
function cluster.holds(namespace)
  local count = 0
  for owner in cluster.ledger().data:gmatch("\nH %S+ %S+ (%S+)") do
    count = count + ((namespace or owner) == owner and 1 or 0)
  end
  return count
end

-- Waits until there is no hold, which for one that an earlier spec left without its object takes 45 seconds.
function cluster.await_no_holds()
  eventually(function()
    assert.equal(0, cluster.holds())
  end, 45 + eventually.SLACK)
end

-- Brings back any replica that has ended, and deletes the pods, claims, budgets, classes and nodes.
function cluster.reset()
  replicas.start()
  for _, namespace in ipairs(namespaces) do
    api.delete(api.object("Pod", namespace))
  end
  for _, kind in ipairs({ "GPUClaim", "GPUDevice" }) do
    local emptied = {}
    for _, claim in ipairs(api.list(kind)) do
      local namespace = claim.metadata.namespace
      emptied[namespace] = emptied[namespace] or api.delete(api.object(kind, namespace))
    end
  end
  for _, kind in ipairs({ "GPUBudget", "GPUClass", "Node" }) do
    api.delete(api.object(kind))
  end
  -- Finalizers need a leader, and after a kill there is none until the Lease runs out.
  for _, kind in ipairs({ "GPUClaim", "GPUDevice", "GPUClass" }) do
    eventually(function()
      assert.equal(0, #api.list(kind), "a " .. kind .. " outlives its deletion")
    end, 45)
  end
  -- The next spec uses the same names.
  for _, resource in ipairs({ "gpubudgets", "gpuclasses", "nodes" }) do
    replicas.await_cached(resource, 0)
  end
  for _, namespace in ipairs(namespaces) do -- A controller's last create may have been under way.
    api.delete(api.object("Pod", namespace))
  end
  namespaces = {}
end

return cluster
