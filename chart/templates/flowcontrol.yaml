{{- /*
A request that waits for a webhook keeps its seat in the API server. By default bursar would share a priority level with
every other service account, and so queue behind the very requests that wait for it. These levels lend no seats.
The ledger and the Lease have one apart, since a list of all pods takes many seats for a long time.
Events are in neither: nothing waits for them.
*/ -}}
{{- range list "bursar-ledger" "bursar" }}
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
        - kind: ServiceAccount
          serviceAccount:
            name: bursar
            namespace: {{ .Release.Namespace | quote }}
      resourceRules:
        - apiGroups: [bursar.dev]
          resources: [gpuledgers]
          verbs: ["*"]
          clusterScope: true
        - apiGroups: [coordination.k8s.io]
          resources: [leases]
          verbs: ["*"]
          namespaces: [{{ .Release.Namespace | quote }}]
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
        - kind: ServiceAccount
          serviceAccount:
            name: bursar
            namespace: {{ .Release.Namespace | quote }}
      resourceRules:
        - apiGroups: ["*"]
          resources: ["*"]
          verbs: [get, list, watch, update, patch]
          clusterScope: true
          namespaces: ["*"]
        - apiGroups: [""]
          resources: [configmaps, secrets]
          verbs: [create]
          namespaces: [{{ .Release.Namespace | quote }}]
