apiVersion: gpu.cozystack.io/v1alpha1
kind: GPUClass
metadata: {name: h100}
spec:
  model: H100
  nodeSelector: {nvidia.com/gpu.product: NVIDIA-H100-80GB-HBM3}
  tolerations: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
  source: {devicePlugin: {resourceName: nvidia.com/gpu}}
