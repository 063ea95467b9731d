{{- define "bursar.seconds" -}}
{{- $start := toDate "2006" "2000" -}}
{{ sub (mustDateModify . $start | unixEpoch) (unixEpoch $start) }}
{{- end }}

{{/* From (list $ NAME PART): the part's labels are how Prometheus or Grafana selects the object. */}}
{{- define "bursar.monitoringMetadata" -}}
{{- $root := index . 0 }}
{{- $part := index . 2 -}}
name: {{ index . 1 }}
namespace: {{ $part.namespace | default $root.Release.Namespace | quote }}
labels:
  {{- merge (dict) ($part.labels | default dict) (include "bursar.labels" $root | fromYaml) | toYaml | nindent 2 }}
{{- end }}

{{- with .Values.monitoring.serviceMonitor }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "bursar.monitoringMetadata" (list $ "bursar" .) | nindent 2 }}
spec:
  namespaceSelector:
    matchNames: [{{ $.Release.Namespace | quote }}]
  selector:
    matchLabels:
      {{- include "bursar.selector" $ | nindent 6 }}
  endpoints:
    - port: metrics
      path: /metrics
      interval: {{ .interval }}
      authorization:
        credentials:
          name: bursar-metrics-reader
          key: token
{{- /* Prometheus' own token can do far more, and OpenShift refuses a ServiceMonitor that names its file. */}}
{{- $namespace := .namespace | default $.Release.Namespace }}
{{- $metadata := include "bursar.monitoringMetadata" (list $ "bursar-metrics-reader" (dict "namespace" $namespace)) }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- $metadata | nindent 2 }}
automountServiceAccountToken: false
---
apiVersion: v1
kind: Secret
metadata:
  {{- $metadata | nindent 2 }}
  annotations:
    kubernetes.io/service-account.name: bursar-metrics-reader
type: kubernetes.io/service-account-token
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "bursar.clusterMetadata" (list $ "bursar-metrics-reader") | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: bursar-metrics-reader
subjects:
  - kind: ServiceAccount
    name: bursar-metrics-reader
    namespace: {{ $namespace | quote }}
{{- end }}
{{- end }}

{{- with .Values.monitoring.rules }}
{{- if .enabled }}
{{- /* A certificate is renewed with a third of its lifetime left. */}}
{{- $certificate := div (include "bursar.seconds" $.Values.certificates.lifetime) 6 | toString }}
{{- $usage := mul (include "bursar.seconds" $.Values.usage.interval) 3 | toString }}
{{- $file := $.Files.Get "monitoring/alerts.yaml" | replace "CERTIFICATE_SECONDS" $certificate | replace "USAGE_SECONDS" $usage }}
{{- $rules := list }}
{{- $unknown := .disabled | default list }}
{{- range ($file | fromYaml).rules }}
{{- if not (has .alert $unknown) }}
{{- $rules = append $rules . }}
{{- end }}
{{- $unknown = without $unknown .alert }}
{{- end }}
{{- if $unknown }}
{{- fail (printf "monitoring.rules.disabled: there is no alert %s" (join ", " $unknown)) }}
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "bursar.monitoringMetadata" (list $ "bursar" .) | nindent 2 }}
spec:
  groups:
    - name: bursar
      rules:
        {{- toYaml $rules | nindent 8 }}
{{- end }}
{{- end }}

{{- with .Values.monitoring.dashboard }}
{{- if .enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "bursar.monitoringMetadata" (list $ "bursar-dashboard" .) | nindent 2 }}
  {{- with .annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
data:
  bursar.json: |
    {{- $.Files.Get "monitoring/dashboard.json" | trim | nindent 4 }}
{{- end }}
{{- end }}
