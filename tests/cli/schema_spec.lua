-- A file that kubectl apply would refuse for its fields gives no answer.
local cli = require("support.cli")

local function manifest(kind, rest, metadata)
  local group = kind == "GPUBudget" and "bursar.dev" or "gpu.cozystack.io"
  return cli.file(
    ("apiVersion: %s/v1alpha1\nkind: %s\nmetadata: {name: a%s}\n%s\n"):format(group, kind, metadata or "", rest)
  )
end

describe("the fields of bursar's kinds", function()
  for _, case in ipairs({
    { "GPUBudget", "spec: {perUsers: {}}", 'unknown field "spec.perUsers"; did you mean perUser?' },
    { "GPUBudget", "spec: {whenfull: Wait}", 'unknown field "spec.whenfull"; did you mean whenFull?' },
    { "GPUBudget", "spec: {perUser: {limit: {total: 1}}}", 'unknown field "spec.perUser.limit"; did you mean limits?' },
    { "GPUBudget", "spec: {hours.limits: {total: 1}}", 'unknown field "spec.hours.limits"' },
    { "GPUBudget", "limits: {total: 1}", 'unknown field "limits"' },
    { "GPUBudget", "spec: {limits: 8}", "spec.limits: want a map" },
    { "GPUBudget", "spec: {managers: alice}", "spec.managers: want a list" },
    { "GPUBudget", "spec: {parent: 2027}", "spec.parent: want a string" },
    {
      "GPUClass",
      "spec: {prices: [{perHour: 1}, {perhour: 1}]}",
      'unknown field "spec.prices[1].perhour"; did you mean perHour?',
    },
    {
      "GPUClass",
      "spec: {directRequests: forbid}",
      'spec.directRequests: unsupported value "forbid"; did you mean Forbid?',
    },
    { "GPUClass", "spec: {nodeSelector: {a.com/gpu: true}}", "spec.nodeSelector.a.com/gpu: want a string" },
    {
      "GPUClass",
      "spec: {prices: [{from: 1.1.2027, perHour: 1}]}",
      "spec.prices[0].from: want a day such as 2027-03-01",
    },
    { "GPUClaim", "spec: {className: h100, count: '2'}", "spec.count: want a whole number" },
    { "GPUDevice", "spec: {class: h100}", 'unknown field "spec.class"' },
  }) do
    it("do not include " .. case[2], function()
      local file = manifest(case[1], case[2])
      local err = ("bursar: %s:1: %s a: %s\n"):format(file, case[1], case[3])
      assert.same({ out = "", err = err, status = 2 }, cli.run({ "usage", "--from", file }))
    end)
  end

  it("are checked in the files of -f and --versus, even if those were saved from a cluster", function()
    local good = manifest("GPUBudget", "spec: {limits: {total: 1}, hours: null}")
    local bad = manifest("GPUBudget", "spec: {grant: []}", ", resourceVersion: '7'")
    local trace = cli.file("submit,tenant,gpus,seconds\n0,a,1,60\n", "jobs.csv")
    for _, words in ipairs({ { "check", "-f" }, { "diff", "-f" }, { "replay", "--trace", trace, "--versus" } }) do
      table.move({ bad, "--from", good }, 1, 3, #words + 1, words)
      local result = cli.run(words)
      assert.equal(2, result.status)
      assert.matches('unknown field "spec.grant"; did you mean grants?', result.err, 1, true)
    end
  end)

  it("may be a later release's in a snapshot, which gets one warning", function()
    local file = manifest("GPUBudget", "spec: {limits: {total: 3}, novelty: 1}", ", resourceVersion: '7'")
    local result = cli.run({ "usage", "--from", file, "--from", file })
    assert.same(
      { 0, ('Warning: %s:1: GPUBudget a: unknown field "spec.novelty"\n'):format(file) },
      { result.status, result.err }
    )
    assert.matches("total +0 +3", result.out)
  end)

  it("are all known in the released snapshot", function()
    local samples = "tests/compat/samples/0.1.0/"
    local at = assert(io.lines(samples .. "taken-at")())
    local result = cli.run({ "usage", "--from", samples .. "snapshot.json", "--at", at })
    assert.same({ 0, "" }, { result.status, result.err })
  end)
end)
