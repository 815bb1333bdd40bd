apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: rotatedpasswords.examples.tenon.dev
spec:
  group: examples.tenon.dev
  scope: Namespaced
  names: {kind: RotatedPassword, plural: rotatedpasswords, singular: rotatedpassword}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Next, type: string, jsonPath: .status.nextRotation}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              default: {}
              properties:
                length: {type: integer, default: 32, minimum: 12, maximum: 1024, description: Of the next password.}
                everyDays: {type: integer, default: 30, minimum: 1, maximum: 3650, description: A password's lifetime.}
            status:
              type: object
              # Flux, Argo CD and Helm would take an object with no status for a healthy one.
              default: {observedGeneration: -1}
              properties:
                rotatedAt: {type: string, format: date-time}
                nextRotation: {type: string, format: date-time}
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
