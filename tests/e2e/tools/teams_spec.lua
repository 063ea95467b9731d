local api = require("support.api")
local cluster = require("support.cluster")
local page = require("support.page")
local replicas = require("support.replicas")
local shell = require("support.shell")
local usage = require("support.usage")

local HOUR, DAY = 3600, 24 * 3600
local PRELUDE = 'export KUBECONFIG="$E2E_SANDBOX/kubeconfig" PATH="${E2E_BINARY%/*}:$PATH"\n'

-- The records of labs that worked on the last day of last month.
local function add_last_month()
  local now = os.time()
  local past = now - tonumber(shell.day(usage.ZONE, now):sub(9)) * DAY
  for lab, hours in pairs({ optics = 100, plasma = 40 }) do
    local seconds = tostring(hours * HOUR)
    api.add(usage.record(lab, past, {
      parents = { "physics", "university" },
      seconds = { [shell.day(usage.ZONE, past)] = { h200 = seconds, total = seconds } },
    }))
  end
end

-- The hub's pods may be reviewed by any replica.
local function await_course_budget()
  replicas.await_metric("bursar_budget_limit", { tenant = "course" }, 4)
end

describe("the story of a department", function()
  after_each(function()
    api.delete(api.object("Pod", "course"))
    shell.kubectl("label", "namespace", "optics", "plasma", "course", "bursar.dev/parent-")
    shell.kubectl("delete", "clusterrolebinding", "physics-managers")
    cluster.reset()
  end)

  it("works as it is written", function()
    cluster.today(usage.ZONE) -- So that the month does not end during the story.
    cluster.node("gpu-1", 16)
    page.run("docs/teams.md", {
      ["kubectl --as=maria"] = { repeated = true },
      ["cat > server.yaml"] = { before = await_course_budget },
      ["kubectl --as=ada"] = { repeated = true },
      ["bursar usage --kubeconfig=ada.conf"] = { repeated = true },
      ["bursar report physics --month last | tee"] = { before = add_last_month },
    }, PRELUDE)
  end)
end)
