apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  {{- include "bursar.crdMetadata" (list . "gpubudgets.bursar.dev") | nindent 2 }}
spec:
  group: bursar.dev
  scope: Cluster
  names:
    kind: GPUBudget
    listKind: GPUBudgetList
    plural: gpubudgets
    singular: gpubudget
    categories: [bursar]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Parent, type: string, jsonPath: .status.parent}
        - {name: Enforcement, type: string, jsonPath: .status.enforcement}
        - {name: Used, type: string, jsonPath: .status.summary}
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Over, type: string, jsonPath: '.status.conditions[?(@.type=="OverBudget")].status'}
        - {name: Misconfigured, type: string, priority: 1, jsonPath: '.status.conditions[?(@.type=="Misconfigured")].status'}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: >-
            A GPUBudget limits the tenant of its name: the namespace of that name, if there is one, together with every
            tenant below it. A request must fit the limits of its own tenant and of every ancestor.
          type: object
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              description: The tenant's place in the tree, and its limits before the Lua policy has seen them.
              type: object
              default: {}
              properties:
                parent:
                  description: >-
                    The tenant above this one: a namespace or another GPUBudget. When unset, the shipped policy takes the
                    namespace's label bursar.dev/parent.
                  type: string
                  maxLength: 253
                  pattern: '^{{ include "bursar.subdomainPattern" . }}$'
                enforcement:
                  description: >-
                    What happens to a request that does not fit. Deny refuses it, Warn admits it with a warning, and Audit
                    admits it and only records that.
                  type: string
                  enum: [Deny, Warn, Audit]
                  default: Deny
                whenFull:
                  description: >-
                    What happens to a new pod that does not fit. Refuse refuses it. With Wait it is admitted, and waits at a
                    scheduling gate for its turn. When unset, the nearest budget above that says decides, and else Refuse.
                  type: string
                  enum: [Refuse, Wait]
                limits:
                  description: >-
                    The most that the tenant's whole subtree may use, as quantities such as 8, 1.5 or 500m. A key is the
                    name of a GPUClass; total, for all classes by weight; a resource name such as nvidia.com/gpu; or
                    NAME.deviceclass.resource.k8s.io/devices. A limit of 0 forbids, and a missing key does not limit.
                    A percentage, such as "50%", is that share of what the eligible nodes have now.
                    Lowering a limit below use does not by itself evict anything.
                  type: object
                  maxProperties: 256
                  additionalProperties:
                    # Or the server would drop a key with no value in silence. Kept, it is refused by the webhook.
                    nullable: true
                    {{- include "bursar.numberOrString" . | nindent 20 }}
                    pattern: {{ include "bursar.limitPattern" . }}
                guaranteed:
                  description: >-
                    What the tenant's subtree can always have, in the same form as limits. A limit above must have the same
                    key. If the tenant waits, preemptible pods of others may borrow what it leaves idle, and are evicted when
                    it wants that back.
                  type: object
                  maxProperties: 256
                  additionalProperties:
                    nullable: true
                    {{- include "bursar.numberOrString" . | nindent 20 }}
                    pattern: {{ include "bursar.limitPattern" . }}
                preemptible:
                  description: >-
                    Whether pods that have no label bursar.dev/preemptible may borrow idle guarantees, and be evicted. It also
                    applies to pods that already run. When unset, the nearest budget above that says decides, and else false.
                  type: boolean
                managers:
                  description: >-
                    Who may create, edit and delete the budgets below this one, if they also have the ClusterRole
                    bursar-budget-manager.
                  type: array
                  maxItems: 64
                  items:
                    type: object
                    required: [kind, name]
                    properties:
                      kind: {description: 'A ServiceAccount is the User system:serviceaccount:NAMESPACE:NAME.', type: string, enum: [User, Group]}
                      name: {description: As in a RoleBinding., type: string, minLength: 1, maxLength: 1024}
                grants:
                  description: Extra limits or hours that start and lapse by themselves. The limits above this tenant still hold.
                  type: array
                  maxItems: 32
                  items:
                    type: object
                    required: [until]
                    properties:
                      from:
                        description: >-
                          When it starts, such as 2027-03-08, 2027-03-08 09:00 or 2027-03-08T09:00:00Z. Without an offset, it is
                          in the operator's time zone. When unset, at once.
                        type: string
                        maxLength: 64
                      until:
                        description: When it lapses, written in the same way. A day with no time is included.
                        type: string
                        maxLength: 64
                      reason:
                        description: What it is for.
                        type: string
                        maxLength: 256
                      limits:
                        description: What is added to the tenant's limits, by key.
                        type: object
                        maxProperties: 16
                        additionalProperties:
                          nullable: true
                          {{- include "bursar.numberOrString" . | nindent 26 }}
                          pattern: {{ include "bursar.quantityPattern" . }}
                      hours:
                        description: What is added to the limits of the tenant's hours, by key.
                        type: object
                        maxProperties: 16
                        additionalProperties:
                          nullable: true
                          {{- include "bursar.numberOrString" . | nindent 26 }}
                          pattern: {{ include "bursar.quantityPattern" . }}
                perUser:
                  description: >-
                    Limits for each person in the tenant's whole subtree, beside the tenant's own. Even when it is empty,
                    bursar records whose each GPU pod is, meters each person's hours, and keeps the queue fair between people.
                  type: object
                  properties:
                    limits:
                      description: The most that one person may use, by the same keys as spec.limits.
                      type: object
                      maxProperties: 256
                      additionalProperties:
                        nullable: true
                        {{- include "bursar.numberOrString" . | nindent 24 }}
                        pattern: {{ include "bursar.quantityPattern" . }}
                    hours:
                      description: The most hours that one person may use in each period, as in spec.hours.
                      type: object
                      required: [limits]
                      properties:
                        {{- include "bursar.period" . | nindent 24 }}
                        enforcement:
                          description: When unset, that of the other limits.
                          type: string
                          enum: [Deny, Warn, Audit]
                        limits:
                          description: Hours, by the same keys as spec.limits.
                          type: object
                          maxProperties: 256
                          additionalProperties:
                            nullable: true
                            {{- include "bursar.numberOrString" . | nindent 28 }}
                            pattern: {{ include "bursar.quantityPattern" . }}
                maxRuntime:
                  description: >-
                    How long a GPU pod of the tenant's subtree may run, such as 48h or 1h30m. The lowest on the path becomes
                    the pod's activeDeadlineSeconds, unless it has a shorter one. Waiting does not count, and VMs have no limit.
                  type: string
                  maxLength: 64
                hours:
                  description: >-
                    The most units times hours that the tenant's whole subtree may have on nodes in each period. New work
                    is warned from 80% and refused once they are spent.
                  type: object
                  required: [limits]
                  properties:
                    {{- include "bursar.period" . | nindent 20 }}
                    enforcement:
                      description: When unset, that of the other limits.
                      type: string
                      enum: [Deny, Warn, Audit]
                    whenSpent:
                      description: >-
                        What happens to the pods that run when the hours are spent. With Finish, the default, they run on.
                        With Evict they are evicted, after an Event at 80% and one ten minutes ahead.
                      type: string
                      enum: [Finish, Evict]
                    limits:
                      description: Hours, by the same keys as spec.limits.
                      type: object
                      maxProperties: 256
                      additionalProperties:
                        nullable: true
                        {{- include "bursar.numberOrString" . | nindent 24 }}
                        pattern: {{ include "bursar.limitPattern" . }}
                spend:
                  description: >-
                    The most that the tenant's whole subtree may cost in each period, at the prices of the GPUClasses. New work
                    that is not free is warned from 80% and refused once the money is spent. Nothing is evicted.
                  type: object
                  required: [limits]
                  properties:
                    {{- include "bursar.period" . | nindent 20 }}
                    enforcement:
                      description: When unset, that of the other limits.
                      type: string
                      enum: [Deny, Warn, Audit]
                    limits:
                      description: Money. A key is total, for all classes, or the name of a GPUClass.
                      type: object
                      maxProperties: 256
                      additionalProperties:
                        nullable: true
                        {{- include "bursar.numberOrString" . | nindent 24 }}
                        pattern: {{ include "bursar.quantityPattern" . }}
            status:
              description: What bursar enforces and counts. It is a report, and no decision reads it.
              type: object
              properties:
                observedGeneration:
                  description: The metadata.generation that this status describes.
                  type: integer
                  format: int64
                parent:
                  description: The tenant that this one counts under, from spec.parent, a label or the Lua policy.
                  type: string
                enforcement:
                  description: The mode in force, after the Lua policy and the chart's enforcement.
                  type: string
                limits:
                  description: The limits in force, after the Lua policy.
                  type: object
                  additionalProperties: {type: string}
                guaranteed:
                  description: The guarantees in force, after the Lua policy. Absent if there is none.
                  type: object
                  additionalProperties: {type: string}
                used:
                  description: What the tenant's subtree uses of each limit and guarantee.
                  type: object
                  additionalProperties: {type: string}
                waiting:
                  description: What the pods that wait in the tenant's subtree ask of each limit. Absent if none waits.
                  type: object
                  additionalProperties: {type: string}
                borrowed:
                  description: The preemptible use of the tenant's subtree beyond its guarantee. Absent if there is none.
                  type: object
                  additionalProperties: {type: string}
                hours:
                  description: The budget of hours in force, after the Lua policy, and its use as of the last minute.
                  type: object
                  properties:
                    period: {description: 'Day, Week, Month, Quarter, Year or Dates.', type: string}
                    enforcement: {description: The mode in force for the hours., type: string}
                    from: {description: When the present period began., type: string, format: date-time}
                    until: {description: When it ends., type: string, format: date-time}
                    limits: {description: Hours by key., type: object, additionalProperties: {type: string}}
                    used: {description: Hours by key., type: object, additionalProperties: {type: string}}
                    whenSpent: {description: 'Evict, or absent.', type: string}
                maxRuntime:
                  description: The time limit that the tenant's pods get, from this budget or one above. Absent if there is none.
                  type: string
                grants:
                  description: One for each of spec.grants. The limits in this status include those that are Active.
                  type: array
                  items:
                    type: object
                    properties:
                      phase: {description: 'Pending, Active or Lapsed.', type: string}
                      from: {description: When it starts., type: string, format: date-time}
                      until: {description: When it lapses., type: string, format: date-time}
                      reason: {description: What it is for., type: string}
                      limits: {description: Extra units by key., type: object, additionalProperties: {type: string}}
                      hours: {description: Extra hours by key., type: object, additionalProperties: {type: string}}
                spend:
                  description: The limit on money in force, after the Lua policy, and its use as of the last minute.
                  type: object
                  properties:
                    period: {description: 'Day, Week, Month, Quarter, Year or Dates.', type: string}
                    enforcement: {description: The mode in force for the money., type: string}
                    from: {description: When the present period began., type: string, format: date-time}
                    until: {description: When it ends., type: string, format: date-time}
                    limits: {description: Money by key., type: object, additionalProperties: {type: string}}
                    used: {description: Money by key., type: object, additionalProperties: {type: string}}
                summary:
                  description: Use and limits in one line, such as "h100 5/8, total 7/12".
                  type: string
                conditions:
                  description: >-
                    Ready: the limits are in force. OverBudget: use is above a limit, or hours or money are spent. Misconfigured: a key or the parent
                    names nothing, or the policy fails for this tenant.
                  {{- include "bursar.conditions" . | nindent 18 }}
