apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: gateways.formance.com
spec:
  group: formance.com
  scope: Cluster
  names:
    kind: Gateway
    listKind: GatewayList
    plural: gateways
    singular: gateway
  versions:
    - name: v1beta1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: Stack, type: string, jsonPath: .spec.stack}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: A stand-in for Formance's Gateway, with only what the plugin reads.
          type: object
          properties:
            spec:
              description: The gateway of one stack.
              type: object
              properties:
                stack:
                  description: The name of the Stack that it belongs to.
                  type: string
                ingress:
                  description: How it is reached from outside.
                  type: object
                  required: [host]
                  properties:
                    host:
                      description: The public host.
                      type: string
                    scheme:
                      description: The public scheme.
                      type: string
                      default: https
