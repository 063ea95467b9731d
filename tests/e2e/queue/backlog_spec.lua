local backlog = require("support.chaos.backlog")
local dra = require("support.dra")

if dra.SERVED then
  describe("a backlog of 400 pods under a limit of 50", function()
    after_each(backlog.reset)

    it("runs in the end, within the limit and with no gang in part, though leaders are killed", function()
      backlog.assert_runs({ limit = 50, rounds = 10, kills = 5, seconds = 240 })
    end)
  end)
end
