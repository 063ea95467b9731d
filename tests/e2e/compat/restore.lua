-- Puts a release's samples into the sandbox while no replica runs, as an upgrade would find them.
local api = require("support.api")
local assert = require("luassert")
local cluster = require("support.cluster")
local eventually = require("support.eventually")
local json = require("support.json")
local replicas = require("support.replicas")
local scene = require("tests.e2e.compat.scene")
local mime = require("mime")
local shell = require("support.shell")
local tablex = require("pl.tablex")

local restore = {}

local function remove(object)
  local answer = api.try_get(object)
  if answer.ok and answer.body.metadata.finalizers then
    api.patch(object, { metadata = { finalizers = json.null } })
  end
  if api.try_get(object).ok then
    pcall(api.delete, object) -- The garbage collector may be first.
    cluster.await_gone(object)
  end
end

-- Stops the replicas, and removes the webhooks and all that a scene has but its namespaces.
function restore.clear()
  replicas.stop()
  remove(api.object("ValidatingWebhookConfiguration", nil, "bursar"))
  remove(api.object("MutatingWebhookConfiguration", nil, "bursar"))
  scene.install_kubevirt()
  for i = #scene.KINDS, 1, -1 do
    eventually(function()
      for _, object in ipairs(scene.KINDS[i].kind ~= "Namespace" and scene.list(scene.KINDS[i]) or {}) do
        remove(object)
      end
    end)
  end
end

local function portable(sample)
  local copy = tablex.deepcopy(sample)
  for _, field in ipairs({ "uid", "resourceVersion", "creationTimestamp", "generation" }) do
    copy.metadata[field] = nil
  end
  return copy
end

-- In place of any object of its name. Returns it as it is stored.
function restore.object(sample)
  local object = portable(sample)
  if object.kind == "Namespace" and api.try_get(object).ok then
    return api.patch(object, { metadata = { labels = object.metadata.labels } })
  end
  remove(object)
  local stored = eventually(function()
    return api.add(object)
  end)
  local lost_status = object.status and not tablex.deepcompare(object.status, stored.status)
  return lost_status and api.set_status(object, object.status) or stored
end

-- Objects get new uids, and so do the references to them. Returns a list of { sent, stored }.
function restore.snapshot(items)
  local uids, restored = {}, {}
  for i, sample in ipairs(items) do
    local sent = json.decode((json.encode(sample):gsub("%x+%-%x+%-%x+%-%x+%-%x+", uids)))
    local stored = restore.object(sent)
    restored[i], uids[sample.metadata.uid] = { sent = portable(sent), stored = portable(stored) }, stored.metadata.uid
  end
  -- A VMI and its launcher refer to each other.
  for _, each in ipairs(restored) do
    for old, node in pairs((each.sent.status or {}).activePods or {}) do
      if uids[old] then
        api.patch(each.sent, { status = { activePods = { [old] = json.null, [uids[old]] = node } } })
      end
    end
  end
  return restored
end

-- A ledger names its own uid and generation, and versions of its etcd. Only those numbers are changed: the floors to
-- one that has passed, and the bases of updates to one that is yet to come, so that they stay undecided.
function restore.ledger(sample)
  local live = cluster.ledger()
  local version, floors, holds = sample.data:match("^(%S+) %S+ %d+\n(F[^\n]*)(\n.*)")
  local seal = ("%s %s %d\n"):format(version, live.metadata.uid, live.metadata.generation + 1)
  local data = seal
    .. floors:gsub("=%d+", "=1")
    .. holds:gsub("(\nH" .. (" %S+"):rep(5) .. ") [1-9]%d*", "%1 999999999")
  assert.equal(data, api.patch(live, { data = data }).data)
end

-- A CA and a pair from it, of the sort that a release makes.
local function issue()
  local ca, ca_key, certificate, key = shell.scratch(), shell.scratch(), shell.scratch(), shell.scratch()
  local function request(...)
    local curve = "ec_paramgen_curve:P-256"
    shell.run({ "openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", curve, "-nodes", "-days", "90", ... })
  end
  request("-subj", "/CN=" .. ca:match("[^/]+$"), "-out", ca, "-keyout", ca_key)
  local extensions = { "subjectAltName=DNS:bursar.bursar-system.svc", "basicConstraints=CA:FALSE" }
  local signed = { "-CA", ca, "-CAkey", ca_key, "-addext", extensions[1], "-addext", extensions[2] }
  request("-subj", "/CN=bursar", "-out", certificate, "-keyout", key, table.unpack(signed))
  return shell.read(ca), shell.read(certificate), shell.read(key)
end

-- Fills the shape of the Secret with new keys. Returns it as it is stored.
function restore.secret(shape)
  local secret, texts, ca, next_ca = tablex.deepcopy(shape), {}
  ca, texts["tls.crt"], texts["tls.key"] = issue()
  next_ca, texts["next.crt"], texts["next.key"] = issue()
  texts["ca.crt"] = ca .. next_ca
  for key, labels in pairs(shape.data) do
    local made = {}
    for label in texts[key]:gmatch("BEGIN ([%u ]+)") do
      made[#made + 1] = label
    end
    assert.same(labels, made, key)
    secret.data[key] = mime.b64(texts[key])
  end
  return restore.object(secret)
end

return restore
