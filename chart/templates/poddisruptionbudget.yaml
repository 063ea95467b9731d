apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "bursar.metadata" (list . "bursar") | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "bursar.selector" . | nindent 6 }}
