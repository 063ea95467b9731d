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
    { "is the one that JupyterHub names", account("lab", "hub"), { [HUB_NAME] = "ada@x.edu" }, "ada@x.edu" },
    { "is so with Helm's long names too", account("lab", "a-jupyterhub-hub"), { [HUB_NAME] = "ada" }, "ada" },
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

  it("is named only by the hubs of settings.jupyterhubs, if there is such a list", function()
    local cluster, notebook =
      course({ settings = { jupyterhubs = { account("hubs", "hub") } } }), { [HUB_NAME] = "ada" }
    assert.equal("ada", cluster:submit(pod(notebook), { user = account("hubs", "hub") }).user)
    assert.equal(account("lab", "hub"), cluster:submit(pod(notebook), { user = account("lab", "hub") }).user)
    local wrong = course({ settings = { jupyterhubs = "hub" } })
    assert.refused(wrong:submit(pod()), "settings.jupyterhubs must be a list of users")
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

  for user, is in pairs({
    ["system:kube-controller-manager"] = true,
    [account("kube-system", "job-controller")] = true,
    [account("kube-system", "resource-claim-controller")] = true,
    [account("kubeflow", "notebook-controller-service-account")] = true,
    [account("ray", "prod-kuberay-operator")] = true,
    [account("lab", "kuberay-operator")] = false,
    [account("other", "job-controller")] = false,
    [account("kube-system", "helm-controller")] = false,
    [account("argocd", "argocd-application-controller")] = false,
    ["kuberay-operator"] = false,
  }) do
    it((is and "is " or "is not ") .. user, function()
      assert.equal(tostring(is), with_rule(rule):submit(pod(), { user = user }).user)
    end)
  end
end)
