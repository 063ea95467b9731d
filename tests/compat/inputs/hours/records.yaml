# Usage records in the form that 5f39961 stores. The CSV files beside this one are what that commit printed.
apiVersion: v1
kind: List
items:
  - {apiVersion: v1, kind: Namespace, metadata: {name: vision, labels: {bursar.dev/parent: research}}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: speech, labels: {bursar.dev/parent: research}}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: web}}
  - apiVersion: gpu.cozystack.io/v1alpha1
    kind: GPUClass
    metadata: {name: h100}
    spec: {source: {devicePlugin: {resourceName: nvidia.com/gpu}}, weight: 2}
  - apiVersion: bursar.dev/v1alpha1
    kind: GPUBudget
    metadata: {name: university}
    spec: {hours: {period: Day, limits: {total: 100}}}
  - apiVersion: bursar.dev/v1alpha1
    kind: GPUBudget
    metadata: {name: research}
    spec: {parent: university, hours: {period: Month, limits: {total: 5000, h100: 2000}}}
  - apiVersion: bursar.dev/v1alpha1
    kind: GPUBudget
    metadata: {name: vision}
    spec: {hours: {period: Week, limits: {nvidia.com/gpu: 500}}}
  - apiVersion: bursar.dev/v1alpha1
    kind: GPUUsage
    metadata: {name: 2027-03.vision}
    spec:
      namespace: vision
      month: "2027-03"
      timeZone: Europe/Berlin
      parents: [research, university]
      meteredUntil: "2027-03-31T22:00:00Z"
      seconds:
        "2027-03-01": {h100: "7200", nvidia.com/gpu: "7200", total: "14400"}
        "2027-03-28": {h100: "662400", nvidia.com/gpu: "662400", total: "1324800"}
        "2027-03-31": {h100: "12345", nvidia.com/gpu: "12345", total: "24690"}
  - apiVersion: bursar.dev/v1alpha1
    kind: GPUUsage
    metadata: {name: 2027-04.vision}
    spec:
      namespace: vision
      month: "2027-04"
      timeZone: Europe/Berlin
      parents: [research, university]
      meteredUntil: "2027-04-02T10:00:00Z"
      seconds:
        "2027-04-01": {h100: "86400", nvidia.com/gpu: "86400", total: "172800"}
        "2027-04-02": {h100: "43201", nvidia.com/gpu: "43201", total: "86402"}
  - apiVersion: bursar.dev/v1alpha1
    kind: GPUUsage
    metadata: {name: 2027-04.speech}
    spec:
      namespace: speech
      month: "2027-04"
      timeZone: Europe/Berlin
      parents: [research, university]
      meteredUntil: "2027-04-02T10:00:00Z"
      seconds:
        "2027-04-02": {a10-4q: "3601", nvidia.com/A10-4Q: "3601", total: "900.25"}
  - apiVersion: bursar.dev/v1alpha1
    kind: GPUUsage
    metadata: {name: 2027-04.deleted}
    spec:
      namespace: deleted
      month: "2027-04"
      timeZone: Europe/Berlin
      parents: [research, university]
      meteredUntil: "2027-04-01T08:00:00Z"
      seconds:
        "2027-04-01": {h100: "1800", nvidia.com/gpu: "1800", total: "3600"}
  - apiVersion: bursar.dev/v1alpha1
    kind: GPUUsage
    metadata: {name: 2027-03.web}
    spec:
      namespace: web
      month: "2027-03"
      timeZone: Europe/Berlin
      meteredUntil: "2027-03-20T09:00:00Z"
      seconds:
        "2027-03-20": {amd.com/gpu: "36000", total: "36000"}
