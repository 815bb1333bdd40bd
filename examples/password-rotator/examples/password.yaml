apiVersion: examples.tenon.dev/v1
kind: RotatedPassword
metadata:
  name: database
spec:
  everyDays: 30
