name: the objects of Formance's operator are taken over, with no migration and no clear text left
namespace: shop
given: [../examples/stack.yaml, fixtures/key.yaml, fixtures/original.yaml]
steps:
  - outcome: {Auth/shop: progressing, Database/shop-auth: ready}
    absent: [Job/auth-migrate-11e1d7a1929c, Job/0a1b-migrate, PodDisruptionBudget/auth]
    unchanged: [Service/auth, ConfigMap/auth-configuration]
    expect:
      Secret/auth-configuration: {stringData: {config.yaml: {$contains: "- first-client-secret"}}}
      Database/shop-auth:
        metadata: {annotations: {example.test/note: kept}, ownerReferences: [{kind: Stack}]}
        status: {uri: {$not: {$contains: change-me}}}
      Deployment/auth:
        spec:
          template:
            spec:
              volumes: [{configMap: null, secret: {secretName: auth-configuration}}]
              containers:
                - env: {$not: {$contains: {value: change-me}}}
  - name: an old pod would take a placeholder as the secret, so there is none while one runs
    patch:
      Deployment/auth: {status: {observedGeneration: 9, replicas: 2, updatedReplicas: 1, readyReplicas: 2, availableReplicas: 2}}
    unchanged: [ConfigMap/auth-configuration, Deployment/auth]
  - patch:
      Deployment/auth: {status: {observedGeneration: 9, replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1}}
    absent: [Secret/auth-configuration]
    expect:
      ConfigMap/auth-configuration: {data: {config.yaml: {$not: {$contains: first-client-secret}}}}
      Deployment/auth: {spec: {template: {spec: {volumes: [{secret: null, configMap: {name: auth-configuration}}]}}}}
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
---
name: a stranger's objects are neither overwritten nor deleted, until they are handed over
namespace: shop
given:
  - ../examples/stack.yaml
  - fixtures/key.yaml
  - fixtures/migrated.yaml
  - apiVersion: formance.com/v1beta1
    kind: Settings
    metadata: {name: budget}
    spec: {stacks: [shop], key: deployments.auth.pod-disruption-budget, value: minAvailable=1}
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: auth-configuration}, data: {theirs: kept}}
  - {apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: auth}, spec: {minAvailable: 2}}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: auth}
    spec:
      selector: {matchLabels: {app.kubernetes.io/name: auth}}
      template: {metadata: {labels: {app.kubernetes.io/name: auth}}, spec: {containers: [{name: auth, image: theirs}]}}
steps:
  - outcome:
      Auth/shop:
        reason: Conflict
        message: {$contains: [Deployment shop/auth, ConfigMap shop/auth-configuration, PodDisruptionBudget shop/auth]}
    unchanged: &theirs [Deployment/auth, ConfigMap/auth-configuration, PodDisruptionBudget/auth]
  - patch:
      Stack/shop: {spec: {disabled: true}}
    unchanged: *theirs
  - patch:
      Stack/shop: {spec: {disabled: false}}
      Deployment/auth: &handed {metadata: {annotations: {tenon.dev/adopt: auth-module}}}
      ConfigMap/auth-configuration: *handed
      PodDisruptionBudget/auth: *handed
    outcome: {Auth/shop: progressing}
    changed: [Deployment/auth, PodDisruptionBudget/auth]
