apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bursar-simulations
  labels:
    bursar.dev/aggregate-to-workload-reader: "true"
rules:
  - apiGroups: [example.com]
    resources: [simulations]
    verbs: [get]
