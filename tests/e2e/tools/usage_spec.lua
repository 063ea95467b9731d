local api = require("support.api")
local cluster = require("support.cluster")
local objects = require("support.objects")
local shell = require("support.shell")

describe("usage and capacity on a live cluster", function()
  after_each(cluster.reset)

  it("agree with the operator's status, and with a saved snapshot", function()
    cluster.class("h100")
    local node = cluster.node(objects.unique("node"), 8).metadata.name
    local vision = cluster.tenant("vision", { h100 = 4 })
    api.bind(cluster.pod(vision, 2), node)
    cluster.pod(vision, 1)
    cluster.await_used(vision, { h100 = "3" })
    cluster.await_free("h100", 6, 6)

    local snapshots = {}
    for _, format in ipairs({ "json", "yaml" }) do
      local text =
        shell.must(shell.kubectl("get", "ns,nodes,pods,gpuclasses,gpubudgets,configmaps", "-A", "-o", format))
      table.insert(snapshots, shell.scratch(text))
    end
    for command, wanted in pairs({ usage = vision .. ",,h100,,3,4,3,2,Deny,", capacity = "h100,6,6,2,8,1,0,0," }) do
      local live = shell.bursar(command, "-o", "csv")
      assert.matches("\n" .. wanted, live, 1, true)
      for _, snapshot in ipairs(snapshots) do
        assert.equal(live, (shell.bursar(command, "-o", "csv", "--from", snapshot)))
      end
    end
  end)

  it("say what a user may not read", function()
    local output, status = shell.bursar("usage", "--kubeconfig", cluster.kubeconfig_of("alice"))
    assert.equal(2, status)
    assert.matches("needs to read the whole cluster.*403: .*forbidden", output)
  end)
end)
