local api = require("support.api")
local cluster = require("support.cluster")
local eventually = require("support.eventually")
local replicas = require("support.replicas")
local traffic = require("support.traffic")
local webhook = require("support.webhook")

local SECRET = api.object("Secret", "bursar-system", "bursar-tls")

describe("with a certificate that lasts 30 seconds", function()
  lazy_setup(function()
    replicas.reconfigure({ certificates = { lifetime = "30s" } })
  end)

  local function trusted()
    local bundle = webhook.decode_base64(api.get(webhook.CONFIGURATION).webhooks[1].clientConfig.caBundle)
    local authorities = {}
    for pem in bundle:gmatch("BEGIN CERTIFICATE%-+(.-)%-+END") do
      authorities[pem] = true
    end
    return authorities
  end

  -- The API server then trusts no CA that it did before, so the replicas must be serving a new certificate.
  local function await_replacement(old)
    eventually(function()
      for pem in pairs(trusted()) do
        assert.is_nil(old[pem], "the old CA is still trusted")
      end
    end, 90)
  end

  it("the certificate and its CA are replaced under load, after a deleted Secret and then when due", function()
    traffic.undisturbed_by(cluster.namespace("busy"), function()
      local first = trusted()
      api.delete(SECRET)
      await_replacement(first)
      await_replacement(trusted())
    end)
  end)
end)
