local cli = require("support.cli")
local files = require("tests.compat.files")
local pin = require("tests.compat.pin")

-- What comparing these facts with a pin of "a" and "c" complains of, and the pin afterwards.
local function compare(lines, append)
  local file, facts = cli.file("a\nc\n", "pin.txt"), pin.facts()
  for _, line in ipairs(lines) do
    facts:add("%s", line)
  end
  return select(2, pcall(pin.compare, file, facts, append)), files.read(file)
end

local BREAK = "BREAK: no longer true of pin.txt (see docs/compatibility.md):\n- c"

describe("a pin", function()
  it("fails for a fact that is gone or new, and stays as it is", function()
    assert.same({ nil, "a\nc\n" }, { compare({ "c", "a" }) })
    assert.same({ BREAK, "a\nc\n" }, { compare({ "a" }) })
    assert.same({ "NEW: `make pin` adds to pin.txt:\n+ b", "a\nc\n" }, { compare({ "a", "b", "c" }) })
  end)

  it("takes new facts in order, and never loses a line", function()
    assert.same({ nil, "a\nb\nc\n" }, { compare({ "a", "b", "c" }, true) })
    assert.same({ BREAK, "a\nb\nc\n" }, { compare({ "a", "b" }, true) })
  end)
end)
