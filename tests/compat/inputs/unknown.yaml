apiVersion: example.com/v1
kind: Experiment
metadata: {namespace: vision, name: sweep}
spec: {resources: {limits: {nvidia.com/gpu: 1}}}
