# The OpenFeature Operator's chart makes this account and its rights. Where that is installed, apply the FlagdProxy alone.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: open-feature-operator-flagd-proxy
  namespace: default
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: flagd-proxy-reads-flags
rules:
  - apiGroups: [core.openfeature.dev]
    resources: [featureflags, featureflagsources]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: flagd-proxy-reads-flags
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: flagd-proxy-reads-flags
subjects:
  - kind: ServiceAccount
    name: open-feature-operator-flagd-proxy
    namespace: default
---
apiVersion: flagd.tenon.dev/v1
kind: FlagdProxy
metadata:
  name: shared
  namespace: default
spec:
  onDemand: true
  resources:
    requests: {cpu: 50m, memory: 32Mi}
    limits: {memory: 128Mi}
