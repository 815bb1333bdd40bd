apiVersion: tenon.dev/v1
kind: Plugin
metadata:
  name: gitea
spec:
  reconciles:
    - {apiVersion: gitea.examples.tenon.dev/v1, kind: Organization, status: true, finalize: true}
    - {apiVersion: gitea.examples.tenon.dev/v1, kind: Repository, status: true, finalize: true}
    - {apiVersion: gitea.examples.tenon.dev/v1, kind: OAuthApplication, status: true, finalize: true}
  grants:
    - {apiGroup: gitea.examples.tenon.dev, kind: Organization, access: read}
    - {apiGroup: "", kind: Secret, access: write}
  endpoints:
    - name: gitea
      url: https://git.example.com/api/v1
      auth: {type: basic, secret: gitea-admin}
      read:
        - GET /orgs/*
        - GET /repos/*/*
        - GET /user/applications/oauth2
      send:
        - POST /orgs
        - PATCH /orgs/*
        - DELETE /orgs/*
        - POST /orgs/*/repos
        - PATCH /repos/*/*
        - DELETE /repos/*/*
        - POST /user/applications/oauth2
        - PATCH /user/applications/oauth2/*
        - DELETE /user/applications/oauth2/*
