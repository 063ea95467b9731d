-- What the program says of its commands, and what they print and exit with on the first release's snapshot.
local cli = require("support.cli")
local files = require("tests.compat.files")
local json = require("dkjson")
local stringx = require("pl.stringx")

local commands = {}

local function add_flags(facts, command, help)
  for heading, text in (help:match("\nFlags:(\n.*)") or ""):gmatch("\n  (%-[^\n]+)\n +([^\n]+)") do
    local short = heading:match("^(%-%a),")
    local flag, value = heading:match("(%-%-%S+) ?(.*)")
    facts:add("%s %s %s", command, flag, value == "" and "is a switch" or "takes a value")
    if short then
      facts:add("%s %s is also %s", command, flag, short)
    end
    for choice in (value:find("|") and not value:find("^%u%u") and value or ""):gmatch("[^|]+") do
      facts:add("%s %s allows %s", command, flag, choice)
    end
    local default = text:match("Default (%S+)[.,]%f[ \0]")
    if default then
      facts:add("%s %s defaults to %s", command, flag, default)
    end
  end
end

function commands.flags(facts)
  for command in cli.ok({ "help" }):match("\nCommands:(\n.-\n)\n"):gmatch("\n  (%l[%l ]-)  ") do
    local help = cli.ok({ "help", table.unpack(stringx.split(command)) })
    facts:add("%s", stringx.strip(help:match("\nUsage: bursar ([^\n]+)"):gsub(" %[FLAGS%]", ""), nil))
    add_flags(facts, command, help)
  end
  for kind in cli.ok({ "__complete", "why", "" }):gmatch("%f[^\n\0]%l+") do
    facts:add("why takes the kind %s", kind)
  end
end

-- Each runs on the snapshot. A word that starts with @ is a file of inputs/.
local READERS = {
  "usage",
  "usage --holders",
  "usage --unbudgeted --from @unbudgeted.yaml",
  "audit --from @audit.yaml",
  "capacity",
  "capacity --nodes",
  "pools",
  "queue --from @waiting.yaml",
  "report",
  "report --daily --resources --price h100=2.5 --currency EUR",
  "check -f @fits.yaml",
  "check -f @too-large.yaml",
  "check -f @unknown.yaml",
  "why pod/train -n vision",
  "why gpuclaim/next -n vision",
  "why deployment/web -n vision --from @too-large.yaml",
  "diff -f @raise.yaml",
  "diff -f @lower.yaml",
  "doctor",
  "replay --trace @jobs.csv",
  "replay --jobs --trace @jobs.csv",
}
-- Of these, only the exit status is pinned.
local OTHERS = {
  "init",
  "report -o html",
  "policy check @policy",
  "policy check @broken",
  "why pod/absent -n vision",
  "usage absent",
  "usage --no-such-flag",
  "check -f @absent.yaml",
}
local WITHOUT_SNAPSHOT =
  { "--version", "help", "completion bash", "completion fish", "completion zsh", "no-such-command" }

-- The options with which a command reads a release's samples.
function commands.reading(release, words)
  for _, name in ipairs({ "snapshot.json", "settings.json", "policy.json" }) do
    table.insert(words, "--from=" .. release.path(name))
  end
  table.insert(words, "--at=" .. stringx.strip(files.read(release.path("taken-at"))))
  return words
end

local function run(line)
  local release, words = files.releases()[1], stringx.split(line)
  for i, word in ipairs(words) do
    words[i] = word == "@policy" and release.path("policy") or word:gsub("^@", files.HERE .. "/inputs/")
  end
  return cli.run(commands.reading(release, words))
end

function commands.exits(facts)
  for _, lines in ipairs({ READERS, OTHERS }) do
    for _, line in ipairs(lines) do
      facts:add("%s exits with %d", line, run(line).status)
    end
  end
  for _, line in ipairs(WITHOUT_SNAPSHOT) do
    facts:add("%s exits with %d", line, cli.run(stringx.split(line)).status)
  end
end

-- The command, and the flags that give it other fields.
local function form(line)
  return line:match("^%l+")
    .. (
      line:match(" %-%-holders")
      or line:match(" %-%-unbudgeted")
      or line:match(" %-%-nodes")
      or line:match(" %-%-daily")
      or line:match(" %-%-jobs")
      or ""
    )
end

function commands.outputs(facts)
  for _, line in ipairs(READERS) do
    local result = run(line .. " -o json")
    facts:add_shape(form(line) .. ": json", (assert(json.decode(result.out, 1, json.null), line .. result.err)))
    local csv = run(line .. " -o csv")
    if csv.status < 2 then
      facts:add_columns(form(line) .. ": csv", csv.out)
    end
  end
end

return commands
