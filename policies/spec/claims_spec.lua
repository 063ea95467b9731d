local bursar = require("bursar")

local GPU = "nvidia.com/gpu"
local ONE, TWO = { [GPU] = 1 }, { [GPU] = 2 }
local BY_KUBEVIRT = { user = bursar.KUBEVIRT }

local function cluster_with(options)
  return bursar.cluster(options):class("h100", GPU):node("n1", { [GPU] = 4 }):tenant("a", { limits = { h100 = 2 } })
end

for _, kind in ipairs({ "GPUClaim", "GPUDevice" }) do
  describe("a " .. kind, function()
    it("is bound, charged and taken from the free units once it is admitted", function()
      local cluster = cluster_with()
      assert.admitted(cluster:submit(bursar.order("a", "h100", 2, { name = "train", kind = kind })))
      local status = cluster:status(kind, "a/train")
      assert.same({ "Bound", "n1" }, { status.phase, status.nodeName })
      assert.same({ h100 = 2 }, cluster:usage("a"))
      assert.equal(2, cluster:free("h100"))
      assert.refused(cluster:submit(bursar.pod("a", ONE)), kind .. " train holds 2")
    end)

    it("is charged and takes units as its phase says", function()
      for phase, want in pairs({ Pending = { 0, 4 }, Bound = { 1, 3 }, Attached = { 1, 3 }, Lost = { 1, 4 } }) do
        local options = { kind = kind, phase = phase, node = phase ~= "Pending" and "n1" or nil }
        local cluster = cluster_with():claim("a", "c", "h100", 1, options)
        assert.equal(phase, cluster:status(kind, "a/c").phase)
        assert.same(want, { cluster:usage("a").h100, cluster:free("h100") })
      end
    end)

    it("goes to review with its kind and its charge", function()
      local script = [[return { review = function(r)
        return "refuse", table.concat({ r.kind, r.name, r.operation, r.charge.h100, r.object.spec.className }, " ")
      end }]]
      local cluster = cluster_with({ files = { ["admission.lua"] = script } })
      local order = bursar.order("a", "h100", 2, { name = "train", kind = kind })
      assert.refused(cluster:submit(order), kind .. " train CREATE 2 h100")
    end)
  end)
end

describe("an order", function()
  it("stays Pending in a cluster with no nodes", function()
    local cluster = bursar.cluster():class("h100", GPU):tenant("a")
    assert.admitted(cluster:submit(bursar.order("a", "h100", 9, { name = "c" })))
    assert.equal("Pending", cluster:status("GPUClaim", "a/c").phase)
  end)

  it("is refused when claims are switched off", function()
    assert.refused(cluster_with({ claims = false }):submit(bursar.order("a", "h100", 1)), "switched off")
  end)

  it("is refused in the policy's own words", function()
    local script = "return { over_max_count = function(r) return r.count .. ' ' .. r.class .. ' > ' .. r.most end }"
    local cluster = cluster_with({ files = { ["messages.lua"] = script } }):class("h100", GPU, { max_count = 1 })
    assert.refused(cluster:submit(bursar.order("a", "h100", 2)), "2 h100 > 1")
  end)

  it("is the only way to a class that forbids direct requests", function()
    local cluster = cluster_with():class("h100", GPU, { direct_requests = "Forbid" })
    assert.refused(cluster:submit(bursar.pod("a", ONE)), "forbids direct requests")
    assert.admitted(cluster:submit(bursar.order("a", "h100", 1)))
  end)
end)

describe("a VMI", function()
  it("gets a GPU for each unit of its references", function()
    local cluster = cluster_with():claim("a", "c", "h100", 1, { node = "n1" })
    local patch = cluster:submit(bursar.vmi("a", "vm", { "c", { class = "h100", count = 1 } })).patch
    assert.same({
      { op = "add", path = "/spec/domain/devices/gpus", value = {} },
      { op = "add", path = "/spec/domain/devices/gpus/-", value = { name = "gpuclaim-0-0", deviceName = GPU } },
      { op = "add", path = "/spec/domain/devices/gpus/-", value = { name = "gpuclaim-1-0", deviceName = GPU } },
    }, patch)
    assert.is_nil(cluster:submit(bursar.vmi("a", "plain", {})).patch)
  end)

  it("cannot have the claim of another", function()
    local cluster = cluster_with():claim("a", "c", "h100", 1, { node = "n1", vmi = "first" })
    assert.equal("Attached", cluster:status("GPUClaim", "a/c").phase)
    assert.refused(cluster:submit(bursar.vmi("a", "second", { "c" })), "GPUClaim c is in use by VMI first")
  end)
end)

describe("a launcher", function()
  local cluster, vmi

  before_each(function()
    vmi = bursar.vmi("a", "vm", { "c" }, { node = "n1", launchers = { "listed" } })
    cluster = cluster_with():claim("a", "c", "h100", 2, { node = "n1", vmi = "vm" }):put(vmi)
  end)

  it("is gated by the mutating webhook", function()
    local verdict = cluster:submit(bursar.launcher(vmi, TWO), { user = bursar.KUBEVIRT, mutating = true })
    assert.same({ name = "gpu.cozystack.io/claims" }, verdict.patch[2].value)
  end)

  it("comes only from KubeVirt", function()
    assert.refused(cluster:submit(bursar.launcher(vmi, TWO)), "only KubeVirt")
  end)

  it("shares the charge of its claims, and past the grace only if it is listed", function()
    assert.admitted(cluster:submit(bursar.launcher(vmi, TWO, { name = "listed" }), BY_KUBEVIRT))
    assert.admitted(cluster:submit(bursar.launcher(vmi, ONE, { name = "unlisted" }), BY_KUBEVIRT))
    assert.same({ h100 = 2 }, cluster:usage("a"))
    assert.same({ h100 = 3 }, cluster:at("2027-03-01T12:05:00Z"):usage("a"))
  end)
end)

describe("a mistake about a claim", function()
  it("is named", function()
    local cluster = cluster_with()
    for text, action in pairs({
      ["phase must be"] = { cluster.claim, cluster, "a", "c", "h100", 1, { phase = "bound" } },
      ["Lost needs a node"] = { cluster.claim, cluster, "a", "c", "h100", 1, { phase = "Lost" } },
      ["Pending has no node"] = { cluster.claim, cluster, "a", "c", "h100", 1, { phase = "Pending", node = "n1" } },
      ["kind must be"] = { bursar.order, "a", "h100", 1, { kind = "Pod" } },
      ["a whole count"] = { bursar.order, "a", "h100", 1.5 },
      ["there is no option 'className'"] = { bursar.vmi, "a", "vm", { { className = "h100" } } },
      ["there is no GPUClaim named a/absent"] = { cluster.status, cluster, "GPUClaim", "a/absent" },
    }) do
      local ok, why = pcall(table.unpack(action))
      assert.is_false(ok)
      assert.matches(text, why, 1, true)
    end
  end)
end)
