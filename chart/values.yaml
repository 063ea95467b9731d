# The firmest that any budget or Lua refusal may be: Deny, Warn (admit with a warning) or Audit (admit and record).
enforcement: Deny

# What happens to GPU pods, their ResourceClaims and budget edits while no replica answers: Fail refuses them, Ignore
# admits them unchecked.
failurePolicy: Fail

# Only pods that ask for a resource whose name starts with one of these are sent to bursar.
resourcePrefixes:
  - nvidia.com/
  - amd.com/
  - gpu.intel.com/
  - habana.ai/
  - aws.amazon.com/neuron
  - google.com/tpu
  - cloud-tpus.google.com/
  - intel.com/gpu
  - intel.com/gaudi
  - npu.intel.com/
  - huawei.com/Ascend
  - huawei.com/npu
  - volcano.sh/vgpu-
  - volcano.sh/gpu-
  - koordinator.sh/gpu
  - aliyun.com/gpu
  - tencent.com/vcuda-
  - tke.cloud.tencent.com/qgpu-
  - birentech.com/
  - c600.graphcore.ai/
  - cambricon.com/
  - dcu.com/
  - enflame.com/
  - furiosa.ai/
  - hygon.com/
  - ibm.com/spyre
  - iluvatar.ai/
  - iluvatar.com/
  - kunlunxin.com/
  - metax-tech.com/
  - mthreads.com/
  - qualcomm.com/qaic
  - rebellions.ai/
  - tenstorrent.com/
  - vastaitech.com/

workloadAdvice:
  # Warn at `kubectl apply` and `kubectl scale` when a workload's pods will not all fit the budget. It never refuses.
  enabled: true

dra:
  # Count ResourceClaims against budgets, and report on pools. With false, nothing of resource.k8s.io is read or guarded.
  enabled: true
  # Suffixes of the DeviceClass names to guard. bursar is not asked about a claim that uses no such class.
  deviceClassSuffixes:
    - nvidia.com
    - gpu.amd.com
    - gpu.intel.com
    - gpu-vfio.intel.com
    - gaudi.intel.com
    - neuron.aws.com
    - tpu.google.com
    - npu.huawei.com
    - npu.furiosa.ai
    - npu.rebellions.ai
    - spyre.ibm.com
    - tenstorrent.com
    - project-hami.io
  # The users that schedulers run as. Only they may create the free claim that serves a pod's extended resources.
  schedulerUsers:
    - system:kube-scheduler
  # For each driver, the attribute by which the metrics group its partitions. "" means none.
  partitionAttributes:
    gpu.nvidia.com: gpu.nvidia.com/profile

cozystack:
  # Also take budgets and parents from Cozystack's tenants.
  enabled: false

# The parent of every namespace that has none, so that one GPUBudget can cover the cluster.
defaultParent: ""

# For tenants whose budget has whenFull: Wait.
queue:
  # How long a job is passed by smaller ones, while it is first in its namespace, before room is kept for it.
  starveAfter: 24h
  # How long a gang that has started keeps room that no member comes for.
  gangTimeout: 5m
  # How long a preemptible job runs before it can be evicted for another job.
  minRuntime: 0s
  # How long a disruption budget or a grace period can hold up an eviction. Then the pod is deleted.
  evictionDeadline: 5m

claims:
  # With false, new GPUClaims and VMs that refer to claims are refused, and no claim is bound or moved.
  enabled: true
  # Only KubeVirt's virt-controller may make a VirtualMachineInstance a GPU pod's owner. bursar knows it as the ServiceAccount
  # kubevirt-controller in the namespace of the deployed KubeVirt object. List any other user that it runs as.
  launcherCreators: []
  # How long a claim is kept for a VMI that was admitted and has not appeared. Keep it above the API server's request timeout.
  attachGrace: 2m
  # How long a new launcher pod shares its VMI's charge before the VMI lists it in activePods.
  listGrace: 1m
  # How long the scheduler may refuse a launcher on its claims' node before the VMI is restarted.
  refusalGrace: 1m
  # How long that node is then avoided.
  rejectFor: 10m
  # How long claims wait for capacity before a node is kept for them.
  starveAfter: 10m

# Members of these groups may write a claim's status, remove its finalizer and lift a launcher's gate.
adminGroups:
  - system:masters
  - kubeadm:cluster-admins

policy:
  # Lua files by name, such as budgets.lua. With any, Helm owns the policy, in the ConfigMap bursar-policy-helm.
  # With none, bursar creates the ConfigMap bursar-policy, which is yours to edit.
  files: {}
  # Any values; scripts read them from the global `settings`.
  settings: {}

# The zone of `now` in Lua, by its IANA name.
timeZone: UTC

usage:
  # How often the GPU-hours of running work are stored. An outage of every replica can miss this much of work that ends in it.
  interval: 5m
  # How many months a GPUUsage is kept after its own. 0 keeps it for good.
  retentionMonths: 13

# How long a node may be not Ready, or short of GPUs, before claims leave it and its class reports LostCapacity.
lostGrace: 5m

# debug, info, warn or error.
logLevel: info

certificates:
  # How long a serving certificate lasts. It is renewed before then.
  lifetime: 8760h
  certManager:
    # Let cert-manager issue the certificate and inject the CA. Otherwise bursar does both.
    enabled: false
    # An issuer of yours that fills in ca.crt, as {name, kind, group}. Empty makes a CA for bursar alone.
    issuerRef: {}

# The webhooks refuse what comes from a tenant's pod. If the API server's calls do, list their addresses here, as CIDRs.
apiServerCIDRs: []

# A CA in PEM. With one, the webhooks answer only clients with a certificate from it: give the API server one first.
clientCA: ""

networkPolicy:
  enabled: false
  # Who may reach the webhooks, as NetworkPolicy peers: the API servers' addresses. Required when enabled.
  # The konnectivity agents in kube-system always may.
  webhookFrom: []
  # Who may reach the metrics port. Empty means everyone.
  metricsFrom: []

# In each part, `labels` are those by which your Prometheus or Grafana selects it, and an empty `namespace` is the release's.
monitoring:
  # A ServiceMonitor and a PrometheusRule need the Prometheus Operator's CRDs.
  serviceMonitor:
    enabled: false
    namespace: ""
    labels: {}
    interval: 30s
  rules:
    enabled: false
    namespace: ""
    labels: {}
    # Alerts to leave out, by name.
    disabled: []
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboard:
    enabled: false
    namespace: ""
    labels:
      grafana_dashboard: "1"
    annotations: {}

service:
  # The port on which the API server calls the webhooks.
  port: 443

# The port on which a replica serves the webhooks. The firewall of a private GKE cluster lets the API server reach this one.
webhookPort: 10250

# Run the replicas on their nodes' own network, for an API server that cannot reach pods. Each then needs its own node.
# They take webhookPort there, or 9443 in place of the kubelet's 10250, and the next port for metrics.
hostNetwork: false

image:
  repository: bursar
  # Empty means the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

replicas: 2

# There is no CPU limit, since a throttled replica would delay every GPU pod.
resources:
  requests:
    cpu: 100m
    memory: 64Mi
  limits:
    memory: 512Mi

priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
# Empty spreads the replicas over nodes and zones wherever that is possible.
topologySpreadConstraints: []
podAnnotations: {}
podLabels: {}
