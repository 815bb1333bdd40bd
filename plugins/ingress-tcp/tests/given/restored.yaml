# The objects of open.yaml after a restore that dropped their owner references.
apiVersion: coredb.io/v1alpha1
kind: CoreDB
metadata: {name: db}
spec: {replicas: 2, connectionPooler: {enabled: true}}
---
apiVersion: traefik.io/v1alpha1
kind: MiddlewareTCP
metadata:
  name: db
spec: {ipAllowList: {sourceRange: [0.0.0.0/0]}}
---
apiVersion: traefik.io/v1alpha1
kind: IngressRouteTCP
metadata:
  name: db-rw-0
spec:
  entryPoints: [postgresql]
  tls: {passthrough: true}
  routes: [{match: HostSNI(`db.base.test`), middlewares: [{name: db}], services: [{name: db-rw, port: 5432}]}]
---
apiVersion: traefik.io/v1alpha1
kind: IngressRouteTCP
metadata:
  name: db-ro-0
spec:
  entryPoints: [postgresql]
  tls: {passthrough: true}
  routes: [{match: HostSNI(`db-ro.base.test`), middlewares: [{name: db}], services: [{name: db-ro, port: 5432}]}]
---
apiVersion: traefik.io/v1alpha1
kind: IngressRouteTCP
metadata:
  name: db-pooler-0
spec:
  entryPoints: [postgresql]
  tls: {passthrough: true}
  routes: [{match: HostSNI(`db-pooler.base.test`), middlewares: [{name: db}], services: [{name: db-pooler, port: 5432}]}]
