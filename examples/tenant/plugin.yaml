apiVersion: tenon.dev/v1
kind: Plugin
metadata:
  name: tenant
spec:
  reconciles:
    - {apiVersion: examples.tenon.dev/v1, kind: Tenant, status: true}
  grants:
    - {apiGroup: "", kind: Namespace, access: write, namespaces: ["tenant-*"]}
    - {apiGroup: "", kind: ResourceQuota, access: write, namespaces: ["tenant-*"]}
    - {apiGroup: "", kind: ServiceAccount, access: write, namespaces: ["tenant-*"]}
    - {apiGroup: networking.k8s.io, kind: NetworkPolicy, access: write, namespaces: ["tenant-*"]}
    - {apiGroup: rbac.authorization.k8s.io, kind: Role, access: write, namespaces: ["tenant-*"]}
    - {apiGroup: rbac.authorization.k8s.io, kind: RoleBinding, access: write, namespaces: ["tenant-*"]}
  delegates:
    rules:
      - {apiGroups: [apps], resources: [deployments], verbs: [get, list, patch]}
    clusterRoles: [edit, view]
    groups: ["team-*"]
