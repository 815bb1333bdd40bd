apiVersion: examples.tenon.dev/v1
kind: VaultSecret
metadata:
  name: database
spec:
  path: shop/database
