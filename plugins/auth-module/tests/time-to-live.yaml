name: a failed migration is remembered after its Job has expired, until a person asks for another try
namespace: shop
given: [../examples/stack.yaml, fixtures/key.yaml, fixtures/migrated.yaml]
steps:
  - patch:
      Stack/shop: {spec: {version: v2.4.0}}
  - patch:
      Job/auth-migrate-f6ee566fff96:
        spec: {ttlSecondsAfterFinished: 3600}
        status:
          startTime: "2026-01-01T00:00:00Z"
          conditions:
            - {type: FailureTarget, status: "True", reason: BackoffLimitExceeded}
            - {type: Failed, status: "True", reason: BackoffLimitExceeded}
    outcome:
      Auth/shop: {is: invalid, reason: MigrationFailed, message: {$contains: [delete the Job, auth-module.tenon.dev/migration-attempt-]}}
    events: [MigrationFailed]
  - delete: [Job/auth-migrate-f6ee566fff96]
    outcome:
      Auth/shop: {is: invalid, reason: MigrationFailed, message: {$contains: [BackoffLimitExceeded, auth-module.tenon.dev/migration-attempt-]}}
    absent: [Job/auth-migrate-f6ee566fff96]
    unchanged: [Deployment/auth]
  - patch:
      Database/shop-auth: {metadata: {annotations: {auth-module.tenon.dev/migration-attempt: null}}}
    outcome: {Auth/shop: waiting Migrating}
    changed: [Job/auth-migrate-f6ee566fff96]
---
name: a Job that goes before its end is seen is neither made again nor taken for a success
namespace: shop
given: [../examples/stack.yaml, fixtures/key.yaml, fixtures/migrated.yaml]
steps:
  - patch:
      Stack/shop: {spec: {version: v2.4.0}}
  - patch:
      Job/auth-migrate-f6ee566fff96: {spec: {ttlSecondsAfterFinished: 0}}
    outcome: {Auth/shop: waiting Migrating}
  - delete: [Job/auth-migrate-f6ee566fff96]
    outcome:
      Auth/shop: {is: invalid, reason: MigrationFailed, message: {$contains: [may have failed, ttlSecondsAfterFinished]}}
    absent: [Job/auth-migrate-f6ee566fff96]
    unchanged: [Deployment/auth]
  - name: a person can vouch for it
    patch:
      Database/shop-auth:
        metadata: {annotations: {formance.com/module-version: v2.4.0, auth-module.tenon.dev/migrated-database: null}}
    absent: [Job/auth-migrate-f6ee566fff96]
    changed: [Deployment/auth]
    expect:
      Database/shop-auth: {metadata: {annotations: {auth-module.tenon.dev/migration-attempt: null}}}
---
name: a mended password, the way back by version, and a success each end the memory
namespace: shop
given: [../examples/stack.yaml, fixtures/key.yaml, fixtures/migrated.yaml]
steps:
  - patch: &upgrade
      Stack/shop: {spec: {version: v2.4.0}}
  - patch: &expiring
      Job/auth-migrate-f6ee566fff96: {spec: {ttlSecondsAfterFinished: 3600}}
  - &expired
    delete: [Job/auth-migrate-f6ee566fff96]
    outcome: {Auth/shop: invalid MigrationFailed}
  - patch:
      Settings/shop-postgres: {spec: {value: "postgresql://formance:mended@postgres.example.test:5432?sslmode=require"}}
    outcome: {Auth/shop: waiting Migrating}
  - patch: *expiring
  - *expired
  - patch:
      Stack/shop: {spec: {version: v2.3.0}}
    outcome: {Auth/shop: progressing}
  - patch: *upgrade
    outcome: {Auth/shop: waiting Migrating}
  - patch: *expiring
  - patch:
      Job/auth-migrate-f6ee566fff96: {status: {succeeded: 1}}
    expect:
      Database/shop-auth:
        metadata: {annotations: {formance.com/module-version: v2.4.0, auth-module.tenon.dev/migration-attempt: null}}
