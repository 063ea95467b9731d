{{/* What every webhook has. The caller adds the path; the replicas, or cert-manager, add the caBundle. */}}
{{- define "bursar.webhook" -}}
admissionReviewVersions:
  - v1
timeoutSeconds: 10
clientConfig:
  service:
    name: bursar
    namespace: {{ .Release.Namespace | quote }}
    port: {{ .Values.service.port }}
{{- end }}

{{/*
CEL: does the pod ask for a guarded resource? Every pod's creation pays for this, so a name is tested with one pattern,
which the server compiles once. The values' schema leaves the dot as the only special character in a prefix.
*/}}
{{- define "bursar.asksForGPUs" -}}
{{- $guarded := printf "name.matches('^(%s)')" (join "|" .Values.resourcePrefixes | replace "." "[.]") -}}
{{- range list "containers" "initContainers" -}}
has(object.spec.{{ . }}) && object.spec.{{ . }}.exists(c, has(c.resources) && (
has(c.resources.requests) && c.resources.requests.exists(name, {{ $guarded }}) ||
has(c.resources.limits) && c.resources.limits.exists(name, {{ $guarded }}))) ||
{{ end -}}
has(object.spec.overhead) && object.spec.overhead.exists(name, {{ $guarded }})
{{- end }}

{{/* CEL: the scheduling gates, and the owning VirtualMachineInstances, of "object" or "oldObject". */}}
{{- define "bursar.gates" -}}
{{ . }}.spec.?schedulingGates.orValue([])
{{- end }}

{{- define "bursar.owningVMIs" -}}
{{ . }}.metadata.?ownerReferences.orValue([]).filter(owner, owner.kind == 'VirtualMachineInstance')
{{- end }}
