-- The part of the public interface that shows without a cluster. tests/e2e/compat has the rest.
local chart = require("tests.compat.facts.chart")
local commands = require("tests.compat.facts.commands")
local pin = require("tests.compat.pin")

describe("the interface is as pinned in", function()
  for _, part in ipairs({
    { "kinds", chart.kinds },
    { "values", chart.values },
    { "chart-objects", chart.objects },
    { "webhooks", chart.webhooks },
    { "flags", commands.flags },
    { "exits", commands.exits },
    { "outputs", commands.outputs },
    { "lua-policy", require("tests.compat.facts.policy").rules },
    { "lua-messages", require("tests.compat.facts.messages") },
    { "lua-busted", require("tests.compat.facts.module") },
  }) do
    it(part[1] .. ".txt", function()
      pin.check(part[1], part[2])
    end)
  end
end)
