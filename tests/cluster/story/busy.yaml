# A cluster that is already at work, for the tutorial: two kinds of node, two teams, and one ResourceQuota.
apiVersion: v1
kind: Node
metadata:
  name: h100-1
  labels: {nvidia.com/gpu.product: NVIDIA-H100-80GB-HBM3}
status:
  capacity: {cpu: "64", memory: 512Gi, pods: "110", nvidia.com/gpu: "8"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Node
metadata:
  name: a100-1
  labels: {nvidia.com/gpu.product: NVIDIA-A100-SXM4-80GB}
status:
  capacity: {cpu: "64", memory: 512Gi, pods: "110", nvidia.com/gpu: "8"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Namespace
metadata: {name: vision}
---
apiVersion: v1
kind: Namespace
metadata: {name: speech}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: train, namespace: vision}
spec:
  replicas: 3
  selector: {matchLabels: {app: train}}
  template:
    metadata: {labels: {app: train}}
    spec:
      nodeSelector: {nvidia.com/gpu.product: NVIDIA-H100-80GB-HBM3}
      containers: [{name: main, image: trainer, resources: {limits: {nvidia.com/gpu: 2}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: notebook, namespace: speech}
spec:
  nodeSelector: {nvidia.com/gpu.product: NVIDIA-A100-SXM4-80GB}
  containers: [{name: main, image: notebook, resources: {limits: {nvidia.com/gpu: 1}}}]
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: gpus, namespace: speech}
spec:
  hard: {requests.nvidia.com/gpu: 4}
