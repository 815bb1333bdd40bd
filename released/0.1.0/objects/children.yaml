apiVersion: v1
items:
- apiVersion: v1
  data:
    greeting: welcome
  kind: ConfigMap
  metadata:
    annotations:
      released.tenon.dev/note: planned
      tenon.dev/applied: 41905dcff2a78e51
      tenon.dev/name: default/dropped
      tenon.dev/parent-ref: Relic.released.tenon.dev/default/shrinking
    creationTimestamp: "2026-12-26T08:40:34Z"
    labels:
      app: relic
      tenon.dev/parent: fd8ada8e-2cf7-4807-9763-b2878da924af
      tenon.dev/plugin: relic
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:data:
          f:greeting: {}
        f:metadata:
          f:annotations:
            f:released.tenon.dev/note: {}
            f:tenon.dev/applied: {}
            f:tenon.dev/name: {}
            f:tenon.dev/parent-ref: {}
          f:labels:
            f:app: {}
            f:tenon.dev/parent: {}
            f:tenon.dev/plugin: {}
          f:ownerReferences:
            k:{"uid":"fd8ada8e-2cf7-4807-9763-b2878da924af"}: {}
      manager: tenon/relic
      operation: Apply
      time: "2026-12-26T08:40:35Z"
    name: dropped
    namespace: default
    ownerReferences:
    - apiVersion: released.tenon.dev/v1
      controller: true
      kind: Relic
      name: shrinking
      uid: fd8ada8e-2cf7-4807-9763-b2878da924af
    resourceVersion: "288"
    uid: 680d6b09-378f-49f7-8214-041bfb296e85
- apiVersion: v1
  data:
    greeting: hello
  kind: ConfigMap
  metadata:
    annotations:
      released.tenon.dev/note: planned
      tenon.dev/applied: eaec4a479639b4ed
      tenon.dev/name: default/dropped-once
      tenon.dev/parent-ref: Relic.released.tenon.dev/default/shrinking
    creationTimestamp: "2026-12-26T08:40:34Z"
    labels:
      app: relic
      tenon.dev/parent: fd8ada8e-2cf7-4807-9763-b2878da924af
      tenon.dev/plugin: relic
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:data:
          f:greeting: {}
        f:metadata:
          f:annotations:
            f:released.tenon.dev/note: {}
            f:tenon.dev/applied: {}
            f:tenon.dev/name: {}
            f:tenon.dev/parent-ref: {}
          f:labels:
            f:app: {}
            f:tenon.dev/parent: {}
            f:tenon.dev/plugin: {}
          f:ownerReferences:
            k:{"uid":"fd8ada8e-2cf7-4807-9763-b2878da924af"}: {}
      manager: tenon/relic
      operation: Apply
      time: "2026-12-26T08:40:34Z"
    name: dropped-once
    namespace: default
    ownerReferences:
    - apiVersion: released.tenon.dev/v1
      controller: true
      kind: Relic
      name: shrinking
      uid: fd8ada8e-2cf7-4807-9763-b2878da924af
    resourceVersion: "261"
    uid: 922ea7d7-0807-48d4-ad78-f49741a50ea5
- apiVersion: v1
  data:
    greeting: welcome
  kind: ConfigMap
  metadata:
    annotations:
      released.tenon.dev/note: planned
      tenon.dev/applied: 997f0c0b7f5f24ef
      tenon.dev/name: default/dropped-retained
      tenon.dev/parent-ref: Relic.released.tenon.dev/default/shrinking
      tenon.dev/retain: "true"
    creationTimestamp: "2026-12-26T08:40:34Z"
    labels:
      app: relic
      tenon.dev/parent: fd8ada8e-2cf7-4807-9763-b2878da924af
      tenon.dev/plugin: relic
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:data:
          f:greeting: {}
        f:metadata:
          f:annotations:
            f:released.tenon.dev/note: {}
            f:tenon.dev/applied: {}
            f:tenon.dev/name: {}
            f:tenon.dev/parent-ref: {}
            f:tenon.dev/retain: {}
          f:labels:
            f:app: {}
            f:tenon.dev/parent: {}
            f:tenon.dev/plugin: {}
      manager: tenon/relic
      operation: Apply
      time: "2026-12-26T08:40:35Z"
    name: dropped-retained
    namespace: default
    resourceVersion: "293"
    uid: a694c317-0007-4162-ba18-013f6c4852da
- apiVersion: v1
  data:
    greeting: welcome
  kind: ConfigMap
  metadata:
    annotations:
      released.tenon.dev/note: planned
      tenon.dev/applied: 1e5084b96fc9ef5b
      tenon.dev/name: default/left
      tenon.dev/parent-ref: Relic.released.tenon.dev/default/leaving
    creationTimestamp: "2026-12-26T08:40:34Z"
    labels:
      app: relic
      tenon.dev/parent: 90f1ebd0-7793-4573-8ba0-8268bd34a57b
      tenon.dev/plugin: relic
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:data:
          f:greeting: {}
        f:metadata:
          f:annotations:
            f:released.tenon.dev/note: {}
            f:tenon.dev/applied: {}
            f:tenon.dev/name: {}
            f:tenon.dev/parent-ref: {}
          f:labels:
            f:app: {}
            f:tenon.dev/parent: {}
            f:tenon.dev/plugin: {}
          f:ownerReferences:
            k:{"uid":"90f1ebd0-7793-4573-8ba0-8268bd34a57b"}: {}
      manager: tenon/relic
      operation: Apply
      time: "2026-12-26T08:40:35Z"
    name: left
    namespace: default
    ownerReferences:
    - apiVersion: released.tenon.dev/v1
      controller: true
      kind: Relic
      name: leaving
      uid: 90f1ebd0-7793-4573-8ba0-8268bd34a57b
    resourceVersion: "287"
    uid: c86cee29-86ec-4492-b9cc-e0aa88079fad
- apiVersion: v1
  data:
    greeting: welcome
  kind: ConfigMap
  metadata:
    annotations:
      example.test/theirs: stays
      released.tenon.dev/note: planned
      tenon.dev/applied: cc8271755033540a
      tenon.dev/name: default/near
      tenon.dev/parent-ref: Relic.released.tenon.dev/default/main
    creationTimestamp: "2026-12-26T08:40:34Z"
    labels:
      app: relic
      tenon.dev/parent: 938438b9-c5c0-4959-b7fe-11c7920408d5
      tenon.dev/plugin: relic
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:data:
          f:greeting: {}
        f:metadata:
          f:annotations:
            f:released.tenon.dev/note: {}
            f:tenon.dev/applied: {}
            f:tenon.dev/name: {}
            f:tenon.dev/parent-ref: {}
          f:labels:
            f:app: {}
            f:tenon.dev/parent: {}
            f:tenon.dev/plugin: {}
          f:ownerReferences:
            k:{"uid":"938438b9-c5c0-4959-b7fe-11c7920408d5"}: {}
      manager: tenon/relic
      operation: Apply
      time: "2026-12-26T08:40:35Z"
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:annotations:
            f:example.test/theirs: {}
      manager: kubectl-annotate
      operation: Update
      time: "2026-12-26T08:40:36Z"
    name: near
    namespace: default
    ownerReferences:
    - apiVersion: released.tenon.dev/v1
      controller: true
      kind: Relic
      name: main
      uid: 938438b9-c5c0-4959-b7fe-11c7920408d5
    resourceVersion: "304"
    uid: 999648d0-98d1-467f-80a7-f4f53d8c6aec
- apiVersion: v1
  data:
    greeting: hello
  kind: ConfigMap
  metadata:
    annotations:
      released.tenon.dev/note: planned
      tenon.dev/applied: 9c2f6130b3d96a06
      tenon.dev/name: default/once
      tenon.dev/parent-ref: Relic.released.tenon.dev/default/main
    creationTimestamp: "2026-12-26T08:40:34Z"
    labels:
      app: relic
      tenon.dev/parent: 938438b9-c5c0-4959-b7fe-11c7920408d5
      tenon.dev/plugin: relic
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:data:
          f:greeting: {}
        f:metadata:
          f:annotations:
            f:released.tenon.dev/note: {}
            f:tenon.dev/applied: {}
            f:tenon.dev/name: {}
            f:tenon.dev/parent-ref: {}
          f:labels:
            f:app: {}
            f:tenon.dev/parent: {}
            f:tenon.dev/plugin: {}
          f:ownerReferences:
            k:{"uid":"938438b9-c5c0-4959-b7fe-11c7920408d5"}: {}
      manager: tenon/relic
      operation: Apply
      time: "2026-12-26T08:40:34Z"
    name: once
    namespace: default
    ownerReferences:
    - apiVersion: released.tenon.dev/v1
      controller: true
      kind: Relic
      name: main
      uid: 938438b9-c5c0-4959-b7fe-11c7920408d5
    resourceVersion: "267"
    uid: 10086940-35ab-4fa8-9bf2-2cd039e17f14
- apiVersion: v1
  data:
    greeting: welcome
  kind: ConfigMap
  metadata:
    annotations:
      released.tenon.dev/note: planned
      tenon.dev/applied: a44a8d04f246be1b
      tenon.dev/name: default/retained
      tenon.dev/parent-ref: Relic.released.tenon.dev/default/main
      tenon.dev/retain: "true"
    creationTimestamp: "2026-12-26T08:40:34Z"
    labels:
      app: relic
      tenon.dev/parent: 938438b9-c5c0-4959-b7fe-11c7920408d5
      tenon.dev/plugin: relic
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:data:
          f:greeting: {}
        f:metadata:
          f:annotations:
            f:released.tenon.dev/note: {}
            f:tenon.dev/applied: {}
            f:tenon.dev/name: {}
            f:tenon.dev/parent-ref: {}
            f:tenon.dev/retain: {}
          f:labels:
            f:app: {}
            f:tenon.dev/parent: {}
            f:tenon.dev/plugin: {}
      manager: tenon/relic
      operation: Apply
      time: "2026-12-26T08:40:35Z"
    name: retained
    namespace: default
    resourceVersion: "299"
    uid: 474faa0f-cbbb-4a28-8800-63ed22c1c6d8
- apiVersion: v1
  data:
    greeting: welcome
  immutable: true
  kind: ConfigMap
  metadata:
    annotations:
      released.tenon.dev/note: planned
      tenon.dev/applied: f34a738796861b87
      tenon.dev/name: default/sealed
      tenon.dev/parent-ref: Relic.released.tenon.dev/default/main
    creationTimestamp: "2026-12-26T08:40:35Z"
    labels:
      app: relic
      tenon.dev/parent: 938438b9-c5c0-4959-b7fe-11c7920408d5
      tenon.dev/plugin: relic
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:data:
          f:greeting: {}
        f:immutable: {}
        f:metadata:
          f:annotations:
            f:released.tenon.dev/note: {}
            f:tenon.dev/applied: {}
            f:tenon.dev/name: {}
            f:tenon.dev/parent-ref: {}
          f:labels:
            f:app: {}
            f:tenon.dev/parent: {}
            f:tenon.dev/plugin: {}
          f:ownerReferences:
            k:{"uid":"938438b9-c5c0-4959-b7fe-11c7920408d5"}: {}
      manager: tenon/relic
      operation: Apply
      time: "2026-12-26T08:40:35Z"
    name: sealed
    namespace: default
    ownerReferences:
    - apiVersion: released.tenon.dev/v1
      controller: true
      kind: Relic
      name: main
      uid: 938438b9-c5c0-4959-b7fe-11c7920408d5
    resourceVersion: "301"
    uid: de0d0d9d-a083-42a0-8a1a-87f57bc04a66
- apiVersion: v1
  data:
    greeting: welcome
  kind: ConfigMap
  metadata:
    annotations:
      released.tenon.dev/note: planned
      tenon.dev/applied: bd3706814c33a932
      tenon.dev/name: default/spare
      tenon.dev/parent-ref: Relic.released.tenon.dev/default/main
    creationTimestamp: "2026-12-26T08:40:34Z"
    labels:
      app: relic
      tenon.dev/parent: 938438b9-c5c0-4959-b7fe-11c7920408d5
      tenon.dev/plugin: relic
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:data:
          f:greeting: {}
        f:metadata:
          f:annotations:
            f:released.tenon.dev/note: {}
            f:tenon.dev/applied: {}
            f:tenon.dev/name: {}
            f:tenon.dev/parent-ref: {}
          f:labels:
            f:app: {}
            f:tenon.dev/parent: {}
            f:tenon.dev/plugin: {}
          f:ownerReferences:
            k:{"uid":"938438b9-c5c0-4959-b7fe-11c7920408d5"}: {}
      manager: tenon/relic
      operation: Apply
      time: "2026-12-26T08:40:35Z"
    name: spare
    namespace: default
    ownerReferences:
    - apiVersion: released.tenon.dev/v1
      controller: true
      kind: Relic
      name: main
      uid: 938438b9-c5c0-4959-b7fe-11c7920408d5
    resourceVersion: "292"
    uid: 31360f2a-5edc-4be7-9ca7-e1ee43c5b99f
- apiVersion: v1
  data:
    greeting: hello
  kind: ConfigMap
  metadata:
    annotations:
      released.tenon.dev/note: planned
      tenon.dev/applied: e626ec39a1703378
      tenon.dev/name: default/wide
      tenon.dev/parent-ref: ClusterRelic.released.tenon.dev/wide
    creationTimestamp: "2026-12-26T08:40:34Z"
    labels:
      app: relic
      tenon.dev/parent: d4494a16-1c21-4e9e-842f-b5a2d37b8df0
      tenon.dev/plugin: cluster-relic
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:data:
          f:greeting: {}
        f:metadata:
          f:annotations:
            f:released.tenon.dev/note: {}
            f:tenon.dev/applied: {}
            f:tenon.dev/name: {}
            f:tenon.dev/parent-ref: {}
          f:labels:
            f:app: {}
            f:tenon.dev/parent: {}
            f:tenon.dev/plugin: {}
          f:ownerReferences:
            k:{"uid":"d4494a16-1c21-4e9e-842f-b5a2d37b8df0"}: {}
      manager: tenon/cluster-relic
      operation: Apply
      time: "2026-12-26T08:40:34Z"
    name: wide
    namespace: default
    ownerReferences:
    - apiVersion: released.tenon.dev/v1
      controller: true
      kind: ClusterRelic
      name: wide
      uid: d4494a16-1c21-4e9e-842f-b5a2d37b8df0
    resourceVersion: "247"
    uid: a8f912d4-4cc3-4b97-bf0c-4a496df8ffcf
- apiVersion: v1
  data:
    greeting: hello
  kind: ConfigMap
  metadata:
    annotations:
      released.tenon.dev/note: planned
      tenon.dev/applied: 21d089d40389d567
      tenon.dev/name: default/wide-spare
      tenon.dev/parent-ref: ClusterRelic.released.tenon.dev/wide
    creationTimestamp: "2026-12-26T08:40:34Z"
    labels:
      app: relic
      tenon.dev/parent: d4494a16-1c21-4e9e-842f-b5a2d37b8df0
      tenon.dev/plugin: cluster-relic
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:data:
          f:greeting: {}
        f:metadata:
          f:annotations:
            f:released.tenon.dev/note: {}
            f:tenon.dev/applied: {}
            f:tenon.dev/name: {}
            f:tenon.dev/parent-ref: {}
          f:labels:
            f:app: {}
            f:tenon.dev/parent: {}
            f:tenon.dev/plugin: {}
          f:ownerReferences:
            k:{"uid":"d4494a16-1c21-4e9e-842f-b5a2d37b8df0"}: {}
      manager: tenon/cluster-relic
      operation: Apply
      time: "2026-12-26T08:40:34Z"
    name: wide-spare
    namespace: default
    ownerReferences:
    - apiVersion: released.tenon.dev/v1
      controller: true
      kind: ClusterRelic
      name: wide
      uid: d4494a16-1c21-4e9e-842f-b5a2d37b8df0
    resourceVersion: "251"
    uid: 6e5b0fef-33ab-4048-bc3a-ff9bdc3dfc6a
- apiVersion: v1
  data:
    greeting: welcome
  kind: ConfigMap
  metadata:
    annotations:
      released.tenon.dev/note: planned
      tenon.dev/applied: d250dc3a2ba446b2
      tenon.dev/name: far/distant
      tenon.dev/parent-ref: Relic.released.tenon.dev/default/main
    creationTimestamp: "2026-12-26T08:40:34Z"
    labels:
      app: relic
      tenon.dev/parent: 938438b9-c5c0-4959-b7fe-11c7920408d5
      tenon.dev/plugin: relic
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:data:
          f:greeting: {}
        f:metadata:
          f:annotations:
            f:released.tenon.dev/note: {}
            f:tenon.dev/applied: {}
            f:tenon.dev/name: {}
            f:tenon.dev/parent-ref: {}
          f:labels:
            f:app: {}
            f:tenon.dev/parent: {}
            f:tenon.dev/plugin: {}
      manager: tenon/relic
      operation: Apply
      time: "2026-12-26T08:40:35Z"
    name: distant
    namespace: far
    resourceVersion: "296"
    uid: 183227d5-b9d2-43ec-a2df-220f938d7109
- apiVersion: v1
  data:
    greeting: welcome
  kind: ConfigMap
  metadata:
    annotations:
      released.tenon.dev/note: planned
      tenon.dev/applied: 9498ccaddb012ec0
      tenon.dev/name: far/distant-spare
      tenon.dev/parent-ref: Relic.released.tenon.dev/default/main
    creationTimestamp: "2026-12-26T08:40:34Z"
    labels:
      app: relic
      tenon.dev/parent: 938438b9-c5c0-4959-b7fe-11c7920408d5
      tenon.dev/plugin: relic
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:data:
          f:greeting: {}
        f:metadata:
          f:annotations:
            f:released.tenon.dev/note: {}
            f:tenon.dev/applied: {}
            f:tenon.dev/name: {}
            f:tenon.dev/parent-ref: {}
          f:labels:
            f:app: {}
            f:tenon.dev/parent: {}
            f:tenon.dev/plugin: {}
      manager: tenon/relic
      operation: Apply
      time: "2026-12-26T08:40:35Z"
    name: distant-spare
    namespace: far
    resourceVersion: "298"
    uid: 14843251-5858-417b-b814-8fa5e37d8a73
- apiVersion: v1
  data:
    greeting: welcome
  kind: ConfigMap
  metadata:
    annotations:
      released.tenon.dev/note: planned
      tenon.dev/applied: 005fc40ae74ff6ca
      tenon.dev/name: far/dropped
      tenon.dev/parent-ref: Relic.released.tenon.dev/default/shrinking
    creationTimestamp: "2026-12-26T08:40:34Z"
    labels:
      app: relic
      tenon.dev/parent: fd8ada8e-2cf7-4807-9763-b2878da924af
      tenon.dev/plugin: relic
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:data:
          f:greeting: {}
        f:metadata:
          f:annotations:
            f:released.tenon.dev/note: {}
            f:tenon.dev/applied: {}
            f:tenon.dev/name: {}
            f:tenon.dev/parent-ref: {}
          f:labels:
            f:app: {}
            f:tenon.dev/parent: {}
            f:tenon.dev/plugin: {}
      manager: tenon/relic
      operation: Apply
      time: "2026-12-26T08:40:35Z"
    name: dropped
    namespace: far
    resourceVersion: "290"
    uid: 172111ca-7513-459f-8a1c-139b270588f2
- apiVersion: v1
  data:
    greeting: welcome
  kind: ConfigMap
  metadata:
    annotations:
      released.tenon.dev/note: planned
      tenon.dev/applied: 2c2cb2c24e3e0db0
      tenon.dev/name: far/left
      tenon.dev/parent-ref: Relic.released.tenon.dev/default/leaving
    creationTimestamp: "2026-12-26T08:40:34Z"
    labels:
      app: relic
      tenon.dev/parent: 90f1ebd0-7793-4573-8ba0-8268bd34a57b
      tenon.dev/plugin: relic
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:data:
          f:greeting: {}
        f:metadata:
          f:annotations:
            f:released.tenon.dev/note: {}
            f:tenon.dev/applied: {}
            f:tenon.dev/name: {}
            f:tenon.dev/parent-ref: {}
          f:labels:
            f:app: {}
            f:tenon.dev/parent: {}
            f:tenon.dev/plugin: {}
      manager: tenon/relic
      operation: Apply
      time: "2026-12-26T08:40:35Z"
    name: left
    namespace: far
    resourceVersion: "289"
    uid: 77fea7fc-2469-4487-9da8-3811294305ad
- apiVersion: v1
  data:
    greeting: welcome
  kind: ConfigMap
  metadata:
    annotations:
      released.tenon.dev/note: planned
      tenon.dev/applied: 34ec289a4169545f
      tenon.dev/name: far/left-retained
      tenon.dev/parent-ref: Relic.released.tenon.dev/default/leaving
      tenon.dev/retain: "true"
    creationTimestamp: "2026-12-26T08:40:34Z"
    labels:
      app: relic
      tenon.dev/parent: 90f1ebd0-7793-4573-8ba0-8268bd34a57b
      tenon.dev/plugin: relic
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:data:
          f:greeting: {}
        f:metadata:
          f:annotations:
            f:released.tenon.dev/note: {}
            f:tenon.dev/applied: {}
            f:tenon.dev/name: {}
            f:tenon.dev/parent-ref: {}
            f:tenon.dev/retain: {}
          f:labels:
            f:app: {}
            f:tenon.dev/parent: {}
            f:tenon.dev/plugin: {}
      manager: tenon/relic
      operation: Apply
      time: "2026-12-26T08:40:35Z"
    name: left-retained
    namespace: far
    resourceVersion: "294"
    uid: bae714fc-2bef-4f09-9746-1e4602891507
- apiVersion: v1
  data:
    password: b01nVGV1UlVDN2xuSnF2dQ==
  kind: Secret
  metadata:
    annotations:
      tenon.dev/applied: e0bb9f5efeb5040a
      tenon.dev/name: default/main
      tenon.dev/parent-ref: Relic.released.tenon.dev/default/main
    creationTimestamp: "2026-12-26T08:40:34Z"
    labels:
      tenon.dev/parent: 938438b9-c5c0-4959-b7fe-11c7920408d5
      tenon.dev/plugin: relic
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:data:
          f:password: {}
        f:metadata:
          f:annotations:
            f:tenon.dev/applied: {}
            f:tenon.dev/name: {}
            f:tenon.dev/parent-ref: {}
          f:labels:
            f:tenon.dev/parent: {}
            f:tenon.dev/plugin: {}
          f:ownerReferences:
            k:{"uid":"938438b9-c5c0-4959-b7fe-11c7920408d5"}: {}
      manager: tenon/relic
      operation: Apply
      time: "2026-12-26T08:40:34Z"
    name: main
    namespace: default
    ownerReferences:
    - apiVersion: released.tenon.dev/v1
      controller: true
      kind: Relic
      name: main
      uid: 938438b9-c5c0-4959-b7fe-11c7920408d5
    resourceVersion: "272"
    uid: 86d6707c-f7fe-4b84-bb7d-f9058321412d
  type: Opaque
- apiVersion: v1
  kind: Service
  metadata:
    annotations:
      tenon.dev/applied: cd5b5af6c6d1bb0a
      tenon.dev/name: default/main
      tenon.dev/parent-ref: Relic.released.tenon.dev/default/main
    creationTimestamp: "2026-12-26T08:40:34Z"
    labels:
      tenon.dev/parent: 938438b9-c5c0-4959-b7fe-11c7920408d5
      tenon.dev/plugin: relic
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:annotations:
            f:tenon.dev/applied: {}
            f:tenon.dev/name: {}
            f:tenon.dev/parent-ref: {}
          f:labels:
            f:tenon.dev/parent: {}
            f:tenon.dev/plugin: {}
          f:ownerReferences:
            k:{"uid":"938438b9-c5c0-4959-b7fe-11c7920408d5"}: {}
        f:spec:
          f:ports:
            k:{"port":80,"protocol":"TCP"}:
              .: {}
              f:port: {}
              f:targetPort: {}
          f:selector: {}
      manager: tenon/relic
      operation: Apply
      time: "2026-12-26T08:40:34Z"
    name: main
    namespace: default
    ownerReferences:
    - apiVersion: released.tenon.dev/v1
      controller: true
      kind: Relic
      name: main
      uid: 938438b9-c5c0-4959-b7fe-11c7920408d5
    resourceVersion: "271"
    uid: 57f8fe14-ff1f-4cff-9912-de7b5a0bb7f0
  spec:
    clusterIP: 10.96.56.246
    clusterIPs:
    - 10.96.56.246
    internalTrafficPolicy: Cluster
    ipFamilies:
    - IPv4
    ipFamilyPolicy: SingleStack
    ports:
    - port: 80
      protocol: TCP
      targetPort: 8080
    selector:
      app: main
    sessionAffinity: None
    type: ClusterIP
  status:
    loadBalancer: {}
- apiVersion: apps/v1
  kind: Deployment
  metadata:
    annotations:
      tenon.dev/applied: a289ecf5e405ed9e
      tenon.dev/name: default/main
      tenon.dev/parent-ref: Relic.released.tenon.dev/default/main
    creationTimestamp: "2026-12-26T08:40:34Z"
    generation: 1
    labels:
      tenon.dev/parent: 938438b9-c5c0-4959-b7fe-11c7920408d5
      tenon.dev/plugin: relic
    managedFields:
    - apiVersion: apps/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:annotations:
            f:tenon.dev/applied: {}
            f:tenon.dev/name: {}
            f:tenon.dev/parent-ref: {}
          f:labels:
            f:tenon.dev/parent: {}
            f:tenon.dev/plugin: {}
          f:ownerReferences:
            k:{"uid":"938438b9-c5c0-4959-b7fe-11c7920408d5"}: {}
        f:spec:
          f:replicas: {}
          f:selector: {}
          f:template:
            f:metadata:
              f:labels:
                f:app: {}
            f:spec:
              f:containers:
                k:{"name":"main"}:
                  .: {}
                  f:env:
                    k:{"name":"RELIC"}:
                      .: {}
                      f:name: {}
                      f:value: {}
                  f:image: {}
                  f:name: {}
                  f:ports:
                    k:{"containerPort":8080,"protocol":"TCP"}:
                      .: {}
                      f:containerPort: {}
                  f:resources:
                    f:requests:
                      f:cpu: {}
      manager: tenon/relic
      operation: Apply
      time: "2026-12-26T08:40:34Z"
    - apiVersion: apps/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:status:
          f:observedGeneration: {}
      manager: kubectl-patch
      operation: Update
      subresource: status
      time: "2026-12-26T08:40:37Z"
    name: main
    namespace: default
    ownerReferences:
    - apiVersion: released.tenon.dev/v1
      controller: true
      kind: Relic
      name: main
      uid: 938438b9-c5c0-4959-b7fe-11c7920408d5
    resourceVersion: "305"
    uid: 287ad20c-1cb3-466d-8ea5-226bc1481e47
  spec:
    progressDeadlineSeconds: 600
    replicas: 2
    revisionHistoryLimit: 10
    selector:
      matchLabels:
        app: main
    strategy:
      rollingUpdate:
        maxSurge: 25%
        maxUnavailable: 25%
      type: RollingUpdate
    template:
      metadata:
        labels:
          app: main
      spec:
        containers:
        - env:
          - name: RELIC
            value: main
          image: app:1
          imagePullPolicy: IfNotPresent
          name: main
          ports:
          - containerPort: 8080
            protocol: TCP
          resources:
            requests:
              cpu: 500m
          terminationMessagePath: /dev/termination-log
          terminationMessagePolicy: File
        dnsPolicy: ClusterFirst
        restartPolicy: Always
        schedulerName: default-scheduler
        securityContext: {}
        terminationGracePeriodSeconds: 30
  status:
    observedGeneration: 1
kind: List
metadata:
  resourceVersion: ""
