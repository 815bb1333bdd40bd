apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: oauthapplications.gitea.examples.tenon.dev
spec:
  group: gitea.examples.tenon.dev
  scope: Namespaced
  names: {kind: OAuthApplication, plural: oauthapplications, singular: oauthapplication}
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
              required: [redirectUris]
              properties:
                redirectUris:
                  type: array
                  minItems: 1
                  items: {type: string}
            status:
              type: object
              # Flux, Argo CD and Helm would take an object with no status for a healthy one.
              default: {observedGeneration: -1}
              properties:
                clientId: {type: string}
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
