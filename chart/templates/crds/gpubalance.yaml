{{- define "bursar.balanceKey" -}}
key: {type: string, description: "A GPUClass's name, a resource name or total."}
{{- end }}
{{- define "bursar.balanceApproximate" -}}
approximate: {type: boolean, description: "These figures are as of status.updated, and may have changed since."}
{{- end }}
{{- define "bursar.balanceLimits" -}}
type: array
items:
  type: object
  properties:
    {{- include "bursar.balanceKey" . | nindent 4 }}
    tenant: {type: string, description: "Whose limit it is: this namespace's, or an ancestor's."}
    period: {type: string, description: "The period that it is for. A limit on what is used at a time has none."}
    until: {type: string, description: "When the period ends, if any of the limit is used."}
    dates: {type: string, description: "The first and last day of the period Dates."}
    limit: {type: string, description: "The limit in force."}
    granted: {type: string, description: "The part of the limit that grants add now."}
    grants: {type: string, description: "The namespace's own grants, present and to come, in words."}
    used: {type: string, description: "What that tenant and all below it use."}
    enforcement: {type: string, description: "Deny, Warn or Audit."}
    {{- include "bursar.balanceApproximate" . | nindent 4 }}
{{- end }}
{{- /* It has no status subresource, so that one write makes a whole balance. Nobody but bursar writes any part of it. */ -}}
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  {{- include "bursar.crdMetadata" (list . "gpubalances.bursar.dev") | nindent 2 }}
spec:
  group: bursar.dev
  scope: Namespaced
  names:
    kind: GPUBalance
    listKind: GPUBalanceList
    plural: gpubalances
    singular: gpubalance
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: Used, type: string, jsonPath: .status.summary.used}
        - {name: Left, type: string, jsonPath: .status.summary.left}
        - {name: Per user, type: string, jsonPath: .status.summary.perUser}
        - {name: Hours left, type: string, jsonPath: .status.summary.hoursLeft}
        - {name: Money left, type: string, jsonPath: .status.summary.moneyLeft}
        - {name: Waiting, type: string, jsonPath: .status.summary.waiting}
        - {name: Updated, type: date, jsonPath: .status.updated}
        - {name: Note, type: string, jsonPath: .status.note}
      schema:
        openAPIV3Schema:
          description: >-
            The GPUBalance named gpus tells the members of a namespace what they use and what their budgets leave them.
            bursar writes it and never decides by it, so an edit changes nothing and is overwritten.
          type: object
          x-kubernetes-validations:
            - rule: self.metadata.name == 'gpus'
              message: the name must be gpus
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            status:
              description: The balance. Amounts are decimal numbers in strings.
              type: object
              properties:
                updated: {type: string, format: date-time, description: "When bursar last wrote this."}
                note: {type: string, description: "Set in a cluster with very many namespaces, where any part may have changed since."}
                timeZone: {type: string, description: "The zone that days are counted in."}
                problem: {type: string, description: "Why the limits are missing. New GPU work is then refused."}
                parents:
                  description: The tenants above the namespace, the nearest first.
                  type: array
                  items: {type: string}
                summary:
                  description: The columns of kubectl get, for people.
                  type: object
                  additionalProperties: {type: string}
                use:
                  description: What the namespace and the tenants below it use, wait for and are guaranteed.
                  type: array
                  items:
                    type: object
                    properties:
                      {{- include "bursar.balanceKey" . | nindent 22 }}
                      used: {type: string, description: "What is charged."}
                      own: {type: string, description: "The part that is in this namespace."}
                      onNodes: {type: string, description: "The part that is on nodes."}
                      waiting: {type: string, description: "What the pods in the queue ask for."}
                      guaranteed: {type: string, description: "What is guaranteed."}
                      borrowed: {type: string, description: "What preemptible pods use beyond the guarantee."}
                      implied: {type: boolean, description: "The key has no limit here, and counts again what a class does."}
                left:
                  description: How much more the budgets would let the namespace start, for each key that is limited.
                  type: array
                  items:
                    type: object
                    properties:
                      {{- include "bursar.balanceKey" . | nindent 22 }}
                      amount: {type: string, description: "For firm work, less what is guaranteed to others or kept for them."}
                      ifPreemptible: {type: string, description: "For preemptible work, which may borrow."}
                      enforcement: {type: string, description: "That of the firmest limits, by which this is worked out."}
                      {{- include "bursar.balanceApproximate" . | nindent 22 }}
                limits:
                  description: The limits that bind the namespace, the nearest first. The key of one on money starts with "spend.".
                  {{- include "bursar.balanceLimits" . | nindent 18 }}
                perUser:
                  description: The limits for each person.
                  {{- include "bursar.balanceLimits" . | nindent 18 }}
                people:
                  description: The people who use GPUs in this namespace or have lately, if there are any.
                  type: object
                  properties:
                    more: {type: integer, description: "How many are not listed."}
                    othersHoursLeft: {type: string, description: "Each of those has at least so many personal hours left."}
                    incomplete: {type: boolean, description: "Some hours of those who are listed are left out."}
                    {{- include "bursar.balanceApproximate" . | nindent 20 }}
                    items:
                      description: At most 100, of those who use or wait now and those with the fewest hours left.
                      type: array
                      items:
                        type: object
                        properties:
                          user: {type: string, description: "The name in the annotation bursar.dev/user."}
                          use:
                            description: What the person uses in each tenant that has perUser.
                            type: array
                            items:
                              type: object
                              properties:
                                {{- include "bursar.balanceKey" . | nindent 32 }}
                                tenant: {type: string, description: "This namespace, or an ancestor."}
                                period: {type: string, description: "For hours, the period that they are of."}
                                dates: {type: string, description: "The first and last day of the period Dates."}
                                used: {type: string, description: "What the person uses in that tenant and all below it."}
                                limit: {type: string, description: "The personal limit, if there is one."}
                                left: {type: string, description: "What that limit leaves."}
                                enforcement: {type: string, description: "Deny, Warn or Audit."}
                                implied: {type: boolean, description: "The key has no limit, and counts again what a class does."}
                          months:
                            description: >-
                              The person's hours here in this month and the last, as in a GPUUsage's spec. The days from one new
                              price to the next are added up under the first that has any.
                            type: array
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                queue:
                  description: The namespace's jobs that wait, if there are any.
                  type: object
                  properties:
                    more: {type: integer, description: "How many more wait than are listed."}
                    {{- include "bursar.balanceApproximate" . | nindent 20 }}
                    jobs:
                      description: The first 20.
                      type: array
                      items:
                        type: object
                        properties:
                          name: {type: string, description: "The gang's name, or else the pod's."}
                          pods: {type: integer, description: "How many pods start together."}
                          {{- include "bursar.balanceKey" . | nindent 26 }}
                          requested: {type: string, description: "How much of that key it asks for."}
                          position: {type: integer, description: "Its place under the top tenant, while at most 200 jobs wait in the cluster."}
                          since: {type: string, description: "When it joined the queue."}
                          reason: {type: string, description: "What it waits for."}
                history:
                  description: The namespace's own GPU-hours in this month and the last.
                  type: object
                  properties:
                    incomplete: {type: boolean, description: "Some hours are left out."}
                    {{- include "bursar.balanceApproximate" . | nindent 20 }}
                    prices:
                      description: By class, the prices of the days in those records, as JSON.
                      type: object
                      additionalProperties: {type: string}
                    records:
                      description: >-
                        The seconds of each month, as in the spec of a GPUUsage. With running, they go beyond
                        meteredUntil, up to when the balance was written.
                      type: array
                      items:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
