local api = require("support.api")
local cluster = require("support.cluster")
local dra = require("support.dra")
local eventually = require("support.eventually")
local json = require("support.json")
local objects = require("support.objects")
local replicas = require("support.replicas")
local shell = require("support.shell")

local GPU = objects.GPU

local function file_of(...)
  return shell.scratch(json.encode({ apiVersion = "v1", kind = "List", items = { ... } }))
end

local function apply(object, ...)
  return shell.must(shell.kubectl("apply", "--validate=false", "-f", file_of(object), ...))
end

-- Advice that is late is dropped, so this repeats the command as a dry run until it warns, and then runs it.
local function assert_warns(text, command, argument)
  eventually(function()
    assert.contains(command(argument, "--dry-run=server"), "Warning: " .. text)
  end)
  command(argument)
end

local function named(name, object)
  object.metadata.name = name
  return object
end

local function advised()
  return replicas.total("bursar_reviews_total", { route = "/advise-workload" })
end

local function job(namespace, parallelism, units)
  local template = { spec = objects.pod(namespace, units, { restartPolicy = "Never" }).spec }
  local spec = { parallelism = parallelism, template = template }
  return api.object("Job", namespace, "job", { apiVersion = "batch/v1", spec = spec })
end

-- Each verdict of `bursar check -o json` as "VERDICT FIT/COUNT", and the exit status.
local function check(...)
  local output, status = shell.bursar("check", "-o", "json", ...)
  local verdicts = {}
  for i, item in ipairs(json.decode(assert(output:match("{\n.*"), output)).items) do
    verdicts[i] = ("%s %d/%d"):format(item.verdict, item.fit, item.count)
  end
  return verdicts, status, output
end

describe("a workload", function()
  local namespace
  after_each(function()
    shell.kubectl("delete", "deployments", "--all", "--namespace", namespace, "--wait=false")
    dra.reset()
  end)

  it("is warned at apply and scale, and its own pods count once", function()
    namespace = cluster.tenant("vision", { [GPU] = 2 })
    local train = objects.deployment(namespace, 5, 1)
    assert_warns("2 of 5 pods of Deployment train fit: budget nvidia.com/gpu of tenant vision", apply, train)
    cluster.await_used(namespace, { [GPU] = "2" })

    local function scale(count, ...)
      return shell.must(shell.kubectl("scale", "deployment/train", "--namespace", namespace, "--replicas", count, ...))
    end
    local before = advised()
    assert.equal("deployment.apps/train scaled\n", scale(1))
    assert.equal(before, advised())
    cluster.await_used(namespace, { [GPU] = "1" })
    assert.equal("deployment.apps/train scaled\n", scale(2))
    cluster.await_used(namespace, { [GPU] = "2" })
    assert_warns("2 of 3 pods of Deployment train fit", scale, 3)

    train.spec.replicas = 2
    assert.equal("deployment.apps/train configured\n", apply(train))
    assert.same({ "admitted 2/2" }, (check("-f", file_of(train))))
    train.spec.template.spec.containers[1].image = "next"
    assert.same({ "refused 2/2" }, (check("-f", file_of(train))))
    assert_warns("the rolling update of Deployment train will stall, as 0 of 1 new pods fit", apply, train)
  end)

  it("of each kind reaches bursar only if it has GPUs or claims", function()
    -- The advice needs no replica to watch VMs, which kubevirt.install would wait for.
    local schema = { openAPIV3Schema = { type = "object", ["x-kubernetes-preserve-unknown-fields"] = true } }
    local crd = api.add(api.object("CustomResourceDefinition", nil, "virtualmachines.kubevirt.io", {
      apiVersion = "apiextensions.k8s.io/v1",
      spec = {
        group = "kubevirt.io",
        scope = "Namespaced",
        names = { kind = "VirtualMachine", plural = "virtualmachines" },
        versions = { { name = "v1", served = true, storage = true, schema = schema } },
      },
    }))
    finally(function()
      api.delete(crd)
    end)
    local key = "gpu.nvidia.com.deviceclass.resource.k8s.io/devices"
    namespace = cluster.tenant("vision", { [GPU] = 1, [key] = 1 })
    local function kinds(units)
      local set = objects.deployment(namespace, 3, units)
      set.kind = "StatefulSet"
      local nightly = { schedule = "0 0 * * *", jobTemplate = { spec = job(namespace, 3, units).spec } }
      local gpus = units == 1 and { { name = "a", deviceName = GPU }, { name = "b", deviceName = GPU } } or nil
      local vm = { runStrategy = "Always", template = { spec = { domain = { devices = { gpus = gpus, rng = {} } } } } }
      return {
        { set, "1 of 3 pods of StatefulSet train fit" },
        { job(namespace, 3, units), "1 of 3 pods of Job job fit" },
        {
          api.object("CronJob", namespace, "c", { apiVersion = "batch/v1", spec = nightly }),
          "1 of 3 pods of CronJob",
        },
        {
          api.object("VirtualMachine", namespace, "vm", { apiVersion = "kubevirt.io/v1", spec = vm }),
          "vm does not fit",
        },
      }
    end
    for _, case in ipairs(kinds(1)) do
      eventually(function()
        assert.warned(api.dry_run(case[1]), case[2])
      end)
    end
    local before = advised()
    for _, case in ipairs(kinds({ cpu = "1" })) do
      assert.admitted(api.dry_run(case[1]))
    end
    assert.equal(before, advised())

    local template = api.add(dra.template(namespace, dra.request("gpu.nvidia.com"), "one-gpu"))
    local claiming = objects.deployment(namespace, 3, 1)
    claiming.spec.template.spec = dra.pod(namespace, { template }).spec
    eventually(function()
      assert.warned(api.dry_run(claiming), "1 of 3 pods of Deployment train fit")
    end)
  end)

  it("is checked by a tenant with rights in one namespace as by an admin", function()
    local parent = cluster.tenant("research", { [GPU] = 6 })
    namespace = cluster.tenant("vision", { [GPU] = 8 }, { parent = parent })
    cluster.pod(parent, 1)
    cluster.user(namespace)
    local binding = api.list("RoleBinding", namespace)[1]
    local kubeconfig = json.decode((shell.kubectl("config", "view", "--raw", "--output=json")))
    kubeconfig.users[1].user.as = binding.subjects[1].name
    local as_tenant = shell.scratch(json.encode(kubeconfig))
    api.add(objects.deployment(namespace, 2, 1))
    cluster.await_used(parent, { [GPU] = "3" })

    local set = named("db", objects.deployment(namespace, 3, 1))
    set.kind = "StatefulSet"
    set.spec.template.spec.containers[1].volumeMounts = { { name = "made-by-the-controller", mountPath = "/data" } }
    local manifests =
      file_of(objects.deployment(namespace, 3, 1), objects.pod(namespace, 1), set, objects.pod(namespace, 1))
    local expected = { "admitted 3/3", "admitted 1/1", "refused 1/3", "refused 0/1" }
    local verdicts, status, output = check("--kubeconfig", as_tenant, "-f", manifests)
    assert.contains(output, "asks the API server for dry runs")
    for i, verdict in ipairs(verdicts) do
      verdicts[i] = verdict:gsub("^warned", "admitted") -- No node fits.
    end
    assert.same({ expected, 1 }, { verdicts, status }, output)
    assert.contains(output, "of tenant " .. parent .. " is 6")
    assert.same(expected, (check("-f", manifests)))
    assert.equal(2, #api.list("Pod", namespace))
  end)
end)

describe("check on a snapshot", function()
  after_each(dra.reset)

  for seed = 1, 2 do
    it("gives the live webhook's verdicts for seed " .. seed, function()
      local state = seed * 7919
      local function draw(most)
        state = (state * 1103515245 + 12345) % 2147483648
        return math.floor(state / 65536) % most + 1
      end
      local CLASSES = { "a100", "h100" }
      local function pod(namespace)
        local pool = CLASSES[draw(3)]
        return objects.pod(namespace, draw(3), { nodeSelector = pool and { pool = pool } })
      end
      for i, name in ipairs(CLASSES) do
        cluster.observed(api.add(objects.class(name, { nodeSelector = { pool = name }, weight = i })))
        cluster.node(name, 64, { pool = name })
      end
      local tenants = { cluster.tenant("root", { total = 25 + draw(20) }) }
      for i = 2, 4 do
        local limits = { [CLASSES[draw(2)]] = 2 + draw(6), [GPU] = 4 + draw(8) }
        local spec = { parent = tenants[draw(i - 1)], enforcement = ({ "Deny", "Deny", "Warn", "Audit" })[draw(4)] }
        tenants[i] = cluster.tenant("team", limits, spec)
      end
      for _ = 1, 4 do
        api.create(pod(tenants[draw(4)]))
      end
      local snapshot =
        shell.kubectl("get", "namespaces,nodes,gpuclasses,gpubudgets,pods", "--all-namespaces", "-o=json")

      -- A Job's pods are created here one by one, as its controller would until it is refused.
      local manifests, live, seen = {}, {}, {}
      for i = 1, 12 do
        local model, count = pod(tenants[draw(4)]), draw(3)
        local spec = { parallelism = count, template = { spec = model.spec } }
        local fields = { apiVersion = "batch/v1", spec = spec }
        manifests[i] = count == 1 and model or api.object("Job", model.metadata.namespace, "job-" .. i, fields)
        live[i] = "admitted"
        for _ = 1, count do
          local response = api.create(named(objects.unique("pod"), model))
          assert.is_truthy(response.code == 201 or response.code == 403, response.text)
          live[i] = response.code == 403 and "refused" or #response.warnings > 0 and "warned" or live[i]
          if live[i] == "refused" then
            break
          end
        end
        seen[live[i]] = true
      end
      local verdicts, status = check("--from", shell.scratch(snapshot), "-f", file_of(table.unpack(manifests)))
      for i, verdict in ipairs(verdicts) do
        verdicts[i] = verdict:match("%a+"):gsub("audited", "admitted")
      end
      assert.same({ live, 1 }, { verdicts, status })
      assert.is_true(seen.admitted)
    end)
  end
end)
