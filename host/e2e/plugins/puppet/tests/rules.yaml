name: verbatim keeps nulls and finalizers
given:
  - apiVersion: test.tenon.dev/v1
    kind: Puppet
    metadata: {name: a}
    spec:
      # As text, since a case's own nulls would be dropped on their way into the cluster.
      script:
        - - apply
          - '{"apiVersion": "test.tenon.dev/v1", "kind": "PlainPuppet", "metadata": {"name": "b", "finalizers": ["a.io/x"]}, "spec": {"probe": null}}'
          - {verbatim: true}
steps:
  - expect:
      PlainPuppet/b: {metadata: {finalizers: [a.io/x]}, spec: {$exactly: {probe: null}}}
  - patch:
      PlainPuppet/b: {spec: {probe: 1}}
    expect:
      PlainPuppet/b: {spec: {$exactly: {probe: null}}}
---
name: a namespace can be excluded
given:
  - {apiVersion: v1, kind: Namespace, metadata: {name: closed-a}}
  - {apiVersion: test.tenon.dev/v1, kind: Puppet, metadata: {name: a, namespace: ignored}, spec: {script: []}}
  - apiVersion: test.tenon.dev/v1
    kind: Puppet
    metadata: {name: a}
    spec:
      script: [[apply, {apiVersion: v1, kind: ConfigMap, metadata: {name: b, namespace: closed-a}}]]
steps:
  - outcome: {Puppet/a: error Forbidden}
    unchanged: [Puppet/ignored/a]
---
name: a prune past the limit is held, and the rest is written
given:
  - apiVersion: test.tenon.dev/v1
    kind: Puppet
    metadata: {name: a}
    spec:
      script: [[repeat, 2, [[apply, {apiVersion: v1, kind: ConfigMap, metadata: {name: "c{i}"}}]]]]
steps:
  - patch:
      Puppet/a: {spec: {script: [[apply, {apiVersion: v1, kind: ConfigMap, metadata: {name: new}}]]}}
    outcome: {Puppet/a: {reason: PruneHeld, message: {$contains: tenon.dev/allow-prune=2-}}}
    changed: [ConfigMap/new]
    unchanged: [ConfigMap/c0, ConfigMap/c1]
---
name: the orphan annotation keeps the children
given:
  - {apiVersion: v1, kind: Namespace, metadata: {name: far}}
  - apiVersion: test.tenon.dev/v1
    kind: Puppet
    metadata: {name: a}
    spec:
      script:
        - [apply, {apiVersion: v1, kind: ConfigMap, metadata: {name: b}}]
        - [apply, {apiVersion: v1, kind: ConfigMap, metadata: {name: b, namespace: far}}]
steps:
  - patch:
      Puppet/a: {metadata: {annotations: {tenon.dev/orphan: "true"}}}
    expect:
      ConfigMap/b: {metadata: {ownerReferences: null}}
  - delete: [Puppet/a]
    absent: [Puppet/a]
    unchanged: [ConfigMap/b, ConfigMap/far/b]
---
name: a replica count that the plan drops stays
config: {spec: {replicas: 5}}
given:
  - apiVersion: test.tenon.dev/v1
    kind: Puppet
    metadata: {name: a}
    spec:
      script:
        - - apply
          - apiVersion: apps/v1
            kind: Deployment
            metadata: {name: d}
            spec:
              replicas: $config/spec/replicas
              selector: {matchLabels: {app: d}}
              template: {metadata: {labels: {app: d}}, spec: {containers: [{name: main, image: a}]}}
steps:
  - config: {spec: null}
    writes: 1
    expect:
      Deployment/d: {spec: {replicas: 5}}
