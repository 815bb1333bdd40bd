# A proxy as the OpenFeature Operator leaves it, with one pod label configured.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: flagd-proxy
  labels: {app: flagd-proxy, app.kubernetes.io/managed-by: open-feature-operator, app.kubernetes.io/version: v0.6.2}
  ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: open-feature-operator-controller-manager}]
spec:
  replicas: 1
  selector: {matchLabels: {app: flagd-proxy}}
  template:
    metadata:
      labels:
        app: flagd-proxy
        app.kubernetes.io/name: flagd-proxy
        app.kubernetes.io/managed-by: open-feature-operator
        app.kubernetes.io/version: v0.6.2
        team: flags
    spec:
      serviceAccountName: open-feature-operator-flagd-proxy
      containers:
        - name: flagd-proxy
          image: ghcr.io/open-feature/flagd-proxy:v0.6.2
          args: [start, --management-port, "8016"]
          ports: [{name: port, containerPort: 8015}, {name: management-port, containerPort: 8016}]
---
apiVersion: v1
kind: Service
metadata:
  name: flagd-proxy-svc
  ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: open-feature-operator-controller-manager}]
spec:
  selector: {app.kubernetes.io/name: flagd-proxy, app.kubernetes.io/managed-by: open-feature-operator}
  ports: [{name: flagd-proxy, port: 8015, targetPort: 8015}]
