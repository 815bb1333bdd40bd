name: a document with no spec gets every default, and spelling them out changes nothing
given: [../examples/watch.yaml]
steps:
  - patch:
      Secret/web-config:
        stringData:
          config.yaml: |
            apiVersion: web.fluxcd.controlplane.io/v1
            kind: Config
    expect:
      Secret/web-active:
        stringData:
          resolved.json: '{"baseURL":"","insecure":false,"metrics":{"disabled":false,"scrapeInterval":"1m0s"},"search":{"cached":false},"userActions":{}}'
  - patch:
      Secret/web-config:
        stringData:
          config.yaml: |
            apiVersion: web.fluxcd.controlplane.io/v1
            kind: Config
            spec:
              baseURL: ""
              insecure: false
              search: {cached: null}
              metrics: {scrapeInterval: 60s}
              userActions: {audit: [], access: ""}
              authentication:
    outcome: {ConfigWatch/web: ready}
    writes: 0
  - patch:
      Secret/web-config:
        stringData:
          config.yaml: |
            apiVersion: web.fluxcd.controlplane.io/v1
            kind: Config
            spec:
              metrics: {scrapeInterval: 0}
    outcome: {ConfigWatch/web: ready}
    writes: 0
---
name: settings are kept, and the scrape interval is left for the reader to clamp
given: [../examples/watch.yaml]
steps:
  - patch:
      Secret/web-config:
        stringData:
          config.yaml: |
            apiVersion: web.fluxcd.controlplane.io/v1
            kind: Config
            spec:
              insecure: yes
              search: {cached: on}
              metrics: {disabled: true, scrapeInterval: 1.5s500ms250us}
              userActions: {audit: [reconcile, suspend, resume, download, restart, delete], access: FineGrained}
    outcome: {ConfigWatch/web: ready}
    expect:
      Secret/web-active:
        stringData:
          resolved.json:
            $contains:
              - '"insecure":true'
              - '"cached":true'
              - '{"disabled":true,"scrapeInterval":"2.00025s"}'
              - '{"access":"FineGrained","audit":["reconcile","suspend","resume","download","restart","delete"]}'
  - patch:
      Secret/web-config:
        stringData:
          config.yaml: |
            apiVersion: web.fluxcd.controlplane.io/v1
            kind: Config
            spec:
              metrics: {scrapeInterval: +.5h61m}
              userActions: {audit: ['*'], access: Impersonated}
    outcome: {ConfigWatch/web: ready}
    expect:
      Secret/web-active:
        stringData:
          resolved.json:
            $contains:
              - '"1h31m0s"'
              - '{"access":"Impersonated","audit":["*"]}'
---
name: anonymous names are trimmed and sorted, and the session and cache get defaults
given: [../examples/watch.yaml]
steps:
  - patch:
      Secret/web-config:
        stringData:
          config.yaml: |
            apiVersion: web.fluxcd.controlplane.io/v1
            kind: Config
            spec:
              authentication:
                type: Anonymous
                anonymous: {username: ' guest '}
    outcome: {ConfigWatch/web: ready}
    expect:
      Secret/web-active:
        stringData:
          resolved.json:
            $contains:
              - '{"anonymous":{"groups":[],"username":"guest"},"sessionDuration":"168h0m0s","type":"Anonymous","userCacheSize":100}'
  - patch:
      Secret/web-config:
        stringData:
          config.yaml: |
            apiVersion: web.fluxcd.controlplane.io/v1
            kind: Config
            spec:
              authentication:
                type: Anonymous
                sessionDuration: -1h
                userCacheSize: -5
                anonymous: {username: guest}
    outcome: {ConfigWatch/web: ready}
    writes: 0
  - patch:
      Secret/web-config:
        stringData:
          config.yaml: |
            apiVersion: web.fluxcd.controlplane.io/v1
            kind: Config
            spec:
              authentication:
                type: Anonymous
                sessionDuration: 0s
                userCacheSize: 0
                anonymous: {username: guest}
    outcome: {ConfigWatch/web: ready}
    writes: 0
  - patch:
      Secret/web-config:
        stringData:
          config.yaml: |
            apiVersion: web.fluxcd.controlplane.io/v1
            kind: Config
            spec:
              authentication:
                type: Anonymous
                sessionDuration: 90m
                userCacheSize: 7
                anonymous: {groups: [' b', 'a ', b]}
    outcome: {ConfigWatch/web: ready}
    expect:
      Secret/web-active:
        stringData:
          resolved.json:
            $contains:
              - '"groups":["a","b","b"]'
              - '"1h30m0s"'
              - '"userCacheSize":7'
---
name: OAuth2 gets each of its three expressions separately, and autoLogin may be false
given: [../examples/watch.yaml]
steps:
  - patch:
      Secret/web-config:
        stringData:
          config.yaml: |
            apiVersion: web.fluxcd.controlplane.io/v1
            kind: Config
            spec:
              baseURL: https://flux.example.test
              authentication:
                type: OAuth2
                oauth2:
                  provider: OIDC
                  clientID: flux
                  clientSecret: hunter2
                  issuerURL: https://sso.example.test
    outcome: {ConfigWatch/web: ready}
    expect:
      Secret/web-active:
        stringData:
          resolved.json:
            $contains:
              - '"autoLogin":false,"clientID":"flux","clientSecret":"hunter2"'
              - '"profile":{"name":"has(claims.name) ? claims.name : (has(claims.email) ? claims.email : '''')"}'
              - '{"groups":"has(claims.groups) ? claims.groups : []","username":"has(claims.email) ? claims.email : ''''"}'
  - patch:
      Secret/web-config:
        stringData:
          config.yaml: |
            apiVersion: web.fluxcd.controlplane.io/v1
            kind: Config
            spec:
              baseURL: https://flux.example.test
              authentication:
                type: OAuth2
                oauth2:
                  provider: OIDC
                  clientID: flux
                  clientSecret: hunter2
                  issuerURL: https://sso.example.test
                  autoLogin: false
                  scopes: []
                  authURLParams: {}
                  profile: {name: ''}
    outcome: {ConfigWatch/web: ready}
    writes: 0
  - patch:
      Secret/web-config:
        stringData:
          config.yaml: |
            apiVersion: web.fluxcd.controlplane.io/v1
            kind: Config
            spec:
              baseURL: https://flux.example.test
              authentication:
                type: OAuth2
                oauth2:
                  provider: OIDC
                  clientID: flux
                  clientSecret: hunter2
                  issuerURL: https://sso.example.test
                  autoLogin: true
                  scopes: [openid, email]
                  authURLParams: {any.key: x, max_age: 300, code: 007}
                  variables: [{name: domain, expression: "claims.?email.orValue('').split('@')[1]"}]
                  validations: [{expression: "variables.domain in ['example.test']", message: Staff only}]
                  profile: {name: claims.nickname}
                  impersonation: {groups: "claims.roles.map(r, 'sso:' + r)"}
    outcome: {ConfigWatch/web: ready}
    expect:
      Secret/web-active:
        stringData:
          resolved.json:
            $contains:
              - '"authURLParams":{"any.key":"x","code":"007","max_age":"300"},"autoLogin":true'
              - '"scopes":["openid","email"]'
              - '"name":"domain"'
              - '"message":"Staff only"'
              - '"profile":{"name":"claims.nickname"}'
              - '{"groups":"claims.roles.map(r, ''sso:'' + r)","username":"has(claims.email) ? claims.email : ''''"}'
---
name: only the first document counts, and the last of two equal keys
given: [../examples/watch.yaml]
steps:
  - patch:
      Secret/web-config:
        stringData:
          config.yaml: |
            ---
            apiVersion: web.fluxcd.controlplane.io/v1
            kind: Config
            spec:
              insecure: false
              insecure: true
            ---
            not: [even YAML
    outcome: {ConfigWatch/web: ready}
    expect:
      Secret/web-active:
        stringData:
          resolved.json:
            $contains:
              - '"insecure":true'
---
name: autoLogin false is warned of while the source or the target has it
given: [../examples/watch.yaml]
steps:
  - patch:
      Secret/web-config:
        stringData:
          config.yaml: |
            {apiVersion: web.fluxcd.controlplane.io/v1, kind: Config, spec: {baseURL: "https://a.test", authentication: {type: OAuth2,
              oauth2: {provider: OIDC, issuerURL: "https://b.test", clientID: flux, clientSecret: x, autoLogin: false}}}}
    outcome: {ConfigWatch/web: ready}
    events: [{type: Warning, reason: AutoLoginFalse, message: {$contains: then delete Secret web-active}}]
  - patch:
      Secret/web-config:
        stringData:
          config.yaml: |
            {apiVersion: web.fluxcd.controlplane.io/v1, kind: Config, spec: {baseURL: "https://a.test", authentication: {type: OAuth2,
              oauth2: {provider: OIDC, issuerURL: "https://b.test", clientID: flux, clientSecret: x}}}}
    writes: 0
  - delete: [Secret/web-active]
    expect:
      Secret/web-active: {stringData: {config.yaml: {$not: {$contains: autoLogin}}}}
    unchanged: [Deployment/web]
    events: []
  - patch:
      Secret/web-config:
        stringData:
          config.yaml: |
            {apiVersion: web.fluxcd.controlplane.io/v1, kind: Config, spec: {baseURL: "https://a.test", authentication: {type: OAuth2,
              oauth2: {provider: OIDC, issuerURL: "https://b.test", clientID: flux, clientSecret: x, autoLogin: false}}}}
    events: [{reason: AutoLoginFalse, message: {$contains: before the next change}}]
---
name: autoLogin with no value is published with the same warning as false
given:
  - apiVersion: v1
    kind: Secret
    metadata: {name: ui}
    stringData:
      config.yaml: |
        apiVersion: web.fluxcd.controlplane.io/v1
        kind: Config
        spec:
          baseURL: https://a.test
          authentication:
            type: OAuth2
            oauth2:
              autoLogin:
              provider: OIDC
              issuerURL: https://b.test
              clientID: flux
              clientSecret: hunter2
  - {apiVersion: config.tenon.dev/v1, kind: ConfigWatch, metadata: {name: ui}, spec: {secretName: ui}}
steps:
  - outcome: {ConfigWatch/ui: ready}
    expect:
      Secret/ui-active: {stringData: {resolved.json: {$contains: '"autoLogin":false'}}}
    events:
      - {type: Warning, reason: AutoLoginFalse, message: {$contains: [with no value, then delete Secret ui-active]}}
  - patch:
      Secret/ui:
        stringData:
          config.yaml: |
            {apiVersion: web.fluxcd.controlplane.io/v1, kind: Config, spec: {baseURL: "https://a.test", authentication: {type: OAuth2,
              oauth2: {provider: OIDC, issuerURL: "https://b.test", clientID: flux, clientSecret: x, autoLogin: true, scopes: null}}}}
    changed: [Secret/ui-active]
    events: []
---
name: a duration of zero is warned of only as a number
given: [../examples/watch.yaml]
steps:
  - patch:
      Secret/web-config:
        stringData:
          config.yaml: |
            {apiVersion: web.fluxcd.controlplane.io/v1, kind: Config, spec: {metrics: {scrapeInterval: "0"},
              authentication: {type: Anonymous, anonymous: {username: guest}, sessionDuration: 0s}}}
    changed: [Secret/web-active]
    events: []
  - patch:
      Secret/web-config:
        stringData:
          config.yaml: |
            {apiVersion: web.fluxcd.controlplane.io/v1, kind: Config, spec: {metrics: {scrapeInterval: 0},
              authentication: {type: Anonymous, anonymous: {username: guest}, sessionDuration: 0}}}
    events:
      - {type: Warning, reason: DurationAsNumber, message: {$contains: [sessionDuration, before the next change]}}
      - {type: Warning, reason: DurationAsNumber, message: {$contains: scrapeInterval}}
