name: the Job is bounded and hardened, and gets only the PostgreSQL variables
namespace: shop
given: [../examples/stack.yaml, fixtures/key.yaml]
steps:
  - expect:
      Job/auth-migrate-11e1d7a1929c:
        spec:
          backoffLimit: 6
          activeDeadlineSeconds: 3600
          ttlSecondsAfterFinished: null
          template:
            metadata: {labels: {app.kubernetes.io/name: null}}
            spec:
              restartPolicy: Never
              securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
              containers:
                - name: migrate
                  image: ghcr.io/formancehq/auth:v2.3.0
                  args: [migrate]
                  securityContext: {runAsNonRoot: true, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
                  env:
                    - {name: POSTGRES_HOST}
                    - {name: POSTGRES_PORT}
                    - {name: POSTGRES_DATABASE}
                    - {name: POSTGRES_USERNAME}
                    - {name: POSTGRES_PASSWORD, value: null, valueFrom: {secretKeyRef: {name: auth-migration}}}
                    - {name: POSTGRES_URL_ENCODED_USERNAME}
                    - {name: POSTGRES_URL_ENCODED_PASSWORD}
                    - {name: POSTGRES_NO_DATABASE_URI}
                    - {name: POSTGRES_URI}
---
name: one version's success never counts for the next
namespace: shop
given: [../examples/stack.yaml, fixtures/key.yaml, fixtures/migrated.yaml]
steps:
  - patch:
      Stack/shop: {spec: {version: v2.4.0}}
    unchanged: [Deployment/auth]
  - patch:
      Job/auth-migrate-f6ee566fff96: {status: {succeeded: 1}}
      Stack/shop: {spec: {version: v2.5.0}}
    outcome: {Auth/shop: waiting Migrating}
    changed: [Job/auth-migrate-d24bd149ae12]
    absent: [Job/auth-migrate-f6ee566fff96]
    unchanged: [Deployment/auth, Database/shop-auth]
  - patch:
      Job/auth-migrate-d24bd149ae12: {status: {succeeded: 1}}
    expect:
      Database/shop-auth: {metadata: {annotations: {formance.com/module-version: v2.5.0}}}
      Deployment/auth: {spec: {template: {spec: {containers: [{image: "ghcr.io/formancehq/auth:v2.5.0"}]}}}}
  - name: a downgrade migrates too
    patch:
      Stack/shop: {spec: {version: v2.4.0}}
    changed: [Job/auth-migrate-f6ee566fff96]
    unchanged: [Deployment/auth]
---
name: a failed migration is shown, leaves the old version serving, and runs again when its Job is deleted
namespace: shop
given: [../examples/stack.yaml, fixtures/key.yaml, fixtures/migrated.yaml]
steps:
  - patch:
      Stack/shop: {spec: {version: v2.4.0}}
  - patch:
      Job/auth-migrate-f6ee566fff96:
        status:
          failed: 7
          startTime: "2026-01-01T00:00:00Z"
          conditions:
            - {type: FailureTarget, status: "True", reason: BackoffLimitExceeded}
            - {type: Failed, status: "True", reason: BackoffLimitExceeded}
    outcome:
      Auth/shop: {reason: MigrationFailed, message: {$contains: [v2.4.0, BackoffLimitExceeded, kubectl -n shop logs]}}
    events: [{type: Warning, reason: MigrationFailed}]
    unchanged: [Deployment/auth, Job/auth-migrate-f6ee566fff96]
    expect:
      Auth/shop:
        status:
          ready: false
          info: {$contains: failed}
          clients: [shop-backend]
          conditions: [{type: Migrated, status: "False", reason: MigrationFailed}, {type: Stalled, status: "True"}]
  - delete: [Job/auth-migrate-f6ee566fff96]
    outcome: {Auth/shop: waiting Migrating}
  - name: going back needs no migration
    patch:
      Stack/shop: {spec: {version: v2.3.0}}
    outcome: {Auth/shop: progressing}
    absent: [Job/auth-migrate-f6ee566fff96]
    unchanged: [Deployment/auth]
---
name: a mended password or a new service account replaces the Job
namespace: shop
given:
  - ../examples/stack.yaml
  - fixtures/key.yaml
  - fixtures/setting.yaml
steps:
  - patch:
      Job/auth-migrate-11e1d7a1929c:
        status:
          startTime: "2026-01-01T00:00:00Z"
          conditions: [{type: FailureTarget, status: "True"}, {type: Failed, status: "True"}]
    outcome: {Auth/shop: invalid MigrationFailed}
  - patch:
      Settings/shop-postgres: {spec: {value: "postgresql://formance:mended@postgres.example.test:5432?sslmode=require"}}
    outcome: {Auth/shop: waiting Migrating}
    expect:
      Job/auth-migrate-11e1d7a1929c: {status: {conditions: null}}
      Secret/auth-migration: {stringData: {POSTGRES_PASSWORD: mended}}
  - patch:
      Settings/any: {spec: {key: aws.service-account, value: rds}}
    expect:
      Job/auth-migrate-11e1d7a1929c: {spec: {template: {spec: {serviceAccountName: rds}}}}
---
name: nothing that the old pods read changes until the migration ends
namespace: shop
given: [../examples/stack.yaml, fixtures/key.yaml, fixtures/migrated.yaml]
steps:
  - patch:
      Stack/shop: {spec: {version: v2.4.0}}
      AuthClient/shop-backend: {spec: {secret: second-client-secret, scopes: [all]}}
    unchanged: [Deployment/auth, ConfigMap/auth-configuration, Secret/auth-environment]
  - patch:
      Job/auth-migrate-f6ee566fff96: {status: {succeeded: 1}}
    changed: [Deployment/auth, ConfigMap/auth-configuration, Secret/auth-environment]
---
name: another server is migrated too, while the old pods keep the old login
namespace: shop
given: [../examples/stack.yaml, fixtures/key.yaml, fixtures/migrated.yaml]
steps:
  - patch:
      Settings/shop-postgres: {spec: {value: "postgresql://other:other-password@new.test"}}
    events: {$contains: {type: Warning, reason: DatabaseMoved}}
    changed: [Job/auth-migrate-e40cf241ba0d]
    unchanged: [Deployment/auth, Secret/auth-environment]
  - patch:
      Job/auth-migrate-e40cf241ba0d: {status: {succeeded: 1}}
    expect:
      Database/shop-auth: {metadata: {annotations: {auth-module.tenon.dev/migrated-database: "new.test:5432/shop-auth"}}}
      Secret/auth-environment: {stringData: {POSTGRES_PASSWORD: other-password}}
---
name: a version before v2.0.0-rc.5 gets no Job and no record
namespace: shop
given:
  - ../examples/stack.yaml
  - fixtures/key.yaml
  - {apiVersion: formance.com/v1beta1, kind: Stack, metadata: {name: shop}, spec: {version: v2.0.0-rc.4}}
steps:
  - changed: [Deployment/auth]
    absent: [Job/auth-migrate-c533da552dbd]
    expect:
      Database/shop-auth: {metadata: {annotations: {formance.com/module-version: null}}}
      Auth/shop: {status: {conditions: [{type: Migrated, reason: NotNeeded}]}}
  - patch:
      Stack/shop: {spec: {version: v2.0.0-rc.10}}
    changed: [Job/auth-migrate-fd75c61aaccb]
---
name: someone else's Job is let be
namespace: shop
given:
  - ../examples/stack.yaml
  - fixtures/key.yaml
  - fixtures/migrated.yaml
  - apiVersion: batch/v1
    kind: Job
    metadata: {name: backup}
    spec: {template: {spec: {restartPolicy: Never, containers: [{name: backup, image: backup}]}}}
steps:
  - unchanged: [Job/backup]
    outcome: {Auth/shop: progressing}
---
name: the deadline can be set, and the Service is made again while a migration runs or has failed
namespace: shop
given: [../examples/stack.yaml, fixtures/key.yaml, fixtures/migrated.yaml, fixtures/setting.yaml]
steps:
  - patch:
      Stack/shop: {spec: {version: v2.4.0}}
      Settings/any: {spec: {key: auth.migration-deadline, value: 2h}}
    expect:
      Job/auth-migrate-f6ee566fff96: {spec: {activeDeadlineSeconds: 7200}}
  - delete: [Service/auth]
    outcome: {Auth/shop: waiting Migrating}
    changed: [Service/auth]
  - patch:
      Job/auth-migrate-f6ee566fff96:
        status:
          startTime: "2026-01-01T00:00:00Z"
          conditions:
            - {type: FailureTarget, status: "True", reason: DeadlineExceeded}
            - {type: Failed, status: "True", reason: DeadlineExceeded}
    outcome:
      Auth/shop: {reason: MigrationFailed, message: {$contains: auth.migration-deadline}}
  - delete: [Service/auth]
    outcome: {Auth/shop: invalid MigrationFailed}
    changed: [Service/auth]
  - patch:
      Settings/any: {spec: {value: 0s}}
    outcome: {Auth/shop: invalid InvalidSetting}
