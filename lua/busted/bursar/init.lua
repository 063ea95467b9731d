-- `require("bursar")`: specs that run a policy through the operator's own engine and sandbox.
local cluster = require("bursar.cluster")
local objects = require("bursar.objects")

require("bursar.assertions")

return {
  cluster = cluster.new,
  pod = objects.pod,
  array = objects.array,
  null = objects.null,
}
