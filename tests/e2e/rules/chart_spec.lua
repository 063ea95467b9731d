local api = require("support.api")
local claims = require("support.claims")
local cluster = require("support.cluster")
local dra = require("support.dra")
local eventually = require("support.eventually")
local objects = require("support.objects")
local replicas = require("support.replicas")
local shell = require("support.shell")
local webhook = require("support.webhook")

local REFERENCE, REFERENCES = "gpu.cozystack.io/claim-reference", "gpu.cozystack.io/claims"
local DRA_KEY = "gpu.nvidia.com.deviceclass.resource.k8s.io/devices"

-- The objects of a manifest, by kind.
local function parse(manifest)
  local kinds = {}
  for _, object in ipairs(shell.parse(manifest)) do
    kinds[object.kind] = kinds[object.kind] or {}
    table.insert(kinds[object.kind], object)
  end
  return kinds
end

local function reviews(route)
  return replicas.total("bursar_reviews_total", { route = route })
end

describe("the rendered chart", function()
  local chart, template, container, webhooks, mutating

  -- The values of a flag of the container.
  local function flag(name)
    local values = {}
    for _, argument in ipairs(container.args) do
      local key, value = argument:match("^%-%-([^=]*)=(.*)")
      values[#values + 1] = key == name and value or nil
    end
    return table.unpack(values)
  end

  local function all_webhooks()
    return table.move(mutating, 1, #mutating, #webhooks + 1, { table.unpack(webhooks) })
  end

  setup(function()
    chart = parse(shell.helm("get", "manifest", "bursar"))
    template = chart.Deployment[1].spec.template
    container = template.spec.containers[1]
    webhooks = chart.ValidatingWebhookConfiguration[1].webhooks
    mutating = chart.MutatingWebhookConfiguration[1].webhooks
  end)
  after_each(dra.reset)

  it("calls only paths that the binary serves, each with the kind that it judges there", function()
    local namespace = cluster.tenant("vision", { [objects.GPU] = 0, [DRA_KEY] = 0 })
    local request = dra.request("gpu.nvidia.com")
    local one_gpu = dra.template(namespace, request, "one-gpu")
    if dra.SERVED then
      api.add(one_gpu)
      eventually(function()
        for _, i in ipairs(replicas.ALL) do
          assert.equal(1, replicas.metric(i, "bursar_cache_objects", { kind = "resourceclaimtemplates" }))
        end
      end)
    end
    local broken = { data = { ["budgets.lua"] = "(" } }
    local samples = {
      pods = { objects.pod(namespace, 1), "exceeded quota" },
      gpubudgets = { objects.budget("vision", { ["not a key"] = 1 }), "not a key" },
      gpuclasses = { objects.class("fpga", { resource = "example.com/fpga" }), "example.com/fpga" },
      gpuclaims = { objects.claim(namespace, "b200", 1), "GPUClass b200 does not exist" },
      gpudevices = { objects.claim(namespace, "b200", 1, { kind = "GPUDevice" }), "GPUClass b200 does not exist" },
      configmaps = { api.object("ConfigMap", flag("namespace"), flag("policy-configmap"), broken), "budgets.lua:1:" },
      resourceclaims = { dra.claim(namespace, request), "exceeded quota" },
      ["/advise-pod-claims"] = { dra.pod(namespace, { one_gpu }), "template one-gpu would be refused" },
    }
    local judging = require("pl.tablex").filter(webhooks, function(entry)
      -- tools/check_spec.lua, deletions_spec.lua, managers_spec.lua and faults/other_devices_spec.lua have the others.
      return entry.clientConfig.service.path ~= "/advise-workload"
        and not entry.name:find("^forced%-")
        and entry.name ~= "managers.bursar.dev"
        and not entry.name:find("^other%-device")
    end)
    assert.same({ 17, 8 }, { #webhooks, #judging })
    local of_dra = { ["/validate-resourceclaim"] = true, ["/advise-pod-claims"] = true }
    judging = require("pl.tablex").filter(judging, function(entry)
      return dra.SERVED or not of_dra[entry.clientConfig.service.path]
    end)
    for _, entry in ipairs(judging) do
      local path, resource = entry.clientConfig.service.path, entry.rules[1].resources[1]
      local object, objection = table.unpack(samples[path] or samples[resource])
      local review = webhook.review(object, resource)
      local response = webhook.post(path, review)
      assert.answered(200, response, review.request.uid, objection)
      assert.equal("admission.k8s.io/" .. entry.admissionReviewVersions[1], response.body.apiVersion)

      -- Its rules, selectors and conditions let that object through.
      local before = reviews(path)
      if resource == "configmaps" then
        api.try_patch(object, broken)
      else
        api.dry_run(object)
      end
      assert.equal(before + 1, reviews(path), path)
    end
    assert.answered(404, webhook.post("/validate-nothing", webhook.review(samples.pods[1], "pods")))
  end)

  it("spells out the paths and labels of claims, one to a line, where other charts' tests look for them", function()
    for _, text in ipairs({ shell.read("chart/templates/webhooks.yaml"), shell.helm("get", "manifest", "bursar") }) do
      for _, line in ipairs({
        "path: /gpu/validate-gpuclaim",
        "path: /gpu/validate-gpudevice",
        "path: /gpu/mutate-vmi",
        "path: /gpu/gate-virt-launcher",
        'gpu.cozystack.io/claim-reference: "true"',
        "kubevirt.io: virt-launcher",
        "key: kubevirt.io/migrationJobUID",
      }) do
        assert.is_truthy(text:find(" " .. line .. "\n", 1, true), line)
      end
    end
  end)

  it("fails closed for claims in every namespace, and for a VM only if it has references and is starting", function()
    local found = {}
    for _, entry in ipairs(all_webhooks()) do
      local path = entry.clientConfig.service.path
      if path:find("^/gpu/") then
        assert.is_nil(entry.namespaceSelector, entry.name)
        assert.equal(10, entry.timeoutSeconds)
        local calls = {}
        for _, rule in ipairs(entry.rules) do
          table.insert(calls, table.concat(rule.operations, ",") .. " " .. table.concat(rule.resources, ","))
        end
        table.insert(found, {
          path,
          table.concat(calls, "; "),
          entry.failurePolicy,
          entry.sideEffects,
          entry.reinvocationPolicy,
          selector = entry.objectSelector,
        })
      end
    end

    local function launchers(operator)
      return {
        matchLabels = { [REFERENCE] = "true", ["kubevirt.io"] = "virt-launcher" },
        matchExpressions = { { key = "kubevirt.io/migrationJobUID", operator = operator } },
      }
    end
    local labelled, gate = { matchLabels = { [REFERENCE] = "true" } }, "/gpu/gate-virt-launcher"
    assert.same({
      { "/gpu/validate-gpuclaim", "CREATE,UPDATE gpuclaims; UPDATE gpuclaims/status", "Fail", "None" },
      { "/gpu/validate-gpudevice", "CREATE,UPDATE gpudevices; UPDATE gpudevices/status", "Fail", "None" },
      { "/gpu/mutate-vmi", "CREATE virtualmachineinstances", "Fail", "NoneOnDryRun", "IfNeeded", selector = labelled },
      { gate, "CREATE pods", "Fail", "None", "IfNeeded", selector = launchers("DoesNotExist") },
      { gate, "CREATE pods", "Ignore", "None", "IfNeeded", selector = launchers("Exists") },
    }, found)
  end)

  it("selects launchers by the labels that the binary reads", function()
    local vision, gate = cluster.namespace("vision"), "/gpu/gate-virt-launcher"
    local labels = { [REFERENCE] = "true", ["kubevirt.io"] = "virt-launcher" }
    assert.refused(cluster.ask(vision, 1, { labels = labels }), "no VirtualMachineInstance controls launcher")

    local before = reviews(gate)
    assert.admitted(cluster.ask(vision, 1, { labels = { [REFERENCE] = "true" } }))
    assert.admitted(cluster.ask(vision, 1, { labels = { [REFERENCE] = "false", ["kubevirt.io"] = "virt-launcher" } }))
    assert.equal(before, reviews(gate))
    labels["kubevirt.io/migrationJobUID"] = "1"
    cluster.ask(vision, 1, { labels = labels })
    assert.equal(before + 1, reviews(gate))
  end)

  it("calls a path that reads the held, template and mixed references of Cozystack's VM chart", function()
    local vision = cluster.namespace("vision")
    local function answer(references)
      local vmi = { apiVersion = "kubevirt.io/v1", kind = "VirtualMachineInstance", spec = { domain = {} } }
      vmi.metadata = { namespace = vision, name = "vm", labels = mutating[1].objectSelector.matchLabels }
      vmi.metadata.annotations = { [REFERENCES] = references }
      local review = webhook.review(vmi, mutating[1].rules[1].resources[1])
      review.request.dryRun = true
      local response = webhook.post(mutating[1].clientConfig.service.path, review)
      assert.answered(200, response, review.request.uid)
      return response.body.response
    end
    local forms = {
      '[{"claim":"train-0"}]',
      '[{"claimTemplate":{"className":"h100","count":2}}]',
      '[{"claim":"train-0"},{"claimTemplate":{"className":"h100","count":1}}]',
    }

    assert.contains(answer("[]").status.message, REFERENCES)
    for _, form in ipairs(forms) do
      local message = answer(form).status.message
      assert.contains(message, "does not exist")
      assert.is_not.contains(message, REFERENCES)
    end

    cluster.node("n1", 4)
    cluster.class("h100")
    claims.bound(vision, "h100", 1, "n1", { name = "train-0" })
    for _, form in ipairs(forms) do
      assert.contains(webhook.decode_base64(answer(form).patch), "gpuclaim-0-0")
    end
  end)

  it("sends the binary every resource prefix that it guards, and nothing else", function()
    local limits, prefixes = {}, { flag("resource-prefix") }
    assert.equal(35, #prefixes)
    for _, prefix in ipairs(prefixes) do
      limits[prefix .. "x"] = 0
    end
    local vision = cluster.tenant("vision", limits)
    for resource in pairs(limits) do
      assert.refused(cluster.submit(vision, { [resource] = 1 }), "budget " .. resource)
    end

    local pod = cluster.pod(cluster.namespace("free"), 1)
    local before = reviews()
    cluster.pod(vision, { cpu = 1, ["example.com/fpga"] = 1, ["nvidia-com/gpu"] = 1 })
    api.patch(pod, { metadata = { labels = { edited = "yes" } } })
    api.add(api.object("ConfigMap", vision, flag("policy-configmap")))
    api.add(api.object("ConfigMap", flag("namespace"), objects.unique("other")))
    assert.equal(before, reviews())
  end)

  if dra.SERVED then
    it("sends the binary claims for every suffix that it guards, and for no other DeviceClass", function()
      local limits, suffixes = {}, { flag("device-class-suffix") }
      assert.equal(13, #suffixes)
      for _, suffix in ipairs(suffixes) do
        limits["x." .. suffix .. ".deviceclass.resource.k8s.io/devices"] = 0
      end
      local vision = cluster.tenant("vision", limits)
      for _, suffix in ipairs(suffixes) do
        assert.refused(api.create(dra.claim(vision, dra.request("x." .. suffix))), "budget x." .. suffix)
      end

      local before = reviews()
      for _, class in ipairs({ "nic.example.com", "x.nvidia-com", "nvidia.com.example.com" }) do
        api.add(dra.claim(vision, dra.request(class)))
      end
      assert.equal(before, reviews())
    end)
  end

  it("neither reads nor guards DRA's objects when it is switched off", function()
    local function rendered(enabled)
      return shell.helm("template", "bursar", "chart", "--set", "dra.enabled=" .. enabled)
    end
    local on, off = rendered("true"), rendered("false")
    for _, text in ipairs({ "[resource.k8s.io]", "deviceclass[.]resource", "spec.resourceClaims", "--dra=true" }) do
      assert.contains(on, text)
      assert.is_not.contains(off, text)
    end
    assert.contains(off, "--dra=false", "[resourcepoolstatusrequests/status]")
  end)

  it("probes paths that the binary serves, on the ports that it is told to use", function()
    local ports = {}
    for _, port in ipairs(container.ports) do
      ports[port.name] = ":" .. port.containerPort
    end
    for _, probe in ipairs({ container.readinessProbe.httpGet, container.livenessProbe.httpGet }) do
      assert.equal(flag("metrics-listen"), ports[probe.port])
      assert.answered(200, replicas.probe(1, probe.path))
    end
    assert.answered(404, replicas.probe(1, "/nothing"))

    local targets = {}
    for _, port in ipairs(chart.Service[1].spec.ports) do
      targets[port.port] = ports[port.targetPort]
    end
    for _, entry in ipairs(all_webhooks()) do
      local service = entry.clientConfig.service
      assert.same({ flag("service"), flag("namespace") }, { service.name, service.namespace })
      assert.equal(flag("listen"), targets[service.port])
    end
    assert.equal(flag("service"), chart.Service[1].metadata.name)
  end)

  it("selects the Deployment's own pods", function()
    for _, selector in ipairs({
      chart.Service[1].spec.selector,
      chart.PodDisruptionBudget[1].spec.selector.matchLabels,
      template.spec.topologySpreadConstraints[1].labelSelector.matchLabels,
    }) do
      assert.is_not_nil(next(selector))
      for label, value in pairs(selector) do
        assert.equal(value, template.metadata.labels[label], label)
      end
    end
  end)

  it("passes only flags that the binary knows, with every option on", function()
    local binary = os.getenv("E2E_BINARY")
    local rendered = shell.helm(
      "template",
      "bursar",
      "chart",
      "--values",
      "tests/lint/all-values.yaml",
      "--show-only",
      "templates/deployment.yaml"
    )
    local help, count = shell.run({ binary, "serve", "--help" }), 0
    for name in rendered:gmatch('\n +%- "?(%-%-[%w-]+)') do
      assert.matches(name:gsub("%-", "%%-") .. "[^%w-]", help)
      count = count + 1
    end
    assert.is_true(count > 10)
    -- So the replicas, which run with the chart's arguments, took every one.
    local output, status = shell.try({ binary, "serve", "--kubeconfig", shell.scratch(), "--no-such-flag" })
    assert.equal(2, status)
    assert.contains(output, "--no-such-flag")
  end)

  it("leaves the certificate to the binary, which fills in every webhook", function()
    assert.is_not.contains(shell.helm("get", "manifest", "bursar"), "caBundle:")
    assert.is_nil(chart.Secret)
    for _, kind in ipairs({ "ValidatingWebhookConfiguration", "MutatingWebhookConfiguration" }) do
      for _, entry in ipairs(api.get(api.object(kind, nil, flag("webhook-configuration"))).webhooks) do
        assert.contains(webhook.decode_base64(entry.clientConfig.caBundle), "BEGIN CERTIFICATE")
      end
    end
  end)

  it("gives the ledger that the binary writes a flow of its own", function()
    local user = ("system:serviceaccount:%s:%s"):format(flag("namespace"), template.spec.serviceAccountName)
    local response = api.as(user).get(cluster.ledger())
    assert.admitted(response)
    local schema = api.get(api.object("FlowSchema", nil, "bursar-ledger"))
    assert.equal(schema.metadata.uid, response.headers["x-kubernetes-pf-flowschema-uid"])
  end)
end)
