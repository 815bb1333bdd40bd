apiVersion: v1
kind: ServiceAccount
metadata:
  name: tenon
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "tenon.labels" . | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tenon
  labels: {{- include "tenon.labels" . | nindent 4 }}
  {{- if not .Values.releaseOnUninstall }}
  {{- /* With no hook to remove it before its parts, it stays, unbound. See release-on-uninstall.yaml. */}}
  annotations: {helm.sh/resource-policy: keep}
  {{- end }}
aggregationRule:
  clusterRoleSelectors:
    - matchLabels: {tenon.dev/aggregate-to-host: "true"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tenon-host
  labels:
    {{- include "tenon.labels" . | nindent 4 }}
    tenon.dev/aggregate-to-host: "true"
rules:
  - {apiGroups: [tenon.dev], resources: [plugins], verbs: [get, list, watch, patch]}
  - {apiGroups: [tenon.dev], resources: [plugins/status], verbs: [patch]}
  - {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [get, list, watch]}
  - {apiGroups: [events.k8s.io], resources: [events], verbs: [create, list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: tenon
  labels: {{- include "tenon.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: tenon}
subjects:
  - {kind: ServiceAccount, name: tenon, namespace: {{ .Release.Namespace | quote }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: tenon
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "tenon.labels" . | nindent 4 }}
rules:
  # Modules and stored revisions, the Secrets of images and of endpoints, and leadership.
  - {apiGroups: [""], resources: [configmaps], verbs: [get, list, watch, create, delete]}
  - {apiGroups: [""], resources: [secrets], verbs: [get]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list, watch, create, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: tenon
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "tenon.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: tenon}
subjects:
  - {kind: ServiceAccount, name: tenon, namespace: {{ .Release.Namespace | quote }}}
