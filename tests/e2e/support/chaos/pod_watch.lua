-- A program that appends a line of JSON to a file for each change of any pod, in the order of etcd's revisions.
-- Arguments: the version to start from, and the file's path.
local api = require("support.api")
local shell = require("support.shell")

-- A kubelet's deletion is two writes. The first sets the grace period to 0, which says that the pod has stopped.
local FIELDS = [[.object as $pod | .object.metadata as $meta | {
  type, uid: $meta.uid, namespace: $meta.namespace, name: $meta.name, owner: $meta.labels.app,
  gated: ($pod.spec.schedulingGates != null), bound: ($pod.spec.nodeName != null),
  deleted: ($meta.deletionTimestamp != null),
  ended: (.type == "DELETED" or $meta.deletionGracePeriodSeconds == 0 or $pod.status.phase == "Succeeded")}]]

local pods = api.creation(api.object("Pod"))
local url = pods.url .. "?watch=true&resourceVersion=" .. arg[1]
local curl =
  shell.command({ "setpriv", "--pdeathsig", "KILL", "curl", "-q", "--silent", "--no-buffer", "--noproxy", "*", url })
local options =
  shell.command({ "--cacert", pods.options.cacert, "--header", "Authorization: " .. pods.headers.Authorization })
local script = ('exec %s %s > >(jq --unbuffered -c "$0" >>"$1")'):format(curl, options)
os.execute("exec " .. shell.command({ "bash", "-c", script, FIELDS, arg[2] }))
