# What a DRA driver would publish for a node with four GPUs, and the class that puts them into budgets.
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata: {name: gpu.nvidia.com}
spec:
  selectors: [{cel: {expression: "device.driver == 'gpu.nvidia.com'"}}]
---
apiVersion: v1
kind: Node
metadata: {name: gpu-2}
status:
  capacity: {cpu: "64", memory: 512Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata: {name: gpu-2}
spec:
  driver: gpu.nvidia.com
  nodeName: gpu-2
  pool: {name: gpu-2, generation: 1, resourceSliceCount: 1}
  devices:
    - name: gpu-0
    - name: gpu-1
    - name: gpu-2
    - name: gpu-3
      taints: [{key: example.com/ecc-errors, effect: NoSchedule}]
---
apiVersion: gpu.cozystack.io/v1alpha1
kind: GPUClass
metadata: {name: l40s}
spec:
  model: L40S
  weight: 500m
  source: {dra: {deviceClassName: gpu.nvidia.com}}
