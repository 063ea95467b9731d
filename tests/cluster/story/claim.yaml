apiVersion: gpu.cozystack.io/v1alpha1
kind: GPUClaim
metadata: {namespace: vision, name: workstation}
spec: {className: h100, count: 1}
