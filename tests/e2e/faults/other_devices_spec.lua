-- NICs and the channels between GPUs go by names in the GPU vendors' own domains.
local api = require("support.api")
local cluster = require("support.cluster")
local dra = require("support.dra")
local eventually = require("support.eventually")
local objects = require("support.objects")
local replicas = require("support.replicas")
local shell = require("support.shell")

local NIC, CHANNEL = "nvidia.com/hostdev", "compute-domain-default-channel.nvidia.com"

local OTHERS = {
  NIC,
  "nvidia.com/mlnxnics",
  "nvidia.com/sriovlegacy",
  "nvidia.com/rdma_shared_device_a",
  "nvidia.com/ib0",
  "nvidia.com/GH100_H100_NVSWITCH",
  "amd.com/nic",
  "amd.com/vnic",
  "gpu.intel.com/i915_monitoring",
  "rdma/rdma_shared_device_a",
  "deviceclass.resource.kubernetes.io/dra.net",
}
local ACCELERATORS = {
  objects.GPU,
  "nvidia.com/mig-1g.5gb",
  "nvidia.com/gpu-rdma",
  "nvidia.com/h100-ib",
  "nvidia.com/GA102GL_A10",
  "amd.com/cpx_nps4",
  "gpu.intel.com/i915",
  "deviceclass.resource.kubernetes.io/npu.example.net",
}

local function claim(namespace, ...)
  local requests = {}
  for i, class in ipairs({ ... }) do
    requests[i] = dra.request(class)
  end
  return dra.claim(namespace, requests)
end

describe("a device that is no accelerator", function()
  after_each(dra.reset)

  it("is admitted while no replica answers, unless it comes with an accelerator", function()
    local vision = cluster.namespace("vision")
    finally(replicas.start)
    replicas.stop()

    for _, name in ipairs(OTHERS) do
      assert.admitted(cluster.ask(vision, { [name] = 1 }))
    end
    for _, name in ipairs(ACCELERATORS) do
      assert.answered(500, cluster.ask(vision, { [name] = 1, [NIC] = 1 }), "failed calling webhook")
    end
    if dra.SERVED then
      assert.admitted(api.dry_run(claim(vision, CHANNEL, "compute-domain-daemon.nvidia.com")))
      for _, class in ipairs({ "gpu.nvidia.com", "rdma.gpu.nvidia.com" }) do
        assert.answered(500, api.dry_run(claim(vision, CHANNEL, class)), "failed calling webhook")
      end
    end
  end)

  it("is refused in an outage if a prefix or a suffix names it", function()
    local lists = {
      "--set",
      "resourcePrefixes={nvidia.com/,nvidia.com/hostdev}",
      "--set",
      "dra.deviceClassSuffixes={nvidia.com," .. CHANNEL .. "}",
    }
    local rendered =
      shell.helm("template", "bursar", "chart", "--show-only=templates/webhooks.yaml", table.unpack(lists))
    -- A copy of the webhooks, for one namespace, whose Service does not exist.
    local vision, copy = cluster.namespace("vision"), shell.parse(rendered)[2]
    assert.equal("ValidatingWebhookConfiguration", copy.kind)
    copy.metadata = { name = "unanswered" }
    for _, webhook in ipairs(copy.webhooks) do
      webhook.clientConfig.service.name = "absent"
      webhook.namespaceSelector = { matchLabels = { ["kubernetes.io/metadata.name"] = vision } }
    end
    api.add(copy)
    finally(function()
      api.delete(copy)
    end)

    eventually(function()
      assert.answered(500, cluster.ask(vision, { [NIC] = 1 }), "failed calling webhook")
    end)
    assert.admitted(cluster.ask(vision, { ["nvidia.com/mlnxnics"] = 1 }))
    if dra.SERVED then
      assert.answered(500, api.dry_run(claim(vision, CHANNEL)), "failed calling webhook")
      assert.admitted(api.dry_run(claim(vision, "compute-domain-daemon.nvidia.com")))
    end
  end)

  it("is held to a limit on its name or its class, by one review", function()
    cluster.class("nic", { resource = "amd.com/nic" })
    local key = CHANNEL .. ".deviceclass.resource.k8s.io/devices"
    local vision = cluster.tenant("vision", { [NIC] = 2, nic = 0, [key] = 0 })
    local before = replicas.total("bursar_reviews_total", { route = "/validate-pod" })
    cluster.pod(vision, { [NIC] = 1 })
    cluster.pod(vision, { [NIC] = 1, [objects.GPU] = 1 })
    assert.equal(before + 2, replicas.total("bursar_reviews_total", { route = "/validate-pod" }))

    assert.refused(cluster.submit(vision, { [NIC] = 1 }), "is 2 and 2 is in use")
    assert.refused(cluster.submit(vision, { ["amd.com/nic"] = 1 }), "budget nic")
    if dra.SERVED then
      assert.refused(api.create(claim(vision, CHANNEL)), "budget " .. CHANNEL)
    end
  end)
end)
