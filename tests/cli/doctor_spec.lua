local cli = require("support.cli")

local function chart(...)
  return cli.file(cli.program({ "helm", "template", "bursar", "chart", "--namespace", "gpu-system", ... }).out)
end

local function problems(...)
  local answer, status = cli.json({ "doctor", ... })
  local found = {}
  for _, item in ipairs(answer.items) do
    if item.result == "problem" then
      assert.is_string(item.remedy)
      table.insert(found, item.check .. ": " .. item.message)
    end
  end
  assert.equal(#found > 0 and 1 or 0, status)
  return found
end

describe("doctor, from files,", function()
  it("finds nothing in the chart as shipped, and both trial settings", function()
    assert.same({}, problems("--from", chart()))
    assert.same({
      "Settings: enforcement is Audit, so no budget refuses anything",
      "Settings: failurePolicy is Ignore, so GPU pods pass unchecked while no replica answers",
    }, problems("--from", chart("--set", "enforcement=Audit,failurePolicy=Ignore")))
  end)

  it("takes a namespace that only pods mention to exist", function()
    local s = require("support.snapshot")
    assert.same({}, problems("--from", s.cluster(s.budget("vision", { h100 = 1 }), s.running("a", 1))))
  end)

  it("tells the engine's findings, and the quotas that count GPUs", function()
    local found = problems(
      "--from",
      cli.file([[
{kind: ConfigMap, metadata: {name: bursar-policy, namespace: bursar-system}, data: {budgets.lua: "return 1"}}
---
{kind: Namespace, metadata: {name: lab}}
---
{kind: GPUBudget, metadata: {name: lab}, spec: {limits: {totl: 1}}}
---
kind: ResourceQuota
metadata: {name: gpus, namespace: lab}
spec: {hard: {requests.nvidia.com/gpu: 4, limits.nvidia.com/gpu: 4, requests.example.com/fpga: 1, pods: 9}}
]])
    )
    assert.equal(3, #found)
    assert.matches("^PolicyNotLoaded: ConfigMap bursar%-system/bursar%-policy: .*budgets.lua:1: ", found[1])
    assert.matches("^UnknownClass: GPUBudget lab: .*did you mean total", found[2])
    assert.matches("ResourceQuota: lab/gpus also counts requests.nvidia.com/gpu", found[3], 1, true)
  end)

  it("exits with 2 when it cannot look", function()
    assert.equal(2, cli.run({ "doctor", "--from", cli.file("a: [") }).status)
  end)
end)
