apiVersion: v1
kind: Pod
metadata: {name: demo, namespace: unbudgeted}
spec:
  containers:
    - name: main
      resources: {limits: {nvidia.com/gpu: 1}}
