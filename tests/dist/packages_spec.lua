local machine = require("support.machine")
local stringx = require("pl.stringx")
local utils = require("pl.utils")
local has, ok = machine.has, machine.ok

describe("make dist", function()
  local dist = machine.folder() .. "/for release"
  local version, arch, name, deb, chart

  lazy_setup(function()
    machine.must_make(machine.checkout, "dist", "DIST=" .. dist)
    version = ok({ os.getenv("BURSAR"), "--version" }):match("^bursar (%S+)")
    arch = stringx.strip(ok({ "dpkg", "--print-architecture" }))
    name = ("bursar-%s-linux-%s"):format(version, arch)
    deb, chart = ("%s/bursar_%s_%s.deb"):format(dist, version, arch), ("%s/bursar-%s.tgz"):format(dist, version)
  end)

  local function unpacked()
    local folder = machine.folder({ ["moved here/.keep"] = "" })
    ok({ "tar", "-xf", ("%s/%s.tar.gz"):format(dist, name), "-C", folder })
    assert(os.rename(folder .. "/" .. name, folder .. "/moved here/tools"))
    return folder .. "/moved here/tools"
  end

  local function is_hardened(prefix)
    ok({ machine.checkout .. "/tests/hardening", prefix .. "/bin/bursar", prefix .. "/lib/bursar/bursar.so" })
  end

  it("gives the same bytes later and under another umask, and their checksums", function()
    local wanted = ("%s.tar.gz: OK\nbursar_%s_%s.deb: OK\nbursar-%s.tgz: OK\n"):format(name, version, arch, version)
    assert.equal(wanted, ok({ "sha256sum", "--check", "SHA256SUMS", cwd = dist }))
    local again, first = machine.folder(), os.time()
    while os.time() == first do
      require("socket").sleep(0.1)
    end
    local shell = machine.folder({ shell = '#!/bin/sh\numask 077\nTZ=Asia/Tokyo exec /bin/sh "$@"\n' }) .. "/shell"
    ok({ "chmod", "+x", shell })
    machine.must_make(machine.checkout, "dist", "HOME=" .. again, "DIST=~", "SHELL=" .. shell)
    assert.equal(utils.readfile(dist .. "/SHA256SUMS"), utils.readfile(again .. "/SHA256SUMS"))
  end)

  it("strips a program to the same bytes wherever it was built", function()
    local sums = {}
    for i = 1, 2 do
      local folder = machine.folder({ ["a.c"] = "int main(void) { return 0; }" })
      ok({ "cc", "-g", "-Wl,--build-id", "a.c", cwd = folder })
      local before = ok({ "sha256sum", "a.out", cwd = folder })
      ok({ machine.checkout .. "/packaging/strip", "a.out", cwd = folder })
      ok({ "./a.out", cwd = folder })
      sums[i] = { before = before, after = ok({ "sha256sum", "a.out", cwd = folder }) }
    end
    assert.not_equal(sums[1].before, sums[2].before)
    assert.equal(sums[1].after, sums[2].after)
  end)

  it("refuses a version that is not the chart's", function()
    local folder = machine.folder()
    local result = machine.make(machine.checkout, "dist", "VERSION=99.0.0", "DIST=" .. folder)
    has(result.err, "the Makefile's VERSION is 99.0.0, but version in chart/Chart.yaml is " .. version)
    assert.equal(2, result.status)
    assert.same({}, machine.list(folder))
  end)

  describe("the tarball", function()
    local installed = {}
    lazy_setup(function()
      installed.prefix = unpacked()
    end)

    require("support.installed")(it, installed)

    it("is as hardened as before it was stripped", function()
      is_hardened(installed.prefix)
    end)

    it("names nothing of the checkout", function()
      local result = machine.run({ "grep", "-rlF", machine.checkout .. "/", installed.prefix })
      assert.same({ out = "", err = "", status = 1 }, result)
    end)

    it("says which library is missing, and what to install", function()
      local prefix = unpacked()
      has(ok({ prefix .. "/check-libraries" }), "bursar " .. version .. " runs on this machine")

      ok({ "sed", "-i", "s/libuv\\.so\\.1/libuv.so.X/", prefix .. "/bin/bursar" })
      local result = machine.run({ "./check-libraries", cwd = prefix })
      has(result.out, "lacks:\n  libuv.so.X\n\n")
      local command = assert(result.out:match("sudo apt%-get install [%w .+-]* libuv1[%w .+-]* tzdata\n"))
      has(utils.readfile(prefix .. "/README"), command)
      assert.equal(1, result.status)

      utils.writefile(prefix .. "/bin/bursar", "\127ELF\0 for another machine")
      result = machine.run({ "./check-libraries", cwd = prefix })
      has(result.out, "It was built for " .. arch)
      assert.equal(1, result.status)
    end)

    it("has annotations with which lua-language-server finds the mistakes in a rule and a spec", function()
      local types = installed.prefix .. "/share/bursar/types"
      local folder = machine.folder({
        [".luarc.json"] = ('{"runtime.version": "Lua 5.4", "workspace.library": ["%s/policy", "%s/busted"]}'):format(
          types,
          types
        ),
        ["budgets.lua"] = "---@param tenant bursar.Tenant\nreturn function(tenant) return tenant.name, tenant.nmae end",
        ["own_spec.lua"] = 'local lab = require("bursar").cluster()\nprint(lab:submit({}).code, lab.sumbit)',
      })
      local work = machine.folder()
      local said =
        machine.run({ "lua-language-server", "--check=" .. folder, "--logpath=" .. work, "--metapath=" .. work }).out
      has(said, "Undefined field `nmae`")
      has(said, "Undefined field `sumbit`")
      has(said, " 2 problems found")
    end)
  end)

  describe("the Debian package", function()
    local installed = { zsh = "vendor-completions" }

    -- The scratch root has no other packages, so the dependencies are tried against this machine's, below.
    local function dpkg(root, ...)
      local force = "--force-depends,not-root"
      return ok({ "dpkg", "--root=" .. root, "--log=" .. root .. "/var/log", force, "--path-include=*", ... })
    end

    local function new_root()
      local root = machine.folder({ ["var/lib/dpkg/status"] = "" })
      dpkg(root, "--install", deb)
      return root
    end

    lazy_setup(function()
      installed.prefix = new_root() .. "/usr"
    end)

    require("support.installed")(it, installed)

    it("is as hardened as before it was stripped", function()
      is_hardened(installed.prefix)
    end)

    it("depends on the package of each library that it loads, in versions that this machine has", function()
      local depends = stringx.strip(ok({ "dpkg-deb", "--field", deb, "Depends" }))
      local control = machine.folder({ control = "Source: bursar\n" }) .. "/control"
      ok({ "dpkg-checkbuilddeps", "-I", "-d", depends, control })
      has(depends, "(>= 7.87.0)")
      local files = { installed.prefix .. "/bin/bursar", installed.prefix .. "/lib/bursar/bursar.so" }
      local owners, count = {}, 0
      for package in depends:gsub("%b()", ""):gmatch("[^, ]+") do
        owners[#owners + 1] = package
      end
      local provided = ok({ "dpkg-query", "--listfiles", table.unpack(owners) })
      for library in ok({ "readelf", "--dynamic", table.unpack(files) }):gmatch("%(NEEDED%)[^[]*%[(.-)%]") do
        has(provided, "/" .. library .. "\n")
        count = count + 1
      end
      assert.is_true(count >= 8)
    end)

    it("has the program's version and true checksums, and leaves nothing when it is removed", function()
      assert.equal(version:gsub("%-", "~") .. "\n", ok({ "dpkg-deb", "--field", deb, "Version" }))
      local root = new_root()
      has(ok({ "md5sum", "--check", "var/lib/dpkg/info/bursar.md5sums", cwd = root }), "usr/bin/bursar: OK")
      dpkg(root, "--remove", "bursar")
      assert.same({ "var" }, machine.list(root, "-maxdepth", "1"))
    end)
  end)

  describe("the chart", function()
    local folder = machine.checkout .. "/chart"

    it("renders what the folder does, with the program's version", function()
      for _, values in ipairs({ folder .. "/values.yaml", machine.checkout .. "/tests/lint/all-values.yaml" }) do
        local rendered = ok({ "helm", "template", "bursar", chart, "--values", values })
        has(rendered, ('app.kubernetes.io/version: "%s"'):format(version))
        assert.equal(ok({ "helm", "template", "bursar", folder, "--values", values }), rendered)
      end
    end)

    it("has the files that helm package takes, and the licence", function()
      local function files(archive, more)
        return require("pl.Set")(stringx.splitlines(ok({ "tar", "-tf", archive }) .. more))
      end
      local by_helm = machine.folder()
      ok({ "helm", "package", folder, "--destination", by_helm })
      assert.same(files(("%s/bursar-%s.tgz"):format(by_helm, version), "bursar/LICENSE\n"), files(chart, ""))
    end)
  end)
end)
