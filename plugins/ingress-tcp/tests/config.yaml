name: without a base domain nothing is done, extra domains included
given: [../examples/coredb.yaml]
steps:
  - outcome: {CoreDB/orders: {is: waiting, reason: NoBaseDomain, message: {$contains: spec.config.baseDomain}}}
    writes: 0
  - config: {baseDomain: Base.Test.}
    expect:
      IngressRouteTCP.traefik.io/orders-rw-0: {spec: {routes: [{match: HostSNI(`orders.base.test`)}]}}
  - config: {baseDomain: ""}
    outcome: {CoreDB/orders: waiting NoBaseDomain}
    writes: 0
---
name: the entry point, port and Service reach every route, old ones too
config: {baseDomain: base.test}
given: [../examples/coredb.yaml]
steps:
  - config: {baseDomain: new.test, entryPoint: pg, port: 6432, serviceSuffix: -pooler}
    expect:
      IngressRouteTCP.traefik.io/orders-rw-0: &route
        spec: {entryPoints: [pg], routes: [{services: [{name: orders-pooler, port: 6432}]}]}
      IngressRouteTCP.traefik.io/orders-rw-1: *route
      IngressRouteTCP.traefik.io/extra-orders-rw: *route
---
name: a bad setting is named, and changes nothing
config: {baseDomain: base.test}
given: [given/database.yaml]
steps:
  - config: {baseDomain: "base.test`"}
    outcome: {CoreDB/db: {is: invalid, reason: InvalidConfig, message: {$contains: baseDomain}}}
    writes: 0
  - config: {baseDomain: base.test, apiGroup: traefik.example}
    outcome: {CoreDB/db: {is: invalid, reason: InvalidConfig, message: {$contains: apiGroup}}}
    writes: 0
  - config: {apiGroup: null, port: 0}
    outcome: {CoreDB/db: {is: invalid, reason: InvalidConfig, message: {$contains: port}}}
    writes: 0
  - config: {port: 65536}
    outcome: {CoreDB/db: {is: invalid, reason: InvalidConfig, message: {$contains: port}}}
    writes: 0
  - config: {port: null, entryPoint: ""}
    outcome: {CoreDB/db: {is: invalid, reason: InvalidConfig, message: {$contains: entryPoint}}}
    writes: 0
  - config: {entryPoint: null, serviceSuffix: _RW}
    outcome: {CoreDB/db: {is: invalid, reason: InvalidConfig, message: {$contains: serviceSuffix}}}
    writes: 0
  - config: {serviceSuffix: null, retiredDomains: [base.test]}
    outcome: {CoreDB/db: {is: invalid, reason: InvalidConfig, message: {$contains: holds baseDomain}}}
    writes: 0
  - config: {retiredDomains: ["*"]}
    outcome: {CoreDB/db: {is: invalid, reason: InvalidConfig, message: {$contains: retiredDomains}}}
    writes: 0
  - config: {retiredDomains: null, reservedDomains: ["*"]}
    outcome: {CoreDB/db: {is: invalid, reason: InvalidConfig, message: {$contains: reservedDomains}}}
    writes: 0
  - config: {reservedDomains: null, basedomain: typo.test}
    outcome: {CoreDB/db: {is: invalid, reason: InvalidConfig, message: {$contains: basedomain}}}
    writes: 0
---
name: without Traefik's CRDs the missing kind is named
config: {baseDomain: base.test}
unserved: [IngressRouteTCP.traefik.io, MiddlewareTCP.traefik.io]
given: [given/database.yaml]
steps:
  - outcome: {CoreDB/db: {reason: KindNotServed, message: {$contains: [traefik.io, IngressRouteTCP]}}}
    writes: 0
  - config: {apiGroup: traefik.containo.us}
    expect:
      IngressRouteTCP.traefik.containo.us/db-rw-0: {spec: {routes: [{match: HostSNI(`db.base.test`)}]}}
---
name: the old group need not be served
config: {baseDomain: base.test}
unserved: [IngressRouteTCP.traefik.containo.us, MiddlewareTCP.traefik.containo.us]
given: [../examples/allow-list.yaml]
steps:
  - outcome: {CoreDB/payroll: ready}
    writes: 2
---
name: a CloudNativePG cluster is served, with extra domains from its annotation
plugin: ../examples/cloudnative-pg-plugin.yaml
given: [../examples/cloudnative-pg-cluster.yaml]
steps:
  - outcome: {Cluster/billing: ready}
    expect:
      IngressRouteTCP.traefik.io/billing-rw-0:
        metadata: {ownerReferences: [{kind: Cluster, name: billing}]}
        spec: {routes: [{match: HostSNI(`billing.db.example.test`), services: [{name: billing-rw, port: 5432}]}]}
      IngressRouteTCP.traefik.io/extra-billing-rw:
        spec: {routes: [{match: HostSNI(`ledger.billing.test`) || HostSNI(`pg.billing.test`)}]}
  - patch:
      Cluster/billing: {metadata: {annotations: {ingress.tenon.dev/extra-domains: ""}}}
    absent: [IngressRouteTCP.traefik.io/extra-billing-rw]
