---
# Made by `make generate` from crds/formance.com_auths.yaml.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: auths.formance.com
  labels:
    formance.com/kind: module
spec:
  group: formance.com
  scope: Cluster
  names:
    kind: Auth
    listKind: AuthList
    plural: auths
    singular: auth
  versions:
    - name: v1beta1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Clients, type: string, jsonPath: .status.clients}
        - {name: Stack, type: string, jsonPath: .spec.stack}
        - {name: Ready, type: boolean, jsonPath: .status.ready}
        - {name: Info, type: string, jsonPath: .status.info}
        - {name: Version, type: string, jsonPath: .spec.version, priority: 1}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: Formance's auth server for one stack.
          type: object
          properties:
            spec:
              description: The server to run.
              type: object
              properties:
                stack:
                  description: The name of the Stack that it belongs to.
                  type: string
                version:
                  description: The image's tag. It overrides the Stack's.
                  type: string
                debug:
                  description: Turns on debug logs.
                  type: boolean
                  default: false
                dev:
                  description: Turns on development mode, which allows plain HTTP.
                  type: boolean
                  default: false
                signingKey:
                  description: The RSA key that signs tokens, as PKCS#1 PEM. If no key is given, one is generated once.
                  type: string
                signingKeyFromSecret:
                  description: Where the signing key is. It excludes signingKey.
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
                      description: If true, the generated key serves while this one is missing.
                      type: boolean
                delegatedOIDCServer:
                  description: The OpenID Connect provider that people log in with. It needs an issuer, an id and a secret.
                  type: object
                  properties:
                    issuer:
                      description: The provider's issuer URL.
                      type: string
                    clientID:
                      description: The server's client id there.
                      type: string
                    clientSecret:
                      description: The server's client secret there.
                      type: string
                    clientSecretFromSecret:
                      description: Where the client secret is. It excludes clientSecret.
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
                enableScopes:
                  description: Has no effect.
                  type: boolean
                  default: false
            status:
              description: What the auth-module plugin last saw.
              type: object
              properties:
                clients:
                  description: The names of the AuthClients that the server is configured with.
                  type: array
                  items: {type: string}
                ready:
                  description: Whether it is as its spec asks.
                  type: boolean
                info:
                  description: What it waits for, or what is wrong.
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
