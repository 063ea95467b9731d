apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  {{- include "bursar.webhooksMetadata" . | nindent 2 }}
webhooks:
  # NICs and the like share their domains with GPUs. A request for those alone goes to a twin that fails open, so that a
  # limit on one holds and an outage still refuses none.
  {{- range $others := list false true }}
  - name: {{ if $others }}other-device-{{ end }}pods.bursar.dev
    {{- include "bursar.webhook" $ | nindent 4 }}
        path: /validate-pod
    failurePolicy: {{ ternary "Ignore" $.Values.failurePolicy $others }}
    sideEffects: NoneOnDryRun
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [pods]
        operations: [CREATE, UPDATE]
        scope: Namespaced
    matchConditions:
      {{- include "bursar.inBudgetedNamespace" $ | nindent 6 }}
      {{- if $others }}
      - name: asks-only-for-other-devices
        expression: >-
          ({{ include "bursar.specAsksForGPUs" (list $ "object.spec" "any") | indent 10 | trim }}) &&
          !({{ include "bursar.asksForGPUsOrWaitsForClaims" $ | indent 10 | trim }})
      {{- else }}
      - name: asks-for-gpus-or-waits-for-claims
        expression: >-
          {{- include "bursar.asksForGPUsOrWaitsForClaims" $ | nindent 10 }}
      {{- end }}
      # No other update can change a pod's charge, so an outage blocks no edit of another label or of a finalizer. The operator
      # has stored a hold before it releases a pod from the queue.
      - name: may-change-the-charge
        expression: >-
          oldObject == null ||
          (request.userInfo.username != '{{ include "bursar.operatorUser" $ }}' ||
          {{ include "bursar.gates" "oldObject" }}.exists(gate, gate.name == 'gpu.cozystack.io/claims')) && (
          object.metadata.?annotations[?'bursar.dev/room'] != oldObject.metadata.?annotations[?'bursar.dev/room'] ||
          object.metadata.?labels[?'bursar.dev/preemptible'] != oldObject.metadata.?labels[?'bursar.dev/preemptible'] ||
          ['gpu-fraction', 'gpu-memory', 'gpu-fraction-num-devices'].exists(key,
          object.metadata.?annotations[?key] != oldObject.metadata.?annotations[?key]) ||
          {{ include "bursar.gates" "object" }} != {{ include "bursar.gates" "oldObject" }} ||
          {{ include "bursar.owningVMIs" "object" }} !=
          {{ include "bursar.owningVMIs" "oldObject" }})
  {{- end }}

  # With a grace period of 0 a pod vanishes, and so does its charge, while its containers may run on.
  - name: forced-deletions.bursar.dev
    {{- include "bursar.webhook" . | nindent 4 }}
        path: /validate-pod
    failurePolicy: {{ .Values.failurePolicy }}
    sideEffects: NoneOnDryRun
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [pods]
        operations: [DELETE]
        scope: Namespaced
    matchConditions:
      {{- include "bursar.inBudgetedNamespace" . | nindent 6 }}
      # One expression, since the server evaluates every condition, and an ordinary deletion should ask no authorizer.
      - name: removes-a-gpu-pod-that-may-run-on
        expression: >-
          request.?options.?gracePeriodSeconds.orValue(1) == 0 && has(oldObject.spec.nodeName) &&
          !(oldObject.?status.?phase.orValue('') in ['Succeeded', 'Failed']) &&
          (has(oldObject.metadata.deletionTimestamp) ? oldObject.metadata.?deletionGracePeriodSeconds.orValue(0) != 0 :
          oldObject.spec.terminationGracePeriodSeconds != 0 &&
          {{- include "bursar.mayBeSlowToStop" "oldObject.spec" | nindent 10 }}) &&
          !{{ include "bursar.mayWriteStatus" (list "" "pods") }} && (
          {{- if .Values.dra.enabled }}
          has(oldObject.spec.resourceClaims) ||
          {{- end }}
          {{- include "bursar.asksForFraction" "oldObject" | nindent 10 }} ||
          {{- include "bursar.specAsksForGPUs" (list . "oldObject.spec" "accelerator") | nindent 10 }})

  # Fails open, since an eviction does not show its pod, which may well have no GPU.
  - name: forced-evictions.bursar.dev
    {{- include "bursar.webhook" . | nindent 4 }}
        path: /validate-pod
    failurePolicy: Ignore
    sideEffects: NoneOnDryRun
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [pods/eviction]
        operations: [CREATE]
        scope: Namespaced
    matchConditions:
      {{- include "bursar.inBudgetedNamespace" . | nindent 6 }}
      - name: has-no-grace-period
        expression: >-
          object.?deleteOptions.?gracePeriodSeconds.orValue(1) == 0 &&
          !{{ include "bursar.mayWriteStatus" (list "" "pods") }}

  - name: gpubudgets.bursar.dev
    {{- include "bursar.webhook" . | nindent 4 }}
        path: /validate-gpubudget
    failurePolicy: {{ .Values.failurePolicy }}
    sideEffects: None
    rules:
      - apiGroups: [bursar.dev]
        apiVersions: [v1alpha1]
        resources: [gpubudgets]
        operations: [CREATE, UPDATE]
        scope: Cluster
    matchConditions:
      - name: changes-the-spec
        expression: oldObject == null || object.spec != oldObject.spec
      - name: is-not-by-a-manager
        expression: >-
          {{ include "bursar.may" "'update'" }} || !{{ include "bursar.may" "'manage'" }}

  # Ignores the value failurePolicy: unchecked, a manager could write any budget.
  - name: managers.bursar.dev
    {{- include "bursar.webhook" . | nindent 4 }}
        path: /validate-manager
    failurePolicy: Fail
    sideEffects: NoneOnDryRun
    rules:
      - apiGroups: [bursar.dev]
        apiVersions: [v1alpha1]
        resources: [gpubudgets]
        operations: [CREATE, UPDATE, DELETE]
        scope: Cluster
    matchConditions:
      - name: may-not-update-budgets
        expression: >-
          !{{ include "bursar.may" "'update'" }}
      # A request that was authorized just before the role was taken away has neither right now.
      - name: is-or-was-a-manager
        expression: >-
          {{ include "bursar.may" "'manage'" }} || !authorizer.requestResource.check(
          request.operation == 'CREATE' ? 'create' : request.operation == 'UPDATE' ? 'patch' :
          request.?name.orValue('') == '' ? 'deletecollection' : 'delete').allowed()

  - name: gpuclasses.bursar.dev
    {{- include "bursar.webhook" . | nindent 4 }}
        path: /validate-gpuclass
    failurePolicy: Ignore
    sideEffects: None
    rules:
      - apiGroups: [gpu.cozystack.io]
        apiVersions: [v1alpha1]
        resources: [gpuclasses]
        operations: [CREATE, UPDATE]
        scope: Cluster
    matchConditions:
      - name: changes-the-spec
        expression: oldObject == null || object.spec != oldObject.spec

  # Fails open, so that a repair of the policy can always land.
  - name: policy.bursar.dev
    {{- include "bursar.webhook" . | nindent 4 }}
        path: /validate-policy
    failurePolicy: Ignore
    sideEffects: None
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [configmaps]
        operations: [CREATE, UPDATE]
        scope: Namespaced
    matchConditions:
      - name: is-the-policy
        expression: >-
          request.namespace == '{{ .Release.Namespace }}' &&
          object.metadata.name == '{{ include "bursar.policyConfigMap" . }}'

  - name: gpuclaims.bursar.dev
    {{- include "bursar.webhook" . | nindent 4 }}
        path: /gpu/validate-gpuclaim
    {{- include "bursar.claimWebhook" (list . "gpuclaims" "claim-protection") | nindent 4 }}

  - name: gpudevices.bursar.dev
    {{- include "bursar.webhook" . | nindent 4 }}
        path: /gpu/validate-gpudevice
    {{- include "bursar.claimWebhook" (list . "gpudevices" "device-protection") | nindent 4 }}
  {{- if .Values.dra.enabled }}

  # A claim's spec cannot change, so only its creation is priced. It has a twin, as the webhook on pods does.
  {{- range $others := list false true }}
  - name: {{ if $others }}other-device-{{ end }}resourceclaims.bursar.dev
    {{- include "bursar.webhook" $ | nindent 4 }}
        path: /validate-resourceclaim
    failurePolicy: {{ ternary "Ignore" $.Values.failurePolicy $others }}
    sideEffects: NoneOnDryRun
    rules:
      - apiGroups: [resource.k8s.io]
        apiVersions: [v1, v1beta2, v1beta1]
        resources: [resourceclaims]
        operations: [CREATE, UPDATE]
        scope: Namespaced
      - apiGroups: [resource.k8s.io]
        apiVersions: [v1, v1beta2, v1beta1]
        resources: [resourceclaims/status]
        operations: [UPDATE]
        scope: Namespaced
    matchConditions:
      {{- include "bursar.inBudgetedNamespace" $ | nindent 6 }}
      # One pod pays for a claim of the scheduler's, so it must not pass to another. Without its finalizer, a claim
      # could be deleted while its pods keep the devices.
      # One that waits with its pod is free until it is allocated.
      - name: is-new-or-may-escape-its-charge
        expression: >-
          oldObject == null ||
          object.metadata.?annotations[?'bursar.dev/waits-with'] != oldObject.metadata.?annotations[?'bursar.dev/waits-with'] ||
          object.metadata.?annotations[?'bursar.dev/waits-with'].hasValue() &&
          (object.?status.?allocation.hasValue() && !oldObject.?status.?allocation.hasValue() ||
          object.?status.?reservedFor.orValue([]).exists(consumer,
          !oldObject.?status.?reservedFor.orValue([]).exists(old, old.uid == consumer.uid))) ||
          object.?status.?allocation.hasValue() &&
          'resource.kubernetes.io/delete-protection' in oldObject.metadata.?finalizers.orValue([]) &&
          !('resource.kubernetes.io/delete-protection' in object.metadata.?finalizers.orValue([])) &&
          !{{ include "bursar.mayWriteStatus" (list "resource.k8s.io" "resourceclaims") }} ||
          object.spec.?devices.?requests.orValue([]).all(r, r.name.matches('^container-[0-9]+-request-[0-9]+$')) &&
          (object.metadata.?ownerReferences.orValue([]).exists(owner,
          !oldObject.metadata.?ownerReferences.orValue([]).exists(old, old.uid == owner.uid)) ||
          object.?status.?reservedFor.orValue([]).exists(consumer,
          !oldObject.?status.?reservedFor.orValue([]).exists(old, old.uid == consumer.uid) &&
          !object.metadata.?ownerReferences.orValue([]).exists(owner, owner.uid == consumer.uid)))
      - name: names-a-guarded-device-class
        expression: >-
          {{- if $others }}
          {{- include "bursar.namesGuardedClass" (list $ "any") | nindent 10 }} &&
          !({{ include "bursar.namesGuardedClass" (list $ "accelerator") | indent 10 | trim }})
          {{- else }}
          {{- include "bursar.namesGuardedClass" (list $ "accelerator") | nindent 10 }}
          {{- end }}
  {{- end }}
  {{- end }}

  # Fails open, since these pods may well have no GPU: a pod does not show which devices its claims are for. Each
  # webhook costs every pod's creation some time, so the two cases share one.
  - name: pod-claims.bursar.dev
    {{- include "bursar.webhook" . | nindent 4 }}
        path: /advise-pod-claims
    failurePolicy: Ignore
    sideEffects: None
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [pods]
        operations: [CREATE]
        scope: Namespaced
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [pods/ephemeralcontainers]
        operations: [UPDATE]
        scope: Namespaced
    matchConditions:
      {{- include "bursar.inBudgetedNamespace" . | nindent 6 }}
      - name: has-resource-claims-or-sets-visible-devices
        expression: >-
          {{- if .Values.dra.enabled }}
          has(object.spec.resourceClaims) ||
          {{- end }}
          {{ include "bursar.setsVisibleDevices" "containers" }} ||
          {{ include "bursar.setsVisibleDevices" "initContainers" }} ||
          {{ include "bursar.setsVisibleDevices" "ephemeralContainers" }}
  {{- if .Values.workloadAdvice.enabled }}

  # These only warn, so they fail open and give up soon.
  - name: workloads.bursar.dev
    {{- include "bursar.adviceWebhook" . | nindent 4 }}
    rules:
      - apiGroups: [apps]
        apiVersions: [v1]
        resources: [deployments, statefulsets]
        operations: [CREATE, UPDATE]
        scope: Namespaced
      - apiGroups: [batch]
        apiVersions: [v1]
        resources: [jobs, cronjobs]
        operations: [CREATE, UPDATE]
        scope: Namespaced
    matchConditions:
      {{- include "bursar.inBudgetedNamespace" . | nindent 6 }}
      - name: changes-the-spec
        expression: oldObject == null || object.spec != oldObject.spec
      - name: asks-for-gpus-or-claims
        expression: >-
          {{- include "bursar.templateAsksForGPUs" (list . "any") | nindent 10 }}

  # The kinds of the shipped workloads.lua. Only that can tell whether one asks for GPUs.
  - name: operators.bursar.dev
    {{- include "bursar.adviceWebhook" . | nindent 4 }}
    rules:
      {{- include "bursar.operatorRules" . | trim | nindent 6 }}
    matchConditions:
      {{- include "bursar.inBudgetedNamespace" . | nindent 6 }}
      - name: changes-the-spec
        expression: oldObject == null || object.?spec != oldObject.?spec

  # A Scale does not show the pods, so every increase comes here.
  - name: scales.bursar.dev
    {{- include "bursar.adviceWebhook" . | nindent 4 }}
    rules:
      - apiGroups: [apps]
        apiVersions: [v1]
        resources: [deployments/scale, statefulsets/scale]
        operations: [UPDATE]
        scope: Namespaced
    matchConditions:
      {{- include "bursar.inBudgetedNamespace" . | nindent 6 }}
      - name: adds-replicas
        expression: object.?spec.?replicas.orValue(0) > oldObject.?spec.?replicas.orValue(0)

  - name: virtualmachines.bursar.dev
    {{- include "bursar.adviceWebhook" . | nindent 4 }}
    rules:
      - apiGroups: [kubevirt.io]
        apiVersions: [v1]
        resources: [virtualmachines]
        operations: [CREATE, UPDATE]
        scope: Namespaced
    matchConditions:
      {{- include "bursar.inBudgetedNamespace" . | nindent 6 }}
      - name: changes-the-spec
        expression: oldObject == null || object.?spec != oldObject.?spec
      - name: asks-for-devices
        expression: >-
          {{- include "bursar.vmiAsksForDevices" (list . "object.?spec.?template") | nindent 10 }}
  {{- end }}
---
# These stay when claims are switched off, and ignore the value failurePolicy: no VM may boot without the GPUs it asked for.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  {{- include "bursar.webhooksMetadata" . | nindent 2 }}
webhooks:
  - name: virtualmachineinstances.bursar.dev
    {{- include "bursar.webhook" . | nindent 4 }}
        path: /gpu/mutate-vmi
    failurePolicy: Fail
    sideEffects: NoneOnDryRun
    reinvocationPolicy: IfNeeded
    rules:
      - apiGroups: [kubevirt.io]
        apiVersions: [v1]
        resources: [virtualmachineinstances]
        operations: [CREATE]
        scope: Namespaced
    objectSelector:
      matchLabels:
        gpu.cozystack.io/claim-reference: "true"

  - name: launchers.bursar.dev
    {{- include "bursar.webhook" . | nindent 4 }}
        path: /gpu/gate-virt-launcher
    failurePolicy: Fail
    {{- include "bursar.launcherWebhook" . | nindent 4 }}
    objectSelector:
      matchLabels:
        gpu.cozystack.io/claim-reference: "true"
        kubevirt.io: virt-launcher
      matchExpressions:
        - key: kubevirt.io/migrationJobUID
          operator: DoesNotExist

  # Nobody writes the annotation bursar.dev/user without bursar, nor changes what a workload that has it runs. Only
  # tenants that count users have such objects.
  - name: given-users.bursar.dev
    {{- include "bursar.webhook" . | nindent 4 }}
        path: /correct-user
    failurePolicy: {{ .Values.failurePolicy }}
    sideEffects: None
    reinvocationPolicy: IfNeeded
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [pods]
        operations: [CREATE, UPDATE]
        scope: Namespaced
      {{- if .Values.dra.enabled }}
      - apiGroups: [resource.k8s.io]
        apiVersions: [v1, v1beta2, v1beta1]
        resources: [resourceclaims]
        operations: [CREATE, UPDATE]
        scope: Namespaced
      {{- end }}
      {{- include "bursar.userRules" . | nindent 6 }}
      {{- include "bursar.operatorRules" . | trim | nindent 6 }}
    matchConditions:
      - name: writes-a-user-or-changes-a-users-workload
        expression: >-
          (oldObject == null ? {{ include "bursar.userOf" "object" }}.hasValue() :
          {{ include "bursar.userOf" "object" }} != {{ include "bursar.userOf" "oldObject" }} ||
          {{ include "bursar.userOf" "object" }}.hasValue() &&
          {{- include "bursar.changesWork" . | nindent 10 }}) &&
          {{- include "bursar.mayGetUser" . | nindent 10 }}

  # These two fail open, since they are called for every tenant. A workload that they miss has no person.
  - name: users.bursar.dev
    {{- include "bursar.webhook" . | replace "timeoutSeconds: 10" "timeoutSeconds: 5" | nindent 4 }}
        path: /name-user
    failurePolicy: Ignore
    sideEffects: None
    reinvocationPolicy: IfNeeded
    rules:
      {{- include "bursar.userRules" . | nindent 6 }}
    matchConditions:
      {{- include "bursar.needsUser" . | nindent 6 }}
      # A Deployment's controller copies the annotation, which brings its ReplicaSets to the webhook above.
      - name: is-not-made-by-a-deployment
        expression: >-
          !(request.kind.kind == 'ReplicaSet' && has(object.metadata.ownerReferences) &&
          (request.userInfo.username in ['system:kube-controller-manager', 'system:serviceaccount:kube-system:deployment-controller'] ||
          request.userInfo.?groups.orValue([]).exists(group, group in {{ toJson .Values.adminGroups }})))
      - name: may-have-gpus
        expression: >-
          request.kind.group == 'kubevirt.io' ?
          [request.kind.kind == 'VirtualMachine' ? object.?spec.?template.orValue({}) : object].exists(vmi,
          {{- include "bursar.vmiAsksForDevices" (list . "vmi") | nindent 10 }}) :
          request.kind.group == 'gpu.cozystack.io' ||
          {{- include "bursar.templateAsksForGPUs" (list . "accelerator") | nindent 10 }}

  # Only workloads.lua can tell whether one of its kinds has GPUs, so this gives up as soon as the advice on them does.
  - name: operator-users.bursar.dev
    {{- include "bursar.briefWebhook" . | nindent 4 }}
        path: /name-user
    failurePolicy: Ignore
    sideEffects: None
    rules:
      {{- include "bursar.operatorRules" . | trim | nindent 6 }}
    matchConditions:
      {{- include "bursar.needsUser" . | nindent 6 }}

  # These two fail open, since what misses its gate or its person is turned away later, and an unmarked claim is judged
  # at once.
  - name: queue.bursar.dev
    {{- include "bursar.webhook" . | nindent 4 }}
        path: /gate-pod
    failurePolicy: Ignore
    {{- include "bursar.launcherWebhook" . | nindent 4 }}
    matchConditions:
      - name: may-wait-for-a-budget
        expression: >-
          !(request.namespace in {{ list "kube-system" .Release.Namespace | uniq | toJson }}) && (
          {{- if .Values.dra.enabled }}
          has(object.spec.resourceClaims) ||
          {{- end }}
          {{- include "bursar.asksForGPUs" . | nindent 10 }} ||
          object.metadata.?annotations[?'bursar.dev/room'].hasValue())
  {{- if .Values.dra.enabled }}

  - name: queued-resourceclaims.bursar.dev
    {{- include "bursar.webhook" . | nindent 4 }}
        path: /mark-resourceclaim
    failurePolicy: Ignore
    sideEffects: None
    rules:
      - apiGroups: [resource.k8s.io]
        apiVersions: [v1, v1beta2, v1beta1]
        resources: [resourceclaims]
        operations: [CREATE]
        scope: Namespaced
    matchConditions:
      {{- include "bursar.inBudgetedNamespace" . | nindent 6 }}
      - name: names-a-guarded-device-class
        expression: >-
          {{- include "bursar.namesGuardedClass" (list . "accelerator") | nindent 10 }}
  {{- end }}

  # Fails open: a migration's target is not gated, and only gets its classes' tolerations and node selector here.
  - name: migration-targets.bursar.dev
    {{- include "bursar.webhook" . | nindent 4 }}
        path: /gpu/gate-virt-launcher
    failurePolicy: Ignore
    {{- include "bursar.launcherWebhook" . | nindent 4 }}
    objectSelector:
      matchLabels:
        gpu.cozystack.io/claim-reference: "true"
        kubevirt.io: virt-launcher
      matchExpressions:
        - key: kubevirt.io/migrationJobUID
          operator: Exists
