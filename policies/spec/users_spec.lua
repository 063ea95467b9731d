local bursar = require("bursar")

local GPU, USER, HUB_NAME = "nvidia.com/gpu", "bursar.dev/user", "hub.jupyter.org/username"

local function account(namespace, name)
  return ("system:serviceaccount:%s:%s"):format(namespace, name)
end

local function course(options)
  local cluster = bursar.cluster(options):class("h100", GPU):budget("course", { per_user = { limits = { h100 = 2 } } })
  return cluster:tenant("lab", { parent = "course" }):tenant("other")
end

local function pod(annotations, namespace)
  return bursar.pod(namespace or "lab", { [GPU] = 1 }, { annotations = annotations })
end

local function with_rule(text)
  return course({ files = { ["admission.lua"] = text } })
end

describe("the person of a request", function()
  for _, case in ipairs({
    { "is its creator", "ada", nil, "ada" },
    { "is not the one that it claims", "bob", { [USER] = "ada" }, "bob" },
    { "is the one that JupyterHub names", account("lab", "hub"), { [HUB_NAME] = "ada@x.edu" }, "lab/ada@x.edu" },
    { "is so with Helm's long names too", account("lab", "a-jupyterhub-hub"), { [HUB_NAME] = "ada" }, "lab/ada" },
    { "is the hub, if that names nobody", account("lab", "hub"), { [HUB_NAME] = "" } },
    { "is not named by a user with the hub's annotation", "bob", { [HUB_NAME] = "ada" } },
    { "is not named by a user called hub", "hub", { [HUB_NAME] = "ada" } },
    { "is not named by another service account", account("lab", "git-hub"), { [HUB_NAME] = "ada" } },
    { "is not named by another namespace's hub", account("other", "hub"), { [HUB_NAME] = "ada" } },
  }) do
    it(case[1], function()
      assert.equal(case[4] or case[2], course():submit(pod(case[3]), { user = case[2] }).user)
    end)
  end

  it("is the one that an administrator gives", function()
    local options = { user = "root", groups = { "system:masters" } }
    assert.equal("ada", course():submit(pod({ [USER] = "ada" }), options).user)
    assert.equal("root", course():submit(pod(), options).user)
  end)

  it("is nobody in a tenant without perUser", function()
    assert.is_nil(course():submit(pod({ [USER] = "ada" }, "other"), { user = "ada" }).user)
  end)

  it("is the creator of a claim too", function()
    assert.equal("ada", course():submit(bursar.order("lab", "h100", 1), { user = "ada" }).user)
    local claim = bursar.resource_claim("lab", { class = "gpu.nvidia.com" })
    assert.equal("ada", course():submit(claim, { user = "ada" }).user)
  end)

  it("is a user of the cluster only if its hub is in settings.jupyterhubs", function()
    local cluster, notebook =
      course({ settings = { jupyterhubs = { account("hubs", "hub") } } }), { [HUB_NAME] = "ada" }
    assert.equal("ada", cluster:submit(pod(notebook), { user = account("hubs", "hub") }).user)
    assert.equal("lab/ada", cluster:submit(pod(notebook), { user = account("lab", "hub") }).user)
    local wrong = course({ settings = { jupyterhubs = "hub" } })
    assert.refused(wrong:submit(pod()), "settings.jupyterhubs must be a list of users")
  end)

  it("takes nothing from a user of the same name, or from another hub's student", function()
    local cluster = course():tenant("mine", { parent = "course" })
    for _ = 1, 2 do
      assert.admitted(cluster:submit(pod({ [HUB_NAME] = "ada" }, "mine"), { user = account("mine", "hub") }))
    end
    local third = cluster:submit(pod({ [HUB_NAME] = "ada" }, "mine"), { user = account("mine", "hub") })
    assert.refused(third, "personal limit h100 of mine/ada")
    assert.admitted(cluster:submit(pod(), { user = "ada" }))
    assert.admitted(cluster:submit(pod({ [HUB_NAME] = "ada" }), { user = account("lab", "hub") }))
  end)

  it("is the same for every controller whose owner has none", function()
    local cluster = course()
    local function submit(controller, kind)
      local owned = pod()
      owned.metadata.ownerReferences =
        { { apiVersion = "apps/v1", kind = kind, name = "old", uid = "1", controller = true } }
      return cluster:submit(owned, { user = account("kube-system", controller) })
    end
    assert.admitted(submit("replicaset-controller", "ReplicaSet"))
    assert.admitted(submit("statefulset-controller", "StatefulSet"))
    assert.refused(submit("daemon-set-controller", "DaemonSet"), "personal limit h100 of (unknown)")
  end)

  it("can come from a site's own rule, and then meets her limit", function()
    local cluster = with_rule([[
local default = require("default.admission")
local function user(r) return r.user == "portal" and r.object.metadata.annotations["for"] or default.user(r) end
return { user = user }]])
    assert.admitted(cluster:submit(pod({ ["for"] = "ada" }), { user = "portal" }))
    assert.admitted(cluster:submit(pod(), { user = "ada" }))
    assert.refused(cluster:submit(pod({ ["for"] = "ada" }), { user = "portal" }), "personal limit h100 of ada")
  end)

  it("is never nobody: a rule that gives no name refuses, but only where people are counted", function()
    for rule, cause in pairs({
      ["user = function() end"] = "the result of user must be a string that is not empty, not nil",
      ["is_controller = function() return 1 end"] = "is_controller must return true or false, not 1",
    }) do
      local cluster = with_rule("return { " .. rule .. " }")
      assert.refused(cluster:submit(pod()), "admission.lua:1: " .. cause)
      assert.admitted(cluster:submit(pod(nil, "other")))
    end
  end)
end)

describe("a controller", function()
  local rule = [[
local default = require("default.admission")
return { user = function(r) return tostring(default.is_controller(r)) end }]]

  local function is_controller(user, cluster_wide)
    return with_rule(rule):submit(pod(), { user = user, cluster_wide = cluster_wide }).user == "true"
  end

  for _, user in ipairs({
    "system:kube-controller-manager",
    account("kube-system", "job-controller"),
    account("kube-system", "resource-claim-controller"),
    account("kube-system", "kuberay-operator"),
  }) do
    it("is " .. user, function()
      assert.is_true(is_controller(user, false))
    end)
  end

  -- As each project's manifests or chart name them.
  for _, user in ipairs({
    account("jobset-system", "jobset-controller"),
    account("jobset-system", "jobset-controller-manager"),
    account("kserve", "kserve-controller-manager"),
    account("kserve", "kserve-llmisvc-controller-manager"),
    account("kubeflow", "notebook-controller-service-account"),
    account("kubeflow", "training-operator"),
    account("kubeflow-system", "kubeflow-trainer-controller-manager"),
    account("kubevirt", "kubevirt-apiserver"),
    account("lws-system", "lws-controller-manager"),
    account("mpi-operator", "mpi-operator"),
    account("nim-operator", "k8s-nim-operator"),
    account("ray", "kuberay-operator"),
    account("spark-operator", "prod-spark-operator-controller"),
    account("volcano-system", "volcano-controllers"),
  }) do
    it("is " .. user .. ", but only with the right in every namespace", function()
      assert.is_true(is_controller(user, true))
      assert.is_false(is_controller(user, false))
    end)
  end

  for _, user in ipairs({
    account("lab", "kuberay-operator"),
    account("other", "job-controller"),
    account("kube-system", "helm-controller"),
    account("argocd", "argocd-application-controller"),
    "kuberay-operator",
  }) do
    it("is not " .. user .. ", whatever its rights", function()
      assert.is_false(is_controller(user, true))
    end)
  end
end)
