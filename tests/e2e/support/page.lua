-- Runs the commands of a page of the manual, in one shell's variables and folder, from the repository's root.
--
-- Each command of an `sh` block must succeed. In a `console` block a command follows "$ ", and ends with 0 or as its
-- comment "# exits with N" says. Each line after it must be in its output, in that order, with any white space for a
-- space and any text for `...`. A block that is neither of these, nor `yaml` or `lua`, is an error.
local eventually = require("support.eventually")
local shell = require("support.shell")
local utils = require("pl.utils")

local page = {}

local function is_unfinished(command)
  return command:match("\\$") or (command:match("^[^\n]*<<'?END") and not command:match("\nEND$"))
end

local function add_steps(steps, language, block)
  for line in (block .. "\n"):gmatch("([^\n]*)\n") do
    local last = steps[#steps]
    if last and is_unfinished(last.command) then
      last.command = last.command .. "\n" .. line
    elseif language == "console" and line:sub(1, 2) ~= "$ " then
      table.insert(last.lines, line)
    elseif line ~= "" then
      local status = tonumber(line:match("# exits with (%d)$") or 0)
      local command = line:gsub("^%$ ", ""):gsub("%s+# .*", "")
      steps[#steps + 1] = { command = command, status = status, lines = {}, exception = {} }
    end
  end
end

local function steps_of(path)
  local steps = {}
  for language, block in assert(shell.read(path)):gmatch("\n *```(%a*)\n(.-)\n *```") do
    if language == "sh" or language == "console" then
      add_steps(steps, language, block)
    else
      assert(language == "yaml" or language == "lua", ("%s has a block that is not run:\n%s"):format(path, block))
    end
  end
  assert(#steps > 0, path .. " has no commands")
  return steps
end

local function pattern_of(line)
  return (utils.escape(line:match("^%s*(.-)%s*$")):gsub(" +", "%%s+"):gsub("%%%.%%%.%%%.", "[^\n]-"))
end

-- $0 is the file that carries the variables and the folder from one command to the next.
local SCRIPT = [[
source "$0"
trap '{ export -p; printf "cd %q\n" "$PWD"; } >"$0"' EXIT
set -a -e -o pipefail
eval "$1"]]

local PRELUDE = 'export LC_ALL=C.UTF-8 TMPDIR="$E2E_SANDBOX/scratch"\n'

local function run(state, command, step)
  local output, status = shell.try({ "bash", "-c", SCRIPT, state, command })
  assert(status == step.status, ("%s\nended with %d:\n%s"):format(command, status, output))
  local from = 1
  for _, line in ipairs(step.lines) do
    local _, last = output:find(pattern_of(line), from)
    from = assert(last, ("%s\ndid not print: %s\nbut:\n%s"):format(command, line, output)) + 1
  end
end

local function take(state, step)
  local exception = step.exception
  local command = exception.rewrite and exception.rewrite(step.command) or step.command
  if exception.before then
    exception.before()
  end
  if exception.repeated then
    eventually(function()
      run(state, command, step)
    end)
  elseif not exception.skip then
    run(state, command, step)
  end
  if exception.after then
    exception.after()
  end
end

-- The exception for a `kubectl scale` from 3 replicas that must print a warning. Advice that is late is dropped.
page.SCALE = {
  repeated = true,
  rewrite = function(command)
    return command:gsub("%d+$", "3") .. " >/dev/null && " .. command
  end,
}

-- `prelude` is any shell text that is to run first. `exceptions` says what is not run just as it is written. A key is
-- how a command starts, and must be found on the page. Its value has any of:
--   skip           why it is not run
--   rewrite        a function from the command to the one to run
--   before, after  functions that play the part of someone else, such as the kubelet
--   last           true if it is to run after the rest of the page
--   repeated       true if it can be run again, and shows what controllers do in their own time
function page.run(path, exceptions, prelude)
  local state = shell.scratch(PRELUDE .. (prelude or ""))
  local steps = steps_of(path)
  for start, exception in pairs(exceptions) do
    local found = false
    for _, step in ipairs(steps) do
      if (step.command .. " "):sub(1, #start + 1) == start .. " " then
        step.exception, found = exception, true
      end
    end
    assert(found, ("%s has no command %s"):format(path, start))
  end
  for _, last in ipairs({ false, true }) do
    for _, step in ipairs(steps) do
      if (step.exception.last or false) == last then
        take(state, step)
      end
    end
  end
end

return page
