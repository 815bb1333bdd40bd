name: the variables of a plain stack, in order
namespace: shop
given: [../examples/stack.yaml, fixtures/key.yaml, fixtures/migrated.yaml]
steps:
  - expect:
      Deployment/auth:
        spec:
          template:
            spec:
              containers:
                - env:
                    - {name: DEBUG, value: "false"}
                    - {name: DEV, value: "false"}
                    - {name: STACK, value: shop}
                    - {name: POSTGRES_HOST, value: postgres.example.test}
                    - {name: POSTGRES_PORT, value: "5432"}
                    - {name: POSTGRES_DATABASE, value: shop-auth}
                    - {name: POSTGRES_USERNAME, value: null}
                    - {name: POSTGRES_PASSWORD, value: null}
                    - {name: POSTGRES_URL_ENCODED_USERNAME, value: null}
                    - {name: POSTGRES_URL_ENCODED_PASSWORD, value: null}
                    - name: POSTGRES_NO_DATABASE_URI
                      value: postgresql://$(POSTGRES_URL_ENCODED_USERNAME):$(POSTGRES_URL_ENCODED_PASSWORD)@$(POSTGRES_HOST):$(POSTGRES_PORT)
                    - {name: POSTGRES_URI, value: "$(POSTGRES_NO_DATABASE_URI)/$(POSTGRES_DATABASE)?sslmode=require"}
                    - {name: CONFIG, value: /config/config.yaml}
                    - {name: BASE_URL, value: "http://auth:8080"}
                    - {name: SIGNING_KEY, valueFrom: {secretKeyRef: {name: auth-signing-key, key: signing-key}}}
                    - {name: LICENCE_ENABLED, value: "false"}
                    - {name: AUTH_CLIENT_SECRET_SHOP_BACKEND, value: null}
---
name: debug and dev come from the Stack or the Auth
namespace: shop
given: [../examples/stack.yaml, fixtures/key.yaml, fixtures/migrated.yaml]
steps:
  - patch:
      Stack/shop: {spec: {debug: true}}
      Auth/shop: {spec: {dev: true}}
    expect: &both
      Database/shop-auth: {spec: {debug: true}}
      Deployment/auth:
        spec:
          template:
            spec:
              containers:
                - env: {$contains: [{name: DEBUG, value: "true"}, {name: DEV, value: "true"}, {name: CAOS_OIDC_DEV, value: "1"}]}
  - patch:
      Stack/shop: {spec: {debug: false, dev: true}}
      Auth/shop: {spec: {debug: true, dev: false}}
    expect: *both
---
name: BASE_URL follows the Gateway, and the setting overrides it
namespace: shop
given: [../examples/stack.yaml, fixtures/key.yaml, fixtures/migrated.yaml, fixtures/setting.yaml]
steps:
  - apply:
      - {apiVersion: formance.com/v1beta1, kind: Gateway, metadata: {name: one}, spec: {stack: shop}}
      - {apiVersion: formance.com/v1beta1, kind: Gateway, metadata: {name: two}, spec: {stack: other}}
    expect:
      Deployment/auth:
        spec:
          template:
            spec:
              containers:
                - env:
                    $not: {$contains: {name: STACK_PUBLIC_URL}}
                    $contains:
                      - {name: STACK_URL, value: "http://gateway:8080"}
                      - {name: BASE_URL, value: "http://gateway:8080/api/auth"}
  - patch:
      Gateway/one: {spec: {ingress: {host: shop.test}}}
    expect:
      Deployment/auth:
        spec:
          template:
            spec:
              containers:
                - env:
                    $contains:
                      - {name: STACK_PUBLIC_URL, value: "https://shop.test"}
                      - {name: BASE_URL, value: "https://shop.test/api/auth"}
  - patch:
      Settings/any: {spec: {key: auth.base-url, value: "https://login.test/auth"}}
    expect:
      Deployment/auth:
        spec:
          template:
            spec:
              containers:
                - env: {$contains: {name: BASE_URL, value: "https://login.test/auth"}}
  - patch:
      Gateway/two: {spec: {stack: shop}}
    outcome: {Auth/shop: invalid DuplicateGateway}
---
name: a cluster without the gateway's kinds gets a server all the same
unserved: [Gateway, GatewayHTTPAPI]
namespace: shop
given: [../examples/stack.yaml, fixtures/key.yaml, fixtures/migrated.yaml]
steps:
  - outcome: {Auth/shop: progressing}
    changed: [Service/auth]
    expect:
      Deployment/auth:
        spec:
          template:
            spec:
              containers:
                - env: {$contains: {name: BASE_URL, value: "http://auth:8080"}}
---
name: both telemetry signals are set, with their attributes, and no variable twice
namespace: shop
given:
  - ../examples/stack.yaml
  - fixtures/key.yaml
  - fixtures/migrated.yaml
  - apiVersion: formance.com/v1beta1
    kind: Settings
    metadata: {name: dsn}
    spec: {stacks: [shop], key: opentelemetry.*.dsn, value: "grpc://otel.test:4317?insecure=1"}
  - apiVersion: formance.com/v1beta1
    kind: Settings
    metadata: {name: metrics}
    spec: {stacks: [shop], key: opentelemetry.metrics.dsn, value: "http://metrics.test:4318"}
  - apiVersion: formance.com/v1beta1
    kind: Settings
    metadata: {name: attributes}
    spec: {stacks: [shop], key: opentelemetry.traces.resource-attributes, value: "team=a, zone=b"}
steps:
  - expect:
      Deployment/auth:
        spec:
          template:
            spec:
              containers:
                - env:
                    - {name: OTEL_TRACES, value: "true"}
                    - {name: OTEL_TRACES_BATCH, value: "true"}
                    - {name: OTEL_TRACES_EXPORTER, value: otlp}
                    - {name: OTEL_TRACES_EXPORTER_OTLP_INSECURE, value: "true"}
                    - {name: OTEL_TRACES_EXPORTER_OTLP_MODE, value: grpc}
                    - {name: OTEL_TRACES_PORT, value: "4317"}
                    - {name: OTEL_TRACES_ENDPOINT, value: otel.test}
                    - {name: OTEL_TRACES_EXPORTER_OTLP_ENDPOINT, value: "$(OTEL_TRACES_ENDPOINT):$(OTEL_TRACES_PORT)"}
                    - {name: OTEL_METRICS}
                    - {name: OTEL_METRICS_BATCH}
                    - {name: OTEL_METRICS_EXPORTER}
                    - {name: OTEL_METRICS_EXPORTER_OTLP_INSECURE, value: "false"}
                    - {name: OTEL_METRICS_EXPORTER_OTLP_MODE, value: http}
                    - {name: OTEL_METRICS_PORT, value: "4318"}
                    - {name: OTEL_METRICS_ENDPOINT, value: metrics.test}
                    - {name: OTEL_METRICS_EXPORTER_OTLP_ENDPOINT}
                    - {name: OTEL_SERVICE_NAME, value: auth}
                    - {name: OTEL_RESOURCE_ATTRIBUTES, value: "stack=shop team=a zone=b "}
                    - {name: DEBUG}
                    - {name: DEV}
                    - {name: STACK}
                    - {name: POSTGRES_HOST}
                    - {name: POSTGRES_PORT}
                    - {name: POSTGRES_DATABASE}
                    - {name: POSTGRES_USERNAME}
                    - {name: POSTGRES_PASSWORD}
                    - {name: POSTGRES_URL_ENCODED_USERNAME}
                    - {name: POSTGRES_URL_ENCODED_PASSWORD}
                    - {name: POSTGRES_NO_DATABASE_URI}
                    - {name: POSTGRES_URI}
                    - {name: CONFIG}
                    - {name: BASE_URL}
                    - {name: SIGNING_KEY}
                    - {name: LICENCE_ENABLED}
                    - {name: AUTH_CLIENT_SECRET_SHOP_BACKEND}
---
name: the pool, the service account, JSON logs and issuers use the names that the server reads
namespace: shop
given:
  - ../examples/stack.yaml
  - fixtures/key.yaml
  - fixtures/migrated.yaml
  - apiVersion: formance.com/v1beta1
    kind: Settings
    metadata: {name: pool}
    spec: {stacks: [shop], key: modules.*.database.connection-pool, value: "max-idle=2, max-open=9, max-idle-time=1m30s, x=1"}
  - apiVersion: formance.com/v1beta1
    kind: Settings
    metadata: {name: account}
    spec: {stacks: [shop], key: aws.service-account, value: rds}
  - apiVersion: formance.com/v1beta1
    kind: Settings
    metadata: {name: logs}
    spec: {stacks: [shop], key: logging.json, value: "true"}
  - apiVersion: formance.com/v1beta1
    kind: Settings
    metadata: {name: issuers}
    spec: {stacks: [shop], key: auth.issuers, value: "https://a.test,https://b.test"}
steps:
  - events: {$contains: UnknownField}
    expect:
      Deployment/auth:
        spec:
          template:
            spec:
              serviceAccountName: rds
              containers:
                - env:
                    $contains:
                      - {name: POSTGRES_AWS_ENABLE_IAM, value: "true"}
                      - {name: POSTGRES_MAX_IDLE_CONNS, value: "2"}
                      - {name: POSTGRES_CONN_MAX_IDLE_TIME, value: 1m30s}
                      - {name: POSTGRES_MAX_OPEN_CONNS, value: "9"}
                      - {name: JSON_FORMATTING_LOGGER, value: "true"}
                      - {name: AUTH_ISSUERS, value: "https://a.test,https://b.test"}
  - name: only the exact text true is true
    patch:
      Settings/logs: {spec: {value: "True"}}
    expect:
      Deployment/auth:
        spec:
          template:
            spec:
              containers:
                - env: {$not: {$contains: {name: JSON_FORMATTING_LOGGER}}}
