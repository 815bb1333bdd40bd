---
# Made by `make generate` from plugins/authentik-secret/plugin.yaml.
apiVersion: tenon.dev/v1
kind: Plugin
metadata:
  name: authentik-secret
spec:
  reconciles:
    - apiVersion: homelab.mortenolsen.pro/v1
      kind: AuthentikConnection
      status: true
  grants:
    - apiGroup: ""
      kind: Secret
      access: write
