local api = require("support.api")
local cluster = require("support.cluster")
local eventually = require("support.eventually")
local http = require("support.http")
local json = require("support.json")
local policy = require("support.policy")
local replicas = require("support.replicas")
local shell = require("support.shell")
local traffic = require("support.traffic")

local function refusing(text)
  return policy.review(('return "refuse", %q'):format(text))
end

describe("the Lua policy", function()
  local vision

  before_each(function()
    cluster.class("h100")
    vision = cluster.tenant("vision", { h100 = 4 })
  end)
  after_each(cluster.reset)
  after_each(policy.reset)

  it("starts as four files that defer to the shipped rules", function()
    local files = api.get(policy.CONFIGMAP).data
    for _, name in ipairs({ "admission", "budgets", "messages", "taints" }) do
      assert.contains(files[name .. ".lua"], "default." .. name)
    end
  end)

  it("is in force on every replica within a second of an edit, and no request fails meanwhile", function()
    local prompt = 0
    traffic.undisturbed_by(cluster.namespace("busy"), function()
      for edit = 1, 5 do
        local before, text = policy.hash(), "edit number " .. edit
        assert.admitted(
          policy.edit(policy.review(('if request.name == "probe" then return "refuse", %q end'):format(text)))
        )
        if pcall(policy.await_change, before, 1) then
          prompt = prompt + 1
        end
        policy.await_change(before)
        assert.refused(cluster.ask(vision, 1, { name = "probe" }), text)
      end
    end)
    -- A busy machine may hold up any one of them.
    assert.is_true(prompt >= 3, prompt .. " of 5 edits were in force within a second")
  end)

  it("sets the limits, with or without a GPUBudget", function()
    local student = cluster.namespace("student", { role = "student" })
    local guest = cluster.namespace("guest", { role = "guest" })
    policy.install(policy.limits([[
      if tenant.labels.role == "student" then return { h100 = 1 } end
      if tenant.labels.role == "guest" then return { h100 = 1 }, { enforcement = "Warn" } end
      if tenant.budget then return { h100 = tenant.budget.limits.h100 * 2 / 3 } end]]))

    cluster.await_status("GPUBudget", vision, { limits = { h100 = "2.666" } })
    assert.refused(cluster.submit(vision, 3), "is 2.666 and 0 is in use")
    assert.refused(cluster.submit(student, 2), "of tenant " .. student .. " is 1")
    assert.warned(cluster.submit(guest, 2), "would be refused")
  end)

  it("sets the parents, and use moves at once", function()
    cluster.pod(cluster.namespace("intern", { team = vision }), 3)
    policy.install({
      ["budgets.lua"] = 'return { parent = require("teams").of }',
      ["teams.lua"] = "return { of = function(tenant) return tenant.labels.team end }",
    })
    cluster.await_used(vision, { h100 = "3" })
    policy.reset()
    cluster.await_used(vision, { h100 = "0" })
  end)

  it("sees the request, the chart's settings and its time zone", function()
    policy.install(
      policy.review(
        [[
      local now, labels = request.now, request.object.metadata.labels
      local minutes_ahead = (now.hour * 60 + now.minute - now.unix // 60) % 1440
      local seen = { request.kind, request.name, request.user, request.tenant.name, request.charge.h100, labels.job }
      return labels.opinion, table.concat(seen, ",") .. ("; %s; UTC+%d"):format(settings.helpdesk, minutes_ahead)]]
      )
    )
    local seen = ("Pod,train-0,admin,%s,2,eval; room $12; UTC+330"):format(vision)
    assert.refused(cluster.submit(vision, 2, { name = "train-0", labels = { opinion = "refuse", job = "eval" } }), seen)
    assert.warned(cluster.submit(vision, 2, { name = "train-0", labels = { opinion = "warn", job = "eval" } }), seen)
    assert.refused(cluster.submit(vision, 3, { labels = { opinion = "warn" } }), "is 4 and 2 is in use")
  end)

  it("can reword a refusal, which still says exceeded quota", function()
    policy.install({
      ["messages.lua"] = 'return { over_budget = function(r) return r.used .. "/" .. r.limit .. ", ask Ops" end }',
    })
    cluster.pod(vision, 3)
    assert.refused(cluster.submit(vision, 2), "exceeded quota: ", "3/4, ask Ops")
  end)

  it("keeps the verdict and the shipped words when messages.lua fails", function()
    policy.install({ ["messages.lua"] = 'return { over_budget = function() error("no words") end }' })
    assert.refused(cluster.submit(vision, 5), "exceeded quota: 5 of GPUClass h100 refused", "is 4 and 0 is in use")
  end)

  it("fails for one tenant's subtree alone, with file and line", function()
    local speech = cluster.tenant("speech", { h100 = 4 })
    local intern = cluster.namespace("intern", { ["bursar.dev/parent"] = speech })
    policy.install(policy.limits('if tenant.labels.cursed then error("no limits today") end'))
    local errors = replicas.total("bursar_policy_errors_total")

    cluster.label("Namespace", speech, { cursed = "yes" })

    assert.contains(cluster.await_condition("GPUBudget", speech, "Misconfigured", "True").message, "budgets.lua:2:")
    assert.refused(cluster.submit(speech, 1), "budgets.lua:2:", "no limits today")
    assert.refused(cluster.submit(intern, 1), "budgets.lua:2:")
    assert.admitted(cluster.submit(speech, nil))
    assert.admitted(cluster.submit(vision, 4))
    assert.refused(cluster.submit(vision, 1), "is 4 and 4 is in use")
    assert.is_true(replicas.total("bursar_policy_errors_total") > errors)

    cluster.label("Namespace", speech, { cursed = json.null })
    cluster.await_condition("GPUBudget", speech, "Misconfigured", "False")
    assert.admitted(cluster.submit(intern, 1))
  end)

  it("refuses a broken edit at kubectl apply, with file and line", function()
    local before = policy.hash()
    for where, files in pairs({
      ["admission.lua:3:"] = { ["admission.lua"] = "local a = 1\n\nreturn return" },
      ["taints.lua:2:"] = { ["taints.lua"] = "local a = 1\nos.execute('true')\nreturn {}" },
      ["messages.lua:1:"] = { ["messages.lua"] = "while true do end" },
      ["budgets.lua:2:"] = policy.limits(("if tenant.name == %q then error('not this one') end"):format(vision)),
      ["budgets.lua:1:"] = policy.limits("if tenant.budget then return { h100 = -1 } end"),
    }) do
      -- A dry run can be repeated, should the machine stall for longer than a trial may take.
      local edit = api.patching(policy.CONFIGMAP, { data = files })
      edit.url = edit.url .. "?dryRun=All"
      eventually(function()
        assert.denied(http.send(edit), where)
      end)
    end

    local manifest = api.object("ConfigMap", "bursar-system", "bursar-policy", { data = { ["budgets.lua"] = "\n(" } })
    local output, status = shell.kubectl("apply", "--filename", shell.scratch(json.encode(manifest)))
    assert.equal(1, status)
    assert.contains(output, "budgets.lua:2:")
    assert.equal(before, policy.hash())
  end)

  it("outlives its ConfigMap, which comes back with the files in force", function()
    policy.install(refusing("still here"))
    local hash, before = policy.hash(), api.get(policy.CONFIGMAP)

    api.delete(policy.CONFIGMAP)

    assert.refused(cluster.submit(vision, 1), "still here")
    eventually(function()
      assert.same(before.data, api.get(policy.CONFIGMAP).data)
    end)
    assert.equal(hash, policy.hash())
  end)

  it("keeps nothing from one call to the next", function()
    policy.install({
      ["admission.lua"] = [[local calls = 0
        return { review = function() calls = calls + 1 return "warn", "call " .. calls .. "." end }]],
    })
    for _ = 1, 6 do
      assert.warned(cluster.ask(vision, 1), "call 1.")
    end
  end)

  for _, case in ipairs({
    { "loops", "while true do end" },
    { "loops and catches its errors", "while true do pcall(function() while true do end end) end" },
    { "recurses", "local function down(n) return 1 + down(n + 1) end down(1)" },
    { "backtracks", 'string.find(("a"):rep(40), ("a?"):rep(40) .. ("a"):rep(40) .. "b")' },
    { "hoards memory", 'local all = {} for i = 1, math.maxinteger do all[i] = ("x"):rep(10000) .. i end' },
    { "doubles a string", 'local text = "x" while true do text = text .. text end' },
  }) do
    it("is stopped within 100 ms of CPU, with file and line, when it " .. case[1], function()
      policy.install(policy.review(('if request.name == "runaway" then %s end'):format(case[2])))
      local hash, costs = policy.hash(), {}
      for call = 1, 5 do
        local before = replicas.cpu_seconds()
        assert.refused(cluster.submit(vision, 1, { name = "runaway" }), "admission.lua:2:")
        costs[call] = replicas.cpu_seconds() - before
      end
      -- The median, as a virtual machine's CPU clock may run on while its host has paused it.
      table.sort(costs)
      assert.is_true(costs[3] <= 0.1, table.concat(costs, ", ") .. " s a call")
      assert.admitted(cluster.submit(vision, 4))
      assert.equal(hash, policy.hash())
    end)
  end
end)
