apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: secretcopies.examples.tenon.dev
spec:
  group: examples.tenon.dev
  # It moves Secrets between namespaces, so it is for the cluster's administrators.
  scope: Cluster
  names: {kind: SecretCopy, plural: secretcopies, singular: secretcopy}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Copies, type: integer, jsonPath: .status.copies}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [source, namespaceLabels]
              properties:
                source:
                  type: object
                  description: The Secret to copy. The copies have its name.
                  required: [namespace, name]
                  properties:
                    namespace: {type: string}
                    name: {type: string}
                namespaceLabels:
                  type: object
                  description: A namespace gets a copy if it has all of these labels.
                  additionalProperties: {type: string}
            status:
              type: object
              # Flux, Argo CD and Helm would take an object with no status for a healthy one.
              default: {observedGeneration: -1}
              properties:
                copies: {type: integer}
                observedGeneration: {type: integer, format: int64}
                conditions:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status]
                    properties:
                      type: {type: string}
                      status: {type: string}
                      reason: {type: string}
                      message: {type: string}
                      observedGeneration: {type: integer, format: int64}
                      lastTransitionTime: {type: string, format: date-time}
