# The objects of a cluster that tests/bench/stand_in serves. In a template, <n> is the object's number.

def stored($series):
  .metadata += {uid: "0b6d3c52-7e19-4f4b-\($series)-<n>", resourceVersion: "1<n%1000>", creationTimestamp: "2026-01-01T00:00:00Z"};

def node: stored("8a60") | .status.allocatable = .status.capacity;

def namespace($name): {metadata: {name: $name, labels: {"kubernetes.io/metadata.name": $name}}} | stored("8a61");

def running($tenants; $nodes):
  stored("8a62") | .metadata.namespace = "team-<n%\($tenants)>" | .spec.nodeName = "gpu-<n%\($nodes)>.east.example.com"
  | .status = {phase: "Running", startTime: (now | todate), qosClass: "Burstable", podIPs: [{ip: "10.<n%251>.<n%241>.<n%239>"}],
      conditions: [("Initialized", "Ready", "ContainersReady", "PodScheduled") | {type: ., status: "True", lastTransitionTime: (now | todate)}]};

def without_gpu:
  .metadata.name = "preprocess-5b8f7c9d64-<n>" | .metadata.uid |= "1" + .[1:] | del(.spec.containers[].resources[]["nvidia.com/gpu"]);

def arriving($namespace):
  stored("8a63") | del(.metadata.resourceVersion) | .metadata += {name: "finetune-worker-6c8b5a4e37-<n>", namespace: $namespace};

def waiting($tenants):
  arriving("team-<n%\($tenants)>") | .spec.schedulingGates = [{name: "bursar.dev/budget"}] | .status = {phase: "Pending"};

def review($dry_run):
  {group: "", version: "v1"} as $core
  | {kind: "AdmissionReview", apiVersion: "admission.k8s.io/v1", request: {
      uid: "705ab4f5-6393-11e8-b7cc-<n>", kind: ($core + {kind: "Pod"}), resource: ($core + {resource: "pods"}),
      requestKind: ($core + {kind: "Pod"}), requestResource: ($core + {resource: "pods"}),
      name: .metadata.name, namespace: .metadata.namespace, operation: "CREATE",
      userInfo: {username: "system:serviceaccount:kube-system:replicaset-controller",
        groups: ["system:serviceaccounts", "system:serviceaccounts:kube-system", "system:authenticated"]},
      object: ., oldObject: null, dryRun: $dry_run, options: {kind: "CreateOptions", apiVersion: "meta.k8s.io/v1"}}};

def budget($name; $limit; $parent):
  {apiVersion: "bursar.dev/v1alpha1", kind: "GPUBudget", metadata: {name: $name},
    spec: ({limits: {h100: $limit, total: $limit}} + if $parent then {parent: $parent} else {} end)};

# Lines of a resource's name and an object.
def stored_objects($tenants; $certificate; $key):
  (budget("company"; 100000; null), budget("full"; 0; "department-0"),
    (range(10) | budget("department-\(.)"; 100000; "company")),
    (range($tenants) | budget("team-\(.)"; 1000; "department-\(. % 10)")) | "gpubudgets \(.)"),
  "gpuclasses \({apiVersion: "gpu.cozystack.io/v1alpha1", kind: "GPUClass", metadata: {name: "h100"},
    spec: {model: "H100", nodeSelector: {"nvidia.com/gpu.product": "NVIDIA-H100-80GB-HBM3"},
      tolerations: [{key: "nvidia.com/gpu", operator: "Exists", effect: "NoSchedule"}],
      source: {devicePlugin: {resourceName: "nvidia.com/gpu"}}}})",
  "secrets \({metadata: {namespace: "bursar-system", name: "bursar-tls"}, data: {"tls.crt": ($certificate | @base64), "tls.key": ($key | @base64)}})";

# Of those lines: each person may have 2,000 GPUs, and the team all that they want.
def with_personal_limits:
  if startswith("gpubudgets ") and contains("\"team-0\"") then
    "gpubudgets \(ltrimstr("gpubudgets ") | fromjson
      | .spec += {limits: {h100: 100000, total: 100000}, perUser: {limits: {h100: 2000}, hours: {limits: {h100: 100000}}}})"
  else . end;

def of_person($name): .metadata.annotations["bursar.dev/user"] = $name;

def past_personal_limit: (.spec.containers[].resources[] | select(has("nvidia.com/gpu")))["nvidia.com/gpu"] = "3000";

def review_by_person($dry_run):
  review($dry_run) | .request.userInfo = {username: .request.object.metadata.annotations["bursar.dev/user"], groups: ["system:authenticated"]};
