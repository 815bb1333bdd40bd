{{- /*
A running host would put its finalizers back, so the first step replaces the host's ClusterRoleBinding with one for the
Job. A tool that only renders the chart would take that for a duplicate, and has no lookup, so it gets none of this.

The aggregated role is a hook too, so that it goes before its parts. If they go together, the aggregation controller
can create it again with no owner, and then the next install fails.
*/}}
{{- if and .Values.releaseOnUninstall (lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" "plugins.tenon.dev") }}
{{- $hook := dict "helm.sh/hook" "pre-delete" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded,hook-failed" }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: tenon-release
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "tenon.labels" . | nindent 4 }}
  annotations: {{- toYaml $hook | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tenon
  labels: {{- include "tenon.labels" . | nindent 4 }}
  annotations: {{- toYaml $hook | nindent 4 }}
aggregationRule:
  clusterRoleSelectors:
    - matchLabels: {tenon.dev/aggregate-to-host: "true"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: tenon
  labels: {{- include "tenon.labels" . | nindent 4 }}
  annotations: {{- toYaml $hook | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: tenon}
subjects:
  - {kind: ServiceAccount, name: tenon-release, namespace: {{ .Release.Namespace | quote }}}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: tenon-release
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "tenon.labels" . | nindent 4 }}
  annotations:
    {{- toYaml $hook | nindent 4 }}
    helm.sh/hook-weight: "1"
    helm.sh/hook-output-log-policy: hook-failed
spec:
  backoffLimit: 3
  template:
    metadata:
      labels:
        {{- include "tenon.labels" . | nindent 8 }}
        {{- with .Values.podLabels }}{{ toYaml . | nindent 8 }}{{ end }}
    spec:
      serviceAccountName: tenon-release
      restartPolicy: Never
      {{- include "tenon.pod" . | nindent 6 }}
      containers:
        - {{ include "tenon.container" . | indent 10 | trim }}
          args: [release, --all]
          resources: {{- toYaml .Values.resources | nindent 12 }}
{{- end }}
