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
