ConfigMap/far/distant:
  apiVersion: v1
  data:
    greeting: welcome
  kind: ConfigMap
  metadata:
    annotations:
      released.tenon.dev/note: planned
      tenon.dev/name: far/distant
      tenon.dev/parent-ref: Relic.released.tenon.dev/default/main
    labels:
      app: relic
      tenon.dev/parent: 4d617f6d-0000-4000-8000-00002d67d469
      tenon.dev/plugin: relic
    name: distant
    namespace: far
ConfigMap/far/distant-spare:
  apiVersion: v1
  data:
    greeting: welcome
  kind: ConfigMap
  metadata:
    annotations:
      released.tenon.dev/note: planned
      tenon.dev/name: far/distant-spare
      tenon.dev/parent-ref: Relic.released.tenon.dev/default/main
    labels:
      app: relic
      tenon.dev/parent: 4d617f6d-0000-4000-8000-00002d67d469
      tenon.dev/plugin: relic
    name: distant-spare
    namespace: far
ConfigMap/ledger:
  apiVersion: v1
  data:
    main: welcome
    theirs: stays
  kind: ConfigMap
  metadata:
    name: ledger
    namespace: default
ConfigMap/near:
  apiVersion: v1
  data:
    greeting: welcome
  kind: ConfigMap
  metadata:
    annotations:
      released.tenon.dev/note: planned
      tenon.dev/name: default/near
      tenon.dev/parent-ref: Relic.released.tenon.dev/default/main
    labels:
      app: relic
      tenon.dev/parent: 4d617f6d-0000-4000-8000-00002d67d469
      tenon.dev/plugin: relic
    name: near
    namespace: default
    ownerReferences:
    - apiVersion: released.tenon.dev/v1
      controller: true
      kind: Relic
      name: main
      uid: 4d617f6d-0000-4000-8000-00002d67d469
ConfigMap/retained:
  apiVersion: v1
  data:
    greeting: welcome
  kind: ConfigMap
  metadata:
    annotations:
      released.tenon.dev/note: planned
      tenon.dev/name: default/retained
      tenon.dev/parent-ref: Relic.released.tenon.dev/default/main
      tenon.dev/retain: "true"
    labels:
      app: relic
      tenon.dev/parent: 4d617f6d-0000-4000-8000-00002d67d469
      tenon.dev/plugin: relic
    name: retained
    namespace: default
ConfigMap/sealed:
  apiVersion: v1
  data:
    greeting: welcome
  immutable: true
  kind: ConfigMap
  metadata:
    annotations:
      released.tenon.dev/note: planned
      tenon.dev/name: default/sealed
      tenon.dev/parent-ref: Relic.released.tenon.dev/default/main
    labels:
      app: relic
      tenon.dev/parent: 4d617f6d-0000-4000-8000-00002d67d469
      tenon.dev/plugin: relic
    name: sealed
    namespace: default
    ownerReferences:
    - apiVersion: released.tenon.dev/v1
      controller: true
      kind: Relic
      name: main
      uid: 4d617f6d-0000-4000-8000-00002d67d469
ConfigMap/spare: deleted
Relic/main:
  apiVersion: released.tenon.dev/v1
  kind: Relic
  metadata:
    annotations:
      tenon.dev/conditions: Denied,Open,Sure
    finalizers:
    - tenon.dev/relic
    name: main
    namespace: default
    ownerReferences:
    - apiVersion: v1
      kind: ConfigMap
      name: owner
      uid: 4d656205-0000-4000-8000-0000171c8b8c
  spec:
    announce: true
    children:
    - name: near
    - name: spare
    - name: distant
      namespace: far
    - name: distant-spare
      namespace: far
    - name: retained
      option: retain
    - name: once
      option: ifAbsent
    - name: sealed
      option: recreate
    image: app:1
    ledger: ledger
    owner: owner
    survey: far
  status:
    all:
    - default/source
    - far/source
    children:
    - near
    - once
    - retained
    - sealed
    conditions:
    - lastTransitionTime: "2030-01-01T00:00:00Z"
      message: Up to date
      observedGeneration: 1
      reason: Reconciled
      status: "True"
      type: Ready
    - lastTransitionTime: "2030-01-01T00:00:00Z"
      message: it holds
      observedGeneration: 1
      reason: "Yes"
      status: "True"
      type: Sure
    - lastTransitionTime: "2030-01-01T00:00:00Z"
      message: it does not hold
      observedGeneration: 1
      reason: "No"
      status: "False"
      type: Denied
    - lastTransitionTime: "2030-01-01T00:00:00Z"
      message: nobody knows
      observedGeneration: 1
      reason: Unknown
      status: Unknown
      type: Open
    far: far text
    gadgets: true
    greeting: welcome
    near: near text
    observedGeneration: 1
    other:
    - far/source
    own:
    - default/source
