name: a case sets its namespace, config, grants and unserved kinds
namespace: shop
config: {greeting: welcome}
grants:
  - {apiGroup: "", kind: ConfigMap, access: write, adopt: true, namespaces: [depot]}
unserved: [Gadget]
given:
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: theirs, namespace: depot}, data: {old: value}}
  - apiVersion: released.tenon.dev/v1
    kind: Relic
    metadata: {name: a}
    spec: {survey: depot, children: [{name: one}, {name: theirs, namespace: depot}]}
steps:
  - expect:
      Relic.released.tenon.dev/shop/a: {status: {gadgets: false}}
      ConfigMap/one: {metadata: {namespace: shop}, data: {greeting: welcome}}
      ConfigMap/depot/theirs: {data: {$exactly: {greeting: welcome}}}
---
name: a case sets the clock, and a step moves it
now: "2040-01-01T00:00:00Z"
given:
  # It expires on the third of January.
  - {apiVersion: released.tenon.dev/v1, kind: Relic, metadata: {name: a}, spec: {expires: 2209161600}}
steps:
  - expect: {Relic/a: {status: {expired: false}}}
  - advance: 1d
    writes: 0
  - advance: 24h
    writes: 1
    expect: {Relic/a: {status: {expired: true}}}
---
name: the clock starts in 2030 by default
given:
  - {apiVersion: released.tenon.dev/v1, kind: Relic, metadata: {name: a}, spec: {expires: 1893456060}}
steps:
  - expect: {Relic/a: {status: {expired: false}}}
  - advance: 1m
    expect: {Relic/a: {status: {expired: true}}}
---
name: a case holds its own Plugin and CRD
plugin:
  apiVersion: tenon.dev/v1
  kind: Plugin
  metadata: {name: inline}
  spec:
    reconciles: [{apiVersion: inline.tenon.dev/v1, kind: Trinket, namespaces: ["def*"]}]
    grants: [{kind: ConfigMap, access: write}]
given:
  - apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata: {name: trinkets.inline.tenon.dev}
    spec:
      group: inline.tenon.dev
      scope: Namespaced
      names: {kind: Trinket, plural: trinkets}
      versions:
        - name: v1
          served: true
          storage: true
          subresources: {status: {}}
          schema:
            openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
  - {apiVersion: inline.tenon.dev/v1, kind: Trinket, metadata: {name: a}, spec: {children: [{name: one}], ending: invalid}}
steps:
  - outcome: {Trinket/a: invalid}
    events: [{type: Warning, reason: BadSpec}]
  - apply:
      - {apiVersion: inline.tenon.dev/v1, kind: Trinket, metadata: {name: a}, spec: {children: [{name: one}]}}
    expect:
      ConfigMap/one: {metadata: {labels: {tenon.dev/plugin: inline}}}
      Trinket/a: {spec: {ending: null}, status: null}
---
name: given keeps a status, and finds an owner that has no uid
given:
  - {apiVersion: released.tenon.dev/v1, kind: Relic, metadata: {name: a}, spec: {image: "app:1"}, status: {theirs: stays}}
  - apiVersion: v1
    kind: Secret
    metadata:
      name: dependent
      ownerReferences: [{apiVersion: released.tenon.dev/v1, kind: Relic, name: a}]
    stringData: {key: value}
steps:
  - expect:
      Relic/a: {status: {theirs: stays, greeting: hello}}
      Secret/dependent: {data: {key: dmFsdWU=}, stringData: {key: value}}
  - name: a patch sets a status
    patch: {Deployment.apps/a: {status: {readyReplicas: 2}}}
    writes: 0
    expect: {Deployment/a: {status: {readyReplicas: 2}}}
  - name: an edit to a child is undone
    patch: {Deployment/a: {spec: {replicas: 7}}}
    writes: 1
    expect: {Deployment/a: {spec: {replicas: 2}}}
  - delete: [Relic/a]
    absent: [Secret/dependent]
---
name: every matcher holds
given: [fixtures/inputs.yaml, fixtures/main.yaml]
steps:
  - expect:
      ConfigMap/near:
        metadata: {uid: {$any: true}, deletionTimestamp: {$not: {$any: true}}}
        data: {$exactly: {greeting: hello}}
        binaryData: null
      Deployment/main:
        spec: {template: {spec: {containers: [{image: {$contains: ":1"}, env: {$contains: {name: RELIC}}}]}}}
      Relic/main:
        status:
          near: {$contains: [near, text]}
          far: {$not: near text}
          all: {$contains: [far/source, default/source]}
          children: {$contains: sealed, $not: {$contains: distant}}
          conditions: [{type: Ready, status: "True"}]
---
name: snapshots hold what each step changed
given: [fixtures/inputs.yaml, fixtures/main.yaml]
steps:
  - snapshot: snapshots/created.yaml
  - config: {greeting: welcome, skip: spare}
    snapshot: snapshots/changed.yaml
  - delete: [Relic/main]
    snapshot: snapshots/deleted.yaml
---
name: a first run writes each child and the status once
given:
  - {apiVersion: released.tenon.dev/v1, kind: Relic, metadata: {name: a}, spec: {children: [{name: one}, {name: two}]}}
steps:
  - writes: 3
    events: []
