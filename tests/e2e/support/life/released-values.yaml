# The defaults of chart 0.1.0. `helm upgrade --reuse-values` gives a later chart these, and none of its own.
enforcement: Deny
failurePolicy: Fail
resourcePrefixes:
  - nvidia.com/
  - amd.com/
  - gpu.intel.com/
  - habana.ai/
  - aws.amazon.com/neuron
  - google.com/tpu
workloadAdvice:
  enabled: true
dra:
  enabled: true
  deviceClassSuffixes:
    - nvidia.com
    - gpu.amd.com
    - gpu.intel.com
  schedulerUsers:
    - system:kube-scheduler
  partitionAttributes:
    gpu.nvidia.com: gpu.nvidia.com/profile
cozystack:
  enabled: false
claims:
  enabled: true
  launcherCreators:
    - system:serviceaccount:kubevirt:kubevirt-controller
    - system:serviceaccount:cozy-kubevirt:kubevirt-controller
  attachGrace: 2m
  listGrace: 1m
  refusalGrace: 1m
  rejectFor: 10m
  starveAfter: 10m
adminGroups:
  - system:masters
  - kubeadm:cluster-admins
policy:
  files: {}
  settings: {}
timeZone: UTC
usage:
  interval: 5m
  retentionMonths: 13
lostGrace: 5m
logLevel: info
certificates:
  lifetime: 8760h
  certManager:
    enabled: false
    issuerRef: {}
clientCA: ""
networkPolicy:
  enabled: false
  webhookFrom: []
  metricsFrom: []
monitoring:
  serviceMonitor:
    enabled: false
    namespace: ""
    labels: {}
    interval: 30s
  rules:
    enabled: false
    namespace: ""
    labels: {}
    disabled: []
  dashboard:
    enabled: false
    namespace: ""
    labels:
      grafana_dashboard: "1"
    annotations: {}
service:
  port: 443
image:
  repository: bursar
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []
replicas: 2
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
topologySpreadConstraints: []
podAnnotations: {}
podLabels: {}
