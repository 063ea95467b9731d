-- The policy ConfigMap. A spec that edits it calls `after_each(policy.reset)`.
local api = require("support.api")
local assert = require("luassert")
local eventually = require("support.eventually")
local json = require("support.json")
local replicas = require("support.replicas")

local policy = {
  CONFIGMAP = api.object("ConfigMap", "bursar-system", "bursar-policy"),
  LAST_GOOD = api.object("ConfigMap", "bursar-system", "bursar-policy-last-good"),
}

local original

-- The hash of the policy that the replicas run. Raises an error while they differ.
function policy.hash()
  local hash
  for _, i in ipairs(replicas.ALL) do
    local samples = replicas.samples(i, "bursar_policy_info")
    assert.equal(1, #samples)
    hash = hash or samples[1].labels.hash
    assert.equal(hash, samples[1].labels.hash, "the replicas run different policies")
  end
  return hash
end

-- Writes these files over the ConfigMap's, and returns the response.
function policy.edit(files)
  original = original or eventually(function()
    return api.get(policy.CONFIGMAP).data
  end)
  return api.try_patch(policy.CONFIGMAP, { data = files })
end

function policy.await_change(old_hash, seconds)
  eventually(function()
    assert.not_equal(old_hash, policy.hash(), "the old policy is still in force")
  end, seconds)
end

-- An edit that must be admitted. Returns once every replica runs it.
function policy.install(files)
  local before = eventually(policy.hash)
  assert.admitted(policy.edit(files))
  policy.await_change(before)
end

-- An admission.lua whose `review` has this body, from line 2.
function policy.review(body)
  return { ["admission.lua"] = "local function review(request)\n" .. body .. "\nend\nreturn { review = review }\n" }
end

-- A budgets.lua whose `limits` has this body, from line 2, and otherwise returns the shipped limits.
function policy.limits(body)
  local rest = '\nreturn require("default.budgets").limits(tenant, now)\nend\nreturn { limits = limits }\n'
  return { ["budgets.lua"] = "local function limits(tenant, now)\n" .. body .. rest }
end

function policy.reset()
  if not original then
    return
  end
  local changes, present = {}, api.get(policy.CONFIGMAP).data
  for name, text in pairs(present) do
    changes[name] = text ~= original[name] and (original[name] or json.null) or nil
  end
  for name, text in pairs(original) do
    changes[name] = present[name] ~= text and text or nil
  end
  if next(changes) then
    policy.install(changes)
  end
end

return policy
