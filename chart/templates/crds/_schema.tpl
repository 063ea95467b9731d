{{/* The CRDs are templates so that `helm upgrade` updates them, and are kept so that no uninstall or prune deletes a budget. */}}
{{- define "bursar.crdMetadata" -}}
{{ include "bursar.clusterMetadata" . }}
annotations:
  helm.sh/resource-policy: keep
  argocd.argoproj.io/sync-options: Prune=false,Delete=false
  kustomize.toolkit.fluxcd.io/prune: disabled
{{- end }}

{{/*
A number or a string, not negative. Kubernetes' usual int-or-string refuses an unquoted 1.5, and a schema cannot name two
types, so this one names none: each keyword binds the type that it is about, and no list or map meets the bounds on size.
*/}}
{{- define "bursar.numberOrString" -}}
x-kubernetes-preserve-unknown-fields: true
minimum: 0
maxLength: 64
not:
  enum: [true, false]
minItems: 1
maxItems: 0
minProperties: 1
maxProperties: 0
{{- end }}

{{- define "bursar.price" -}}
{{ include "bursar.numberOrString" . }}
maximum: 10000000
exclusiveMaximum: true
pattern: '^([0-9]{1,7}(\.[0-9]{0,9})?|\.[0-9]{1,9})$'
{{- end }}

{{- define "bursar.quantityPattern" -}}
'^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$'
{{- end }}

{{- define "bursar.period" -}}
period:
  description: By the calendar, in the operator's time zone. A week starts on Monday.
  type: string
  enum: [Day, Week, Month, Quarter, Year]
  default: Month
from:
  description: The first day, such as 2027-03-01. With until, it takes the place of the period, and other days have nothing.
  type: string
  maxLength: 64
until:
  description: The last day, which is included.
  type: string
  maxLength: 64
{{- end }}

{{/* A quantity or a percentage. Where no percentage is allowed, the webhook says so in words. */}}
{{- define "bursar.limitPattern" -}}
{{ include "bursar.quantityPattern" . | replace "([KMGTPE]i|" "(%|[KMGTPE]i|" }}
{{- end }}

{{- define "bursar.subdomainPattern" -}}
[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*
{{- end }}

{{- define "bursar.conditions" -}}
type: array
x-kubernetes-list-type: map
x-kubernetes-list-map-keys: [type]
items:
  type: object
  required: [type, status]
  properties:
    type:
      description: What the condition is about.
      type: string
    status:
      description: Whether it holds.
      type: string
      enum: ["True", "False", Unknown]
    reason:
      description: The cause, as one word for programs.
      type: string
    message:
      description: The cause, for people.
      type: string
    observedGeneration:
      description: The metadata.generation that was judged.
      type: integer
      format: int64
    lastTransitionTime:
      description: When the status last changed.
      type: string
      format: date-time
{{- end }}
