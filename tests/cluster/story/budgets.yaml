apiVersion: bursar.dev/v1alpha1
kind: GPUBudget
metadata: {name: research}
spec: {limits: {h100: 12}}
---
apiVersion: bursar.dev/v1alpha1
kind: GPUBudget
metadata: {name: vision}
spec: {parent: research, limits: {h100: 8}}
---
apiVersion: bursar.dev/v1alpha1
kind: GPUBudget
metadata: {name: speech}
spec: {parent: research, limits: {h100: 8}}
