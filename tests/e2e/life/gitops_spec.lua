-- Neither Argo CD nor Flux runs here: these specs make the requests that they make.
local api = require("support.api")
local cluster = require("support.cluster")
local install = require("support.life.install")
local json = require("support.json")
local objects = require("support.objects")
local replicas = require("support.replicas")
local shell = require("support.shell")

local SELECTOR = "app.kubernetes.io/instance=bursar"

-- Where the live object lacks something of the rendered one, or has it spelt otherwise.
local function drift(rendered, live, path, found)
  if type(rendered) ~= "table" or type(live) ~= "table" then
    found[#found + 1] = rendered ~= live and ("%s: %s became %s"):format(path, rendered, live) or nil
  elseif #rendered ~= #live then
    table.insert(found, path .. " has another length")
  else
    for key, value in pairs(rendered) do
      drift(value, live[key], path .. "." .. key, found)
    end
  end
end

-- What any write would change. The API server writes a FlowSchema's status itself, and late after several installs.
local function revision(object)
  if object.kind ~= "FlowSchema" then
    return object.metadata.resourceVersion
  end
  local owners = {}
  for _, entry in ipairs(object.metadata.managedFields) do
    owners[#owners + 1] = entry.subresource ~= "status" and entry or nil
  end
  return { object.metadata.generation, object.metadata.labels, object.metadata.annotations, owners }
end

describe("the output of helm template", function()
  local manifest, rendered, vision

  local function live()
    local list = install.kubectl("get", "--output=json", "--show-managed-fields", "--filename", manifest)
    return json.decode(list).items
  end

  setup(function()
    install.wipe()
    shell.kubectl("create", "namespace", "bursar-system")
    local text = install.run((install.page("Argo CD and Flux"):gsub("| kubectl apply.*", "")))
    manifest = shell.scratch(text)
    install.kubectl("apply", "--server-side", "--filename", manifest)
    install.adopt()
    rendered = shell.parse(text)
    vision = cluster.tenant("vision", { [objects.GPU] = 1 })
  end)

  it("guards the cluster once it is applied", function()
    assert.refused(cluster.ask(vision, 2), "is 1 and 0 is in use")
  end)

  it("is stored as it was rendered, and a second apply writes nothing", function()
    local stored, found = live(), {}
    assert.equal(#rendered, #stored)
    for i, object in ipairs(rendered) do
      drift(object, stored[i], object.kind .. " " .. object.metadata.name, found)
    end
    assert.same({}, found)
    -- A FlowSchema's rules are one value to an apply, so a null that the API server adds makes each apply an edit.
    assert.not_matches("null", install.kubectl("get", "flowschemas", "-l", SELECTOR, "-o", "jsonpath={.items[*].spec}"))

    install.run(install.page("Argo CD and Flux"))
    for i, object in ipairs(live()) do
      assert.same(revision(stored[i]), revision(object), object.kind .. " " .. object.metadata.name)
    end
  end)

  it("keeps the caBundles under a forced apply by another manager, and under a client-side one", function()
    local bundles = install.bundles()
    replicas.frozen(function()
      install.kubectl("apply", "--server-side", "--force-conflicts", "--field-manager=flux", "--filename", manifest)
      install.kubectl("apply", "--filename", manifest)
      assert.same(bundles, install.bundles())
    end)
  end)

  it("has nothing of the replicas' own under the label by which Argo CD prunes", function()
    local function names(...)
      return install.kubectl("get", "secrets,configmaps,leases,gpuledgers", "-n", "bursar-system", "-o", "name", ...)
    end
    assert.contains(names(), "secret/bursar-tls", "configmap/bursar-policy", "lease", "gpuledger")
    assert.equal("configmap/bursar-settings\n", names("--selector", SELECTOR))
  end)

  it("asks each tool to prune everything but the CRDs, so that the budgets outlive the application", function()
    local crds = 0
    for _, object in ipairs(rendered) do
      local annotations, is_crd = object.metadata.annotations or {}, object.kind == "CustomResourceDefinition"
      crds = crds + (is_crd and 1 or 0)
      assert.same(is_crd and { "keep", "Prune=false,Delete=false", "disabled" } or {}, {
        annotations["helm.sh/resource-policy"],
        annotations["argocd.argoproj.io/sync-options"],
        annotations["kustomize.toolkit.fluxcd.io/prune"],
      }, object.metadata.name)
    end
    assert.equal(8, crds)
    api.delete(api.object("GPUBudget"))
  end)
end)
