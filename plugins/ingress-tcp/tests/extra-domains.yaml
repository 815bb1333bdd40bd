name: extra domains are sorted, replaced and removed
config: {baseDomain: base.test}
given:
  - {apiVersion: coredb.io/v1alpha1, kind: CoreDB, metadata: {name: db}, spec: {extra_domains_rw: [b.test, a.test]}}
steps:
  - expect:
      IngressRouteTCP.traefik.io/extra-db-rw:
        metadata: {ownerReferences: [{name: db, controller: true}]}
        spec:
          $exactly:
            entryPoints: [postgresql]
            tls: {passthrough: true}
            routes: [{match: HostSNI(`a.test`) || HostSNI(`b.test`), services: [{name: db-rw, port: 5432}]}]
  - patch:
      CoreDB/db: {spec: {extra_domains_rw: [c.test]}}
    expect:
      IngressRouteTCP.traefik.io/extra-db-rw: {spec: {routes: [{match: HostSNI(`c.test`)}]}}
    writes: 1
  - patch:
      CoreDB/db: {spec: {extra_domains_rw: []}}
    absent: [IngressRouteTCP.traefik.io/extra-db-rw]
    writes: 1
---
name: a null list is an empty one
config: {baseDomain: base.test}
given:
  - {apiVersion: coredb.io/v1alpha1, kind: CoreDB, metadata: {name: db}, spec: {extra_domains_rw: null, ipAllowList: null}}
steps:
  - outcome: {CoreDB/db: ready}
    absent: [IngressRouteTCP.traefik.io/extra-db-rw, MiddlewareTCP.traefik.io/db]
---
name: capitals, a trailing dot and repeats make one host
config: {baseDomain: base.test}
given:
  - apiVersion: coredb.io/v1alpha1
    kind: CoreDB
    metadata: {name: db, annotations: {ingress.tenon.dev/extra-domains: "pg.shop.test, xn--bcher-kva.test,"}}
    spec: {extra_domains_rw: [PG.Shop.Test, pg.shop.test.]}
steps:
  - expect:
      IngressRouteTCP.traefik.io/extra-db-rw:
        spec: {routes: [{match: HostSNI(`pg.shop.test`) || HostSNI(`xn--bcher-kva.test`)}]}
    events: [Published]
---
name: a backtick or a star is refused, and the rest are served
config: {baseDomain: base.test}
given:
  - apiVersion: coredb.io/v1alpha1
    kind: CoreDB
    metadata: {name: db}
    spec: {extra_domains_rw: ["a.test`) || HostSNI(`b.test", "*", "*.shop.test", good.test]}
steps:
  - outcome: {CoreDB/db: ready}
    expect:
      IngressRouteTCP.traefik.io/extra-db-rw: {spec: {routes: [{match: HostSNI(`good.test`)}]}}
    events:
      - {type: Warning, reason: RefusedDomain, message: {$contains: ["a.test`)", '"*" is not', '"*.shop.test" is not']}}
      - Published
---
name: nothing but DNS names is accepted
config: {baseDomain: base.test}
given:
  - apiVersion: coredb.io/v1alpha1
    kind: CoreDB
    metadata: {name: db}
    spec:
      extra_domains_rw:
        - ""
        - -a.test
        - a-.test
        - a..test
        - a.test..
        - a_b.test
        - a.test:5432
        - bücher.test
        - aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa.test
        - >-
          a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.test
steps:
  - absent: [IngressRouteTCP.traefik.io/extra-db-rw]
    events: [{reason: RefusedDomain, message: {$contains: and 5 more}}, Published]
---
name: a domain within the base domain or a reserved one is refused
config: {baseDomain: base.test, reservedDomains: [old.test]}
given:
  - {apiVersion: coredb.io/v1alpha1, kind: CoreDB, metadata: {name: db}, spec: {extra_domains_rw: [victim.BASE.test., base.test, victim.old.test, database.test]}}
steps:
  - expect:
      IngressRouteTCP.traefik.io/extra-db-rw: {spec: {routes: [{match: HostSNI(`database.test`)}]}}
    events: [{reason: RefusedDomain, message: {$contains: [is within base.test, is within old.test]}}, Published]
---
name: an earlier base domain is refused until it is retired
config: {baseDomain: base.test}
given: [given/database.yaml]
steps:
  - config: {baseDomain: new.test}
  - patch:
      CoreDB/db: {spec: {extra_domains_rw: [victim.base.test]}}
    absent: [IngressRouteTCP.traefik.io/extra-db-rw]
    events: [RefusedDomain]
  - config: {retiredDomains: [base.test]}
    expect:
      IngressRouteTCP.traefik.io/extra-db-rw: {spec: {routes: [{match: HostSNI(`victim.base.test`)}]}}
---
name: a domain that is served stays, though a legacy host shares its parent domain
config: {baseDomain: base.test}
given:
  - {apiVersion: coredb.io/v1alpha1, kind: CoreDB, metadata: {name: db}, spec: {extra_domains_rw: [pg.shop.test]}}
  - apiVersion: traefik.io/v1alpha1
    kind: IngressRouteTCP
    metadata: {name: db}
    spec: {routes: [{match: HostSNI(`db.shop.test`)}]}
  - apiVersion: traefik.io/v1alpha1
    kind: IngressRouteTCP
    metadata:
      name: extra-db-rw
      ownerReferences: [{apiVersion: coredb.io/v1alpha1, kind: CoreDB, name: db, controller: true}]
    spec: {routes: [{match: HostSNI(`pg.shop.test`)}]}
steps:
  - expect:
      IngressRouteTCP.traefik.io/extra-db-rw: {spec: {routes: [{match: HostSNI(`pg.shop.test`), services: [{name: db-rw, port: 5432}]}]}}
    events: [Published]
---
name: a neighbour's host is refused until the neighbour lets it go
config: {baseDomain: base.test}
given: [../examples/coredb.yaml, given/database.yaml]
steps:
  - patch:
      CoreDB/db: {spec: {extra_domains_rw: [pg.shop.test]}}
    events: [{reason: RefusedDomain, message: {$contains: extra-orders-rw}}]
    writes: 0
  - patch:
      CoreDB/orders: {spec: {extra_domains_rw: []}}
    expect:
      IngressRouteTCP.traefik.io/extra-db-rw: {spec: {routes: [{match: HostSNI(`pg.shop.test`)}]}}
---
name: an empty list deletes the original's extra route
config: {baseDomain: base.test}
given:
  - given/database.yaml
  - apiVersion: traefik.io/v1alpha1
    kind: IngressRouteTCP
    metadata:
      name: extra-db-rw
      ownerReferences: [{apiVersion: coredb.io/v1alpha1, kind: CoreDB, name: db, controller: true}]
    spec: {routes: [{match: HostSNI(`gone.test`)}]}
steps:
  - absent: [IngressRouteTCP.traefik.io/extra-db-rw]
---
name: an empty list does not delete a route of that name which is not the database's
config: {baseDomain: base.test}
given:
  - given/database.yaml
  - apiVersion: traefik.io/v1alpha1
    kind: IngressRouteTCP
    metadata: {name: extra-db-rw}
    spec: {routes: [{match: HostSNI(`theirs.test`)}]}
steps:
  - outcome: {CoreDB/db: ready}
    unchanged: [IngressRouteTCP.traefik.io/extra-db-rw]
---
name: another controller's route of that name is a conflict, and the primary host is still served
config: {baseDomain: base.test}
given:
  - {apiVersion: coredb.io/v1alpha1, kind: CoreDB, metadata: {name: db}, spec: {extra_domains_rw: [pg.shop.test]}}
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: rival}}
  - apiVersion: traefik.io/v1alpha1
    kind: IngressRouteTCP
    metadata:
      name: extra-db-rw
      ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: rival, controller: true}]
    spec: {routes: [{match: HostSNI(`theirs.test`)}]}
steps:
  - outcome: {CoreDB/db: Conflict}
    changed: [IngressRouteTCP.traefik.io/db-rw-0]
    unchanged: [IngressRouteTCP.traefik.io/extra-db-rw]
