name: the status names a Secret in place of the login
namespace: shop
given: [../examples/stack.yaml, fixtures/key.yaml]
steps:
  - expect:
      Database/shop-auth:
        status:
          ready: true
          database: shop-auth
          uri: postgresql://postgres.example.test:5432?sslmode=require&secret=auth-postgres-credentials
      Secret/auth-postgres-credentials: {stringData: {username: formance, password: change-me}}
---
name: the Database's complaint is shown on the Auth, without the URI
namespace: shop
given: [../examples/stack.yaml, fixtures/key.yaml, fixtures/migrated.yaml]
steps:
  - patch:
      Settings/shop-postgres: {spec: {value: "postgresql://formance:hunter2@db:port"}}
    outcome: {Database/shop-auth: invalid InvalidSetting}
    expect:
      Auth/shop: {status: {info: {$contains: [Settings shop-postgres, port], $not: {$contains: hunter2}}}}
    unchanged: [Deployment/auth]
  - delete: [Settings/shop-postgres]
    outcome: {Database/shop-auth: waiting MissingSetting, Auth/shop: waiting DatabaseNotReady}
    expect:
      Auth/shop:
        status:
          info: {$contains: [database is not ready, postgres.auth.uri is not set]}
          conditions: [{type: DatabaseReady, status: "False"}]
    unchanged: [Deployment/auth]
---
name: a password in the URI may hold a slash, a hash or a space
namespace: shop
given: [../examples/stack.yaml, fixtures/key.yaml, fixtures/migrated.yaml]
steps:
  - patch:
      Settings/shop-postgres: {spec: {value: "postgresql://me:a%2Fb/c#d e$(X)@postgres.example.test:5432"}}
    expect:
      Secret/auth-environment:
        stringData: {POSTGRES_PASSWORD: "a/b/c#d e$(X)", POSTGRES_URL_ENCODED_PASSWORD: a%2Fb%2Fc%23d%20e%24%28X%29}
---
name: a login in a Secret is waited for, referred to, escaped, and rolls the pods when it changes
namespace: shop
given: [../examples/stack.yaml, fixtures/key.yaml, fixtures/migrated.yaml]
steps:
  - patch:
      Settings/shop-postgres: {spec: {value: "postgresql://postgres.example.test?secret=login"}}
    outcome:
      Auth/shop: {reason: MissingSecret, message: {$contains: Secret shop/login does not exist}}
    absent: [Secret/auth-postgres-credentials]
    unchanged: [Deployment/auth]
  - apply:
      - {apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {username: me@corp, password: "a/b #c"}}
    expect:
      Secret/auth-environment:
        stringData: {POSTGRES_URL_ENCODED_USERNAME: me%40corp, POSTGRES_URL_ENCODED_PASSWORD: a%2Fb%20%23c}
      Deployment/auth:
        spec:
          template:
            spec:
              containers:
                - env:
                    $contains:
                      - {name: POSTGRES_USERNAME, valueFrom: {secretKeyRef: {name: login, key: username}}}
                      - {name: POSTGRES_PASSWORD, valueFrom: {secretKeyRef: {name: login, key: password}}}
  - patch:
      Secret/login: {stringData: {password: rotated}}
    changed: [Deployment/auth]
  - patch:
      Secret/login: {metadata: {labels: {unrelated: change}}}
    writes: 0
---
name: a URI with no login and no port gives none, and its path is ignored
namespace: shop
given: [../examples/stack.yaml, fixtures/key.yaml, fixtures/migrated.yaml]
steps:
  - patch:
      Settings/shop-postgres: {spec: {value: "postgresql://postgres.example.test/other?disableSSLMode=TRUE&a=b+$(c)"}}
    expect:
      Deployment/auth:
        spec:
          template:
            spec:
              containers:
                - env:
                    $not: {$contains: {name: POSTGRES_USERNAME}}
                    $contains:
                      - {name: POSTGRES_PORT, value: null}
                      - {name: POSTGRES_DATABASE, value: shop-auth}
                      - {name: POSTGRES_NO_DATABASE_URI, value: "postgresql://$(POSTGRES_HOST):$(POSTGRES_PORT)"}
                      - name: POSTGRES_URI
                        value: $(POSTGRES_NO_DATABASE_URI)/$(POSTGRES_DATABASE)?a=b%20%24%28c%29&sslmode=disable
---
name: another service's Database is not touched
namespace: shop
given:
  - ../examples/stack.yaml
  - fixtures/key.yaml
  - {apiVersion: formance.com/v1beta1, kind: Database, metadata: {name: shop-ledger}, spec: {stack: shop, service: ledger}}
steps:
  - unchanged: [Database/shop-ledger]
    outcome: {Database/shop-auth: ready}
---
name: another controller's status is waited for and used
plugin: fixtures/without-databases.yaml
namespace: shop
given: [../examples/stack.yaml, fixtures/key.yaml, fixtures/migrated.yaml]
steps:
  - outcome:
      Auth/shop: {reason: DatabaseNotReady, message: {$contains: database creation pending}}
  - patch:
      Database/shop-auth: {status: {ready: true, uri: "postgresql://theirs:their-password@[::1]:6432", database: a b}}
    expect:
      Secret/auth-environment: {stringData: {POSTGRES_USERNAME: theirs, POSTGRES_PASSWORD: their-password}}
      Deployment/auth:
        spec:
          template:
            spec:
              containers:
                - env:
                    $contains:
                      - {name: POSTGRES_HOST, value: "::1"}
                      - {name: POSTGRES_NO_DATABASE_URI, value: {$contains: "@[$(POSTGRES_HOST)]:"}}
                      - {name: POSTGRES_URI, value: $(POSTGRES_NO_DATABASE_URI)/a%20b}
---
name: a stored login that looks escaped is warned of, until the URI says whether it is
namespace: shop
given: [../examples/stack.yaml, fixtures/key.yaml, fixtures/migrated.yaml]
steps:
  - apply:
      - {apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {username: me, password: p%40ss}}
    patch:
      Settings/shop-postgres: {spec: {value: "postgresql://postgres.example.test?secret=login"}}
    events: {$contains: {type: Warning, reason: LoginLooksEscaped, message: {$not: {$contains: "%40"}}}}
    expect:
      Secret/auth-environment: {stringData: {POSTGRES_URL_ENCODED_PASSWORD: p%2540ss}}
  - patch:
      Settings/shop-postgres: {spec: {value: "postgresql://postgres.example.test?secret=login&secretIsEscaped=true"}}
    changed: [Deployment/auth]
    expect:
      Secret/auth-environment: {stringData: {POSTGRES_URL_ENCODED_PASSWORD: p%40ss}}
      Deployment/auth:
        spec:
          template:
            spec:
              containers:
                - env: {$contains: {name: POSTGRES_URI, value: $(POSTGRES_NO_DATABASE_URI)/$(POSTGRES_DATABASE)}}
  - patch:
      Settings/shop-postgres: {spec: {value: "postgresql://postgres.example.test?secret=login&secretIsEscaped=false"}}
    events: {$not: {$contains: {reason: LoginLooksEscaped}}}
    expect:
      Secret/auth-environment: {stringData: {POSTGRES_URL_ENCODED_PASSWORD: p%2540ss}}
---
name: the rest of a password with a bare ampersand is not published
namespace: shop
given: [../examples/stack.yaml, fixtures/key.yaml, fixtures/migrated.yaml]
steps:
  - patch:
      Settings/shop-postgres: {spec: {value: "postgresql://postgres.example.test?user=me&password=abc&def9"}}
    outcome:
      Database/shop-auth: {reason: InvalidSetting, message: {$contains: "%26", $not: {$contains: def9}}}
    expect:
      Database/shop-auth: {status: {uri: {$not: {$contains: def9}}}}
