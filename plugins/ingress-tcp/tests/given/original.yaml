# A database as Tembo's operator left it, after one change of the base domain.
apiVersion: coredb.io/v1alpha1
kind: CoreDB
metadata: {name: db}
spec: {extra_domains_rw: [pg.shop.test], replicas: 1}
---
apiVersion: traefik.containo.us/v1alpha1
kind: IngressRouteTCP
metadata:
  name: db-rw-0
  annotations: {kubernetes.io/ingress.class: public}
  ownerReferences: [{apiVersion: coredb.io/v1alpha1, kind: CoreDB, name: db, controller: true}]
spec:
  entryPoints: [postgresql]
  tls: {passthrough: true}
  routes: [{match: HostSNI(`db.old.test`), services: [{name: db-rw, port: 5432}]}]
---
apiVersion: traefik.containo.us/v1alpha1
kind: IngressRouteTCP
metadata:
  name: db-rw-1
  ownerReferences: [{apiVersion: coredb.io/v1alpha1, kind: CoreDB, name: db, controller: true}]
spec:
  entryPoints: [postgresql]
  tls: {passthrough: true}
  routes: [{match: HostSNI(`db.base.test`), services: [{name: db-rw, port: 5432}]}]
---
apiVersion: traefik.containo.us/v1alpha1
kind: IngressRouteTCP
metadata:
  name: extra-db-rw
  ownerReferences: [{apiVersion: coredb.io/v1alpha1, kind: CoreDB, name: db, controller: true}]
spec:
  entryPoints: [postgresql]
  tls: {passthrough: true}
  routes: [{match: HostSNI(`pg.shop.test`), services: [{name: db-rw, port: 5432}]}]
