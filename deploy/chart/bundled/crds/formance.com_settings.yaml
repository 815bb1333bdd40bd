---
# Made by `make generate` from crds/formance.com_settings.yaml.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: settings.formance.com
spec:
  group: formance.com
  scope: Cluster
  names:
    kind: Settings
    listKind: SettingsList
    plural: settings
    singular: settings
  versions:
    - name: v1beta1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: Key, type: string, jsonPath: .spec.key}
        - {name: Stacks, type: string, jsonPath: .spec.stacks}
        - {name: Value, type: string, jsonPath: .spec.value, priority: 1}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: One setting for some stacks. Of those that match a key, the most specific wins.
          type: object
          properties:
            spec:
              description: The setting and where it applies.
              type: object
              required: [key, value]
              properties:
                stacks:
                  description: The names of the stacks that it applies to. A * is every stack.
                  type: array
                  items: {type: string}
                key:
                  description: Segments joined by dots, such as postgres.auth.uri. A * is any one segment, and double quotes protect dots.
                  type: string
                value:
                  description: Text in the form that the key calls for. An empty one unsets the key.
                  type: string
