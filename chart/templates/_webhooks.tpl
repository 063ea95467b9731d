{{- define "bursar.webhooksMetadata" -}}
{{ include "bursar.clusterMetadata" (list . "bursar") }}
annotations:
  # AKS would exempt every namespace that has one of its labels, which a tenant may be able to set.
  admissions.enforcer/disabled: "true"
{{- if .Values.certificates.certManager.enabled }}
  cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/bursar
{{- end }}
{{- end }}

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
CEL: does the pod ask for a guarded accelerator? Every pod's creation pays for this, so a name is tested with one pattern,
which the server compiles once. The values' schema leaves the dot as the only special character in a prefix.
*/}}
{{- define "bursar.asksForGPUs" -}}
{{ include "bursar.specAsksForGPUs" (list . "object.spec" "accelerator") }} ||
{{ include "bursar.asksForFraction" "object" }}
{{- end }}

{{/* CEL: does this pod, or template, ask KAI's scheduler for part of a GPU? */}}
{{- define "bursar.asksForFraction" -}}
has({{ . }}.metadata) && has({{ . }}.metadata.annotations) &&
('gpu-fraction' in {{ . }}.metadata.annotations || 'gpu-memory' in {{ . }}.metadata.annotations)
{{- end }}

{{/* CEL: is this a pod for pods.bursar.dev? Our gates and what a release records are guarded on any pod. */}}
{{- define "bursar.asksForGPUsOrWaitsForClaims" -}}
{{ include "bursar.asksForGPUs" . }} ||
object.metadata.?annotations[?'bursar.dev/room'].hasValue() ||
oldObject != null && (
oldObject.metadata.?annotations[?'bursar.dev/room'].hasValue() ||
{{ include "bursar.asksForFraction" "oldObject" }} ||
{{ include "bursar.gates" "oldObject" }}.exists(gate, gate.name in ['gpu.cozystack.io/claims', 'bursar.dev/budget']))
{{- end }}

{{/*
CEL: may a container of this list pick its own GPUs? bursar knows which of these variables do that. The server's time for
a loop grows with the square of its turns, so a list with more than 4,000 of them is left for bursar to search.
*/}}
{{- define "bursar.setsVisibleDevices" -}}
has(object.spec.{{ . }}) && object.spec.{{ . }}.exists(c, has(c.env) && (size(c.env) * size(object.spec.{{ . }}) > 4000 || c.env.exists(e, e.name.endsWith('_VISIBLE_DEVICES'))))
{{- end }}

{{/* The names of NICs and the like, unless they match bursar.saysGPU. It is name_is_of_other_device of core/model/accelerator.c. */}}
{{- define "bursar.otherDevice" -}}
{{- $stems := "audio|compute-domain|dra.net|hostdev|imex|infiniband|ipoib|mlnx|mlx|monitoring|netdev|nvswitch|rdma|roce|sriov" -}}
{{- $words := "efa|eth|ib|ibp|ibs|net|network|nic|nics|priority|rail|sev|vnic" -}}
(?i)(^|[^a-z])({{ $stems | replace "." "[.]" }})|(^|/)({{ $words }})([^a-z]|$)
{{- end }}

{{- define "bursar.saysGPU" -}}
(?i)gpu[^/]*$
{{- end }}

{{/*
CEL, from (list PREFIXES_OR_SUFFIXES FORMAT): is a guarded `name` an accelerator's? A prefix or suffix that itself names
another device is taken at its word. FORMAT anchors the pattern of those.
*/}}
{{- define "bursar.isAccelerator" -}}
{{- $other := include "bursar.otherDevice" . -}}
{{- $gpu := include "bursar.saysGPU" . -}}
{{- $named := list -}}
{{- range index . 0 }}{{ if and (regexMatch $other .) (not (regexMatch $gpu .)) }}{{ $named = append $named . }}{{ end }}{{ end -}}
(name.matches('{{ $gpu }}') || !name.matches('{{ $other }}')
{{- if $named }} || name.matches('{{ printf (index . 1) (join "|" $named | replace "." "[.]") }}'){{ end }})
{{- end }}

{{- define "bursar.guardedResource" -}}
{{- $prefixes := .Values.resourcePrefixes -}}
{{- if .Values.dra.enabled }}{{ $prefixes = append $prefixes "deviceclass.resource.kubernetes.io/" }}{{ end -}}
matches('^({{ join "|" $prefixes | replace "." "[.]" }})')
{{- end }}

{{/*
The same for any pod spec, from (list $ PATH WHICH), where WHICH is "accelerator" or "any" guarded device. The server limits
the cost of an expression, and counts a match by the pattern's length. Every prefix has a slash, so cpu and memory are spared
the pattern.
*/}}
{{- define "bursar.specAsksForGPUs" -}}
{{- $guarded := printf "name.contains('/') && name.%s" (include "bursar.guardedResource" (index . 0)) -}}
{{- if eq (index . 2) "accelerator" -}}
{{- $guarded = printf "%s && %s" $guarded (include "bursar.isAccelerator" (list (index . 0).Values.resourcePrefixes "^(%s)")) -}}
{{- end -}}
{{- $spec := index . 1 -}}
{{- range list "containers" "initContainers" -}}
has({{ $spec }}.{{ . }}) && {{ $spec }}.{{ . }}.exists(c, has(c.resources) && (
has(c.resources.requests) && c.resources.requests.exists(name, {{ $guarded }}) ||
has(c.resources.limits) && c.resources.limits.exists(name, {{ $guarded }}))) ||
{{ end -}}
has({{ $spec }}.overhead) && {{ $spec }}.overhead.exists(name, {{ $guarded }})
{{- end }}

{{/* CEL: true of every pod spec for which pod_is_slow_to_stop is, in core/codec/pod.c. */}}
{{- define "bursar.mayBeSlowToStop" -}}
[{{ . }}.containers + {{ . }}.?initContainers.orValue([]).filter(c, has(c.restartPolicy))].exists(all,
{{ . }}.terminationGracePeriodSeconds > 60 / size(all) || all.exists(c, c.?lifecycle.?postStart.hasValue() ||
c.?livenessProbe.?terminationGracePeriodSeconds.hasValue() || c.?startupProbe.?terminationGracePeriodSeconds.hasValue()))
{{- end }}

{{/*
CEL, from (list GROUP RESOURCE): may the requester write the object's status, and so declare that it has no devices any more?
Some controllers have only one of the verbs.
*/}}
{{- define "bursar.mayWriteStatus" -}}
['patch', 'update'].exists(verb, authorizer.group('{{ index . 0 }}').resource('{{ index . 1 }}').subresource('status').namespace(request.namespace).check(verb).allowed())
{{- end }}

{{/* CEL: may the requester do this verb to the object? The server allows two of these in an expression. */}}
{{- define "bursar.may" -}}
authorizer.requestResource.check({{ . }}).allowed()
{{- end }}

{{/* As bursar.webhook, for one that gets workloads without GPUs. */}}
{{- define "bursar.briefWebhook" -}}
{{ include "bursar.webhook" . | replace "timeoutSeconds: 10" "timeoutSeconds: 2" }}
{{- end }}

{{/* What the webhooks that advise on workloads share. */}}
{{- define "bursar.adviceWebhook" -}}
{{ include "bursar.briefWebhook" . }}
    path: /advise-workload
failurePolicy: Ignore
sideEffects: None
{{- end }}

{{/*
CEL, from (list $ WHICH) as above: does the ResourceClaim name a guarded DeviceClass? A request has the name under `exactly`,
in v1beta1 on itself, or in each entry of `firstAvailable`. A claim with no requests has null there.
*/}}
{{- define "bursar.namesGuardedClass" -}}
{{- $suffixes := (index . 0).Values.dra.deviceClassSuffixes -}}
object.?spec.?devices.?requests.orValue(null) != null && object.spec.devices.requests.exists(r,
([r.?exactly.?deviceClassName.orValue(''), r.?deviceClassName.orValue('')] +
r.?firstAvailable.orValue([]).map(alternative, alternative.?deviceClassName.orValue(''))).exists(name,
name.matches('({{ join "|" $suffixes | replace "." "[.]" }})$')
{{- if eq (index . 1) "accelerator" }} && {{ include "bursar.isAccelerator" (list $suffixes "(%s)$") }}{{ end }}))
{{- end }}

{{/*
A match condition. No webhook has a namespaceSelector: a provider that adds a term to one becomes the owner of all of it,
and a server-side apply that sets it then fails with a conflict.
*/}}
{{- define "bursar.inBudgetedNamespace" -}}
- name: is-in-a-budgeted-namespace
  expression: >-
    !(request.namespace in {{ list "kube-system" .Release.Namespace | uniq | toJson }})
{{- end }}

{{/* CEL: the scheduling gates, and the owning VirtualMachineInstances, of "object" or "oldObject". */}}
{{- define "bursar.gates" -}}
{{ . }}.spec.?schedulingGates.orValue([])
{{- end }}

{{- define "bursar.owningVMIs" -}}
{{ . }}.metadata.?ownerReferences.orValue([]).filter(owner, owner.kind == 'VirtualMachineInstance')
{{- end }}

{{/* What the webhooks on the two kinds of claim share, from (list $ RESOURCE FINALIZER). */}}
{{- define "bursar.claimWebhook" -}}
{{- $root := index . 0 -}}
{{- $finalizer := printf "'gpu.cozystack.io/%s'" (index . 2) -}}
failurePolicy: Fail
sideEffects: None
rules:
  - apiGroups: [gpu.cozystack.io]
    apiVersions: [v1alpha1]
    resources: [{{ index . 1 }}]
    operations: [CREATE, UPDATE]
    scope: Namespaced
  - apiGroups: [gpu.cozystack.io]
    apiVersions: [v1alpha1]
    resources: [{{ index . 1 }}/status]
    operations: [UPDATE]
    scope: Namespaced
matchConditions:
  - name: is-not-the-operator
    expression: request.userInfo.username != '{{ include "bursar.operatorUser" $root }}'
  # So that an admin can repair a claim while no replica answers.
  - name: is-not-an-edit-by-an-admin
    expression: >-
      oldObject == null ||
      !request.userInfo.?groups.orValue([]).exists(group, group in {{ toJson $root.Values.adminGroups }})
  - name: creates-or-changes-what-is-guarded
    expression: >-
      oldObject == null || request.?subResource.orValue('') == 'status' ||
      {{- range list "template-claim" "template-device" }}
      object.metadata.?labels[?'gpu.cozystack.io/{{ . }}'] != oldObject.metadata.?labels[?'gpu.cozystack.io/{{ . }}'] ||
      {{- end }}
      ({{ $finalizer }} in object.metadata.?finalizers.orValue([])) !=
      ({{ $finalizer }} in oldObject.metadata.?finalizers.orValue([]))
{{- end }}

{{/* What the webhooks that gate pods share. */}}
{{- define "bursar.launcherWebhook" -}}
sideEffects: None
reinvocationPolicy: IfNeeded
rules:
  - apiGroups: [""]
    apiVersions: [v1]
    resources: [pods]
    operations: [CREATE]
    scope: Namespaced
{{- end }}

{{/* CEL, from (list $ WHICH) as above: do the pods of one of Kubernetes' own workloads ask for devices or claims? */}}
{{- define "bursar.templateAsksForGPUs" -}}
[has(object.spec.jobTemplate) ? object.spec.jobTemplate.spec : object.spec].map(s, has(s.template), s.template).exists(pod,
{{- if (index . 0).Values.dra.enabled }}
has(pod.spec.resourceClaims) ||
{{- end }}
{{ include "bursar.asksForFraction" "pod" }} ||
{{ include "bursar.specAsksForGPUs" (list (index . 0) "pod.spec" (index . 1)) }})
{{- end }}

{{/* CEL, from (list $ PATH): does this VirtualMachineInstance, or template of one, ask for devices? */}}
{{- define "bursar.vmiAsksForDevices" -}}
{{- $vmi := index . 1 -}}
{{ $vmi }}.?metadata.?labels[?'gpu.cozystack.io/claim-reference'].hasValue() ||
{{ $vmi }}.?spec.?resourceClaims.hasValue() ||
['gpus', 'hostDevices'].exists(list, {{ $vmi }}.?spec.?domain.?devices[?list].hasValue()) ||
['requests', 'limits'].exists(list, {{ $vmi }}.?spec.?domain.?resources[?list].orValue({}).exists(name,
name.{{ include "bursar.guardedResource" (index . 0) }}))
{{- end }}

{{/* The kinds of the shipped workloads.lua. */}}
{{- define "bursar.operatorRules" -}}
{{- range $group, $resources := include "bursar.workloadResources" . | fromYaml }}
- apiGroups: [{{ $group }}]
  apiVersions: ["*"]
  resources: {{ toJson $resources }}
  operations: [CREATE, UPDATE]
  scope: Namespaced
{{- end }}
{{- end }}

{{/* The other kinds that have a person, but for pods and ResourceClaims. bursar reads an owner's person only from both. */}}
{{- define "bursar.userRules" -}}
{{- $groups := dict "" (list "replicationcontrollers") -}}
{{- $_ := set $groups "apps" (list "daemonsets" "deployments" "replicasets" "statefulsets") -}}
{{- $_ = set $groups "batch" (list "cronjobs" "jobs") -}}
{{- $_ = set $groups "kubevirt.io" (list "virtualmachineinstances" "virtualmachines") -}}
- apiGroups: [gpu.cozystack.io]
  apiVersions: [v1alpha1]
  resources: [gpuclaims, gpudevices]
  operations: [CREATE, UPDATE]
  scope: Namespaced
{{- range $group, $resources := $groups }}
- apiGroups: [{{ quote $group }}]
  apiVersions: ["*"]
  resources: {{ toJson $resources }}
  operations: [CREATE, UPDATE]
  scope: Namespaced
{{- end }}
{{- end }}

{{/* CEL: the person of "object" or "oldObject", as an optional. */}}
{{- define "bursar.userOf" -}}
{{ . }}.metadata.?annotations[?'bursar.dev/user']
{{- end }}

{{/* CEL: is this in a budgeted namespace, and not by the operator, which writes the person of its claims itself? */}}
{{- define "bursar.mayGetUser" -}}
!(request.namespace in {{ list "kube-system" .Release.Namespace | uniq | toJson }}) &&
request.userInfo.username != '{{ include "bursar.operatorUser" . }}'
{{- end }}

{{/* A match condition. */}}
{{- define "bursar.needsUser" -}}
- name: is-new-or-changes-its-pods
  expression: >-
    (oldObject == null || !{{ include "bursar.userOf" "oldObject" }}.hasValue() &&
    {{- include "bursar.changesWork" . | nindent 4 }}) &&
    {{- include "bursar.mayGetUser" . | nindent 4 }}
{{- end }}

{{/* CEL: may an update change what a workload runs? Scaling one of Kubernetes' own does not, so that works in an outage. */}}
{{- define "bursar.changesWork" -}}
!(request.kind.kind in ['Pod', 'ResourceClaim', 'GPUClaim', 'GPUDevice', 'VirtualMachineInstance']) &&
(request.kind.group in ['', 'apps', 'batch', 'kubevirt.io'] ?
['template', 'jobTemplate'].exists(field, object.?spec[?field] != oldObject.?spec[?field]) : object.?spec != oldObject.?spec)
{{- end }}
