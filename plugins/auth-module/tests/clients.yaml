name: the file lists the stack's clients by name, with placeholders for their secrets
namespace: shop
given:
  - ../examples/stack.yaml
  - fixtures/key.yaml
  - fixtures/migrated.yaml
  - apiVersion: formance.com/v1beta1
    kind: AuthClient
    metadata: {name: a-web}
    spec:
      stack: shop
      id: "007"
      public: true
      description: 'The "web": app'
      redirectUris: ["https://a.test/in?x=1&y=2"]
      postLogoutRedirectUris: ["https://a.test/out"]
  - {apiVersion: formance.com/v1beta1, kind: AuthClient, metadata: {name: elsewhere}, spec: {stack: other, id: x}}
  - {apiVersion: formance.com/v1beta1, kind: AuthClient, metadata: {name: no-spec}}
steps:
  - expect:
      Auth/shop: {status: {clients: [a-web, shop-backend]}}
      Secret/auth-environment: {stringData: {AUTH_CLIENT_SECRET_SHOP_BACKEND: first-client-secret}}
      ConfigMap/auth-configuration:
        data:
          config.yaml: |
            clients:
                - id: "007"
                  public: true
                  description: "The \"web\": app"
                  redirectUris:
                    - "https://a.test/in?x=1&y=2"
                  postLogoutRedirectUris:
                    - https://a.test/out
                  scopes: []
                  secret: ""
                  secrets: []
                - id: backend
                  public: false
                  redirectUris: []
                  postLogoutRedirectUris: []
                  scopes:
                    - ledger:read
                  secret: $AUTH_CLIENT_SECRET_SHOP_BACKEND
                  secrets:
                    - $AUTH_CLIENT_SECRET_SHOP_BACKEND
---
name: each change of a client rolls the pods
namespace: shop
given: [../examples/stack.yaml, fixtures/key.yaml, fixtures/migrated.yaml]
steps:
  - patch:
      AuthClient/shop-backend: {spec: {scopes: [all]}}
    expect:
      Deployment/auth: {metadata: {generation: 2}}
  - patch:
      AuthClient/shop-backend: {spec: {secret: second-client-secret}}
    unchanged: [ConfigMap/auth-configuration]
    expect:
      Deployment/auth: {metadata: {generation: 3}}
  - delete: [AuthClient/shop-backend]
    expect:
      Auth/shop: {status: {clients: []}}
      ConfigMap/auth-configuration: {data: {config.yaml: "clients: []\n"}}
      Secret/auth-environment: {stringData: {AUTH_CLIENT_SECRET_SHOP_BACKEND: null}}
      Deployment/auth:
        spec: {template: {metadata: {annotations: {config-hash: g0scR0cDEjHJouU6ViOA4FC3b2qZLUfHPlHg66kipeQ=}}}}
---
name: secretFromSecret needs a value, even if it is optional, and a new one rolls the pods
namespace: shop
given: [../examples/stack.yaml, fixtures/key.yaml, fixtures/migrated.yaml]
steps:
  - patch:
      AuthClient/shop-backend: {spec: {secret: null, secretFromSecret: {name: oauth, key: backend, optional: true}}}
    outcome:
      Auth/shop: {reason: MissingSecret, message: {$contains: [AuthClient shop-backend, does not exist]}}
    expect:
      Auth/shop: {status: {conditions: [{type: AuthClientsReconciliation, status: "False"}]}}
  - apply:
      - {apiVersion: v1, kind: Secret, metadata: {name: oauth}, stringData: {backend: ""}}
    outcome:
      Auth/shop: {reason: MissingSecret, message: {$contains: is empty}}
    unchanged: [Deployment/auth]
  - patch:
      Secret/oauth: {data: {backend: /wD+}}
    outcome: {Auth/shop: invalid InvalidSecret}
  - patch:
      Secret/oauth: {stringData: {backend: theirs}}
    expect:
      Deployment/auth:
        spec:
          template:
            spec:
              containers:
                - env:
                    $contains:
                      name: AUTH_CLIENT_SECRET_SHOP_BACKEND
                      valueFrom: {secretKeyRef: {name: oauth, key: backend}}
  - patch:
      Secret/oauth: {stringData: {backend: rotated}}
    changed: [Deployment/auth]
  - name: a pod of an earlier template finds the value too
    expect:
      Secret/auth-environment: {stringData: {AUTH_CLIENT_SECRET_SHOP_BACKEND: rotated}}
      Deployment/auth: {spec: {template: {spec: {containers: [{envFrom: [{secretRef: {name: auth-environment}}]}]}}}}
---
name: before v2.1.0 the whole file is a Secret, which serves until the upgrade is migrated
namespace: shop
given:
  - ../examples/stack.yaml
  - fixtures/key.yaml
  - {apiVersion: formance.com/v1beta1, kind: Stack, metadata: {name: shop}, spec: {version: v1.0.0}}
steps:
  - absent: [ConfigMap/auth-configuration]
    expect:
      Secret/auth-configuration: {stringData: {config.yaml: {$contains: "- first-client-secret"}}}
      Deployment/auth: {spec: {template: {spec: {volumes: [{name: config, secret: {secretName: auth-configuration}}]}}}}
  - patch:
      AuthClient/shop-backend: {spec: {secret: second-client-secret}}
    changed: [Deployment/auth, Secret/auth-configuration]
  - patch:
      Stack/shop: {spec: {version: v2.1.0}}
      Deployment/auth: {status: {observedGeneration: 2, replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1}}
    unchanged: [Deployment/auth, Secret/auth-configuration]
  - patch:
      Job/auth-migrate-9572037a2588: {status: {succeeded: 1}}
    absent: [Secret/auth-configuration]
    expect:
      Deployment/auth: {spec: {template: {spec: {volumes: [{secret: null, configMap: {name: auth-configuration}}]}}}}
---
name: a bad client is refused before anything is written
namespace: shop
given:
  - ../examples/stack.yaml
  - fixtures/key.yaml
  - {apiVersion: formance.com/v1beta1, kind: AuthClient, metadata: {name: shop.backend}, spec: {stack: shop, id: backend}}
steps:
  - outcome:
      Auth/shop: {reason: InvalidClient, message: {$contains: same id as AuthClient shop-backend}}
  - patch:
      AuthClient/shop.backend: {spec: {id: ""}}
    outcome:
      Auth/shop: {reason: InvalidClient, message: {$contains: empty spec.id}}
  - patch:
      AuthClient/shop.backend: {spec: {id: second}}
    outcome:
      Auth/shop: {reason: InvalidClient, message: {$contains: is private and has no secret}}
  - patch:
      AuthClient/shop.backend: {spec: {secret: one}}
    outcome:
      Auth/shop: {reason: InvalidClient, message: {$contains: both need the variable AUTH_CLIENT_SECRET_SHOP_BACKEND}}
  - patch:
      AuthClient/shop.backend: {spec: {secretFromSecret: {name: oauth, key: k}}}
    outcome:
      Auth/shop: {reason: InvalidClient, message: {$contains: keep one of the two}}
  - patch:
      AuthClient/shop.backend: {spec: {secret: null, secretFromSecret: {name: other/oauth}}}
    outcome:
      Auth/shop: {reason: InvalidClient, message: {$contains: secretFromSecret is malformed}}
    absent: [ConfigMap/auth-configuration, Database/shop-auth]
