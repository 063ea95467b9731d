{{- define "bursar.count" -}}
type: integer
format: int32
minimum: 0
{{- end }}

{{- define "bursar.deviceCounts" -}}
{{- range $name, $description := dict
  "totalDevices" "Every device. The allocated, unavailable and available ones add up to this."
  "allocatedDevices" "Devices that a ResourceClaim holds, wholly or in part. Admin access holds nothing."
  "unavailableDevices" "Devices that are not allocated and that a taint blocks."
  "availableDevices" "Devices that are neither allocated nor blocked. An available partition may still not fit."
  "orphanedDevices" "Devices that a ResourceClaim holds but no ResourceSlice lists. They are not in the total." }}
{{ $name }}:
  description: {{ $description }}
  {{- include "bursar.count" $ | nindent 2 }}
{{- end }}
{{- end }}

{{- $subdomain := include "bursar.subdomainPattern" . -}}
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  {{- include "bursar.crdMetadata" (list . "resourcepoolstatusrequests.bursar.dev") | nindent 2 }}
spec:
  group: bursar.dev
  scope: Cluster
  names:
    kind: ResourcePoolStatusRequest
    listKind: ResourcePoolStatusRequestList
    plural: resourcepoolstatusrequests
    singular: resourcepoolstatusrequest
    categories: [bursar]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Driver, type: string, jsonPath: .spec.driver}
        - {name: Total, type: integer, jsonPath: .status.totals.totalDevices}
        - {name: Available, type: integer, jsonPath: .status.totals.availableDevices}
        - {name: Allocated, type: integer, jsonPath: .status.totals.allocatedDevices}
        - {name: Unavailable, type: integer, jsonPath: .status.totals.unavailableDevices}
        - {name: Pools, type: integer, jsonPath: .status.poolCount}
        - {name: Status, type: string, jsonPath: ".status.conditions[0].type"}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Orphaned, type: integer, jsonPath: .status.totals.orphanedDevices, priority: 1}
        - {name: Message, type: string, jsonPath: ".status.conditions[0].message", priority: 1}
      schema:
        openAPIV3Schema:
          description: >-
            A ResourcePoolStatusRequest asks how many devices of a DRA driver are free. The operator answers once, in the
            status, and deletes the request an hour later. For newer numbers, create another.
          type: object
          required: [spec]
          x-kubernetes-validations:
            - rule: has(self.status) || !has(oldSelf.status)
              message: the status of a ResourcePoolStatusRequest cannot be removed; create another request
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              description: Which pools are wanted. Immutable.
              type: object
              required: [driver]
              x-kubernetes-validations:
                - rule: self == oldSelf
                  message: the spec of a ResourcePoolStatusRequest cannot change; create another request
              properties:
                driver:
                  description: The name of the DRA driver, such as gpu.nvidia.com. Case matters.
                  type: string
                  maxLength: 253
                  pattern: '^{{ replace "a-z" "a-zA-Z" $subdomain }}$'
                poolName:
                  description: Only the pool of this name. Unset means all the driver's pools.
                  type: string
                  maxLength: 253
                  pattern: '^{{ $subdomain }}(/{{ $subdomain }})*$'
                limit:
                  description: The most pools to list. The totals and poolCount also cover those left out.
                  type: integer
                  format: int32
                  minimum: 1
                  maximum: 1000
                  default: 100
                defaultPartitionTypeAttribute:
                  description: >-
                    The device attribute, as domain/name, whose value is a partition's type, such as
                    gpu.nvidia.com/profile. It applies to pools whose slices declare none. Unset means that such pools
                    get no partitionSummary.
                  type: string
                  maxLength: 96
                  allOf:
                    - pattern: '^{{ replace "a-z" "a-zA-Z" $subdomain }}/[A-Za-z_][A-Za-z0-9_]{0,31}$'
                    - pattern: '^[^/]{1,63}/'
            status:
              description: The answer. The operator writes it once, and then it cannot change.
              type: object
              required: [poolCount]
              x-kubernetes-validations:
                - rule: self == oldSelf
                  message: the status of a ResourcePoolStatusRequest is written once; create another request
              properties:
                poolCount:
                  description: How many pools match. If fewer are listed, the limit or the bound on size cut the list.
                  {{- include "bursar.count" . | nindent 18 }}
                totals:
                  description: Sums over all complete pools that match, listed or not.
                  type: object
                  properties:
                    {{- include "bursar.deviceCounts" . | trim | nindent 20 }}
                conditions:
                  description: Complete, or Failed if the devices could not be read. The message says more.
                  maxItems: 10
                  {{- include "bursar.conditions" . | nindent 18 }}
                pools:
                  description: The pools, by name. One that still lacks slices has no counts.
                  type: array
                  maxItems: 1000
                  x-kubernetes-list-type: atomic
                  items:
                    type: object
                    required: [driver, poolName, generation]
                    properties:
                      driver:
                        description: The driver that publishes the pool.
                        type: string
                      poolName:
                        description: The pool's name.
                        type: string
                      generation:
                        description: The pool's highest generation. Slices of a lower one are ignored.
                        type: integer
                        format: int64
                      nodeName:
                        description: The node, if all the pool's slices name the same one.
                        type: string
                      resourceSliceCount:
                        description: How many slices were seen.
                        {{- include "bursar.count" . | nindent 24 }}
                      {{- include "bursar.deviceCounts" . | trim | nindent 22 }}
                      validationError:
                        description: Why the counts or a summary are missing. Programs may rely on the word before the colon.
                        type: string
                        maxLength: 256
                      warnings:
                        description: Oddities that remove no number. Programs may rely on the word before each colon.
                        type: array
                        maxItems: 16
                        x-kubernetes-list-type: atomic
                        items: {type: string, maxLength: 256}
                      partitionSummary:
                        description: >-
                          The devices that consume shared counters, by type. The types compete for the same counters, so
                          their numbers are alternatives and do not add up.
                        type: array
                        maxItems: 32
                        x-kubernetes-list-type: atomic
                        items:
                          type: object
                          required: [attribute, type, total, allocatable]
                          properties:
                            attribute:
                              description: The full name of the attribute that gives the type.
                              type: string
                            type:
                              description: That attribute's value.
                              type: string
                            total:
                              description: The partitions of this type, in any state.
                              {{- include "bursar.count" . | nindent 30 }}
                            allocatable:
                              description: How many more of them the scheduler could allocate, one after another.
                              {{- include "bursar.count" . | nindent 30 }}
                      shareableSummary:
                        description: The devices that allow multiple allocations. Absent if the pool has none.
                        type: object
                        required: [fullyAvailableDevices, partiallyAvailableDevices]
                        properties:
                          fullyAvailableDevices:
                            description: Those that are neither allocated nor blocked, and that no allocated partition rules out.
                            {{- include "bursar.count" . | nindent 28 }}
                          partiallyAvailableDevices:
                            description: Those that are allocated, are not blocked, and have room for another share.
                            {{- include "bursar.count" . | nindent 28 }}
                          capacity:
                            description: Each capacity that they publish, by name.
                            type: array
                            maxItems: 32
                            x-kubernetes-list-type: atomic
                            items:
                              type: object
                              required: [name, total, consumed, available]
                              properties:
                                name:
                                  description: The capacity's name, as the driver writes it.
                                  type: string
                                {{- range $name, $description := dict
                                  "total" "The sum over these devices, in any state."
                                  "consumed" "What their allocations take."
                                  "available" "The total less what is consumed, and at least 0." }}
                                {{ $name }}:
                                  description: {{ $description }}
                                  x-kubernetes-int-or-string: true
                                  pattern: {{ include "bursar.quantityPattern" $ }}
                                {{- end }}
