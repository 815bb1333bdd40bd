name: the settings for the pods, the Job and the Service all arrive
namespace: shop
given:
  - ../examples/stack.yaml
  - fixtures/key.yaml
  - apiVersion: formance.com/v1beta1
    kind: Settings
    metadata: {name: variables}
    spec: {stacks: [shop], key: deployments.*.containers.*.env-vars, value: "NO_PROXY=$(POSTGRES_HOST), DEBUG=true"}
  - apiVersion: formance.com/v1beta1
    kind: Settings
    metadata: {name: annotations}
    spec: {stacks: [shop], key: deployments.*.spec.template.annotations, value: "linkerd.io/inject=enabled"}
  - apiVersion: formance.com/v1beta1
    kind: Settings
    metadata: {name: spread}
    spec: {stacks: [shop], key: deployments.*.topology-spread-constraints, value: "true"}
  - apiVersion: formance.com/v1beta1
    kind: Settings
    metadata: {name: grace}
    spec: {stacks: [shop], key: modules.*.grace-period, value: "12s"}
  - apiVersion: formance.com/v1beta1
    kind: Settings
    metadata: {name: termination}
    spec: {stacks: [shop], key: deployments.*.spec.template.spec.termination-grace-period-seconds, value: "50"}
  - apiVersion: formance.com/v1beta1
    kind: Settings
    metadata: {name: semconv}
    spec: {stacks: [shop], key: deployments.*.semconv-metrics-names, value: "true"}
  - apiVersion: formance.com/v1beta1
    kind: Settings
    metadata: {name: traffic}
    spec: {stacks: [shop], key: services.*.traffic-distribution, value: "PreferClose"}
  - apiVersion: formance.com/v1beta1
    kind: Settings
    metadata: {name: pool}
    spec: {stacks: [shop], key: modules.*.database.connection-pool, value: "max-lifetime=30m"}
  - apiVersion: formance.com/v1beta1
    kind: Settings
    metadata: {name: job-annotations}
    spec: {stacks: [shop], key: jobs.*.spec.template.annotations, value: "linkerd.io/inject=disabled"}
  - apiVersion: formance.com/v1beta1
    kind: Settings
    metadata: {name: job-run-as}
    spec: {stacks: [shop], key: jobs.*.containers.*.run-as, value: "user=1234,group=5678"}
  - apiVersion: formance.com/v1beta1
    kind: Settings
    metadata: {name: job-variables}
    spec: {stacks: [shop], key: jobs.auth.containers.migrate.env-vars, value: "PGCONNECT_TIMEOUT=5"}
  - apiVersion: formance.com/v1beta1
    kind: Settings
    metadata: {name: job-nodes}
    spec: {stacks: [shop], key: jobs.nodeSelector, value: "pool=jobs"}
steps:
  - events: {$not: {$contains: {reason: IgnoredSetting}}}
    expect:
      Job/auth-migrate-11e1d7a1929c:
        spec:
          template:
            metadata: {annotations: {linkerd.io/inject: disabled}}
            spec:
              nodeSelector: {pool: jobs}
              containers:
                - securityContext: {runAsUser: 1234, runAsGroup: 5678}
                  env:
                    $contains: {name: PGCONNECT_TIMEOUT, value: "5"}
                    $not: {$contains: {name: NO_PROXY}}
  - patch:
      Job/auth-migrate-11e1d7a1929c: {status: {succeeded: 1}}
    expect:
      Service/auth: {spec: {trafficDistribution: PreferClose}}
      Deployment/auth:
        spec:
          template:
            metadata: {annotations: {linkerd.io/inject: enabled, config-hash: {$any: true}}}
            spec:
              terminationGracePeriodSeconds: 50
              topologySpreadConstraints:
                - maxSkew: 1
                  topologyKey: topology.kubernetes.io/zone
                  whenUnsatisfiable: ScheduleAnyway
                  labelSelector: {matchLabels: {app.kubernetes.io/name: auth}}
                  matchLabelKeys: [pod-template-hash]
                - {maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: DoNotSchedule}
              containers:
                - securityContext: {runAsUser: 65532, runAsGroup: null}
                  env:
                    $contains:
                      - {name: DEBUG, value: "true"}
                      - {name: NO_PROXY, value: $(POSTGRES_HOST)}
                      - {name: GRACE_PERIOD, value: 12s}
                      - {name: SEMCONV_METRICS_NAME, value: "true"}
                      - {name: POSTGRES_CONN_MAX_LIFETIME, value: 30m}
                    $not: {$contains: {name: DEBUG, value: "false"}}
---
name: a bad value of a setting that release 0.1.0 ignored waits, so that it fails no trial
namespace: shop
given: [../examples/stack.yaml, fixtures/key.yaml, fixtures/migrated.yaml, fixtures/setting.yaml]
steps:
  - patch:
      Settings/any: {spec: {key: deployments.*.containers.*.env-vars, value: "A B=1"}}
    outcome:
      Auth/shop: {is: waiting, reason: InvalidSetting, message: {$contains: [Settings any, name is malformed]}}
    unchanged: [Deployment/auth, Service/auth]
  - patch:
      Settings/any: {spec: {key: jobs.*.containers.*.run-as, value: "user=0"}}
    outcome:
      Auth/shop: {is: waiting, reason: InvalidSetting, message: {$contains: [Settings any, is root]}}
    unchanged: [Deployment/auth, Service/auth]
  - patch:
      Settings/any: {spec: {key: modules.auth.grace-period, value: "8"}}
    outcome:
      Auth/shop: {is: waiting, reason: InvalidSetting, message: {$contains: [Settings any, is not a duration]}}
    unchanged: [Deployment/auth, Service/auth]
  - patch:
      Settings/any: {spec: {key: services.auth.traffic-distribution, value: "Near"}}
    outcome:
      Auth/shop: {is: waiting, reason: InvalidSetting, message: {$contains: [Settings any, PreferClose]}}
    unchanged: [Deployment/auth, Service/auth]
  - patch:
      Settings/any: {spec: {key: jobs.nodeSelector, value: "a=b c"}}
    outcome:
      Auth/shop: {is: waiting, reason: InvalidSetting, message: {$contains: [Settings any, is not a label]}}
    unchanged: [Deployment/auth, Service/auth]
---
name: a setting for auth that is not understood gets a Warning, and one for another module does not
namespace: shop
given: [../examples/stack.yaml, fixtures/key.yaml, fixtures/migrated.yaml, fixtures/setting.yaml]
steps:
  - apply:
      - apiVersion: formance.com/v1beta1
        kind: Settings
        metadata: {name: ledger}
        spec: {stacks: [shop], key: deployments.ledger.anything, value: "1"}
      - apiVersion: formance.com/v1beta1
        kind: Settings
        metadata: {name: worker}
        spec: {stacks: [shop], key: deployments.*.containers.worker.env-vars, value: "A=1"}
      - apiVersion: formance.com/v1beta1
        kind: Settings
        metadata: {name: scopes}
        spec: {stacks: [shop], key: auth.*.check-scopes, value: "true"}
      - apiVersion: formance.com/v1beta1
        kind: Settings
        metadata: {name: broker}
        spec: {stacks: [shop], key: broker.dsn, value: "nats://nats.test"}
      - apiVersion: formance.com/v1beta1
        kind: Settings
        metadata: {name: keep}
        spec: {stacks: [shop], key: clear-database, value: "false"}
    events: []
  - patch:
      Settings/any: {spec: {key: deployments.*.replica, value: "3"}}
      Settings/keep: {spec: {value: "true"}}
    events:
      - {type: Warning, reason: IgnoredSetting, message: {$contains: "any (deployments.*.replica), keep (clear-database):"}}
    unchanged: [Deployment/auth]
---
name: more warnings than the host takes do not fail the pass
namespace: shop
given: [../examples/stack.yaml, fixtures/key.yaml, fixtures/migrated.yaml, fixtures/setting.yaml]
steps:
  - patch:
      Settings/any:
        spec: {key: jobs.*.containers.*.run-as, value: "a=1,b=1,c=1,d=1,e=1,f=1,g=1,h=1,i=1,j=1,k=1,l=1,m=1,n=1,o=1,p=1,q=1"}
    outcome: {Auth/shop: progressing RollingOut}
    events: {$contains: {reason: MoreWarnings}}
---
name: a collector's URL with a path is passed whole, and from a Secret if it has a login
namespace: shop
given: [../examples/stack.yaml, fixtures/key.yaml, fixtures/migrated.yaml, fixtures/setting.yaml]
steps:
  - patch:
      Settings/any: {spec: {key: opentelemetry.traces.dsn, value: "https://otel.test:443/team/v1/traces"}}
    expect:
      Deployment/auth:
        spec:
          template:
            spec:
              containers:
                - env:
                    $contains:
                      - {name: OTEL_TRACES_EXPORTER_OTLP_MODE, value: https}
                      - {name: OTEL_TRACES_EXPORTER_OTLP_ENDPOINT, value: "https://otel.test:443/team/v1/traces"}
                    $not: {$contains: {name: OTEL_TRACES_PORT}}
  - patch:
      Settings/any: {spec: {value: "https://me:token@otel.test/v1/traces"}}
    expect:
      Secret/auth-environment: {stringData: {OTEL_TRACES_EXPORTER_OTLP_ENDPOINT: "https://me:token@otel.test/v1/traces"}}
      Deployment/auth:
        spec:
          template:
            spec:
              containers:
                - env: {$contains: {name: OTEL_TRACES_EXPORTER_OTLP_ENDPOINT, value: null}}
---
name: the parameters that are for Formance's operator do not reach PostgreSQL
namespace: shop
given:
  - ../examples/stack.yaml
  - fixtures/key.yaml
  - fixtures/migrated.yaml
  - {apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {username: me, password: p%40ss}}
steps:
  - patch:
      Settings/shop-postgres:
        spec:
          value: postgresql://postgres.example.test?awsRole=db&sslmode=require&secret=login&secretCredentialsEncoding=urlEncoded
    expect:
      Secret/auth-environment: {stringData: {POSTGRES_URL_ENCODED_PASSWORD: p%40ss}}
      Deployment/auth:
        spec:
          template:
            spec:
              containers:
                - env: {$contains: {name: POSTGRES_URI, value: "$(POSTGRES_NO_DATABASE_URI)/$(POSTGRES_DATABASE)?sslmode=require"}}
---
name: user=auto leaves the user of the Job and the server to the cluster
namespace: shop
given:
  - ../examples/stack.yaml
  - fixtures/key.yaml
  - apiVersion: formance.com/v1beta1
    kind: Settings
    metadata: {name: openshift}
    spec: {stacks: [shop], key: deployments.auth.containers.auth.run-as, value: "user=auto"}
steps:
  - expect:
      Job/auth-migrate-11e1d7a1929c: &assigned
        spec:
          template:
            spec:
              securityContext: {runAsUser: null}
              containers: [{securityContext: {runAsUser: null, runAsGroup: null, runAsNonRoot: true}}]
  - patch:
      Job/auth-migrate-11e1d7a1929c: {status: {succeeded: 1}}
    expect:
      Deployment/auth: *assigned
---
name: a Job of release 0.1.0 is made again for a new login, and not for a setting that it lacks
namespace: shop
given: [../examples/stack.yaml, fixtures/key.yaml, fixtures/setting.yaml]
steps:
  - patch:
      Job/auth-migrate-11e1d7a1929c: {metadata: {annotations: {auth-module.tenon.dev/follows-job-settings: null}}}
      Settings/any: {spec: {key: jobs.*.spec.template.annotations, value: a=b}}
    outcome: {Auth/shop: waiting Migrating}
    unchanged: [Job/auth-migrate-11e1d7a1929c]
  - patch:
      Settings/shop-postgres: {spec: {value: "postgresql://formance:second@postgres.example.test:5432"}}
    expect:
      Job/auth-migrate-11e1d7a1929c: {spec: {template: {metadata: {annotations: {a: b}}}}}
  - patch:
      Settings/any: {spec: {value: a=c}}
    expect:
      Job/auth-migrate-11e1d7a1929c: {spec: {template: {metadata: {annotations: {a: c}}}}}
