name: nothing is written while the owner is missing, and all goes with it
given:
  - apiVersion: flagd.tenon.dev/v1
    kind: FlagdProxy
    metadata: {name: shared}
    spec: {ownerDeployment: open-feature-operator-controller-manager}
steps:
  - outcome: {FlagdProxy/shared: waiting OwnerMissing}
    absent: [Deployment/flagd-proxy, Service/flagd-proxy-svc, PodDisruptionBudget/flagd-proxy-pdb]
  - apply: [given/operator.yaml]
    expect:
      FlagdProxy/shared:
        metadata: {ownerReferences: [{kind: Deployment, name: open-feature-operator-controller-manager, controller: null}]}
    changed: [Deployment/flagd-proxy]
  - delete: [Deployment/open-feature-operator-controller-manager]
    absent: [FlagdProxy/shared, Deployment/flagd-proxy, Service/flagd-proxy-svc, PodDisruptionBudget/flagd-proxy-pdb]
---
name: the owner can be dropped, and cannot be the proxy itself
given: [given/operator.yaml, given/plain.yaml]
steps:
  - patch:
      FlagdProxy/shared: {spec: {ownerDeployment: flagd-proxy}}
    outcome:
      FlagdProxy/shared: {is: invalid, message: {$contains: the proxy itself}}
  - patch:
      FlagdProxy/shared: {spec: {ownerDeployment: open-feature-operator-controller-manager}}
    expect:
      FlagdProxy/shared: {metadata: {ownerReferences: [{kind: Deployment}]}}
  - patch:
      FlagdProxy/shared: {spec: {ownerDeployment: null}}
    expect:
      FlagdProxy/shared: {metadata: {ownerReferences: null}}
  - delete: [Deployment/open-feature-operator-controller-manager]
    expect:
      Deployment/flagd-proxy: {metadata: {name: flagd-proxy}}
---
name: the original's objects are adopted with no demand, its unlabelled Service too
given: [given/operator.yaml, given/original.yaml, ../examples/proxy.yaml]
steps:
  - expect:
      Deployment/flagd-proxy:
        metadata: {ownerReferences: {$contains: {kind: FlagdProxy, controller: true}}}
        spec: {template: {spec: {containers: [{image: "ghcr.io/open-feature/flagd-proxy:v0.9.4"}]}}}
      Service/flagd-proxy-svc:
        metadata:
          labels: {app.kubernetes.io/managed-by: open-feature-operator}
          ownerReferences: {$contains: {kind: FlagdProxy, controller: true}}
    changed: [PodDisruptionBudget/flagd-proxy-pdb]
---
name: a Service that a renamed operator owns is adopted once that is the ownerDeployment
given:
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: renamed}
    spec:
      selector: {matchLabels: {app: operator}}
      template: {metadata: {labels: {app: operator}}, spec: {containers: [{name: manager, image: operator}]}}
  - apiVersion: v1
    kind: Service
    metadata:
      name: flagd-proxy-svc
      ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: renamed}]
    spec: {ports: [{name: flagd-proxy, port: 8015}]}
  - given/plain.yaml
steps:
  - outcome: {FlagdProxy/shared: waiting Conflict}
  - patch:
      FlagdProxy/shared: {spec: {ownerDeployment: renamed}}
    changed: [Service/flagd-proxy-svc]
---
name: a proxy that someone else runs is left alone, until it goes
given: [given/foreign.yaml, given/plain.yaml]
steps:
  - outcome:
      FlagdProxy/shared: {is: ready, reason: Unmanaged, message: {$contains: managed-by=open-feature-operator}}
    absent: [Service/flagd-proxy-svc, PodDisruptionBudget/flagd-proxy-pdb]
    writes: 1
  - delete: [Deployment/flagd-proxy]
    outcome: {FlagdProxy/shared: progressing RollingOut}
    changed: [Deployment/flagd-proxy, Service/flagd-proxy-svc]
---
name: taking the label off hands the proxy over, and nothing is pruned
given: [given/plain.yaml]
steps:
  - patch:
      Deployment/flagd-proxy: {metadata: {labels: {app.kubernetes.io/managed-by: null}}}
      FlagdProxy/shared: {spec: {port: 9000}}
    outcome: {FlagdProxy/shared: ready Unmanaged}
    unchanged: [Deployment/flagd-proxy, Service/flagd-proxy-svc, PodDisruptionBudget/flagd-proxy-pdb]
    expect:
      Service/flagd-proxy-svc: {spec: {ports: [{port: 8015}]}}
      PodDisruptionBudget/flagd-proxy-pdb: {spec: {minAvailable: 0}}
---
name: a foreign Service or budget is reported and not overwritten, until a person hands it over
given:
  - {apiVersion: v1, kind: Service, metadata: {name: flagd-proxy-svc}, spec: {ports: [{port: 80}]}}
  - {apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: flagd-proxy-pdb}, spec: {minAvailable: 7}}
  - given/plain.yaml
steps:
  - outcome:
      FlagdProxy/shared:
        reason: Conflict
        message: {$contains: [Service flagd-proxy-svc is someone else's, PodDisruptionBudget flagd-proxy-pdb]}
    changed: [Deployment/flagd-proxy]
    unchanged: [Service/flagd-proxy-svc, PodDisruptionBudget/flagd-proxy-pdb]
    events: [{type: Warning, reason: Conflict}]
  - patch:
      Service/flagd-proxy-svc: {metadata: {annotations: {tenon.dev/adopt: flagd-proxy}}}
      PodDisruptionBudget/flagd-proxy-pdb: {metadata: {labels: {app.kubernetes.io/managed-by: open-feature-operator}}}
    outcome: {FlagdProxy/shared: progressing RollingOut}
    expect:
      Service/flagd-proxy-svc: {spec: {ports: [{port: 8015}]}}
      PodDisruptionBudget/flagd-proxy-pdb: {spec: {minAvailable: 0}}
---
name: a second FlagdProxy in the namespace takes nothing from the first
given: [given/plain.yaml]
steps:
  - apply:
      - {apiVersion: flagd.tenon.dev/v1, kind: FlagdProxy, metadata: {name: second}, spec: {tag: v1.0.0}}
    outcome: {FlagdProxy/second: error Conflict, FlagdProxy/shared: progressing RollingOut}
    unchanged: [Deployment/flagd-proxy, Service/flagd-proxy-svc]
---
name: copied marks neither start the proxy nor hand an object over
given:
  - ../examples/proxy.yaml
  - apiVersion: v1
    kind: Service
    metadata:
      name: flagd-proxy-svc
      annotations: {tenon.dev/parent-ref: &parent FlagdProxy.flagd.tenon.dev/default/shared, tenon.dev/name: default/flagd-proxy}
    spec: {ports: [{port: 80}]}
  - apiVersion: policy/v1
    kind: PodDisruptionBudget
    metadata:
      name: flagd-proxy-pdb
      annotations: {tenon.dev/parent-ref: *parent, tenon.dev/name: default/flagd-proxy-pdb, tenon.dev/kind: Budget.example.test}
    spec: {minAvailable: 7}
steps:
  - outcome: {FlagdProxy/shared: waiting NoDemand}
  - apply: [../examples/source.yaml]
    outcome: {FlagdProxy/shared: waiting Conflict}
    unchanged: [Service/flagd-proxy-svc, PodDisruptionBudget/flagd-proxy-pdb]
---
name: an owner that has the operator's name and is no Kubernetes Deployment hands nothing over
given:
  - apiVersion: v1
    kind: Service
    metadata:
      name: flagd-proxy-svc
      ownerReferences: [{apiVersion: example.test/v1, kind: Deployment, name: open-feature-operator-controller-manager, uid: theirs}]
    spec: {ports: [{port: 80}]}
  - given/plain.yaml
steps:
  - outcome: {FlagdProxy/shared: waiting Conflict}
    unchanged: [Service/flagd-proxy-svc]
---
name: a takeover names each of the operator's settings that the FlagdProxy does not repeat
given: [given/operator.yaml, given/original.yaml]
steps:
  - patch:
      Deployment/flagd-proxy: {spec: {replicas: 3, template: {spec: {imagePullSecrets: [{name: mirror}]}}}}
    apply: [given/plain.yaml]
    events:
      - type: Warning
        reason: SettingsChanged
        message:
          $contains:
            - spec.tag (was "ghcr.io/open-feature/flagd-proxy:v0.6.2"); spec.replicas (was 3)
            - spec.imagePullSecrets (was [{"name":"mirror"}]); spec.labels["team"]
---
name: a takeover with the operator's settings gives no warning
given:
  - given/operator.yaml
  - given/original.yaml
  - {apiVersion: flagd.tenon.dev/v1, kind: FlagdProxy, metadata: {name: shared}, spec: {tag: v0.6.2, labels: {team: flags}}}
steps:
  - changed: [Deployment/flagd-proxy]
    events: []
