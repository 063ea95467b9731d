-- cert-manager does not run here. The spec has its kinds, and does with openssl what they ask for.
local api = require("support.api")
local cluster = require("support.cluster")
local eventually = require("support.eventually")
local install = require("support.life.install")
local objects = require("support.objects")
local replicas = require("support.replicas")
local shell = require("support.shell")
local traffic = require("support.traffic")
local webhook = require("support.webhook")

local GROUP, NAMESPACE = "cert-manager.io/v1", "bursar-system"

local function spec_of(kind, name)
  return api.get({ apiVersion = GROUP, kind = kind, metadata = { namespace = NAMESPACE, name = name } }).spec
end

local function stored(secret, key)
  return api.get(api.object("Secret", NAMESPACE, secret)).data[key]
end

local function as_file(secret, key)
  return shell.scratch(webhook.decode_base64(stored(secret, key)))
end

-- Writes the Certificate's Secret, with a new key, and returns the certificate's file.
local function issue(name)
  local spec, key, certificate = spec_of("Certificate", name), shell.scratch(), shell.scratch()
  local issuer = spec_of("Issuer", spec.issuerRef.name)
  assert.same({ "ECDSA", 256 }, { spec.privateKey.algorithm, spec.privateKey.size })
  local words = { "openssl", "req", "-x509", "-config", "/dev/null", "-key", key, "-out", certificate }
  local function add(...)
    table.move({ ... }, 1, select("#", ...), #words + 1, words)
  end
  shell.run({ "openssl", "ecparam", "-genkey", "-name", "prime256v1", "-noout", "-out", key })
  add("-days", math.ceil(spec.duration:match("^(%d+)h0m0s$") / 24))
  add("-subj", spec.commonName and "/CN=" .. spec.commonName or "/")
  add("-addext", "basicConstraints=critical,CA:" .. (spec.isCA and "TRUE" or "FALSE"))
  if spec.dnsNames then
    add("-addext", "subjectAltName=critical,DNS:" .. table.concat(spec.dnsNames, ",DNS:"))
  end
  local ca = issuer.selfSigned and certificate or as_file(issuer.ca.secretName, "tls.crt")
  if issuer.ca then
    add("-CA", ca, "-CAkey", as_file(issuer.ca.secretName, "tls.key"))
  end
  shell.run(words)

  local secret = api.object("Secret", NAMESPACE, spec.secretName, {
    type = "kubernetes.io/tls",
    stringData = { ["tls.crt"] = shell.read(certificate), ["tls.key"] = shell.read(key), ["ca.crt"] = shell.read(ca) },
  })
  if not api.create(secret).ok then
    api.patch(secret, secret)
  end
  return certificate
end

local function inject()
  for _, configuration in ipairs(install.CONFIGURATIONS) do
    local object = api.get(configuration)
    local namespace, name = object.metadata.annotations["cert-manager.io/inject-ca-from"]:match("(.*)/(.*)")
    assert.equal(NAMESPACE, namespace)
    local bundle = stored(spec_of("Certificate", name).secretName, "ca.crt")
    for _, entry in ipairs(object.webhooks) do
      entry.clientConfig.caBundle = bundle
    end
    api.patch(object, { webhooks = object.webhooks })
  end
end

describe("with cert-manager", function()
  local crds, vision

  setup(function()
    install.wipe()
    crds = {
      install.define(GROUP, "Issuer", "issuers", "Namespaced"),
      install.define(GROUP, "Certificate", "certificates", "Namespaced"),
    }
  end)
  teardown(function()
    for _, crd in ipairs(crds) do
      api.delete(crd)
    end
    cluster.reset()
  end)

  it("the replicas wait for its Secret, make none of their own, and then serve what it issued", function()
    install.helm("--set", "certificates.certManager.enabled=true")
    shell.run({ "tests/cluster/sandbox", "adopt", shell.sandbox, "--replicas", 0 })
    for _, i in ipairs(replicas.ALL) do
      shell.run({ "tests/cluster/sandbox", "start", shell.sandbox, i, "--no-wait" })
    end
    eventually(function()
      assert.answered(503, replicas.probe(1, "/readyz"), "there is no certificate yet")
    end)
    assert.equal(404, api.try_get(install.SECRET).code)

    issue("bursar-ca")
    issue("bursar")
    inject()
    vision = cluster.namespace("vision")
    eventually(function()
      for _, i in ipairs(replicas.ALL) do
        assert.answered(200, replicas.probe(i, "/readyz"))
      end
      api.add(objects.budget(vision, { [objects.GPU] = 1000 }))
    end)
    eventually(function()
      assert.refused(cluster.ask(vision, 1001), "is 1000 and 0 is in use")
    end)
    eventually(function()
      shell.must(shell.bursar("doctor"))
    end)
  end)

  it("a renewal and an upgrade fail no request, and the new certificate is served with no restart", function()
    local bundles, renewed = install.bundles(), nil
    traffic.undisturbed_by(vision, function()
      renewed = issue("bursar")
      install.run(install.page("Upgrading"):gsub("\n$", " --set 'resourcePrefixes={nvidia.com/}'"))
    end)
    assert.same(bundles, install.bundles())
    local key = shell.scratch(shell.run({ "openssl", "x509", "-in", renewed, "-noout", "-pubkey" }))
    for _ = 1, 8 do -- Each connection goes to either replica.
      assert.answered(404, webhook.post("/nothing", {}, { pinnedpubkey = key }))
    end
  end)

  it("the chart takes an issuer of yours, and refuses a lifetime that cert-manager would", function()
    local template = "helm template bursar chart --show-only templates/certmanager.yaml --set "
      .. "certificates.certManager.enabled=true,certificates."
    local issuer = "certManager.issuerRef.name=vault,certificates.certManager.issuerRef.kind=ClusterIssuer"
    local rendered = shell.parse(install.run(template .. "lifetime=90m,certificates." .. issuer))
    assert.equal(1, #rendered)
    assert.same({ name = "vault", kind = "ClusterIssuer" }, rendered[1].spec.issuerRef)
    assert.equal("1h30m0s", rendered[1].spec.duration)
    assert.contains(install.try(template .. "lifetime=59m"), "at least 1h with cert-manager")
  end)
end)
