apiVersion: apps/v1
kind: Deployment
metadata: {namespace: vision, name: web}
spec:
  replicas: 5
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers: [{name: main, image: none, resources: {limits: {nvidia.com/gpu: 3}}}]
