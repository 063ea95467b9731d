apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "bursar.metadata" (list . "bursar") | nindent 2 }}
# Without AlwaysAllow for unhealthy pods, a drain cannot take the last replica when that misses two probes.
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "bursar.selector" . | nindent 6 }}
