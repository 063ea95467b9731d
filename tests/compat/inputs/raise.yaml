apiVersion: bursar.dev/v1alpha1
kind: GPUBudget
metadata: {name: busy}
spec: {limits: {h100: 40, l40s: 30}}
