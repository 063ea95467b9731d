-- eventually(check [, seconds]) calls `check` until it raises no error, and returns what it returned.
-- After the given time, it raises the last error.
local system = require("system")

local DEFAULT_SECONDS = 15
local SHORTEST_PAUSE, LONGEST_PAUSE = 0.01, 0.25

return function(check, seconds)
  local deadline, pause = system.monotime() + (seconds or DEFAULT_SECONDS), SHORTEST_PAUSE
  while true do
    local last_try = system.monotime() >= deadline
    local ok, result = pcall(check)
    if ok then
      return result
    elseif last_try then
      error(result, 0)
    end
    system.sleep(pause)
    pause = math.min(pause * 1.5, LONGEST_PAUSE)
  end
end
