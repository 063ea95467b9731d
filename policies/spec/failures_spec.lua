local bursar = require("bursar")

local GPU = "nvidia.com/gpu"

local function gpus(namespace, count)
  return bursar.pod(namespace, { [GPU] = count })
end

local function cluster_with(file, text, enforcement)
  local cluster = bursar.cluster({ files = { [file] = text }, enforcement = enforcement })
  return cluster:class("h100", GPU):tenant("vision", { limits = { h100 = 2 } })
end

describe("a function that the sandbox lacks", function()
  it("fails in a spec as in the cluster, though busted itself has it", function()
    assert.is_function(os.time)
    local cluster = cluster_with("admission.lua", "return { review = function()\n local _ = os.time()\n end }")
    assert.refused(cluster:submit(gpus("vision", 1)), "admission.lua:2: attempt to index a nil value (global 'os')")
  end)

  it("keeps the policy from loading if the file calls it at once", function()
    local _, why = pcall(cluster_with, "budgets.lua", "\nwarn('hello')\nreturn {}")
    assert.equal("budgets.lua:2: attempt to call a nil value (global 'warn')", why)
  end)
end)

describe("an error for one tenant", function()
  for _, name in ipairs({ "limits", "parent" }) do
    it("in " .. name .. " refuses its subtree with file and line, and no other tenant", function()
      local script = [[
        return { %s = function(tenant, now)
          if tenant.name == "speech" then error("no such team") end
          return require("default.budgets").%s(tenant, now)
        end }]]
      local cluster = cluster_with("budgets.lua", script:format(name, name))
      cluster:tenant("speech"):tenant("dictation", { parent = "speech" })

      assert.refused(cluster:submit(gpus("speech", 1)), "budgets.lua:2: no such team")
      assert.refused(cluster:submit(gpus("dictation", 1)), "budgets.lua:2: no such team")
      assert.admitted(cluster:submit(gpus("vision", 2)))
      assert.refused(cluster:submit(gpus("vision", 1)), "budget h100 of tenant vision is 2 and 2 is in use")
    end)
  end
end)

describe("messages.lua", function()
  it("cannot drop the words that Argo Workflows retries on", function()
    local cluster = cluster_with("messages.lua", "return { over_budget = function() return 'no more GPUs' end }")
    assert.equal("exceeded quota: no more GPUs", cluster:submit(gpus("vision", 3)).message)
  end)

  it("falls back to the shipped text when it fails, and the verdict stands", function()
    local cluster = cluster_with("messages.lua", "return { over_budget = function() error('oops') end }")
    local verdict = cluster:submit(gpus("vision", 3))
    assert.refused(verdict, "exceeded quota: ")
    assert.refused(verdict, "budget h100 of tenant vision is 2")
  end)
end)

describe("taints.lua", function()
  it("lets the taint block when it fails", function()
    local cluster = cluster_with("taints.lua", "return { tolerates = function() error('oops') end }")
    cluster:class("h100", GPU, { tolerations = { { operator = "Exists" } } })
    cluster:node("n1", { [GPU] = 4 }, { taints = { { key = "repair", effect = "NoSchedule" } } })
    cluster:node("n2", { [GPU] = 1 })
    assert.equal(1, cluster:free("h100"))
  end)
end)

describe("a script that runs away", function()
  for name, code in pairs({
    loop = "while true do pcall(function() while true do end end) end",
    pattern = "local _ = ('a'):rep(40):find(('a*'):rep(30) .. 'b')",
    hoard = "local _ = ('x'):rep(1 << 30)",
  }) do
    it("in a " .. name .. " is stopped, and the next request is judged", function()
      local text = "return { review = function(request)\n if request.name == 'bad' then %s end\n end }"
      local cluster = cluster_with("admission.lua", text:format(code))
      local bad = bursar.pod("vision", { [GPU] = 1 }, { name = "bad" })
      assert.refused(cluster:submit(bad), "admission.lua:2: stopped")
      assert.admitted(cluster:submit(gpus("vision", 2)))
    end)
  end
end)

describe("the chart's enforcement", function()
  it("turns a script error into a warning", function()
    local cluster = cluster_with("admission.lua", "return { review = function() error('oops') end }", "Warn")
    assert.warned(cluster:submit(gpus("vision", 1)), "admission.lua:1: oops")
  end)
end)
