local cli = require("support.cli")
local json = require("dkjson")

local CLASS = [[
apiVersion: gpu.cozystack.io/v1alpha1
kind: GPUClass
metadata: {name: h100}
spec: {source: {devicePlugin: {resourceName: nvidia.com/gpu}}}
---
apiVersion: bursar.dev/v1alpha1
kind: GPUBudget
metadata: {name: vision}
spec: {limits: {h100: 8}}
]]

local function pod(name, units)
  return ([[
apiVersion: v1
kind: Pod
metadata:
  name: %s
  namespace: vision
spec:
  containers:
  - name: main
    resources:
      limits:
        nvidia.com/gpu: %s
]]):format(name, units)
end

local function json_pod(name, units, bare)
  local spec = { containers = { { name = "main", resources = { limits = { ["nvidia.com/gpu"] = units } } } } }
  local object = { metadata = { name = name, namespace = "vision" }, spec = spec }
  if not bare then
    object.apiVersion, object.kind = "v1", "Pod"
  end
  return json.encode(object, { indent = true })
end

local function item(text)
  return "- " .. text:gsub("\n(.)", "\n  %1")
end

local CLEAN = pod("a", 1) .. "---\n" .. pod("b", 2)
local ITEMS, BARE =
  json_pod("a", 1) .. ",\n" .. json_pod("b", "2"), json_pod("a", 1, true) .. "," .. json_pod("b", 2, true)
local FILLER = ('{"kind":"Secret","data":{"a":"%s"}},\n'):format(("x"):rep(1000)):rep(5000)
local USED = "\nvision,,h100,,3,8,3,0,Deny,,0,"

local function usage(...)
  return { "usage", "--key", "h100", "-o", "csv", "--from", cli.file(CLASS), "--from", ... }
end

describe("manifests", function()
  for name, text in pairs({
    ["that are clean"] = CLEAN,
    ["with CRLF and a BOM"] = "\u{feff}" .. CLEAN:gsub("\n", "\r\n"),
    ["in UTF-16, as PowerShell redirects"] = "\xff\xfe" .. CLEAN:gsub(".", "%0\0"),
    ["with quoted amounts"] = pod("a", '"1"') .. "---\n" .. pod("b", "2000m"),
    ["with comments and empty documents"] = "---\n# Source: a.yaml\n---\n" .. CLEAN:gsub("main", "main # x") .. "---\n",
    ["with an object twice"] = pod("a", 5) .. "---\n" .. CLEAN,
    ["among other kinds"] = CLEAN .. "---\nkind: Service\n---\n" .. pod("c", 4):gsub("v1", "example.com/v1"),
    ["in a List"] = "apiVersion: v1\nitems:\n" .. item(pod("a", 1)) .. item(pod("b", 2)) .. "kind: List\n",
    ["with anchors and merge keys"] = [[
kind: PodList
items:
- metadata: &meta {name: a, namespace: vision}
  spec: {containers: [&one {resources: {limits: {nvidia.com/gpu: 1}}}]}
- metadata: {<<: *meta, name: b}
  spec: {containers: [*one, *one]}
]],
    ["in a JSON List with CRLF and a BOM"] = ('\u{feff}{"items":[' .. ITEMS .. '],"kind":"List"}'):gsub("\n", "\r\n"),
    ["in a PodList"] = '{"kind":"PodList","apiVersion":"v1","items":[' .. BARE .. "]}",
    ["in a PodList whose kind comes last"] = '{"items":[' .. BARE .. '],"kind":"PodList"}',
    ["in a List that is streamed"] = '{"items":[' .. FILLER .. ITEMS .. '],"kind":"List"}',
    ["in a PodList that is streamed, whose kind comes last"] = '{"items":[' .. (json_pod("a", 1, true) .. ","):rep(
      6000
    ) .. BARE .. '],"kind":"PodList"}',
    ["after an item of 5 MB"] = '{"items":[{"kind":"Secret","a":[' .. FILLER .. "0]}," .. ITEMS .. "]}",
    ["after a List that is streamed"] = '{"items":[' .. FILLER .. json_pod("a", 1) .. "]}\n---\n" .. pod("b", 2),
    ["as jq prints them"] = json_pod("a", 1) .. "\n" .. json_pod("b", 2) .. '{"kind":"List","items":[]}',
    ["in JSON and then YAML"] = json_pod("a", 1) .. "\n---\n" .. pod("b", 2),
  }) do
    it(name .. " give the same answer", function()
      assert.matches(USED, cli.ok(usage(cli.file(text))), 1, true)
    end)
  end

  it("come from standard input, and from a folder at any depth", function()
    local piped = usage("-")
    piped.stdin = CLEAN
    assert.matches(USED, cli.ok(piped), 1, true)
    local files =
      { ["a.yml"] = pod("a", 1), ["x/b.json"] = json_pod("b", 2), ["notes.md"] = "[", [".git/c.yaml"] = "[" }
    assert.matches(USED, cli.ok(usage(cli.folder(files))), 1, true)
  end)

  it("in a Kustomize folder are refused with what to do instead", function()
    local result = cli.run(usage(cli.folder({ ["a.yaml"] = CLEAN, ["kustomization.yaml"] = "resources: [a.yaml]\n" })))
    assert.equal(2, result.status)
    assert.matches("pipe in the output of kubectl kustomize", result.err, 1, true)
  end)

  for wanted, text in pairs({
    [": it is empty"] = "",
    [':1: there is no kind "pod"; did you mean Pod?'] = pod("a", 1):gsub("Pod", "pod"),
    [':1: "Pod." cannot be a kind'] = pod("a", 1):gsub("Pod", "Pod."),
    [":13: found character that cannot start any token"] = pod("a", 1) .. "---\n\tkind: Pod\n",
    [":13: not a Kubernetes object: it has no kind"] = pod("a", 1) .. "---\nreplicas: 2\n",
    [':14: Pod: "B" is not a valid metadata.name'] = "kind: List\nitems:\n" .. item(pod("a", 1)) .. item(pod("B", 1)),
    [':1: "A b" is not a namespace\'s name'] = pod("a", 1):gsub("vision", "A b"),
    [':3: there is no kind "pod"'] = '\n{"items":[\n{"kind":"pod"}]}',
    [":5002: did not find expected ',' or '}'"] = '{"items":[' .. FILLER .. '{"kind":"Pod",\n"a":"b" "c"}]}',
    [":5001: what starts here is malformed or cut short"] = '{"items":[' .. FILLER .. '{"kind":"Pod",\n"a":"b',
    [":5001: the list is malformed or cut short"] = '{"items":[' .. FILLER .. '{"kind":"Secret"}',
  }) do
    it("are refused with " .. wanted, function()
      local file = cli.file(text)
      local result = cli.run(usage(file))
      assert.matches("bursar: " .. file .. wanted, result.err, 1, true)
      assert.same({ 2, "" }, { result.status, result.out })
    end)
  end

  it("are refused if aliases would expand without bound", function()
    local text = "kind: ConfigMap\na0: &a0 [x]\n"
    for i = 1, 30 do
      text = text .. ("a%d: &a%d [%s]\n"):format(i, i, ("*a" .. i - 1):rep(9, ","))
    end
    local result = cli.run(usage(cli.file(text)))
    assert.equal(2, result.status)
    assert.matches("cluster.yaml:%d+: .*alias", result.err)
  end)
end)

describe("the operator's ConfigMaps among the files", function()
  local function policy(name, text)
    return cli.file({ { kind = "ConfigMap", metadata = { name = name }, data = { ["budgets.lua"] = text } } })
  end
  local function limit(units)
    return ("return { limits = function(t) return { h100 = t.name == 'vision' and %s or nil } end }"):format(units)
  end

  it("are read from Helm's output, and a flag overrides them", function()
    local values = cli.file(json.encode({
      enforcement = "Warn",
      policy = { settings = { most = 5 }, files = { ["budgets.lua"] = limit("settings.most") } },
    }))
    local helm = cli.program({ "helm", "template", "bursar", "chart", "--namespace", "gpus", "--values", values })
    local file = cli.file(CLEAN .. "---\n" .. helm.out)
    assert.matches("\nvision,,h100,,3,5,3,0,Warn,,0,", cli.ok(usage(file)), 1, true)
    assert.matches(",5,3,0,Audit,,0,", cli.ok(usage(file, "--enforcement", "Audit")), 1, true)
    local folder = cli.folder({ ["budgets.lua"] = "\u{feff}" .. limit(6) .. "\r\n", ["budgets_spec.lua"] = "(" })
    assert.matches(",6,3,0,Warn,,0,", cli.ok(usage(file, "--policy", folder)), 1, true)
  end)

  it("give the last good policy, with a warning, if the wanted one does not load", function()
    local result = cli.run(usage(policy("bursar-policy", "("), "--from", policy("bursar-policy-last-good", limit(7))))
    assert.matches("\nvision,,h100,,0,7,", result.out, 1, true)
    assert.matches("^Warning: the policy does not load, so the last good one runs: budgets.lua:1:", result.err)
  end)
end)
