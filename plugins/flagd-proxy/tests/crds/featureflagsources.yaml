# Stand-ins for OpenFeature's CRDs. They describe the fields that the plugin reads and accept all others, so that
# `tenon render` takes real manifests.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: featureflagsources.core.openfeature.dev
spec:
  group: core.openfeature.dev
  scope: Namespaced
  names: {kind: FeatureFlagSource, plural: featureflagsources, shortNames: [ffs]}
  versions:
    - name: v1beta1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              required: [sources]
              properties:
                defaultSyncProvider: {type: string}
                rolloutOnChange: {type: boolean}
                sources:
                  type: array
                  minItems: 1
                  items:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    required: [source]
                    properties:
                      source: {type: string}
                      provider: {type: string}
            status: {type: object}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: featureflags.core.openfeature.dev
spec:
  group: core.openfeature.dev
  scope: Namespaced
  names: {kind: FeatureFlag, plural: featureflags}
  versions:
    - name: v1beta1
      served: true
      storage: true
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
