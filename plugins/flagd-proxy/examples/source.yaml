# A user of the proxy. It needs OpenFeature's CRDs.
apiVersion: core.openfeature.dev/v1beta1
kind: FeatureFlagSource
metadata:
  name: checkout
  namespace: default
spec:
  sources:
    - source: default/checkout-flags
      provider: flagd-proxy
