name: a legacy route with the wanted rule is repointed, and no other is made
config: {baseDomain: base.test}
given:
  - given/database.yaml
  - apiVersion: traefik.io/v1alpha1
    kind: IngressRouteTCP
    metadata: {name: db}
    spec: {routes: [{match: HostSNI(`db.base.test`), services: [{name: db, port: 5432}]}]}
steps:
  - expect:
      IngressRouteTCP.traefik.io/db:
        metadata: {ownerReferences: [{name: db, controller: true}]}
        spec: {routes: [{match: HostSNI(`db.base.test`), services: [{name: db-rw, port: 5432}]}]}
    absent: [IngressRouteTCP.traefik.io/db-rw-0]
---
name: a legacy route with another host keeps it, beside a new route
config: {baseDomain: base.test}
given:
  - given/database.yaml
  - apiVersion: traefik.io/v1alpha1
    kind: IngressRouteTCP
    metadata: {name: db}
    spec: {routes: [{match: HostSNI(`legacy.test`), services: [{name: wrong, port: 1234}]}]}
steps:
  - expect:
      IngressRouteTCP.traefik.io/db: {spec: {routes: [{match: HostSNI(`legacy.test`), services: [{name: db-rw, port: 5432}]}]}}
      IngressRouteTCP.traefik.io/db-rw-0: {spec: {routes: [{match: HostSNI(`db.base.test`)}]}}
---
name: a port as text and a Service in another namespace are wrong backends
config: {baseDomain: base.test}
given:
  - given/database.yaml
  - apiVersion: traefik.io/v1alpha1
    kind: IngressRouteTCP
    metadata: {name: db-rw-7}
    spec:
      routes: [{match: HostSNI(`db.base.test`), services: [{name: db-rw, namespace: other, port: "5432"}]}]
steps:
  - expect:
      IngressRouteTCP.traefik.io/db-rw-7: {spec: {routes: [{services: [{$exactly: {name: db-rw, port: 5432}}]}]}}
---
name: a correct legacy route is owned, so it goes with the database
config: {baseDomain: base.test}
given:
  - given/database.yaml
  - apiVersion: traefik.io/v1alpha1
    kind: IngressRouteTCP
    metadata: {name: db}
    spec:
      entryPoints: [postgresql]
      tls: {passthrough: true}
      routes: [{match: HostSNI(`db.base.test`), services: [{name: db-rw, port: 5432}]}]
steps:
  - delete: [CoreDB/db]
    absent: [IngressRouteTCP.traefik.io/db]
---
name: repointing keeps further routes, services, middlewares, the priority and labels
config: {baseDomain: base.test}
given:
  - given/database.yaml
  - apiVersion: traefik.io/v1alpha1
    kind: IngressRouteTCP
    metadata:
      name: db
      labels: {team: shop}
    spec:
      routes:
        - match: HostSNI(`db.base.test`)
          priority: 7
          middlewares: [{name: office, namespace: infra}]
          services: [{name: db, port: 1, weight: 9}, {name: canary, port: 2}]
        - {match: HostSNI(`reports.test`), services: [{name: db-ro, port: 5432}]}
steps:
  - expect:
      IngressRouteTCP.traefik.io/db:
        metadata: {labels: {team: shop}}
        spec:
          routes:
            - priority: 7
              middlewares: [{name: office, namespace: infra}]
              services: [{name: db-rw, port: 5432, weight: 9}, {name: canary, port: 2}]
            - $exactly: {match: HostSNI(`reports.test`), services: [{name: db-ro, port: 5432}]}
---
name: missing and empty services are repaired
config: {baseDomain: base.test}
given:
  - given/database.yaml
  - apiVersion: traefik.io/v1alpha1
    kind: IngressRouteTCP
    metadata: {name: db}
    spec: {routes: [{match: HostSNI(`db.old.test`)}]}
  - apiVersion: traefik.io/v1alpha1
    kind: IngressRouteTCP
    metadata: {name: db-rw-0}
    spec: {routes: [{match: HostSNI(`db.base.test`), services: []}]}
steps:
  - expect:
      IngressRouteTCP.traefik.io/db: {spec: {routes: [{services: [{name: db-rw, port: 5432}]}]}}
      IngressRouteTCP.traefik.io/db-rw-0: {spec: {routes: [{services: [{name: db-rw, port: 5432}]}]}}
---
name: a route with no entries takes the wanted rule, and a second one is reported
config: {baseDomain: base.test}
given:
  - given/database.yaml
  - apiVersion: traefik.io/v1alpha1
    kind: IngressRouteTCP
    metadata: {name: db-rw-0}
    spec: {routes: []}
  - apiVersion: traefik.io/v1alpha1
    kind: IngressRouteTCP
    metadata: {name: db-rw-1}
    spec: {routes: []}
steps:
  - expect:
      IngressRouteTCP.traefik.io/db-rw-0: {spec: {routes: [{match: HostSNI(`db.base.test`), services: [{name: db-rw, port: 5432}]}]}}
    unchanged: [IngressRouteTCP.traefik.io/db-rw-1]
    events: [{reason: EmptyRoute, message: {$contains: db-rw-1}}, Published]
---
name: databases whose names begin alike leave each other's routes alone
config: {baseDomain: base.test}
given:
  - {apiVersion: coredb.io/v1alpha1, kind: CoreDB, metadata: {name: a}, spec: {}}
  - {apiVersion: coredb.io/v1alpha1, kind: CoreDB, metadata: {name: a-rw}, spec: {}}
  - {apiVersion: coredb.io/v1alpha1, kind: CoreDB, metadata: {name: a-rw-0}, spec: {}}
steps:
  - outcome: {CoreDB/a: ready, CoreDB/a-rw: ready, CoreDB/a-rw-0: ready}
    expect:
      IngressRouteTCP.traefik.io/a-rw-0: {spec: {routes: [{services: [{name: a-rw}]}]}}
      IngressRouteTCP.traefik.io/a-rw-rw-0: {spec: {routes: [{services: [{name: a-rw-rw}]}]}}
      IngressRouteTCP.traefik.io/a-rw-0-rw-0: {spec: {routes: [{services: [{name: a-rw-0-rw}]}]}}
    writes: 3
---
name: another controller's route and names without an index are skipped, but their names count
config: {baseDomain: base.test}
given:
  - given/database.yaml
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: db}}
  - apiVersion: traefik.io/v1alpha1
    kind: IngressRouteTCP
    metadata:
      name: db-rw-0
      ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: db, controller: true}]
    spec: {routes: [{match: HostSNI(`theirs.test`)}]}
  - apiVersion: traefik.io/v1alpha1
    kind: IngressRouteTCP
    metadata: {name: db-rw-1b}
    spec: {routes: [{match: HostSNI(`other.test`)}]}
steps:
  - expect:
      IngressRouteTCP.traefik.io/db-rw-1: {spec: {routes: [{match: HostSNI(`db.base.test`)}]}}
    writes: 1
  - patch:
      CoreDB/db: {spec: {disableIngress: true}}
    absent: [IngressRouteTCP.traefik.io/db-rw-1]
    writes: 1
---
name: the original's routes are adopted in their own group
config: {baseDomain: base.test, apiGroup: traefik.containo.us}
given: [given/original.yaml]
steps:
  - expect:
      IngressRouteTCP.traefik.containo.us/db-rw-0:
        metadata: {labels: {tenon.dev/plugin: ingress-tcp}, annotations: {kubernetes.io/ingress.class: public}}
        spec: {routes: [{match: HostSNI(`db.old.test`)}]}
      IngressRouteTCP.traefik.containo.us/extra-db-rw: {metadata: {labels: {tenon.dev/plugin: ingress-tcp}}}
    absent: [IngressRouteTCP.traefik.containo.us/db-rw-2, IngressRouteTCP.traefik.io/db-rw-0, IngressRouteTCP.traefik.io/extra-db-rw]
    events: []
---
name: hosts in the other group are copied, and the routes there stay up to date until they are deleted
config: {baseDomain: base.test}
given: [given/original.yaml]
steps:
  - expect:
      IngressRouteTCP.traefik.io/db-rw-0:
        metadata: {annotations: {kubernetes.io/ingress.class: public}}
        spec: {routes: [{match: HostSNI(`db.old.test`)}]}
      IngressRouteTCP.traefik.io/db-rw-1: {spec: {routes: [{match: HostSNI(`db.base.test`)}]}}
      IngressRouteTCP.traefik.containo.us/db-rw-0: {spec: {routes: [{match: HostSNI(`db.old.test`)}]}}
  - patch:
      CoreDB/db: {spec: {extra_domains_rw: [new.shop.test], ipAllowList: [10.0.0.0/8]}}
    expect:
      IngressRouteTCP.traefik.io/extra-db-rw: {spec: {routes: [{match: HostSNI(`new.shop.test`)}]}}
      IngressRouteTCP.traefik.containo.us/extra-db-rw: {spec: {routes: [{match: HostSNI(`new.shop.test`)}]}}
      IngressRouteTCP.traefik.containo.us/db-rw-0: {spec: {routes: [{middlewares: [{name: db}]}]}}
      MiddlewareTCP.traefik.containo.us/db: {spec: {ipWhiteList: {sourceRange: [10.0.0.0/8]}}}
  - delete:
      - IngressRouteTCP.traefik.containo.us/db-rw-0
      - IngressRouteTCP.traefik.containo.us/db-rw-1
      - IngressRouteTCP.traefik.containo.us/extra-db-rw
    absent: [MiddlewareTCP.traefik.containo.us/db]
    writes: 1
---
name: a copy whose name is taken gets one that is free in both groups
config: {baseDomain: base.test}
given:
  - given/original.yaml
  - apiVersion: traefik.io/v1alpha1
    kind: IngressRouteTCP
    metadata: {name: db-rw-0}
    spec: {routes: [{match: HostSNI(`db.base.test`)}]}
steps:
  - expect:
      IngressRouteTCP.traefik.io/db-rw-2: {spec: {routes: [{match: HostSNI(`db.old.test`)}]}}
    absent: [IngressRouteTCP.traefik.io/db-rw-1]
---
name: copies in the other group keep their labels
config: {baseDomain: base.test, apiGroup: traefik.containo.us}
given: [given/original.yaml]
steps:
  - patch:
      IngressRouteTCP.traefik.containo.us/db-rw-0: &labelled {metadata: {labels: {traefik: public}}}
      IngressRouteTCP.traefik.containo.us/extra-db-rw: *labelled
  - config: {apiGroup: traefik.io}
    expect:
      IngressRouteTCP.traefik.io/db-rw-0: *labelled
      IngressRouteTCP.traefik.io/extra-db-rw: *labelled
---
name: objects with copied marks are not the database's, so they are not deleted
config: {baseDomain: base.test}
given:
  - given/database.yaml
  - apiVersion: traefik.io/v1alpha1
    kind: IngressRouteTCP
    metadata:
      name: extra-db-rw
      labels: &labels {tenon.dev/plugin: ingress-tcp, tenon.dev/parent: earlier}
      annotations: &marks {tenon.dev/parent-ref: CoreDB.coredb.io/default/db, tenon.dev/name: default/db-rw-0}
    spec: {routes: [{match: HostSNI(`theirs.test`)}]}
  - apiVersion: traefik.io/v1alpha1
    kind: IngressRouteTCP
    metadata:
      name: db-ro-0
      labels: *labels
      annotations: *marks
      ownerReferences: [{apiVersion: coredb.io/v1alpha1, kind: CoreDB, name: db, controller: true}]
    spec: {routes: [{match: HostSNI(`reports.test`)}]}
  - apiVersion: traefik.io/v1alpha1
    kind: MiddlewareTCP
    metadata:
      name: db
      annotations:
        tenon.dev/parent-ref: CoreDB.coredb.io/default/db
        tenon.dev/name: default/db
        tenon.dev/kind: IngressRouteTCP.traefik.io
    spec: {inFlightConn: {amount: 10}}
steps:
  - unchanged: &copies [IngressRouteTCP.traefik.io/extra-db-rw, IngressRouteTCP.traefik.io/db-ro-0, MiddlewareTCP.traefik.io/db]
  - patch:
      CoreDB/db: {spec: {disableIngress: true}}
    absent: [IngressRouteTCP.traefik.io/db-rw-0]
    unchanged: *copies
---
name: fields of Traefik's that the plugin does not know are kept
config: {baseDomain: base.test}
given:
  - given/database.yaml
  - apiVersion: traefik.io/v1alpha1
    kind: IngressRouteTCP
    metadata: {name: db-rw-0}
    spec:
      tls: {options: {name: modern}}
      routes: [{match: HostSNI(`db.base.test`), syntax: v3, services: [{name: db, port: 5432, nativeLB: true}]}]
steps:
  - expect:
      IngressRouteTCP.traefik.io/db-rw-0:
        spec:
          tls: {passthrough: true, options: {name: modern}}
          routes: [{syntax: v3, services: [{name: db-rw, nativeLB: true}]}]
