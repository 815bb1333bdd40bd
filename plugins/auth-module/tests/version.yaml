name: the version is the Auth's, else the Stack's, else that of the Versions, else latest
namespace: shop
given:
  - ../examples/stack.yaml
  - fixtures/key.yaml
  - {apiVersion: formance.com/v1beta1, kind: Versions, metadata: {name: stable}, spec: {auth: v2.5.0}}
steps:
  - patch:
      Auth/shop: {spec: {version: v2.4.0}}
      Stack/shop: {spec: {versionsFromFile: stable}}
    changed: [Job/auth-migrate-f6ee566fff96]
  - patch:
      Auth/shop: {spec: {version: ""}}
    changed: [Job/auth-migrate-11e1d7a1929c]
  - patch:
      Stack/shop: {spec: {version: null}}
    changed: [Job/auth-migrate-d24bd149ae12]
  - patch:
      Versions/stable: {spec: {auth: v2.6.0}}
    changed: [Job/auth-migrate-1f65731e3917]
  - patch:
      Stack/shop: {spec: {versionsFromFile: null}}
    changed: [Job/auth-migrate-19b2fbecf132]
    events: {$contains: {type: Warning, reason: NoVersion}}
---
name: a versionsFromFile that does not resolve is waited for, and never becomes latest
namespace: shop
given: [../examples/stack.yaml, fixtures/key.yaml, fixtures/migrated.yaml]
steps:
  - patch:
      Stack/shop: {spec: {version: null, versionsFromFile: stabel}}
    outcome:
      Auth/shop: {reason: VersionNotFound, message: {$contains: [stabel, does not exist]}}
    absent: [Job/auth-migrate-19b2fbecf132]
    unchanged: [Deployment/auth]
  - apply:
      - {apiVersion: formance.com/v1beta1, kind: Versions, metadata: {name: stabel}, spec: {ledger: v2.0.0}}
    outcome:
      Auth/shop: {is: waiting, message: {$contains: has no entry auth}}
---
name: a version that is no tag is refused
namespace: shop
given: [../examples/stack.yaml, fixtures/key.yaml, fixtures/migrated.yaml]
steps:
  - patch:
      Auth/shop: {spec: {version: v2 beta}}
    outcome: {Auth/shop: invalid InvalidVersion}
  - patch:
      Auth/shop: {spec: {version: v2.3.0+build}}
    outcome: {Auth/shop: invalid InvalidVersion}
---
name: a version of unknown age gets no placeholders
namespace: shop
given:
  - ../examples/stack.yaml
  - fixtures/key.yaml
  - fixtures/setting.yaml
  - {apiVersion: formance.com/v1beta1, kind: Stack, metadata: {name: shop}, spec: {version: bd3fe71e}}
steps:
  - absent: [ConfigMap/auth-configuration]
    changed: [Secret/auth-configuration]
  - patch:
      Stack/shop: {spec: {version: "1234567"}}
    absent: [ConfigMap/auth-configuration]
  - patch:
      Stack/shop: {spec: {version: latest}}
      Settings/any: {spec: {key: 'registries."ghcr.io".endpoint', value: mirror.test}}
    absent: [ConfigMap/auth-configuration]
  - name: Formance's own latest is known to be recent
    delete: [Settings/any]
    changed: [ConfigMap/auth-configuration]
---
name: the image follows the registry settings, and keeps a digest whole
namespace: shop
given:
  - ../examples/stack.yaml
  - fixtures/key.yaml
  - apiVersion: formance.com/v1beta1
    kind: Settings
    metadata: {name: endpoint}
    spec: {stacks: ["*"], key: 'registries."ghcr.io".endpoint', value: "mirror.test:5000?pullSecret=mirror"}
  - apiVersion: formance.com/v1beta1
    kind: Settings
    metadata: {name: rewrite}
    spec: {stacks: [shop], key: 'registries."ghcr.io".images.formancehq/auth.rewrite', value: ours/auth}
steps:
  - patch:
      Auth/shop: {spec: {version: "v2.3.0@sha256:0123abcd"}}
    expect:
      Job/auth-migrate-5515356cef2a:
        spec: &pulled
          template:
            spec:
              imagePullSecrets: [{name: mirror}]
              containers: [{image: "mirror.test:5000/ours/auth:v2.3.0@sha256:0123abcd"}]
  - patch:
      Job/auth-migrate-5515356cef2a: {status: {succeeded: 1}}
    expect:
      Deployment/auth: {spec: *pulled}
