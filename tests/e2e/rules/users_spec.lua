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
local LWS_CONTROLLER = "system:serviceaccount:lws-system:lws-controller-manager"
local NIM_OPERATOR = "system:serviceaccount:nim:k8s-nim-operator"
local KINDS = {
  Notebook = "kubeflow.org/v1",
  LeaderWorkerSet = "leaderworkerset.x-k8s.io/v1",
  NIMService = "apps.nvidia.com/v1alpha1",
  TrainJob = "trainer.kubeflow.org/v1alpha1",
}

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
  local lab, plain
  local installed = {}

  local function as_account(name)
    local user = ("system:serviceaccount:%s:%s"):format(lab, name)
    return api.as(user), user
  end

  local function workload(kind, pods)
    return controllers.workload(kind, lab, 1, pods)
  end

  local function custom(kind, spec, name)
    return api.object(kind, lab, name or objects.unique(kind:lower()), { apiVersion = KINDS[kind], spec = spec })
  end

  local function template_with(units)
    return { spec = objects.pod(lab, units).spec }
  end

  local function notebook(units, name)
    return custom("Notebook", { template = template_with(units) }, name)
  end

  -- Only its workers have GPUs.
  local function leader_worker_set(name)
    local group = { size = 2, leaderTemplate = template_with({ cpu = 1 }), workerTemplate = template_with(1) }
    return custom("LeaderWorkerSet", { leaderWorkerTemplate = group }, name)
  end

  local function stateful_set(name)
    local set = workload("StatefulSet", 0)
    set.metadata.name = name
    return set
  end

  -- The StatefulSet that the controller makes for a stored Notebook.
  local function set_of(made)
    return stored(api.as(NOTEBOOK_CONTROLLER).create(owned(stateful_set(made.metadata.name), made)))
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
    for kind, api_version in pairs(KINDS) do
      local plural, group, version = kind:lower() .. "s", api_version:match("(.+)/(.+)")
      installed[kind] = api.add(api.object("CustomResourceDefinition", nil, plural .. "." .. group, {
        spec = {
          group = group,
          scope = "Namespaced",
          names = { kind = kind, plural = plural },
          versions = { { name = version, served = true, storage = true, schema = schema } },
        },
      }))
    end
    installed.binding = api.add(api.object("ClusterRoleBinding", nil, "operators", {
      apiVersion = "rbac.authorization.k8s.io/v1",
      roleRef = { kind = "ClusterRole", name = "cluster-admin" },
      subjects = {
        { kind = "User", name = WEB_APP },
        { kind = "User", name = NOTEBOOK_CONTROLLER },
        { kind = "User", name = LWS_CONTROLLER },
        { kind = "User", name = NIM_OPERATOR },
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
      for kind in pairs(KINDS) do
        assert.admitted(ada.dry_run(custom(kind, {})))
      end
    end)
  end)
  teardown(function()
    replicas.start()
    for _, namespace in ipairs({ lab, plain }) do
      shell.kubectl("delete", "cronjobs,deployments,jobs,statefulsets,replicasets", "--all", "--namespace", namespace)
    end
    for _, object in pairs(installed) do
      api.delete(object)
    end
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

  it("is whoever rolled its Deployment back to an earlier ReplicaSet", function()
    local deployment = stored(ada.create(workload("Deployment", 0)))
    local function await_replica_sets(want)
      eventually(function()
        local people = {}
        for _, set in ipairs(api.list("ReplicaSet", lab)) do
          people[#people + 1] = set.metadata.ownerReferences[1].uid == deployment.metadata.uid and user_of(set) or nil
        end
        table.sort(people)
        assert.same(want, people)
      end)
    end
    await_replica_sets({ "ada" })
    assert.admitted(ada.patch(deployment, new_command()))
    await_replica_sets({ "ada", "ada" })
    assert.admitted(bob.patch(deployment, { spec = { template = deployment.spec.template } }))
    await_replica_sets({ "ada", "bob" })
  end)

  it("is the one that JupyterHub names, among the people of its namespace", function()
    assert.equal(
      lab .. "/ada",
      user_of(stored(as_account("hub").create(annotated(objects.pod(lab, 1), HUB_NAME, "ada"))))
    )
  end)

  it("is the one that Kubeflow's web app names on its Notebook", function()
    local made = stored(api.as(WEB_APP).create(annotated(notebook(1), CREATOR, "ada@example.com")))
    local set = stored(api.as(NOTEBOOK_CONTROLLER).create(owned(workload("StatefulSet"), made)))
    await_people(set, { ["ada@example.com"] = true })
  end)

  it("is the web app's own account, if that only has its name", function()
    finally(function()
      api.patch(installed.binding, { subjects = installed.binding.subjects })
    end)
    api.patch(installed.binding, { subjects = { table.unpack(installed.binding.subjects, 2) } })
    eventually(function()
      assert.equal(WEB_APP, user_of(stored(api.as(WEB_APP).dry_run(annotated(notebook(1), CREATOR, "ada")))))
    end)
  end)

  it("is that of its LeaderWorkerSet, though the leader has no GPU", function()
    local set = stored(ada.create(leader_worker_set()))
    local workers = owned(workload("StatefulSet"), stored(api.create(objects.pod(lab, { cpu = 1 }))))
    workers.metadata.labels = { ["leaderworkerset.sigs.k8s.io/name"] = set.metadata.name }
    assert.equal("bob", user_of(stored(bob.dry_run(workers))))
    await_people(stored(api.as(LWS_CONTROLLER).create(workers)), { ada = true })
  end)

  it("is whoever created a TrainJob before its runtime", function()
    assert.equal("bob", user_of(stored(bob.dry_run(custom("TrainJob", { runtimeRef = { name = "later" } })))))
  end)

  describe("is not ada, when an operator writes what bob wants and he", function()
    local function her_notebook()
      return stored(ada.create(notebook(1)))
    end
    local function update(set)
      return api.as(NOTEBOOK_CONTROLLER).patch(set, new_command())
    end
    local function give(set, owner)
      return stored(bob.patch(set, owned({ metadata = {} }, owner)))
    end

    for _, case in ipairs({
      {
        "has edited her Notebook",
        "bob",
        function()
          local made = her_notebook()
          local set = set_of(made)
          assert.admitted(bob.patch(made, new_command()))
          return update(set)
        end,
      },
      {
        "has edited her NIMService, which runs through a LeaderWorkerSet",
        "bob",
        function()
          local service, operator = stored(ada.create(custom("NIMService", { image = "hers" }))), api.as(NIM_OPERATOR)
          local set = stored(operator.create(owned(leader_worker_set(service.metadata.name .. "-lws"), service)))
          assert.equal("ada", user_of(set))
          assert.admitted(bob.patch(service, { spec = { image = "his" } }))
          return operator.patch(set, { spec = { leaderWorkerTemplate = { workerTemplate = template_with(2) } } })
        end,
      },
      {
        "has edited her Notebook so that it shows no GPU",
        "nobody",
        function()
          local made = her_notebook()
          local set = set_of(made)
          assert.admitted(bob.patch(made, { spec = notebook({ cpu = 1 }).spec }))
          return update(set)
        end,
      },
      {
        "has given his Notebook's StatefulSet to her Notebook",
        "nobody",
        function()
          return update(give(set_of(stored(bob.create(notebook(1)))), her_notebook()))
        end,
      },
      {
        "has given it to her LeaderWorkerSet, and named it as one of that",
        NOTEBOOK_CONTROLLER,
        function()
          local hers = stored(ada.create(leader_worker_set()))
          return update(give(set_of(stored(bob.create(notebook(1, hers.metadata.name .. "-7")))), hers))
        end,
      },
    }) do
      it(case[1], function()
        assert.equal(case[2], user_of(stored(case[3]())) or "nobody")
      end)
    end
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

  it("is a service account of the tenant's other namespace, though that is named as an operator's", function()
    local user = ("system:serviceaccount:%s:kuberay-operator"):format(plain)
    local job = stored(ada.create(workload("Job", 0)))
    for _, object in ipairs({ objects.pod(lab, 1), workload("Job", 0), objects.claim(lab, "h100", 1) }) do
      assert.equal(user, user_of(stored(api.as(user).dry_run(owned(object, job)))))
      assert.equal("ada", user_of(stored(api.as(NIM_OPERATOR).dry_run(object))))
    end
  end)

  it("is unknown if the owner has been replaced", function()
    local job = stored(ada.create(workload("Job", 0)))
    job.metadata.uid = "another"
    assert.equal("(unknown)", user_of(stored(api.as(JOB_CONTROLLER).dry_run(owned(objects.pod(lab, 1), job)))))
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

  it("holds up another project's kind for no longer than the advice on it does", function()
    local function longest_wait(kind)
      local configuration, seconds = { apiVersion = "admissionregistration.k8s.io/v1", kind = kind }, 0
      configuration.metadata = { name = "bursar" }
      for _, hook in ipairs(api.get(configuration).webhooks) do
        for _, rule in ipairs(hook.failurePolicy == "Ignore" and hook.rules or {}) do
          local calls = hook.reinvocationPolicy == "IfNeeded" and 2 or 1
          seconds = seconds + (rule.apiGroups[1] == "kubeflow.org" and calls * hook.timeoutSeconds or 0)
        end
      end
      return seconds
    end
    assert.equal(longest_wait("ValidatingWebhookConfiguration"), longest_wait("MutatingWebhookConfiguration"))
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
      assert.equal("(unknown)", user_of(stored(api.as(JOB_CONTROLLER).dry_run(pod))))
    end)
    assert.equal("bob", user_of(stored(bob.patch(unnamed, naming("ada")))))
  end)
end)
