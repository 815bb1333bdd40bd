name: it is progressing until the rollout is available, and again after each change
given: [given/plain.yaml]
steps:
  - outcome: {FlagdProxy/shared: progressing RollingOut}
  - patch:
      Deployment/flagd-proxy: {status: {observedGeneration: 1, replicas: 1, updatedReplicas: 1}}
    outcome:
      FlagdProxy/shared: {is: progressing, message: {$contains: 0 of 1 updated replicas are available}}
  - patch:
      Deployment/flagd-proxy: {status: {readyReplicas: 1, availableReplicas: 1}}
    outcome: {FlagdProxy/shared: ready}
  - name: one write for the Deployment and one for the status, so Ready is never claimed for the new tag
    patch:
      FlagdProxy/shared: {spec: {tag: v1.0.0}}
    outcome: {FlagdProxy/shared: progressing RollingOut}
    writes: 2
---
name: a missing ServiceAccount is reported until it arrives
given:
  - {apiVersion: flagd.tenon.dev/v1, kind: FlagdProxy, metadata: {name: shared}, spec: {serviceAccountName: late}}
steps:
  - outcome:
      FlagdProxy/shared: {is: progressing, reason: ServiceAccountMissing, message: {$contains: ServiceAccount late}}
    changed: [Deployment/flagd-proxy, Service/flagd-proxy-svc]
  - apply:
      - {apiVersion: v1, kind: ServiceAccount, metadata: {name: late}}
    outcome: {FlagdProxy/shared: progressing RollingOut}
---
name: bad ports are refused, and the proxy stays as it is
given: [given/plain.yaml]
steps:
  - patch:
      FlagdProxy/shared: {spec: {port: 8016}}
    outcome:
      FlagdProxy/shared: {is: invalid, reason: InvalidSpec, message: spec.port and spec.managementPort must differ}
    unchanged: [Deployment/flagd-proxy, Service/flagd-proxy-svc]
  - patch:
      FlagdProxy/shared: {spec: {port: 1, managementPort: 65535}}
    outcome: {FlagdProxy/shared: progressing RollingOut}
---
name: every other bad setting is named at once
given:
  - apiVersion: flagd.tenon.dev/v1
    kind: FlagdProxy
    metadata: {name: shared}
    spec:
      image: ghcr.io/open-feature/flagd-proxy:v1
      tag: two words
      imagePullSecrets: ["a,b"]
      serviceAccountName: ../other
      ownerDeployment: other/operator
      labels: {team: two words, a/b/c: d}
      annotations: {two words: x}
steps:
  - outcome:
      FlagdProxy/shared:
        is: invalid
        message:
          $contains:
            - spec.image must
            - spec.tag must
            - spec.imagePullSecrets
            - spec.serviceAccountName
            - spec.ownerDeployment
            - spec.labels["team"]
            - spec.labels["a/b/c"]
            - spec.annotations["two words"]
    absent: [Deployment/flagd-proxy]
