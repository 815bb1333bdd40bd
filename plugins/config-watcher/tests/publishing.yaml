name: the first good configuration is published unchanged, with its version
given: [../examples/watch.yaml]
steps:
  - expect:
      Secret/web-active:
        metadata:
          annotations: {config.tenon.dev/version: {$any: true}}
          ownerReferences: [{kind: ConfigWatch, name: web}]
        stringData:
          config.yaml: |
            apiVersion: web.fluxcd.controlplane.io/v1
            kind: Config
            spec:
              baseURL: https://flux.example.test
          resolved.json: {$contains: '"baseURL":"https://flux.example.test"'}
      ConfigWatch/web: {status: {version: {$any: true}, targetName: web-active}}
    outcome: {ConfigWatch/web: ready}
    events: []
  - writes: 0
---
name: a label, another key or a comment publishes nothing
given: [../examples/watch.yaml]
steps:
  - patch:
      Secret/web-config: {metadata: {labels: {a: b}}, stringData: {other: key}}
    outcome: {ConfigWatch/web: ready}
    writes: 0
  - patch:
      Secret/web-config:
        stringData:
          config.yaml: |
            # a comment
            apiVersion: web.fluxcd.controlplane.io/v1
            kind: Config
            spec:
              baseURL: https://flux.example.test
    outcome: {ConfigWatch/web: ready}
    writes: 0
---
name: bad, empty and deleted leave the last good bytes, and the same bytes again publish nothing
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
    outcome:
      ConfigWatch/web: {is: invalid, reason: InvalidConfig, message: {$contains: Secret web-active keeps version}}
    unchanged: [Secret/web-active, Deployment/web]
  - patch:
      Secret/web-config: {stringData: {config.yaml: ""}}
    outcome:
      ConfigWatch/web: {is: waiting, reason: KeyMissing, message: {$contains: is empty}}
    unchanged: [Secret/web-active, Deployment/web]
    events: [KeyMissing]
  - patch:
      Secret/web-config: {data: {config.yaml: null}}
    outcome:
      ConfigWatch/web: {is: waiting, reason: KeyMissing, message: {$contains: has no key}}
    unchanged: [Secret/web-active, Deployment/web]
  - delete: [Secret/web-config]
    outcome: {ConfigWatch/web: waiting SourceMissing}
    unchanged: [Secret/web-active, Deployment/web]
    events: [{type: Warning, reason: SourceMissing}]
    expect:
      ConfigWatch/web: {status: {version: {$any: true}}}
  - apply:
      - apiVersion: v1
        kind: Secret
        metadata: {name: web-config}
        stringData:
          config.yaml: |
            apiVersion: web.fluxcd.controlplane.io/v1
            kind: Config
            spec:
              baseURL: https://flux.example.test
    outcome: {ConfigWatch/web: ready}
    unchanged: [Secret/web-active, Deployment/web]
    events: [Reconciled]
---
name: each bad edit gets one Warning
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
    events: [{type: Warning, reason: InvalidConfig}]
  - patch:
      Secret/web-config: {metadata: {labels: {a: b}}}
    events: []
    writes: 0
  - patch:
      Secret/web-config:
        stringData:
          config.yaml: |
            apiVersion: web.fluxcd.controlplane.io/v1
            kind: Config
            spec:
              insecure: perhaps
    events: [InvalidConfig]
---
name: a target that is deleted or edited is restored while the source is good
given: [../examples/watch.yaml]
steps:
  - delete: [Secret/web-active]
    changed: [Secret/web-active]
    unchanged: [Deployment/web]
  - patch:
      Secret/web-active:
        stringData:
          config.yaml: |
            # edited
            apiVersion: web.fluxcd.controlplane.io/v1
            kind: Config
            spec:
              baseURL: https://flux.example.test
    expect:
      Secret/web-active: {stringData: {config.yaml: {$not: {$contains: edited}}}}
    unchanged: [Deployment/web]
  - patch:
      Secret/web-active: {stringData: {resolved.json: edited}}
    expect:
      Secret/web-active: {stringData: {resolved.json: {$contains: baseURL}}}
  - patch:
      Secret/web-config:
        stringData:
          config.yaml: |
            apiVersion: web.fluxcd.controlplane.io/v1
            kind: Config
            spec:
              insecure: maybe
  - delete: [Secret/web-active]
    absent: [Secret/web-active]
    outcome:
      ConfigWatch/web: {message: {$contains: holds no accepted configuration}}
    expect:
      ConfigWatch/web: {status: {version: null}}
---
name: a new target replaces the old only once it can be filled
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
  - patch:
      ConfigWatch/web: {spec: {targetName: moved}}
    absent: [Secret/moved]
    unchanged: [Secret/web-active, Deployment/web]
  - patch:
      Secret/web-config:
        stringData:
          config.yaml: |
            apiVersion: web.fluxcd.controlplane.io/v1
            kind: Config
            spec:
              baseURL: https://flux.example.test
    absent: [Secret/web-active]
    changed: [Secret/moved]
    unchanged: [Deployment/web]
---
name: someone else's Secret is not overwritten
given:
  - {apiVersion: v1, kind: Secret, metadata: {name: web-active}}
  - ../examples/watch.yaml
steps:
  - outcome: {ConfigWatch/web: error Conflict}
    unchanged: [Secret/web-active, Deployment/web]
---
name: bad settings are named
given: [../examples/watch.yaml]
steps:
  - patch:
      ConfigWatch/web: {spec: {targetName: web-config, key: resolved.json}}
    outcome:
      ConfigWatch/web: {is: invalid, reason: InvalidSpec, message: {$contains: [must differ, not be resolved.json]}}
    unchanged: [Secret/web-active, Deployment/web]
  - patch:
      ConfigWatch/web: {spec: {secretName: other/web, targetName: Web, key: a/b, restart: [deploy/web]}}
    outcome:
      ConfigWatch/web: {message: {$contains: [spec.secretName must, spec.targetName, spec.key, spec.restart]}}
---
name: a new key replaces the old once the source has it, and restarts nothing
given: [../examples/watch.yaml]
steps:
  - patch:
      ConfigWatch/web: {spec: {key: web.yaml}}
    outcome:
      ConfigWatch/web: {reason: KeyMissing, message: {$contains: keeps version}}
    unchanged: [Secret/web-active]
  - patch:
      Secret/web-config:
        stringData:
          web.yaml: "{apiVersion: web.fluxcd.controlplane.io/v1, kind: Config, spec: {baseURL: 'https://flux.example.test'}}"
    expect:
      Secret/web-active: {stringData: {config.yaml: null, web.yaml: {$contains: flux.example.test}}}
    unchanged: [Deployment/web]
---
name: a target whose marks were written for another object is not taken for the last good configuration
given: [../examples/watch.yaml]
steps:
  - patch:
      Secret/web-active: {metadata: {annotations: {tenon.dev/name: default/other-active}}}
      Secret/web-config: {stringData: {config.yaml: "["}}
    outcome:
      ConfigWatch/web: {reason: InvalidConfig, message: {$contains: holds no accepted configuration}}
