local network = require("support.chaos.network")
local replicas = require("support.replicas")
local scene = require("support.chaos.scene")
local shell = require("support.shell")

-- The API server checks a watch's rights only when it is renewed, which is within 60 s. The replica then stays ready
-- for 10 s, and the Service takes a few more.
local UNREADY_SECONDS = 60 + 10 + 30

describe("under load, the budget holds and bursar heals", function()
  scene.under_load()

  it("after a slow rollout of values that take rights from the old replicas", function()
    scene.expect_forbidden()
    shell.helm("upgrade", "bursar", "chart", "--reuse-values", "--set", "dra.enabled=false,cozystack.enabled=false")
    for _, i in ipairs(replicas.ALL) do
      network.await_serves(i, false, UNREADY_SECONDS)
      assert.answered(503, replicas.probe(i, "/readyz"), "is forbidden")
    end
    assert.is_true(#scene.failures() > 0)

    local rollout = scene.now()
    replicas.stop("TERM")
    replicas.start()

    scene.await_healing("rights taken by an upgrade", rollout)
  end)
end)
