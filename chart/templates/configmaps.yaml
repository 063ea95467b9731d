apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "bursar.metadata" (list $ "bursar-settings") | nindent 2 }}
data:
  args: {{ include "bursar.args" . | fromYamlArray | toJson | quote }}
{{- with .Values.policy.files }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "bursar.metadata" (list $ (include "bursar.policyConfigMap" $)) | nindent 2 }}
data:
  {{- range $name, $source := . }}
  {{ $name | quote }}: {{ $source | quote }}
  {{- end }}
{{- end }}
{{- with .Values.clientCA }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "bursar.metadata" (list $ "bursar-client-ca") | nindent 2 }}
data:
  ca.crt: {{ . | quote }}
{{- end }}
