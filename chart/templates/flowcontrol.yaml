{{- /*
A request that waits for a webhook keeps its seat in the API server. By default bursar would share a priority level with
every other service account, and so queue behind the very requests that wait for it. These levels lend no seats.
What a review waits for has levels apart, since a list of all pods takes many seats for a long time, and the release of a
launcher itself waits for a review. Events are in none: nothing waits for them.
*/ -}}
{{- range list "bursar-ledger" "bursar-claims" "bursar" }}
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: PriorityLevelConfiguration
metadata:
  {{- include "bursar.clusterMetadata" (list $ .) | nindent 2 }}
spec:
  type: Limited
  limited:
    nominalConcurrencyShares: 10
    lendablePercent: 0
    limitResponse:
      type: Queue
      queuing:
        queues: 1
        handSize: 1
        queueLengthLimit: 200
{{- end }}
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  {{- include "bursar.clusterMetadata" (list . "bursar-ledger") | nindent 2 }}
spec:
  matchingPrecedence: 600
  priorityLevelConfiguration:
    name: bursar-ledger
  rules:
    - subjects:
        {{- include "bursar.flowSubject" . | nindent 8 }}
      resourceRules:
        - apiGroups: [bursar.dev]
          resources: [gpuledgers]
          verbs: ["*"]
          clusterScope: true
          {{- /* Left out, it is stored as null, and each server-side apply then counts as an edit. */}}
          namespaces: ["*"]
        - apiGroups: [coordination.k8s.io]
          resources: [leases]
          verbs: ["*"]
          namespaces: [{{ .Release.Namespace | quote }}]
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  {{- include "bursar.clusterMetadata" (list . "bursar-claims") | nindent 2 }}
spec:
  matchingPrecedence: 605
  priorityLevelConfiguration:
    name: bursar-claims
  rules:
    - subjects:
        {{- include "bursar.flowSubject" . | nindent 8 }}
      resourceRules:
        - apiGroups: [gpu.cozystack.io]
          resources: [gpuclaims, gpuclaims/status, gpudevices, gpudevices/status]
          verbs: [get, update]
          namespaces: ["*"]
        - apiGroups: [kubevirt.io]
          resources: [virtualmachineinstances]
          verbs: [get]
          namespaces: ["*"]
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  {{- include "bursar.clusterMetadata" (list . "bursar") | nindent 2 }}
spec:
  matchingPrecedence: 610
  priorityLevelConfiguration:
    name: bursar
  rules:
    - subjects:
        {{- include "bursar.flowSubject" . | nindent 8 }}
      resourceRules:
        - apiGroups: ["*"]
          resources: ["*"]
          verbs: [get, list, watch, update, patch, delete]
          clusterScope: true
          namespaces: ["*"]
        - apiGroups: ["", gpu.cozystack.io]
          resources: [pods/eviction, gpuclaims]
          verbs: [create]
          namespaces: ["*"]
        - apiGroups: [""]
          resources: [configmaps, secrets]
          verbs: [create]
          namespaces: [{{ .Release.Namespace | quote }}]
