local api = require("support.api")
local cluster = require("support.cluster")
local controllers = require("support.controllers")
local nodes = require("nodes")
local queue = require("support.queue")
local shell = require("support.shell")

local UNTIL_DONE = { args = { "sh", "-c", "until [ -e /done ]; do sleep 2; done" } }

describe("a gang under the kubelet", function()
  it("waits whole while one GPU of its two is taken, and then runs whole", function()
    local tenant = nodes.add_tenant("gang", 2)
    cluster.edit("GPUBudget", tenant, queue.WAIT)
    local first, members = nodes.run(nodes.pod(tenant, 1, UNTIL_DONE)), {}
    for i = 1, 2 do
      members[i] = nodes.pod(tenant, 1)
      members[i].metadata.annotations = queue.member(tenant, 1, "train", 2).metadata.annotations
      api.add(members[i])
    end
    cluster.await_event(tenant, "Pod", "gang train, of 2 pods, waits for 2 of total")
    assert.same({ first.metadata.name }, queue.released(tenant))

    nodes.exec(first, "touch", "/done") -- The container may end before this does.
    nodes.await_phase(first, "Succeeded")
    for _, member in ipairs(members) do
      nodes.await_phase(member, "Running")
      shell.must(nodes.exec(member, "true"))
    end

    for _, member in ipairs(members) do
      api.delete(member, 1)
      cluster.await_gone(member, nodes.PATIENCE)
    end
  end)
end)

describe("a guarantee under the kubelet", function()
  local function await_running(namespace, other_than)
    return nodes.eventually(function()
      for _, pod in ipairs(api.list("Pod", namespace)) do
        if pod.metadata.ownerReferences and pod.status.phase == "Running" and pod.metadata.name ~= other_than then
          pod.apiVersion, pod.kind = "v1", "Pod"
          return pod
        end
      end
      error("no pod of the Job runs")
    end)
  end

  it("is taken back from a Job, which carries on once a time limit has ended the owner's pod", function()
    local research = nodes.add_tenant("lab", 3)
    local vision, speech = nodes.add_tenant("owner", 3), nodes.add_tenant("guest", 3)
    cluster.edit("GPUBudget", research, queue.WAIT)
    cluster.edit("GPUBudget", vision, { parent = research, guaranteed = { total = 2 }, maxRuntime = "1m" })
    cluster.edit("GPUBudget", speech, { parent = research })
    local firm, job = nodes.run(nodes.pod(speech, 1)), controllers.workload("Job", speech, 2)
    job.spec.template = {
      metadata = { labels = { ["bursar.dev/preemptible"] = "true" } },
      spec = nodes.pod(speech, 2, { args = UNTIL_DONE.args }).spec,
    }
    job.spec.backoffLimit = 0
    local rule = { action = "Ignore", onPodConditions = { { type = "DisruptionTarget" } } }
    job.spec.podFailurePolicy = { rules = { rule } }
    api.add(job)
    local borrower = await_running(speech)

    local owner = nodes.run(nodes.pod(vision, 2))
    assert.matches("GPUS=gpu%d,gpu%d\n", shell.must(nodes.exec(owner, "env")))
    assert.is_not.contains(nodes.running(borrower.spec.nodeName), borrower.metadata.uid)
    assert.contains(cluster.await_reason(job, "Evicted").message, borrower.metadata.name)
    assert.same({ firm.metadata.name }, queue.released(speech))

    assert.equal(60, owner.spec.activeDeadlineSeconds)
    assert.equal("DeadlineExceeded", nodes.await_phase(owner, "Failed").status.reason)
    nodes.exec(await_running(speech, borrower.metadata.name), "touch", "/done")
    nodes.eventually(function()
      assert.equal("True", api.condition(api.get(job), "Complete").status)
    end)
    assert.same(firm.status.containerStatuses[1].state, api.get(firm).status.containerStatuses[1].state)

    api.delete(firm, 1)
    cluster.await_gone(firm, nodes.PATIENCE)
  end)
end)
