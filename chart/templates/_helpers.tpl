{{/* A cluster has one ledger and so one bursar: objects have fixed names, whatever the release is called. */}}

{{- define "bursar.selector" -}}
app.kubernetes.io/name: bursar
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "bursar.labels" -}}
{{ include "bursar.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* The metadata of an object, from (list $ NAME). */}}
{{- define "bursar.clusterMetadata" -}}
name: {{ index . 1 }}
labels:
  {{- include "bursar.labels" (index . 0) | nindent 2 }}
{{- end }}

{{- define "bursar.metadata" -}}
{{ include "bursar.clusterMetadata" . }}
namespace: {{ (index . 0).Release.Namespace | quote }}
{{- end }}

{{- define "bursar.policyConfigMap" -}}
{{ if .Values.policy.files }}bursar-policy-helm{{ else }}bursar-policy{{ end }}
{{- end }}

{{/* On a node's own network the kubelet has 10250, and 8080 is often taken. Reused values may lack webhookPort. */}}
{{- define "bursar.webhookPort" -}}
{{- $port := .Values.webhookPort | default 9443 | int -}}
{{ if and .Values.hostNetwork (eq $port 10250) }}9443{{ else }}{{ $port }}{{ end }}
{{- end }}

{{- define "bursar.metricsPort" -}}
{{ if .Values.hostNetwork }}{{ include "bursar.webhookPort" . | add1 }}{{ else }}8080{{ end }}
{{- end }}

{{- define "bursar.subject" -}}
- kind: ServiceAccount
  name: bursar
  namespace: {{ .Release.Namespace | quote }}
{{- end }}

{{- define "bursar.operatorUser" -}}
system:serviceaccount:{{ .Release.Namespace }}:bursar
{{- end }}

{{- define "bursar.flowSubject" -}}
- kind: ServiceAccount
  serviceAccount:
    name: bursar
    namespace: {{ .Release.Namespace | quote }}
{{- end }}

{{/* By API group, the kinds of policies/default/workloads.lua that run pods. */}}
{{- define "bursar.workloadResources" -}}
apps.nvidia.com: [nimservices]
batch.volcano.sh: [jobs]
jobset.x-k8s.io: [jobsets]
kubeflow.org: [jaxjobs, mpijobs, mxjobs, notebooks, paddlejobs, pytorchjobs, tfjobs, xgboostjobs]
leaderworkerset.x-k8s.io: [leaderworkersets]
ray.io: [rayclusters, rayjobs, rayservices]
serving.kserve.io: [inferenceservices, llminferenceservices]
sparkoperator.k8s.io: [sparkapplications]
trainer.kubeflow.org: [trainjobs]
{{- end }}
