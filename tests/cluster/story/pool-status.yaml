apiVersion: bursar.dev/v1alpha1
kind: ResourcePoolStatusRequest
metadata: {name: what-is-free}
spec: {driver: gpu.nvidia.com}
