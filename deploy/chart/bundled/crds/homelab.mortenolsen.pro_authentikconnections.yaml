---
# Made by `make generate` from crds/homelab.mortenolsen.pro_authentikconnections.yaml.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: authentikconnections.homelab.mortenolsen.pro
spec:
  group: homelab.mortenolsen.pro
  scope: Namespaced
  names:
    kind: AuthentikConnection
    listKind: AuthentikConnectionList
    plural: authentikconnections
    singular: authentikconnection
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Reason, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason'}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Message, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].message', priority: 1}
      schema:
        openAPIV3Schema:
          description: Keeps the name, URL and token of an Authentik server in the Secret NAME-authentik-server.
          type: object
          properties:
            spec:
              type: object
              required: [name, url, token]
              properties:
                name:
                  description: The server's name.
                  type: object
                  properties:
                    value:
                      description: The literal text. If it is not empty, it wins.
                      type: string
                    secretRef:
                      description: A Secret, as SECRET or NAMESPACE/SECRET.
                      type: string
                    key:
                      description: The key of that Secret.
                      type: string
                url:
                  description: The server's URL.
                  type: object
                  properties:
                    value:
                      description: The literal text. If it is not empty, it wins.
                      type: string
                    secretRef:
                      description: A Secret, as SECRET or NAMESPACE/SECRET.
                      type: string
                    key:
                      description: The key of that Secret.
                      type: string
                token:
                  description: The API token.
                  type: object
                  properties:
                    value:
                      description: The literal text. If it is not empty, it wins.
                      type: string
                    secretRef:
                      description: A Secret, as SECRET or NAMESPACE/SECRET.
                      type: string
                    key:
                      description: The key of that Secret.
                      type: string
            status:
              type: object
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
                      status: {type: string, enum: ["True", "False", Unknown]}
                      reason: {type: string}
                      message: {type: string}
                      lastTransitionTime: {type: string, format: date-time}
                      observedGeneration: {type: integer, format: int64}
                      resource: {type: boolean}
                      failed: {type: boolean}
                      syncing: {type: boolean}
