name: the objects of Formance's operator are taken over, with no migration and no clear text left
namespace: shop
given: [../examples/stack.yaml, fixtures/key.yaml, fixtures/original.yaml]
steps:
  - outcome: {Auth/shop: progressing, Database/shop-auth: ready}
    absent: [Job/auth-migrate-11e1d7a1929c, Job/0a1b-migrate, PodDisruptionBudget/auth]
    unchanged: [Service/auth]
    expect:
      ConfigMap/auth-configuration: {data: {config.yaml: {$not: {$contains: first-client-secret}}}}
      Database/shop-auth:
        metadata: {annotations: {example.test/note: kept}, ownerReferences: [{kind: Stack}]}
        status: {uri: {$not: {$contains: change-me}}}
      Deployment/auth:
        spec:
          template:
            spec:
              containers:
                - env: {$not: {$contains: {value: change-me}}}
---
name: the Service of the gateway entry gets its annotations, and is made again if it goes
namespace: shop
given:
  - ../examples/stack.yaml
  - fixtures/key.yaml
  - fixtures/original.yaml
  - fixtures/setting.yaml
steps:
  - patch:
      Settings/any: {spec: {key: services.auth.annotations, value: a=b}}
    expect:
      Service/auth: {metadata: {annotations: {a: b}, ownerReferences: [{kind: GatewayHTTPAPI}]}}
  - delete: [Service/auth]
    expect:
      Service/auth: {metadata: {annotations: {a: b}, ownerReferences: [{kind: Auth}]}}
---
name: for an old version the ConfigMap with the secrets is deleted
namespace: shop
given:
  - ../examples/stack.yaml
  - fixtures/key.yaml
  - fixtures/original.yaml
  - {apiVersion: formance.com/v1beta1, kind: Stack, metadata: {name: shop}, spec: {version: v1.0.0}}
steps:
  - absent: [ConfigMap/auth-configuration]
    changed: [Secret/auth-configuration, Deployment/auth]
---
name: a stack that is disabled at the takeover loses the old objects too
namespace: shop
given:
  - ../examples/stack.yaml
  - fixtures/key.yaml
  - fixtures/original.yaml
  - {apiVersion: formance.com/v1beta1, kind: Stack, metadata: {name: shop}, spec: {disabled: true}}
steps:
  - absent:
      - Deployment/auth
      - ConfigMap/auth-configuration
      - Job/0a1b-migrate
      - PodDisruptionBudget/auth
      - GatewayHTTPAPI/shop-auth
      - Service/auth
    unchanged: [Database/shop-auth]
---
name: a move that Formance's operator refused is not made by the takeover
namespace: shop
given:
  - ../examples/stack.yaml
  - fixtures/key.yaml
  - fixtures/migrated.yaml
  - apiVersion: formance.com/v1beta1
    kind: Database
    metadata: {name: shop-auth}
    spec: {stack: shop, service: auth}
    status: {ready: true, outOfSync: true, uri: "postgresql://old.test", database: shop-auth}
steps:
  - outcome:
      Database/shop-auth: {reason: OutOfSync, message: {$contains: "the data is on old.test:5432"}}
    absent: [Job/auth-migrate-11e1d7a1929c]
  - patch:
      Settings/shop-postgres: {spec: {value: "postgresql://old.test:5432"}}
    outcome: {Auth/shop: progressing}
    expect:
      Database/shop-auth: {status: {ready: true, outOfSync: false}}
