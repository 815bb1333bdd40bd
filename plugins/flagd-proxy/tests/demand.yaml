name: the example waits for its first user, and the proxy outlives its last
given: [../examples/proxy.yaml]
steps:
  - outcome: {FlagdProxy/shared: waiting NoDemand}
    absent: [Deployment/flagd-proxy, Service/flagd-proxy-svc, PodDisruptionBudget/flagd-proxy-pdb]
  - apply: [../examples/source.yaml]
    changed: [Deployment/flagd-proxy, Service/flagd-proxy-svc, PodDisruptionBudget/flagd-proxy-pdb]
  - delete: [FeatureFlagSource/checkout]
    writes: 0
  - name: running pods may still depend on it, so it is repaired too
    delete: [Deployment/flagd-proxy]
    changed: [Deployment/flagd-proxy]
---
name: only the effective provider counts, in any namespace
given:
  - ../examples/proxy.yaml
  - apiVersion: core.openfeature.dev/v1beta1
    kind: FeatureFlagSource
    metadata: {name: flags, namespace: shop}
    spec:
      sources: [{source: a}, {source: b, provider: kubernetes}, {source: c, provider: Flagd-Proxy}]
steps:
  - outcome: {FlagdProxy/shared: waiting NoDemand}
  - name: a default that no source falls back on
    patch:
      FeatureFlagSource/shop/flags: {spec: {defaultSyncProvider: flagd-proxy, sources: [{source: b, provider: file}]}}
    outcome: {FlagdProxy/shared: waiting NoDemand}
  - patch:
      FeatureFlagSource/shop/flags: {spec: {sources: [{source: b, provider: file}, {source: a}]}}
    outcome: {FlagdProxy/shared: progressing RollingOut}
    changed: [Deployment/flagd-proxy]
---
name: without OpenFeature's CRDs there is no demand, and a proxy that is not on demand runs
unserved: [FeatureFlagSource]
given: [../examples/proxy.yaml]
steps:
  - outcome:
      FlagdProxy/shared: {is: waiting, reason: NoDemand, message: {$contains: install OpenFeature's CRDs}}
  - patch:
      FlagdProxy/shared: {spec: {onDemand: false}}
    changed: [Deployment/flagd-proxy]
  - patch:
      FlagdProxy/shared: {spec: {onDemand: true}}
    outcome: {FlagdProxy/shared: progressing RollingOut}
    unchanged: [Deployment/flagd-proxy, Service/flagd-proxy-svc, PodDisruptionBudget/flagd-proxy-pdb]
---
name: manifests with OpenFeature's other fields are taken, and a request for rollouts is warned of
given:
  - ../examples/proxy.yaml
  - apiVersion: core.openfeature.dev/v1beta1
    kind: FeatureFlag
    metadata: {name: cart, namespace: shop}
    spec: {flagSpec: {flags: {coupons: {state: ENABLED, defaultVariant: hidden, variants: {hidden: false}}}}}
  - apiVersion: core.openfeature.dev/v1beta1
    kind: FeatureFlagSource
    metadata: {name: cart, namespace: shop}
    spec:
      logFormat: console
      probesEnabled: false
      envVars: [{name: REGION, value: north}]
      sources:
        - {source: shop/cart, provider: flagd-proxy}
        - {source: "flags.example.test:443", provider: grpc, tls: true, selector: cart}
steps:
  - outcome: {FlagdProxy/shared: progressing RollingOut}
    changed: [Deployment/flagd-proxy]
    events: []
  - patch:
      FeatureFlagSource/shop/cart: {spec: {rolloutOnChange: true}}
    events: [{type: Warning, reason: RolloutOnChangeIgnored, message: {$contains: shop/cart}}]
    writes: 0
