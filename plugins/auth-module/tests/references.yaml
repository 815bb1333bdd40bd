name: a labelled Secret of another namespace is copied, followed, and removed when nothing refers to it
namespace: shop
given: [../examples/stack.yaml, fixtures/key.yaml, fixtures/migrated.yaml, fixtures/shared-login.yaml]
steps:
  - outcome: {Auth/shop: progressing RollingOut}
    expect:
      Secret/login:
        metadata: {labels: {formance.com/stack: null}}
        stringData: {$exactly: {username: formance, password: first-password}}
      Deployment/auth:
        spec:
          template:
            spec:
              containers:
                - env: {$contains: {name: POSTGRES_PASSWORD, valueFrom: {secretKeyRef: {name: login, key: password}}}}
  - patch:
      Secret/vault/login: {stringData: {password: rotated}}
    changed: [Deployment/auth]
    expect:
      Secret/login: {stringData: {password: rotated}}
      Secret/auth-environment: {stringData: {POSTGRES_URL_ENCODED_PASSWORD: rotated}}
  - name: a second source is named, and changes nothing
    apply:
      - apiVersion: v1
        kind: Secret
        metadata:
          name: other
          namespace: vault
          labels: {formance.com/stack: shop}
          annotations: {formance.com/referenced-by-name: login}
        stringData: {username: formance, password: aliased}
    outcome:
      Auth/shop: {reason: AmbiguousReference, message: {$contains: Secret vault/login or Secret vault/other}}
    unchanged: [Secret/login, Deployment/auth]
  - patch:
      Secret/vault/login: {metadata: {labels: {formance.com/stack: bank}}}
    expect:
      Secret/login: {stringData: {password: aliased}}
  - name: the copy outlives its source
    delete: [Secret/vault/other]
    events: [{type: Warning, reason: SourceNotFound, message: {$contains: Secret shop/login}}]
    unchanged: [Secret/login, Deployment/auth]
  - delete: [Secret/login]
    outcome:
      Auth/shop: {reason: MissingSecret, message: {$contains: [Secret shop/login, formance.com/stack=shop]}}
  - patch:
      Secret/vault/login: {metadata: {labels: {formance.com/stack: shop}}}
    changed: [Secret/login]
  - patch:
      Settings/shop-postgres: {spec: {value: "postgresql://postgres.example.test:5432"}}
    absent: [Secret/login]
    unchanged: [Secret/vault/login]
---
name: one copy serves the database, a client and the delegation, and a pull secret keeps its type
namespace: shop
given:
  - ../examples/stack.yaml
  - fixtures/key.yaml
  - fixtures/migrated.yaml
  - fixtures/shared-login.yaml
  - fixtures/setting.yaml
  - apiVersion: v1
    kind: Secret
    metadata: {name: mirror, namespace: vault, labels: {formance.com/stack: any}}
    type: kubernetes.io/dockerconfigjson
    stringData: {.dockerconfigjson: "{}"}
steps:
  - patch:
      AuthClient/shop-backend: {spec: {secret: null, secretFromSecret: {name: login, key: password}}}
      Auth/shop:
        spec:
          delegatedOIDCServer: {issuer: "https://sso.test", clientID: a, clientSecretFromSecret: {name: login, key: password}}
      Settings/any: {spec: {key: registries.*.endpoint, value: "ghcr.io?pullSecret=mirror"}}
    outcome: {Auth/shop: progressing RollingOut, AuthClient/shop-backend: ready}
    expect:
      Secret/auth-environment: {stringData: {AUTH_CLIENT_SECRET_SHOP_BACKEND: first-password}}
      Secret/mirror: {type: kubernetes.io/dockerconfigjson, stringData: {.dockerconfigjson: "{}"}}
---
name: the copy that Formance's operator made gets a rotated password, and stays for the other modules
namespace: shop
given:
  - ../examples/stack.yaml
  - fixtures/key.yaml
  - fixtures/migrated.yaml
  - fixtures/shared-login.yaml
  - fixtures/original-copy.yaml
steps:
  - patch:
      Secret/vault/login: {stringData: {password: rotated}}
    changed: [Deployment/auth]
    expect:
      Secret/login:
        metadata: {ownerReferences: [{kind: ResourceReference}]}
        stringData: {$exactly: {username: formance, password: rotated}}
  - patch:
      Settings/shop-postgres: {spec: {value: "postgresql://postgres.example.test:5432"}}
    unchanged: [Secret/login]
---
name: a Secret that someone put in the stack is not overwritten by a source, until it is handed over
namespace: shop
given:
  - ../examples/stack.yaml
  - fixtures/key.yaml
  - fixtures/migrated.yaml
  - fixtures/shared-login.yaml
  - {apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {username: me, password: mine}}
steps:
  - events: {$contains: {type: Warning, reason: SourceIgnored, message: {$contains: Secret vault/login}}}
    unchanged: [Secret/login]
    expect:
      Secret/auth-environment: {stringData: {POSTGRES_URL_ENCODED_PASSWORD: mine}}
  - patch:
      Secret/login: {metadata: {annotations: {tenon.dev/adopt: auth-module}}}
    expect:
      Secret/login: {stringData: {password: first-password}}
---
name: a missing ServiceAccount is named, and a labelled one is copied and followed
namespace: shop
given:
  - ../examples/stack.yaml
  - fixtures/key.yaml
  - apiVersion: formance.com/v1beta1
    kind: Settings
    metadata: {name: account}
    spec: {stacks: ["*"], key: aws.service-account, value: rds}
  - apiVersion: v1
    kind: ServiceAccount
    metadata: {name: rds, namespace: vault, annotations: {eks.amazonaws.com/role-arn: first}}
steps:
  - outcome:
      Auth/shop: {reason: MissingServiceAccount, message: {$contains: [ServiceAccount shop/rds, formance.com/stack=shop]}}
    absent: [ServiceAccount/rds]
  - patch:
      ServiceAccount/vault/rds: {metadata: {labels: {formance.com/stack: any}}}
    outcome: {Auth/shop: waiting Migrating}
    expect:
      ServiceAccount/rds: {metadata: {annotations: {eks.amazonaws.com/role-arn: first}}}
      Job/auth-migrate-11e1d7a1929c: {spec: {template: {spec: {serviceAccountName: rds}}}}
  - patch:
      ServiceAccount/vault/rds: {metadata: {annotations: {eks.amazonaws.com/role-arn: second}}}
    expect:
      ServiceAccount/rds: {metadata: {annotations: {eks.amazonaws.com/role-arn: second}}}
---
name: under the Plugin of release 0.1.0 nothing is copied, and the grants to add are named
plugin: fixtures/plugin-0.1.0.yaml
namespace: shop
given:
  - ../examples/stack.yaml
  - fixtures/key.yaml
  - fixtures/migrated.yaml
  - fixtures/shared-login.yaml
  - apiVersion: formance.com/v1beta1
    kind: Settings
    metadata: {name: account}
    spec: {stacks: [shop], key: aws.service-account, value: rds}
steps:
  - outcome:
      Auth/shop:
        is: waiting
        reason: MissingSecret
        message: {$contains: [Secret vault/login, "kind: Secret, access: write", "hasCopyGrants: true"]}
    absent: [Secret/login, Secret/auth-client-shop-backend]
    events:
      $contains:
        - {type: Warning, reason: MissingGrant, message: {$contains: [auth-client-NAME, "kind: AuthClient"]}}
        - {type: Warning, reason: MissingGrant, message: {$contains: [ServiceAccount shop/rds, "kind: ServiceAccount"]}}
  - apply: [fixtures/original-copy.yaml]
    outcome: {Auth/shop: progressing RollingOut}
    unchanged: [Secret/login]
