---
# Made by `make generate` from plugins/config-watcher/plugin.yaml.
apiVersion: tenon.dev/v1
kind: Plugin
metadata:
  name: config-watcher
spec:
  reconciles:
    - apiVersion: config.tenon.dev/v1
      kind: ConfigWatch
      status: true
  grants:
    - {apiGroup: "", kind: Secret, access: write}
    - {apiGroup: apps, kind: Deployment, access: patch}
  # A Secret holds up to 1 MiB, and parsed, that can take a hundred times as much.
  limits: {timeout: 5s, memory: 192Mi}
