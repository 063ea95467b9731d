local api = require("support.api")
local claims = require("support.claims")
local cluster = require("support.cluster")
local eventually = require("support.eventually")
local http = require("support.http")
local json = require("support.json")
local kubevirt = require("support.kubevirt")
local manifests = require("support.kubevirt.manifests")
local scene = require("support.kubevirt.scene")
local webhook = require("support.webhook")

local held, template = manifests.held, manifests.template

describe("the creation of a VMI", function()
  local vision

  local function ask(references, spec)
    return api.dry_run(manifests.vmi(vision, "vm", references, spec))
  end

  local function gpu_names(response)
    assert.admitted(response)
    local names = {}
    for i, gpu in ipairs(response.body.spec.domain.devices.gpus or {}) do
      names[i] = gpu.name
    end
    return names
  end

  lazy_setup(kubevirt.install)
  before_each(function()
    vision = scene.set(8)
  end)
  after_each(kubevirt.reset)

  it("is refused with the entry and the cause when the annotation is malformed", function()
    local function second(entry)
      return '[{"claim":"a"},' .. entry .. "]"
    end
    local function counted(count)
      return second('{"claimTemplate":{"className":"h100","count":' .. count .. "}}")
    end
    local one = '{"claimTemplate":{"className":"h100","count":1}}'
    for annotation, texts in pairs({
      [""] = { "not a JSON list" },
      ["train-0"] = { "not a JSON list" },
      ['{"claim":"a"}'] = { "not a JSON list" },
      ['[{"claim":"a"}]x'] = { "not a JSON list" },
      ["[]"] = { "no entries" },
      ["[" .. one:rep(65, ",") .. "]"] = { "more than 64 entries" },
      ['[{"Claim":"a"}]'] = { "entry 0: malformed", "Claim" },
      [second('"b"')] = { "entry 1: malformed" },
      [second('{"claim":null}')] = { "entry 1: malformed", "claim" },
      [second('{"claim":"b","claim":"c"}')] = { "entry 1: malformed", "claim" },
      [second('{"claimTemplate":{"className":"h100","count":1,"node":"n1"}}')] = { "entry 1: malformed", "node" },
      [counted('"1"')] = { "entry 1: malformed", "count" },
      [counted("1.0")] = { "entry 1: malformed", "count" },
      [counted("1e0")] = { "entry 1: malformed", "count" },
      [counted("2147483648")] = { "entry 1: malformed", "count" },
      [counted("0")] = { "entry 1: count must be 1 or more" },
      [second("{}")] = { "entry 1: give either claim or claimTemplate" },
      [second('{"claim":"b",' .. one:sub(2))] = { "entry 1: give either claim or claimTemplate" },
      [second('{"claimTemplate":{"count":1}}')] = { "entry 1: the template names no class" },
      [second('{"claim":"a"}')] = { "entry 1: claim a is already listed" },
    }) do
      assert.refused(ask(annotation), "annotation gpu.cozystack.io/claims: " .. texts[1], texts[2])
    end
    local bare = manifests.vmi(vision, "vm", "")
    bare.metadata.annotations = nil
    assert.refused(api.dry_run(bare), "annotation gpu.cozystack.io/claims: not a JSON list")
  end)

  it("is refused with every entry that does not resolve", function()
    cluster.class("pool", { source = { dra = { deviceClassName = "gpu.example.com" } } })
    assert.refused(
      ask({ { claim = "../../nodes/n1" }, template("b200", 1), template("pool", 1), { claim = "vm-gpu-1" } }),
      "GPUClaim ../../nodes/n1 does not exist; claimTemplate 1: GPUClass b200 does not exist; ",
      "claimTemplate 2: GPUClass pool is served through DRA; request it with a ResourceClaim; ",
      "GPUClaim vm-gpu-1 is the name of claimTemplate 1 of this VMI"
    )
  end)

  it("is refused without a name, with GPUs of its own, or when no node is large enough", function()
    local nameless = manifests.vmi(vision, nil, { template("h100", 1) })
    nameless.metadata.generateName = "vm-"
    assert.refused(api.create(nameless), "claim references need metadata.name, not generateName")

    local devices = { gpus = manifests.devices(1), hostDevices = { { name = "card", deviceName = "nvidia.com/gpu" } } }
    local domain = { devices = devices, resources = { limits = { ["nvidia.com/gpu"] = "3" } } }
    assert.refused(
      ask({ template("h100", 1) }, { domain = domain }),
      "a VMI with claim references cannot also list GPUs; remove gpus gpu1",
      "hostDevices card",
      "resources nvidia.com/gpu"
    )

    assert.admitted(ask({ template("h100", 4) }))
    assert.refused(
      ask({ template("h100", 4), template("h100", 1) }),
      "5 of GPUClass h100 refused: the largest node has 4"
    )
  end)

  it("writes one GPU for each unit, and a second call patches nothing", function()
    local train = claims.bound(vision, "h100", 2, "n1")
    local created = api.create(manifests.vmi(vision, "vm", { held(train), template("h100", 1) }))
    assert.same({ "gpuclaim-0-0", "gpuclaim-0-1", "gpuclaim-1-0" }, gpu_names(created))
    assert.equal("vm", api.get(train).status.attachedTo.vmi)

    local again = webhook.post("/gpu/mutate-vmi", webhook.review(created.body, "virtualmachineinstances")).body.response
    assert.is_true(again.allowed)
    assert.is_nil(again.patch)
  end)

  it("gives a dry run the same GPUs, and writes no claim", function()
    local train = claims.bound(vision, "h100", 2, "n1")
    assert.same(
      { "gpuclaim-0-0", "gpuclaim-0-1", "gpuclaim-1-0" },
      gpu_names(ask({ held(train), template("h100", 1) }))
    )
    assert.same({ train }, api.list("GPUClaim", vision))
  end)

  it("gives a claim to one of several VMIs that name it at once", function()
    local train = claims.bound(vision, "h100", 1, "n1", { name = "train-0" })
    local responses = api.burst(6, function(i)
      return manifests.vmi(vision, "vm" .. i, { held(train) })
    end)()
    assert.same({ [201] = 1, [403] = 5 }, http.tally(responses))
    local winner = claims.await(train, "Attached on n1").status.attachedTo.vmi
    for i, response in ipairs(responses) do
      if "vm" .. i ~= winner then
        assert.refused(response, "GPUClaim train-0 is in use by VMI " .. winner)
      end
    end
  end)

  it("holds a claim only for the grace when later admission refuses the VMI", function()
    local train = claims.bound(vision, "h100", 1, "n1", { name = "train-0" })
    finally(scene.forbid(vision, "CREATE", "virtualmachineinstances"))
    eventually(function()
      assert.answered(422, ask(), "not today")
    end)
    assert.answered(422, api.create(manifests.vmi(vision, "refused", { held(train) })), "not today")

    local kept = api.get(train)
    assert.equal("Bound on n1", claims.describe(kept))
    assert.equal("refused", kept.status.attachedTo.vmi)
    assert.is_nil(kept.status.attachedTo.uid)
    eventually(function()
      assert.refused(ask({ held(train) }), "GPUClaim train-0 is in use by VMI refused")
    end)
    eventually(function()
      local now = api.get(train)
      assert.equal("Bound on n1", claims.describe(now))
      assert.is_nil(now.status.attachedTo)
    end)
  end)

  it("counts held and template units together against maxCount", function()
    cluster.edit("GPUClass", "h100", { maxCount = 2 })
    local train = claims.bound(vision, "h100", 2, "n1")
    assert.admitted(ask({ held(train) }))
    assert.refused(
      ask({ held(train), template("h100", 1) }),
      "3 of GPUClass h100 refused: one VM is limited to maxCount 2"
    )
  end)

  it("honours a held vGPU after the entitlement is withdrawn, but no template", function()
    api.add(manifests.node("n3", { ["nvidia.com/L40S-24C"] = 2 }))
    cluster.class("l40s", { mode = "vgpu", resource = "nvidia.com/L40S-24C" })
    cluster.label("Namespace", vision, { ["namespace.cozystack.io/vgpu"] = "true" })
    local desk = claims.bound(vision, "l40s", 1, "n3")
    assert.admitted(ask({ template("l40s", 1) }))

    cluster.label("Namespace", vision, { ["namespace.cozystack.io/vgpu"] = json.null })
    eventually(function()
      assert.refused(ask({ template("l40s", 1) }), "claimTemplate 0: ", vision .. " is not entitled to vGPU")
    end)
    assert.equal("n3", kubevirt.boot(kubevirt.create(vision, "vm", { held(desk) })).spec.nodeName)
  end)

  it("is refused while KubeVirt does not permit the class's resource name", function()
    local function await_condition(status)
      return cluster.await_condition("GPUClass", "h100", "ResourceNameNotPermitted", status)
    end
    local function permit(devices)
      return { spec = { configuration = { permittedHostDevices = devices } } }
    end
    local settings = api.add(manifests.object("KubeVirt", "default", "kubevirt", permit({})))
    assert.equal("NotInPermittedHostDevices", await_condition("True").reason)
    eventually(function()
      assert.refused(
        ask({ template("h100", 1) }),
        "GPUClass h100: nvidia.com/gpu is missing from KubeVirt's permittedHostDevices"
      )
    end)

    for _, list in ipairs({ "pciHostDevices", "mediatedDevices" }) do
      api.patch(settings, permit({ [list] = { { resourceName = "nvidia.com/gpu" } } }))
      await_condition("False")
      eventually(function()
        assert.admitted(ask({ template("h100", 1) }))
      end)
      api.patch(settings, permit({ [list] = { { resourceName = "nvidia.com/other" } } }))
      await_condition("True")
    end
    api.patch(settings, permit(json.null))
    await_condition("False")
  end)
end)
