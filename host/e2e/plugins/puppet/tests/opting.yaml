name: an object that opts out under $(policy)
table:
  - {policy: Keep, present: {ConfigMap/a: {}, ConfigMap/far/b: {}}, absent: []}
  - {policy: Prune, present: {}, absent: [ConfigMap/a, ConfigMap/far/b]}
plugin:
  apiVersion: tenon.dev/v1
  kind: Plugin
  metadata: {name: puppet}
  spec:
    reconciles:
      - {apiVersion: v1, kind: Service, annotationSelector: example.com/wanted, whenDeselected: $(policy)}
    grants:
      - {kind: ConfigMap, access: write, namespaces: [default, far]}
    config:
      script:
        - [apply, {apiVersion: v1, kind: ConfigMap, metadata: {name: a}}]
        - [apply, {apiVersion: v1, kind: ConfigMap, metadata: {name: b, namespace: far}}]
given:
  - {apiVersion: v1, kind: Namespace, metadata: {name: far}}
  - {apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{port: 80}]}}
steps:
  - writes: 0
  - patch:
      Service/web: {metadata: {annotations: {example.com/wanted: "any text, of any length"}}}
    expect: {ConfigMap/a: {}, ConfigMap/far/b: {}}
  - patch:
      Service/web: {metadata: {annotations: {example.com/wanted: null}}}
    expect: $(present)
    absent: $(absent)
  - expect:
      Service/web: {metadata: {finalizers: null}}
