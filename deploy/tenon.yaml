---
# Made by `make generate` from deploy/chart.
apiVersion: v1
kind: Namespace
metadata:
  name: tenon-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
# Source: tenon/templates/hosts.yaml
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: tenon
  namespace: "tenon-system"
  labels:
    app.kubernetes.io/name: tenon
    app.kubernetes.io/version: "0.2.0"
spec:
  maxUnavailable: 1
  # A host is unready while one watch is down, and that must not block a drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: tenon, tenon.dev/lease: tenon}

---
# Source: tenon/templates/rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: tenon
  namespace: "tenon-system"
  labels:
    app.kubernetes.io/name: tenon
    app.kubernetes.io/version: "0.2.0"
---
# Source: tenon/templates/plugins.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tenon-plugin-auth-module
  labels:
    app.kubernetes.io/name: tenon
    app.kubernetes.io/version: "0.2.0"
    tenon.dev/aggregate-to-host: "true"
rules:
  - apiGroups: [""]
    resources: ["configmaps"]
    verbs: ["create","delete","get","list","patch","watch"]
  - apiGroups: [""]
    resources: ["namespaces"]
    verbs: ["create","delete","get","list","patch","watch"]
  - apiGroups: [""]
    resources: ["secrets"]
    verbs: ["create","delete","get","list","patch","watch"]
  - apiGroups: [""]
    resources: ["serviceaccounts"]
    verbs: ["create","delete","get","list","patch","watch"]
  - apiGroups: [""]
    resources: ["services"]
    verbs: ["create","delete","get","list","patch","watch"]
  - apiGroups: ["apps"]
    resources: ["deployments"]
    verbs: ["create","delete","get","list","patch","watch"]
  - apiGroups: ["batch"]
    resources: ["jobs"]
    verbs: ["create","delete","get","list","patch","watch"]
  - apiGroups: ["formance.com"]
    resources: ["authclients"]
    verbs: ["get","list","patch","watch"]
  - apiGroups: ["formance.com"]
    resources: ["authclients/finalizers"]
    verbs: ["update"]
  - apiGroups: ["formance.com"]
    resources: ["authclients/status"]
    verbs: ["patch"]
  - apiGroups: ["formance.com"]
    resources: ["auths"]
    verbs: ["create","delete","get","list","patch","watch"]
  - apiGroups: ["formance.com"]
    resources: ["auths/finalizers"]
    verbs: ["update"]
  - apiGroups: ["formance.com"]
    resources: ["auths/status"]
    verbs: ["patch"]
  - apiGroups: ["formance.com"]
    resources: ["databases"]
    verbs: ["create","delete","get","list","patch","watch"]
  - apiGroups: ["formance.com"]
    resources: ["databases/finalizers"]
    verbs: ["update"]
  - apiGroups: ["formance.com"]
    resources: ["databases/status"]
    verbs: ["patch"]
  - apiGroups: ["formance.com"]
    resources: ["gatewayhttpapis"]
    verbs: ["create","delete","get","list","patch","watch"]
  - apiGroups: ["formance.com"]
    resources: ["gateways"]
    verbs: ["get","list","watch"]
  - apiGroups: ["formance.com"]
    resources: ["settings"]
    verbs: ["get","list","watch"]
  - apiGroups: ["formance.com"]
    resources: ["stacks"]
    verbs: ["get","list","watch"]
  - apiGroups: ["formance.com"]
    resources: ["versions"]
    verbs: ["get","list","watch"]
  - apiGroups: ["policy"]
    resources: ["poddisruptionbudgets"]
    verbs: ["create","delete","get","list","patch","watch"]
---
# Source: tenon/templates/plugins.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tenon-plugin-authentik-secret
  labels:
    app.kubernetes.io/name: tenon
    app.kubernetes.io/version: "0.2.0"
    tenon.dev/aggregate-to-host: "true"
rules:
  - apiGroups: [""]
    resources: ["secrets"]
    verbs: ["create","delete","get","list","patch","watch"]
  - apiGroups: ["homelab.mortenolsen.pro"]
    resources: ["authentikconnections"]
    verbs: ["get","list","patch","watch"]
  - apiGroups: ["homelab.mortenolsen.pro"]
    resources: ["authentikconnections/finalizers"]
    verbs: ["update"]
  - apiGroups: ["homelab.mortenolsen.pro"]
    resources: ["authentikconnections/status"]
    verbs: ["patch"]
---
# Source: tenon/templates/plugins.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tenon-plugin-config-watcher
  labels:
    app.kubernetes.io/name: tenon
    app.kubernetes.io/version: "0.2.0"
    tenon.dev/aggregate-to-host: "true"
rules:
  - apiGroups: [""]
    resources: ["secrets"]
    verbs: ["create","delete","get","list","patch","watch"]
  - apiGroups: ["apps"]
    resources: ["deployments"]
    verbs: ["get","list","patch","watch"]
  - apiGroups: ["config.tenon.dev"]
    resources: ["configwatches"]
    verbs: ["get","list","patch","watch"]
  - apiGroups: ["config.tenon.dev"]
    resources: ["configwatches/finalizers"]
    verbs: ["update"]
  - apiGroups: ["config.tenon.dev"]
    resources: ["configwatches/status"]
    verbs: ["patch"]
---
# Source: tenon/templates/plugins.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tenon-plugin-flagd-proxy
  labels:
    app.kubernetes.io/name: tenon
    app.kubernetes.io/version: "0.2.0"
    tenon.dev/aggregate-to-host: "true"
rules:
  - apiGroups: [""]
    resources: ["serviceaccounts"]
    verbs: ["get","list","watch"]
  - apiGroups: [""]
    resources: ["services"]
    verbs: ["create","delete","get","list","patch","watch"]
  - apiGroups: ["apps"]
    resources: ["deployments"]
    verbs: ["create","delete","get","list","patch","watch"]
  - apiGroups: ["core.openfeature.dev"]
    resources: ["featureflagsources"]
    verbs: ["get","list","watch"]
  - apiGroups: ["flagd.tenon.dev"]
    resources: ["flagdproxies"]
    verbs: ["create","delete","get","list","patch","watch"]
  - apiGroups: ["flagd.tenon.dev"]
    resources: ["flagdproxies/finalizers"]
    verbs: ["update"]
  - apiGroups: ["flagd.tenon.dev"]
    resources: ["flagdproxies/status"]
    verbs: ["patch"]
  - apiGroups: ["policy"]
    resources: ["poddisruptionbudgets"]
    verbs: ["create","delete","get","list","patch","watch"]
---
# Source: tenon/templates/plugins.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tenon-plugin-ingress-tcp
  labels:
    app.kubernetes.io/name: tenon
    app.kubernetes.io/version: "0.2.0"
    tenon.dev/aggregate-to-host: "true"
rules:
  - apiGroups: ["coredb.io"]
    resources: ["coredbs"]
    verbs: ["get","list","patch","watch"]
  - apiGroups: ["coredb.io"]
    resources: ["coredbs/finalizers"]
    verbs: ["update"]
  - apiGroups: ["traefik.containo.us"]
    resources: ["ingressroutetcps"]
    verbs: ["create","delete","get","list","patch","watch"]
  - apiGroups: ["traefik.containo.us"]
    resources: ["middlewaretcps"]
    verbs: ["create","delete","get","list","patch","watch"]
  - apiGroups: ["traefik.io"]
    resources: ["ingressroutetcps"]
    verbs: ["create","delete","get","list","patch","watch"]
  - apiGroups: ["traefik.io"]
    resources: ["middlewaretcps"]
    verbs: ["create","delete","get","list","patch","watch"]

---
# Source: tenon/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tenon
  labels:
    app.kubernetes.io/name: tenon
    app.kubernetes.io/version: "0.2.0"
aggregationRule:
  clusterRoleSelectors:
    - matchLabels: {tenon.dev/aggregate-to-host: "true"}
---
# Source: tenon/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tenon-host
  labels:
    app.kubernetes.io/name: tenon
    app.kubernetes.io/version: "0.2.0"
    tenon.dev/aggregate-to-host: "true"
rules:
  - {apiGroups: [tenon.dev], resources: [plugins], verbs: [get, list, watch, patch]}
  - {apiGroups: [tenon.dev], resources: [plugins/status], verbs: [patch]}
  - {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [get, list, watch]}
  - {apiGroups: [events.k8s.io], resources: [events], verbs: [create, list]}
---
# Source: tenon/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: tenon
  labels:
    app.kubernetes.io/name: tenon
    app.kubernetes.io/version: "0.2.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: tenon}
subjects:
  - {kind: ServiceAccount, name: tenon, namespace: "tenon-system"}
---
# Source: tenon/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: tenon
  namespace: "tenon-system"
  labels:
    app.kubernetes.io/name: tenon
    app.kubernetes.io/version: "0.2.0"
rules:
  # Modules and stored revisions, the Secrets of images and of endpoints, and leadership.
  - {apiGroups: [""], resources: [configmaps], verbs: [get, list, watch, create, delete]}
  - {apiGroups: [""], resources: [secrets], verbs: [get]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list, watch, create, patch]}
---
# Source: tenon/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: tenon
  namespace: "tenon-system"
  labels:
    app.kubernetes.io/name: tenon
    app.kubernetes.io/version: "0.2.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: tenon}
subjects:
  - {kind: ServiceAccount, name: tenon, namespace: "tenon-system"}

---
# Source: tenon/templates/monitoring.yaml
apiVersion: v1
kind: Service
metadata:
  name: tenon
  namespace: "tenon-system"
  labels:
    app.kubernetes.io/name: tenon
    app.kubernetes.io/version: "0.2.0"
spec:
  clusterIP: None
  # An unready host's metrics are the ones that say what is wrong.
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: tenon, app.kubernetes.io/component: host}
  ports:
    - {name: http, port: 8080, targetPort: http}

---
# Source: tenon/templates/hosts.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: tenon
  namespace: "tenon-system"
  labels:
    app.kubernetes.io/name: tenon
    app.kubernetes.io/version: "0.2.0"
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: tenon, tenon.dev/lease: tenon}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: tenon
        app.kubernetes.io/version: "0.2.0"
        app.kubernetes.io/component: host
        tenon.dev/lease: tenon
    spec:
      serviceAccountName: tenon
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: tenon, tenon.dev/lease: tenon}
      containers:
        - name: tenon
          image: "localhost/tenon:0.2.0"
          imagePullPolicy: IfNotPresent
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          args:
            - run
            - --listen=[::]:8080
            - --cache-dir=/cache
            - --log-format=json
            - --log-level=info
            - --lease-duration=15s
            - --compile-memory=1Gi
          env:
            - name: TENON_MEMORY_LIMIT
              valueFrom:
                resourceFieldRef: {resource: limits.memory, divisor: "1"}
          ports:
            - {name: http, containerPort: 8080}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz/host, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            limits:
              memory: 3Gi
            requests:
              cpu: 100m
              memory: 256Mi
          volumeMounts:
            - {name: cache, mountPath: /cache}
      volumes:
        - name: cache
          emptyDir: {sizeLimit: 1Gi}
---
# Source: tenon/templates/plugins.yaml
apiVersion: tenon.dev/v1
kind: Plugin
metadata:
  name: "auth-module"
  labels:
    app.kubernetes.io/name: tenon
    app.kubernetes.io/version: "0.2.0"
  annotations:
    # Argo CD then removes a Plugin first, while a host is still there to release its objects.
    argocd.argoproj.io/sync-wave: "1"
spec:
  config:
    hasCopyGrants: true
  grants:
  - access: read
    apiGroup: formance.com
    kind: Stack
  - access: read
    apiGroup: formance.com
    kind: Versions
  - access: read
    apiGroup: formance.com
    kind: Settings
  - access: read
    apiGroup: formance.com
    kind: AuthClient
  - access: read
    apiGroup: formance.com
    kind: Gateway
  - access: write
    apiGroup: formance.com
    kind: Auth
  - access: write
    adopt: true
    apiGroup: formance.com
    kind: Database
  - access: write
    adopt: true
    apiGroup: formance.com
    kind: GatewayHTTPAPI
  - access: write
    apiGroup: ""
    kind: Namespace
    namespaces:
    - '*'
    - '!default'
    - '!kube-*'
  - access: write
    apiGroup: ""
    kind: Secret
    namespaces:
    - '*'
    - '!default'
    - '!kube-*'
  - access: write
    apiGroup: ""
    kind: ServiceAccount
    namespaces:
    - '*'
    - '!default'
    - '!kube-*'
  - access: write
    adopt: true
    apiGroup: ""
    kind: ConfigMap
    names:
    - auth-configuration
    namespaces:
    - '*'
    - '!default'
    - '!kube-*'
  - access: write
    apiGroup: ""
    kind: Service
    names:
    - auth
    namespaces:
    - '*'
    - '!default'
    - '!kube-*'
  - access: write
    adopt: true
    apiGroup: apps
    kind: Deployment
    names:
    - auth
    namespaces:
    - '*'
    - '!default'
    - '!kube-*'
  - access: write
    adopt: true
    apiGroup: policy
    kind: PodDisruptionBudget
    names:
    - auth
    namespaces:
    - '*'
    - '!default'
    - '!kube-*'
  - access: write
    adopt: true
    apiGroup: batch
    kind: Job
    namespaces:
    - '*'
    - '!default'
    - '!kube-*'
  limits:
    timeout: 60s
  reconciles:
  - apiVersion: formance.com/v1beta1
    kind: Auth
    status: true
  - apiVersion: formance.com/v1beta1
    kind: Database
    labelSelector: app.kubernetes.io/name=auth
    status: true
  - apiVersion: formance.com/v1beta1
    kind: AuthClient
    status: true
---
# Source: tenon/templates/plugins.yaml
apiVersion: tenon.dev/v1
kind: Plugin
metadata:
  name: "authentik-secret"
  labels:
    app.kubernetes.io/name: tenon
    app.kubernetes.io/version: "0.2.0"
  annotations:
    # Argo CD then removes a Plugin first, while a host is still there to release its objects.
    argocd.argoproj.io/sync-wave: "1"
spec:
  grants:
  - access: write
    apiGroup: ""
    kind: Secret
  reconciles:
  - apiVersion: homelab.mortenolsen.pro/v1
    kind: AuthentikConnection
    status: true
---
# Source: tenon/templates/plugins.yaml
apiVersion: tenon.dev/v1
kind: Plugin
metadata:
  name: "config-watcher"
  labels:
    app.kubernetes.io/name: tenon
    app.kubernetes.io/version: "0.2.0"
  annotations:
    # Argo CD then removes a Plugin first, while a host is still there to release its objects.
    argocd.argoproj.io/sync-wave: "1"
spec:
  grants:
  - access: write
    apiGroup: ""
    kind: Secret
  - access: patch
    apiGroup: apps
    kind: Deployment
  limits:
    memory: 192Mi
    timeout: 5s
  reconciles:
  - apiVersion: config.tenon.dev/v1
    kind: ConfigWatch
    status: true
---
# Source: tenon/templates/plugins.yaml
apiVersion: tenon.dev/v1
kind: Plugin
metadata:
  name: "flagd-proxy"
  labels:
    app.kubernetes.io/name: tenon
    app.kubernetes.io/version: "0.2.0"
  annotations:
    # Argo CD then removes a Plugin first, while a host is still there to release its objects.
    argocd.argoproj.io/sync-wave: "1"
spec:
  grants:
  - access: write
    adopt: true
    apiGroup: apps
    kind: Deployment
    names:
    - flagd-proxy
  - access: write
    adopt: true
    apiGroup: ""
    kind: Service
    names:
    - flagd-proxy-svc
  - access: write
    adopt: true
    apiGroup: policy
    kind: PodDisruptionBudget
    names:
    - flagd-proxy-pdb
  - access: read
    apiGroup: ""
    kind: ServiceAccount
  - access: read
    apiGroup: apps
    kind: Deployment
  - access: write
    apiGroup: flagd.tenon.dev
    kind: FlagdProxy
  - access: read
    apiGroup: core.openfeature.dev
    kind: FeatureFlagSource
    namespaces:
    - '*'
  reconciles:
  - apiVersion: flagd.tenon.dev/v1
    kind: FlagdProxy
    status: true
---
# Source: tenon/templates/plugins.yaml
apiVersion: tenon.dev/v1
kind: Plugin
metadata:
  name: "ingress-tcp"
  labels:
    app.kubernetes.io/name: tenon
    app.kubernetes.io/version: "0.2.0"
  annotations:
    # Argo CD then removes a Plugin first, while a host is still there to release its objects.
    argocd.argoproj.io/sync-wave: "1"
spec:
  grants:
  - access: write
    adopt: true
    apiGroup: traefik.io
    kind: IngressRouteTCP
  - access: write
    adopt: true
    apiGroup: traefik.io
    kind: MiddlewareTCP
  - access: write
    adopt: true
    apiGroup: traefik.containo.us
    kind: IngressRouteTCP
  - access: write
    adopt: true
    apiGroup: traefik.containo.us
    kind: MiddlewareTCP
  reconciles:
  - apiVersion: coredb.io/v1alpha1
    kind: CoreDB
    status: false
