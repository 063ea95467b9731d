apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  {{- include "bursar.crdMetadata" (list . "gpuusages.bursar.dev") | nindent 2 }}
spec:
  group: bursar.dev
  scope: Cluster
  names:
    kind: GPUUsage
    listKind: GPUUsageList
    plural: gpuusages
    singular: gpuusage
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: Tenant, type: string, jsonPath: .spec.namespace}
        - {name: Month, type: string, jsonPath: .spec.month}
        - {name: Metered until, type: string, jsonPath: .spec.meteredUntil}
      schema:
        openAPIV3Schema:
          description: >-
            A GPUUsage records how long one namespace had GPUs on nodes in one month. bursar writes it, and keeps it when
            the namespace goes. `bursar report` sums these records, and budgets of hours are judged by them.
          type: object
          required: [spec]
          x-kubernetes-validations:
            - rule: self.metadata.name == self.spec.month + '.' + self.spec.__namespace__
              message: the name must be spec.month, a dot and spec.namespace, as in 2027-03.vision
            - rule: "!has(self.spec.seconds) || self.spec.seconds.all(day, day.startsWith(self.spec.month))"
              message: each day of spec.seconds must be in spec.month
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              type: object
              required: [namespace, month]
              properties:
                namespace:
                  description: Whose use this is. It leaves out the tenants below.
                  type: string
                  maxLength: 63
                  pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?$'
                month:
                  description: Such as 2027-03.
                  type: string
                  maxLength: 7
                  pattern: '^[0-9]{4}-(0[1-9]|1[0-2])$'
                timeZone:
                  description: The zone that the days were counted in, when this was last written.
                  type: string
                parents:
                  description: >-
                    The tenants above the namespace when this was last written, the nearest first. Once the namespace is
                    gone, its hours count for them.
                  type: array
                  maxItems: 64
                  items: {type: string, maxLength: 253}
                meteredUntil:
                  description: The use up to this time is recorded here or in an earlier month, and is never added again.
                  type: string
                  format: date-time
                seconds:
                  description: >-
                    By day, such as 2027-03-08, and then by budget key: units times seconds. Two GPUs for an hour are "7200".
                  type: object
                  maxProperties: 31
                  additionalProperties:
                    type: object
                    additionalProperties:
                      type: string
                      pattern: '^[0-9]{1,16}(\.[0-9]{1,3})?$'
