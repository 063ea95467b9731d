# Turns on every optional part of the chart.
cozystack: {enabled: true}
dra:
  deviceClassSuffixes: [nvidia.com, .accelerators.example.com]
  schedulerUsers: ["system:kube-scheduler", "system:serviceaccount:batch:scheduler"]
  partitionAttributes: {gpu.nvidia.com: "", gpu.example.com: gpu.example.com/slice_size}
claims:
  launcherCreators: ["system:serviceaccount:virt:kubevirt-controller"]
adminGroups: ["oidc: the \"platform\" team's admins"]
policy:
  files:
    budgets.lua: |
      return {}
  settings: {price: $(HOME) $$5}
certificates:
  certManager: {enabled: true}
clientCA: |
  -----BEGIN CERTIFICATE-----
  -----END CERTIFICATE-----
networkPolicy:
  enabled: true
  webhookFrom: [{ipBlock: {cidr: 10.0.0.0/28}}]
  metricsFrom: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}}]
imagePullSecrets: [{name: pull}]
priorityClassName: system-cluster-critical
nodeSelector: {kubernetes.io/os: linux}
tolerations: [{operator: Exists}]
affinity:
  podAntiAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app.kubernetes.io/name: bursar}}}
topologySpreadConstraints: [{topologyKey: rack, maxSkew: 1, whenUnsatisfiable: DoNotSchedule}]
podAnnotations: {prometheus.io/scrape: "true"}
podLabels: {team: platform}
monitoring:
  serviceMonitor: {enabled: true, labels: {release: prometheus}}
  rules: {enabled: true, disabled: [BursarFindings]}
  dashboard: {enabled: true, namespace: grafana, annotations: {grafana_folder: GPUs}}
