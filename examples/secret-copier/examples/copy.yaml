apiVersion: v1
kind: Namespace
metadata:
  name: vault
---
apiVersion: v1
kind: Namespace
metadata:
  name: shop
  labels: {licence: wanted}
---
apiVersion: v1
kind: Secret
metadata:
  name: licence
  namespace: vault
stringData:
  key: first-key
---
apiVersion: examples.tenon.dev/v1
kind: SecretCopy
metadata:
  name: licence
spec:
  source: {namespace: vault, name: licence}
  namespaceLabels: {licence: wanted}
