# Seeds for reviews and streams, and the steps of the allocation sweep's scenarios.
#   path      the route; without one the object is stored as it is
#   old       for an update, the merge patch that gives the old object
#   refused   part of the refusal; without it a scenario's request must be admitted
#   held      the yes needs a hold
scenario: start pod policy
path: /validate-pod
refused: "h100"
object:
  kind: Pod
  metadata: {namespace: vision, name: large, uid: uid-large}
  spec: {containers: [{resources: {limits: {nvidia.com/gpu: "5"}}}]}
---
scenario: start pod usage
path: /validate-pod
held: true
object:
  kind: Pod
  metadata: {namespace: vision, name: small, uid: uid-small, labels: {app: a}}
  spec:
    nodeSelector: {pool: a}
    initContainers: [{restartPolicy: Always, resources: {requests: {nvidia.com/gpu: "1"}}}]
    containers: [{resources: {limits: {nvidia.com/gpu: 1, cpu: 500m}}}]
    affinity:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms:
            - matchExpressions: [{key: zone, operator: In, values: [east, west]}]
              matchFields: [{key: metadata.name, operator: NotIn, values: [n9]}]
---
scenario: start usage
path: /validate-pod
refused: hours
object:
  kind: Pod
  metadata: {namespace: speech, name: late, uid: uid-late}
  spec: {nodeName: n1, overhead: {nvidia.com/gpu: "1"}, containers: []}
---
scenario: start pod
path: /validate-pod
refused: not this one
object:
  kind: Pod
  metadata: {namespace: vision, name: banned, uid: uid-banned}
  spec: {containers: [{resources: {limits: {nvidia.com/gpu: "1"}}}]}
---
scenario: start
path: /validate-pod
refused: tenant-a
old: {spec: {schedulingGates: [{name: wait}]}}
object:
  kind: Pod
  metadata: {namespace: tenant-a, name: gated, uid: uid-gated, resourceVersion: "3"}
  spec: {containers: [{resources: {limits: {nvidia.com/gpu: "3"}}}]}
---
scenario: policy
path: /validate-policy
object:
  kind: ConfigMap
  metadata: {namespace: bursar-system, name: bursar-policy}
  data:
    budgets.lua: |
      local default = require("default.budgets")
      return { limits = function(tenant, now)
        local allowed = default.limits(tenant, now)
        if tenant.labels.team == "eyes" then allowed["gpu.cozystack.io/h100"] = 5 end
        return allowed
      end }
---
scenario: policy
path: /validate-pod
refused: h100
object:
  kind: Pod
  metadata: {namespace: vision, name: two, uid: uid-two}
  spec: {containers: [{resources: {limits: {nvidia.com/gpu: "2"}}}]}
---
scenario: policy
path: /validate-pod
held: true
object:
  kind: Pod
  metadata: {namespace: vision, name: one, uid: uid-one}
  spec: {containers: [{resources: {limits: {nvidia.com/gpu: "1"}}}]}
---
scenario: resourceclaim pools
path: /validate-resourceclaim
refused: gpu.nvidia.com
object:
  kind: ResourceClaim
  metadata: {namespace: vision, name: many, uid: uid-many}
  spec:
    devices:
      requests:
        - {name: a, exactly: {deviceClassName: gpu.nvidia.com, allocationMode: ExactCount, adminAccess: false}}
        - {name: b, firstAvailable: [{deviceClassName: other}, {deviceClassName: gpu.nvidia.com, count: 2}]}
---
scenario: resourceclaim pools
path: /validate-resourceclaim
held: true
object:
  apiVersion: resource.k8s.io/v1beta1
  kind: ResourceClaim
  metadata: {namespace: vision, name: few, uid: uid-few}
  spec: {devices: {requests: [{name: r, deviceClassName: gpu.nvidia.com, count: 2}]}}
---
scenario: pools
object:
  kind: ResourceSlice
  metadata: {name: s2}
  spec:
    {driver: gpu.nvidia.com, nodeName: n2, pool: {name: n2, generation: 1, resourceSliceCount: 1},
     devices: [{name: d0}, {name: d1, basic: {taints: [{key: cold, effect: NoSchedule}]}}]}
---
scenario: pools
object:
  kind: ResourcePoolStatusRequest
  metadata: {name: ask}
  spec: {driver: gpu.nvidia.com, limit: 10, defaultPartitionTypeAttribute: gpu.nvidia.com/profile}
---
scenario: order
path: /gpu/validate-gpuclaim
refused: h100
object: {kind: GPUClaim, metadata: {namespace: vision, name: greedy, uid: uid-greedy}, spec: {className: h100, count: 5}}
---
scenario: order
path: /gpu/validate-gpuclaim
object: {kind: GPUClaim, metadata: {namespace: vision, name: order, uid: uid-order}, spec: {className: h100, count: 2}}
---
scenario: order
object: {kind: GPUDevice, metadata: {namespace: vision, name: waits, uid: uid-waits}, spec: {className: h100, count: 5}}
---
scenario: vmi
path: /gpu/mutate-vmi
refused: in use
object:
  kind: VirtualMachineInstance
  metadata:
    {namespace: vision, name: thief, uid: uid-thief, labels: {gpu.cozystack.io/claim-reference: "true"},
     annotations: {gpu.cozystack.io/claims: '[{"claim":"taken"}]'}}
  spec: {domain: {resources: {limits: {cpu: "1"}}, devices: {hostDevices: []}}}
---
scenario: vmi
path: /gpu/mutate-vmi
object:
  kind: VirtualMachineInstance
  metadata:
    namespace: vision
    name: vm
    uid: uid-vm
    labels: {gpu.cozystack.io/claim-reference: "true"}
    annotations: {gpu.cozystack.io/claims: '[{"claim":"held"},{"claimTemplate":{"className":"h100","count":1}}]'}
  spec: {domain: {devices: {}}}
---
scenario: vmi
path: /gpu/gate-virt-launcher
user: system:serviceaccount:kubevirt:kubevirt-controller
object:
  kind: Pod
  metadata:
    namespace: vision
    name: launcher
    uid: uid-launcher
    labels: {kubevirt.io: virt-launcher, gpu.cozystack.io/claim-reference: "true"}
    ownerReferences:
      [{apiVersion: kubevirt.io/v1, kind: VirtualMachineInstance, name: old, uid: uid-old, controller: true}]
  spec:
    schedulingGates: [{name: gpu.cozystack.io/claims}]
    tolerations: [{key: a, operator: Equal, value: b}]
    volumes: [{persistentVolumeClaim: {claimName: disk}}]
    containers: [{resources: {limits: {nvidia.com/gpu: "1"}}}]
---
path: /validate-pod
user: system:serviceaccount:bursar-system:bursar
old: {spec: {schedulingGates: [{name: gpu.cozystack.io/claims}]}}
object:
  kind: Pod
  metadata:
    namespace: vision
    name: launcher
    uid: uid-launcher
    resourceVersion: "4"
    labels: {kubevirt.io: virt-launcher, gpu.cozystack.io/claim-reference: "true"}
    ownerReferences:
      [{apiVersion: kubevirt.io/v1, kind: VirtualMachineInstance, name: old, uid: uid-old, controller: true}]
  spec: {containers: [{resources: {limits: {nvidia.com/gpu: "1"}}}]}
  status: {phase: Pending, conditions: [{type: PodScheduled, status: "False", reason: Unschedulable, message: m}]}
---
path: /validate-pod
object:
  kind: Pod
  metadata:
    {namespace: vision, name: running, uid: uid-running, deletionTimestamp: "2027-01-15T08:00:01Z",
     deletionGracePeriodSeconds: 1}
  spec: {nodeName: n1, containers: [{resources: {limits: {example.com/gpu: "1", amd.com/gpu: "1"}}}]}
  status: {extendedResourceClaimStatus: {}}
---
path: /validate-resourceclaim
user: system:kube-scheduler
object:
  kind: ResourceClaim
  metadata: {namespace: vision, name: extended, uid: uid-extended}
  spec: {devices: {requests: [{name: container-0-request-0, exactly: {deviceClassName: gpu.nvidia.com}}]}}
---
path: /validate-gpubudget
old: {spec: {parent: null}}
object:
  kind: GPUBudget
  metadata: {name: lab}
  spec: {parent: vision, enforcement: Warn, limits: {gpuclass.cozystack.io/h10: 2}, hours: {limits: {total: 1k}}}
---
path: /validate-gpubudget
object: {kind: GPUBudget, metadata: {name: visio}, spec: {parent: lab, limits: {total: 50, example.com/fpga: 1}}}
---
path: /validate-gpuclass
old: {spec: {weight: "1"}}
object:
  kind: GPUClass
  metadata: {name: twin}
  spec: {weight: "2", mode: vgpu, directRequests: Forbid, source: {devicePlugin: {resourceName: nvidia.com/gpu}}}
---
path: /validate-policy
object:
  {kind: ConfigMap, metadata: {namespace: bursar-system, name: bursar-policy}, data: {a.lua: "("}, binaryData: {b: c}}
---
path: /gpu/validate-gpudevice
old: {metadata: {labels: null, finalizers: [gpu.cozystack.io/device-protection]}}
object:
  kind: GPUDevice
  metadata:
    {namespace: vision, name: taken, uid: uid-taken, labels: {gpu.cozystack.io/template-device: "true"},
     deletionTimestamp: "2027-01-15T08:00:00Z",
     ownerReferences: [{apiVersion: kubevirt.io/v1, kind: VirtualMachineInstance, name: old, uid: uid-old}]}
  spec: {className: h100, count: 1}
---
path: /gpu/validate-gpuclaim
subresource: status
old: {status: {phase: Pending}}
object:
  kind: GPUClaim
  metadata: {namespace: vision, name: held, uid: uid-held}
  spec: {className: h100, count: 1}
  status: {phase: Lost, nodeName: n1, conditions: [{type: Waiting, reason: NodeLost, message: m}]}
---
path: /advise-pod-claims
object:
  kind: Pod
  metadata: {namespace: vision, name: wants, uid: uid-wants}
  spec:
    resourceClaims:
      [{name: a, resourceClaimTemplateName: two}, {name: b, resourceClaimTemplateName: two}, {resourceClaimName: allocated}]
---
path: /advise-workload
old: {spec: {replicas: 1}}
object:
  apiVersion: apps/v1
  kind: Deployment
  metadata: {namespace: vision, name: web}
  spec:
    replicas: 4
    strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 25%, maxUnavailable: 0}}
    template: {spec: {resourceClaims: [{resourceClaimTemplateName: two}], containers: [{resources: {limits: {nvidia.com/gpu: 2}}}]}}
---
path: /advise-workload
resource: deployments
subresource: scale
old: {spec: {replicas: 1}}
object: {kind: Scale, metadata: {namespace: vision, name: running}, spec: {replicas: 9}}
---
path: /advise-workload
object:
  apiVersion: apps/v1
  kind: DaemonSet
  metadata: {namespace: vision, name: each}
  spec: {template: {spec: {tolerations: [{operator: Exists}], containers: [{resources: {limits: {nvidia.com/gpu: 9}}}]}}}
---
path: /advise-workload
object:
  apiVersion: batch/v1
  kind: CronJob
  metadata: {namespace: vision, name: nightly}
  spec:
    jobTemplate:
      spec: {parallelism: 9, completions: 9, template: {spec: {containers: [{resources: {limits: {nvidia.com/gpu: 1}}}]}}}
---
path: /advise-workload
object:
  apiVersion: jobset.x-k8s.io/v1alpha2
  kind: JobSet
  metadata: {namespace: vision, name: set}
  spec:
    replicatedJobs:
      - {name: a, replicas: 2, template: &job {spec: {template: {spec: {overhead: {nvidia.com/gpu: 3}}}}}}
      - {name: b, dependsOn: [{name: a, status: Complete}], template: *job}
---
path: /advise-workload
object:
  apiVersion: kubeflow.org/v1
  kind: PyTorchJob
  metadata: {namespace: vision, name: torch}
  spec: {pytorchReplicaSpecs: {Worker: {replicas: 3, template: {spec: {overhead: {nvidia.com/gpu: 2}}}}}}
---
path: /advise-workload
object:
  apiVersion: ray.io/v1
  kind: RayCluster
  metadata: {namespace: vision, name: ray}
  spec:
    headGroupSpec: {template: {spec: {}}}
    workerGroupSpecs:
      - {groupName: g, minReplicas: 1, replicas: 2, maxReplicas: 9, numOfHosts: 2, template: {spec: {overhead: {nvidia.com/gpu: 2}}}}
---
path: /advise-workload
object:
  apiVersion: kubevirt.io/v1
  kind: VirtualMachine
  metadata: {namespace: vision, name: big}
  spec:
    runStrategy: Always
    template:
      metadata: {annotations: {gpu.cozystack.io/claims: '[{"claimTemplate":{"className":"h100","count":7}}]'}}
      spec: {domain: {devices: {gpus: [{deviceName: nvidia.com/gpu}]}}}
---
path: /gate-pod
object:
  kind: Pod
  metadata:
    namespace: batch
    generateName: copy-
    annotations: {bursar.dev/room: "@gang=g @room=2%20nvidia.com/gpu=1"}
    ownerReferences: [{apiVersion: batch/v1, kind: Job, name: copy, uid: uid-copy, controller: true}]
  spec: {schedulingGates: [{name: example.com/first}], containers: [{resources: {limits: {nvidia.com/gpu: "1"}}}]}
---
path: /validate-pod
object:
  kind: Pod
  metadata:
    namespace: batch
    name: member
    uid: uid-member
    annotations:
      bursar.dev/gang: g
      bursar.dev/gang-size: "3"
      bursar.dev/gang-roles: "1 nvidia.com/gpu=1 | 2 nvidia.com/gpu=2 @select:pool=a"
  spec: {schedulingGates: [{name: bursar.dev/budget}], containers: [{resources: {limits: {nvidia.com/gpu: "1"}}}]}
---
path: /mark-resourceclaim
object:
  apiVersion: resource.k8s.io/v1
  kind: ResourceClaim
  metadata:
    namespace: batch
    generateName: member-gpu-
    ownerReferences: [{apiVersion: v1, kind: Pod, name: member, uid: uid-member, controller: true}]
  spec: {devices: {requests: [{name: a, exactly: {deviceClassName: gpu.nvidia.com}}]}}
---
scenario: eviction
object:
  {kind: GPUBudget, metadata: {name: pool}, spec: {limits: {nvidia.com/gpu: "4"}, whenFull: Wait, preemptible: true}}
---
scenario: eviction
object: {kind: Namespace, metadata: {name: owner, labels: {bursar.dev/parent: pool}}}
---
scenario: eviction
object: {kind: GPUBudget, metadata: {name: owner}, spec: {guaranteed: {nvidia.com/gpu: "3"}}}
---
scenario: eviction
object: {kind: Namespace, metadata: {name: borrower, labels: {bursar.dev/parent: pool}}}
---
scenario: eviction
object:
  kind: Pod
  metadata:
    {namespace: borrower, name: member, uid: uid-member, annotations: {bursar.dev/room: "@gang=g @room=2%20nvidia.com/gpu%3D1"}}
  spec: {nodeName: n1, containers: [{resources: {limits: {nvidia.com/gpu: "1"}}}]}
---
scenario: eviction
object:
  kind: Pod
  metadata: {namespace: borrower, name: single, uid: uid-single}
  spec: {nodeName: n1, containers: [{resources: {limits: {nvidia.com/gpu: "1"}}}]}
---
scenario: eviction
path: /validate-pod
held: true
old: {metadata: {labels: {bursar.dev/preemptible: "true"}}}
object:
  kind: Pod
  metadata:
    {namespace: borrower, name: firm, uid: uid-firm, resourceVersion: "3", labels: {bursar.dev/preemptible: "false"}}
  spec: {nodeName: n1, containers: [{resources: {limits: {nvidia.com/gpu: "1"}}}]}
---
scenario: eviction
object:
  kind: Pod
  metadata: {namespace: owner, name: back, uid: uid-back}
  spec:
    schedulingGates: [{name: bursar.dev/budget}]
    tolerations: [{operator: Exists}]
    containers: [{resources: {limits: {nvidia.com/gpu: "3"}}}]
---
scenario: balance
object:
  kind: GPUBudget
  metadata: {name: batch}
  spec: {limits: {total: "1"}, whenFull: Wait, perUser: {limits: {h100: 1}, hours: {limits: {total: 5}}}}
---
scenario: balance
object:
  kind: GPUUsage
  metadata: {name: 2027-01.batch.fdee430d40bd57deeac186cd}
  spec: {namespace: batch, user: ada, month: 2027-01, parents: [], seconds: {"2027-01-14": {total: "3600"}}}
---
scenario: balance
object:
  kind: Pod
  metadata: {namespace: batch, name: adas, uid: uid-adas, annotations: {bursar.dev/user: ada}}
  spec: {schedulingGates: [{name: bursar.dev/budget}], containers: [{resources: {limits: {nvidia.com/gpu: "2"}}}]}
