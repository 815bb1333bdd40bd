apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: configwatches.config.tenon.dev
spec:
  group: config.tenon.dev
  scope: Namespaced
  names:
    kind: ConfigWatch
    listKind: ConfigWatchList
    plural: configwatches
    singular: configwatch
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Reason, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason'}
        - {name: Source, type: string, jsonPath: .spec.secretName}
        - {name: Target, type: string, jsonPath: .status.targetName}
        - {name: Version, type: string, jsonPath: .status.version}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Message, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].message', priority: 1}
      schema:
        openAPIV3Schema:
          description: Copies a configuration from one Secret to another while it is valid, and restarts its readers.
          type: object
          required: [spec]
          properties:
            spec:
              description: What to watch, how to check it, and who reads it.
              type: object
              required: [secretName]
              properties:
                secretName:
                  description: The Secret that people edit, in this namespace.
                  type: string
                  minLength: 1
                key:
                  description: The key that holds the configuration, in both Secrets.
                  type: string
                  default: config.yaml
                format:
                  description: >-
                    FluxWeb checks the rules of the Flux Operator's web configuration, and adds the defaulted spec to
                    the target as resolved.json. YAML and JSON take anything that is well-formed and not empty.
                  type: string
                  enum: [FluxWeb, YAML, JSON]
                  default: FluxWeb
                targetName:
                  description: The Secret that programs read. It holds the last good configuration. By default NAME-active.
                  type: string
                restart:
                  description: Names of Deployments in this namespace. Each rolls once for each real change.
                  type: array
                  items: {type: string}
            status:
              description: What is published.
              type: object
              # Flux, Argo CD and Helm would take an object with no status for a healthy one.
              default: {observedGeneration: -1}
              properties:
                version:
                  description: The source's resourceVersion when the bytes in the target were accepted.
                  type: string
                targetName:
                  description: The Secret that was last published to.
                  type: string
                observedGeneration:
                  description: The generation that this status tells of.
                  type: integer
                  format: int64
                conditions:
                  description: Ready, and Stalled when a person must act.
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status]
                    properties:
                      type: {type: string}
                      status: {type: string, enum: ["True", "False", Unknown]}
                      reason: {type: string}
                      message: {type: string}
                      lastTransitionTime: {type: string, format: date-time}
                      observedGeneration: {type: integer, format: int64}
