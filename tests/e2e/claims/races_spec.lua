local api = require("support.api")
local claims = require("support.claims")
local cluster = require("support.cluster")
local eventually = require("support.eventually")
local http = require("support.http")
local objects = require("support.objects")
local replicas = require("support.replicas")
local system = require("system")

local STALLED = { stalled = "yes" }

local function admission_object(kind, spec)
  return { apiVersion = "admissionregistration.k8s.io/v1", kind = kind, metadata = { name = "stall" }, spec = spec }
end

-- Makes the API server turn down every bind of a claim with the label STALLED, which leaves the binder's hold open.
-- Returns the function that ends this.
local function stall_binds(namespace)
  local rule = {
    apiGroups = { "gpu.cozystack.io" },
    apiVersions = { "*" },
    operations = { "UPDATE" },
    resources = { "gpuclaims/status", "gpudevices/status" },
  }
  local policy = api.add(admission_object("ValidatingAdmissionPolicy", {
    matchConstraints = { resourceRules = { rule }, objectSelector = { matchLabels = STALLED } },
    validations = { { expression = "object.?status.?phase.orValue('') != 'Bound'", message = "stalled" } },
  }))
  local binding = api.add(
    admission_object("ValidatingAdmissionPolicyBinding", { policyName = "stall", validationActions = { "Deny" } })
  )
  local function resume()
    local admin = api.as("root", "system:masters")
    admin.delete(binding)
    admin.delete(policy)
  end
  finally(resume)

  local probe = claims.queue(namespace, "no-such-class", 1, { labels = STALLED })
  eventually(function()
    local bind = api.patching(probe, { status = { phase = "Bound" } })
    bind.url = bind.url .. "/status?dryRun=All"
    assert.answered(422, http.send(bind), "stalled")
  end)
  api.delete(probe)
  cluster.await_gone(probe)
  return resume
end

-- The stored holds on claims, as { id, name, base }.
local function bind_holds()
  local holds = {}
  for id, name, base in cluster.ledger().data:gmatch("\nH (%S+) gpu%a+ %S+ (%S+) %S+ (%d+)") do
    table.insert(holds, { id = id, name = name, base = base })
  end
  return holds
end

local function assert_a_bind_is_stalled()
  assert.matches("\nH %S+ gpu%a+ %S+ stalled%-", cluster.ledger().data)
end

-- Waits until every claim is Bound or waits for that reason and no hold is open. Returns the bound units by node.
local function await_outcome(reason, seconds)
  return eventually(function()
    assert.same({}, bind_holds())
    local units = {}
    for _, kind in ipairs(claims.KINDS) do
      for _, claim in ipairs(api.list(kind)) do
        local state = claims.describe(claim)
        local node = state:match("^Bound on (%S+)$")
        if node then
          units[node] = (units[node] or 0) + claim.spec.count
        else
          assert.equal("Pending, waiting: " .. reason, state, claim.metadata.name)
        end
      end
    end
    return units
  end, seconds)
end

local function sum(units)
  local total = 0
  for node, count in pairs(units) do
    assert.is_true(count <= 4, node .. " is overbooked")
    total = total + count
  end
  return total
end

describe("with 16 free units", function()
  local parent, teams

  before_each(function()
    parent, teams = objects.unique("research"), {}
    for i = 1, 4 do
      cluster.node("n" .. i, 4)
      teams[i] = cluster.namespace("team", { ["bursar.dev/parent"] = parent })
    end
    cluster.class("h100")
    cluster.await_free("h100", 16, 4)
  end)
  after_each(cluster.reset)

  local function order(i, labels)
    return objects.claim(teams[i % 4 + 1], "h100", 1, { kind = claims.KINDS[i % 8 < 4 and 1 or 2], labels = labels })
  end

  it("60 orders at once fill every node and overbook none", function()
    local answers = http.tally(api.burst(60, order)())
    assert.equal(60, answers[201] + (answers[403] or 0))
    assert.same({ n1 = 4, n2 = 4, n3 = 4, n4 = 4 }, await_outcome("Capacity", 30))
    cluster.await_free("h100", 0, 0)
  end)

  it("orders and pods that race for one budget get exactly that much", function()
    cluster.budget(parent, { h100 = 10 })
    api.burst(60, function(i)
      return i % 3 == 0 and objects.pod(teams[1], 1) or order(i)
    end, 8)()
    assert.equal(10, sum(await_outcome("Budget", 30)) + #api.list("Pod", teams[1]))
    cluster.await_used(parent, { h100 = "10" })
  end)

  it("exactly 10 of 200 orders are bound on a budget of 10, though the leader is killed amid its binds", function()
    cluster.budget(parent, { h100 = 10 })
    local resume, wait = stall_binds(teams[1]), nil
    replicas.leaderless(function()
      wait = api.burst(200, function(i)
        -- Too few can be written to fill the budget, so some bind must stall.
        local stalls = i > 6
        local claim = order(i, stalls and STALLED or nil)
        claim.metadata.name = (stalls and "stalled-" or "plain-") .. i
        return claim
      end, 16)
      eventually(function()
        assert.is_true(#api.list("GPUClaim", teams[1]) >= 12)
      end, 30)
    end)
    local leader = replicas.leader()
    -- Frozen, no replica can fence the bind between the look and the kill.
    eventually(function()
      assert_a_bind_is_stalled()
      replicas.frozen(function()
        assert_a_bind_is_stalled()
        replicas.kill(leader)
      end)
    end)
    resume()
    local answers = http.tally(wait())
    replicas.start()

    assert.is_true(answers[201] > 16)
    assert.equal(10, sum(await_outcome("Budget", 90)))
    cluster.await_used(parent, { h100 = "10" })
    eventually(function()
      assert.equal(6, api.get(objects.class("h100")).status.free)
    end)
  end)

  it("a bind that is never written keeps its budget and node until it is fenced", function()
    cluster.budget(parent, { h100 = 6 })
    local resume, since = stall_binds(teams[1]), system.monotime()
    local claim = claims.add(teams[1], "h100", 4, { labels = STALLED })
    local hold = eventually(function()
      return (assert(bind_holds()[1]))
    end)
    assert.equal(claim.metadata.name, hold.name)

    assert.refused(cluster.submit(teams[2], 3), "is 6 and 4 is in use")
    claims.bound(teams[2], "h100", 2, "n2")

    eventually(function()
      assert.equal(hold.base, (api.get(claim).metadata.annotations or {})["bursar.dev/fence"])
    end, 25)
    assert.is_true(system.monotime() - since >= 10, "it was fenced early")
    eventually(function()
      assert.is_not.contains(cluster.ledger().data, "\nH " .. hold.id .. " ")
    end)
    assert.matches("^Pending", claims.state(claim))

    resume()
    claims.await(claim, "Bound on n1", 40)
    assert.same({ n1 = 4, n2 = 2 }, await_outcome("Budget", 30))
  end)
end)
