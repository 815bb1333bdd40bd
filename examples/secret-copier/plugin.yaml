apiVersion: tenon.dev/v1
kind: Plugin
metadata:
  name: secret-copier
spec:
  reconciles:
    - apiVersion: examples.tenon.dev/v1
      kind: SecretCopy
      status: true
  grants:
    - apiGroup: ""
      kind: Namespace
      access: read
    - apiGroup: ""
      kind: Secret
      access: write
      namespaces: ["*"]
