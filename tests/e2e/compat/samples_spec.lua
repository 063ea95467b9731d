-- Today's CRDs and operator on what each release stored. The specs of a release run in order, on one cluster.
local api = require("support.api")
local claims = require("support.claims")
local cluster = require("support.cluster")
local eventually = require("support.eventually")
local files = require("tests.compat.files")
local json = require("support.json")
local objects = require("support.objects")
local policy = require("support.policy")
local pools = require("support.pools")
local replicas = require("support.replicas")
local restore = require("tests.e2e.compat.restore")
local scene = require("tests.e2e.compat.scene")
local shell = require("support.shell")

-- A later CRD may add a default, but must keep every field.
local function assert_kept(sent, stored, at)
  if type(sent) ~= "table" or type(stored) ~= "table" then
    return assert.equal(sent, stored, at)
  end
  for key, value in pairs(sent) do
    assert_kept(value, stored[key], at .. "." .. key)
  end
end

local function find(items, kind, matches)
  for _, item in ipairs(items) do
    if item.kind == kind and (not matches or matches(item)) then
      return item
    end
  end
  error("the snapshot has no such " .. kind)
end

for _, release in ipairs(files.releases()) do
  describe("what " .. release.version .. " stored", function()
    local expected, items = release.expected, release.json("snapshot.json").items
    local restored, secret

    lazy_setup(function()
      restore.clear()
      restored = restore.snapshot(items)
      restore.object(release.json("policy-last-good.json"))
      local broken = release.json("policy.json")
      broken.data["budgets.lua"] = "return {"
      restore.object(broken)
      secret = restore.secret(release.json("tls-shape.json"))
      replicas.start_with(release.path("values.yaml"))
    end)

    it("is accepted by the CRDs, which prune nothing", function()
      local counts = {}
      for _, each in ipairs(restored) do
        local kind = each.sent.kind
        if each.sent.apiVersion:find("^bursar%.dev/") or each.sent.apiVersion:find("^gpu%.cozystack%.io/") then
          assert_kept(each.sent, each.stored, kind .. " " .. each.sent.metadata.name)
          counts[kind] = (counts[kind] or 0) + 1
        end
      end
      assert.same(expected.kinds, counts)
    end)

    it("has a last good policy that runs, and a policy that takes over from it", function()
      assert.equal(expected.policy_hash, policy.hash())
      replicas.await_metric("bursar_findings", { reason = "PolicyNotLoaded" }, 1)
      api.patch(policy.CONFIGMAP, { data = release.json("policy.json").data })
      replicas.await_metric("bursar_findings", { reason = "PolicyNotLoaded" }, 0)
      assert.equal(expected.policy_hash, policy.hash())
      assert.refused(cluster.ask("vision", 1, { name = "miner" }), "these GPUs are for research")
      local another = scene.FOLDER .. "/../inputs/shipped"
      shell.must(shell.bursar("policy", "push", "--dry-run", another))
    end)

    it("is counted as the release counted it, with every claim where it was", function()
      for tenant, keys in pairs(expected.budgets) do
        for key, numbers in pairs(keys) do
          replicas.await_metric("bursar_budget_used", { tenant = tenant, key = key }, numbers[1])
          assert.equal(numbers[2], replicas.metric(1, "bursar_budget_limit", { tenant = tenant, key = key }))
        end
      end
      for class, free in pairs(expected.free) do
        replicas.await_metric("bursar_class_free_units", { class = class }, free)
      end
      -- Once this is bound, the binder has been over the others.
      api.delete(claims.bound(cluster.namespace("probe"), "h100", 1, "n1"))
      local states = {}
      for _, kind in ipairs(claims.KINDS) do
        for _, claim in ipairs(api.list(kind)) do
          states[claim.metadata.name] = not claim.metadata.namespace:find("^probe") and claims.describe(claim) or nil
        end
      end
      assert.same(expected.claims, states)
    end)

    it("has a request for the pools' status that gets the same answer", function()
      local request = find(items, "ResourcePoolStatusRequest")
      local again = { apiVersion = request.apiVersion, spec = request.spec }
      local answer = pools.answer(api.add(api.object(request.kind, nil, "again", again)))
      assert.equal(expected.pools, pools.counts(answer.totals))
      assert_kept(request.status.pools, answer.pools, "pools")
    end)

    -- Only the present period's hours are in a budget, so a copy of the record is moved to today.
    it("has records of hours that count", function()
      local record = find(items, "GPUUsage", function(usage)
        return usage.spec.namespace == "archive"
      end)
      assert_kept(record.spec, api.get(record).spec, "the record")
      local tenant = cluster.tenant("moved", {}, { hours = { limits = { h100 = 1 } } })
      local today = cluster.today(record.spec.timeZone)
      local spec = json.decode(json.encode(record.spec))
      spec.namespace, spec.month, spec.seconds = tenant, today:sub(1, 7), { [today] = select(2, next(spec.seconds)) }
      spec.meteredUntil = os.date("!%Y-%m-%dT%H:%M:%SZ")
      api.add(api.object("GPUUsage", nil, spec.month .. "." .. tenant, { spec = spec }))
      eventually(function()
        local hours = replicas.metric(1, "bursar_budget_hours_used", { tenant = tenant })
        assert.near(expected.seconds.archive / 3600, hours, 0.001)
      end)
      assert.equal(0, replicas.metric(1, "bursar_findings", { reason = "Malformed" }))
    end)

    it("has reports of replicas that the commands read", function()
      local lease, annotations = release.json("replicas.json"), {}
      for key, report in pairs(lease.metadata.annotations) do
        local now = os.date('!"time":"%Y-%m-%dT%H:%M:%SZ"')
        annotations[key .. "0"] = report:gsub('"time":"[^"]*"', now):gsub('"name":"', "%0old-")
      end
      api.patch(lease, { metadata = { annotations = annotations } })
      local seen = { leaders = 0 }
      for _, row in ipairs(json.decode((shell.bursar("policy", "status", "-o", "json"))).items) do
        if row.name:find("^old%-") then
          table.insert(seen, ("%s %s %s"):format(row.version, row.state, row.policyHash))
          seen.leaders = seen.leaders + (row.leader and 1 or 0)
        end
      end
      local each = ("%s Ready %s"):format(release.version, expected.policy_hash)
      assert.same({ each, each, leaders = 1 }, seen)
    end)

    it("has a rotation of the certificate that is carried on", function()
      eventually(function()
        assert.equal(secret.data["next.crt"], api.get(secret).data["tls.crt"])
      end)
      assert.admitted(cluster.ask("vision", 1))
    end)

    it("has a ledger that opens at once, with every hold charged", function()
      cluster.await_no_holds()
      replicas.stop()
      restore.ledger(release.json("ledger.json"))
      replicas.start()
      replicas.await_metric("bursar_ledger_sealed", {}, 1)
      assert.equal(expected.holds, cluster.holds("busy"))
      for key, held in pairs(expected.held) do
        replicas.await_metric("bursar_budget_used", { tenant = "busy", key = key }, held)
      end
      assert.refused(api.dry_run(objects.pod("busy", 30)), ("is 30 and %d is in use"):format(expected.held.h100))
    end)
  end)
end
