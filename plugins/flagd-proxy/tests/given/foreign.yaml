apiVersion: apps/v1
kind: Deployment
metadata: {name: flagd-proxy, labels: {app.kubernetes.io/managed-by: Helm}}
spec:
  selector: {matchLabels: {app: flagd-proxy}}
  template:
    metadata: {labels: {app: flagd-proxy}}
    spec: {containers: [{name: theirs, image: theirs}]}
