-- The API server refuses a request if a webhook's condition costs too much to evaluate.
local api = require("support.api")
local cluster = require("support.cluster")
local objects = require("support.objects")
local replicas = require("support.replicas")

describe("the webhooks' conditions", function()
  after_each(cluster.reset)

  it("let a pod of 1,000 containers through, and find a GPU in the last one", function()
    local vision, containers = cluster.tenant("vision", { [objects.GPU] = 1 }), {}
    for i = 1, 1000 do
      local limits = { cpu = 1, memory = "1Gi", ["ephemeral-storage"] = "1Gi" }
      containers[i] = { name = "c" .. i, image = "none", resources = { limits = limits } }
    end
    local pod = objects.pod(vision, nil, { containers = containers })
    assert.silent(api.dry_run(pod))

    containers[1000].resources.limits[objects.GPU] = 2
    assert.refused(api.dry_run(pod), "2 of nvidia.com/gpu refused")
  end)

  it("leave the search of a very long environment to bursar, which finds a variable at its end", function()
    local vision, route = cluster.tenant("vision", { [objects.GPU] = 1 }), { route = "/advise-pod-claims" }
    local function pod(containers, variables)
      local list = {}
      for c = 1, containers do
        list[c] = objects.container(nil, { env = {} })
        for v = 1, variables do
          list[c].env[v] = { name = "V" .. v }
        end
      end
      return objects.pod(vision, nil, { containers = list })
    end
    for _, case in ipairs({ { 1, 4000, reviews = 0 }, { 1, 4001, reviews = 1 }, { 41, 100, reviews = 1 } }) do
      local before = replicas.total("bursar_reviews_total", route)
      assert.silent(api.dry_run(pod(case[1], case[2])))
      assert.equal(before + case.reviews, replicas.total("bursar_reviews_total", route))
    end

    local taking = pod(1, 4001)
    taking.spec.containers[1].env[4001] = { name = "NVIDIA_VISIBLE_DEVICES", value = "all" }
    assert.refused(api.dry_run(taking), "sets NVIDIA_VISIBLE_DEVICES")
  end)
end)
