name: another stack's Database is a conflict, and is neither changed nor deleted
namespace: shop
given:
  - ../examples/stack.yaml
  - fixtures/key.yaml
  - apiVersion: formance.com/v1beta1
    kind: Database
    metadata: {name: shop-auth}
    spec: {stack: other, service: auth}
    status: {ready: true, uri: "postgresql://other.test", database: other-auth}
steps:
  - outcome:
      Auth/shop: {is: waiting, reason: Conflict, message: {$contains: [Database shop-auth, 'the stack "other"']}}
    absent: [Secret/auth-migration, Deployment/auth]
    unchanged: &theirs [Database/shop-auth]
  - name: the annotation does not hand it over
    patch:
      Database/shop-auth: {metadata: {annotations: {tenon.dev/adopt: auth-module}}}
    outcome: {Auth/shop: waiting Conflict}
    unchanged: *theirs
  - patch:
      Stack/shop: {spec: {disabled: true}}
    unchanged: *theirs
  - delete: [Stack/shop]
    expect:
      Database/shop-auth: {metadata: {ownerReferences: null}, spec: {stack: other}}
---
name: another stack's gateway entry is a conflict, and is neither changed nor deleted
namespace: shop
given:
  - ../examples/stack.yaml
  - fixtures/key.yaml
  - fixtures/migrated.yaml
  - {apiVersion: formance.com/v1beta1, kind: GatewayHTTPAPI, metadata: {name: shop-auth}, spec: {stack: other, name: auth, rules: []}}
steps:
  - outcome:
      Auth/shop: {is: waiting, reason: Conflict, message: {$contains: GatewayHTTPAPI shop-auth}}
    unchanged: &theirs [GatewayHTTPAPI/shop-auth]
  - patch:
      Stack/shop: {spec: {disabled: true}}
    unchanged: *theirs
  - delete: [Stack/shop]
    expect:
      GatewayHTTPAPI/shop-auth: {metadata: {ownerReferences: null}, spec: {stack: other}}
---
name: another service's objects are a conflict too, and this service's are adopted and then repaired
namespace: shop
given:
  - ../examples/stack.yaml
  - fixtures/key.yaml
  - apiVersion: formance.com/v1beta1
    kind: Database
    metadata: {name: shop-auth, annotations: {formance.com/module-version: v2.3.0}}
    spec: {stack: shop, service: ledger}
  - {apiVersion: formance.com/v1beta1, kind: GatewayHTTPAPI, metadata: {name: shop-auth}, spec: {stack: shop, name: ledger, rules: []}}
steps:
  - outcome:
      Auth/shop: {reason: Conflict, message: {$contains: [Database shop-auth, GatewayHTTPAPI shop-auth, ledger]}}
    unchanged: &both [Database/shop-auth, GatewayHTTPAPI/shop-auth]
  - patch:
      Database/shop-auth: {spec: {service: auth}}
      GatewayHTTPAPI/shop-auth: {spec: {name: auth}}
    outcome: {Auth/shop: progressing}
    changed: *both
  - patch:
      GatewayHTTPAPI/shop-auth: {spec: {stack: other}}
    expect:
      GatewayHTTPAPI/shop-auth: {spec: {stack: shop}}
---
name: a copy of the Database gets neither the Secret nor the Stack as its owner
namespace: shop
given:
  - ../examples/stack.yaml
  - fixtures/key.yaml
  - apiVersion: formance.com/v1beta1
    kind: Database
    metadata: {name: copy, labels: {app.kubernetes.io/name: auth}}
    spec: {stack: shop, service: auth}
steps:
  - outcome: {Database/copy: waiting Conflict, Database/shop-auth: ready}
    expect:
      Database/copy: {metadata: {ownerReferences: null}}
---
name: a stranger's Job with the migration's name is replaced only once it is handed over
namespace: shop
given:
  - ../examples/stack.yaml
  - fixtures/key.yaml
  - apiVersion: batch/v1
    kind: Job
    metadata: {name: auth-migrate-11e1d7a1929c}
    spec: {template: {spec: {restartPolicy: Never, containers: [{name: backup, image: backup}]}}}
    status: {succeeded: 1}
steps:
  - outcome:
      Auth/shop: {is: waiting, reason: Conflict, message: {$contains: Job shop/auth-migrate-11e1d7a1929c}}
    unchanged: [Job/auth-migrate-11e1d7a1929c]
    absent: [Deployment/auth]
  - patch:
      Job/auth-migrate-11e1d7a1929c: {metadata: {annotations: {tenon.dev/adopt: auth-module}}}
    outcome: {Auth/shop: waiting Migrating}
    expect:
      Job/auth-migrate-11e1d7a1929c: {spec: {template: {spec: {containers: [{name: migrate}]}}}}
---
name: a person's copy of a migration Job is let be, though it names the Auth as its controller
namespace: shop
given:
  - ../examples/stack.yaml
  - fixtures/key.yaml
  - apiVersion: batch/v1
    kind: Job
    metadata:
      name: debug
      labels: {tenon.dev/plugin: auth-module, tenon.dev/parent: earlier}
      annotations: {tenon.dev/parent-ref: Auth.formance.com/shop, tenon.dev/name: shop/auth-migrate-11e1d7a1929c}
      ownerReferences: [{apiVersion: formance.com/v1beta1, kind: Auth, name: shop, controller: true}]
    spec: {template: {spec: {restartPolicy: Never, containers: [{name: migrate, image: debug}]}}}
steps:
  - unchanged: [Job/debug]
  - patch:
      Stack/shop: {spec: {disabled: true}}
    unchanged: [Job/debug]
---
name: a ConfigMap with the marks of the Secret of its name is someone else's
namespace: shop
given:
  - ../examples/stack.yaml
  - fixtures/key.yaml
  - apiVersion: v1
    kind: ConfigMap
    metadata:
      name: auth-configuration
      labels: {tenon.dev/plugin: auth-module, tenon.dev/parent: earlier}
      annotations: {tenon.dev/parent-ref: Auth.formance.com/shop, tenon.dev/name: shop/auth-configuration, tenon.dev/kind: Secret}
    data: {theirs: kept}
steps:
  - outcome: {Auth/shop: waiting Conflict}
    unchanged: [ConfigMap/auth-configuration]
---
name: a child that has no owner reference is still the Auth's
namespace: shop
given: [../examples/stack.yaml, fixtures/key.yaml, fixtures/migrated.yaml]
steps:
  - patch:
      Deployment/auth: {metadata: {ownerReferences: null}}
      Database/shop-auth: {spec: {service: edited}}
    outcome: {Auth/shop: progressing}
    expect:
      Deployment/auth: {metadata: {ownerReferences: [{kind: Auth}]}}
      Database/shop-auth: {spec: {service: auth}}
