name: databases whose namespaces and names run together in Traefik get middlewares that do not
config: {baseDomain: base.test}
given:
  - {apiVersion: coredb.io/v1alpha1, kind: CoreDB, metadata: {name: db, namespace: team-a}, spec: {ipAllowList: [10.1.0.0/16]}}
  - {apiVersion: coredb.io/v1alpha1, kind: CoreDB, metadata: {name: a-db, namespace: team}, spec: {ipAllowList: [10.2.0.0/16]}}
  - {apiVersion: coredb.io/v1alpha1, kind: CoreDB, metadata: {name: a.db, namespace: team}, spec: {ipAllowList: [10.3.0.0/16]}}
  - {apiVersion: coredb.io/v1alpha1, kind: CoreDB, metadata: {name: a--db, namespace: team}, spec: {ipAllowList: [10.4.0.0/16]}}
steps:
  - expect:
      MiddlewareTCP.traefik.io/team-a/db-cfdfa2369233fb4b: {spec: {ipAllowList: {sourceRange: [10.1.0.0/16]}}}
      MiddlewareTCP.traefik.io/team/a-db-5a7377f4b1cc2876: {spec: {ipAllowList: {sourceRange: [10.2.0.0/16]}}}
      MiddlewareTCP.traefik.io/team/a-db-19d77d822d158ddd: {spec: {ipAllowList: {sourceRange: [10.3.0.0/16]}}}
      MiddlewareTCP.traefik.io/team/a-db-7a4329a260b2d500: {spec: {ipAllowList: {sourceRange: [10.4.0.0/16]}}}
      IngressRouteTCP.traefik.io/team-a/db-rw-0: {spec: {routes: [{middlewares: [{name: db-cfdfa2369233fb4b}]}]}}
      IngressRouteTCP.traefik.io/team/a-db-rw-0: {spec: {routes: [{middlewares: [{name: a-db-5a7377f4b1cc2876}]}]}}
    absent: [MiddlewareTCP.traefik.io/team-a/db, MiddlewareTCP.traefik.io/team/a-db]
  - delete: [CoreDB/team-a/db]
    absent: [MiddlewareTCP.traefik.io/team-a/db-cfdfa2369233fb4b]
---
name: a long name is cut to make room for the hash
namespace: team
config: {baseDomain: base.test}
given:
  - apiVersion: coredb.io/v1alpha1
    kind: CoreDB
    metadata: {name: aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa.bbbbbbbbbbbbbbbbbbbbbbbbbbbbbb}
    spec: {ipAllowList: [10.0.0.0/8]}
steps:
  - changed: [MiddlewareTCP.traefik.io/aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa-8753032d49e54320]
---
name: routes move to the new name at once, and the old middleware goes when Traefik has had time to see that
namespace: team-a
config: {baseDomain: base.test}
given: [given/legacy.yaml]
steps:
  - outcome: {CoreDB/db: ready}
    expect:
      MiddlewareTCP.traefik.io/db-cfdfa2369233fb4b:
        metadata: {labels: {traefik: public}}
        spec: {ipAllowList: {sourceRange: [10.0.0.0/8]}}
      MiddlewareTCP.traefik.io/db: {spec: {ipAllowList: {sourceRange: [10.0.0.0/8]}}}
      IngressRouteTCP.traefik.io/db-rw-0: {spec: {routes: [{middlewares: [{name: db-cfdfa2369233fb4b}, {name: limit}]}]}}
      IngressRouteTCP.traefik.io/extra-db-rw: {spec: {routes: [{middlewares: [{name: db-cfdfa2369233fb4b}]}]}}
    events: []
  - advance: 5s
    writes: 0
  - advance: 5s
    absent: [MiddlewareTCP.traefik.io/db]
    writes: 1
---
name: a middleware that took the place of Tenon's own is retained for a rollback, until its mark is taken off
namespace: team-a
config: {baseDomain: base.test}
given: [given/legacy.yaml]
steps:
  - advance: 10s
    expect:
      MiddlewareTCP.traefik.io/db-cfdfa2369233fb4b: {metadata: {annotations: {tenon.dev/retain: "true"}, ownerReferences: null}}
  - patch:
      MiddlewareTCP.traefik.io/db-cfdfa2369233fb4b: {metadata: {annotations: {tenon.dev/retain: null}}}
    expect:
      MiddlewareTCP.traefik.io/db-cfdfa2369233fb4b: {metadata: {annotations: {tenon.dev/retain: null}, ownerReferences: [{name: db}]}}
  - name: a person can put the mark on too
    patch:
      MiddlewareTCP.traefik.io/db-cfdfa2369233fb4b: {metadata: {annotations: {tenon.dev/retain: "true"}}}
    expect:
      MiddlewareTCP.traefik.io/db-cfdfa2369233fb4b: {metadata: {annotations: {tenon.dev/retain: "true"}}}
---
name: after a rollback has put the old name back, the routes move again and the wait starts anew
namespace: team-a
config: {baseDomain: base.test}
given: [given/legacy.yaml]
steps:
  - advance: 9s
    patch:
      IngressRouteTCP.traefik.io/db-rw-0:
        spec: {routes: [{match: HostSNI(`db.base.test`), middlewares: [{name: db}, {name: db-cfdfa2369233fb4b}]}]}
    expect:
      IngressRouteTCP.traefik.io/db-rw-0: {spec: {routes: [{middlewares: [{name: db-cfdfa2369233fb4b}]}]}}
  - advance: 5s
    writes: 0
  - advance: 5s
    absent: [MiddlewareTCP.traefik.io/db]
---
name: emptying the list in the middle of the move removes both middlewares
namespace: team-a
config: {baseDomain: base.test}
given: [given/legacy.yaml]
steps:
  - patch:
      CoreDB/db: {spec: {ipAllowList: []}}
    expect:
      IngressRouteTCP.traefik.io/db-rw-0: {spec: {routes: [{middlewares: [{name: limit}]}]}}
      IngressRouteTCP.traefik.io/extra-db-rw: {spec: {routes: [{middlewares: null}]}}
    absent: [MiddlewareTCP.traefik.io/db, MiddlewareTCP.traefik.io/db-cfdfa2369233fb4b]
---
name: a list that was emptied before the move only loses the old middleware
namespace: team-a
config: {baseDomain: base.test}
given:
  - given/legacy.yaml
  - {apiVersion: coredb.io/v1alpha1, kind: CoreDB, metadata: {name: db}, spec: {}}
steps:
  - expect:
      IngressRouteTCP.traefik.io/db-rw-0: {spec: {routes: [{middlewares: [{name: limit}]}]}}
    absent: [MiddlewareTCP.traefik.io/db, MiddlewareTCP.traefik.io/db-cfdfa2369233fb4b]
---
name: at a takeover Tembo's other routes move too, and stay Tembo's
namespace: team-a
config: {baseDomain: base.test}
given:
  - {apiVersion: coredb.io/v1alpha1, kind: CoreDB, metadata: {name: db}, spec: {ipAllowList: [10.0.0.0/8]}}
  - apiVersion: traefik.io/v1alpha1
    kind: MiddlewareTCP
    metadata:
      name: db
      ownerReferences: &owners [{apiVersion: coredb.io/v1alpha1, kind: CoreDB, name: db, controller: true}]
    spec: {ipAllowList: {sourceRange: [10.0.0.0/8]}}
  - apiVersion: traefik.io/v1alpha1
    kind: IngressRouteTCP
    metadata: {name: db-ro-0, ownerReferences: *owners}
    spec:
      routes: [{match: HostSNI(`db-ro.base.test`), middlewares: [{name: db}], services: [{name: db-ro, port: 5432}]}]
steps:
  - expect:
      MiddlewareTCP.traefik.io/db-cfdfa2369233fb4b: {metadata: {ownerReferences: [{name: db}]}}
      IngressRouteTCP.traefik.io/db-ro-0:
        metadata: {labels: null}
        spec:
          routes:
            - $exactly:
                match: HostSNI(`db-ro.base.test`)
                middlewares: [{name: db-cfdfa2369233fb4b}]
                services: [{name: db-ro, port: 5432}]
    events: [Published]
  - advance: 10s
    absent: [MiddlewareTCP.traefik.io/db]
  - patch:
      CoreDB/db: {spec: {ipAllowList: []}}
    expect:
      IngressRouteTCP.traefik.io/db-ro-0: {spec: {routes: [{middlewares: null}]}}
    absent: [MiddlewareTCP.traefik.io/db-cfdfa2369233fb4b]
    events: []
---
name: a person's route that names the old middleware keeps it, with the current list and a warning
namespace: team-a
config: {baseDomain: base.test}
given:
  - given/legacy.yaml
  - apiVersion: traefik.io/v1alpha1
    kind: IngressRouteTCP
    metadata: {name: reports}
    spec: {routes: [{match: HostSNI(`reports.test`), middlewares: [{name: db}]}]}
steps:
  - unchanged: [IngressRouteTCP.traefik.io/reports]
    events: [{type: Warning, reason: AmbiguousMiddleware, message: {$contains: [db-cfdfa2369233fb4b, reports]}}]
  - advance: 1h
    patch:
      CoreDB/db: {spec: {ipAllowList: [10.1.0.0/16]}}
    expect:
      MiddlewareTCP.traefik.io/db: {spec: {ipAllowList: {sourceRange: [10.1.0.0/16]}}}
  - delete: [IngressRouteTCP.traefik.io/reports]
  - advance: 10s
    absent: [MiddlewareTCP.traefik.io/db]
---
name: a person's middleware with the old name stays as it is, and stays linked
namespace: team-a
config: {baseDomain: base.test}
given:
  - {apiVersion: coredb.io/v1alpha1, kind: CoreDB, metadata: {name: db}, spec: {ipAllowList: [10.0.0.0/8]}}
  - {apiVersion: traefik.io/v1alpha1, kind: MiddlewareTCP, metadata: {name: db}, spec: {inFlightConn: {amount: 10}}}
  - apiVersion: traefik.io/v1alpha1
    kind: IngressRouteTCP
    metadata: {name: db}
    spec: {routes: [{match: HostSNI(`db.base.test`), middlewares: [{name: db}]}]}
steps:
  - outcome: {CoreDB/db: ready}
    expect:
      IngressRouteTCP.traefik.io/db: {spec: {routes: [{middlewares: [{name: db-cfdfa2369233fb4b}, {name: db}]}]}}
    unchanged: [MiddlewareTCP.traefik.io/db]
---
name: a link to an old middleware that is gone is replaced, since Traefik could find another database's
namespace: team-a
config: {baseDomain: base.test}
given:
  - {apiVersion: coredb.io/v1alpha1, kind: CoreDB, metadata: {name: db}, spec: {ipAllowList: [10.0.0.0/8]}}
  - apiVersion: traefik.io/v1alpha1
    kind: IngressRouteTCP
    metadata: {name: db-rw-0}
    spec: {routes: [{match: HostSNI(`db.base.test`), middlewares: [{name: db}]}]}
steps:
  - expect:
      IngressRouteTCP.traefik.io/db-rw-0: {spec: {routes: [{middlewares: [{name: db-cfdfa2369233fb4b}]}]}}
