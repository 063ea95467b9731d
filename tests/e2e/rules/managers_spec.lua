local api = require("support.api")
local cluster = require("support.cluster")
local eventually = require("support.eventually")
local http = require("support.http")
local json = require("support.json")
local objects = require("support.objects")
local policy = require("support.policy")
local replicas = require("support.replicas")
local shell = require("support.shell")

local RBAC, PARENT = "rbac.authorization.k8s.io/v1", "bursar.dev/parent"
local NOT_BELOW, LEAVES = "is not below a GPUBudget that has you in spec.managers", "would no longer be below physics"
local TOO_MUCH = "under tenant physics would add up to"

local function budget(name, spec, metadata)
  local object = api.object("GPUBudget", nil, name, { spec = spec })
  for key, value in pairs(metadata or {}) do
    object.metadata[key] = value
  end
  return object
end

local function create(name, spec, metadata)
  return api.creation(budget(name, spec, metadata))
end

local function edit(name, spec, metadata)
  return api.patching(budget(name), { spec = spec, metadata = metadata })
end

local function delete(name)
  return api.deletion(budget(name), 0)
end

local function to_status(request)
  request.url = request.url .. "/status"
  return request
end

local function specs()
  local found = {}
  for _, stored in ipairs(api.list("GPUBudget")) do
    found[stored.metadata.name] = { stored.spec, stored.metadata.labels, stored.metadata.annotations }
  end
  return found
end

describe("a manager", function()
  local rbac, head = {}, api.as("head")

  local function add_rbac(kind, name, fields)
    fields.apiVersion = RBAC
    table.insert(rbac, api.object(kind, nil, name, fields))
    api.add(rbac[#rbac])
  end

  local function bind(role, ...)
    local subjects = {}
    for i, user in ipairs({ ... }) do
      subjects[i] = { kind = "User", name = user }
    end
    add_rbac(
      "ClusterRoleBinding",
      role .. "-test",
      { roleRef = { kind = "ClusterRole", name = role }, subjects = subjects }
    )
  end

  local function own_role(name, verbs, ...)
    add_rbac(
      "ClusterRole",
      name,
      { rules = { { apiGroups = { "bursar.dev" }, resources = { "gpubudgets" }, verbs = verbs } } }
    )
    bind(name, ...)
  end

  setup(function()
    own_role("budget-editor", { "get", "create", "update", "patch", "delete" }, "both")
    own_role("budget-wildcard", { "*" }, "wild")
    own_role("budget-applier", { "get", "create", "patch", "delete" }, "gitops")
    bind("bursar-budget-manager", "head", "deputy", "pi", "stranger", "both")
    cluster.class("h100")
    for name, parent in pairs({ optics = "physics", plasma = "physics", fresh = "physics", hidden = "secret" }) do
      cluster.named_namespace(name, { [PARENT] = parent })
    end
    cluster.named_namespace("adopted")
    cluster.named_namespace("orphan", { [PARENT] = "physics.planned" })
    cluster.named_namespace("intern", { [PARENT] = "plasma" })
    local managers =
      { { kind = "User", name = "head" }, { kind = "Group", name = "office" }, { kind = "User", name = "roleless" } }
    local last
    for _, object in ipairs({
      budget("uni", { limits = { h100 = 20 }, preemptible = true }),
      budget(
        "physics",
        { parent = "uni", limits = { h100 = 10 }, guaranteed = { h100 = 8 }, whenFull = "Refuse", managers = managers }
      ),
      budget("secret", { parent = "uni", guaranteed = { h100 = 4 } }),
      budget("adopted", { parent = "physics" }),
      budget("optics", { guaranteed = { h100 = 4 }, managers = { { kind = "User", name = "pi" } } }),
      budget("optics.lasers", { parent = "optics", guaranteed = { h100 = 4 } }),
      budget("physics.marked", { parent = "physics" }, { labels = { tier = "low" } }),
      budget("physics.group", { parent = "physics" }),
      budget("physics.member", { parent = "physics.group" }),
      budget("plasma", { guaranteed = { h100 = 2 } }),
    }) do
      last = api.add(object)
    end
    cluster.observed(last)
    eventually(function()
      assert.admitted(head.get(last))
    end)
  end)

  teardown(function()
    for _, object in ipairs(rbac) do
      api.delete(object)
    end
    cluster.reset()
  end)

  local function usage(user, ...)
    return shell.bursar("usage", "--kubeconfig", cluster.kubeconfig_of(user), ...)
  end

  it("sees the department's use, and that of its labs by name or with the right to list", function()
    api.patch(budget("plasma"), {
      spec = { limits = { h100 = 3 }, hours = { limits = { h100 = 50 } }, spend = { limits = { total = 70 } } },
    })
    local pod = cluster.pod("plasma", 2)
    own_role("budget-lister", { "list" }, "deputy")
    eventually(function()
      assert.matches("\nphysics +h100 +2 +10 ", shell.must(usage("head", "physics")))
      assert.matches(
        "plasma +h100 +2 +3 .*h100 per Month +0h +50h.*total per Month +0.00 +70.00",
        usage("head", "plasma")
      )
      local tree = shell.must(usage("deputy", "physics"))
      assert.matches("\nphysics +h100 +2 +10 .* plasma +h100 +2 +3 ", tree)
      assert.is_not.contains(tree, "secret")
    end)
    assert.contains(usage("head", "physics"), "ask for each tenant below by its name")
    assert.contains(usage("head", "phisics"), "no GPUBudget is named phisics")
    assert.contains(usage("roleless", "physics"), "or the GPUBudget of TENANT")
    assert.contains(usage("head", "physics", "--holders"), "needs to read the whole cluster for these flags")
    api.delete(pod)
    cluster.observed(
      api.patch(budget("plasma"), { spec = { limits = json.null, hours = json.null, spend = json.null } })
    )
  end)

  it("sees a lab's guarantee and grants, also where the lab has no limit", function()
    local function item()
      return json.decode(shell.must(usage("head", "plasma", "-o", "json")):match("%b{}")).items[1]
    end
    local pod = cluster.pod("plasma", 1)
    eventually(function()
      local row = assert(item())
      assert.same({ "h100", 1, 2, 0 }, { row.key, row.used, row.guaranteed, row.waiting })
    end)
    local grant = { ["until"] = "2999-01-01T00:00:00Z", reason = "deadline", limits = { h100 = 2 } }
    api.patch(budget("plasma"), { spec = { limits = { h100 = 3 }, grants = { grant } } })
    eventually(function()
      assert.same({ 5, "+2 until 2999-01-01T00:00:00Z (deadline)" }, { item().limit, item().grants })
    end)
    api.delete(pod)
    cluster.observed(api.patch(budget("plasma"), { spec = { limits = json.null, grants = json.null } }))
  end)

  it("does not keep in silence a lab that is labelled for another department", function()
    local function await_finding(found)
      eventually(function()
        assert.equal(found, api.condition(api.get(budget("adopted")), "Misconfigured").reason == "ParentLabelIgnored")
      end)
    end
    cluster.label("Namespace", "adopted", { [PARENT] = "secret" })
    await_finding(true)
    local message = "stays with the managers of physics: its GPUBudget's spec.parent is physics"
    assert.contains(shell.bursar("doctor"), message)
    eventually(function()
      assert.contains(shell.kubectl("get", "events", "--field-selector=reason=ParentLabelIgnored"), message)
    end)
    cluster.label("Namespace", "adopted", { [PARENT] = json.null })
    await_finding(false)
  end)

  it("can do none of these, and hears no other tenant's name", function()
    local before = specs()
    local owner = { { apiVersion = "v1", kind = "Namespace", name = "gone", uid = "0" } }
    local replace = api.patching(budget("plasma"), api.get(budget("plasma")))
    replace.method, replace.headers["Content-Type"] = "PUT", "application/json"
    for _, case in ipairs({
      { "raise their own budget", edit("physics", { limits = { h100 = 99 } }), NOT_BELOW },
      {
        "grant to their own budget",
        edit("physics", { grants = { { ["until"] = "2099-01-01", limits = { h100 = 1 } } } }),
        NOT_BELOW,
      },
      { "delete their own budget", delete("physics"), NOT_BELOW },
      { "edit the budget above", edit("uni", { enforcement = "Audit" }), NOT_BELOW },
      { "pull in another's budget", edit("secret", { parent = "physics" }), NOT_BELOW },
      {
        "name themselves a manager elsewhere",
        edit("secret", { managers = { { kind = "User", name = "head" } } }),
        NOT_BELOW,
      },
      { "delete another's budget", delete("secret"), NOT_BELOW },
      { "pull in a namespace that is elsewhere", create("hidden", { parent = "physics" }), NOT_BELOW },
      { "pull in a namespace that has no parent", create("default", { parent = "physics" }), NOT_BELOW },
      { "reserve a namespace that does not exist yet", create("future", { parent = "physics" }), NOT_BELOW },
      { "become the parent that an outsider names", create("physics.planned", { parent = "physics" }), NOT_BELOW },
      { "take a name of another's", create("secret.x", { parent = "physics" }), NOT_BELOW },
      { "create a root", create("physics.root", {}), NOT_BELOW },
      { "create under another", create("physics.x", { parent = "secret" }), NOT_BELOW },
      { "move a tenant out", edit("plasma", { parent = "secret" }), LEAVES },
      { "move a tenant up", edit("plasma", { parent = "uni" }), LEAVES },
      { "move a tenant to a parent that does not exist", edit("plasma", { parent = "nowhere" }), LEAVES },
      { "move a tenant out with its first budget", create("fresh", { parent = "uni" }), LEAVES },
      { "take a tenant's parent away", edit("adopted", { parent = json.null }), LEAVES },
      { "delete the budget that puts a tenant there", delete("adopted"), LEAVES },
      { "delete a group with members", delete("physics.group"), "still has tenants below it" },
      { "cut tenants off in a cycle through a label", edit("plasma", { parent = "intern" }), "would be below itself" },
      { "move a tenant by a label", edit("plasma", nil, { labels = { [PARENT] = "uni" } }), "labels or annotations" },
      { "set an annotation", create("fresh", {}, { annotations = { tier = "gold" } }), "labels or annotations" },
      { "remove a label", edit("physics.marked", nil, { labels = json.null }), "labels or annotations" },
      { "shed a label with its budget", delete("physics.marked"), "labels or annotations" },
      { "have a budget collected", edit("adopted", nil, { ownerReferences = owner }), "finalizers or owners" },
      {
        "keep a budget from deletion",
        edit("adopted", nil, { finalizers = { "example.com/x" } }),
        "finalizers or owners",
      },
      { "promise too much", edit("plasma", { guaranteed = { h100 = 5 } }), TOO_MUCH .. " 9, but it is guaranteed 8" },
      {
        "promise it in another spelling",
        create("fresh", { guaranteed = { ["gpu.cozystack.io/h100"] = 3 } }),
        TOO_MUCH,
      },
      { "promise it further down", edit("physics.member", { guaranteed = { h100 = 3 } }), TOO_MUCH },
      { "promise it twice by a move", edit("optics.lasers", { parent = "physics" }), TOO_MUCH },
      { "promise another key", edit("plasma", { guaranteed = { total = 1 } }), "but it is guaranteed 0" },
      { "undo preemptible", edit("plasma", { preemptible = false }), "preemptible is true for all of tenant physics" },
      { "undo whenFull", edit("plasma", { whenFull = "Wait" }), "whenFull is Refuse for all of tenant physics" },
      { "store a faulty budget", edit("plasma", { limits = { ["not a key"] = 1 } }), "not a key" },
      { "write a status", to_status(api.patching(budget("plasma"), { status = { summary = "x" } })), "cannot patch" },
      { "replace a budget", replace, "cannot update" },
      { "delete all budgets", delete(nil), "cannot deletecollection" },
      { "label a namespace", api.patching(api.object("Namespace", nil, "hidden"), {}), "cannot patch" },
      { "manage without being named", edit("plasma", { limits = { h100 = 1 } }), NOT_BELOW, as = "stranger" },
      { "manage without the role", edit("plasma", { limits = { h100 = 1 } }), "cannot patch", as = "roleless" },
      {
        "pass for a group of their name",
        edit("plasma", { limits = { h100 = 1 } }),
        NOT_BELOW,
        as = "stranger",
        group = "head",
      },
      { "edit a lab's own budget as its manager", edit("optics", { guaranteed = { h100 = 6 } }), NOT_BELOW, as = "pi" },
      {
        "promise more than the lab has",
        edit("optics.lasers", { guaranteed = { h100 = 5 } }),
        "but it is guaranteed 4",
        as = "pi",
      },
    }) do
      local what, request, text = table.unpack(case)
      local response = api.as(case.as or "head", case.group).send(request)
      assert.equal(403, response.code, what)
      assert.is_truthy(response.message:find(text, 1, true), what .. ": " .. response.message)
      assert.same({}, response.warnings, what)
      assert.is_true(
        not response.message:find("secret") or request.url:find("secret") ~= nil or what:find("name of") ~= nil,
        what
      )
    end
    assert.refused(head.get(budget(nil)), "cannot list")
    assert.same(before, specs())
  end)

  it("can do each of these, one right after the other", function()
    local applied = { annotations = { ["kubectl.kubernetes.io/last-applied-configuration"] = "{}" } }
    for _, case in ipairs({
      { "give a namespace its first budget", create("fresh", { guaranteed = { h100 = 2 } }, applied) },
      { "create a group", create("physics.theory", { parent = "physics", perUser = { limits = { h100 = 1 } } }) },
      { "move a tenant into it", edit("fresh", { parent = "physics.theory" }) },
      { "delete a budget", delete("fresh") },
      { "delete the empty group", delete("physics.theory") },
      { "use what that freed", edit("plasma", { guaranteed = { h100 = 4 } }) },
      { "change nothing", edit("plasma", { guaranteed = { h100 = 4 } }) },
      {
        "give it back, as one of a group",
        edit("plasma", { guaranteed = { h100 = 2 } }),
        as = "deputy",
        group = "office",
      },
      { "edit a budget that has labels", edit("physics.marked", { limits = { h100 = 1 }, preemptible = true }) },
      { "name a manager below", edit("plasma", { managers = { { kind = "User", name = "deputy" } } }) },
      { "manage a lab", edit("optics.lasers", { guaranteed = { h100 = 3 } }), as = "pi" },
    }) do
      local response = api.as(case.as or "head", case.group).send(case[2])
      assert.is_true(response.ok, case[1] .. ": " .. tostring(response.message))
    end
    assert.answered(409, head.send(create("plasma", {})), "already exists")
    cluster.await_no_holds()
  end)

  it("can use kubectl", function()
    for _, limit in ipairs({ 1, 2 }) do
      local file = shell.scratch(json.encode(budget("fresh", { limits = { h100 = limit } })))
      shell.must(shell.kubectl("--as=head", "apply", "-f", file))
    end
    shell.must(shell.kubectl("--as=head", "delete", "gpubudget", "fresh"))
  end)

  it("grants a raise that lapses by itself, and that the limit above still bounds", function()
    local grant =
      { ["until"] = os.date("!%Y-%m-%dT%H:%M:%SZ", os.time() + 3600), reason = "paper", limits = { h100 = 50 } }
    cluster.observed(head.send(edit("plasma", { limits = { h100 = 2 }, grants = { grant } })).body)
    assert.admitted(cluster.ask("plasma", 3))
    cluster.observed(head.send(edit("plasma", { enforcement = "Audit" })).body)
    assert.refused(cluster.ask("plasma", 11), "budget h100 of tenant physics is 10")

    grant["until"] = os.date("!%Y-%m-%dT%H:%M:%SZ", os.time() + 2)
    assert.admitted(head.send(edit("plasma", { enforcement = "Deny", grants = { grant } })))
    cluster.await_status("GPUBudget", "plasma", { limits = { h100 = "2" } })
    assert.equal("Lapsed", api.get(budget("plasma")).status.grants[1].phase)
    assert.refused(cluster.ask("plasma", 3), "budget h100 of tenant plasma is 2")
  end)

  it("lifts neither the maxRuntime above, nor a cap that the policy sets", function()
    policy.install({
      ["budgets.lua"] = [[
        local default = require("default.budgets")
        return { limits = function(t, now) return t.name == "adopted" and { h100 = 1 } or default.limits(t, now) end }
      ]],
    })
    cluster.edit("GPUBudget", "physics", { maxRuntime = "1h" })
    finally(function()
      cluster.edit("GPUBudget", "physics", { maxRuntime = json.null })
      cluster.edit("GPUBudget", "adopted", { enforcement = "Deny", maxRuntime = json.null })
      policy.reset()
    end)
    local grants = { { ["until"] = "2099-01-01", limits = { h100 = 4 } } }
    local granted = head.send(edit("adopted", { limits = { h100 = 3 }, grants = grants, maxRuntime = "48h" }))
    assert.matches("adds only 0 to h100", table.concat(granted.warnings))
    cluster.observed(granted.body)
    assert.refused(cluster.ask("adopted", 2), "budget h100 of tenant adopted is 1")
    local pod = api.dry_run(objects.pod("adopted", 1))
    assert.admitted(pod)
    assert.equal(3600, pod.body.spec.activeDeadlineSeconds)
    for _, mode in ipairs({ "Warn", "Audit" }) do
      assert.refused(head.send(edit("adopted", { enforcement = mode })), "cannot lower its enforcement")
    end
    assert.admitted(head.dry_run(budget("fresh", { enforcement = "Audit" })))
    cluster.edit("GPUBudget", "adopted", { enforcement = "Audit" })
    assert.admitted(head.send(edit("adopted", { grants = json.null, limits = json.null })))
  end)

  it("promises nothing of a percentage, and may keep one that a lab was given", function()
    cluster.node("n1", 16)
    cluster.observed(api.patch(budget("physics"), { spec = { guaranteed = { h100 = "50%" } } }))
    cluster.observed(api.patch(budget("plasma"), { spec = { guaranteed = { h100 = "12.5%" } } }))
    finally(function()
      api.patch(budget("plasma"), { spec = { guaranteed = { h100 = 2 } } })
      cluster.observed(api.patch(budget("physics"), { spec = { guaranteed = { h100 = 8 } } }))
      api.delete(api.object("Node", nil, "n1"))
    end)
    eventually(function()
      assert.refused(head.dry_run(budget("fresh", { guaranteed = { h100 = 1 } })), "is a percentage")
    end)
    assert.admitted(head.send(edit("plasma", { maxRuntime = "1h" })))
  end)

  it("promises the last 2 GPUs once, however many writes race", function()
    local requests = {}
    for i = 1, 20 do
      requests[i] = create("physics.race-" .. i, { parent = "physics", guaranteed = { h100 = 1 } })
      requests[i].headers["Impersonate-User"] = "head"
    end
    local admitted = 0
    for i, response in ipairs(http.start(requests)()) do
      response = eventually(function()
        response = response.code == 429 and http.send(requests[i]) or response
        assert.not_equal(429, response.code)
        return response
      end)
      admitted = admitted + (response.ok and 1 or 0)
      assert.is_true(response.ok or response.message:find(TOO_MUCH, 1, true) ~= nil, response.message)
    end
    assert.equal(2, admitted)
  end)

  it("keeps a right to write budgets that comes from elsewhere", function()
    for _, user in ipairs({ "both", "wild", "gitops" }) do
      local writer = api.as(user)
      assert.admitted(writer.send(create(user, { parent = "secret" })))
      assert.admitted(writer.send(edit(user, { parent = "uni" }, { labels = { tier = "gold" } })))
      assert.refused(writer.send(edit(user, { limits = { ["not a key"] = 1 } })), "not a key")
      assert.admitted(writer.send(delete(user)))
    end
  end)

  it("can write nothing in an outage, whatever the chart's failurePolicy", function()
    local open = shell.helm("template", "chart", "--set=failurePolicy=Ignore", "--show-only=templates/webhooks.yaml")
    assert.matches("path: /validate%-manager%s+failurePolicy: Fail\n", open)
    replicas.stop()
    for _, request in ipairs({
      create("fresh", {}),
      edit("plasma", nil, { labels = { a = "b" } }),
      delete("optics.lasers"),
    }) do
      assert.answered(500, head.send(request), "managers.bursar.dev")
    end
    assert.admitted(api.as("both").send(delete("optics.lasers")))
  end)
end)
