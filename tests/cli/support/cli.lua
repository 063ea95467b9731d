-- Runs the binary on files. It is given no kubeconfig and no home, so it can reach no cluster.
local dir = require("pl.dir")
local json = require("dkjson")
local path = require("pl.path")
local utils = require("pl.utils")

local cli = {}

cli.binary = assert(os.getenv("BURSAR"), "run these specs with make test-cli")

local root = os.tmpname()
assert(os.remove(root) and dir.makepath(root))
cli.scratch = setmetatable({ made = 0 }, {
  __gc = function()
    os.execute("rm -rf " .. utils.quote_arg(root))
  end,
})

-- A new folder, with a file for each name (which may have slashes) and text. It is removed when busted ends.
function cli.folder(files)
  cli.scratch.made = cli.scratch.made + 1
  local folder = ("%s/%d"):format(root, cli.scratch.made)
  assert(dir.makepath(folder))
  for name, text in pairs(files or {}) do
    assert(dir.makepath(path.dirname(folder .. "/" .. name)))
    assert(utils.writefile(folder .. "/" .. name, text, true))
  end
  return folder
end

-- The path of a new file. A list of objects is written as a JSON List.
function cli.file(content, name)
  if type(content) == "table" then
    content, name = json.encode({ apiVersion = "v1", kind = "List", items = content }), name or "cluster.json"
  end
  name = name or "cluster.yaml"
  return cli.folder({ [name] = content }) .. "/" .. name
end

local function quoted(words)
  local list = {}
  for i, word in ipairs(words) do
    list[i] = "'" .. tostring(word):gsub("'", [['\'']]) .. "'"
  end
  return table.concat(list, " ")
end

-- Runs any program, and returns { out =, err =, status = }. Beside its words, the table may have `stdin` (a text),
-- `env` (a list of NAME=value), `cwd`, and `terminal = true`, with which both streams are in `out`.
function cli.program(words)
  local folder = cli.folder({ stdin = words.stdin or "" })
  local command = ("env -u NO_COLOR -u KUBERNETES_SERVICE_HOST TERM=xterm HOME=%s KUBECONFIG=%s/none %s %s"):format(
    folder,
    folder,
    "ASAN_OPTIONS=exitcode=99 UBSAN_OPTIONS=exitcode=99 " .. quoted(words.env or {}),
    quoted(words)
  )
  if words.terminal then
    command = quoted({ "script", "--quiet", "--return", "--command", command, "/dev/null" })
  end
  local line = "cd %s && cat %s/stdin | %s >%s/out 2>%s/err"
  local _, _, status = os.execute(line:format(quoted({ words.cwd or "." }), folder, command, folder, folder))
  local result = { out = utils.readfile(folder .. "/out", true), err = utils.readfile(folder .. "/err", true) }
  result.status = status
  assert(status < 99, ("%s ended with status %d: %s%s"):format(quoted(words), status, result.err, result.out))
  return result
end

-- The same for bursar: cli.run({ "usage", "--from", file }).
function cli.run(words)
  local all = { cli.binary, table.unpack(words) }
  all.stdin, all.env, all.cwd, all.terminal = words.stdin, words.env, words.cwd, words.terminal
  return cli.program(all)
end

-- The standard output of a command that must succeed.
function cli.ok(words)
  local result = cli.run(words)
  assert(result.status == 0, ("%s ended with status %d: %s"):format(quoted(words), result.status, result.err))
  return result.out
end

-- The decoded output with `-o json`, in which null is nil, and the exit status.
function cli.json(words)
  local all = require("pl.tablex").copy(words)
  table.move({ "-o", "json" }, 1, 2, #all + 1, all)
  local result = cli.run(all)
  return assert(json.decode(result.out), "not JSON: " .. result.out .. result.err), result.status
end

-- These fields of each item, as one line.
function cli.columns(items, ...)
  local rows = {}
  for i, item in ipairs(items) do
    local cells = {}
    for j, key in ipairs({ ... }) do
      cells[j] = tostring(item[key])
    end
    rows[i] = table.concat(cells, " ")
  end
  return rows
end

return cli
