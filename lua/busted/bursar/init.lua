-- `require("bursar")`: specs that run a policy through the operator's own engine and sandbox.
local claims = require("bursar.claims")
local cluster = require("bursar.cluster")
local dra = require("bursar.dra")
local objects = require("bursar.objects")

require("bursar.assertions")

return {
  cluster = cluster.new,
  pod = objects.pod,
  resource_claim = dra.claim,
  order = claims.order,
  vmi = claims.vmi,
  launcher = claims.launcher,
  KUBEVIRT = "system:serviceaccount:kubevirt:kubevirt-controller", -- The user that makes launchers.
  array = objects.array,
  null = objects.null,
}
