local page = require("support.page")

local function in_this_sandbox(command)
  return (command:gsub("/tmp/day", "$E2E_SANDBOX"):gsub("%$PWD/build", "${E2E_BINARY%%/*}"))
end

describe("the tutorial", function()
  it("works as it is written", function()
    page.run("docs/tutorial.md", {
      ["make packages all"] = { skip = "make test has done both" },
      ["tests/cluster/sandbox up /tmp/day"] = { skip = "tests/e2e/run has, in a folder of its own" },
      ["export"] = { rewrite = in_this_sandbox },
      ["kubectl -n vision scale"] = page.SCALE,
      ["bursar why"] = { repeated = true },
      ["bursar report"] = { repeated = true },
    })
  end)
end)
