name: a client gets a status and a Secret, which follow it and go with it
namespace: shop
given: [../examples/stack.yaml, fixtures/key.yaml, fixtures/migrated.yaml]
steps:
  - outcome: {AuthClient/shop-backend: ready}
    expect:
      AuthClient/shop-backend: {status: {ready: true, info: Up to date, hash: null}}
      Secret/auth-client-shop-backend:
        metadata: {ownerReferences: [{kind: AuthClient, name: shop-backend, controller: true}]}
        stringData: {$exactly: {id: backend, secret: first-client-secret}}
  - patch:
      AuthClient/shop-backend: {spec: {secretFromSecret: {name: oauth, key: backend}}}
    outcome: {AuthClient/shop-backend: waiting InvalidClient}
    unchanged: [Secret/auth-client-shop-backend]
  - patch:
      AuthClient/shop-backend: {spec: {secret: null}}
    expect:
      AuthClient/shop-backend: {status: {ready: false, info: {$contains: Secret shop/oauth does not exist}}}
  - apply:
      - {apiVersion: v1, kind: Secret, metadata: {name: oauth}, stringData: {backend: referred-to}}
    expect:
      AuthClient/shop-backend: {status: {ready: true, hash: {$any: true}}}
      Secret/auth-client-shop-backend: {stringData: {id: backend, secret: ""}}
  - patch:
      Secret/oauth: {stringData: {backend: rotated}}
    changed: [AuthClient/shop-backend]
  - delete: [AuthClient/shop-backend]
    absent: [Secret/auth-client-shop-backend]
---
name: a client's Secret from Formance's operator is kept up, and a stranger's is left alone
namespace: shop
given:
  - {apiVersion: formance.com/v1beta1, kind: Stack, metadata: {name: shop}, spec: {}}
  - {apiVersion: formance.com/v1beta1, kind: AuthClient, metadata: {name: a}, spec: {stack: shop, id: a, secret: new}}
  - {apiVersion: formance.com/v1beta1, kind: AuthClient, metadata: {name: b}, spec: {stack: shop, id: b, secret: new}}
  - apiVersion: v1
    kind: Secret
    metadata:
      name: auth-client-a
      ownerReferences: [{apiVersion: formance.com/v1beta1, kind: AuthClient, name: a, controller: true}]
    stringData: {id: a, secret: old}
  - {apiVersion: v1, kind: Secret, metadata: {name: auth-client-b}, stringData: {theirs: kept}}
steps:
  - outcome: {AuthClient/a: ready, AuthClient/b: waiting Conflict}
    expect:
      Secret/auth-client-a: {stringData: {id: a, secret: new}}
    unchanged: [Secret/auth-client-b]
