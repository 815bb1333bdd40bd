# A database with an allow list, as Tenon 0.1.0 left it.
apiVersion: coredb.io/v1alpha1
kind: CoreDB
metadata: {name: db, namespace: team-a}
spec: {extra_domains_rw: [pg.shop.test], ipAllowList: [10.0.0.0/8]}
---
apiVersion: traefik.io/v1alpha1
kind: MiddlewareTCP
metadata:
  name: db
  namespace: team-a
  labels: {tenon.dev/plugin: ingress-tcp, tenon.dev/parent: earlier, traefik: public}
  annotations: {tenon.dev/parent-ref: CoreDB.coredb.io/team-a/db, tenon.dev/name: team-a/db}
  ownerReferences: [{apiVersion: coredb.io/v1alpha1, kind: CoreDB, name: db, controller: true}]
spec: {ipAllowList: {sourceRange: [10.0.0.0/8]}}
---
apiVersion: traefik.io/v1alpha1
kind: IngressRouteTCP
metadata:
  name: db-rw-0
  namespace: team-a
  labels: {tenon.dev/plugin: ingress-tcp, tenon.dev/parent: earlier}
  annotations: {tenon.dev/parent-ref: CoreDB.coredb.io/team-a/db, tenon.dev/name: team-a/db-rw-0}
  ownerReferences: [{apiVersion: coredb.io/v1alpha1, kind: CoreDB, name: db, controller: true}]
spec:
  entryPoints: [postgresql]
  tls: {passthrough: true}
  routes: [{match: HostSNI(`db.base.test`), middlewares: [{name: db}, {name: limit}], services: [{name: db-rw, port: 5432}]}]
---
apiVersion: traefik.io/v1alpha1
kind: IngressRouteTCP
metadata:
  name: extra-db-rw
  namespace: team-a
  labels: {tenon.dev/plugin: ingress-tcp, tenon.dev/parent: earlier}
  annotations: {tenon.dev/parent-ref: CoreDB.coredb.io/team-a/db, tenon.dev/name: team-a/extra-db-rw}
  ownerReferences: [{apiVersion: coredb.io/v1alpha1, kind: CoreDB, name: db, controller: true}]
spec:
  entryPoints: [postgresql]
  tls: {passthrough: true}
  routes: [{match: HostSNI(`pg.shop.test`), middlewares: [{name: db}], services: [{name: db-rw, port: 5432}]}]
