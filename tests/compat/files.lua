-- Where the pins and the samples are. The working directory may be another checkout, whose product is under test.
local dir = require("pl.dir")
local json = require("dkjson")
local path = require("pl.path")
local utils = require("pl.utils")

local files = { HERE = path.abspath(path.dirname(debug.getinfo(1, "S").source:sub(2))) }

function files.read(name)
  return assert(utils.readfile(name, true))
end

function files.write(name, text)
  assert(utils.writefile(name, text, true))
end

-- The samples of each release, as { version, path(name), json(name), expected }.
function files.releases()
  local releases = {}
  for i, folder in ipairs(dir.getdirectories(files.HERE .. "/samples")) do
    local release = { version = path.basename(folder), expected = dofile(folder .. "/expected.lua") }
    function release.path(name)
      return folder .. "/" .. name
    end
    function release.json(name)
      return (assert(json.decode(files.read(release.path(name)))))
    end
    releases[i] = release
  end
  table.sort(releases, function(a, b)
    return a.version < b.version
  end)
  return assert(releases[1] and releases, "there are no samples")
end

return files
