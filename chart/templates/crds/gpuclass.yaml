{{- $subdomain := include "bursar.subdomainPattern" . -}}
{{- $fixed := "cannot change; a different offer needs its own GPUClass" -}}
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  {{- include "bursar.crdMetadata" (list . "gpuclasses.gpu.cozystack.io") | nindent 2 }}
spec:
  group: gpu.cozystack.io
  scope: Cluster
  names:
    kind: GPUClass
    listKind: GPUClassList
    plural: gpuclasses
    singular: gpuclass
    categories: [bursar]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Mode, type: string, jsonPath: .spec.mode}
        - {name: Model, type: string, jsonPath: .spec.model}
        - {name: Profile, type: string, jsonPath: .spec.profile}
        - {name: Free, type: integer, jsonPath: .status.free}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: >-
            A GPUClass names one kind of GPU on offer: a resource on a set of nodes. Budgets limit it by that name, and count
            it in total by its weight.
          type: object
          required: [spec]
          x-kubernetes-validations:
            - rule: self.metadata.name.matches('^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$')
              message: the name of a GPUClass must be a DNS label, because it becomes part of a budget key
            - rule: self.metadata.name != 'total'
              message: a GPUClass cannot be named total, which is the budget key for all classes together
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              description: What is offered, and where.
              type: object
              required: [source]
              x-kubernetes-validations:
                - rule: "!has(self.profile) || self.mode == 'vgpu'"
                  message: profile needs mode vgpu
                  fieldPath: .profile
                {{- range list "vendor" "model" "mode" "profile" "source" }}
                - rule: "has(self.{{ . }}) ? has(oldSelf.{{ . }}) && self.{{ . }} == oldSelf.{{ . }} : !has(oldSelf.{{ . }})"
                  message: {{ . }} {{ $fixed }}
                  fieldPath: .{{ . }}
                {{- end }}
                # By value, since a Go client writes 81920Mi back as 80Gi. A class that has none may be given one.
                # Kubernetes 1.30 takes `==` on quantities for unboundedly costly, and would refuse the whole CRD.
                - rule: >-
                    !has(oldSelf.memory) ||
                    has(self.memory) && quantity(string(self.memory)).compareTo(quantity(string(oldSelf.memory))) == 0
                  message: memory {{ $fixed }}
                  fieldPath: .memory
              properties:
                displayName:
                  description: A name for people.
                  type: string
                  maxLength: 256
                vendor:
                  description: Who makes the GPU. Descriptive only. Immutable.
                  type: string
                  minLength: 1
                  maxLength: 63
                model:
                  description: The GPU's model. Descriptive only. Immutable.
                  type: string
                  minLength: 1
                  maxLength: 63
                mode:
                  description: Whether a unit is a whole GPU (passthrough) or a virtual one (vgpu). Immutable.
                  type: string
                  maxLength: 11
                  enum: [passthrough, vgpu]
                  default: passthrough
                profile:
                  description: The vGPU profile. Only with mode vgpu. Immutable.
                  type: string
                  minLength: 1
                  maxLength: 63
                memory:
                  description: >-
                    The memory of one unit, such as 80Gi. It prices pods that share a GPU by memory. Immutable once set.
                  x-kubernetes-int-or-string: true
                  maxLength: 64
                  pattern: {{ include "bursar.quantityPattern" . }}
                  x-kubernetes-validations:
                    - rule: isQuantity(string(self)) && quantity(string(self)).isGreaterThan(quantity('0'))
                      message: memory must be a positive quantity
                maxCount:
                  description: >-
                    The most units that one claim or one virtual machine takes. Unset means 1 for vgpu and no limit for
                    passthrough.
                  type: integer
                  format: int32
                  minimum: 1
                  maximum: 2147483647
                weight:
                  description: What one unit adds to the budget key total, in whole thousandths, such as 1, 0.125 or 250m.
                  default: 1
                  {{- include "bursar.numberOrString" . | nindent 18 }}
                  maximum: 1000000000
                  pattern: '^\+?(([0-9]{1,9}(\.[0-9]{0,3}0*)?|\.[0-9]{1,3}0*)(k|Ki|M|Mi|[eE]\+?[0-6])?|[0-9]{1,12}(\.0*)?(m|[eE]-[1-3]))$'
                  # The server divides in floating point and forgives only a quotient a little above a whole number, so
                  # 1.001 needs the second factor. For an integer it cuts the factor to an integer, hence the third.
                  anyOf:
                    - multipleOf: 0.001
                    - multipleOf: 0.000999999999999
                    - multipleOf: 1
                currency:
                  description: What the prices are in, such as EUR. All classes that name one must name the same.
                  type: string
                  minLength: 1
                  maxLength: 32
                prices:
                  description: >-
                    What one unit costs for an hour. Each price holds from its day until the next one's. A day that has begun
                    keeps its price, so a new one starts tomorrow or later. A day that has no price yet can be given one.
                  type: array
                  maxItems: 256
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [from]
                  items:
                    type: object
                    required: [from, perHour]
                    properties:
                      from:
                        description: The first day, such as 2027-03-01, in the operator's time zone.
                        type: string
                        format: date
                      perHour:
                        description: An amount such as 2.50, with up to nine places.
                        {{- include "bursar.price" . | nindent 24 }}
                      preemptiblePerHour:
                        description: The lower price for preemptible pods. When unset, they pay perHour.
                        {{- include "bursar.price" . | nindent 24 }}
                onCordon:
                  description: Whether an idle claim leaves a cordoned node (Move) or remains on it (Stay).
                  type: string
                  enum: [Move, Stay]
                  default: Move
                directRequests:
                  description: Whether the class may be used without a claim (Allow) or not (Forbid).
                  type: string
                  enum: [Allow, Forbid]
                  default: Allow
                nodeSelector:
                  description: >-
                    The labels that a node of this class has, each with exactly this value. Empty selects every node. Classes
                    may share a resource name if some label is in both selectors with different values.
                  type: object
                  additionalProperties: {type: string}
                tolerations:
                  description: The taints that do not keep a node's units from counting as free, as in a pod.
                  type: array
                  maxItems: 32
                  x-kubernetes-list-type: atomic
                  items:
                    type: object
                    x-kubernetes-validations:
                      - rule: has(self.key) && self.key != '' || has(self.operator) && self.operator == 'Exists'
                        message: a toleration with an empty key needs operator Exists
                      - rule: "!has(self.operator) || self.operator != 'Exists' || !has(self.value) || self.value == ''"
                        message: a toleration with operator Exists takes no value
                      - rule: "!has(self.tolerationSeconds) || has(self.effect) && self.effect == 'NoExecute'"
                        message: tolerationSeconds needs effect NoExecute
                    properties:
                      key:
                        description: The taint's key. Empty matches every key.
                        type: string
                        maxLength: 317
                      operator:
                        description: Equal, which unset also means, compares the value. Exists matches any value.
                        type: string
                        enum: ["", Equal, Exists]
                      value:
                        description: The taint's value.
                        type: string
                        maxLength: 63
                      effect:
                        description: The taint's effect. Empty matches every effect.
                        type: string
                        enum: ["", NoSchedule, PreferNoSchedule, NoExecute]
                      tolerationSeconds:
                        description: How long a NoExecute taint is tolerated.
                        type: integer
                        format: int64
                source:
                  description: Where the units come from. It has exactly one member. Immutable.
                  type: object
                  x-kubernetes-validations:
                    - rule: has(self.devicePlugin) != has(self.dra)
                      message: source needs exactly one of devicePlugin and dra
                  properties:
                    devicePlugin:
                      description: Units of an extended resource that nodes advertise.
                      type: object
                      required: [resourceName]
                      properties:
                        resourceName:
                          description: The resource's name, such as nvidia.com/gpu.
                          type: string
                          maxLength: 317
                          pattern: '^{{ $subdomain }}/[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'
                          x-kubernetes-validations:
                            - rule: self.indexOf('/') <= 253
                              message: the part before the slash has at most 253 characters
                    dra:
                      description: Devices of a DeviceClass of dynamic resource allocation.
                      type: object
                      required: [deviceClassName]
                      properties:
                        deviceClassName:
                          description: The DeviceClass's name.
                          type: string
                          maxLength: 253
                          pattern: '^{{ $subdomain }}$'
            status:
              description: What is free. It names no node, tenant or pod, so everyone may read it.
              type: object
              properties:
                free:
                  description: The free units on all eligible nodes. Absent means unknown, not 0.
                  type: integer
                  format: int64
                  minimum: 0
                maxFreePerNode:
                  description: The most free units on any one eligible node. Absent means unknown, not 0.
                  type: integer
                  format: int64
                  minimum: 0
                conditions:
                  description: >-
                    ResourceNameConflict: an earlier class may select the same units, so this one is out of service.
                    LostCapacity: a node of the class has been not Ready, or short of units, for a while.
                    ResourceNameNotPermitted: KubeVirt does not permit the resource.
                  {{- include "bursar.conditions" . | nindent 18 }}
