name: the licence and the pod's telemetry survive a takeover, and what is dropped is named
namespace: shop
given:
  - ../examples/stack.yaml
  - fixtures/key.yaml
  - fixtures/migrated.yaml
  - apiVersion: formance.com/v1beta1
    kind: Settings
    metadata: {name: metrics}
    spec: {stacks: [shop], key: opentelemetry.metrics.dsn, value: "grpc://otel.test:4317"}
  - apiVersion: v1
    kind: Secret
    metadata: {name: licence, namespace: formance-system, labels: {formance.com/stack: any}}
    stringData: {token: first-token, issuer: "https://licence.test"}
  - apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: auth
      ownerReferences: [{apiVersion: formance.com/v1beta1, kind: Auth, name: shop, controller: true}]
    spec:
      selector: {matchLabels: {app.kubernetes.io/name: auth}}
      template:
        metadata: {labels: {app.kubernetes.io/name: auth}}
        spec:
          containers:
            - name: auth
              image: ghcr.io/formancehq/auth:v2.3.0
              env:
                - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
                - {name: BY_HAND, value: not-for-an-event}
                - {name: LICENCE_TOKEN, valueFrom: {secretKeyRef: {name: licence, key: token}}}
                - {name: LICENCE_ISSUER, valueFrom: {secretKeyRef: {name: licence, key: issuer}}}
                - {name: LICENCE_CLUSTER_ID, value: cluster-7}
steps:
  - events:
      $contains:
        - {type: Warning, reason: TakenOver}
        - {type: Warning, reason: VariablesDropped, message: {$contains: "no longer get BY_HAND:"}}
    expect: &kept
      Deployment/auth:
        spec:
          template:
            spec:
              containers:
                - env:
                    $contains:
                      - {name: LICENCE_TOKEN, valueFrom: {secretKeyRef: {name: licence, key: token}}}
                      - {name: LICENCE_ISSUER, valueFrom: {secretKeyRef: {name: licence, key: issuer}}}
                      - {name: LICENCE_CLUSTER_ID, value: cluster-7}
                      - {name: OTEL_METRICS_RUNTIME, value: "true"}
                      - {name: OTEL_RESOURCE_ATTRIBUTES, value: stack=shop pod-name=$(POD_NAME)}
                    $not: {$contains: {name: LICENCE_ENABLED}}
  - name: a renewed licence rolls the pods
    patch:
      Secret/formance-system/licence: {stringData: {token: renewed}}
    changed: [Secret/licence, Deployment/auth]
    expect: *kept
---
name: a licence from the setting comes and goes with it
namespace: shop
given: [../examples/stack.yaml, fixtures/key.yaml, fixtures/migrated.yaml, fixtures/setting.yaml]
steps:
  - patch:
      Settings/any: {spec: {key: auth.licence-secret, value: licence}}
    outcome: {Auth/shop: {reason: MissingSecret, message: {$contains: Secret shop/licence}}}
  - apply:
      - {apiVersion: v1, kind: Secret, metadata: {name: licence}, stringData: {token: a, issuer: b}}
    expect:
      Deployment/auth:
        spec:
          template:
            spec:
              containers:
                - env: {$contains: {name: LICENCE_TOKEN, valueFrom: {secretKeyRef: {name: licence, key: token}}}}
  - delete: [Settings/any]
    expect:
      Deployment/auth:
        spec:
          template:
            spec:
              containers:
                - env: {$not: {$contains: {name: LICENCE_TOKEN}}}
---
name: a database that was taken over stays on its server, until a setting asks for the move
namespace: shop
given: [../examples/stack.yaml, fixtures/key.yaml, fixtures/original.yaml, fixtures/setting.yaml]
steps:
  - name: a new password for the same server is taken
    patch:
      Settings/shop-postgres: {spec: {value: "postgresql://formance:second@postgres.example.test:5432"}}
    expect:
      Secret/auth-environment: {stringData: {POSTGRES_PASSWORD: second}}
  - delete: [Settings/shop-postgres]
    outcome: {Database/shop-auth: waiting MissingSetting}
  - apply:
      - apiVersion: formance.com/v1beta1
        kind: Settings
        metadata: {name: shop-postgres}
        spec: {stacks: [shop], key: postgres.auth.uri, value: "postgresql://other:other-password@new.test"}
    outcome:
      Database/shop-auth: {reason: OutOfSync, message: {$contains: "set auth.move-database-to to new.test:5432"}}
      Auth/shop: progressing RollingOut
    events: {$contains: {type: Warning, reason: OutOfSync, object: Auth/shop}}
    expect:
      Database/shop-auth: {status: {ready: true, outOfSync: true, uri: {$contains: postgres.example.test}}}
      Secret/auth-postgres-credentials: {stringData: {password: second}}
    unchanged: [Deployment/auth, Secret/auth-environment]
    absent: [Job/auth-migrate-e40cf241ba0d]
  - patch:
      Settings/any: {spec: {key: auth.move-database-to, value: "elsewhere.test:5432"}}
    outcome: {Database/shop-auth: waiting OutOfSync}
  - patch:
      Settings/any: {spec: {value: "new.test:5432"}}
    events: {$contains: {type: Warning, reason: DatabaseMoved}}
    changed: [Job/auth-migrate-e40cf241ba0d]
    expect:
      Database/shop-auth: {status: {outOfSync: false, uri: {$contains: new.test}}}
---
name: the finalizers of Formance's operator are named, with the commands that remove them
namespace: shop
given: [../examples/stack.yaml, fixtures/key.yaml, fixtures/migrated.yaml]
steps:
  - patch:
      Stack/shop: {metadata: {finalizers: [example.test/first, delete]}}
      Database/shop-auth: {metadata: {finalizers: [delete-database]}}
    outcome: {Auth/shop: progressing}
    events:
      - {type: Warning, reason: LeftoverFinalizer, message: {$contains: Stack shop cannot go}}
      - {type: Warning, reason: LeftoverFinalizer, message: {$contains: Database shop-auth cannot go}}
  - delete: [Stack/shop]
    outcome:
      Auth/shop:
        reason: StackDeleting
        message:
          $contains:
            - the finalizer "delete" of Formance's operator
            - kubectl patch stacks.formance.com shop --type=json
            - /metadata/finalizers/1
            - kubectl patch databases.formance.com shop-auth --type=json
    unchanged: [Deployment/auth]
