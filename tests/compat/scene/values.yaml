# A user's values, with most of them changed.
enforcement: Deny
failurePolicy: Fail
resourcePrefixes: [nvidia.com/, amd.com/]
workloadAdvice: {enabled: true}
dra:
  deviceClassSuffixes: [nvidia.com]
  schedulerUsers: ["system:kube-scheduler", "system:serviceaccount:batch:scheduler"]
  partitionAttributes: {gpu.nvidia.com: gpu.nvidia.com/profile, gpu.example.com: ""}
cozystack: {enabled: true}
claims:
  launcherCreators: ["system:serviceaccount:kubevirt:kubevirt-controller"]
  attachGrace: 3m
  listGrace: 90s
  refusalGrace: 2m
  rejectFor: 15m
  starveAfter: 1h
adminGroups: ["system:masters", "oidc: the \"platform\" team"]
policy:
  settings: {bonus: 2, helpdesk: "room $12"}
timeZone: Europe/Berlin
usage: {interval: 1m, retentionMonths: 0}
lostGrace: 1s
logLevel: info
certificates: {lifetime: 2160h}
networkPolicy:
  enabled: true
  webhookFrom: [{ipBlock: {cidr: 10.0.0.0/28}}]
monitoring:
  dashboard: {enabled: true, annotations: {grafana_folder: GPUs}}
image: {repository: registry.example.com/bursar, tag: pinned, pullPolicy: Always}
imagePullSecrets: [{name: pull}]
resources: {limits: {memory: 256Mi}}
nodeSelector: {kubernetes.io/os: linux}
tolerations: [{operator: Exists}]
podLabels: {team: platform}
