{{- /* Every admission waits for a write of this kind, so it has no status, default, pattern or CEL rule. */ -}}
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  {{- include "bursar.crdMetadata" (list . "gpuledgers.bursar.dev") | nindent 2 }}
spec:
  group: bursar.dev
  scope: Cluster
  names:
    kind: GPULedger
    listKind: GPULedgerList
    plural: gpuledgers
    singular: gpuledger
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: Generation, type: integer, jsonPath: .metadata.generation}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: >-
            The GPULedger named cluster lists the requests that bursar has admitted and not yet seen stored. Replicas agree
            through it, so that no race overshoots a budget. Editing or deleting it stops GPU admissions for about 40 seconds.
          type: object
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            data:
              description: A seal, the floors and the holds, one to a line. Empty until a replica has opened the ledger.
              type: string
