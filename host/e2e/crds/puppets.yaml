apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: puppets.test.tenon.dev}
spec:
  group: test.tenon.dev
  scope: Namespaced
  names: {kind: Puppet, plural: puppets, shortNames: [pup]}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: clusterpuppets.test.tenon.dev}
spec:
  group: test.tenon.dev
  scope: Cluster
  names: {kind: ClusterPuppet, plural: clusterpuppets}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
---
# No status subresource.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: plainpuppets.test.tenon.dev}
spec:
  group: test.tenon.dev
  scope: Namespaced
  names: {kind: PlainPuppet, plural: plainpuppets}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
---
# Keyed conditions, and no observedGeneration.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: strictpuppets.test.tenon.dev}
spec:
  group: test.tenon.dev
  scope: Namespaced
  names: {kind: StrictPuppet, plural: strictpuppets}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec: {type: object, x-kubernetes-preserve-unknown-fields: true}
            status:
              type: object
              properties:
                note: {type: string}
                conditions:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type]
                    properties: {type: {type: string}}
                    x-kubernetes-preserve-unknown-fields: true
