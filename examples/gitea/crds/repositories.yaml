apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: repositories.gitea.examples.tenon.dev
spec:
  group: gitea.examples.tenon.dev
  # Names in Gitea are shared by everyone, so this kind is for the cluster's administrators.
  scope: Cluster
  names: {kind: Repository, plural: repositories, singular: repository}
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
            spec:
              type: object
              required: [organization, name]
              properties:
                organization: {type: string, maxLength: 40, pattern: '^[a-z0-9][a-z0-9.-]*$'}
                name: {type: string, maxLength: 100, pattern: '^[\w-][\w.-]*$'}
                description: {type: string, maxLength: 2048}
                private: {type: boolean}
              x-kubernetes-validations:
                - rule: self.organization == oldSelf.organization && self.name == oldSelf.name
                  message: a repository cannot be moved or renamed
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
