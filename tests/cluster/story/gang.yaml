apiVersion: batch/v1
kind: Job
metadata: {namespace: vision, name: pretrain}
spec:
  parallelism: 3
  template:
    metadata:
      annotations: {bursar.dev/gang: pretrain, bursar.dev/gang-size: "3"}
    spec:
      restartPolicy: Never
      containers: [{name: main, image: trainer, resources: {limits: {nvidia.com/gpu: 2}}}]
