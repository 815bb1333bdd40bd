apiVersion: tenon.dev/v1
kind: Plugin
metadata:
  name: password-rotator
spec:
  reconciles:
    - apiVersion: examples.tenon.dev/v1
      kind: RotatedPassword
      status: true
  grants:
    - apiGroup: ""
      kind: Secret
      access: write
