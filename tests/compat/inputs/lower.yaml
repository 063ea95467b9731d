apiVersion: bursar.dev/v1alpha1
kind: GPUBudget
metadata: {name: vision}
spec:
  parent: elsewhere
  enforcement: Deny
  limits: {h100: 1}
  hours: {period: Day, limits: {h100: 100}}
