apiVersion: v1
kind: ConfigMap
metadata: {name: bursar-audit, namespace: bursar-system}
data:
  "2026-12-24": |
    research h100 OverBudget vision 3 8 10
    - - Policy vision 1 - -
