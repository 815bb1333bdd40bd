apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: databases.formance.com
spec:
  group: formance.com
  scope: Cluster
  names:
    kind: Database
    listKind: DatabaseList
    plural: databases
    singular: database
  versions:
    - name: v1beta1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Stack, type: string, jsonPath: .spec.stack}
        - {name: Service, type: string, jsonPath: .spec.service}
        - {name: Ready, type: boolean, jsonPath: .status.ready}
        - {name: Info, type: string, jsonPath: .status.info}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: The PostgreSQL database of one module of a stack. Deleting it drops no data.
          type: object
          properties:
            spec:
              description: Whose database it is.
              type: object
              required: [service]
              properties:
                stack:
                  description: The name of the Stack that it belongs to.
                  type: string
                service:
                  description: The module. The setting postgres.SERVICE.uri names its server.
                  type: string
                debug:
                  description: Whether the module has debug logs on.
                  type: boolean
                  default: false
            status:
              description: What the auth-module plugin last saw.
              type: object
              properties:
                uri:
                  description: The server, without a login. Its parameter secret names the Secret that holds one.
                  type: string
                database:
                  description: The database's name on that server.
                  type: string
                outOfSync:
                  description: Whether the setting names another server than uri, and the Database does not move.
                  type: boolean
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
