name: with no settings, the three objects have the names, labels and ports that OpenFeature expects
given: [given/plain.yaml]
steps:
  - expect:
      Deployment/flagd-proxy:
        metadata:
          labels: {app: flagd-proxy, app.kubernetes.io/managed-by: open-feature-operator, app.kubernetes.io/version: v0.9.4}
          ownerReferences: [{kind: FlagdProxy, name: shared, controller: true}]
        spec:
          replicas: 1
          selector: {matchLabels: {app: flagd-proxy}}
          template:
            metadata:
              labels:
                app: flagd-proxy
                app.kubernetes.io/name: flagd-proxy
                app.kubernetes.io/managed-by: open-feature-operator
                app.kubernetes.io/version: v0.9.4
            spec:
              serviceAccountName: open-feature-operator-flagd-proxy
              securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
              containers:
                - name: flagd-proxy
                  image: ghcr.io/open-feature/flagd-proxy:v0.9.4
                  args: [start, --port, "8015", --management-port, "8016"]
                  ports: [{name: port, containerPort: 8015}, {name: management-port, containerPort: 8016}]
                  livenessProbe: {httpGet: {path: /healthz, port: management-port}}
                  readinessProbe: {httpGet: {path: /readyz, port: management-port}}
                  securityContext:
                    allowPrivilegeEscalation: false
                    capabilities: {drop: [ALL]}
                    privileged: false
                    readOnlyRootFilesystem: true
                    runAsNonRoot: true
      Service/flagd-proxy-svc:
        metadata: {labels: {app.kubernetes.io/managed-by: open-feature-operator}}
        spec:
          selector:
            $exactly: &pods {app.kubernetes.io/name: flagd-proxy, app.kubernetes.io/managed-by: open-feature-operator}
          ports: [{name: flagd-proxy, port: 8015, targetPort: 8015, appProtocol: grpc}]
      PodDisruptionBudget/flagd-proxy-pdb:
        metadata: {labels: {app.kubernetes.io/managed-by: open-feature-operator}}
        spec: {$exactly: {minAvailable: 0, selector: {matchLabels: *pods}}}
      FlagdProxy/shared:
        status: {address: "flagd-proxy-svc.default.svc:8015", image: "ghcr.io/open-feature/flagd-proxy:v0.9.4"}
    events: []
  - writes: 0
---
name: each setting arrives, and the port reaches the process
given: [given/plain.yaml]
steps:
  - patch:
      FlagdProxy/shared:
        spec:
          image: registry.test:5000/flags/proxy
          tag: v1.0.0
          port: 9000
          managementPort: 9001
          debugLogging: true
          imagePullSecrets: [second, first]
          labels: {team: flags}
          annotations: {example.test/Note: "$(HOME): a, b"}
          replicas: 5
          resources: {requests: {cpu: 1}, limits: {memory: 64Mi}}
          serviceAccountName: other
    expect:
      Deployment/flagd-proxy:
        spec:
          replicas: 5
          template:
            metadata:
              labels: {team: flags, app.kubernetes.io/version: v1.0.0}
              annotations: {$exactly: {example.test/Note: "$(HOME): a, b"}}
            spec:
              serviceAccountName: other
              imagePullSecrets: [{name: second}, {name: first}]
              containers:
                - image: registry.test:5000/flags/proxy:v1.0.0
                  args: [start, --port, "9000", --management-port, "9001", --debug]
                  ports: [{containerPort: 9000}, {containerPort: 9001}]
                  resources: {requests: {cpu: {$any: true}}, limits: {memory: 64Mi}}
      Service/flagd-proxy-svc: {spec: {ports: [{port: 9000, targetPort: 9000}]}}
      PodDisruptionBudget/flagd-proxy-pdb: {spec: {minAvailable: 2}}
---
name: configured labels cannot break the selectors
given: [given/plain.yaml]
steps:
  - patch:
      FlagdProxy/shared:
        spec:
          labels: {app: a, app.kubernetes.io/name: b, app.kubernetes.io/managed-by: c, app.kubernetes.io/version: d}
    expect:
      FlagdProxy/shared: {status: {observedGeneration: 2}}
    outcome: {FlagdProxy/shared: progressing RollingOut}
    unchanged: [Deployment/flagd-proxy]
    events:
      - type: Warning
        reason: LabelIgnored
        message: {$contains: "app, app.kubernetes.io/managed-by, app.kubernetes.io/name, app.kubernetes.io/version"}
---
name: a tag that no label can hold is cleaned or left out of the labels
given: [given/plain.yaml]
steps:
  - patch:
      FlagdProxy/shared: {spec: {tag: "v1.2.3@sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"}}
    expect:
      Deployment/flagd-proxy:
        metadata: {labels: {app.kubernetes.io/version: v1.2.3}}
        spec: {template: {spec: {containers: [{image: {$contains: "flagd-proxy:v1.2.3@sha256:0123"}}]}}}
  - patch:
      FlagdProxy/shared: {spec: {tag: build-0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef}}
    expect:
      Deployment/flagd-proxy:
        metadata: {labels: {app.kubernetes.io/version: null}}
        spec:
          template:
            metadata: {labels: {app.kubernetes.io/version: null}}
            spec: {containers: [{image: {$contains: ":build-0123"}}]}
---
name: empty settings count as absent, and empty or repeated pull secrets are dropped
given: [given/plain.yaml]
steps:
  - patch:
      FlagdProxy/shared: {spec: {image: "", tag: "", serviceAccountName: "", ownerDeployment: "", imagePullSecrets: [""]}}
    outcome: {FlagdProxy/shared: progressing RollingOut}
    unchanged: [Deployment/flagd-proxy]
  - patch:
      FlagdProxy/shared: {spec: {imagePullSecrets: [a, "", b, a]}}
    expect:
      Deployment/flagd-proxy: {spec: {template: {spec: {imagePullSecrets: [{name: a}, {name: b}]}}}}
---
name: each lost object returns alone, and what others add is let be
given: [given/plain.yaml]
steps:
  - delete: [Service/flagd-proxy-svc]
    changed: [Service/flagd-proxy-svc]
    writes: 1
  - delete: [PodDisruptionBudget/flagd-proxy-pdb]
    changed: [PodDisruptionBudget/flagd-proxy-pdb]
    writes: 1
  - delete: [Deployment/flagd-proxy]
    changed: [Deployment/flagd-proxy]
    writes: 1
  - patch:
      Deployment/flagd-proxy: {spec: {revisionHistoryLimit: 3, template: {metadata: {annotations: {restartedAt: now}}}}}
    unchanged: [Deployment/flagd-proxy]
  - patch:
      Deployment/flagd-proxy: {spec: {replicas: 0}}
    expect:
      Deployment/flagd-proxy: {spec: {replicas: 1, revisionHistoryLimit: 3}}
