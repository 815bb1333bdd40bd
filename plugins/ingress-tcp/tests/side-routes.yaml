name: without the setting, the hosts of replicas and a pooler are named in a warning, and with it they are served
config: {baseDomain: base.test}
given:
  - {apiVersion: coredb.io/v1alpha1, kind: CoreDB, metadata: {name: db}, spec: {replicas: 2, connectionPooler: {enabled: true}}}
steps:
  - absent: [IngressRouteTCP.traefik.io/db-ro-0, IngressRouteTCP.traefik.io/db-pooler-0]
    events:
      - {type: Warning, reason: RouteNotMade, message: {$contains: [readOnlyAndPooler, db-ro.base.test, db-pooler.base.test]}}
      - Published
  - config: {readOnlyAndPooler: true}
    expect:
      IngressRouteTCP.traefik.io/db-ro-0:
        metadata: {ownerReferences: [{kind: CoreDB, name: db, controller: true}]}
        spec:
          $exactly:
            entryPoints: [postgresql]
            tls: {passthrough: true}
            routes: [{match: HostSNI(`db-ro.base.test`), services: [{name: db-ro, port: 5432}]}]
      IngressRouteTCP.traefik.io/db-pooler-0:
        spec:
          $exactly:
            entryPoints: [postgresql]
            tls: {passthrough: true}
            routes: [{match: HostSNI(`db-pooler.base.test`), services: [{name: db-pooler, port: 5432}]}]
    events: [{reason: Published, message: "The database is served as db-pooler.base.test, db-ro.base.test, db.base.test"}]
  - patch:
      CoreDB/db: {spec: {replicas: 1, connectionPooler: {enabled: false}}}
    absent: [IngressRouteTCP.traefik.io/db-pooler-0]
    unchanged: [IngressRouteTCP.traefik.io/db-ro-0]
---
name: routes that the setting made follow the allow list, and stay when the setting goes
config: {baseDomain: base.test, readOnlyAndPooler: true, serviceSuffix: -primary}
given:
  - {apiVersion: coredb.io/v1alpha1, kind: CoreDB, metadata: {name: db}, spec: {ipAllowList: [10.0.0.0/8]}}
steps:
  - expect:
      IngressRouteTCP.traefik.io/db-ro-0: {spec: {routes: [{middlewares: [{name: db}], services: [{name: db-ro}]}]}}
    absent: [IngressRouteTCP.traefik.io/db-pooler-0]
  - config: {readOnlyAndPooler: null}
    writes: 0
  - patch:
      CoreDB/db: {spec: {ipAllowList: []}}
    expect:
      IngressRouteTCP.traefik.io/db-ro-0: {spec: {routes: [{middlewares: null}]}}
    absent: [MiddlewareTCP.traefik.io/db]
---
name: the replicas keep their host under an earlier base domain until that is retired
config: {baseDomain: base.test, readOnlyAndPooler: true}
given: [given/database.yaml]
steps:
  - config: {baseDomain: new.test}
    expect:
      IngressRouteTCP.traefik.io/db-ro-1: {spec: {routes: [{match: HostSNI(`db-ro.new.test`)}]}}
    unchanged: [IngressRouteTCP.traefik.io/db-ro-0]
  - config: {retiredDomains: [base.test]}
    absent: [IngressRouteTCP.traefik.io/db-ro-0]
    unchanged: [IngressRouteTCP.traefik.io/db-ro-1]
---
name: Tembo's routes follow the allow list without the setting, and are not adopted
config: {baseDomain: base.test}
given: [given/open.yaml]
steps:
  - expect: &open
      IngressRouteTCP.traefik.io/db-rw-0: {spec: {routes: [{middlewares: null}]}}
      IngressRouteTCP.traefik.io/db-ro-0: {metadata: {labels: null}, spec: {routes: [{middlewares: null, services: [{name: db-ro}]}]}}
      IngressRouteTCP.traefik.io/db-pooler-0: {metadata: {labels: null}, spec: {routes: [{middlewares: null}]}}
    absent: [MiddlewareTCP.traefik.io/db]
    events: []
  - patch:
      CoreDB/db: {spec: {ipAllowList: [10.0.0.0/8]}}
    expect:
      MiddlewareTCP.traefik.io/db: {spec: {ipAllowList: {sourceRange: [10.0.0.0/8]}}}
      IngressRouteTCP.traefik.io/db-ro-0: {spec: {routes: [{middlewares: [{name: db}]}]}}
      IngressRouteTCP.traefik.io/db-pooler-0: {spec: {routes: [{middlewares: [{name: db}]}]}}
    events: []
  - patch:
      CoreDB/db: {spec: {ipAllowList: []}}
    expect: *open
    absent: [MiddlewareTCP.traefik.io/db]
    events: []
  - patch:
      CoreDB/db: {spec: {connectionPooler: {enabled: false}}}
    events: [{type: Warning, reason: RouteNotDeleted, message: {$contains: db-pooler-0}}]
    writes: 0
---
name: with the setting, Tembo's routes are adopted in place and repaired
config: {baseDomain: base.test, readOnlyAndPooler: true}
given: [given/open.yaml]
steps:
  - expect:
      IngressRouteTCP.traefik.io/db-ro-0: {metadata: {labels: {tenon.dev/plugin: ingress-tcp}}}
      IngressRouteTCP.traefik.io/db-pooler-0: {metadata: {labels: {tenon.dev/plugin: ingress-tcp}}}
    absent: [IngressRouteTCP.traefik.io/db-ro-1, IngressRouteTCP.traefik.io/db-pooler-1]
    events: []
  - patch:
      IngressRouteTCP.traefik.io/db-ro-0: {spec: {entryPoints: [web]}}
    expect:
      IngressRouteTCP.traefik.io/db-ro-0: {spec: {entryPoints: [postgresql]}}
---
name: routes with no owner follow the allow list too, but only the setting lets them be deleted
config: {baseDomain: base.test}
given: [given/restored.yaml]
steps:
  - unchanged: [MiddlewareTCP.traefik.io/db, IngressRouteTCP.traefik.io/db-ro-0, IngressRouteTCP.traefik.io/db-pooler-0]
    events: []
  - patch:
      CoreDB/db: {spec: {ipAllowList: [10.0.0.0/8]}}
      IngressRouteTCP.traefik.io/db-ro-0: {spec: {routes: [{match: HostSNI(`db-ro.base.test`)}]}}
    expect:
      MiddlewareTCP.traefik.io/db: {spec: {ipAllowList: {sourceRange: [10.0.0.0/8]}}}
      IngressRouteTCP.traefik.io/db-ro-0: {spec: {routes: [{middlewares: [{name: db}]}]}}
  - patch:
      CoreDB/db: {spec: {disableIngress: true}}
    unchanged: [MiddlewareTCP.traefik.io/db, IngressRouteTCP.traefik.io/db-ro-0]
    events: [{type: Warning, reason: RouteNotDeleted, message: {$contains: [db-ro-0, db-pooler-0]}}, IngressDisabled]
  - config: {readOnlyAndPooler: true}
    absent: [MiddlewareTCP.traefik.io/db, IngressRouteTCP.traefik.io/db-ro-0, IngressRouteTCP.traefik.io/db-pooler-0]
---
name: the replicas do not take the host of a database that is named like them
config: {baseDomain: base.test}
given:
  - given/database.yaml
  - {apiVersion: coredb.io/v1alpha1, kind: CoreDB, metadata: {name: db-ro}, spec: {}}
steps:
  - config: {readOnlyAndPooler: true}
    absent: [IngressRouteTCP.traefik.io/db-ro-0]
    events: [{type: Warning, reason: HostTaken, message: {$contains: [db-ro.base.test, db-ro-rw-0]}}, Published]
---
name: a name that leaves no room for -ro keeps its own host
config: {baseDomain: base.test, readOnlyAndPooler: true}
given:
  - {apiVersion: coredb.io/v1alpha1, kind: CoreDB, metadata: {name: aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa}, spec: {}}
steps:
  - events: [{reason: InvalidHost, message: {$contains: a-ro.base.test}}, Published]
    writes: 1
---
name: a stopped database gets its routes to the replicas once it starts, and then keeps them
config: {baseDomain: base.test, readOnlyAndPooler: true}
given:
  - {apiVersion: coredb.io/v1alpha1, kind: CoreDB, metadata: {name: db}, spec: {stop: true}}
steps:
  - absent: [IngressRouteTCP.traefik.io/db-ro-0]
  - patch:
      CoreDB/db: {spec: {stop: false}}
    changed: [IngressRouteTCP.traefik.io/db-ro-0]
  - patch:
      CoreDB/db: {spec: {replicas: 0}}
    events: [RouteNotDeleted]
    writes: 0
---
name: fields for which only Tembo's operator opens a way in are named
config: {baseDomain: base.test}
given:
  - apiVersion: coredb.io/v1alpha1
    kind: CoreDB
    metadata: {name: db}
    spec:
      dedicatedNetworking: {enabled: true}
      appServices: [{name: worker}, {name: rest, routing: [{port: 3000, ingressPath: /rest}]}]
steps:
  - events:
      - {type: Warning, reason: FieldNotRouted, message: {$contains: "spec.dedicatedNetworking; spec.appServices[1].routing"}}
      - Published
