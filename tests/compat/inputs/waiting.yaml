apiVersion: v1
kind: Pod
metadata: {name: waits, namespace: vision}
spec:
  schedulingGates: [{name: bursar.dev/budget}]
  containers: [{name: main, resources: {limits: {nvidia.com/gpu: 1}}}]
