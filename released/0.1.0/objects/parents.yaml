apiVersion: v1
items:
- apiVersion: released.tenon.dev/v1
  kind: Relic
  metadata:
    creationTimestamp: "2026-12-26T08:40:33Z"
    finalizers:
    - tenon.dev/relic
    generation: 1
    managedFields:
    - apiVersion: released.tenon.dev/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:spec:
          .: {}
          f:children: {}
      manager: kubectl
      operation: Apply
      time: "2026-12-26T08:40:33Z"
    - apiVersion: released.tenon.dev/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:finalizers:
            .: {}
            v:"tenon.dev/relic": {}
      manager: tenon/relic
      operation: Update
      time: "2026-12-26T08:40:34Z"
    - apiVersion: released.tenon.dev/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:status:
          .: {}
          f:conditions: {}
          f:greeting: {}
          f:observedGeneration: {}
      manager: tenon/relic
      operation: Update
      subresource: status
      time: "2026-12-26T08:40:35Z"
    name: leaving
    namespace: default
    resourceVersion: "297"
    uid: 90f1ebd0-7793-4573-8ba0-8268bd34a57b
  spec:
    children:
    - name: left
    - name: left
      namespace: far
    - name: left-retained
      namespace: far
      option: retain
  status:
    conditions:
    - lastTransitionTime: "2026-12-26T08:40:34Z"
      message: Up to date
      observedGeneration: 1
      reason: Reconciled
      status: "True"
      type: Ready
    greeting: welcome
    observedGeneration: 1
- apiVersion: released.tenon.dev/v1
  kind: Relic
  metadata:
    annotations:
      tenon.dev/conditions: Denied,Open,Sure
    creationTimestamp: "2026-12-26T08:40:33Z"
    finalizers:
    - tenon.dev/relic
    generation: 2
    managedFields:
    - apiVersion: released.tenon.dev/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:spec:
          .: {}
          f:announce: {}
          f:children: {}
          f:image: {}
          f:ledger: {}
          f:owner: {}
          f:survey: {}
      manager: kubectl
      operation: Apply
      time: "2026-12-26T08:40:33Z"
    - apiVersion: released.tenon.dev/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:spec:
          f:password: {}
      manager: kubectl-patch
      operation: Update
      time: "2026-12-26T08:40:33Z"
    - apiVersion: released.tenon.dev/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:annotations:
            .: {}
            f:tenon.dev/conditions: {}
          f:finalizers:
            .: {}
            v:"tenon.dev/relic": {}
          f:ownerReferences:
            .: {}
            k:{"uid":"5bd468f0-fc7a-4414-b259-819abe9c3f93"}: {}
      manager: tenon/relic
      operation: Update
      time: "2026-12-26T08:40:34Z"
    - apiVersion: released.tenon.dev/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:status:
          .: {}
          f:all: {}
          f:children: {}
          f:conditions: {}
          f:far: {}
          f:gadgets: {}
          f:greeting: {}
          f:near: {}
          f:observedGeneration: {}
          f:other: {}
          f:own: {}
      manager: tenon/relic
      operation: Update
      subresource: status
      time: "2026-12-26T08:40:35Z"
    name: main
    namespace: default
    ownerReferences:
    - apiVersion: v1
      kind: ConfigMap
      name: owner
      uid: 5bd468f0-fc7a-4414-b259-819abe9c3f93
    resourceVersion: "303"
    uid: 938438b9-c5c0-4959-b7fe-11c7920408d5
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
    password: true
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
    - spare
    conditions:
    - lastTransitionTime: "2026-12-26T08:40:34Z"
      message: Up to date
      observedGeneration: 2
      reason: Reconciled
      status: "True"
      type: Ready
    - lastTransitionTime: "2026-12-26T08:40:34Z"
      message: it holds
      observedGeneration: 2
      reason: "Yes"
      status: "True"
      type: Sure
    - lastTransitionTime: "2026-12-26T08:40:34Z"
      message: it does not hold
      observedGeneration: 2
      reason: "No"
      status: "False"
      type: Denied
    - lastTransitionTime: "2026-12-26T08:40:34Z"
      message: nobody knows
      observedGeneration: 2
      reason: Unknown
      status: Unknown
      type: Open
    far: far text
    gadgets: false
    greeting: welcome
    near: near text
    observedGeneration: 2
    other:
    - far/source
    own:
    - default/source
- apiVersion: released.tenon.dev/v1
  kind: Relic
  metadata:
    creationTimestamp: "2026-12-26T08:40:33Z"
    finalizers:
    - tenon.dev/relic
    generation: 1
    managedFields:
    - apiVersion: released.tenon.dev/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:spec:
          .: {}
          f:children: {}
      manager: kubectl
      operation: Apply
      time: "2026-12-26T08:40:33Z"
    - apiVersion: released.tenon.dev/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:finalizers:
            .: {}
            v:"tenon.dev/relic": {}
      manager: tenon/relic
      operation: Update
      time: "2026-12-26T08:40:34Z"
    - apiVersion: released.tenon.dev/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:status:
          .: {}
          f:conditions: {}
          f:greeting: {}
          f:observedGeneration: {}
      manager: tenon/relic
      operation: Update
      subresource: status
      time: "2026-12-26T08:40:35Z"
    name: shrinking
    namespace: default
    resourceVersion: "295"
    uid: fd8ada8e-2cf7-4807-9763-b2878da924af
  spec:
    children:
    - name: dropped
    - name: dropped
      namespace: far
    - name: dropped-once
      option: ifAbsent
    - name: dropped-retained
      option: retain
  status:
    conditions:
    - lastTransitionTime: "2026-12-26T08:40:34Z"
      message: Up to date
      observedGeneration: 1
      reason: Reconciled
      status: "True"
      type: Ready
    greeting: welcome
    observedGeneration: 1
- apiVersion: released.tenon.dev/v1
  kind: ClusterRelic
  metadata:
    creationTimestamp: "2026-12-26T08:40:33Z"
    finalizers:
    - tenon.dev/cluster-relic
    generation: 1
    managedFields:
    - apiVersion: released.tenon.dev/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:spec:
          .: {}
          f:children: {}
          f:home: {}
          f:ledger: {}
      manager: kubectl
      operation: Apply
      time: "2026-12-26T08:40:33Z"
    - apiVersion: released.tenon.dev/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:finalizers:
            .: {}
            v:"tenon.dev/cluster-relic": {}
      manager: tenon/cluster-relic
      operation: Update
      time: "2026-12-26T08:40:34Z"
    - apiVersion: released.tenon.dev/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:status:
          .: {}
          f:conditions: {}
          f:greeting: {}
          f:observedGeneration: {}
      manager: tenon/cluster-relic
      operation: Update
      subresource: status
      time: "2026-12-26T08:40:34Z"
    name: wide
    resourceVersion: "258"
    uid: d4494a16-1c21-4e9e-842f-b5a2d37b8df0
  spec:
    children:
    - name: wide
    - name: wide-spare
    home: default
    ledger: ledger
  status:
    conditions:
    - lastTransitionTime: "2026-12-26T08:40:34Z"
      message: Up to date
      observedGeneration: 1
      reason: Reconciled
      status: "True"
      type: Ready
    greeting: hello
    observedGeneration: 1
kind: List
metadata:
  resourceVersion: ""
