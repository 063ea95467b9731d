apiVersion: v1
kind: Pod
metadata: {namespace: busy, name: large}
spec:
  containers: [{name: main, image: none, resources: {limits: {nvidia.com/gpu: 5}}}]
