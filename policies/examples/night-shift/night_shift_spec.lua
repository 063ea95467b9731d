local bursar = require("bursar")

local function new_cluster(time_zone)
  local cluster = bursar.cluster({ policy = "policies/examples/night-shift", time_zone = time_zone })
  cluster:class("h100", "nvidia.com/gpu")
  cluster:tenant("acme", { labels = { tier = "batch" }, limits = { h100 = 4 } })
  return cluster
end

describe("night shift", function()
  it("doubles a batch budget from 20:00 sharp", function()
    local cluster = new_cluster()
    local big = bursar.pod("acme", { ["nvidia.com/gpu"] = 8 })

    assert.refused(cluster:at("2027-03-01T19:59:59Z"):submit(big), "budget h100 of tenant acme is 4")
    assert.admitted(cluster:at("2027-03-01T20:00:00Z"):submit(big))
  end)

  it("keeps what runs at 06:00, and starts no more", function()
    local cluster = new_cluster():at("2027-03-02T05:59:59Z")
    assert.admitted(cluster:submit(bursar.pod("acme", { ["nvidia.com/gpu"] = 6 })))

    cluster:at("2027-03-02T06:00:00Z")
    assert.refused(cluster:submit(bursar.pod("acme", { ["nvidia.com/gpu"] = 1 })), "is 4 and 6 is in use")
  end)

  it("doubles it all weekend", function()
    local cluster = new_cluster()
    assert.same({ h100 = 4 }, cluster:at("2027-03-05T12:00:00Z"):limits("acme"))
    assert.same({ h100 = 8 }, cluster:at("2027-03-06T12:00:00Z"):limits("acme"))
    assert.same({ h100 = 8 }, cluster:at("2027-03-07T12:00:00Z"):limits("acme"))
    assert.same({ h100 = 4 }, cluster:at("2027-03-08T12:00:00Z"):limits("acme"))
  end)

  it("follows the local clock, summer time included", function()
    local cluster = new_cluster("Europe/Berlin")
    assert.same({ h100 = 4 }, cluster:at("2027-03-01T18:00:00Z"):limits("acme"))
    assert.same({ h100 = 8 }, cluster:at("2027-03-01T19:00:00Z"):limits("acme"))
    assert.same({ h100 = 8 }, cluster:at("2027-07-01T18:00:00Z"):limits("acme"))
  end)

  it("leaves other tenants alone", function()
    local cluster = new_cluster():tenant("web", { limits = { h100 = 4 } })
    assert.same({ h100 = 4 }, cluster:at("2027-03-01T23:00:00Z"):limits("web"))
  end)
end)
