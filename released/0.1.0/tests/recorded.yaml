# `plugin` is the Plugin as it ran. Remove that key to use the grants and config of plugin.yaml.
name: Relic default/main as it was recorded
namespace: default
now: "2026-12-26T08:40:37Z"
plugin:
  apiVersion: tenon.dev/v1
  kind: Plugin
  metadata:
    name: relic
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
unserved:
- Gadget.released.tenon.dev
given:
- apiVersion: v1
  data:
    greeting: welcome
  kind: ConfigMap
  metadata:
    annotations:
      released.tenon.dev/note: planned
      tenon.dev/name: default/dropped
      tenon.dev/parent-ref: Relic.released.tenon.dev/default/shrinking
    creationTimestamp: "2026-12-26T08:40:34Z"
    labels:
      app: relic
      tenon.dev/parent: fd8ada8e-2cf7-4807-9763-b2878da924af
      tenon.dev/plugin: relic
    name: dropped
    namespace: default
    ownerReferences:
    - apiVersion: released.tenon.dev/v1
      controller: true
      kind: Relic
      name: shrinking
      uid: fd8ada8e-2cf7-4807-9763-b2878da924af
    uid: 680d6b09-378f-49f7-8214-041bfb296e85
- apiVersion: v1
  data:
    greeting: hello
  kind: ConfigMap
  metadata:
    annotations:
      released.tenon.dev/note: planned
      tenon.dev/name: default/dropped-once
      tenon.dev/parent-ref: Relic.released.tenon.dev/default/shrinking
    creationTimestamp: "2026-12-26T08:40:34Z"
    labels:
      app: relic
      tenon.dev/parent: fd8ada8e-2cf7-4807-9763-b2878da924af
      tenon.dev/plugin: relic
    name: dropped-once
    namespace: default
    ownerReferences:
    - apiVersion: released.tenon.dev/v1
      controller: true
      kind: Relic
      name: shrinking
      uid: fd8ada8e-2cf7-4807-9763-b2878da924af
    uid: 922ea7d7-0807-48d4-ad78-f49741a50ea5
- apiVersion: v1
  data:
    greeting: welcome
  kind: ConfigMap
  metadata:
    annotations:
      released.tenon.dev/note: planned
      tenon.dev/name: default/dropped-retained
      tenon.dev/parent-ref: Relic.released.tenon.dev/default/shrinking
      tenon.dev/retain: "true"
    creationTimestamp: "2026-12-26T08:40:34Z"
    labels:
      app: relic
      tenon.dev/parent: fd8ada8e-2cf7-4807-9763-b2878da924af
      tenon.dev/plugin: relic
    name: dropped-retained
    namespace: default
    uid: a694c317-0007-4162-ba18-013f6c4852da
- apiVersion: v1
  data:
    main: welcome
    theirs: stays
    wide: hello
  kind: ConfigMap
  metadata:
    creationTimestamp: "2026-12-26T08:40:33Z"
    name: ledger
    namespace: default
    uid: c232b6ea-0acd-463c-8a4c-982d513f6555
- apiVersion: v1
  data:
    greeting: welcome
  kind: ConfigMap
  metadata:
    annotations:
      released.tenon.dev/note: planned
      tenon.dev/name: default/left
      tenon.dev/parent-ref: Relic.released.tenon.dev/default/leaving
    creationTimestamp: "2026-12-26T08:40:34Z"
    labels:
      app: relic
      tenon.dev/parent: 90f1ebd0-7793-4573-8ba0-8268bd34a57b
      tenon.dev/plugin: relic
    name: left
    namespace: default
    ownerReferences:
    - apiVersion: released.tenon.dev/v1
      controller: true
      kind: Relic
      name: leaving
      uid: 90f1ebd0-7793-4573-8ba0-8268bd34a57b
    uid: c86cee29-86ec-4492-b9cc-e0aa88079fad
- apiVersion: v1
  data:
    greeting: welcome
  kind: ConfigMap
  metadata:
    annotations:
      example.test/theirs: stays
      released.tenon.dev/note: planned
      tenon.dev/name: default/near
      tenon.dev/parent-ref: Relic.released.tenon.dev/default/main
    creationTimestamp: "2026-12-26T08:40:34Z"
    labels:
      app: relic
      tenon.dev/parent: 938438b9-c5c0-4959-b7fe-11c7920408d5
      tenon.dev/plugin: relic
    name: near
    namespace: default
    ownerReferences:
    - apiVersion: released.tenon.dev/v1
      controller: true
      kind: Relic
      name: main
      uid: 938438b9-c5c0-4959-b7fe-11c7920408d5
    uid: 999648d0-98d1-467f-80a7-f4f53d8c6aec
- apiVersion: v1
  data:
    greeting: hello
  kind: ConfigMap
  metadata:
    annotations:
      released.tenon.dev/note: planned
      tenon.dev/name: default/once
      tenon.dev/parent-ref: Relic.released.tenon.dev/default/main
    creationTimestamp: "2026-12-26T08:40:34Z"
    labels:
      app: relic
      tenon.dev/parent: 938438b9-c5c0-4959-b7fe-11c7920408d5
      tenon.dev/plugin: relic
    name: once
    namespace: default
    ownerReferences:
    - apiVersion: released.tenon.dev/v1
      controller: true
      kind: Relic
      name: main
      uid: 938438b9-c5c0-4959-b7fe-11c7920408d5
    uid: 10086940-35ab-4fa8-9bf2-2cd039e17f14
- apiVersion: v1
  kind: ConfigMap
  metadata:
    creationTimestamp: "2026-12-26T08:40:33Z"
    name: owner
    namespace: default
    uid: 5bd468f0-fc7a-4414-b259-819abe9c3f93
- apiVersion: v1
  data:
    greeting: welcome
  kind: ConfigMap
  metadata:
    annotations:
      released.tenon.dev/note: planned
      tenon.dev/name: default/retained
      tenon.dev/parent-ref: Relic.released.tenon.dev/default/main
      tenon.dev/retain: "true"
    creationTimestamp: "2026-12-26T08:40:34Z"
    labels:
      app: relic
      tenon.dev/parent: 938438b9-c5c0-4959-b7fe-11c7920408d5
      tenon.dev/plugin: relic
    name: retained
    namespace: default
    uid: 474faa0f-cbbb-4a28-8800-63ed22c1c6d8
- apiVersion: v1
  data:
    greeting: welcome
  immutable: true
  kind: ConfigMap
  metadata:
    annotations:
      released.tenon.dev/note: planned
      tenon.dev/name: default/sealed
      tenon.dev/parent-ref: Relic.released.tenon.dev/default/main
    creationTimestamp: "2026-12-26T08:40:35Z"
    labels:
      app: relic
      tenon.dev/parent: 938438b9-c5c0-4959-b7fe-11c7920408d5
      tenon.dev/plugin: relic
    name: sealed
    namespace: default
    ownerReferences:
    - apiVersion: released.tenon.dev/v1
      controller: true
      kind: Relic
      name: main
      uid: 938438b9-c5c0-4959-b7fe-11c7920408d5
    uid: de0d0d9d-a083-42a0-8a1a-87f57bc04a66
- apiVersion: v1
  data:
    text: near text
  kind: ConfigMap
  metadata:
    creationTimestamp: "2026-12-26T08:40:33Z"
    labels:
      sample: "yes"
    name: source
    namespace: default
    uid: 3c9e16b0-971c-4dc5-a102-b9761871e671
- apiVersion: v1
  data:
    greeting: welcome
  kind: ConfigMap
  metadata:
    annotations:
      released.tenon.dev/note: planned
      tenon.dev/name: default/spare
      tenon.dev/parent-ref: Relic.released.tenon.dev/default/main
    creationTimestamp: "2026-12-26T08:40:34Z"
    labels:
      app: relic
      tenon.dev/parent: 938438b9-c5c0-4959-b7fe-11c7920408d5
      tenon.dev/plugin: relic
    name: spare
    namespace: default
    ownerReferences:
    - apiVersion: released.tenon.dev/v1
      controller: true
      kind: Relic
      name: main
      uid: 938438b9-c5c0-4959-b7fe-11c7920408d5
    uid: 31360f2a-5edc-4be7-9ca7-e1ee43c5b99f
- apiVersion: v1
  data:
    greeting: hello
  kind: ConfigMap
  metadata:
    annotations:
      released.tenon.dev/note: planned
      tenon.dev/name: default/wide
      tenon.dev/parent-ref: ClusterRelic.released.tenon.dev/wide
    creationTimestamp: "2026-12-26T08:40:34Z"
    labels:
      app: relic
      tenon.dev/parent: d4494a16-1c21-4e9e-842f-b5a2d37b8df0
      tenon.dev/plugin: cluster-relic
    name: wide
    namespace: default
    ownerReferences:
    - apiVersion: released.tenon.dev/v1
      controller: true
      kind: ClusterRelic
      name: wide
      uid: d4494a16-1c21-4e9e-842f-b5a2d37b8df0
    uid: a8f912d4-4cc3-4b97-bf0c-4a496df8ffcf
- apiVersion: v1
  data:
    greeting: hello
  kind: ConfigMap
  metadata:
    annotations:
      released.tenon.dev/note: planned
      tenon.dev/name: default/wide-spare
      tenon.dev/parent-ref: ClusterRelic.released.tenon.dev/wide
    creationTimestamp: "2026-12-26T08:40:34Z"
    labels:
      app: relic
      tenon.dev/parent: d4494a16-1c21-4e9e-842f-b5a2d37b8df0
      tenon.dev/plugin: cluster-relic
    name: wide-spare
    namespace: default
    ownerReferences:
    - apiVersion: released.tenon.dev/v1
      controller: true
      kind: ClusterRelic
      name: wide
      uid: d4494a16-1c21-4e9e-842f-b5a2d37b8df0
    uid: 6e5b0fef-33ab-4048-bc3a-ff9bdc3dfc6a
- apiVersion: v1
  data:
    greeting: welcome
  kind: ConfigMap
  metadata:
    annotations:
      released.tenon.dev/note: planned
      tenon.dev/name: far/distant
      tenon.dev/parent-ref: Relic.released.tenon.dev/default/main
    creationTimestamp: "2026-12-26T08:40:34Z"
    labels:
      app: relic
      tenon.dev/parent: 938438b9-c5c0-4959-b7fe-11c7920408d5
      tenon.dev/plugin: relic
    name: distant
    namespace: far
    uid: 183227d5-b9d2-43ec-a2df-220f938d7109
- apiVersion: v1
  data:
    greeting: welcome
  kind: ConfigMap
  metadata:
    annotations:
      released.tenon.dev/note: planned
      tenon.dev/name: far/distant-spare
      tenon.dev/parent-ref: Relic.released.tenon.dev/default/main
    creationTimestamp: "2026-12-26T08:40:34Z"
    labels:
      app: relic
      tenon.dev/parent: 938438b9-c5c0-4959-b7fe-11c7920408d5
      tenon.dev/plugin: relic
    name: distant-spare
    namespace: far
    uid: 14843251-5858-417b-b814-8fa5e37d8a73
- apiVersion: v1
  data:
    text: far text
  kind: ConfigMap
  metadata:
    creationTimestamp: "2026-12-26T08:40:33Z"
    labels:
      sample: "yes"
    name: source
    namespace: far
    uid: f0d5e5fb-cb34-4d01-8eb3-c67ce85024a7
- apiVersion: apps/v1
  kind: Deployment
  metadata:
    annotations:
      tenon.dev/name: default/main
      tenon.dev/parent-ref: Relic.released.tenon.dev/default/main
    creationTimestamp: "2026-12-26T08:40:34Z"
    generation: 1
    labels:
      tenon.dev/parent: 938438b9-c5c0-4959-b7fe-11c7920408d5
      tenon.dev/plugin: relic
    name: main
    namespace: default
    ownerReferences:
    - apiVersion: released.tenon.dev/v1
      controller: true
      kind: Relic
      name: main
      uid: 938438b9-c5c0-4959-b7fe-11c7920408d5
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
- apiVersion: released.tenon.dev/v1
  kind: Relic
  metadata:
    annotations:
      tenon.dev/conditions: Denied,Open,Sure
    creationTimestamp: "2026-12-26T08:40:33Z"
    finalizers:
    - tenon.dev/relic
    generation: 2
    name: main
    namespace: default
    ownerReferences:
    - apiVersion: v1
      kind: ConfigMap
      name: owner
      uid: 5bd468f0-fc7a-4414-b259-819abe9c3f93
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
- apiVersion: v1
  kind: Secret
  metadata:
    annotations:
      tenon.dev/name: default/main
      tenon.dev/parent-ref: Relic.released.tenon.dev/default/main
    creationTimestamp: "2026-12-26T08:40:34Z"
    labels:
      tenon.dev/parent: 938438b9-c5c0-4959-b7fe-11c7920408d5
      tenon.dev/plugin: relic
    name: main
    namespace: default
    ownerReferences:
    - apiVersion: released.tenon.dev/v1
      controller: true
      kind: Relic
      name: main
      uid: 938438b9-c5c0-4959-b7fe-11c7920408d5
    uid: 86d6707c-f7fe-4b84-bb7d-f9058321412d
  stringData:
    password: replaced-1
  type: Opaque
- apiVersion: v1
  kind: Service
  metadata:
    annotations:
      tenon.dev/name: default/main
      tenon.dev/parent-ref: Relic.released.tenon.dev/default/main
    creationTimestamp: "2026-12-26T08:40:34Z"
    labels:
      tenon.dev/parent: 938438b9-c5c0-4959-b7fe-11c7920408d5
      tenon.dev/plugin: relic
    name: main
    namespace: default
    ownerReferences:
    - apiVersion: released.tenon.dev/v1
      controller: true
      kind: Relic
      name: main
      uid: 938438b9-c5c0-4959-b7fe-11c7920408d5
    uid: 57f8fe14-ff1f-4cff-9912-de7b5a0bb7f0
  spec:
    clusterIP: "10.96.56.246"
    clusterIPs:
    - "10.96.56.246"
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
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata:
    name: relics.released.tenon.dev
  spec:
    group: released.tenon.dev
    names:
      kind: Relic
      plural: relics
    scope: Namespaced
    versions:
    - name: v1
      schema:
        openAPIV3Schema:
          type: object
          x-kubernetes-preserve-unknown-fields: true
      subresources:
        status: {}
steps:
- expect:
    ConfigMap/far/distant:
      data:
        greeting: welcome
      metadata:
        annotations:
          released.tenon.dev/note: planned
        labels:
          app: relic
    ConfigMap/far/distant-spare:
      data:
        greeting: welcome
      metadata:
        annotations:
          released.tenon.dev/note: planned
        labels:
          app: relic
    ConfigMap/near:
      data:
        greeting: welcome
      metadata:
        annotations:
          released.tenon.dev/note: planned
        labels:
          app: relic
    ConfigMap/retained:
      data:
        greeting: welcome
      metadata:
        annotations:
          released.tenon.dev/note: planned
        labels:
          app: relic
    ConfigMap/sealed:
      data:
        greeting: welcome
      immutable: true
      metadata:
        annotations:
          released.tenon.dev/note: planned
        labels:
          app: relic
    ConfigMap/spare:
      data:
        greeting: welcome
      metadata:
        annotations:
          released.tenon.dev/note: planned
        labels:
          app: relic
    Deployment/main:
      spec:
        replicas: 2
        selector:
          matchLabels:
            app: main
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
              name: main
              ports:
              - containerPort: 8080
              resources:
                requests:
                  cpu: "0.5"
      status:
        observedGeneration: 1
    Service/main:
      spec:
        ports:
        - port: 80
          targetPort: 8080
        selector:
          app: main
      status:
        loadBalancer: {}
  outcome:
    Relic/main: ready Reconciled
