# A child with every shape that server-side apply tells apart.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: gadgets.test.tenon.dev}
spec:
  group: test.tenon.dev
  scope: Namespaced
  names: {kind: Gadget, plural: gadgets}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                class:
                  type: string
                  default: standard
                  maxLength: 20
                  x-kubernetes-validations: [{rule: self == oldSelf}]
                size: {type: integer, default: 1}
                enabled: {type: boolean}
                settings: {type: object, additionalProperties: {type: string}}
                selector: {type: object, additionalProperties: {type: string}, x-kubernetes-map-type: atomic}
                tags: {type: array, items: {type: string}, x-kubernetes-list-type: set}
                rules:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [name]
                  items:
                    type: object
                    required: [name]
                    properties:
                      name: {type: string}
                      action: {type: string, default: allow}
                      hosts: {type: array, items: {type: string}}
                stages:
                  type: array
                  items:
                    type: object
                    properties:
                      run: {type: string}
                      retries: {type: integer, default: 3}
                values: {type: object, x-kubernetes-preserve-unknown-fields: true}
