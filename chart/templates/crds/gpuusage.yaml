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
        - {name: User, type: string, jsonPath: .spec.user}
      schema:
        openAPIV3Schema:
          description: >-
            A GPUUsage records how long one namespace had GPUs on nodes in one month. bursar writes it, and keeps it when
            the namespace goes. `bursar report` sums these records, and budgets of hours are judged by them.
          type: object
          required: [spec]
          x-kubernetes-validations:
            - rule: has(self.spec.user) || self.metadata.name == self.spec.month + '.' + self.spec.__namespace__
              message: the name must be spec.month, a dot and spec.namespace, as in 2027-03.vision
            - rule: "!has(self.spec.user) || self.metadata.name.startsWith(self.spec.month + '.' + self.spec.__namespace__ + '.')"
              message: the name must be spec.month, spec.namespace and a hash of spec.user, with dots between them
            - rule: "!has(self.spec.seconds) || self.spec.seconds.all(day, day.startsWith(self.spec.month))"
              message: each day of spec.seconds must be in spec.month
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              type: object
              required: [namespace, month]
              # Each rule lets pass what was stored before it came, so that bursar can still add to such a record.
              x-kubernetes-validations:
                - rule: >-
                    !has(self.meteredUntil) || self.meteredUntil <= timestamp(self.month + '-01T00:00:00Z') + duration('768h')
                    || (oldSelf.hasValue() && has(oldSelf.value().meteredUntil) && oldSelf.value().meteredUntil == self.meteredUntil)
                  optionalOldSelf: true
                  fieldPath: .meteredUntil
                  message: must not be after the end of spec.month
                - rule: >-
                    !has(oldSelf.meteredUntil) || (has(self.meteredUntil) && self.meteredUntil >= oldSelf.meteredUntil)
                    || oldSelf.meteredUntil > timestamp(self.month + '-01T00:00:00Z') + duration('768h')
                    || (has(self.seconds) && (!has(oldSelf.seconds) || self.seconds != oldSelf.seconds))
                  fieldPath: .meteredUntil
                  message: must not be removed or put back, which would count hours twice
              properties:
                namespace:
                  description: Whose use this is. It leaves out the tenants below.
                  type: string
                  maxLength: 63
                  pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?$'
                user:
                  description: >-
                    If set, this is only that person's part of the namespace's use. The namespace's own record has it too. The
                    name then ends in a dot and the first 24 hex digits of this text's SHA-256.
                  type: string
                  minLength: 1
                  maxLength: 128
                  x-kubernetes-validations:
                    - {rule: self == oldSelf, message: cannot change}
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
                    The tenants above the namespace, the nearest first, for which the use since the last of `moves` counts.
                  type: array
                  maxItems: 64
                  items: {type: string, maxLength: 253, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                moves:
                  description: Each time that the namespace got other ancestors in this month, the earliest first.
                  type: array
                  maxItems: 256
                  items:
                    type: object
                    required: [day, formerParents]
                    properties:
                      day:
                        description: The day of the first use after the move.
                        type: string
                        format: date
                      formerParents:
                        description: The tenants for which the use before the move counts, the nearest first.
                        type: array
                        maxItems: 64
                        items: {type: string, maxLength: 253, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                      secondsBefore:
                        description: How much of that day's `seconds` came before the move, by budget key.
                        type: object
                        additionalProperties:
                          type: string
                          pattern: '^[0-9]{1,16}(\.[0-9]{1,3})?$'
                      preemptibleSecondsBefore:
                        description: The part of `secondsBefore` that preemptible pods used.
                        type: object
                        additionalProperties:
                          type: string
                          pattern: '^[0-9]{1,16}(\.[0-9]{1,3})?$'
                meteredUntil:
                  description: The use up to this time is recorded here or in an earlier month, and is never added again.
                  type: string
                  format: date-time
                seconds:
                  description: >-
                    By day, such as 2027-03-08, and then by budget key: units times seconds. Two GPUs for an hour are "7200".
                  type: object
                  maxProperties: 62 # Beside the month's days, as many unreadable ones as an older record can have.
                  x-kubernetes-validations:
                    - rule: >-
                        self.all(day, (oldSelf.hasValue() && day in oldSelf.value())
                        || (day.matches('^[0-9]{4}-[0-9]{2}-[0-9]{2}$') && timestamp(day + 'T00:00:00Z').getDate() > 0))
                      optionalOldSelf: true
                      message: each day must be a date, as in 2027-03-08
                    - rule: >-
                        self.all(day, self[day].all(key,
                        key.matches('^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$|^[a-z0-9]([-.a-z0-9]*[a-z0-9])?/[A-Za-z0-9]([-._A-Za-z0-9]*[A-Za-z0-9])?$')
                        || (oldSelf.hasValue() && day in oldSelf.value() && key in oldSelf.value()[day])))
                      optionalOldSelf: true
                      message: each key must be a GPUClass's name, total, or a resource name such as nvidia.com/gpu
                  additionalProperties:
                    type: object
                    maxProperties: 2048
                    additionalProperties:
                      type: string
                      pattern: '^[0-9]{1,16}(\.[0-9]{1,3})?$'
                preemptibleSeconds:
                  description: The part of `seconds` that preemptible pods used, by day and then by budget key.
                  type: object
                  maxProperties: 62
                  additionalProperties:
                    type: object
                    maxProperties: 2048
                    additionalProperties:
                      type: string
                      pattern: '^[0-9]{1,16}(\.[0-9]{1,3})?$'
