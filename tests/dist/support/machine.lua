-- Runs programs as a stranger would: in a scratch folder, with an environment that knows nothing of the checkout.
local cli = require("support.cli")
local path = require("pl.path")
local stringx = require("pl.stringx")
local utils = require("pl.utils")

local machine = { checkout = path.currentdir(), folder = cli.folder }

local home, tools = cli.folder(), cli.folder()
for _, name in ipairs({ "helm", "kubectl", "lua-language-server" }) do
  local found = stringx.strip(cli.program({ "sh", "-c", 'command -v "$0"', name }).out)
  assert(found ~= "", name .. " is not on the PATH; run these specs with make test-dist")
  -- Not a link: a program may look for its files beside the name that it is called by.
  local script = ('#!/bin/sh\nexec %s "$@"\n'):format(utils.quote_arg(found))
  assert(utils.writefile(tools .. "/" .. name, script))
  cli.program({ "chmod", "+x", tools .. "/" .. name })
end

-- As cli.program. `words.prefix` has its bin put on the PATH.
function machine.run(words)
  local bin = (words.prefix and words.prefix .. "/bin:" or "") .. tools .. ":/usr/bin:/bin:/usr/sbin:/sbin"
  local all = { "env", "-i", "HOME=" .. home, "PATH=" .. bin, "LC_ALL=C.UTF-8", table.unpack(words.env or {}) }
  table.move({ "timeout", "90", table.unpack(words) }, 1, #words + 2, #all + 1, all)
  all.cwd, all.stdin = words.cwd or home, words.stdin
  return cli.program(all)
end

local function output_of(result)
  assert(result.status == 0, ("status %d: %s%s"):format(result.status, result.err, result.out))
  return result.out
end

-- The output of a command that must succeed.
function machine.ok(words)
  return output_of(machine.run(words))
end

-- make in a folder, with the caller's compiler but none of the settings of the make that runs the specs.
function machine.make(folder, ...)
  local words = { "env", cwd = folder }
  for name in ("MAKEFLAGS MAKELEVEL BUILD PREFIX DESTDIR DIST MAINTAINER SOURCE_DATE_EPOCH SUDO_UID"):gmatch("%S+") do
    words[#words + 1] = "--unset=" .. name
  end
  words[#words + 1] = "make"
  words[#words + 1] = "BUILD=" .. (folder == machine.checkout and os.getenv("BUILD") or "build")
  return cli.program(table.move({ ... }, 1, select("#", ...), #words + 1, words))
end

function machine.must_make(...)
  return output_of(machine.make(...))
end

-- The sorted paths under a folder that pass find's tests.
function machine.list(folder, ...)
  local words = { "find", folder, "-mindepth", "1", ... }
  table.move({ "-printf", "%P\\n" }, 1, 2, #words + 1, words)
  local paths = stringx.splitlines(machine.ok(words))
  table.sort(paths)
  return { table.unpack(paths) }
end

function machine.has(text, part)
  assert(text:find(part, 1, true), ("no %q in:\n%s"):format(part, text))
end

return machine
