# Stands for Formance's CRD. The plugin meets the kind only as the owner of a copy.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: resourcereferences.formance.com
spec:
  group: formance.com
  scope: Cluster
  names: {kind: ResourceReference, plural: resourcereferences}
  versions:
    - name: v1beta1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec: {type: object, x-kubernetes-preserve-unknown-fields: true}
