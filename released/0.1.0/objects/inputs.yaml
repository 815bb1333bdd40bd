apiVersion: v1
items:
- apiVersion: v1
  data:
    text: near text
  kind: ConfigMap
  metadata:
    creationTimestamp: "2026-12-26T08:40:33Z"
    labels:
      sample: "yes"
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:data:
          f:text: {}
        f:metadata:
          f:labels:
            f:sample: {}
      manager: kubectl
      operation: Apply
      time: "2026-12-26T08:40:33Z"
    name: source
    namespace: default
    resourceVersion: "227"
    uid: 3c9e16b0-971c-4dc5-a102-b9761871e671
- apiVersion: v1
  data:
    text: far text
  kind: ConfigMap
  metadata:
    creationTimestamp: "2026-12-26T08:40:33Z"
    labels:
      sample: "yes"
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:data:
          f:text: {}
        f:metadata:
          f:labels:
            f:sample: {}
      manager: kubectl
      operation: Apply
      time: "2026-12-26T08:40:33Z"
    name: source
    namespace: far
    resourceVersion: "228"
    uid: f0d5e5fb-cb34-4d01-8eb3-c67ce85024a7
- apiVersion: v1
  data:
    main: welcome
    theirs: stays
    wide: hello
  kind: ConfigMap
  metadata:
    creationTimestamp: "2026-12-26T08:40:33Z"
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:data:
          f:theirs: {}
      manager: kubectl
      operation: Apply
      time: "2026-12-26T08:40:33Z"
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:data:
          f:wide: {}
      manager: tenon/cluster-relic
      operation: Update
      time: "2026-12-26T08:40:34Z"
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:data:
          f:main: {}
      manager: tenon/relic
      operation: Update
      time: "2026-12-26T08:40:35Z"
    name: ledger
    namespace: default
    resourceVersion: "302"
    uid: c232b6ea-0acd-463c-8a4c-982d513f6555
- apiVersion: v1
  kind: ConfigMap
  metadata:
    creationTimestamp: "2026-12-26T08:40:33Z"
    name: owner
    namespace: default
    resourceVersion: "230"
    uid: 5bd468f0-fc7a-4414-b259-819abe9c3f93
kind: List
metadata:
  resourceVersion: ""
