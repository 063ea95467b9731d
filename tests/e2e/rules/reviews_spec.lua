local cluster = require("support.cluster")
local json = require("support.json")
local objects = require("support.objects")
local replicas = require("support.replicas")
local webhook = require("support.webhook")

local ROUTES = { "/validate-pod", "/validate-gpubudget", "/validate-gpuclass", "/validate-policy" }

describe("a review sent to the webhook", function()
  local vision

  local function review(edit)
    local whole = webhook.review(objects.pod(vision, 1), "pods")
    if edit then
      edit(whole.request)
    end
    return json.encode(whole)
  end

  local function assert_nothing_counted()
    assert.equal(0, cluster.holds(vision))
    assert.refused(cluster.ask(vision, 2), "is 1 and 0 is in use")
    assert.admitted(cluster.submit(vision, 1))
  end

  before_each(function()
    vision = cluster.tenant("vision", { [objects.GPU] = 1 })
  end)
  after_each(cluster.reset)

  it("takes a hold when it is sound, which a refusal then mentions", function()
    assert.is_true(webhook.post("/validate-pod", review()).body.response.allowed)
    assert.equal(1, cluster.holds(vision))
    assert.refused(cluster.submit(vision, 1), "is 1 and 1 is in use")
  end)

  it("gets a 400 that names the cause when it is no review, on every route", function()
    local malformed = replicas.total("bursar_reviews_total", { verdict = "malformed" })
    local bodies = { [""] = "JSON", ["pod"] = "JSON", ["\0\255{"] = "JSON", ["[]"] = "", ["{}"] = "" }
    for _, route in ipairs(ROUTES) do
      for body, cause in pairs(bodies) do
        local response = webhook.post(route, body)
        assert.answered(400, response, cause)
        assert.matches("%a+ %a+", response.message)
      end
    end
    assert.equal(malformed + 20, replicas.total("bursar_reviews_total", { verdict = "malformed" }))
    assert_nothing_counted()
  end)

  it("gets a 400 when a field is missing or of the wrong type", function()
    for field, value in pairs({ uid = json.null, object = "pod", operation = 7 }) do
      local body = review(function(request)
        request[field] = value
      end)
      assert.answered(400, webhook.post("/validate-pod", body), field)
    end
    assert_nothing_counted()
  end)

  it("is never a yes when its amount is no quantity", function()
    for _, amount in ipairs({ "many", "-1", "1e400", { 1 } }) do
      local response = webhook.post(
        "/validate-pod",
        review(function(request)
          request.object.spec.containers = { objects.container({ [objects.GPU] = amount }) }
        end)
      )
      assert.is_true(response.code == 400 or response.body.response.allowed == false, response.text)
      assert.contains(response.text, objects.GPU)
    end
    assert_nothing_counted()
  end)

  it("gets a 400 when it is cut short, or goes on after its end", function()
    local whole = review()
    for _, body in ipairs({ whole:sub(1, 1), whole:sub(1, math.floor(#whole / 2)), whole:sub(1, -2), whole .. "{}" }) do
      assert.answered(400, webhook.post("/validate-pod", body), "JSON")
    end
    assert_nothing_counted()
  end)

  it("gets a 413 when it is too large", function()
    assert.answered(413, webhook.post("/validate-pod", review() .. (" "):rep(8 * 1024 * 1024)), "bytes")
    assert_nothing_counted()
  end)

  it("gets a 400 when it is nested too deeply", function()
    for open, close in pairs({ ["["] = "]", ['{"a":'] = "}" }) do
      local body = '{"deep":' .. open:rep(100000) .. "1" .. close:rep(100000) .. "," .. review():sub(2)
      assert.answered(400, webhook.post("/validate-pod", body), "nest")
    end
    assert_nothing_counted()
  end)
end)
