-- Usage: lua5.4 docs.lua PAGE...   (from the repository's root)
-- Checks that the pages' links and anchors resolve, that the paths and make targets in their code exist, and that the
-- README links to each of them.
local path = require("pl.path")
local Set = require("pl.Set")
local utils = require("pl.utils")

local FOLDERS = Set({ ".ci", "chart", "core", "docs", "lua", "packaging", "policies", "scripts", "tests", "webhook" })

local failed = false

local function complain(page, text)
  print(page .. ": " .. text)
  failed = true
end

local function output_of(command)
  local pipe = assert(io.popen(command))
  local output = pipe:read("a")
  pipe:close()
  return output
end

-- A page's text without its fenced blocks, and the lines of those blocks and the `spans` of the text.
local function read(page)
  local code = {}
  local prose = ("\n" .. assert(utils.readfile(page))):gsub("\n *```%a*(\n.-)\n *```", function(block)
    for line in block:gmatch("[^\n]+") do
      code[#code + 1] = line
    end
    return ""
  end)
  for span in prose:gmatch("`([^`]+)`") do
    code[#code + 1] = span:gsub("%s+", " ")
  end
  return prose, code
end

local function has_anchor(page, anchor)
  for heading in read(page):gmatch("\n#+ ([^\n]+)") do
    if heading:lower():gsub("[^%w _-]", ""):gsub(" ", "-") == anchor then
      return true
    end
  end
  return false
end

local linked_from_readme = { ["README.md"] = true }

local function check_link(page, link)
  local file, anchor = link:match("^([^#]*)#?(.*)$")
  file = file == "" and page or path.normpath(path.join(path.dirname(page), file))
  if not path.exists(file) then
    complain(page, "the link " .. link .. " leads to no file")
  elseif anchor ~= "" and not has_anchor(file, anchor) then
    complain(page, "the link " .. link .. " leads to no heading")
  end
  linked_from_readme[file] = linked_from_readme[file] or page == "README.md"
end

-- A path may have a * or {a,b}. One with NAME in it is a form, not a file.
local function check_paths(page, code)
  for word in code:gmatch("[%w_./*{},$-]+") do
    word = word:gsub("^%./", ""):gsub("[.,]$", "")
    if FOLDERS[word:match("^([^/]+)/") or ""] and not word:find("NAME") and not word:find("$", 1, true) then
      if not path.exists(word) and not os.execute(("bash -c 'ls -d %s' >/dev/null 2>&1"):format(word)) then
        complain(page, "there is no " .. word)
      end
    end
  end
end

-- make prints its rules even though it has none for this goal, and so runs nothing.
local rules = output_of("MAKEFLAGS= make --print-data-base --question --no-builtin-rules no-such-goal 2>/dev/null")

local function check_targets(page, code)
  local line = ";" .. code:gsub(" #.*", ""):gsub("^%$ ", ""):gsub("sudo ", "")
  for words in line:gmatch("[;&(|] *make ([^;&|)]+)") do
    for target in words:gmatch("%S+") do
      if target:match("^%l[%l%d-]*$") and not rules:find("\n" .. target .. ":", 1, true) then
        complain(page, "make has no target " .. target)
      elseif target:find("[=[]") then
        break
      end
    end
  end
end

for _, page in ipairs(arg) do
  local prose, code = read(page)
  for link in prose:gsub("`[^`]+`", ""):gmatch("%]%(([^)]+)%)") do
    if not link:match("^%a+:") then
      check_link(page, link)
    end
  end
  for _, text in ipairs(code) do
    check_paths(page, text)
    check_targets(page, text)
  end
end
for _, page in ipairs(arg) do
  if not linked_from_readme[page] then
    complain("README.md", "no link leads to " .. page)
  end
end
os.exit(not failed)
