# A stand-in for OpenFeature's CRD, with only the fields that the plugin and its tests use.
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
              required: [sources]
              properties:
                defaultSyncProvider: {type: string}
                sources:
                  type: array
                  minItems: 1
                  items:
                    type: object
                    required: [source]
                    properties:
                      source: {type: string}
                      provider: {type: string}
