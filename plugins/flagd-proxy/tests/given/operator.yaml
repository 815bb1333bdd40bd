apiVersion: apps/v1
kind: Deployment
metadata: {name: open-feature-operator-controller-manager}
spec:
  selector: {matchLabels: {app: operator}}
  template:
    metadata: {labels: {app: operator}}
    spec: {containers: [{name: manager, image: operator}]}
