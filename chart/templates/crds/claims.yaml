{{- /* GPUDevice is GPUClaim's older name: the two kinds have one schema. */ -}}
{{- range $kind := list "GPUClaim" "GPUDevice" }}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  {{- include "bursar.crdMetadata" (list $ (printf "%ss.gpu.cozystack.io" (lower $kind))) | nindent 2 }}
spec:
  group: gpu.cozystack.io
  scope: Namespaced
  names:
    kind: {{ $kind }}
    listKind: {{ $kind }}List
    plural: {{ lower $kind }}s
    singular: {{ lower $kind }}
    categories: [bursar]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      {{- /* An older API server drops the field, which a GitOps tool would take for drift. */}}
      {{- if semverCompare ">=1.31.0-0" $.Capabilities.KubeVersion.Version }}
      selectableFields:
        - jsonPath: .status.nodeName
      {{- end }}
      additionalPrinterColumns:
        - {name: Class, type: string, jsonPath: .spec.className}
        - {name: Count, type: integer, jsonPath: .spec.count}
        - {name: Phase, type: string, jsonPath: .status.phase}
        - {name: Node, type: string, jsonPath: .status.nodeName}
        - {name: VMI, type: string, jsonPath: .status.attachedTo.vmi}
        - {name: Waiting, type: string, jsonPath: '.status.conditions[?(@.type=="Waiting")].reason'}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: >-
            A {{ $kind }} holds units of a GPUClass on one node, and draws on its namespace's budgets whether or not a
            virtual machine uses them. GPUDevice is the older name of GPUClaim; the two share their names in a namespace.
          type: object
          required: [spec]
          x-kubernetes-validations:
            - rule: >-
                !has(oldSelf.status) || !has(oldSelf.status.phase) || oldSelf.status.phase != 'Lost' ||
                has(self.status) && has(self.status.phase) && self.status.phase != 'Pending'
              message: a Lost {{ $kind }} never returns to Pending
              fieldPath: .status.phase
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              description: What is requested. Immutable.
              type: object
              required: [className, count]
              x-kubernetes-validations:
                - rule: self == oldSelf
                  message: the spec of a {{ $kind }} cannot change; delete it and order again
              properties:
                className:
                  description: The name of a GPUClass.
                  type: string
                  maxLength: 63
                  pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?$'
                count:
                  description: How many units. They are all on one node.
                  type: integer
                  format: int32
                  minimum: 1
                  maximum: 2147483647
            status:
              description: Where the units are and who uses them. Only the operator writes it.
              type: object
              properties:
                phase:
                  description: >-
                    Pending, which absent also means: never placed, and not charged. Bound: placed. Attached: placed, and a
                    VirtualMachineInstance has it. Lost: it had to leave its node, and is still charged.
                  type: string
                  enum: [Pending, Bound, Attached, Lost]
                nodeName:
                  description: The node where it was last placed. It is kept while Lost.
                  type: string
                  maxLength: 253
                boundAt:
                  description: When it was last placed.
                  type: string
                  format: date-time
                attachedTo:
                  description: The VirtualMachineInstance that has the claim. No other can use it meanwhile.
                  type: object
                  required: [vmi]
                  properties:
                    vmi:
                      description: Its name, in this namespace.
                      type: string
                      minLength: 1
                      maxLength: 253
                    uid:
                      description: Its uid, once the operator has seen it stored.
                      type: string
                    since:
                      description: When the attachment was written. One that gets no uid soon after is cleared.
                      type: string
                      format: date-time
                rejectedNodes:
                  description: Nodes on which the scheduler refused the virtual machine's pod. They are avoided for a while.
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [nodeName]
                  items:
                    type: object
                    required: [nodeName]
                    properties:
                      nodeName:
                        description: The node.
                        type: string
                        maxLength: 253
                      reason:
                        description: What the scheduler said.
                        type: string
                      until:
                        description: When the node is tried again at the latest.
                        type: string
                        format: date-time
                conditions:
                  description: Waiting is there, and True, only while the claim waits. Its reason says for what.
                  maxItems: 1
                  x-kubernetes-validations:
                    - rule: self.all(condition, condition.type == 'Waiting')
                      message: the only condition of a {{ $kind }} is Waiting
                  {{- include "bursar.conditions" $ | nindent 18 }}
{{- end }}
