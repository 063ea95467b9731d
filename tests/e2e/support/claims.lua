-- Orders, and what the binder makes of them. `options` are those of objects.claim.
local api = require("support.api")
local assert = require("luassert")
local eventually = require("support.eventually")
local objects = require("support.objects")

local claims = { KINDS = { "GPUClaim", "GPUDevice" } }

-- Creates a claim, and returns the response.
function claims.order(namespace, class, count, options)
  return api.create(objects.claim(namespace, class, count, options))
end

-- The same as a dry run.
function claims.ask(namespace, class, count, options)
  return api.dry_run(objects.claim(namespace, class, count, options))
end

-- Creates a claim that must be admitted. It tries again, since orders are judged by the class's published free units.
function claims.add(namespace, class, count, options)
  local claim = objects.claim(namespace, class, count, options)
  return eventually(function()
    return api.add(claim)
  end)
end

-- An order that was admitted while it still looked possible. The webhook skips the operator's own user.
function claims.queue(namespace, class, count, options)
  local operator = api.as("system:serviceaccount:bursar-system:bursar", "system:masters")
  local response = operator.create(objects.claim(namespace, class, count, options))
  assert.admitted(response)
  return response.body
end

-- A stored claim in a few words: "Pending", "Bound on n1", "Lost on n1, waiting: Capacity".
function claims.describe(stored)
  local status, waiting = stored.status or {}, api.condition(stored, "Waiting")
  return (status.phase or "Pending")
    .. (status.nodeName and " on " .. status.nodeName or "")
    .. (waiting.reason and ", waiting: " .. waiting.reason or "")
end

function claims.state(claim)
  return claims.describe(api.get(claim))
end

-- Waits until claims.describe says exactly this, and returns the stored claim.
function claims.await(claim, state, seconds)
  return eventually(function()
    local stored = api.get(claim)
    assert.equal(state, claims.describe(stored), claim.kind .. " " .. claim.metadata.name)
    return stored
  end, seconds)
end

-- Creates a claim that must be bound to that node, and returns it as stored.
function claims.bound(namespace, class, count, node, options)
  return claims.await(claims.add(namespace, class, count, options), "Bound on " .. node)
end

return claims
