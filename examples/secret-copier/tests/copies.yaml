name: copies follow the label
given:
  - ../examples/copy.yaml
  - {apiVersion: v1, kind: Namespace, metadata: {name: blog}}
steps:
  - outcome: {SecretCopy/licence: ready}
    expect:
      Secret/shop/licence: {stringData: {key: first-key}}
    absent: [Secret/blog/licence]
  - patch:
      Namespace/blog: {metadata: {labels: {licence: wanted}}}
    expect:
      Secret/blog/licence: {stringData: {key: first-key}}
      SecretCopy/licence: {status: {copies: 2}}
    unchanged: [Secret/shop/licence]
  - patch:
      Namespace/shop: {metadata: {labels: {licence: null}}}
    absent: [Secret/shop/licence]
  - delete: [SecretCopy/licence]
    absent: [Secret/blog/licence]
    unchanged: [Secret/vault/licence]
---
name: copies follow their source, outlive it, and take the type of its successor
given: [../examples/copy.yaml]
steps:
  - patch:
      Secret/vault/licence: {data: {key: null, binary: /wD+}}
    expect:
      Secret/shop/licence: {data: {$exactly: {binary: /wD+}}}
  - delete: [Secret/vault/licence]
    outcome: {SecretCopy/licence: waiting MissingSource}
    unchanged: [Secret/shop/licence]
  - apply:
      - {apiVersion: v1, kind: Secret, metadata: {name: licence, namespace: vault}, type: example.com/key, stringData: {key: typed}}
    expect:
      Secret/shop/licence: {type: example.com/key, stringData: {key: typed}}
---
name: the source is not copied onto itself
given: [../examples/copy.yaml]
steps:
  - patch:
      Namespace/vault: {metadata: {labels: {licence: wanted}}}
    outcome: {SecretCopy/licence: ready}
    writes: 0
---
name: a namespace's own Secret of that name is not overwritten
given:
  - ../examples/copy.yaml
  - {apiVersion: v1, kind: Secret, metadata: {name: licence, namespace: shop}, stringData: {key: theirs}}
steps:
  - outcome: {SecretCopy/licence: Conflict}
    unchanged: [Secret/shop/licence]
---
name: no labels does not mean everywhere
given: [../examples/copy.yaml]
steps:
  - patch:
      SecretCopy/licence: {spec: {namespaceLabels: {licence: null}}}
    outcome: {SecretCopy/licence: invalid NoLabels}
    unchanged: [Secret/shop/licence]
---
name: a malformed label is refused, and removes no copy
given: [../examples/copy.yaml]
steps:
  - patch:
      SecretCopy/licence: {spec: {namespaceLabels: {"a,b": c}}}
    outcome: {SecretCopy/licence: invalid InvalidLabel}
    unchanged: [Secret/shop/licence]
