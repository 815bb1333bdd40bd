name: the Deployment is hardened and has both probes
namespace: shop
given: [../examples/stack.yaml, fixtures/key.yaml, fixtures/migrated.yaml]
steps:
  - expect:
      Deployment/auth:
        metadata: {ownerReferences: [{kind: Auth, name: shop, controller: true}]}
        spec:
          replicas: 1
          selector: {matchLabels: {app.kubernetes.io/name: auth}}
          template:
            metadata: {labels: {app.kubernetes.io/name: auth}}
            spec:
              securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
              volumes: [{name: config, configMap: {name: auth-configuration}}]
              containers:
                - name: auth
                  args: [serve]
                  ports: [{name: http, containerPort: 8080}]
                  volumeMounts: [{name: config, mountPath: /config, readOnly: true}]
                  resources: {$exactly: {}}
                  livenessProbe:
                    httpGet: {path: /_healthcheck, port: http}
                    initialDelaySeconds: 1
                    timeoutSeconds: 30
                    periodSeconds: 2
                    successThreshold: 1
                    failureThreshold: 20
                    terminationGracePeriodSeconds: 10
                  readinessProbe: {httpGet: {path: /_healthcheck}, terminationGracePeriodSeconds: null}
                  securityContext:
                    $exactly:
                      allowPrivilegeEscalation: false
                      capabilities: {drop: [ALL]}
                      privileged: false
                      readOnlyRootFilesystem: true
                      runAsNonRoot: true
                      runAsUser: 65532
---
name: resources and run-as reach the container
namespace: shop
given:
  - ../examples/stack.yaml
  - fixtures/key.yaml
  - fixtures/migrated.yaml
  - apiVersion: formance.com/v1beta1
    kind: Settings
    metadata: {name: limits}
    spec: {stacks: [shop], key: deployments.*.containers.*.resource-requirements.limits, value: "cpu=500m,memory=1Gi"}
  - apiVersion: formance.com/v1beta1
    kind: Settings
    metadata: {name: requests}
    spec: {stacks: [shop], key: deployments.*.containers.*.resource-requirements.requests, value: cpu=10m}
  - apiVersion: formance.com/v1beta1
    kind: Settings
    metadata: {name: claims}
    spec: {stacks: [shop], key: deployments.*.containers.*.resource-requirements.claims, value: "a, b"}
  - apiVersion: formance.com/v1beta1
    kind: Settings
    metadata: {name: run-as}
    spec: {stacks: [shop], key: deployments.auth.containers.auth.run-as, value: "user=1000, group=2000"}
steps:
  - expect:
      Deployment/auth:
        spec:
          template:
            spec:
              resourceClaims: [{name: a, resourceClaimName: a}, {name: b, resourceClaimName: b}]
              containers:
                - resources: {limits: {cpu: 500m, memory: 1Gi}, requests: {cpu: 10m}, claims: [{name: a}, {name: b}]}
                  securityContext: {runAsUser: 1000, runAsGroup: 2000, runAsNonRoot: true}
---
name: the rollout's first failing check is shown, and an old rollout does not count for a new spec
namespace: shop
given: [../examples/stack.yaml, fixtures/key.yaml, fixtures/migrated.yaml]
steps:
  - patch:
      Deployment/auth: {status: {observedGeneration: 1, replicas: 1, updatedReplicas: 1}}
    expect:
      Auth/shop:
        status: {conditions: [{type: DeploymentReady, status: "False", message: 0 of 1 updated replicas are available}]}
  - patch:
      Deployment/auth: {status: {observedGeneration: 1, replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1}}
    outcome: {Auth/shop: ready}
  - patch:
      Auth/shop: {spec: {debug: true}}
    outcome: {Auth/shop: progressing RollingOut}
---
name: an autoscaler's replicas and a rollout restart survive a change
namespace: shop
given: [../examples/stack.yaml, fixtures/key.yaml, fixtures/migrated.yaml]
steps:
  - patch:
      Deployment/auth:
        spec: {replicas: 7, template: {metadata: {annotations: {kubectl.kubernetes.io/restartedAt: now}}}}
      Auth/shop: {spec: {debug: true}}
    changed: [Deployment/auth]
    expect:
      Deployment/auth:
        spec: {replicas: 7, template: {metadata: {annotations: {kubectl.kubernetes.io/restartedAt: now}}}}
---
name: the budget follows its setting, never has both limits, and is repaired
namespace: shop
given: [../examples/stack.yaml, fixtures/key.yaml, fixtures/migrated.yaml, fixtures/setting.yaml]
steps:
  - patch:
      Settings/any: {spec: {key: deployments.*.pod-disruption-budget, value: minAvailable=1}}
    expect:
      PodDisruptionBudget/auth: {spec: {minAvailable: 1, selector: {matchLabels: {app.kubernetes.io/name: auth}}}}
      Auth/shop: {status: {conditions: [{type: PodDisruptionBudgetConfigured, status: "True", reason: Auth}]}}
  - patch:
      Settings/any: {spec: {value: maxUnavailable=50%}}
    expect:
      PodDisruptionBudget/auth: {spec: {minAvailable: null, maxUnavailable: 50%}}
  - delete: [PodDisruptionBudget/auth]
    changed: [PodDisruptionBudget/auth]
  - delete: [Settings/any]
    absent: [PodDisruptionBudget/auth]
    expect:
      Auth/shop: {status: {conditions: {$not: {$contains: {type: PodDisruptionBudgetConfigured}}}}}
---
name: a budget that a person made is not deleted
namespace: shop
given:
  - ../examples/stack.yaml
  - fixtures/key.yaml
  - fixtures/migrated.yaml
  - {apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: auth}, spec: {minAvailable: 1}}
steps:
  - unchanged: [PodDisruptionBudget/auth]
    outcome: {Auth/shop: progressing}
---
name: the spec hashes are frozen, since new ones would run a failed Job again and hide a finished rollout
namespace: shop
given: [../examples/stack.yaml, fixtures/key.yaml, fixtures/migrated.yaml, fixtures/setting.yaml]
steps:
  - expect:
      Deployment/auth: {metadata: {annotations: {auth-module.tenon.dev/spec-hash: 25f52ce6034af87e7967de72383d7d9a63a4a09422d62eb98ee0ed1b3f21d9ef}}}
  - patch:
      Settings/any: {spec: {key: aws.service-account, value: rds}}
    expect:
      Deployment/auth: {metadata: {annotations: {auth-module.tenon.dev/spec-hash: fb8960895da805378dc3c03d6345e1891952e068e26020048a03b4b4c0d6edbd}}}
  - patch:
      Stack/shop: {spec: {version: v2.4.0}}
    expect:
      Job/auth-migrate-f6ee566fff96: {metadata: {annotations: {auth-module.tenon.dev/spec-hash: fc35f83b10902c37cc4386780857515120dffca65bceb746e584dc60b716f916}}}
