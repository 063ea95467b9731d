local cli = require("support.cli")

describe("help", function()
  it("has examples for every command, however it is asked for", function()
    local count = 0
    for name in cli.ok({ "--help" }):gmatch("\n  (%l[%l ]-)  +%u") do
      local words = require("pl.stringx").split(name)
      local text = cli.ok({ "help", table.unpack(words) })
      assert.matches("\nExamples:\n.*bursar " .. name, text)
      table.insert(words, "-h")
      assert.equal(text, cli.ok(words))
      count = count + 1
    end
    assert.is_true(count >= 6)
  end)
end)

describe("completion in bash", function()
  local SCRIPT = [[
    source <("$0" completion bash)
    COMP_LINE="bursar $1" COMP_POINT=${#COMP_LINE}
    _bursar "$0"
    echo -n "${COMPREPLY[*]}"
  ]]
  for typed, wanted in pairs({
    ["us"] = "usage",
    ["help capa"] = "capacity",
    ["usage --ho"] = "--holders",
    ["usage --oper"] = "--operator-namespace",
    ["pools -o "] = "table wide json yaml csv",
    ["pools --output=y"] = "yaml",
    ["usage --from "] = "",
    ["why -n vision vm"] = "vm vmi",
    ["why dep"] = "deployment",
    ["why pod "] = "",
    ["completion "] = "bash zsh fish",
  }) do
    it(("gives %q after %q"):format(wanted, typed), function()
      assert.same({ out = wanted, err = "", status = 0 }, cli.program({ "bash", "-c", SCRIPT, cli.binary, typed }))
    end)
  end
end)
