{{- /* RBAC cannot limit `create` to a name. It can limit `list` and `watch`, for a client that selects by that name. */ -}}
{{- $ownCertificates := not .Values.certificates.certManager.enabled -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "bursar.metadata" (list . "bursar") | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "bursar.clusterMetadata" (list . "bursar") | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch, patch, delete]
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  # To fail a gated pod that can never fit, once its tenant no longer waits, and to say why a pod is deleted.
  - apiGroups: [""]
    resources: [pods/status]
    verbs: [patch]
  # OpenShift checks a pod again when its spec changes, against the constraints that the editor or the pod's own account
  # may use. A launcher was admitted under virt-controller's, so lifting its gate takes the same.
  - apiGroups: [security.openshift.io]
    resources: [securitycontextconstraints]
    resourceNames: [kubevirt-controller]
    verbs: [use]
  - apiGroups: [""]
    resources: [persistentvolumeclaims, persistentvolumes]
    verbs: [get]
  - apiGroups: [""]
    resources: [namespaces, nodes]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
  - apiGroups: [gpu.cozystack.io]
    resources: [gpuclasses]
    verbs: [list, watch, patch]
  - apiGroups: [gpu.cozystack.io]
    resources: [gpuclaims]
    verbs: [create, get, list, watch, patch, delete]
  - apiGroups: [gpu.cozystack.io]
    resources: [gpudevices]
    verbs: [get, list, watch, patch, delete]
  - apiGroups: [gpu.cozystack.io]
    resources: [gpuclasses/status, gpuclaims/status, gpudevices/status]
    verbs: [update]
  - apiGroups: [kubevirt.io]
    resources: [virtualmachineinstances]
    verbs: [get, list, watch, delete]
  - apiGroups: [kubevirt.io]
    resources: [virtualmachines, kubevirts]
    verbs: [list, watch]
  - apiGroups: [bursar.dev]
    resources: [gpubudgets]
    verbs: [get, list, watch]
  - apiGroups: [bursar.dev]
    resources: [gpubudgets/status]
    verbs: [update]
  - apiGroups: [bursar.dev]
    resources: [gpuledgers]
    verbs: [create, list, watch]
  - apiGroups: [bursar.dev]
    resources: [gpuledgers]
    resourceNames: [cluster]
    verbs: [get, update]
  - apiGroups: [bursar.dev]
    resources: [gpuusages]
    verbs: [list, watch, create, patch, delete]
  - apiGroups: [bursar.dev]
    resources: [gpubalances]
    verbs: [list, watch, create, update]
  - apiGroups: [bursar.dev]
    resources: [resourcepoolstatusrequests]
    verbs: [list, watch, delete]
  - apiGroups: [bursar.dev]
    resources: [resourcepoolstatusrequests/status]
    verbs: [update]
  {{- if .Values.dra.enabled }}
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaims]
    verbs: [get, list, watch]
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaimtemplates, deviceclasses, resourceslices, devicetaintrules]
    verbs: [list, watch]
  {{- end }}
  # A pod counts for the person of its owner.
  - apiGroups: [""]
    resources: [replicationcontrollers]
    verbs: [get]
  - apiGroups: [apps]
    resources: [daemonsets, deployments, replicasets, statefulsets]
    verbs: [get]
  - apiGroups: [batch]
    resources: [cronjobs, jobs]
    verbs: [get]
  - apiGroups: [kubevirt.io]
    resources: [virtualmachines]
    verbs: [get]
  {{- if .Values.workloadAdvice.enabled }}
  - apiGroups: [apps]
    resources: [replicasets]
    verbs: [list]
  {{- end }}
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations, mutatingwebhookconfigurations]
    resourceNames: [bursar]
    verbs: [list, watch{{ if $ownCertificates }}, patch{{ end }}]
  {{- if .Values.cozystack.enabled }}
  - apiGroups: [helm.toolkit.fluxcd.io]
    resources: [helmreleases]
    verbs: [list, watch]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "bursar.clusterMetadata" (list . "bursar") | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: bursar
subjects:
  {{- include "bursar.subject" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "bursar.metadata" (list . "bursar") | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create, list, watch]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [bursar-policy-last-good, bursar-parents, bursar-prices]
    verbs: [update]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [bursar-ledger-origin]
    verbs: [get]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [bursar-audit]
    verbs: [get, patch]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [bursar-tls]
    verbs: [list, watch{{ if $ownCertificates }}, update{{ end }}]
  {{- if $ownCertificates }}
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
  {{- end }}
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [bursar]
    verbs: [get, update]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [bursar-replicas]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "bursar.metadata" (list . "bursar") | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: bursar
subjects:
  {{- include "bursar.subject" . | nindent 2 }}
---
# What workloads.lua reads, to find the size of a gang. For a kind of your own, add a ClusterRole with this label.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "bursar.clusterMetadata" (list . "bursar-workload-reader") | nindent 2 }}
aggregationRule:
  clusterRoleSelectors:
    - matchLabels:
        bursar.dev/aggregate-to-workload-reader: "true"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "bursar.clusterMetadata" (list . "bursar-workload-reader") | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: bursar-workload-reader
subjects:
  {{- include "bursar.subject" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "bursar.clusterMetadata" (list . "bursar-shipped-workloads") | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: bursar-shipped-workloads
subjects:
  {{- include "bursar.subject" . | nindent 2 }}
---
{{- /*
Not a part of the role above. Kubernetes would answer its deletion at an uninstall by writing that role again, which would
then stand in the way of the next install.
*/}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "bursar.clusterMetadata" (list . "bursar-shipped-workloads") | nindent 2 }}
rules:
  {{- range $group, $resources := include "bursar.workloadResources" . | fromYaml }}
  - apiGroups: [{{ $group }}]
    resources: {{ toJson $resources }}
    verbs: [get]
  {{- end }}
  - apiGroups: [scheduling.k8s.io, scheduling.volcano.sh, scheduling.x-k8s.io]
    resources: [podgroups]
    verbs: [get]
  - apiGroups: [serving.kserve.io]
    resources: [clusterservingruntimes, llminferenceserviceconfigs, servingruntimes]
    verbs: [get]
  - apiGroups: [trainer.kubeflow.org]
    resources: [clustertrainingruntimes, trainingruntimes]
    verbs: [get]
---
# Classes are the catalogue that tenants choose from.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "bursar.clusterMetadata" (list . "bursar-class-reader") | nindent 2 }}
rules:
  - apiGroups: [gpu.cozystack.io]
    resources: [gpuclasses]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "bursar.clusterMetadata" (list . "bursar-class-reader") | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: bursar-class-reader
subjects:
  - apiGroup: rbac.authorization.k8s.io
    kind: Group
    name: system:authenticated
---
# Bound to nobody, since an answer names nodes. Bind it to those who may ask what is free; they need no right to read claims.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "bursar.clusterMetadata" (list . "bursar-pool-reader") | nindent 2 }}
rules:
  - apiGroups: [bursar.dev]
    resources: [resourcepoolstatusrequests]
    verbs: [create, get, list, watch, delete]
---
# Bound to nobody. The verb `manage` has the webhook confine its holder to what spec.managers says. It lacks `update`, by
# which the webhook knows someone who may write budgets in their own right, and `list`, which would show every tenant.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "bursar.clusterMetadata" (list . "bursar-budget-manager") | nindent 2 }}
rules:
  - apiGroups: [bursar.dev]
    resources: [gpubudgets]
    verbs: [get, create, patch, delete, manage]
---
# The metrics name every tenant.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "bursar.clusterMetadata" (list . "bursar-metrics-reader") | nindent 2 }}
rules:
  - nonResourceURLs: [/metrics]
    verbs: [get]
---
# Kubernetes gives the roles edit and admin whatever view has.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bursar-balance-viewer
  labels:
    {{- include "bursar.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
    {{- if .Values.cozystack.enabled }}
    rbac.cozystack.io/aggregate-to-tenant-view: "true"
    {{- end }}
rules:
  - apiGroups: [bursar.dev]
    resources: [gpubalances]
    verbs: [get, list, watch]
---
# Whoever may view a namespace sees its claims, and whoever may edit it can create them.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bursar-claim-viewer
  labels:
    {{- include "bursar.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
    {{- if .Values.cozystack.enabled }}
    rbac.cozystack.io/aggregate-to-tenant-view: "true"
    {{- end }}
rules:
  - apiGroups: [gpu.cozystack.io]
    resources: [gpuclaims, gpudevices]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bursar-claim-editor
  labels:
    {{- include "bursar.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
    {{- if .Values.cozystack.enabled }}
    rbac.cozystack.io/aggregate-to-tenant-admin: "true"
    {{- end }}
rules:
  - apiGroups: [gpu.cozystack.io]
    resources: [gpuclaims, gpudevices]
    verbs: [create, get, list, watch, update, patch, delete, deletecollection]
