local bursar = require("bursar")

local function ask_for_too_much(options)
  local cluster = bursar.cluster({ policy = "policies/examples/help-link", settings = options.settings })
  cluster:class("h100", "nvidia.com/gpu")
  cluster:tenant("vision", { limits = { h100 = 1 }, enforcement = options.enforcement })
  return cluster:submit(bursar.pod("vision", { ["nvidia.com/gpu"] = 2 }))
end

describe("the help link", function()
  it("is added to the shipped refusal", function()
    local verdict = ask_for_too_much({})
    assert.refused(verdict, "budget h100 of tenant vision is 1")
    assert.refused(verdict, "Ask for more at https://wiki.example.com/gpus?tenant=vision")
  end)

  it("is in warnings too", function()
    assert.warned(ask_for_too_much({ enforcement = "Warn" }), "https://wiki.example.com/gpus?tenant=vision")
  end)

  it("comes from the chart's settings", function()
    local verdict = ask_for_too_much({ settings = { helpUrl = "https://help.example.org/quota" } })
    assert.refused(verdict, "https://help.example.org/quota?tenant=vision")
  end)
end)
