apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: authclients.formance.com
spec:
  group: formance.com
  scope: Cluster
  names:
    kind: AuthClient
    listKind: AuthClientList
    plural: authclients
    singular: authclient
  versions:
    - name: v1beta1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Stack, type: string, jsonPath: .spec.stack}
        - {name: ID, type: string, jsonPath: .spec.id}
        - {name: Public, type: boolean, jsonPath: .spec.public}
        - {name: Ready, type: boolean, jsonPath: .status.ready}
        - {name: Info, type: string, jsonPath: .status.info}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: An OAuth 2.0 client of a stack's auth server.
          type: object
          properties:
            spec:
              description: The client, as the server should know it.
              type: object
              required: [id]
              properties:
                stack:
                  description: The name of the Stack that it belongs to.
                  type: string
                id:
                  description: The client id, unique in the stack.
                  type: string
                public:
                  description: Whether the client works without a secret.
                  type: boolean
                  default: false
                description:
                  description: Words for people.
                  type: string
                redirectUris:
                  description: Where a login may return to.
                  type: array
                  items: {type: string}
                postLogoutRedirectUris:
                  description: Where a logout may return to.
                  type: array
                  items: {type: string}
                scopes:
                  description: The scopes that the client may ask for.
                  type: array
                  items: {type: string}
                secret:
                  description: The client secret. A client that is not public needs this or secretFromSecret.
                  type: string
                secretFromSecret:
                  description: Where the client secret is. It excludes secret.
                  type: object
                  required: [key]
                  properties:
                    name:
                      description: A Secret in the stack's namespace.
                      type: string
                    key:
                      description: The key of that Secret.
                      type: string
                    optional:
                      description: Ignored. A missing secret is always waited for.
                      type: boolean
            status:
              description: What the auth-module plugin last saw.
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                ready:
                  description: Whether the Secret auth-client-NAME is written.
                  type: boolean
                info:
                  description: What it waits for, or what is wrong.
                  type: string
                hash:
                  description: Changes with the value that secretFromSecret names.
                  type: string
                observedGeneration:
                  description: The generation that this status is about.
                  type: integer
                  format: int64
                conditions:
                  description: The state of each part.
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
