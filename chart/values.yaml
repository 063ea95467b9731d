# The firmest that any budget or Lua refusal may be: Deny, Warn (admit with a warning) or Audit (admit and record).
enforcement: Deny

# What happens to GPU pods and budget edits while no replica answers: Fail refuses them, Ignore admits them unchecked.
failurePolicy: Fail

# Only pods that ask for a resource whose name starts with one of these are sent to bursar.
resourcePrefixes:
  - nvidia.com/
  - amd.com/
  - gpu.intel.com/
  - habana.ai/
  - aws.amazon.com/neuron
  - google.com/tpu

cozystack:
  # Also take budgets and parents from Cozystack's tenants.
  enabled: false

policy:
  # Lua files by name, such as budgets.lua. With any, Helm owns the policy, in the ConfigMap bursar-policy-helm.
  # With none, bursar creates the ConfigMap bursar-policy, which is yours to edit.
  files: {}
  # Any values; scripts read them from the global `settings`.
  settings: {}

# The zone of `now` in Lua, by its IANA name.
timeZone: UTC

# How long a node may be not Ready, or short of GPUs, before its class reports LostCapacity.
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

# A CA in PEM. With one, the webhooks answer only clients with a certificate from it: give the API server one first.
clientCA: ""

networkPolicy:
  enabled: false
  # Who may reach the webhooks, as NetworkPolicy peers: the API servers' addresses. Required when enabled.
  webhookFrom: []
  # Who may reach the metrics port. Empty means everyone.
  metricsFrom: []

service:
  # The port on which the API server calls the webhooks.
  port: 443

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
