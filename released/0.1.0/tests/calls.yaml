name: every read is answered, and followed
given:
  - fixtures/inputs.yaml
  - {apiVersion: released.tenon.dev/v1, kind: Relic, metadata: {name: a}, spec: {survey: far, children: [{name: one}]}}
steps:
  - expect:
      Relic/a:
        status:
          near: near text
          far: far text
          own: [default/source]
          other: [far/source]
          all: [default/source, far/source]
          children: [one]
          gadgets: true
  - delete: [ConfigMap/source]
    apply: [fixtures/list.json]
    patch:
      ConfigMap/far/source: {data: {text: new text}}
    expect:
      Relic/a: {status: {near: null, far: new text, own: [default/listed]}}
---
name: each option of apply has its effect
given:
  - apiVersion: released.tenon.dev/v1
    kind: Relic
    metadata: {name: a}
    spec:
      password: true
      children:
        - {name: plain}
        - {name: distant, namespace: far}
        - {name: retained, option: retain}
        - {name: once, option: ifAbsent}
        - {name: sealed, option: recreate}
  - {apiVersion: v1, kind: Namespace, metadata: {name: far}}
steps:
  - name: the children are created and marked
    outcome: {Relic/a: ready}
    expect:
      Relic/a: {metadata: {finalizers: [tenon.dev/relic]}}
      Secret/a: {stringData: {password: {$any: true}}}
      ConfigMap/plain:
        metadata:
          labels: {tenon.dev/plugin: relic, tenon.dev/parent: {$any: true}}
          annotations: {tenon.dev/parent-ref: Relic.released.tenon.dev/default/a, tenon.dev/name: default/plain}
          ownerReferences: [{kind: Relic, name: a, controller: true}]
      ConfigMap/far/distant: {metadata: {ownerReferences: null}}
      ConfigMap/retained: {metadata: {ownerReferences: null, annotations: {tenon.dev/retain: "true"}}}
  - name: a new config reaches all but those that are created once
    config: {greeting: welcome}
    changed: [ConfigMap/plain, ConfigMap/far/distant, ConfigMap/retained, ConfigMap/sealed]
    unchanged: [ConfigMap/once, Secret/a]
    expect:
      ConfigMap/sealed: {immutable: true, data: {greeting: welcome}}
      ConfigMap/once: {data: {greeting: hello}}
  - name: only the retained child outlives its parent
    delete: [Relic/a]
    absent: [Relic/a, Secret/a, ConfigMap/plain, ConfigMap/far/distant, ConfigMap/once, ConfigMap/sealed]
    expect:
      ConfigMap/retained: {}
---
name: keep, delete, barrier, patch and owned-by have their effects
given:
  - fixtures/inputs.yaml
  - apiVersion: released.tenon.dev/v1
    kind: Relic
    metadata: {name: a}
    spec: {children: [{name: kept}, {name: deleted}, {name: pruned}]}
steps:
  - name: a waiting run deletes what it names, and prunes nothing
    patch:
      Relic/a: {spec: {children: [], delete: [deleted], ending: waiting}}
    absent: [ConfigMap/deleted]
    unchanged: [ConfigMap/kept, ConfigMap/pruned]
  - patch:
      Relic/a: {spec: {keep: [kept], ledger: ledger, owner: owner, ending: null}}
    absent: [ConfigMap/pruned]
    unchanged: [ConfigMap/kept]
    expect:
      ConfigMap/ledger: {data: {$exactly: {theirs: stays, a: hello}}}
      Relic/a: {metadata: {ownerReferences: [{kind: ConfigMap, name: owner}]}}
  - name: the object goes with its owner
    delete: [ConfigMap/owner]
    absent: [Relic/a, ConfigMap/kept]
---
name: each outcome is reported
given:
  - {apiVersion: released.tenon.dev/v1, kind: Relic, metadata: {name: a}, spec: {children: [{name: one}]}}
steps:
  - outcome: {Relic/a: ready Reconciled}
  - patch: {Relic/a: {spec: {ending: because}}}
    outcome: {Relic/a: {is: ready, reason: AsAsked, message: it is ready for a reason}}
  - patch: {Relic/a: {spec: {ending: invalid, children: [{name: two}]}}}
    outcome: {Relic/a: invalid BadSpec}
    absent: [ConfigMap/two]
    expect:
      Relic/a: {status: {conditions: [{type: Ready, status: "False"}, {type: Stalled, status: "True"}]}}
  - patch: {Relic/a: {spec: {ending: failed}}}
    outcome: {Relic/a: failed}
    absent: [ConfigMap/two]
  - patch: {Relic/a: {spec: {ending: waiting}}}
    outcome: {Relic/a: NotYet}
    changed: [ConfigMap/two]
    unchanged: [ConfigMap/one]
  - patch: {Relic/a: {spec: {ending: progressing}}}
    outcome: {Relic/a: {is: progressing, message: {$contains: not healthy}}}
    absent: [ConfigMap/one]
  - patch: {Relic/a: {spec: {children: [{name: three, namespace: elsewhere}]}}}
    outcome: {Relic/a: error Forbidden}
---
name: conditions and Events are passed on
given:
  - {apiVersion: released.tenon.dev/v1, kind: Relic, metadata: {name: a}, spec: {announce: true}}
steps:
  - events:
      - Noted
      - {type: Warning, reason: Warned, message: take care, object: Relic/a}
    expect:
      Relic/a:
        status:
          conditions:
            - {type: Open, status: Unknown}
            - {type: Denied, status: "False", reason: "No"}
            - {type: Sure, status: "True", message: it holds}
  - patch: {Relic/a: {spec: {announce: false}}}
    events: []
    expect:
      Relic/a: {status: {conditions: {$not: {$contains: {type: Sure}}}}}
  - patch: {Relic/a: {spec: {announce: true}}}
    events: {$contains: Warned}
---
name: finalize can hold an object, and let it go
plugin: fixtures/cluster-plugin.yaml
given: [fixtures/inputs.yaml, fixtures/wide.yaml]
steps:
  - patch: {ClusterRelic/wide: {spec: {farewell: waiting}}}
    expect:
      ClusterRelic/wide: {metadata: {finalizers: [tenon.dev/cluster-relic]}}
  - delete: [ClusterRelic/wide]
    outcome: {ClusterRelic/wide: waiting NotYet}
    expect:
      ConfigMap/ledger: {data: {wide: finalized}}
  - patch: {ClusterRelic/wide: {spec: {farewell: null}}}
    absent: [ClusterRelic/wide, ConfigMap/wide]
