---
# Made by `make generate` from crds/formance.com_stacks.yaml.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: stacks.formance.com
spec:
  group: formance.com
  scope: Cluster
  names:
    kind: Stack
    listKind: StackList
    plural: stacks
    singular: stack
  versions:
    - name: v1beta1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Version, type: string, jsonPath: .spec.version}
        - {name: Versions, type: string, jsonPath: .spec.versionsFromFile}
        - {name: Disabled, type: boolean, jsonPath: .spec.disabled}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: A set of Formance modules that run in the namespace of the same name.
          type: object
          properties:
            spec:
              description: What the stack's modules share.
              type: object
              properties:
                version:
                  description: The version of each module that states none.
                  type: string
                versionsFromFile:
                  description: A Versions object, used where neither the module nor the stack states a version.
                  type: string
                debug:
                  description: Turns on debug logs in each module.
                  type: boolean
                  default: false
                dev:
                  description: Turns on development mode in each module, which allows plain HTTP.
                  type: boolean
                  default: false
                disabled:
                  description: Removes what the modules run. Databases are kept.
                  type: boolean
                  default: false
                enableAudit:
                  description: Not used by the auth module.
                  type: boolean
                  default: false
            status:
              description: Written by Formance's operator, if that runs too.
              type: object
              x-kubernetes-preserve-unknown-fields: true
