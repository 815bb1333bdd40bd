name: each thing is made once, put back after an edit, and deleted with its resource
given: [../examples/shop.yaml]
endpoints:
  gitea:
    collections:
      /orgs: {key: username}
      /orgs/acme/repos: {key: name, itemPath: /repos/acme}
      /user/applications/oauth2:
        generated: [client_id]
        shownOnce: [client_secret]
        renewOnUpdate: true
        pageSize: 1
        items: [{name: someone else's}]
steps:
  - outcome: {Organization/acme: ready, Repository/acme-shop: ready, OAuthApplication/login: ready}
    sends: [POST /orgs, POST /orgs/acme/repos, POST /user/applications/oauth2]
    expect:
      Secret/login: {stringData: {client_id: client_id-2, client_secret: client_secret-2}}
  - name: edits in Gitea
    endpoints:
      gitea:
        edits:
          - {request: PATCH /orgs/acme, json: {description: Mine now}}
          - {request: DELETE /repos/acme/shop}
          - {request: PATCH /user/applications/oauth2/2, json: {name: renamed}}
    advance: 5m
    sends:
      - {request: PATCH /orgs/acme, json: {description: All of Acme's code}}
      - POST /orgs/acme/repos
      - PATCH /user/applications/oauth2/2
    items:
      gitea:
        /user/applications/oauth2: [{}, {name: default/login, client_secret: client_secret-4}]
    expect:
      Secret/login: {stringData: {client_id: client_id-2, client_secret: client_secret-4}}
  - delete: [Repository/acme-shop, OAuthApplication/login]
    sends: [DELETE /repos/acme/shop, DELETE /user/applications/oauth2/2]
    absent: [Repository/acme-shop, Secret/login, Secret/login-receipt]
  - delete: [Organization/acme]
    items:
      gitea: {/orgs: [], /orgs/acme/repos: [], /user/applications/oauth2: [{name: someone else's}]}
---
name: after a lost reply the application is found, and gets a new secret
given: [../examples/shop.yaml]
endpoints:
  gitea:
    collections:
      /orgs: {key: username}
      /orgs/acme/repos: {key: name, itemPath: /repos/acme}
      /user/applications/oauth2:
        generated: [client_id]
        shownOnce: [client_secret]
        renewOnUpdate: true
        pageSize: 1
        items: [{name: someone else's}]
    replies:
      POST /user/applications/oauth2: {lost: true}
steps:
  - outcome: {OAuthApplication/login: progressing AwaitingSecret}
    expect:
      Secret/login-receipt: {stringData: {state: sending}}
  - advance: 2m
    sends: [PATCH /user/applications/oauth2/2]
    outcome: {OAuthApplication/login: ready}
    expect:
      Secret/login: {stringData: {client_secret: client_secret-3}}
---
name: a repository waits for its organisation
given:
  - {apiVersion: gitea.examples.tenon.dev/v1, kind: Repository, metadata: {name: a}, spec: {organization: acme, name: a}}
endpoints:
  gitea:
    replies:
      GET /orgs/acme: {status: 404}
steps:
  - outcome: {Repository/a: waiting NoOrganization}
    sends: []
