apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: tenants.examples.tenon.dev
spec:
  group: examples.tenon.dev
  scope: Cluster
  names: {kind: Tenant, plural: tenants, singular: tenant}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Reason, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason'}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            metadata:
              type: object
              properties:
                name: {type: string, pattern: "^[a-z0-9-]+$", maxLength: 35}
            spec:
              type: object
              required: [group]
              properties:
                group:
                  type: string
                  description: The team's group, as the cluster's authentication names it.
                  minLength: 1
                role:
                  type: string
                  description: The ClusterRole that the group gets in each of its namespaces.
                  enum: [edit, view]
                  default: edit
                namespaces:
                  type: array
                  description: Each entry becomes the Namespace tenant-NAME-ENTRY.
                  maxItems: 32
                  x-kubernetes-list-type: set
                  # With no hyphen in an entry, two Tenants cannot ask for the same Namespace.
                  items: {type: string, pattern: "^[a-z0-9]+$", maxLength: 20}
                quota:
                  type: object
                  description: The hard limits of each namespace, as a ResourceQuota states them.
                  additionalProperties: {x-kubernetes-int-or-string: true}
            status:
              type: object
              # Flux, Argo CD and Helm would take an object with no status for a healthy one.
              default: {observedGeneration: -1}
              properties:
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
