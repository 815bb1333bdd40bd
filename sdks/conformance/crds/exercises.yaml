apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: exercises.test.tenon.dev
spec:
  group: test.tenon.dev
  scope: Namespaced
  names: {kind: Exercise, plural: exercises, singular: exercise}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              required: [part]
              properties:
                part: {type: string}
                text: {type: string}
                number: {type: integer, format: int64}
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
