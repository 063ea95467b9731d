local api = require("support.api")
local cluster = require("support.cluster")
local eventually = require("support.eventually")
local replicas = require("support.replicas")
local scene = require("support.chaos.scene")
local webhook = require("support.webhook")

local SECRET = api.object("Secret", "bursar-system", "bursar-tls")

-- Returns a function that installs it again, as `helm upgrade` would.
local function delete_crd(name)
  local crd = api.get(api.object("CustomResourceDefinition", nil, name))
  api.delete(crd)
  cluster.await_gone(crd)
  return function()
    api.add(api.object("CustomResourceDefinition", nil, name, { spec = crd.spec }))
  end
end

local function assert_new_ledger(old, lost)
  assert.not_equal(old.metadata.uid, cluster.ledger().metadata.uid)
  local failures = scene.failures()
  assert.is_true(failures[#failures].time - lost >= 35, "it opened while a lost hold's pod could still be stored")
end

describe("under load, the budget holds and bursar heals", function()
  scene.under_load()

  it("after the ledger is deleted", function()
    local ledger, deleted = cluster.ledger(), scene.now()
    api.delete(ledger)
    scene.await_failure("ledger")
    scene.await_healing("deleted ledger", deleted)
    assert_new_ledger(ledger, deleted)
  end)

  it("after the Secret is deleted, which fails no request", function()
    local function bundle()
      return api.get(webhook.CONFIGURATION).webhooks[1].clientConfig.caBundle
    end
    local old, deleted = api.get(SECRET), scene.now()
    api.delete(old)
    eventually(function()
      local new = api.get(SECRET)
      assert.not_equal(old.data["tls.crt"], new.data["tls.crt"])
      assert.equal(new.data["ca.crt"], bundle())
      assert.equal(1, select(2, webhook.decode_base64(bundle()):gsub("BEGIN CERTIFICATE", "")), "CAs in the bundle")
    end, 45 + eventually.SLACK)
    print(("# deleted Secret: only the new CA is trusted after %.1f s"):format(scene.now() - deleted))
    assert.answered(400, webhook.post("/validate-pod", "{}"))
    scene.await_healing("deleted Secret")
    assert.same({}, scene.failures())
  end)

  it("after the CRD of GPUClaims is deleted, which makes the replicas unready, and installed again", function()
    local install = delete_crd("gpuclaims.gpu.cozystack.io")
    for _, i in ipairs(replicas.ALL) do
      eventually(function()
        assert.answered(503, replicas.probe(i, "/readyz"), "gpuclaims", "404")
      end)
    end
    install()
    scene.await_healing("deleted CRD of GPUClaims")
  end)

  it("after the ledger's CRD is deleted and installed again", function()
    local ledger = cluster.ledger()
    local install = delete_crd("gpuledgers.bursar.dev")
    scene.await_failure("ledger")
    install()
    local installed = scene.now()
    scene.await_healing("deleted CRD of the ledger")
    assert_new_ledger(ledger, installed)
  end)
end)
