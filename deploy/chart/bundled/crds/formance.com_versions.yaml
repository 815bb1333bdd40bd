---
# Made by `make generate` from crds/formance.com_versions.yaml.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: versions.formance.com
spec:
  group: formance.com
  scope: Cluster
  names:
    kind: Versions
    listKind: VersionsList
    plural: versions
    singular: versions
  versions:
    - name: v1beta1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: Auth, type: string, jsonPath: .spec.auth}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: A set of module versions that stacks can share.
          type: object
          properties:
            spec:
              description: An image tag for each module, by its kind in lower case, such as auth.
              type: object
              additionalProperties: {type: string}
