name: a Deployment rolls once for each real change
given: [../examples/watch.yaml]
steps:
  - expect:
      Deployment/web:
        metadata: {generation: 2, ownerReferences: null}
        spec: {template: {metadata: {annotations: {config.tenon.dev/web: {$any: true}}}}}
  - patch:
      Secret/web-config:
        stringData:
          config.yaml: |
            apiVersion: web.fluxcd.controlplane.io/v1
            kind: Config
            spec:
              insecure: true
    expect:
      Deployment/web: {metadata: {generation: 3}}
  - patch:
      Secret/web-config:
        stringData:
          config.yaml: |
            apiVersion: web.fluxcd.controlplane.io/v1
            kind: Config
            spec:
              insecure: maybe
    expect:
      Deployment/web: {metadata: {generation: 3}}
  - patch:
      Secret/web-config:
        stringData:
          config.yaml: |
            apiVersion: web.fluxcd.controlplane.io/v1
            kind: Config
            spec:
              insecure: true  # mended
    expect:
      Deployment/web: {metadata: {generation: 3}}
  - patch:
      Secret/web-config:
        stringData:
          config.yaml: |
            apiVersion: web.fluxcd.controlplane.io/v1
            kind: Config
            spec:
              baseURL: https://flux.example.test
    expect:
      Deployment/web: {metadata: {generation: 4}}
---
name: a missing Deployment is reported, and holds up neither the target nor the others
given: [../examples/watch.yaml]
steps:
  - patch:
      ConfigWatch/web: {spec: {restart: [late, web, web]}}
    outcome:
      ConfigWatch/web: {is: progressing, reason: DeploymentMissing, message: {$contains: no Deployment late}}
  - patch:
      Secret/web-config:
        stringData:
          config.yaml: |
            apiVersion: web.fluxcd.controlplane.io/v1
            kind: Config
            spec:
              insecure: true
    changed: [Secret/web-active, Deployment/web]
  - apply:
      - apiVersion: apps/v1
        kind: Deployment
        metadata: {name: late}
        spec:
          selector: {matchLabels: {app: late}}
          template: {metadata: {labels: {app: late}}, spec: {containers: [{name: late, image: late}]}}
    outcome: {ConfigWatch/web: ready}
    changed: [Deployment/late]
    unchanged: [Secret/web-active, Deployment/web]
---
name: a restart that is still owed is made while the source is bad
given: [../examples/watch.yaml]
steps:
  - patch:
      Secret/web-config:
        stringData:
          config.yaml: |
            apiVersion: web.fluxcd.controlplane.io/v1
            kind: Config
            spec:
              insecure: maybe
  - apply:
      - apiVersion: apps/v1
        kind: Deployment
        metadata: {name: late}
        spec:
          selector: {matchLabels: {app: late}}
          template: {metadata: {labels: {app: late}}, spec: {containers: [{name: late, image: late}]}}
    patch:
      ConfigWatch/web: {spec: {restart: [web, late]}}
    outcome: {ConfigWatch/web: invalid InvalidConfig}
    changed: [Deployment/late]
    unchanged: [Secret/web-active, Deployment/web]
    events: []
---
name: two watches share a Deployment, whatever the length of their names
given: [../examples/watch.yaml]
steps:
  - apply:
      - apiVersion: config.tenon.dev/v1
        kind: ConfigWatch
        metadata: {name: a-name.that-is-far-longer-than-the-sixty-three-characters-of-an-annotation}
        spec: {secretName: web-config, format: YAML, restart: [web]}
    expect:
      Deployment/web: {metadata: {generation: 3}}
    outcome: {ConfigWatch/web: ready}
  - writes: 0
---
name: the pod template does not get the plain hash, and neither Secret rolls it by being made again
given: [../examples/watch.yaml]
steps:
  - expect:
      Secret/web-active: {metadata: {annotations: {config.tenon.dev/hash: &plain 52b49b0e5d5ae5358e5fac0c523582ef65f427a76921ad8fb82cfa9de4f5e96d}}}
      Deployment/web: {spec: {template: {metadata: {annotations: {config.tenon.dev/web: {$any: true, $not: *plain}}}}}}
  - delete: [Secret/web-active]
    changed: [Secret/web-active]
    unchanged: [Deployment/web]
  - delete: [Secret/web-config]
    apply:
      - apiVersion: v1
        kind: Secret
        metadata: {name: web-config}
        stringData:
          config.yaml: "{apiVersion: web.fluxcd.controlplane.io/v1, kind: Config, spec: {baseURL: 'https://flux.example.test'}}"
    unchanged: [Secret/web-active, Deployment/web]
