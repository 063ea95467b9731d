local machine = require("support.machine")
local utils = require("pl.utils")
local has, ok, list = machine.has, machine.ok, machine.list

describe("make", function()
  it("names the libraries that are missing and the way to get them, before it compiles", function()
    for _, target in ipairs({ "all", "test-faults", "soak" }) do
      local build = machine.folder()
      local result = machine.make(machine.checkout, target, "BUILD=" .. build, "PACKAGES=libuv not-installed")
      has(result.err, "not-installed")
      has(result.err, "run `make packages`")
      assert.equal(2, result.status)
      assert.same({}, list(build))
    end
  end)
end)

describe("make install", function()
  local function make(...)
    return machine.must_make(machine.checkout, ...)
  end

  it("stages under DESTDIR, and make uninstall takes the folders that it made", function()
    local folder = machine.folder()
    local stage = "DESTDIR=" .. folder .. [[/it's a "stage"]]
    make("install", stage, "PREFIX=/opt/gpu tools/")
    make("install", stage, "PREFIX=/opt/gpu tools")
    local prefix = folder .. [[/it's a "stage"/opt/gpu tools]]
    has(ok({ prefix .. "/bin/kubectl-bursar", "--version" }), "bursar ")
    has(utils.readfile(prefix .. "/share/doc/bursar/LICENSE"), "Apache License")
    assert.same({}, list(folder, "-xtype", "l"))
    has(make("uninstall", stage, "PREFIX=/opt/gpu tools"), "is removed")
    assert.same({}, list(folder))
    has(make("uninstall", stage, "PREFIX=/opt/gpu tools"), "is not installed")
  end)

  it("goes to /usr/local, where make uninstall keeps what was there before and what came since", function()
    local stage = machine.folder()
    ok({ "mkdir", "-p", stage .. "/usr/local/bin" })
    make("install", "DESTDIR=" .. stage)
    assert(utils.writefile(stage .. "/usr/local/share/man/other", ""))
    make("uninstall", "DESTDIR=" .. stage)
    local kept = { "bin", "share", "share/man", "share/man/other" }
    assert.same(kept, list(stage .. "/usr/local"))
  end)

  it("spares a user's files beside its own, and takes those that only an earlier version had", function()
    local own = { "bin/bursar.new", "share/bursar/types/policy/ours.lua" }
    local prefix = machine.folder({ [own[1]] = "", [own[2]] = "" })
    make("install", "PREFIX=" .. prefix)
    ok({ "sh", "-c", "touch bin/earlier && echo bin/earlier >>share/bursar/files-made", cwd = prefix })
    make("install", "PREFIX=" .. prefix)
    make("uninstall", "PREFIX=" .. prefix)
    assert.same(own, list(prefix, "!", "-type", "d"))
  end)

  it("does not uninstall a bursar that came another way", function()
    local prefix = machine.folder({ ["bin/bursar"] = "" })
    has(make("uninstall", "PREFIX=" .. prefix), "is not installed")
    assert.same({ "bin", "bin/bursar" }, list(prefix))
  end)

  it("expands a tilde that the shell left", function()
    local home = machine.folder()
    has(make("install", "HOME=" .. home, "PREFIX=~/.local"), ("Add %s/.local/bin to your PATH"):format(home))
    has(ok({ home .. "/.local/bin/bursar", "--version" }), "bursar ")
    has(make("install", "HOME=" .. home, "DESTDIR=~/stage"), ("in %s/stage/usr/local\n"):format(home))
  end)

  it("writes nothing if the prefix is relative, or a file is in the way", function()
    local stage = machine.folder({ ["usr/local/share"] = "" })
    for prefix, message in pairs({ here = "must be an absolute path", ["/usr/local"] = "share is not a folder" }) do
      local result = machine.make(machine.checkout, "install", "DESTDIR=" .. stage, "PREFIX=" .. prefix)
      has(result.err, message)
      assert.equal(2, result.status)
    end
    assert.same({ "usr", "usr/local", "usr/local/share" }, list(stage))
  end)

  it("writes nothing if a folder has the name of one of its files", function()
    local prefix = machine.folder({ ["lib/bursar/bursar.so/ours"] = "" })
    local result = machine.make(machine.checkout, "install", "PREFIX=" .. prefix)
    has(result.err, "bursar.so is a folder")
    assert.equal(2, result.status)
    assert.same({ "lib/bursar/bursar.so/ours" }, list(prefix, "!", "-type", "d"))
  end)

  describe("from a clone", function()
    local folder = machine.folder()
    local clone, installed = folder .. "/my clone", { prefix = folder .. "/my prefix" }
    local written_again, not_the_owners

    -- What is cloned is a commit of the files as they are now, so the checkout needs no commit and no .git.
    local function clone_checkout()
      local function git(...)
        ok({ "git", "--git-dir=" .. folder .. "/origin.git", "--work-tree=.", cwd = machine.checkout, ... })
      end
      ok({ "git", "init", "--quiet", "--bare", folder .. "/origin.git" })
      assert(utils.writefile(folder .. "/origin.git/info/exclude", ("/%s/\n"):format(os.getenv("BUILD"))))
      git("add", "--all")
      git("-c", "user.name=test", "-c", "user.email=test@bursar.invalid", "commit", "--quiet", "--message=test")
      ok({ "git", "clone", "--quiet", "file://" .. folder .. "/origin.git", clone })
    end

    lazy_setup(function()
      clone_checkout()
      local words = { "install", "PREFIX=" .. installed.prefix, "CFLAGS=-O0" }
      machine.must_make(clone, table.unpack(words))

      -- Root can play sudo: the clone becomes another user's, with the module still to be linked.
      local owner = ok({ "id", "-u" }):match("%d+")
      if owner == "0" then
        owner = ok({ "id", "-u", "nobody" }):match("%d+")
        ok({ "rm", "-r", clone .. "/build/lua" })
        ok({ "chown", "-R", owner, clone })
        ok({ "chmod", "a+x", folder, folder .. "/.." })
        table.move({ "SUDO_UID=" .. owner, "CC=/usr/bin/cc" }, 1, 2, #words + 1, words)
        machine.must_make(clone, table.unpack(words))
      end
      not_the_owners = list(clone, "!", "-uid", owner)

      local function times()
        return ok({ "find", clone, "-printf", "%p %T@\\n" })
      end
      local before = times()
      machine.must_make(clone, table.unpack(words))
      written_again = times() ~= before
      ok({ "rm", "-rf", clone, folder .. "/origin.git" })
    end)

    require("support.installed")(it, installed)

    it("leaves the clone to its owner, and writes nothing there once it is built", function()
      assert.same({}, not_the_owners)
      assert.is_false(written_again)
    end)
  end)
end)
