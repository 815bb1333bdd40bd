apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: relics.released.tenon.dev}
spec:
  group: released.tenon.dev
  scope: Namespaced
  names: {kind: Relic, plural: relics}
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
metadata: {name: clusterrelics.released.tenon.dev}
spec:
  group: released.tenon.dev
  scope: Cluster
  names: {kind: ClusterRelic, plural: clusterrelics}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
