apiVersion: v1
kind: Secret
metadata:
  name: bootstrap
  namespace: default
stringData:
  api-token: first-token
---
apiVersion: homelab.mortenolsen.pro/v1
kind: AuthentikConnection
metadata:
  name: main
  namespace: default
spec:
  name: {value: main}
  url: {value: "https://sso.example.test"}
  token: {secretRef: bootstrap, key: api-token}
