-- Lua programs of this folder that run beside a spec, and never outlive it.
local shell = require("support.shell")

local program = {}

-- Returns { output, stop }: the program's standard output as a file, and a function that ends it.
function program.start(name, ...)
  local words = { "setpriv", "--pdeathsig", "KILL", "env", "LUA_PATH_5_4=" .. package.path, "lua5.4" }
  local command = shell.command(words) .. " " .. shell.command({ "tests/e2e/support/chaos/" .. name .. ".lua", ... })
  local output = assert(io.popen("echo $$; exec " .. command .. " </dev/null"))
  local pid = output:read("l")
  return {
    output = output,
    stop = function()
      shell.kill(pid, "KILL")
      local _, how = output:close()
      assert(how == "signal", name .. " ended early")
    end,
  }
end

return program
