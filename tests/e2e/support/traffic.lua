-- A steady stream of one-GPU pod creates, half of them dry runs, that goes on while a spec does something else.
local api = require("support.api")
local assert = require("luassert")
local eventually = require("support.eventually")
local http = require("support.http")
local objects = require("support.objects")
local shell = require("support.shell")

local traffic = {}

local WIDTH = 8
-- Runs the requests in the file $1 and logs to $2, for as long as the file $0 exists.
local LOOP = 'while [ -e "$0" ]; do curl -q --no-progress-meter -Z -K "$1" >>"$2"; sleep 0.2; done'

-- Runs `action`, with requests before, during and after it, and asserts that every one was admitted.
function traffic.undisturbed_by(namespace, action)
  local pod, configs = objects.pod(namespace, 1), {}
  pod.metadata = { namespace = namespace, generateName = "traffic-" }
  for i = 1, WIDTH do
    configs[i] = http.config(api.creation(pod, i % 2 == 0)) .. 'write-out = "\\ncode %{http_code}\\n"\n'
  end
  local config, log = shell.scratch(table.concat(configs, "next\n")), shell.scratch("")
  local running = shell.scratch("")
  local wait = shell.start({ "sh", "-c", LOOP, running, config, log })

  local function answers()
    return select(2, shell.read(log):gsub("\ncode %d+\n", ""))
  end
  local function await_more()
    local wanted = answers() + 2 * WIDTH
    eventually(function()
      assert(answers() >= wanted, "the traffic has stopped")
    end, 30)
  end
  local ok, failure = pcall(function()
    await_more()
    action()
    await_more()
  end)
  os.remove(running)
  local complaints = wait()
  if not ok then
    error(failure, 0)
  end

  local text = shell.read(log)
  local _, admitted = text:gsub("\ncode 201\n", "")
  assert.equal(
    answers(),
    admitted,
    "requests failed: " .. (text:match('"Failure",%s*("message":[^\n]*)') or complaints)
  )
end

return traffic
