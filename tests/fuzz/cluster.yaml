# The cluster that every input meets, at 2027-01-15T08:00:00Z. It has an object of each kind that is watched.
{kind: Namespace, metadata: {name: vision, labels: {team: eyes}}}
---
{kind: Namespace, metadata: {name: speech, labels: {bursar.dev/parent: lab, namespace.cozystack.io/vgpu: "true"}}}
---
{kind: Namespace, metadata: {name: tenant-a}}
---
{kind: GPUBudget, metadata: {name: lab}, spec: {limits: {total: "40"}, enforcement: Deny}}
---
kind: GPUBudget
metadata: {name: vision}
spec:
  parent: lab
  limits: {gpu.cozystack.io/h100: "8", gpu.nvidia.com.deviceclass.resource.k8s.io/devices: "3", amd.com/gpu: 1}
---
{kind: GPUBudget, metadata: {name: speech}, spec: {hours: {period: Month, enforcement: Deny, limits: {total: "2"}}}}
---
kind: HelmRelease
metadata: {namespace: tenant-root, name: tenant-a}
spec: {values: {resourceQuotas: {cpu: "4", gpu.cozystack.io/h100: 2}}}
---
kind: GPUClass
metadata: {name: h100}
spec:
  {vendor: nvidia, weight: "1.5", maxCount: 8, onCordon: Stay, directRequests: Allow, mode: passthrough,
   nodeSelector: {pool: a}, source: {devicePlugin: {resourceName: nvidia.com/gpu}},
   tolerations: [{key: gpu, operator: Exists, effect: NoSchedule, tolerationSeconds: 5}]}
---
{kind: GPUClass, metadata: {name: shared}, spec: {source: {dra: {deviceClassName: gpu.nvidia.com}}}}
---
kind: Node
metadata: {name: n1, labels: {pool: a, zone: east}}
spec: {podCIDRs: [10.0.1.0/24, "fd00:1::/64"], unschedulable: false, taints: [{key: gpu, value: "yes", effect: NoSchedule}]}
status:
  allocatable: {nvidia.com/gpu: "16", cpu: "64"}
  conditions: [{type: Ready, status: "True", lastTransitionTime: "2027-01-01T00:00:00Z"}]
---
kind: Pod
metadata: {namespace: vision, name: running, uid: uid-running}
spec: {nodeName: n1, containers: [{resources: {limits: {nvidia.com/gpu: "2"}}}]}
status:
  {phase: Running, startTime: "2027-01-15T08:00:00Z", podIPs: [{ip: 10.0.1.5}, {ip: "fd00:1::5"}],
   conditions: [{type: PodScheduled, status: "True", lastTransitionTime: "2027-01-15T08:00:00Z"}],
   containerStatuses: [{state: {terminated: {finishedAt: "2027-01-15T08:00:00Z"}}}]}
---
kind: GPUClaim
metadata: {namespace: vision, name: held, uid: uid-held}
spec: {className: h100, count: 1}
status:
  {phase: Bound, nodeName: n1, boundAt: "2027-01-15T08:00:00Z",
   rejectedNodes: [{nodeName: n2, reason: full, until: "2027-01-15T09:00:00Z"}]}
---
kind: GPUDevice
metadata: {namespace: vision, name: taken, uid: uid-taken}
spec: {className: h100, count: 1}
status:
  {phase: Attached, nodeName: n1, boundAt: "2027-01-15T08:00:00Z",
   attachedTo: {vmi: old, uid: uid-old, since: "2027-01-15T08:00:00Z"}}
---
kind: VirtualMachineInstance
metadata:
  {namespace: vision, name: old, uid: uid-old, labels: {gpu.cozystack.io/claim-reference: "true"},
   annotations: {gpu.cozystack.io/claims: '[{"claim":"taken"}]'}, ownerReferences: [{kind: VirtualMachine}]}
spec: {domain: {devices: {gpus: [{name: gpuclaim-0-0, deviceName: nvidia.com/gpu}]}}}
status: {phase: Scheduling, activePods: {uid-launcher: ""}}
---
kind: VirtualMachine
metadata: {namespace: vision, name: old}
spec: {runStrategy: Always, template: {metadata: {annotations: {gpu.cozystack.io/claims: '[{"claim":"taken"}]'}}}}
---
kind: KubeVirt
metadata: {namespace: kubevirt, name: kubevirt}
spec:
  configuration:
    permittedHostDevices: {pciHostDevices: [{resourceName: nvidia.com/gpu}], mediatedDevices: [{resourceName: a/b}]}
---
kind: DeviceClass
metadata: {name: gpu.nvidia.com}
spec: {extendedResourceName: example.com/gpu, selectors: [{cel: {expression: 'device.driver == "gpu.nvidia.com"'}}]}
---
kind: ResourceSlice
metadata: {name: s1}
spec:
  driver: gpu.nvidia.com
  nodeName: n1
  pool: {name: n1, generation: 1, resourceSliceCount: 1}
  sharedCounters: [{name: card, counters: {memory: {value: 80Gi}}}]
  devices:
    - {name: d0}
    - {name: d1, taints: [{key: hot, value: v, effect: NoSchedule}]}
    - name: d2
      attributes: {profile: {string: 1g}}
      consumesCounters: [{counterSet: card, counters: {memory: {value: 40Gi}}, compatibilityGroups: [mig]}]
    - {name: d3, allowMultipleAllocations: true, capacity: {memory: {value: 16Gi, requestPolicy: {validValues: [4Gi]}}}}
    - {name: d4}
---
kind: ResourceClaim
metadata: {namespace: vision, name: allocated, uid: uid-allocated}
spec: {devices: {requests: [{name: r, exactly: {deviceClassName: gpu.nvidia.com, count: 1}}]}}
status:
  allocation:
    allocationTimestamp: "2027-01-15T08:00:00Z"
    devices: {results: [{driver: gpu.nvidia.com, pool: n1, device: d3, consumedCapacity: {memory: 4Gi}}]}
---
kind: ResourceClaimTemplate
metadata: {namespace: vision, name: two}
spec: {spec: {devices: {requests: [{name: r, exactly: {deviceClassName: gpu.nvidia.com, count: 2}}]}}}
---
kind: DeviceTaintRule
metadata: {name: drain}
spec: {deviceSelector: {driver: gpu.nvidia.com, pool: n1, device: d4}, taint: {key: drain, effect: NoExecute}}
---
kind: GPUUsage
metadata: {name: 2027-01.speech}
spec:
  {namespace: speech, month: 2027-01, timeZone: UTC, meteredUntil: "2027-01-15T07:00:00Z", parents: [lab],
   seconds: {"2027-01-14": {total: "9000", gpu.cozystack.io/h100: "6000"}}}
---
{kind: PersistentVolumeClaim, metadata: {namespace: vision, name: disk}, spec: {volumeName: disk}}
---
kind: PersistentVolume
metadata: {name: disk}
spec: {nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: zone, operator: In, values: [east]}]}]}}}
---
kind: ConfigMap
metadata: {namespace: bursar-system, name: bursar-policy}
data:
  admission.lua: |
    return { review = function(r) if r.name == "banned" then return "refuse", "not this one" end end }
---
{kind: Namespace, metadata: {name: batch}}
---
{kind: GPUBudget, metadata: {name: batch}, spec: {limits: {total: "1"}, whenFull: Wait}}
---
kind: GPUBalance
metadata: {namespace: batch, name: gpus}
status: {note: old, summary: {used: "0"}, limits: [{key: total, tenant: batch, limit: "2", approximate: true}]}
