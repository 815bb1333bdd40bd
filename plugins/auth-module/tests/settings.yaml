name: the stack's own setting beats one for all, a literal beats a star, and a tie goes to the first name
namespace: shop
given:
  - ../examples/stack.yaml
  - fixtures/key.yaml
  - fixtures/migrated.yaml
  - {apiVersion: formance.com/v1beta1, kind: Settings, metadata: {name: no-spec}}
  - apiVersion: formance.com/v1beta1
    kind: Settings
    metadata: {name: a}
    spec: {stacks: ["*"], key: deployments.auth.replicas, value: "2"}
steps:
  - expect:
      Deployment/auth: {spec: {replicas: 2}}
  - apply:
      - apiVersion: formance.com/v1beta1
        kind: Settings
        metadata: {name: b}
        spec: {stacks: ["*", other], key: "*.auth.replicas", value: "3"}
    expect:
      Deployment/auth: {spec: {replicas: 3}}
  - apply:
      - apiVersion: formance.com/v1beta1
        kind: Settings
        metadata: {name: d}
        spec: {stacks: [shop], key: "deployments.*.replicas", value: "4"}
    expect:
      Deployment/auth: {spec: {replicas: 4}}
  - apply:
      - apiVersion: formance.com/v1beta1
        kind: Settings
        metadata: {name: c}
        spec: {stacks: [shop], key: "deployments.*.replicas", value: "5"}
    expect:
      Deployment/auth: {spec: {replicas: 5}}
  - apply:
      - apiVersion: formance.com/v1beta1
        kind: Settings
        metadata: {name: e}
        spec: {stacks: [], key: "deployments.auth.replicas", value: "6"}
    expect:
      Deployment/auth: {spec: {replicas: 5}}
  - name: an empty value still wins, so the count is no longer planned and stays as it is
    patch:
      Settings/c: {spec: {value: ""}}
    expect:
      Deployment/auth: {spec: {replicas: 5}}
---
name: a map may have a quoted comma and a trailing one
namespace: shop
given: [../examples/stack.yaml, fixtures/key.yaml, fixtures/migrated.yaml, fixtures/setting.yaml]
steps:
  - patch:
      Settings/any: {spec: {key: services.*.annotations, value: 'example.test/cidrs="10.0.0.0/8,::1", b=c,'}}
    expect:
      Service/auth: {metadata: {annotations: {example.test/cidrs: "10.0.0.0/8,::1", b: c}}}
  - delete: [Settings/any]
    expect:
      Service/auth: {metadata: {annotations: {b: null}}}
---
name: each bad value is refused by name, and the server is left as it is
namespace: shop
given: [../examples/stack.yaml, fixtures/key.yaml, fixtures/migrated.yaml, fixtures/setting.yaml]
steps:
  - patch:
      Settings/any: {spec: {key: services.auth.annotations, value: "a=1,b"}}
    outcome:
      Auth/shop: {reason: InvalidSetting, message: {$contains: [Settings any, is not KEY=VALUE]}}
    unchanged: [Deployment/auth]
  - patch:
      Settings/any: {spec: {key: services.auth.annotations, value: "a b=1"}}
    outcome:
      Auth/shop: {reason: InvalidSetting, message: {$contains: [Settings any, is not an annotation]}}
    unchanged: [Deployment/auth]
  - patch:
      Settings/any: {spec: {key: deployments.auth.replicas, value: "-1"}}
    outcome:
      Auth/shop: {reason: InvalidSetting, message: {$contains: [Settings any, is not a count]}}
    unchanged: [Deployment/auth]
  - patch:
      Settings/any: {spec: {key: deployments.*.containers.*.resource-requirements.limits, value: memory=1GB}}
    outcome:
      Auth/shop: {reason: InvalidSetting, message: {$contains: [Settings any, memory is not a quantity]}}
    unchanged: [Deployment/auth]
  - patch:
      Settings/any: {spec: {key: deployments.*.containers.*.run-as, value: user=0}}
    outcome:
      Auth/shop: {reason: InvalidSetting, message: {$contains: [Settings any, is root]}}
    unchanged: [Deployment/auth]
  - patch:
      Settings/any: {spec: {key: deployments.*.containers.*.run-as, value: group=staff}}
    outcome:
      Auth/shop: {reason: InvalidSetting, message: {$contains: [Settings any, group is not a count]}}
    unchanged: [Deployment/auth]
  - patch:
      Settings/any: {spec: {key: deployments.*.pod-disruption-budget, value: "minAvailable=1,maxUnavailable=1"}}
    outcome:
      Auth/shop: {reason: InvalidSetting, message: {$contains: [Settings any, keep one]}}
    unchanged: [Deployment/auth]
  - patch:
      Settings/any: {spec: {key: deployments.*.pod-disruption-budget, value: minAvailable=half}}
    outcome:
      Auth/shop: {reason: InvalidSetting, message: {$contains: [Settings any, minAvailable is malformed]}}
    unchanged: [Deployment/auth]
  - patch:
      Settings/any: {spec: {key: modules.auth.database.connection-pool, value: max-idle-time=10}}
    outcome:
      Auth/shop: {reason: InvalidSetting, message: {$contains: [Settings any, is not a duration]}}
    unchanged: [Deployment/auth]
  - patch:
      Settings/any: {spec: {key: modules.auth.database.connection-pool, value: max-open=many}}
    outcome:
      Auth/shop: {reason: InvalidSetting, message: {$contains: [Settings any, max-open is not a count]}}
    unchanged: [Deployment/auth]
  - patch:
      Settings/any: {spec: {key: opentelemetry.traces.dsn, value: otel.test}}
    outcome:
      Auth/shop: {reason: InvalidSetting, message: {$contains: [Settings any, is not a URI]}}
    unchanged: [Deployment/auth]
  - patch:
      Settings/any: {spec: {key: registries.*.endpoint, value: "https://mirror.test"}}
    outcome:
      Auth/shop: {reason: InvalidSetting, message: {$contains: [Settings any, no scheme]}}
    unchanged: [Deployment/auth]
  - patch:
      Settings/any: {spec: {key: aws.service-account, value: My_Account}}
    outcome:
      Auth/shop: {reason: InvalidSetting, message: {$contains: [Settings any, is not an object]}}
    unchanged: [Deployment/auth]
  - patch:
      Settings/any: {spec: {key: auth.base-url, value: "ftp://a.test"}}
    outcome:
      Auth/shop: {reason: InvalidSetting, message: {$contains: [Settings any, issuer]}}
    unchanged: [Deployment/auth]
