# A node with 16 GPUs. It has no kubelet, so its status is whatever we say.
apiVersion: v1
kind: Node
metadata:
  name: gpu-1
  labels: {gpu: h100}
status:
  capacity: {cpu: "64", memory: 512Gi, pods: "110", nvidia.com/gpu: "16"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: gpu.cozystack.io/v1alpha1
kind: GPUClass
metadata: {name: h100}
spec:
  model: H100
  nodeSelector: {gpu: h100}
  source: {devicePlugin: {resourceName: nvidia.com/gpu}}
---
apiVersion: v1
kind: Namespace
metadata: {name: vision}
---
apiVersion: v1
kind: Namespace
metadata: {name: speech}
