-- Who a pod counts for. The sandbox's controllers are in system:masters, so the spec plays some under their own names.
local api = require("support.api")
local cluster = require("support.cluster")
local controllers = require("support.controllers")
local dra = require("support.dra")
local eventually = require("support.eventually")
local json = require("support.json")
local objects = require("support.objects")
local queue = require("support.queue")
local replicas = require("support.replicas")
local shell = require("support.shell")

local USER, HUB_NAME, CREATOR = "bursar.dev/user", "hub.jupyter.org/username", "notebooks.kubeflow.org/creator"
local JOB_CONTROLLER = "system:serviceaccount:kube-system:job-controller"
local WEB_APP = "system:serviceaccount:kubeflow:jupyter-web-app-service-account"
local NOTEBOOK_CONTROLLER = "system:serviceaccount:kubeflow:notebook-controller-service-account"

local function stored(response)
  assert.admitted(response)
  return response.body
end

local function user_of(object)
  return (object.metadata.annotations or {})[USER]
end

local function annotated(object, key, value)
  object.metadata.annotations = { [key] = value }
  return object
end

local function naming(user)
  return { metadata = { annotations = { [USER] = user } } }
end

local function owned(object, owner)
  local reference = { apiVersion = owner.apiVersion, kind = owner.kind, controller = true }
  reference.name, reference.uid = owner.metadata.name, owner.metadata.uid
  object.metadata.ownerReferences = { reference }
  return object
end

local function new_command()
  return { spec = { template = { spec = { containers = { objects.container(1, { args = { "other" } }) } } } } }
end

describe("the person of a pod", function()
  local ada, bob = api.as("ada"), api.as("bob")
  local lab, plain, definition

  local function as_account(name)
    local user = ("system:serviceaccount:%s:%s"):format(lab, name)
    return api.as(user), user
  end

  local function workload(kind, pods)
    return controllers.workload(kind, lab, 1, pods)
  end

  local function notebook(units)
    local spec = { template = { spec = objects.pod(lab, units).spec } }
    return api.object("Notebook", lab, objects.unique("notebook"), { apiVersion = "kubeflow.org/v1", spec = spec })
  end

  -- Waits until a workload's pods are of these people.
  local function await_people(of, want)
    eventually(function()
      local people = {}
      for _, pod in ipairs(api.list("Pod", lab)) do
        if pod.metadata.name:find(of.metadata.name, 1, true) then
          people[user_of(pod) or "nobody"] = true
        end
      end
      assert.same(want, people)
    end)
  end

  setup(function()
    local schema = { openAPIV3Schema = { type = "object", ["x-kubernetes-preserve-unknown-fields"] = true } }
    definition = api.add(api.object("CustomResourceDefinition", nil, "notebooks.kubeflow.org", {
      spec = {
        group = "kubeflow.org",
        scope = "Namespaced",
        names = { kind = "Notebook", plural = "notebooks" },
        versions = { { name = "v1", served = true, storage = true, schema = schema } },
      },
    }))
    cluster.node("n1", 8)
    cluster.class("h100")
    lab, plain =
      cluster.tenant("lab", { h100 = 100 }, { perUser = { limits = { h100 = 50 } } }), cluster.namespace("plain")
    for _, namespace in ipairs({ lab, plain }) do
      api.add(api.object("RoleBinding", namespace, "everyone", {
        roleRef = { kind = "ClusterRole", name = "cluster-admin" },
        subjects = { { kind = "Group", name = "system:authenticated" } },
      }))
    end
    replicas.await_metric("bursar_budget_limit", { tenant = lab }, 100)
    eventually(function()
      assert.admitted(ada.dry_run(objects.pod(plain, 1)))
      assert.equal("ada", user_of(stored(ada.dry_run(notebook(1)))))
    end)
  end)
  teardown(function()
    replicas.start()
    for _, namespace in ipairs({ lab, plain }) do
      shell.kubectl("delete", "cronjobs,deployments,jobs,statefulsets,replicasets", "--all", "--namespace", namespace)
    end
    api.delete(definition)
    dra.reset()
  end)

  for _, kind in ipairs({ "Job", "Deployment", "StatefulSet" }) do
    it("is whoever created its " .. kind .. ", whatever that and its template claim", function()
      local object = annotated(workload(kind), USER, "ada")
      annotated(object.spec.template, USER, "ada")
      await_people(stored(bob.create(object)), { bob = true })
    end)
  end

  it("is whoever created the CronJob of its Job", function()
    local job = annotated(workload("Job"), USER, "ada")
    local spec = { schedule = "0 0 1 1 *", suspend = true, jobTemplate = { spec = job.spec } }
    local cron = stored(bob.create(api.object("CronJob", lab, "nightly", { apiVersion = "batch/v1", spec = spec })))
    await_people(stored(api.as("system:serviceaccount:kube-system:cronjob-controller").create(owned(job, cron))), {
      bob = true,
    })
  end)

  it("is whoever changed what its Deployment runs, but not whoever scaled or restarted it", function()
    local deployment = stored(ada.create(workload("Deployment")))
    local restart = { metadata = { annotations = { ["kubectl.kubernetes.io/restartedAt"] = "now" } } }
    assert.equal("ada", user_of(stored(bob.patch(deployment, { spec = { replicas = 2, template = restart } }))))
    await_people(deployment, { ada = true })
    assert.equal("bob", user_of(stored(bob.patch(deployment, new_command()))))
    await_people(deployment, { ada = true, bob = true })
  end)

  it("is the one that JupyterHub names", function()
    assert.equal("ada", user_of(stored(as_account("hub").create(annotated(objects.pod(lab, 1), HUB_NAME, "ada")))))
  end)

  it("is the one that Kubeflow's web app names on its Notebook", function()
    local made = stored(api.as(WEB_APP).create(annotated(notebook(1), CREATOR, "ada@example.com")))
    local set = stored(api.as(NOTEBOOK_CONTROLLER).create(owned(workload("StatefulSet"), made)))
    await_people(set, { ["ada@example.com"] = true })
  end)

  if dra.SERVED then
    it("is also that of the ResourceClaim from its template, even one that is created later", function()
      local template = dra.template(lab, dra.request("gpu.nvidia.com"))
      assert.equal("bob", user_of(stored(bob.create(dra.pod(lab, { template })))))
      template.spec.metadata = naming("ada").metadata
      assert.admitted(bob.create(template))
      eventually(function()
        assert.equal("bob", user_of(api.get(dra.object("ResourceClaim", lab)).items[1]))
      end)
    end)
  end

  describe("stays bob, or ada for her own, when bob", function()
    local job, deployment, pod
    setup(function()
      job, deployment = stored(ada.create(workload("Job", 0))), stored(ada.create(workload("Deployment", 0)))
      pod = stored(ada.create(objects.pod(lab, 1)))
    end)

    local function creates(make)
      return function()
        return bob.dry_run(make())
      end
    end
    local function edits_own(make, user)
      return function()
        return bob.patch(stored(bob.create(make())), naming(user))
      end
    end
    local function a_pod()
      return objects.pod(lab, 1)
    end
    local function a_job()
      return workload("Job", 0)
    end
    local function a_gpu_claim()
      return objects.claim(lab, "h100", 1)
    end
    local function a_resource_claim()
      return dra.claim(lab, dra.request("gpu.nvidia.com"))
    end

    local cases = {
      ["gives his pod the hub's annotation"] = creates(function()
        return annotated(a_pod(), HUB_NAME, "ada")
      end),
      ["gives his Notebook the web app's annotation"] = creates(function()
        return annotated(notebook(1), CREATOR, "ada")
      end),
      ["copies her pod"] = creates(function()
        return annotated(api.object("Pod", lab, "copy", { spec = pod.spec }), USER, user_of(pod))
      end),
      ["puts his command in her Deployment, and leaves her name on it"] = function()
        return bob.patch(stored(ada.create(workload("Deployment", 0))), new_command())
      end,
      ["lets the Job controller make a pod for his Job, which he gave her owner"] = function()
        local forged = stored(bob.create(owned(a_job(), deployment)))
        return api.as(JOB_CONTROLLER).dry_run(owned(annotated(a_pod(), USER, "ada"), forged))
      end,
    }
    cases["gives his Deployment a GPU only later, by an annotation"] = function()
      local without = stored(bob.create(controllers.workload("Deployment", lab, { cpu = 1 }, 0)))
      return bob.patch(without, { spec = { template = { metadata = { annotations = { ["gpu-fraction"] = "0.5" } } } } })
    end
    for kind, make in pairs({
      pod = a_pod,
      Job = a_job,
      GPUClaim = a_gpu_claim,
      ResourceClaim = dra.SERVED and a_resource_claim or nil,
    }) do
      for what, name in pairs({ ["her name"] = "ada", ["an empty name"] = "" }) do
        cases[("creates a %s with %s"):format(kind, what)] = creates(function()
          return annotated(make(), USER, name)
        end)
      end
      cases[("creates a %s that her Job owns"):format(kind)] = creates(function()
        return owned(make(), job)
      end)
      cases[("renames his %s"):format(kind)] = edits_own(make, "ada")
      cases[("removes his name from his %s"):format(kind)] = edits_own(make, json.null)
    end
    for name, act in require("pl.tablex").sort(cases) do
      it(name, function()
        assert.equal("bob", user_of(stored(act())))
      end)
    end

    it("puts his name on her pod or her Deployment", function()
      assert.equal("ada", user_of(stored(bob.patch(pod, naming("bob")))))
      assert.equal("ada", user_of(stored(bob.patch(deployment, naming("bob")))))
    end)
  end)

  it("is a tenant's own service account, whatever it is called and whatever it claims", function()
    for _, name in ipairs({ "job-controller", "kuberay-operator", "jupyter-web-app-service-account" }) do
      local client, user = as_account(name)
      local pod = owned(objects.pod(lab, 1), stored(ada.create(workload("Job", 0))))
      pod.metadata.annotations = { [USER] = "ada", [HUB_NAME] = "ada" }
      assert.equal(user, user_of(stored(client.dry_run(pod))))
    end
  end)

  it("is its controller if the owner has been replaced", function()
    local job = stored(ada.create(workload("Job", 0)))
    job.metadata.uid = "another"
    assert.equal(JOB_CONTROLLER, user_of(stored(api.as(JOB_CONTROLLER).dry_run(owned(objects.pod(lab, 1), job)))))
  end)

  it("is nobody without perUser, which costs the pod no further call", function()
    local function calls()
      return replicas.total("bursar_reviews_total")
    end
    local before = calls()
    assert.is_nil(user_of(stored(ada.create(objects.pod(plain, 1)))))
    assert.equal(before + 2, calls())
    assert.is_nil(user_of(stored(bob.create(annotated(objects.pod(plain, 1), USER, "ada")))))
    assert.is_nil(user_of(stored(ada.create(controllers.workload("Job", plain, 1, 0)))))
    assert.is_nil(user_of(stored(ada.create(notebook({ cpu = 1 })))))
  end)

  it("is no drift for whoever applies the same manifest again", function()
    local file = shell.scratch(json.encode(workload("Deployment", 0)))
    shell.must(shell.kubectl("apply", "--server-side", "--as=ada", "--filename", file))
    assert.equal("", shell.must(shell.kubectl("diff", "--server-side", "--as=bob", "--filename", file)))
  end)

  it("is not left out when the webhook that gives it is missed", function()
    finally(queue.restore_gate)
    queue.skip_gate()
    controllers.assert_turned_away(
      bob.create(objects.pod(lab, 1)),
      "no mutating webhook gave it the annotation " .. USER
    )
    assert.equal("bob", user_of(stored(bob.create(annotated(objects.pod(lab, 1), USER, "ada")))))
  end)

  it("cannot be forged or dropped in an outage, which stops nothing without GPUs", function()
    local deployment = stored(ada.create(workload("Deployment", 0)))
    replicas.stop()
    assert.answered(500, bob.create(annotated(workload("Job", 0), USER, "ada")), "given-users.bursar.dev")
    assert.answered(500, bob.patch(deployment, new_command()), "given-users.bursar.dev")
    assert.answered(500, bob.patch(deployment, naming(json.null)), "given-users.bursar.dev")
    assert.admitted(ada.patch(deployment, { spec = { replicas = 1 } }))
    assert.admitted(bob.create(controllers.workload("Deployment", lab, { cpu = 1 })))
    assert.admitted(bob.create(notebook({ cpu = 1 })))
    local unnamed = stored(bob.create(owned(workload("Job", 0), deployment)))

    replicas.start()
    replicas.await_trusted()
    local pod = owned(objects.pod(lab, 1), unnamed)
    eventually(function()
      assert.equal(JOB_CONTROLLER, user_of(stored(api.as(JOB_CONTROLLER).dry_run(pod))))
    end)
    assert.equal("bob", user_of(stored(bob.patch(unnamed, naming("ada")))))
  end)
end)
