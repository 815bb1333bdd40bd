# No image is published. Push the one that `make image` builds, and name it here.
image:
  repository: localhost/tenon
  # The default is the chart's appVersion. A digest wins over a tag.
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# One leads, and the others stand by with their modules compiled.
replicas: 2
leaseDuration: 15s
logLevel: info
# The most that compiling one module may take. The host lowers it if two compiles do not fit in the memory limit.
compileMemory: 1Gi
resources:
  requests: {cpu: 100m, memory: 256Mi}
  limits: {memory: 3Gi}
# Flags of `tenon run`. Each overrides the chart's own.
extraArgs: []
extraEnv: []
# For files such as a registry's private CA.
extraVolumes: []
extraVolumeMounts: []

podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
disruptionBudget:
  enabled: true

# Each bundled plugin is on unless it is switched off here. They are the files in bundled/plugins/.
#   ingress-tcp:
#     enabled: true
#     config: {baseDomain: db.example.com}
#     extraGrants: [{apiGroup: "", kind: Service, access: read}]
#     shard: databases
#     spec: {limits: {timeout: 5s}}   # each field here replaces the bundled Plugin's
#   authentik-secret:
#     namespaced: true                # Roles in the namespaces that the spec names, in place of a ClusterRole
#     spec:
#       reconciles:
#         - {apiVersion: homelab.mortenolsen.pro/v1, kind: AuthentikConnection, status: true, namespaces: [shop]}
plugins: {}

# Your own Plugins, by name, with the same keys. `spec` is required.
extraPlugins: {}

# For the roles: each kind whose plural is not the usual English one, as in `Octopus.example.com: octopi`.
plurals: {}
# For `namespaced`: the cluster-scoped kinds that the chart does not know, as in `Tenant.example.com`.
clusterScoped: []

# More hosts, by shard name. Each may set its own `replicas` and `resources`.
shards: {}

crds:
  # Upgrades Tenon's own CRDs in a hook. It needs Helm 4's server-side apply.
  upgrade: true
  # Creates the CRDs of other projects that the enabled plugins reconcile, where the cluster lacks them.
  others: true

# Removes every plugin's finalizers in a Job before an uninstall.
releaseOnUninstall: true

# The first two need the Prometheus Operator's CRDs. The third is a ConfigMap for Grafana's sidecar.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
prometheusRule:
  enabled: false
  labels: {}
  # Where your people read the folder docs/ of Tenon. The alerts link to its troubleshooting page.
  manualUrl: ""
dashboard:
  enabled: false
  labels: {grafana_dashboard: "1"}
