name: the type needs its own block and no other
given: [../examples/watch.yaml]
steps:
  - patch:
      Secret/web-config:
        stringData:
          config.yaml: |
            apiVersion: web.fluxcd.controlplane.io/v1
            kind: Config
            spec:
              authentication: {}
    outcome:
      ConfigWatch/web:
        is: invalid
        reason: InvalidConfig
        message:
          $contains:
            - '.spec.authentication.type must be one of Anonymous, OAuth2'
    unchanged: [Secret/web-active]
  - patch:
      Secret/web-config:
        stringData:
          config.yaml: |
            apiVersion: web.fluxcd.controlplane.io/v1
            kind: Config
            spec:
              authentication: {type: Anonymous}
    outcome:
      ConfigWatch/web:
        is: invalid
        reason: InvalidConfig
        message:
          $contains:
            - '.spec.authentication.anonymous is required'
    unchanged: [Secret/web-active]
  - patch:
      Secret/web-config:
        stringData:
          config.yaml: |
            apiVersion: web.fluxcd.controlplane.io/v1
            kind: Config
            spec:
              authentication: {type: OAuth2}
    outcome:
      ConfigWatch/web:
        is: invalid
        reason: InvalidConfig
        message:
          $contains:
            - '.spec.authentication.oauth2 is required'
            - '.spec.baseURL is required for OAuth2'
    unchanged: [Secret/web-active]
  - patch:
      Secret/web-config:
        stringData:
          config.yaml: |
            apiVersion: web.fluxcd.controlplane.io/v1
            kind: Config
            spec:
              authentication: {type: Anonymous, anonymous: {username: a}, oauth2: {}}
    outcome:
      ConfigWatch/web:
        is: invalid
        reason: InvalidConfig
        message:
          $contains:
            - '.spec.authentication must not have both'
            - '.spec.authentication.oauth2.clientID is required'
    unchanged: [Secret/web-active]
---
name: an anonymous user needs a name or a group
given: [../examples/watch.yaml]
steps:
  - patch:
      Secret/web-config:
        stringData:
          config.yaml: |
            apiVersion: web.fluxcd.controlplane.io/v1
            kind: Config
            spec:
              authentication: {type: Anonymous, anonymous: {username: '  '}}
    outcome:
      ConfigWatch/web:
        is: invalid
        reason: InvalidConfig
        message:
          $contains:
            - '.spec.authentication.anonymous needs a username or at least one group'
    unchanged: [Secret/web-active]
  - patch:
      Secret/web-config:
        stringData:
          config.yaml: |
            apiVersion: web.fluxcd.controlplane.io/v1
            kind: Config
            spec:
              authentication: {type: Anonymous, anonymous: {groups: [a, ' ']}}
    outcome:
      ConfigWatch/web:
        is: invalid
        reason: InvalidConfig
        message:
          $contains:
            - '.spec.authentication.anonymous.groups[1] must not be empty'
    unchanged: [Secret/web-active]
---
name: every broken OAuth2 rule is listed at once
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
                type: OAuth2
                oauth2:
                  provider: GitHub
                  variables: [{}]
                  validations: [{}]
                  impersonation: {username: '', groups: ''}
    outcome:
      ConfigWatch/web:
        is: invalid
        reason: InvalidConfig
        message:
          $contains:
            - '.spec.authentication.oauth2.provider must be OIDC'
            - '.spec.authentication.oauth2.clientID is required'
            - '.spec.authentication.oauth2.clientSecret is required'
            - '.spec.authentication.oauth2.issuerURL is required'
            - '.spec.authentication.oauth2.variables[0].name is required'
            - '.spec.authentication.oauth2.variables[0].expression is required'
            - '.spec.authentication.oauth2.validations[0].message is required'
            - '.spec.authentication.oauth2.validations[0].expression is required'
            - '.spec.authentication.oauth2.impersonation needs a username or groups'
    unchanged: [Secret/web-active]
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
                  issuerURL: /relative
    outcome:
      ConfigWatch/web:
        is: invalid
        reason: InvalidConfig
        message:
          $contains:
            - '.spec.authentication.oauth2.issuerURL must be an absolute'
    unchanged: [Secret/web-active]
---
name: every CEL expression must parse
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
                  variables: [{name: a, expression: hunter2 +}]
                  validations: [{message: m, expression: "'hunter2"}]
                  profile: {name: hunter2 hunter2}
                  impersonation: {username: (hunter2, groups: "[hunter2"}
    outcome:
      ConfigWatch/web:
        is: invalid
        reason: InvalidConfig
        message:
          $contains:
            - '.spec.authentication.oauth2.profile.name is not valid CEL, at its line 1, column 9'
            - '.spec.authentication.oauth2.variables[0].expression is not valid CEL'
            - '.spec.authentication.oauth2.validations[0].expression is not valid CEL'
            - '.spec.authentication.oauth2.impersonation.username is not valid CEL'
            - '.spec.authentication.oauth2.impersonation.groups is not valid CEL'
          $not: {$contains: hunter2}
    unchanged: [Secret/web-active]
