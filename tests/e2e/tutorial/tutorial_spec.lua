-- Runs docs/tutorial.md. An `sh` block must succeed. In a `console` block, each line after a command must be in its
-- output, in that order, with any white space for a space and any text for `...`.
local api = require("support.api")
local eventually = require("support.eventually")
local shell = require("support.shell")
local utils = require("pl.utils")

local function steps_of(page)
  local steps = {}
  for language, block in page:gmatch("\n```(%a+)\n(.-)\n```") do
    if language == "sh" then
      steps[#steps + 1] = { command = block, status = 0, lines = {} }
    end
    for line in (language == "console" and block or ""):gmatch("[^\n]+") do
      if line:sub(1, 2) == "$ " then
        steps[#steps + 1] =
          { command = line:sub(3), status = tonumber(line:match("# exits with (%d)$") or 0), lines = {} }
      else
        table.insert(steps[#steps].lines, line)
      end
    end
  end
  return steps
end

local function pattern_of(line)
  return (utils.escape(line:match("^%s*(.-)%s*$")):gsub(" +", "%%s+"):gsub("%%%.%%%.%%%.", "[^\n]-"))
end

describe("the tutorial", function()
  it("works as it is written", function()
    local folder, bin = shell.scratch(), os.getenv("E2E_BINARY"):match("^(.*)/")
    shell.run({ "mkdir", folder })
    assert.equal(0, select(2, shell.kubectl("apply", "-f", "tests/cluster/story/busy.yaml")))
    eventually(function()
      local pods = api.list("Pod")
      assert.equal(4, #pods)
      for _, pod in ipairs(pods) do
        assert.is_string(pod.spec.nodeName)
      end
    end)

    local function run(step)
      local output, status = shell.try({
        "env",
        "--chdir=" .. folder,
        "LC_ALL=C.UTF-8",
        "KUBECONFIG=" .. shell.sandbox .. "/kubeconfig",
        "KUBECACHEDIR=" .. folder .. "/cache",
        "PATH=" .. bin .. ":" .. os.getenv("PATH"),
        "bash",
        "-ec",
        step.command,
      })
      assert(status == step.status, ("%s\nended with %d:\n%s"):format(step.command, status, output))
      local from = 1
      for _, line in ipairs(step.lines) do
        local _, last = output:find(pattern_of(line), from)
        from = assert(last, ("%s\ndid not print: %s\nbut:\n%s"):format(step.command, line, output)) + 1
      end
    end

    local steps = steps_of(shell.read("docs/tutorial.md"))
    assert.is_true(#steps > 15)
    for _, step in ipairs(steps) do
      -- These only read, and show what controllers do in their own time.
      if step.command:match("^bursar why") or step.command:match("^bursar report") then
        eventually(function()
          run(step)
        end)
      else
        run(step)
      end
    end
  end)
end)
