local bursar = require("bursar")

local GPU, DRIVER = "nvidia.com/gpu", "gpu.nvidia.com"

describe("what would let containers keep GPUs that are not counted", function()
  local cluster

  local function hooked(pod)
    pod.spec.terminationGracePeriodSeconds = 0
    pod.spec.containers[1].lifecycle = { postStart = { sleep = { seconds = 1 } } }
    return pod
  end

  before_each(function()
    cluster = bursar.cluster():class("h100", GPU):device_class(DRIVER):dra_class("l40s", DRIVER)
    cluster:tenant("acme", { limits = { total = 4 } }):tenant("team", { parent = "acme" }):tenant("free")
  end)

  it("is refused in a new pod that has GPUs and a budget above it", function()
    assert.refused(
      cluster:submit(hooked(bursar.pod("team", { [GPU] = 1 }))),
      "with a postStart hook or a probe's long grace period, the containers could outlive the pod and keep GPUs that "
        .. "the budget of tenant acme does not count; set spec.terminationGracePeriodSeconds to 1 or more"
    )
    cluster:template("team", "one", { class = DRIVER })
    assert.refused(cluster:submit(hooked(bursar.pod("team", {}, { templates = { "one" } }))), "to 1 or more")
    assert.admitted(cluster:submit(hooked(bursar.pod("team", {}))))
    assert.admitted(cluster:submit(hooked(bursar.pod("free", { [GPU] = 1 }))))
  end)

  it("is refused in an edit of an allocated ResourceClaim", function()
    local function remove_finalizer(namespace, allocated)
      local function claim()
        return bursar.resource_claim(namespace, { class = DRIVER }, { name = "c", allocated = allocated })
      end
      local old = claim()
      old.metadata.finalizers = { "resource.kubernetes.io/delete-protection" }
      return cluster:submit(claim(), { old = old })
    end
    local device = { { pool = "n1", device = "gpu-0" } }
    assert.refused(
      remove_finalizer("team", device),
      "ResourceClaim c is allocated, and without its finalizer its pods could keep GPUs that the budget of tenant acme "
        .. "does not count; delete those pods, and Kubernetes removes it"
    )
    assert.admitted(remove_finalizer("team"))
    assert.admitted(remove_finalizer("free", device))
  end)
end)
