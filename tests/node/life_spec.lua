-- The image and the chart's defaults under real kubelets. Each test goes on from where the one before it ended,
-- and the last leaves the install that the other files use.
local api = require("support.api")
local install = require("support.life.install")
local nodes = require("nodes")
local page = require("support.page")
local shell = require("support.shell")
local traffic = require("support.traffic")
local usage = require("support.usage")

local VERSION = shell.read("chart/Chart.yaml"):match('appVersion: "?([%d.]+)')

local GUARD, REMOVE = shell.read("README.md"):match("\n## Guard a cluster\n.-(\n```sh\n.-\n```).-(\n```sh\n.-\n```)")

-- A test must not write to /usr/local, so `sudo make install` goes to a PREFIX that needs no sudo.
local PREFIX = shell.sandbox .. "/prefix"
local PRELUDE = shell.command({ "export", "PREFIX=" .. PREFIX, "SSL_CERT_FILE=" .. shell.sandbox .. "/ca.crt" })
  .. [[

export PATH=$PREFIX/bin:$PATH
unset MAKEFLAGS MAKELEVEL DESTDIR
]]

local function follow(block)
  page.run(shell.scratch((block:gsub("registry%.example%.com", nodes.REGISTRY):gsub("\nsudo ", "\n"))), {}, PRELUDE)
end

local function assert_replicas(tag)
  for _, pod in ipairs(nodes.replicas("gpu-1")) do
    assert.equal(nodes.REGISTRY .. "/bursar:" .. tag, pod.spec.containers[1].image)
  end
end

local function unix_time(stamp)
  return tonumber(shell.run({ "date", "--date", stamp, "+%s" }))
end

describe("under a kubelet", function()
  local training, before

  local function assert_guarded()
    nodes.eventually(function()
      assert.refused(api.dry_run(nodes.pod("vision", 1)), "exceeded quota: ", "of tenant vision is 2 and 2 is in use")
    end)
  end

  setup(function()
    nodes.add_namespace("vision")
    nodes.add_namespace("speech")
    training = nodes.run(nodes.pod("vision", 2))
    before = install.snapshot()
  end)

  it("the README's commands give two ready replicas, with no restart", function()
    follow(GUARD)
    assert_replicas(VERSION)
  end)

  it("a pod over its budget is refused, and runs with its GPUs once there is room", function()
    assert_guarded()
    install.kubectl("-n", "vision", "delete", "pod", training.metadata.name)
    training = nodes.eventually(function()
      return api.add(nodes.pod("vision", 2))
    end)
    nodes.await_phase(training, "Running")
    assert.matches("GPUS=gpu%d,gpu%d\n", shell.must(nodes.exec(training, "env")))
    assert_guarded()
  end)

  it("a pod's hours end when its container did, however late the kubelet says so", function()
    local pod = nodes.await_phase(api.add(nodes.pod("speech", 3, { args = { "sleep", "5" } })), "Succeeded")
    local bound = unix_time(api.condition(pod, "PodScheduled").lastTransitionTime)
    local container = pod.status.containerStatuses[1].state.terminated
    local started, finished = unix_time(container.startedAt), unix_time(container.finishedAt)
    local metered = nodes.eventually(function()
      local seconds, till = usage.stored("speech", "total")
      assert(till >= finished, "the pod's end is not stored")
      return seconds / 3
    end)
    -- Only `bound` is by the API server's clock. The node has set its own from that, to the second.
    assert(
      finished - started <= metered and metered <= finished - bound + 1,
      ("bound at %d, ran from %d to %d, and was metered for %d s"):format(bound, started, finished, metered)
    )
    api.delete(pod)
  end)

  it("the README's removal leaves nothing, and the tenant's pod runs on", function()
    follow(REMOVE)
    nodes.eventually(function()
      local left = {}
      for _, change in ipairs(install.changes_since(before)) do
        local kubelets = change:match("^changed Node ") or change:match("^changed Lease kube%-node%-lease/")
        local tenants = change:match("^%a+ Pod vision/") or change:match("^%a+ Event ")
        left[#left + 1] = not (kubelets or tenants) and change or nil
      end
      assert.same({}, left)
      assert.is_not.contains(nodes.running("gpu-1"), "bursar")
    end)
    assert.equal("Running", api.get(training).status.phase)
    assert.is_nil(shell.read(PREFIX .. "/bin/bursar"))
  end)

  it("a rolling upgrade from the released commit loses no request", function()
    local tagged = GUARD:gsub("IMAGE=%S+", "%0:released"):gsub("%-%-wait", "%0 --set image.tag=released")
    follow(tagged:gsub("\nREPOSITORY=", '\ncd "$RELEASED"%0'))
    assert_replicas("released")
    traffic.undisturbed_by(nodes.add_tenant("traffic", 100000), function()
      shell.helm("upgrade", "bursar", "chart", "--reset-then-reuse-values", "--set", "image.tag=", "--wait")
      assert_replicas(VERSION)
    end)
    assert_guarded()
  end)
end)
