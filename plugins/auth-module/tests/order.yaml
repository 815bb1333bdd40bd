name: a stack goes from nothing to ready in order
namespace: shop
given: [../examples/stack.yaml, fixtures/key.yaml]
steps:
  - name: configuration, database and migration
    outcome: {Auth/shop: waiting Migrating, Database/shop-auth: ready}
    absent: [Deployment/auth, Service/auth, GatewayHTTPAPI/shop-auth]
    expect:
      ConfigMap/auth-configuration: {metadata: {ownerReferences: [{kind: Auth, controller: true}]}}
      Database/shop-auth:
        metadata:
          annotations: {formance.com/module-version: null}
          ownerReferences: [{kind: Stack, name: shop, controller: null}]
        spec: {stack: shop, service: auth, debug: false}
      Auth/shop:
        metadata: {finalizers: null, ownerReferences: [{kind: Stack, name: shop, controller: null}]}
        status: {ready: false, info: pending, clients: null, conditions: [{type: Migrated, status: "False"}]}
  - name: Deployment, Service and gateway entry
    patch:
      Job/auth-migrate-11e1d7a1929c: {status: {succeeded: 1}}
    outcome: {Auth/shop: progressing RollingOut}
    absent: [Job/auth-migrate-11e1d7a1929c, Secret/auth-migration, PodDisruptionBudget/auth]
    expect:
      Database/shop-auth: {metadata: {annotations: {formance.com/module-version: v2.3.0}}}
      Service/auth:
        metadata: {labels: {app.kubernetes.io/service-name: auth}}
        spec:
          selector: {app.kubernetes.io/name: auth}
          ports: [{name: http, protocol: TCP, port: 8080, targetPort: http}]
      GatewayHTTPAPI/shop-auth:
        spec:
          $exactly: {stack: shop, name: auth, healthCheckEndpoint: _healthcheck, rules: [{path: "", secured: true}]}
      Auth/shop: {status: {ready: false, info: "pending condition: DeploymentReady/Auth", clients: [shop-backend]}}
  - advance: 1h
    patch:
      Deployment/auth: {status: {observedGeneration: 1, replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1}}
    outcome: {Auth/shop: ready}
    expect:
      Auth/shop:
        status:
          ready: true
          info: Up to date
          conditions:
            - {type: AuthClientsReconciliation, status: "True"}
            - {type: DatabaseReady, status: "True", message: database is ok, lastTransitionTime: "2030-01-01T00:00:00Z"}
            - {type: Migrated, status: "True"}
            - {type: DeploymentReady, status: "True", reason: Auth, message: deployment is ready}
            - {type: PodDisruptionBudget, status: "True", reason: Auth, message: no PDB found}
            - {type: ReconciledWithStack, status: "True", reason: Spec}
  - writes: 0
---
name: a missing stack is waited for, and its namespace is then made
given:
  - {apiVersion: formance.com/v1beta1, kind: Auth, metadata: {name: shop}, spec: {stack: shop, signingKey: key}}
steps:
  - outcome: {Auth/shop: waiting StackNotFound}
    expect:
      Auth/shop: {status: {ready: false, info: stack not found}}
    absent: [Namespace/shop, Database/shop-auth]
  - apply:
      - {apiVersion: formance.com/v1beta1, kind: Stack, metadata: {name: shop}}
    expect:
      Namespace/shop: {metadata: {ownerReferences: null}}
---
name: a stack that is being deleted counts as missing
namespace: shop
given: [../examples/stack.yaml, fixtures/key.yaml, fixtures/migrated.yaml]
steps:
  - patch:
      Stack/shop: {metadata: {finalizers: [example.test/hold]}}
    unchanged: [Namespace/shop]
  - delete: [Stack/shop]
    outcome: {Auth/shop: waiting StackNotFound}
    unchanged: [Deployment/auth]
---
name: a stack's name must make a namespace of its own
given:
  - {apiVersion: formance.com/v1beta1, kind: Stack, metadata: {name: default}}
  - {apiVersion: formance.com/v1beta1, kind: Stack, metadata: {name: kube-system}}
  - {apiVersion: formance.com/v1beta1, kind: Stack, metadata: {name: a.b}}
  - {apiVersion: formance.com/v1beta1, kind: Auth, metadata: {name: one}, spec: {stack: default}}
  - {apiVersion: formance.com/v1beta1, kind: Auth, metadata: {name: two}, spec: {stack: kube-system}}
  - {apiVersion: formance.com/v1beta1, kind: Auth, metadata: {name: three}, spec: {stack: a.b}}
  - {apiVersion: formance.com/v1beta1, kind: Auth, metadata: {name: four}}
steps:
  - outcome:
      Auth/one: invalid InvalidStack
      Auth/two: invalid InvalidStack
      Auth/three: {reason: InvalidStack, message: {$contains: cannot name a namespace}}
      Auth/four: {reason: InvalidStack, message: {$contains: spec.stack is empty}}
    absent: [Database/default-auth, Database/kube-system-auth, Secret/default/auth-signing-key]
---
name: a skipped stack is left as it is
namespace: shop
given: [../examples/stack.yaml, fixtures/key.yaml, fixtures/migrated.yaml]
steps:
  - patch:
      Deployment/auth: {status: {observedGeneration: 1, replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1}}
  - patch:
      Stack/shop: {metadata: {annotations: {formance.com/skip: "true"}}, spec: {debug: true}}
    outcome: {Auth/shop: waiting Skipped}
    unchanged: [Deployment/auth, ConfigMap/auth-configuration]
    expect:
      Auth/shop: {status: {ready: true, conditions: [{type: ReconciledWithStack, reason: Skipped}]}}
  - patch:
      Stack/shop: {metadata: {annotations: {formance.com/skip: null}}}
    changed: [Deployment/auth]
---
name: a disabled stack keeps only its database and key, and says so
namespace: shop
given: [../examples/stack.yaml, fixtures/key.yaml, fixtures/migrated.yaml, fixtures/setting.yaml]
steps:
  - patch:
      Settings/any: {spec: {key: deployments.*.pod-disruption-budget, value: minAvailable=1}}
    changed: [PodDisruptionBudget/auth]
  - patch:
      Stack/shop: {spec: {disabled: true}}
    outcome: {Auth/shop: ready Disabled}
    absent:
      - Deployment/auth
      - PodDisruptionBudget/auth
      - Service/auth
      - ConfigMap/auth-configuration
      - Secret/auth-environment
      - GatewayHTTPAPI/shop-auth
    unchanged: [Database/shop-auth, Secret/auth-signing-key]
    expect:
      Auth/shop: {status: {info: stack is disabled, conditions: {$not: {$contains: {type: DeploymentReady}}}}}
  - patch:
      Stack/shop: {spec: {disabled: false}}
    changed: [Deployment/auth]
    absent: [Job/auth-migrate-11e1d7a1929c]
---
name: the Database outlives the Auth, and goes with the Stack
namespace: shop
given: [../examples/stack.yaml, fixtures/key.yaml, fixtures/migrated.yaml]
steps:
  - delete: [Auth/shop]
    absent: [Deployment/auth, Service/auth, GatewayHTTPAPI/shop-auth]
    unchanged: [Database/shop-auth, Secret/auth-postgres-credentials]
  - apply: [../examples/stack.yaml]
    outcome: {Auth/shop: progressing}
  - delete: [Stack/shop]
    absent: [Auth/shop, Database/shop-auth, Deployment/auth, Secret/auth-postgres-credentials]
    unchanged: [Namespace/shop, Secret/auth-signing-key]
---
name: a second Auth in a stack is told of the first
namespace: shop
given: [../examples/stack.yaml, fixtures/key.yaml, fixtures/migrated.yaml]
steps:
  - advance: 1m
    apply:
      - {apiVersion: formance.com/v1beta1, kind: Auth, metadata: {name: another}, spec: {stack: shop}}
    outcome:
      Auth/another: {is: invalid, reason: DuplicateAuth, message: {$contains: the Auth shop}}
      Auth/shop: progressing
    unchanged: [Deployment/auth]
---
name: another party's finalizer stays on the Auth
namespace: shop
given: [../examples/stack.yaml, fixtures/key.yaml, fixtures/migrated.yaml]
steps:
  - patch:
      Auth/shop: {metadata: {finalizers: [example.test/hold]}, spec: {debug: true}}
    expect:
      Auth/shop: {metadata: {finalizers: [example.test/hold]}}
      Database/shop-auth: {spec: {debug: true}}
