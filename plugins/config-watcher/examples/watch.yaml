apiVersion: v1
kind: Secret
metadata:
  name: web-config
  namespace: default
stringData:
  config.yaml: |
    apiVersion: web.fluxcd.controlplane.io/v1
    kind: Config
    spec:
      baseURL: https://flux.example.test
---
apiVersion: config.tenon.dev/v1
kind: ConfigWatch
metadata:
  name: web
  namespace: default
spec:
  secretName: web-config
  restart: [web]
---
# A stand-in for your program. It mounts the target, and never the Secret that people edit.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  namespace: default
spec:
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
        - name: web
          image: registry.k8s.io/pause:3.10
          volumeMounts:
            - {name: config, mountPath: /etc/web, readOnly: true}
      volumes:
        - name: config
          secret: {secretName: web-active}
