name: apiVersion and kind must match exactly
given: [../examples/watch.yaml]
steps:
  - patch:
      Secret/web-config:
        stringData:
          config.yaml: |
            apiVersion: web.fluxcd.controlplane.io/v2
            kind: config
    outcome:
      ConfigWatch/web:
        is: invalid
        reason: InvalidConfig
        message:
          $contains:
            - '.apiVersion must be web.fluxcd.controlplane.io/v1; .kind must be Config'
    unchanged: [Secret/web-active]
  - patch:
      Secret/web-config:
        stringData:
          config.yaml: |
            [a list]
    outcome:
      ConfigWatch/web:
        is: invalid
        reason: InvalidConfig
        message:
          $contains:
            - '): the document must be a mapping. Secret'
    unchanged: [Secret/web-active]
---
name: unknown keys are listed shallowest first, and their insides are not
given: [../examples/watch.yaml]
steps:
  - patch:
      Secret/web-config:
        stringData:
          config.yaml: |
            apiVersion: web.fluxcd.controlplane.io/v1
            kind: Config
            metadata: {name: inside}
            spec:
              version: 1
              baseUrl: x
              authentication:
                oauth2:
                  variables: [{x: 1}]
                  zone: 1
              search: {Cached: true}
    outcome:
      ConfigWatch/web:
        is: invalid
        reason: InvalidConfig
        message:
          $contains:
            - '.metadata is not a known key; .spec.baseUrl is not a known key; .spec.version is not a known key'
            - '.spec.version is not a known key; .spec.search.Cached is not a known key'
            - 'Cached is not a known key; .spec.authentication.oauth2.zone is not a known key; .spec.authentication.oauth2.variables[0].x is not'
          $not: {$contains: metadata.name}
    unchanged: [Secret/web-active]
---
name: a value that was typed into a key is not quoted
given: [../examples/watch.yaml]
steps:
  - patch:
      Secret/web-config:
        stringData:
          config.yaml: |
            apiVersion: web.fluxcd.controlplane.io/v1
            kind: Config
            spec:
              authentication: {type: OAuth2, oauth2: {clientSecret:hunter2}}
    outcome:
      ConfigWatch/web:
        is: invalid
        reason: InvalidConfig
        message:
          $contains:
            - '.spec.authentication.oauth2 has an unknown key with no value'
          $not: {$contains: hunter2}
    unchanged: [Secret/web-active]
---
name: each wrong type is named once
given: [../examples/watch.yaml]
steps:
  - patch:
      Secret/web-config:
        stringData:
          config.yaml: |
            apiVersion: web.fluxcd.controlplane.io/v1
            kind: Config
            spec:
              baseURL: [hunter2]
              insecure: hunter2
              search: hunter2
              userActions: {audit: hunter2}
              authentication: {type: OAuth2, userCacheSize: 1.5, oauth2: hunter2}
    outcome:
      ConfigWatch/web:
        is: invalid
        reason: InvalidConfig
        message:
          $contains:
            - '.spec.baseURL must be a string'
            - '.spec.insecure must be true or false'
            - '.spec.search must be a mapping'
            - '.spec.userActions.audit must be a list'
            - '.spec.authentication.userCacheSize must be a whole number'
            - '.spec.authentication.oauth2 must be a mapping'
          $not: {$contains: required}
    unchanged: [Secret/web-active]
---
name: URLs must be absolute, and http or https
given: [../examples/watch.yaml]
steps:
  - patch:
      Secret/web-config:
        stringData:
          config.yaml: |
            apiVersion: web.fluxcd.controlplane.io/v1
            kind: Config
            spec:
              baseURL: 'flux.example.test/ui'
    outcome:
      ConfigWatch/web:
        is: invalid
        reason: InvalidConfig
        message:
          $contains:
            - '.spec.baseURL must be an absolute http or https URL'
    unchanged: [Secret/web-active]
  - patch:
      Secret/web-config:
        stringData:
          config.yaml: |
            apiVersion: web.fluxcd.controlplane.io/v1
            kind: Config
            spec:
              baseURL: 'ftp://flux.example.test'
    outcome:
      ConfigWatch/web:
        is: invalid
        reason: InvalidConfig
        message:
          $contains:
            - '.spec.baseURL must be an absolute http or https URL'
    unchanged: [Secret/web-active]
  - patch:
      Secret/web-config:
        stringData:
          config.yaml: |
            apiVersion: web.fluxcd.controlplane.io/v1
            kind: Config
            spec:
              baseURL: 'https://'
    outcome:
      ConfigWatch/web:
        is: invalid
        reason: InvalidConfig
        message:
          $contains:
            - '.spec.baseURL must be an absolute http or https URL'
    unchanged: [Secret/web-active]
  - patch:
      Secret/web-config:
        stringData:
          config.yaml: |
            apiVersion: web.fluxcd.controlplane.io/v1
            kind: Config
            spec:
              baseURL: 'https://flux.example.test:port'
    outcome:
      ConfigWatch/web:
        is: invalid
        reason: InvalidConfig
        message:
          $contains:
            - '.spec.baseURL must be an absolute http or https URL'
    unchanged: [Secret/web-active]
  - patch:
      Secret/web-config:
        stringData:
          config.yaml: |
            apiVersion: web.fluxcd.controlplane.io/v1
            kind: Config
            spec:
              baseURL: 'http://[::1]:8080/ui?a=b'
    outcome: {ConfigWatch/web: ready}
    expect:
      Secret/web-active:
        stringData:
          resolved.json:
            $contains:
              - 'http://[::1]:8080/ui?a=b'
---
name: durations are Go's, and the scrape interval is not negative
given: [../examples/watch.yaml]
steps:
  - patch:
      Secret/web-config:
        stringData:
          config.yaml: |
            apiVersion: web.fluxcd.controlplane.io/v1
            kind: Config
            spec:
              metrics: {scrapeInterval: -1s}
    outcome:
      ConfigWatch/web:
        is: invalid
        reason: InvalidConfig
        message:
          $contains:
            - '.spec.metrics.scrapeInterval must not be negative'
    unchanged: [Secret/web-active]
  - patch:
      Secret/web-config:
        stringData:
          config.yaml: |
            apiVersion: web.fluxcd.controlplane.io/v1
            kind: Config
            spec:
              metrics: {scrapeInterval: 30}
              authentication: {sessionDuration: 7d}
    outcome:
      ConfigWatch/web:
        is: invalid
        reason: InvalidConfig
        message:
          $contains:
            - 'scrapeInterval must be a duration'
            - 'sessionDuration must be a duration'
    unchanged: [Secret/web-active]
  - patch:
      Secret/web-config:
        stringData:
          config.yaml: |
            apiVersion: web.fluxcd.controlplane.io/v1
            kind: Config
            spec:
              metrics: {scrapeInterval: 1h 30m}
              authentication: {sessionDuration: 9999999h}
    outcome:
      ConfigWatch/web:
        is: invalid
        reason: InvalidConfig
        message:
          $contains:
            - 'scrapeInterval must be a duration'
            - 'sessionDuration must be a duration'
    unchanged: [Secret/web-active]
  - patch:
      Secret/web-config:
        stringData:
          config.yaml: |
            apiVersion: web.fluxcd.controlplane.io/v1
            kind: Config
            spec:
              metrics: {scrapeInterval: 1.2.3s}
              authentication: {sessionDuration: ''}
    outcome:
      ConfigWatch/web:
        is: invalid
        reason: InvalidConfig
        message:
          $contains:
            - 'scrapeInterval must be a duration'
            - 'sessionDuration must be a duration'
    unchanged: [Secret/web-active]
---
name: audit entries are known, unique, and * stands alone
given: [../examples/watch.yaml]
steps:
  - patch:
      Secret/web-config:
        stringData:
          config.yaml: |
            apiVersion: web.fluxcd.controlplane.io/v1
            kind: Config
            spec:
              userActions: {audit: [resume, hunter2, resume, '*'], access: Everyone}
    outcome:
      ConfigWatch/web:
        is: invalid
        reason: InvalidConfig
        message:
          $contains:
            - '.spec.userActions.audit[1] must be one of reconcile, suspend'
            - '.spec.userActions.audit[2] repeats'
            - '.spec.userActions.audit[3] stands for all actions'
            - '.spec.userActions.access must be one of Impersonated, FineGrained'
          $not: {$contains: hunter2}
    unchanged: [Secret/web-active]
---
name: the rest of a value with an unquoted comma is not quoted
given: [../examples/watch.yaml]
steps:
  - patch:
      Secret/web-config:
        stringData:
          config.yaml: |
            {apiVersion: web.fluxcd.controlplane.io/v1, kind: Config, spec: {baseURL: "https://a.test", authentication: {type: OAuth2,
              oauth2: {provider: OIDC, issuerURL: "https://b.test", clientID: flux, clientSecret: Xy7,hunter2-rest}}}}
    outcome:
      ConfigWatch/web:
        reason: InvalidConfig
        message: {$contains: .spec.authentication.oauth2 has an unknown key with no value, $not: {$contains: hunter2}}
---
name: a string that is read as a float needs quotes
given: [../examples/watch.yaml]
steps:
  - patch:
      Secret/web-config:
        stringData:
          config.yaml: |
            {apiVersion: web.fluxcd.controlplane.io/v1, kind: Config, spec: {baseURL: "https://a.test", authentication: {type: OAuth2,
              oauth2: {provider: OIDC, issuerURL: "https://b.test", clientID: flux, clientSecret: 123456789012345678901234}}}}
    outcome:
      ConfigWatch/web:
        reason: InvalidConfig
        message: {$contains: [clientSecret is read as a number, quotes], $not: {$contains: "23456789"}}
    unchanged: [Secret/web-active]
  - patch:
      Secret/web-config:
        stringData:
          config.yaml: |
            {apiVersion: web.fluxcd.controlplane.io/v1, kind: Config, spec: {baseURL: "https://a.test", authentication: {type: OAuth2,
              oauth2: {provider: OIDC, issuerURL: "https://b.test", clientID: flux, clientSecret: "123456789012345678901234"}}}}
    expect:
      Secret/web-active: {stringData: {resolved.json: {$contains: '"123456789012345678901234"'}}}
