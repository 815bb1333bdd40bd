name: the allow list is sorted as text, and takes IPv6
config: {baseDomain: base.test}
given: [../examples/allow-list.yaml]
steps:
  - expect:
      MiddlewareTCP.traefik.io/payroll:
        metadata: {ownerReferences: [{name: payroll, controller: true}]}
        spec: {$exactly: {ipAllowList: {sourceRange: [10.0.0.0/8, "2001:db8::/32", 203.0.113.7]}}}
      IngressRouteTCP.traefik.io/payroll-rw-0: {spec: {routes: [{middlewares: [{$exactly: {name: payroll}}]}]}}
    events: [Published]
---
name: every entry of every route goes behind the list, and comes out when it is emptied
config: {baseDomain: base.test}
given:
  - {apiVersion: coredb.io/v1alpha1, kind: CoreDB, metadata: {name: db}, spec: {extra_domains_rw: [pg.shop.test]}}
  - apiVersion: traefik.io/v1alpha1
    kind: IngressRouteTCP
    metadata: {name: db}
    spec:
      routes: [{match: HostSNI(`legacy.test`), middlewares: [{name: limit}]}, {match: HostSNI(`reports.test`)}]
steps:
  - patch:
      CoreDB/db: {spec: {ipAllowList: [10.0.0.0/8]}}
    expect:
      IngressRouteTCP.traefik.io/db:
        spec: {routes: [{middlewares: [{name: db}, {name: limit}]}, {middlewares: [{name: db}]}]}
      IngressRouteTCP.traefik.io/db-rw-0: {spec: {routes: [{middlewares: [{name: db}]}]}}
      IngressRouteTCP.traefik.io/extra-db-rw: {spec: {routes: [{middlewares: [{name: db}]}]}}
  - patch:
      CoreDB/db: {spec: {ipAllowList: []}}
    expect:
      IngressRouteTCP.traefik.io/db: {spec: {routes: [{middlewares: [{name: limit}]}, {middlewares: null}]}}
      IngressRouteTCP.traefik.io/db-rw-0: {spec: {routes: [{middlewares: null}]}}
      IngressRouteTCP.traefik.io/extra-db-rw: {spec: {routes: [{middlewares: null}]}}
    absent: [MiddlewareTCP.traefik.io/db]
    events: []
---
name: bad entries are reported, and the rest apply
config: {baseDomain: base.test}
given:
  - apiVersion: coredb.io/v1alpha1
    kind: CoreDB
    metadata: {name: db}
    spec: {ipAllowList: [10.0.0.0/33, 10.0.0.0/+8, 010.0.0.1, "::1/129", 10.0.0.1/, "::1", " 10.1.0.0/16", 10.1.0.0/16]}
steps:
  - expect:
      MiddlewareTCP.traefik.io/db: {spec: {ipAllowList: {sourceRange: [10.1.0.0/16, "::1"]}}}
    events: [{type: Warning, reason: RefusedAddress, message: {$contains: 10.0.0.0/33}}, Published]
---
name: a list with no valid entry closes an open database
config: {baseDomain: base.test}
given: [given/database.yaml]
steps:
  - patch:
      CoreDB/db: {spec: {ipAllowList: [office, ""]}}
    expect:
      MiddlewareTCP.traefik.io/db: {spec: {ipAllowList: {sourceRange: [255.255.255.255/32]}}}
      IngressRouteTCP.traefik.io/db-rw-0: {spec: {routes: [{middlewares: [{name: db}]}]}}
    events: [{reason: RefusedAddress, message: {$contains: Nobody can connect}}]
---
name: no route is written unless its middleware was
config: {baseDomain: base.test}
given:
  - {apiVersion: coredb.io/v1alpha1, kind: CoreDB, metadata: {name: db}, spec: {ipAllowList: [10.0.0.0/8], extra_domains_rw: [pg.shop.test]}}
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: rival}}
  - apiVersion: traefik.io/v1alpha1
    kind: MiddlewareTCP
    metadata: {name: db, ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: rival, controller: true}]}
    spec: {}
steps:
  - outcome: {CoreDB/db: Conflict}
    writes: 0
  - delete: [ConfigMap/rival]
    changed: [IngressRouteTCP.traefik.io/db-rw-0, IngressRouteTCP.traefik.io/extra-db-rw]
---
name: without the middleware's CRD, only a database with no allow list is served
config: {baseDomain: base.test}
unserved: [MiddlewareTCP.traefik.io]
given: [../examples/allow-list.yaml, given/database.yaml]
steps:
  - outcome: {CoreDB/payroll: KindNotServed, CoreDB/db: ready}
    absent: [IngressRouteTCP.traefik.io/payroll-rw-0]
---
name: an edited middleware and a removed link are restored
config: {baseDomain: base.test}
given: [../examples/allow-list.yaml]
steps:
  - patch:
      MiddlewareTCP.traefik.io/payroll: {spec: {ipAllowList: {sourceRange: [0.0.0.0/0]}}}
      IngressRouteTCP.traefik.io/payroll-rw-0: {spec: {routes: [{match: HostSNI(`payroll.base.test`)}]}}
    expect:
      MiddlewareTCP.traefik.io/payroll: {spec: {ipAllowList: {sourceRange: {$not: {$contains: 0.0.0.0/0}}}}}
      IngressRouteTCP.traefik.io/payroll-rw-0: {spec: {routes: [{middlewares: [{name: payroll}]}]}}
---
name: a person's middleware with the database's name stays linked, even while it is missing
config: {baseDomain: base.test}
given:
  - given/database.yaml
  - apiVersion: traefik.io/v1alpha1
    kind: MiddlewareTCP
    metadata: {name: db}
    spec: {ipAllowList: {sourceRange: [10.0.0.0/8]}}
  - apiVersion: traefik.io/v1alpha1
    kind: IngressRouteTCP
    metadata: {name: db}
    spec: {routes: [{match: HostSNI(`db.base.test`), middlewares: [{name: db}]}]}
steps:
  - expect:
      IngressRouteTCP.traefik.io/db: {spec: {routes: [{middlewares: [{name: db}]}]}}
    unchanged: [MiddlewareTCP.traefik.io/db]
  - delete: [MiddlewareTCP.traefik.io/db]
    events: [MissingMiddleware]
    writes: 0
---
name: a person's middleware that is no allow list is replaced only once it is handed over
config: {baseDomain: base.test}
given:
  - given/database.yaml
  - {apiVersion: traefik.io/v1alpha1, kind: MiddlewareTCP, metadata: {name: db}, spec: {inFlightConn: {amount: 10}}}
steps:
  - patch:
      CoreDB/db: {spec: {ipAllowList: [10.0.0.0/8]}}
    outcome: {CoreDB/db: waiting Conflict}
    events: [{type: Warning, reason: Conflict}]
    writes: 0
  - patch:
      MiddlewareTCP.traefik.io/db: {metadata: {annotations: {tenon.dev/adopt: ingress-tcp}}}
    expect:
      MiddlewareTCP.traefik.io/db: {spec: {$exactly: {ipAllowList: {sourceRange: [10.0.0.0/8]}}}}
