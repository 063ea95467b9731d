-- Requests straight to the sandbox's webhook port, which trust what the API server trusts.
local api = require("support.api")
local assert = require("luassert")
local http = require("support.http")
local objects = require("support.objects")
local shell = require("support.shell")

local webhook = { CONFIGURATION = api.object("ValidatingWebhookConfiguration", nil, "bursar") }

function webhook.decode_base64(text)
  return shell.run({ "base64", "--decode", shell.scratch(text) })
end

-- The AdmissionReview that the API server would send for a create.
function webhook.review(object, resource)
  local group, version = object.apiVersion:match("^(.-)/?([^/]*)$")
  object.metadata.uid = ("00000000-0000-4000-8000-%012x"):format(math.random(0xffffffffffff))
  return {
    apiVersion = "admission.k8s.io/v1",
    kind = "AdmissionReview",
    request = {
      uid = ("11111111-0000-4000-8000-%012x"):format(math.random(0xffffffffffff)),
      kind = { group = group, version = version, kind = object.kind },
      resource = { group = group, version = version, resource = resource },
      namespace = object.metadata.namespace,
      name = object.metadata.name,
      operation = "CREATE",
      userInfo = { username = "admin" },
      object = object,
      dryRun = false,
    },
  }
end

-- A request for support.http. `options` are further options of curl.
function webhook.request(path, body, options)
  local config = api.get(webhook.CONFIGURATION).webhooks[1].clientConfig
  local host = ("%s.%s.svc:%d"):format(config.service.name, config.service.namespace, config.service.port)
  options = options or {}
  options.cacert = shell.scratch(webhook.decode_base64(config.caBundle))
  options["connect-to"] = host .. ":" .. shell.sandbox_file("webhook")
  return {
    method = "POST",
    url = "https://" .. host .. path .. "?timeout=10s",
    headers = { ["Content-Type"] = "application/json" },
    body = body,
    options = options,
  }
end

function webhook.post(path, body, options)
  return http.send(webhook.request(path, body, options))
end

-- Where the sandbox's own CA is the chart's clientCA.
function webhook.assert_needs_certificate()
  local review = webhook.review(objects.budget("vision", {}), "gpubudgets")
  local identity = { cert = shell.sandbox .. "/client.crt", key = shell.sandbox .. "/client.key" }
  assert.answered(200, webhook.post("/validate-gpubudget", review, identity), review.request.uid)
  assert.not_equal(200, webhook.post("/validate-gpubudget", review).code)
end

return webhook
