-- One of two replicas loses the API server, which still has connections to it.
local api = require("support.api")
local assert = require("luassert")
local eventually = require("support.eventually")
local network = require("support.chaos.network")
local objects = require("support.objects")
local replicas = require("support.replicas")

local cut_off = {}

local WIDTH = 16

local function create(tenant, count)
  return api.burst(count, function()
    return objects.pod(tenant, 1)
  end, WIDTH)()
end

-- `cut` is called with the replica's number, and the creates start at once.
function cut_off.assert_unnoticed(tenant, cut)
  eventually(function()
    network.redeal()
    local before = { replicas.pod_reviews(1), replicas.pod_reviews(2) }
    create(tenant, 2 * WIDTH)
    assert(replicas.pod_reviews(1) > before[1] and replicas.pod_reviews(2) > before[2], "a replica is idle")
  end)
  local busy = replicas.metric(1, "bursar_reviews_total", { verdict = "busy" }) or 0

  cut(1)
  local responses = create(tenant, 500)

  assert.equal(500, #responses)
  for _, response in ipairs(responses) do
    assert.admitted(response)
  end
  assert.is_true(
    replicas.metric(1, "bursar_reviews_total", { verdict = "busy" }) > busy,
    "no review came to the replica"
  )
end

return cut_off
