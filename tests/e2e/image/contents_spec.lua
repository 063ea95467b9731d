local image = require("support.image")
local shell = require("support.shell")

local VERSION = shell.read("chart/Chart.yaml"):match("\nappVersion: (%S+)")

describe("the image", function()
  local files = {}

  lazy_setup(function()
    image.unpack()
    local listing = shell.run({ "tar", "--list", "--verbose", "--numeric-owner", "--file", image.LAYER })
    for mode, owner, path in listing:gmatch("(%S+) (%S+) [^\n]- %.(/%S*)[^\n]*") do
      files[path] = { mode = mode, owner = owner }
    end
    assert.is_table(files["/usr/bin/bursar"])
  end)
  lazy_teardown(image.remove)

  it("is one compressed layer, in an archive of under 20 MB", function()
    local layers = image.inspect("oci-archive", "--raw").layers
    assert.equal(1, #layers)
    assert.equal("application/vnd.oci.image.layer.v1.tar+gzip", layers[1].mediaType)
    assert.is_true(#shell.read(image.ARCHIVE) < 20e6)
  end)

  it("can be read as Docker's archive too, under the chart's default name", function()
    local reference = ("docker-archive:%s:bursar:%s"):format(image.ARCHIVE, VERSION)
    shell.run({ "skopeo", "copy", reference, "dir:" .. shell.scratch() })
  end)

  it("runs bursar of the chart's version as user 65532", function()
    assert.same({
      User = "65532:65532",
      Env = { "PATH=/usr/bin" },
      Entrypoint = { "/usr/bin/bursar" },
      Labels = { ["org.opencontainers.image.title"] = "bursar", ["org.opencontainers.image.version"] = VERSION },
    }, image.config)
    assert.same({ "bursar " .. VERSION .. "\n", 0 }, { image.run({ "--version" }) })
  end)

  it("has the settings of the Containerfile", function()
    assert.contains(
      shell.read("Containerfile"):match("\nFROM scratch\n.*"),
      ("\nUSER %s\n"):format(image.config.User),
      ("\nENV %s\n"):format(table.concat(image.config.Env, " ")),
      ('\nENTRYPOINT ["%s"]\n'):format(table.concat(image.config.Entrypoint, '", "'))
    )
  end)

  it("holds the stripped binary, libraries, time zones, their notices, and nothing else", function()
    local expected = {
      "^/usr/bin/bursar$",
      "^/lib.*/l[^/]*%.so[.%d]*$",
      "^/usr/share/zoneinfo/%u",
      "^/usr/share/doc/[^/]+/copyright$",
      "^/usr/share/common%-licenses/",
      "^/var/lib/dpkg/status%.d/",
      "^/etc/os%-release$",
      "^/etc/debian_version$",
    }
    for path in pairs(files) do
      local known = path:find("/$")
      for _, pattern in ipairs(expected) do
        known = known or path:find(pattern)
      end
      assert(known, "the image has " .. path)
    end
    assert.equal("", shell.run({ "find", image.ROOT, "-xtype", "l", "-o", "-lname", "/*" }))
    local sections = shell.run({ "readelf", "--sections", "--wide", image.ROOT .. "/usr/bin/bursar" })
    assert.contains(sections, ".text")
    assert.is_not.contains(sections, ".symtab")
    assert.is_not.contains(sections, ".debug_")
  end)

  it("has a binary that is as hardened as before it was stripped", function()
    shell.run({ "tests/hardening", image.ROOT .. "/usr/bin/bursar" })
  end)

  it("gives every file to root, for all to read and no one else to write", function()
    local modes = { ["drwxr-xr-x"] = true, ["-rwxr-xr-x"] = true, ["-rw-r--r--"] = true }
    for path, file in pairs(files) do
      assert.equal("0/0", file.owner, path)
      assert(modes[file.mode] or file.mode:find("^l"), path .. " has the mode " .. file.mode)
    end
  end)

  it("has the version and the licence of each package that it takes from", function()
    for _, package in ipairs({ "libc6", "liblua5.4-0", "libcjson1", "zlib1g", "tzdata" }) do
      local record = shell.read(image.ROOT .. "/var/lib/dpkg/status.d/" .. package)
      assert.contains(record, "Package: " .. package .. "\n", "\nVersion: ")
    end
    for path in pairs(files) do
      local package = path:match("^/var/lib/dpkg/status%.d/(.+)")
      assert(not package or files["/usr/share/doc/" .. package .. "/copyright"], path .. " has no licence")
    end
    assert.equal(shell.read("LICENSE"), shell.read(image.ROOT .. "/usr/share/doc/bursar/copyright"))
  end)

  it("is the same when built later, under another umask and time zone", function()
    local again, binary = shell.scratch(), image.ARCHIVE:gsub("dist/[^/]*$", "bursar")
    local script = 'umask 077 && TZ=Asia/Tokyo exec packaging/image/archive "$@"'
    shell.run({ "sh", "-c", script, "sh", binary, VERSION, again })
    shell.run({ "cmp", image.ARCHIVE, again })
  end)
end)

describe("the name that make push takes", function()
  local function reference(name)
    return { shell.try({ "packaging/image/reference", name, "1.2.3" }) }
  end

  it("gets the version as its tag unless it has one", function()
    assert.same({ "registry.example/gpu/bursar:1.2.3\n", 0 }, reference("registry.example/gpu/bursar"))
    assert.same({ "localhost:5000/bursar:1.2.3\n", 0 }, reference("localhost:5000/bursar"))
    assert.same({ "localhost:5000/bursar:rc-1\n", 0 }, reference("localhost:5000/bursar:rc-1"))
  end)

  it("is refused without a registry, or when malformed", function()
    for _, name in ipairs({ "", "bursar", "acme/bursar", "a.example/Bursar", "a.example/b:", "https://a.example/b" }) do
      local output, status = table.unpack(reference(name))
      assert.equal(2, status, name)
      assert.contains(output, "want IMAGE=REGISTRY/NAME[:TAG]", "got '" .. name .. "'")
    end
  end)
end)
