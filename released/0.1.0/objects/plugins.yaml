apiVersion: v1
items:
- apiVersion: tenon.dev/v1
  kind: Plugin
  metadata:
    annotations:
      tenon.dev/held-kinds: ClusterRelic.released.tenon.dev
    creationTimestamp: "2026-12-26T08:40:33Z"
    finalizers:
    - tenon.dev/release.objects
    generation: 2
    managedFields:
    - apiVersion: tenon.dev/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:spec:
          f:config:
            f:greeting: {}
          f:grants: {}
          f:limits:
            f:timeout: {}
          f:reconciles: {}
      manager: kubectl
      operation: Apply
      time: "2026-12-26T08:40:33Z"
    - apiVersion: tenon.dev/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:annotations:
            .: {}
            f:tenon.dev/held-kinds: {}
          f:finalizers:
            .: {}
            v:"tenon.dev/release.objects": {}
      manager: tenon
      operation: Update
      time: "2026-12-26T08:40:34Z"
    - apiVersion: tenon.dev/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:spec:
          f:config:
            f:skip: {}
      manager: kubectl-patch
      operation: Update
      time: "2026-12-26T08:40:35Z"
    - apiVersion: tenon.dev/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:status:
          .: {}
          f:active:
            .: {}
            f:digest: {}
            f:revision: {}
            f:source: {}
          f:candidate:
            .: {}
            f:digest: {}
            f:revision: {}
            f:source: {}
          f:claims: {}
          f:conditions:
            .: {}
            k:{"type":"Ready"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"Stalled"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"UpToDate"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
          f:history: {}
          f:lease: {}
          f:objects:
            .: {}
            f:ready: {}
            f:total: {}
          f:observedGeneration: {}
      manager: tenon
      operation: Update
      subresource: status
      time: "2026-12-26T08:40:35Z"
    name: cluster-relic
    resourceVersion: "282"
    uid: ffb8bc2a-3fa6-4728-9f45-e0b02fa40a7a
  spec:
    config:
      greeting: hello
      skip: wide-spare
    grants:
    - access: write
      apiGroup: ""
      kind: ConfigMap
      names:
      - wide
      - wide-spare
      namespaces:
      - default
    - access: patch
      apiGroup: ""
      kind: ConfigMap
      names:
      - ledger
      namespaces:
      - default
    limits:
      timeout: 10s
    reconciles:
    - apiVersion: released.tenon.dev/v1
      finalize: true
      kind: ClusterRelic
      labelSelector: '!ignored'
      status: true
  status:
    active:
      digest: sha256:ef4ad37ff0655e2a3a865957f29510b75afb0e3c0f394f576287c167f795c2b9
      revision: 51ef830fe2f6ec50
      source: ConfigMap
    candidate:
      digest: sha256:ef4ad37ff0655e2a3a865957f29510b75afb0e3c0f394f576287c167f795c2b9
      revision: 648a0d9fc7eb7452
      source: ConfigMap
    claims:
    - apiVersion: released.tenon.dev/v1
      finalize: true
      kind: ClusterRelic
      labelSelector: '!ignored'
      status: true
    conditions:
    - lastTransitionTime: "2026-12-26T08:40:34Z"
      message: revision 51ef830fe2f6ec50 is running
      observedGeneration: 2
      reason: Running
      status: "True"
      type: Ready
    - lastTransitionTime: "2026-12-26T08:40:35Z"
      message: 'revision 648a0d9fc7eb7452 would delete or recreate 1 objects, and
        rollout.maxDeletes is 0: ConfigMap default/wide-spare. See it all with `tenon
        diff cluster-relic`. To run it all the same: `tenon approve cluster-relic
        648a0d9fc7eb7452`'
      observedGeneration: 2
      reason: ApprovalNeeded
      status: "False"
      type: UpToDate
    - lastTransitionTime: "2026-12-26T08:40:35Z"
      message: 'revision 648a0d9fc7eb7452 would delete or recreate 1 objects, and
        rollout.maxDeletes is 0: ConfigMap default/wide-spare. See it all with `tenon
        diff cluster-relic`. To run it all the same: `tenon approve cluster-relic
        648a0d9fc7eb7452`'
      observedGeneration: 2
      reason: ApprovalNeeded
      status: "True"
      type: Stalled
    history:
    - digest: sha256:ef4ad37ff0655e2a3a865957f29510b75afb0e3c0f394f576287c167f795c2b9
      revision: 51ef830fe2f6ec50
      source: ConfigMap
      specDigest: sha256:dd4edb197a0f27ce708446d5bb30ed195c1dda983079837a2a66300d367642b3
    lease: tenon
    objects:
      ready: 1
      total: 1
    observedGeneration: 2
- apiVersion: tenon.dev/v1
  kind: Plugin
  metadata:
    annotations:
      tenon.dev/held-kinds: Relic.released.tenon.dev
    creationTimestamp: "2026-12-26T08:40:33Z"
    finalizers:
    - tenon.dev/release.objects
    generation: 2
    managedFields:
    - apiVersion: tenon.dev/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:spec:
          f:grants: {}
          f:limits:
            f:memory: {}
            f:timeout: {}
          f:reconciles: {}
          f:rollout:
            f:maxDeletes: {}
      manager: kubectl
      operation: Apply
      time: "2026-12-26T08:40:33Z"
    - apiVersion: tenon.dev/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:annotations:
            .: {}
            f:tenon.dev/held-kinds: {}
          f:finalizers:
            .: {}
            v:"tenon.dev/release.objects": {}
      manager: tenon
      operation: Update
      time: "2026-12-26T08:40:34Z"
    - apiVersion: tenon.dev/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:spec:
          f:config:
            f:greeting: {}
      manager: kubectl-patch
      operation: Update
      time: "2026-12-26T08:40:35Z"
    - apiVersion: tenon.dev/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:status:
          .: {}
          f:active:
            .: {}
            f:digest: {}
            f:revision: {}
            f:source: {}
          f:claims: {}
          f:conditions:
            .: {}
            k:{"type":"Ready"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"UpToDate"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
          f:history: {}
          f:lease: {}
          f:objects:
            .: {}
            f:ready: {}
            f:total: {}
          f:observedGeneration: {}
      manager: tenon
      operation: Update
      subresource: status
      time: "2026-12-26T08:40:35Z"
    name: relic
    resourceVersion: "285"
    uid: 1ea6ab55-b7bd-4d93-8769-1d52b52e85b1
  spec:
    config:
      greeting: welcome
    grants:
    - access: write
      apiGroup: ""
      kind: ConfigMap
    - access: write
      apiGroup: ""
      kind: ConfigMap
      namespaces:
      - far*
    - access: write
      apiGroup: ""
      kind: Secret
    - access: write
      apiGroup: ""
      kind: Service
    - access: write
      apiGroup: apps
      kind: Deployment
    - access: write
      apiGroup: released.tenon.dev
      kind: Relic
    limits:
      memory: 32Mi
      timeout: 10s
    reconciles:
    - apiVersion: released.tenon.dev/v1
      kind: Relic
      status: true
    rollout:
      maxDeletes: 1
  status:
    active:
      digest: sha256:ef4ad37ff0655e2a3a865957f29510b75afb0e3c0f394f576287c167f795c2b9
      revision: 1edd074948e60bee
      source: ConfigMap
    claims:
    - apiVersion: released.tenon.dev/v1
      kind: Relic
      status: true
    conditions:
    - lastTransitionTime: "2026-12-26T08:40:34Z"
      message: revision 1edd074948e60bee is running
      observedGeneration: 2
      reason: Running
      status: "True"
      type: Ready
    - lastTransitionTime: "2026-12-26T08:40:34Z"
      message: the revision that was asked for is the active one
      observedGeneration: 2
      reason: Current
      status: "True"
      type: UpToDate
    history:
    - digest: sha256:ef4ad37ff0655e2a3a865957f29510b75afb0e3c0f394f576287c167f795c2b9
      revision: 1edd074948e60bee
      source: ConfigMap
      specDigest: sha256:26ff1a12d27b47fdc5b3f9a8144a4d923bf07c8b7d6fe872fb2218374c126ace
    - digest: sha256:ef4ad37ff0655e2a3a865957f29510b75afb0e3c0f394f576287c167f795c2b9
      revision: 3d8e2113c166e57a
      source: ConfigMap
      specDigest: sha256:985ef42ef6f0ae30fa9121b6d9a86978ae22755a8c41b8c2ad2653f133da0abb
    lease: tenon
    objects:
      ready: 3
      total: 3
    observedGeneration: 2
kind: List
metadata:
  resourceVersion: ""
