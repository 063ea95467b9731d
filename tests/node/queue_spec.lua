local api = require("support.api")
local cluster = require("support.cluster")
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
