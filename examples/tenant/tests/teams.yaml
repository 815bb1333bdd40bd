name: a team gets its namespaces, and loses its rights in one that is taken off
given: [../examples/shop.yaml]
steps:
  - outcome: {Tenant/shop: ready}
    expect:
      ResourceQuota/tenant-shop-dev/tenant: {spec: {hard: {requests.memory: 8Gi}}}
      NetworkPolicy/tenant-shop-dev/tenant: {spec: {policyTypes: [Ingress]}}
      RoleBinding/tenant-shop-dev/team: {roleRef: {name: edit}, subjects: [{kind: Group, name: team-shop}]}
      RoleBinding/tenant-shop-prod/deployer:
        roleRef: {kind: Role, name: deployer}
        subjects: [{kind: ServiceAccount, name: deployer, namespace: tenant-shop-prod}]
  - patch:
      Tenant/shop: {spec: {namespaces: [dev], role: view}}
    outcome: {Tenant/shop: ready}
    expect:
      RoleBinding/tenant-shop-dev/team: {roleRef: {name: view}}
      Namespace/tenant-shop-prod: {}
    absent: [RoleBinding/tenant-shop-prod/team, RoleBinding/tenant-shop-prod/deployer]
---
name: the group $(group) gets nothing
table:
  - {group: admins}
  - {group: "system:authenticated"}
given:
  - {apiVersion: examples.tenon.dev/v1, kind: Tenant, metadata: {name: shop}, spec: {group: $(group), namespaces: [dev]}}
steps:
  - outcome: {Tenant/shop: Forbidden}
    absent: [Namespace/tenant-shop-dev]
---
name: a team gets no rights in someone else's namespace
given:
  - {apiVersion: v1, kind: Namespace, metadata: {name: tenant-shop-prod}}
  - ../examples/shop.yaml
steps:
  - outcome: {Tenant/shop: Conflict}
    absent: [RoleBinding/tenant-shop-prod/team]
