local cli = require("support.cli")

local GPU, PRODUCT, GKE = "nvidia.com/gpu", "nvidia.com/gpu.product", "cloud.google.com/gke-"

local function node(name, labels, units)
  return {
    kind = "Node",
    metadata = { name = name, labels = labels },
    status = { allocatable = units or { [GPU] = 8 } },
  }
end

local function pod(namespace, on, count)
  local containers = { { name = "main", resources = { limits = { [GPU] = count } } } }
  return {
    kind = "Pod",
    metadata = { name = "on-" .. on, namespace = namespace },
    spec = { nodeName = on, containers = containers },
  }
end

local function quota(namespace, name, hard, scopes)
  return {
    kind = "ResourceQuota",
    metadata = { name = name, namespace = namespace },
    spec = { hard = hard, scopes = scopes },
  }
end

local function class(name, selector)
  local spec = { source = { devicePlugin = { resourceName = GPU } }, nodeSelector = selector }
  return { kind = "GPUClass", metadata = { name = name }, spec = spec }
end

-- One line for each proposal: its name, its weight if it has one, and its selector or limits. Also the whole output.
local function init(objects)
  local cluster, found = cli.file(objects), {}
  local yaml = cli.ok({ "init", "--from", cluster })
  for document in (yaml .. "---\n"):gmatch("\nkind: (.-\n)%-%-%-\n") do
    local words = { document:match("\n  name: (%S+)"), (document:match("\n  weight: (%S+)")) }
    for key, value in document:gmatch('\n    (%w[^%s:]*): "?([^\n"]+)') do
      table.insert(words, key:match("[^/]*$") .. "=" .. value)
    end
    table.insert(found, table.concat(words, " "))
  end
  local both = { "--from", cluster, "--from", cli.file(yaml) }
  assert.is_nil(cli.ok({ "init", table.unpack(both) }):match("\nkind:"), "a second run proposes more")
  assert.is_nil(cli.run({ "doctor", table.unpack(both) }).out:match("ClassConflict"))
  return found, yaml
end

describe("init", function()
  it("gives a class the memory that its nodes' label says", function()
    local _, yaml = init({ node("n1", { [PRODUCT] = "Tesla-T4", [GPU .. ".memory"] = "15360" }) })
    assert.equal("15360Mi", yaml:match("\n  memory: (%S+)"))
  end)

  it("names classes after feature discovery's labels, and weighs MIG and shared GPUs", function()
    assert.same({
      "a100-sxm4-40gb 1 gpu.product=NVIDIA-A100-SXM4-40GB",
      "a100-sxm4-80gb 1 gpu.product=NVIDIA-A100-SXM4-80GB",
      "a30-1g-6gb 0.25 gpu.product=NVIDIA-A30-MIG-1g.6gb",
      "h100 1 gpu.product=NVIDIA-H100-80GB-HBM3",
      "t4-shared 0.25 gpu.product=Tesla-T4-SHARED",
      "a100-3g-40gb 0.428 mig-3g.40gb.product=NVIDIA-A100-SXM4-80GB-MIG-3g.40gb",
    }, (init({
      node("a", { [PRODUCT] = "NVIDIA-H100-80GB-HBM3" }),
      node("b", { [PRODUCT] = "NVIDIA-A100-SXM4-40GB" }),
      node("c", { [PRODUCT] = "NVIDIA-A100-SXM4-80GB" }),
      node("d", { [PRODUCT] = "Tesla-T4-SHARED", ["nvidia.com/gpu.replicas"] = "4" }),
      node("e", { [PRODUCT] = "NVIDIA-A30-MIG-1g.6gb" }),
      node(
        "f",
        { ["nvidia.com/mig-3g.40gb.product"] = "NVIDIA-A100-SXM4-80GB-MIG-3g.40gb" },
        { ["nvidia.com/mig-3g.40gb"] = 2 }
      ),
      node("g", { [PRODUCT] = "NVIDIA-H100-80GB-HBM3" }),
    })))
  end)

  it("selects by Karpenter's label where feature discovery has not reached every node", function()
    local name = "karpenter.k8s.aws/instance-gpu-name"
    assert.same({ "a10g 1 instance-gpu-name=a10g", "l4 1 instance-gpu-name=l4" }, (init({
      node("a", { [name] = "a10g", [PRODUCT] = "NVIDIA-A10G" }),
      node("b", { [name] = "l4" }),
      node("c", { [name] = "a10g" }),
    })))
  end)

  it("keeps GKE's whole and partitioned GPUs of one model apart", function()
    local a100 = "nvidia-tesla-a100"
    assert.same({
      "l4-shared 0.5 gke-accelerator=nvidia-l4",
      "a100-1g-5gb 0.142 gke-accelerator=nvidia-tesla-a100 gke-nodepool=cut",
      "a100 1 gke-accelerator=nvidia-tesla-a100 gke-nodepool=whole",
    }, (init({
      node("a", { [GKE .. "accelerator"] = a100, [GKE .. "nodepool"] = "whole" }),
      node(
        "b",
        { [GKE .. "accelerator"] = a100, [GKE .. "nodepool"] = "cut", [GKE .. "gpu-partition-size"] = "1g.5gb" }
      ),
      node("c", {
        [GKE .. "accelerator"] = "nvidia-l4",
        [GKE .. "nodepool"] = "l4",
        [GKE .. "max-shared-clients-per-gpu"] = "2",
      }),
    })))
  end)

  it("has classes for unlabelled nodes, DeviceClasses, and resources that are no GPUs", function()
    assert.same({ "amd-gpu 1", "millicores 0", "dra-gpu-nvidia 1" }, (init({
      node("a", nil, { ["amd.com/gpu"] = 4, ["example.com/fpga"] = 1 }),
      node("b", nil, { ["gpu.intel.com/millicores"] = 1000 }),
      { kind = "DeviceClass", metadata = { name = "gpu.nvidia.com" } },
      { kind = "DeviceClass", metadata = { name = "compute-domain-daemon.nvidia.com" } },
    })))
  end)

  it("proposes nothing for NICs, their quotas, or the channels between GPUs", function()
    local others = { "nvidia.com/hostdev", "nvidia.com/mlnxnics", "amd.com/vnic", "gpu.intel.com/monitoring" }
    local objects = { { kind = "DeviceClass", metadata = { name = "compute-domain-default-channel.nvidia.com" } } }
    for i, name in ipairs(others) do
      table.insert(objects, node("n" .. i, nil, { [name] = 8 }))
      table.insert(objects, quota("vision", "q" .. i, { ["requests." .. name] = 1 }))
    end
    assert.same({}, (init(objects)))
    assert.is_nil(cli.run({ "doctor", "--from", cli.file(objects) }).out:match("UnclassedResource"))
  end)

  describe("weighs a unit as its part of a device, or says that this is unknown:", function()
    local AMD, MODE = "amd.com/gpu.product-name", "amd.com/compute-memory-partition"
    local CORE, NEURON = "aws.amazon.com/neuroncore", "aws.amazon.com/neuron"
    local MI300X, CPX = "AMD_Instinct_MI300X_OAM", "amd.com/cpx_nps4"

    local function t4(count)
      return { [PRODUCT] = "Tesla-T4", [GPU .. ".replicas"] = "1", [GPU .. ".count"] = count }
    end

    -- The names and weights of the classes. A question mark stands for the comment.
    local function weights(nodes)
      local _, yaml = init(nodes)
      local found = {}
      for comments, name, weight in yaml:gmatch("%-%-%-\n(.-)apiVersion.-\n  name: (%S+).-\n  weight: (%S+)") do
        table.insert(found, name .. " " .. weight .. (comments:find("is unknown") and "?" or ""))
      end
      table.sort(found)
      return table.concat(found, ", ")
    end

    for _, case in ipairs({
      { "mi300x-cpx-nps4 0.125", { [AMD] = MI300X }, { [CPX] = 64 } },
      { "mi300a-cpx-nps1 0.166", { [AMD] = "AMD_Instinct_MI300A" }, { ["amd.com/cpx_nps1"] = 24 } },
      { "mi300x-cpx-nps1 0.125", { [AMD] = MI300X, [MODE] = "cpx_nps1" }, { ["amd.com/gpu"] = 64 } },
      { "cpx-nps4 1?", {}, { [CPX] = 64 } },
      { "dpx-nps2 0.5, spx-nps1 1", {}, { ["amd.com/spx_nps1"] = 5, ["amd.com/dpx_nps2"] = 6 } },
      { "neuron 1, neuroncore-2-per-device 0.5", {}, { [CORE] = 32, [NEURON] = 16 } },
      { "neuroncore 1?", {}, { [CORE] = 32 } },
      { "t4 1", t4("2"), { [GPU] = 2 } },
      { "t4-shared 0.02", t4("1"), { [GPU .. ".shared"] = 50 } },
      { "t4-shared 0.25", t4("2"), { [GPU] = 8 } },
      { "t4 1?", t4("2"), { [GPU] = 5 } },
      { "t4 1?", t4(), { [GPU] = 8 } },
      { "nvidia-gpu-shared 0.1", { ["karpenter.k8s.aws/instance-gpu-count"] = "4" }, { [GPU] = 40 } },
      { "mig-1g-5gb-shared 0.071", { ["nvidia.com/mig-1g.5gb.count"] = "7" }, { ["nvidia.com/mig-1g.5gb"] = 14 } },
      { "i915-shared 0.1", { ["gpu.intel.com/device.count"] = "2" }, { ["gpu.intel.com/i915"] = 20 } },
      { "nvidia-a10-4q 1?", {}, { ["nvidia.com/NVIDIA_A10-4Q"] = 6 } },
    }) do
      it(case[1], function()
        assert.equal(case[1], weights({ node("a", next(case[2]) and case[2] or nil, case[3]) }))
      end)
    end

    it("with an unhealthy GPU, and under HAMi", function()
      local sliced = node("a", t4("4"), { [GPU] = 12 })
      sliced.status.capacity = { [GPU] = 16 }
      assert.equal("t4-shared 0.25", weights({ sliced }))
      sliced.metadata.annotations = { ["hami.io/node-nvidia-register"] = "[]" }
      assert.equal("t4 1", weights({ sliced }))
    end)

    it("on nodes that differ", function()
      local function instance(type, cores)
        return node(type, { ["node.kubernetes.io/instance-type"] = type }, { [NEURON] = 1, [CORE] = cores })
      end
      assert.equal(
        "neuron 1, neuroncore-2-per-device 0.5, neuroncore-4-per-device 0.25",
        weights({ instance("inf1.xlarge", 4), instance("inf2.xlarge", 2) })
      )
      assert.equal("t4 0.5?", weights({ node("a", t4("1"), { [GPU] = 4 }), node("b", t4("1"), { [GPU] = 2 }) }))
    end)
  end)

  it("leaves classes alone, stays apart from them, and says where it cannot", function()
    local found, yaml = init({
      class("fast", { pool = "fast" }),
      node("a", { pool = "fast", [PRODUCT] = "NVIDIA-H100" }),
      node("b", { pool = "slow", [PRODUCT] = "Tesla-T4" }),
      node("c", { [PRODUCT] = "NVIDIA-L4" }),
    })
    assert.same({ "t4 1 gpu.product=Tesla-T4 pool=slow" }, found)
    assert.matches("on node c (such nodes: 1): no label keeps it apart from fast", yaml, 1, true)
  end)

  it("takes budgets from the lowest quota, else from use, and leaves budgets and kube-system alone", function()
    local found, yaml = init({
      node("a", { [PRODUCT] = "NVIDIA-H100" }),
      node("b", { [PRODUCT] = "Tesla-T4-SHARED", ["nvidia.com/gpu.replicas"] = "4" }),
      pod("vision", "a", 2),
      pod("vision", "b", 1),
      pod("speech", "a", 1),
      pod("kube-system", "a", 1),
      pod("set", "a", 1),
      { kind = "GPUBudget", metadata = { name = "set" }, spec = { limits = { total = 1 } } },
      quota("speech", "wide", { ["requests." .. GPU] = "8", cpu = "4" }),
      quota("speech", "narrow", { ["requests." .. GPU] = 6 }),
      quota("speech", "jobs\n\27[2J", { ["requests." .. GPU] = 1 }, { "Terminating" }),
      quota("2027", "idle", { ["requests." .. GPU] = 0 }),
    })
    assert.same({ '"2027" gpu=0', "speech gpu=6", "vision h100=2 t4-shared=1 total=2.25" }, { table.unpack(found, 3) })
    assert.equal(3, select(2, yaml:gsub("\n  enforcement: Audit\n", "")))
    assert.matches("# ResourceQuota jobs??[2J allows 1", yaml, 1, true)
  end)
end)
