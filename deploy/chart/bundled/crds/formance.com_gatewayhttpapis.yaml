---
# Made by `make generate` from crds/formance.com_gatewayhttpapis.yaml.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: gatewayhttpapis.formance.com
spec:
  group: formance.com
  scope: Cluster
  names:
    kind: GatewayHTTPAPI
    listKind: GatewayHTTPAPIList
    plural: gatewayhttpapis
    singular: gatewayhttpapi
  versions:
    - name: v1beta1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Stack, type: string, jsonPath: .spec.stack}
        - {name: API, type: string, jsonPath: .spec.name}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: Asks the stack's gateway to send /api/NAME to the Service NAME.
          type: object
          properties:
            spec:
              description: The routes of one module.
              type: object
              required: [name, rules]
              properties:
                stack:
                  description: The name of the Stack that it belongs to.
                  type: string
                name:
                  description: The name of the API and of its Service.
                  type: string
                healthCheckEndpoint:
                  description: The path of the module's health check.
                  type: string
                rules:
                  description: The paths to send on.
                  type: array
                  items:
                    type: object
                    required: [path]
                    properties:
                      path:
                        description: A prefix. An empty one is every path.
                        type: string
                      methods:
                        description: The HTTP methods. None is all of them.
                        type: array
                        items: {type: string}
                      secured:
                        description: Whether the path is marked as secured.
                        type: boolean
                        default: false
            status:
              description: Written by Formance's operator, if that runs too.
              type: object
              x-kubernetes-preserve-unknown-fields: true
