name: the pods are spread over the nodes, however many there are, unless that is switched off
given: [given/plain.yaml]
steps:
  - expect:
      Deployment/flagd-proxy: &spread
        spec:
          template:
            spec:
              topologySpreadConstraints:
                - $exactly:
                    maxSkew: 1
                    topologyKey: kubernetes.io/hostname
                    whenUnsatisfiable: DoNotSchedule
                    labelSelector:
                      matchLabels: {app.kubernetes.io/name: flagd-proxy, app.kubernetes.io/managed-by: open-feature-operator}
  - patch:
      FlagdProxy/shared: {spec: {replicas: 3}}
    expect:
      Deployment/flagd-proxy: *spread
  - patch:
      FlagdProxy/shared: {spec: {topologySpread: false}}
    expect:
      Deployment/flagd-proxy: {spec: {replicas: 3, template: {spec: {topologySpreadConstraints: null}}}}
  - patch:
      FlagdProxy/shared: {spec: {topologySpread: null}}
    expect:
      Deployment/flagd-proxy: *spread
---
name: a lone pod of release 0.1.0 is not rolled for the spread, and gets it with its next change
given:
  - given/plain.yaml
  - {apiVersion: flagd.tenon.dev/v1, kind: FlagdProxy, metadata: {name: shared}, spec: {topologySpread: false}}
steps:
  - name: this is the hash that release 0.1.0 writes
    expect:
      Deployment/flagd-proxy: {metadata: {annotations: {flagd.tenon.dev/spec-hash: 5f5dcc8eb725b91cfcaa4faca85a82bdcbbae0540b3850058e21374ae8d4f0b6}}}
  - patch:
      FlagdProxy/shared: {spec: {topologySpread: null}}
    unchanged: [Deployment/flagd-proxy]
  - patch:
      FlagdProxy/shared: {spec: {tag: v1.0.0}}
    expect:
      Deployment/flagd-proxy: {spec: {template: {spec: {topologySpreadConstraints: [{maxSkew: 1}]}}}}
