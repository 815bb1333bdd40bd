apiVersion: tenon.dev/v1
kind: Plugin
metadata:
  name: vault
spec:
  reconciles:
    - {apiVersion: examples.tenon.dev/v1, kind: VaultSecret, status: true}
  grants:
    - {apiGroup: "", kind: Secret, access: write}
  endpoints:
    - name: vault
      url: https://vault.example.com:8200/v1/secret/data
      auth: {type: header, header: X-Vault-Token, secret: vault}
      read: ["GET /**"]
      interval: 1m
      sensitive: true
