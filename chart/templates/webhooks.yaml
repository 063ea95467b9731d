apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  {{- include "bursar.clusterMetadata" (list . "bursar") | nindent 2 }}
  {{- if .Values.certificates.certManager.enabled }}
  annotations:
    cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/bursar
  {{- end }}
webhooks:
  - name: pods.bursar.dev
    {{- include "bursar.webhook" . | nindent 4 }}
        path: /validate-pod
    failurePolicy: {{ .Values.failurePolicy }}
    sideEffects: NoneOnDryRun
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [pods]
        operations: [CREATE, UPDATE]
        scope: Namespaced
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values:
            {{- range list "kube-system" .Release.Namespace | uniq }}
            - {{ . | quote }}
            {{- end }}
    matchConditions:
      - name: asks-for-gpus
        expression: >-
          {{- include "bursar.asksForGPUs" . | nindent 10 }}
      # No other update can change a pod's charge, so an outage blocks no edit of a label or a finalizer.
      - name: may-change-the-charge
        expression: >-
          oldObject == null ||
          {{ include "bursar.gates" "object" }} != {{ include "bursar.gates" "oldObject" }} ||
          {{ include "bursar.owningVMIs" "object" }} !=
          {{ include "bursar.owningVMIs" "oldObject" }}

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
    namespaceSelector:
      matchLabels:
        kubernetes.io/metadata.name: {{ .Release.Namespace | quote }}
    matchConditions:
      - name: is-the-policy
        expression: object.metadata.name == '{{ include "bursar.policyConfigMap" . }}'
