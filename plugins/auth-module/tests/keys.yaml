name: with no key given one is made once, and outlives the Auth
namespace: shop
given: [../examples/stack.yaml, fixtures/migrated.yaml]
steps:
  - expect:
      Secret/auth-signing-key:
        metadata: {ownerReferences: null}
        stringData: {signing-key: {$contains: "-----BEGIN RSA PRIVATE KEY-----\nMIIE"}}
  - patch:
      Auth/shop: {spec: {dev: true}}
    unchanged: [Secret/auth-signing-key]
  - delete: [Auth/shop]
    unchanged: [Secret/auth-signing-key]
---
name: an emptied key is not made again
namespace: shop
given: [../examples/stack.yaml, fixtures/key.yaml, fixtures/migrated.yaml]
steps:
  - patch:
      Secret/auth-signing-key: {stringData: {signing-key: ""}}
    outcome: {Auth/shop: waiting MissingSecret}
    unchanged: [Secret/auth-signing-key, Deployment/auth]
---
name: a literal key goes into a Secret, none is made, and one that is not PKCS#1 is warned of
namespace: shop
given:
  - ../examples/stack.yaml
  - fixtures/migrated.yaml
  - {apiVersion: formance.com/v1beta1, kind: Auth, metadata: {name: shop}, spec: {stack: shop, signingKey: my-key}}
steps:
  - absent: [Secret/auth-signing-key]
    events: {$contains: UnusualSigningKey}
    expect:
      Secret/auth-environment: {stringData: {SIGNING_KEY: my-key}}
      Deployment/auth:
        spec:
          template:
            spec:
              containers:
                - env: {$contains: {name: SIGNING_KEY, value: null, valueFrom: {secretKeyRef: {name: auth-environment}}}}
---
name: a key in a Secret is waited for unless it is optional, and a new one rolls the pods
namespace: shop
given: [../examples/stack.yaml, fixtures/key.yaml, fixtures/migrated.yaml]
steps:
  - patch:
      Auth/shop: {spec: {signingKeyFromSecret: {name: mine, key: pem}}}
    outcome:
      Auth/shop: {reason: MissingSecret, message: {$contains: [spec.signingKeyFromSecret, shop/mine]}}
  - patch:
      Auth/shop: {spec: {signingKeyFromSecret: {optional: true}}}
    outcome: {Auth/shop: progressing}
    unchanged: [Deployment/auth]
  - apply:
      - {apiVersion: v1, kind: Secret, metadata: {name: mine}, stringData: {pem: first}}
    expect:
      Deployment/auth:
        spec:
          template:
            spec:
              containers:
                - env: {$contains: {name: SIGNING_KEY, valueFrom: {secretKeyRef: {name: mine, key: pem}}}}
  - patch:
      Secret/mine: {stringData: {pem: second}}
    changed: [Deployment/auth]
  - patch:
      Auth/shop: {spec: {signingKeyFromSecret: {name: auth-environment}}}
    outcome: {Auth/shop: invalid InvalidReference}
---
name: two keys are refused before any migration
namespace: shop
given:
  - ../examples/stack.yaml
  - fixtures/key.yaml
  - apiVersion: formance.com/v1beta1
    kind: Auth
    metadata: {name: shop}
    spec: {stack: shop, signingKey: one, signingKeyFromSecret: {name: mine, key: pem}}
steps:
  - outcome: {Auth/shop: invalid InvalidSigningKey}
    absent: [Database/shop-auth, ConfigMap/auth-configuration]
---
name: delegation needs all three parts, and its secret stays in a Secret
namespace: shop
given: [../examples/stack.yaml, fixtures/key.yaml, fixtures/migrated.yaml]
steps:
  - patch:
      Auth/shop: {spec: {delegatedOIDCServer: {}}}
    outcome: {Auth/shop: progressing}
    unchanged: [Deployment/auth]
  - patch:
      Auth/shop: {spec: {delegatedOIDCServer: {issuer: "https://sso.test", clientID: $(STACK)$$}}}
    outcome: {Auth/shop: invalid InvalidDelegation}
  - patch:
      Auth/shop: {spec: {delegatedOIDCServer: {clientSecret: delegated}}}
    expect:
      Secret/auth-environment: {stringData: {DELEGATED_CLIENT_SECRET: delegated}}
      Deployment/auth:
        spec:
          template:
            spec:
              containers:
                - env:
                    $contains:
                      - {name: DELEGATED_CLIENT_SECRET, value: null}
                      - {name: DELEGATED_CLIENT_ID, value: $$(STACK)$$$$}
                      - {name: DELEGATED_ISSUER, value: "https://sso.test"}
  - patch:
      Auth/shop: {spec: {delegatedOIDCServer: {clientSecretFromSecret: {name: oauth, key: provider}}}}
    outcome:
      Auth/shop: {reason: InvalidDelegation, message: {$contains: keep one of the two}}
---
name: the example with every secret in a Secret works
namespace: bank
given:
  - ../examples/from-secrets.yaml
  - {apiVersion: v1, kind: Secret, metadata: {name: auth-signing-key}, stringData: {signing-key: key}}
steps:
  - patch:
      Job/auth-migrate-d338834ca7c1: {status: {succeeded: 1}}
    expect:
      Deployment/auth:
        spec:
          template:
            spec:
              containers:
                - env:
                    $contains:
                      - {name: DELEGATED_CLIENT_SECRET, valueFrom: {secretKeyRef: {name: oauth, key: provider}}}
                      - {name: BASE_URL, value: "https://auth.example.test"}
