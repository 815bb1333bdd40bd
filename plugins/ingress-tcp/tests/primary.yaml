name: a new database gets one route, and nothing else
config: {baseDomain: base.test}
given: [given/database.yaml]
steps:
  - outcome: {CoreDB/db: ready}
    expect:
      IngressRouteTCP.traefik.io/db-rw-0:
        metadata: {ownerReferences: [{kind: CoreDB, name: db, controller: true}]}
        spec:
          $exactly:
            entryPoints: [postgresql]
            tls: {passthrough: true}
            routes: [{match: HostSNI(`db.base.test`), services: [{name: db-rw, port: 5432}]}]
    events: [{type: Normal, reason: Published, message: The database is served as db.base.test}]
    writes: 1
  - delete: [CoreDB/db]
    absent: [IngressRouteTCP.traefik.io/db-rw-0]
---
name: a new base domain adds a route, and going back adds none
config: {baseDomain: base.test}
given: [given/database.yaml]
steps:
  - config: {baseDomain: new.test}
    expect:
      IngressRouteTCP.traefik.io/db-rw-1: {spec: {routes: [{match: HostSNI(`db.new.test`)}]}}
    unchanged: [IngressRouteTCP.traefik.io/db-rw-0]
    events: [{message: {$contains: "db.base.test, db.new.test"}}]
  - config: {baseDomain: base.test}
    writes: 0
    events: []
---
name: a deleted route comes back under the lowest free name
config: {baseDomain: base.test}
given: [given/database.yaml]
steps:
  - config: {baseDomain: new.test}
  - delete: [IngressRouteTCP.traefik.io/db-rw-0, IngressRouteTCP.traefik.io/db-rw-1]
    expect:
      IngressRouteTCP.traefik.io/db-rw-0: {spec: {routes: [{match: HostSNI(`db.new.test`)}]}}
    absent: [IngressRouteTCP.traefik.io/db-rw-1]
---
name: the entry point and passthrough are repaired though the backend is right
config: {baseDomain: base.test}
given: [given/database.yaml]
steps:
  - patch:
      IngressRouteTCP.traefik.io/db-rw-0: {spec: {entryPoints: [web], tls: null}}
    expect:
      IngressRouteTCP.traefik.io/db-rw-0: {spec: {entryPoints: [postgresql], tls: {passthrough: true}}}
    writes: 1
---
name: retiring a domain removes its route and no other
config: {baseDomain: base.test}
given: [given/database.yaml]
steps:
  - config: {baseDomain: sub.base.test}
  - config: {baseDomain: new.test, retiredDomains: [Base.Test.]}
    absent: [IngressRouteTCP.traefik.io/db-rw-0]
    unchanged: [IngressRouteTCP.traefik.io/db-rw-1]
    expect:
      IngressRouteTCP.traefik.io/db-rw-2: {spec: {routes: [{match: HostSNI(`db.new.test`)}]}}
    events: [{message: "The database is served as db.new.test, db.sub.base.test"}]
---
name: a route with a retired host and another is reported and stays
config: {baseDomain: base.test, retiredDomains: [old.test]}
given:
  - given/database.yaml
  - apiVersion: traefik.io/v1alpha1
    kind: IngressRouteTCP
    metadata: {name: db}
    spec: {routes: [{match: HostSNI(`db.old.test`)}, {match: HostSNI(`reports.test`)}]}
steps:
  - expect:
      IngressRouteTCP.traefik.io/db: {spec: {routes: [{match: HostSNI(`db.old.test`)}, {match: HostSNI(`reports.test`)}]}}
    events: [RouteNotRetired, Published]
---
name: a name that makes no host is reported, and its extra domains are served
config: {baseDomain: base.test}
given:
  - apiVersion: coredb.io/v1alpha1
    kind: CoreDB
    metadata: {name: aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa}
    spec: {extra_domains_rw: [pg.shop.test]}
steps:
  - outcome: {CoreDB/aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa: progressing InvalidHost}
    events: [Published, InvalidHost]
    absent: [IngressRouteTCP.traefik.io/aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa-rw-0]
    writes: 1
---
name: Tembo's annotation pauses a database
config: {baseDomain: base.test}
given: [given/database.yaml]
steps:
  - patch:
      CoreDB/db: {metadata: {annotations: {coredbs.coredb.io/watch: "false"}}, spec: {disableIngress: true}}
    outcome: {CoreDB/db: waiting Paused}
    writes: 0
  - patch:
      CoreDB/db: {metadata: {annotations: {coredbs.coredb.io/watch: "true"}}}
    absent: [IngressRouteTCP.traefik.io/db-rw-0]
---
name: a stopped database keeps its routes, and its port and status do not count
config: {baseDomain: base.test}
given: [../examples/coredb.yaml]
steps:
  - patch:
      CoreDB/orders: {spec: {stop: true, replicas: 0, port: 6000}, status: {running: false}}
    outcome: {CoreDB/orders: ready}
    events: [{type: Warning, reason: RouteNotDeleted, message: {$contains: spec.disableIngress}}]
    writes: 0
---
name: disableIngress takes down every route, and only the current host returns
config: {baseDomain: base.test}
given:
  - {apiVersion: coredb.io/v1alpha1, kind: CoreDB, metadata: {name: db}, spec: {extra_domains_rw: [pg.shop.test], ipAllowList: [10.0.0.0/8]}}
  - apiVersion: traefik.io/v1alpha1
    kind: IngressRouteTCP
    metadata:
      name: db-ro-0
      ownerReferences: [{apiVersion: coredb.io/v1alpha1, kind: CoreDB, name: db, controller: true}]
    spec: {routes: [{match: HostSNI(`db-ro.base.test`)}]}
  - apiVersion: traefik.io/v1alpha1
    kind: IngressRouteTCP
    metadata: {name: cache}
    spec: {routes: [{match: HostSNI(`cache.test`)}]}
steps:
  - config: {baseDomain: new.test}
  - patch:
      CoreDB/db: {spec: {disableIngress: true}}
    outcome: {CoreDB/db: ready IngressDisabled}
    absent:
      - IngressRouteTCP.traefik.io/db-rw-0
      - IngressRouteTCP.traefik.io/db-rw-1
      - IngressRouteTCP.traefik.io/db-ro-0
      - IngressRouteTCP.traefik.io/extra-db-rw
      - MiddlewareTCP.traefik.io/db
    unchanged: [IngressRouteTCP.traefik.io/cache]
    events: [IngressDisabled]
  - patch:
      CoreDB/db: {spec: {disableIngress: false}}
    expect:
      IngressRouteTCP.traefik.io/db-rw-0: {spec: {routes: [{match: HostSNI(`db.new.test`), middlewares: [{name: db}]}]}}
      IngressRouteTCP.traefik.io/extra-db-rw: {spec: {routes: [{match: HostSNI(`pg.shop.test`)}]}}
    absent: [IngressRouteTCP.traefik.io/db-rw-1]
