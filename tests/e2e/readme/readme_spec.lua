-- Follows the README on a cluster that runs GPU pods and has no bursar. Each of its commands runs as it is written,
-- unless it is listed here.
local api = require("support.api")
local eventually = require("support.eventually")
local install = require("support.life.install")
local page = require("support.page")
local replicas = require("support.replicas")
local shell = require("support.shell")

-- The commands run in a folder of their own, so that the files that they write stay out of the checkout. `bursar` is
-- the one that `make install` installs under $PREFIX.
local PRELUDE = [[
export KUBECONFIG=$E2E_SANDBOX/kubeconfig PATH=$PREFIX/bin:$PATH CHECKOUT=$PWD
unset MAKEFLAGS MAKELEVEL BURSAR DESTDIR
cd "$(mktemp -d)" && ln -s "$CHECKOUT/chart" .
]]

local function in_checkout(command)
  return 'env --chdir="$CHECKOUT" ' .. command
end

-- A test must not write to /usr/local, so PREFIX is a folder that needs no sudo.
local function without_sudo(command)
  return in_checkout(command:match("^sudo (.*)"))
end

-- There is no kubelet, so the Deployment gets no pods, and the sandbox runs the replicas as processes.
local function without_pods(command)
  return command .. ' --values "$E2E_SANDBOX/values.yaml"'
end

-- A person takes longer to type the next command than the replicas take to see a change.
local function await_budget()
  eventually(function()
    local budget = api.get(api.object("GPUBudget", nil, "vision"))
    assert.equal(budget.metadata.generation, budget.status.observedGeneration)
  end)
end

local function ask_for_one_more(units)
  local gpu = { name = "main", image = "main", resources = { limits = { ["nvidia.com/gpu"] = units } } }
  return api.dry_run(api.object("Pod", "vision", "one-more", { spec = { containers = { gpu } } }))
end

local function assert_guarded()
  await_budget()
  assert.refused(ask_for_one_more(1), "exceeded quota: ")
end

local function assert_waits()
  eventually(function()
    assert.warned(ask_for_one_more(2), "the pod will wait for 2 of ")
  end)
end

local PATCH_VISION = [[kubectl patch gpubudget vision --type=merge -p '{"spec": ]]

local EXCEPTIONS = {
  ["make test"] = { skip = "it is what runs this spec" },
  ["make push"] = { skip = "it needs the reader's registry; tests/e2e/image runs the image" },
  ["make demo"] = { skip = "it starts a sandbox of its own, so .ci/suites runs it" },
  ["sudo make install"] = { rewrite = without_sudo },
  ["helm install"] = { rewrite = without_pods, after = install.adopt },
  [PATCH_VISION .. '{"enforcement":'] = { after = assert_guarded },
  [PATCH_VISION .. '{"guaranteed":'] = { after = await_budget },
  ["kubectl patch gpubudget research"] = { after = assert_waits },
  ["kubectl apply -f -"] = { after = await_budget },
  ["kubectl -n vision scale"] = page.SCALE,
  ["bursar why"] = { repeated = true },
  ["helm uninstall"] = { last = true, before = replicas.stop },
  ["bursar cleanup"] = { last = true },
  ["kubectl delete namespace"] = { last = true },
  ["sudo make uninstall"] = { last = true, rewrite = without_sudo },
}

describe("the README", function()
  -- last_spec.lua wants replicas that run.
  teardown(function()
    shell.helm("upgrade", "--install", "bursar", "chart", "--create-namespace", "-f", install.VALUES)
    install.adopt()
  end)

  it("has no command outside a block, where nothing would run it", function()
    for span in shell.read("README.md"):gsub("\n```.-\n```", ""):gmatch("`([^`]+)`") do
      assert.is_nil(span:match("^%l+%s"), span)
    end
  end)

  it("leads from a busy cluster to a guarded one, and back", function()
    install.kubectl("apply", "-f", "tests/cluster/story/busy.yaml")
    install.kubectl("-n", "vision", "wait", "deployment/train", "--for=jsonpath={.status.replicas}=3")
    -- Not in the scratch folder, whose file system may forbid programs.
    local folder = shell.run({ "mktemp", "--directory" }):match("[^\n]+")
    finally(function()
      shell.run({ "rm", "-r", folder })
    end)
    page.run("README.md", EXCEPTIONS, shell.command({ "export", "PREFIX=" .. folder .. "/prefix" }) .. "\n" .. PRELUDE)
    assert.equal(
      "",
      install.kubectl("get", "crds,validatingwebhookconfigurations,mutatingwebhookconfigurations", "-o", "name")
    )
    assert.equal("", shell.run({ "ls", "-A", folder }))
  end)
end)
