{{- /*
The Job is `tenon uninstall-hook`. It deletes the host's bindings, releases every Plugin's objects, and deletes
the aggregated role. No hook here may share its name with another object of the chart, because Flux sends both through
kustomize, which refuses duplicates. A tool that only renders the chart has no lookup, and gets none of this.
*/}}
{{- if and .Values.releaseOnUninstall (lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" "plugins.tenon.dev") }}
{{- $hook := dict "helm.sh/hook" "pre-delete" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded,hook-failed" }}
{{- /* These bindings are no hooks, or a namespace that has been deleted since would make the uninstall fail. */}}
{{- $args := list "uninstall-hook" "--all" }}
{{- $roles := list }}
{{- range $name, $plugin := include "tenon.plugins" . | fromJson }}
  {{- $role := printf "tenon-plugin-%s" $name }}
  {{- $namespaces := list }}
  {{- range include "tenon.uses" (set $plugin "root" $) | fromJsonArray }}
    {{- if eq .access "reconcile" }}{{ $namespaces = concat $namespaces .places | compact | uniq }}{{ end }}
  {{- end }}
  {{- range $namespaces }}
    {{- $args = append $args (printf "--binding=%s/%s" . $role) }}
    {{- $roles = append $roles $role | uniq }}
{{ include "tenon.roleBinding" (dict "root" $ "name" (printf "tenon-release-%s" $name) "namespace" . "role" $role "account" "tenon-release") }}
  {{- end }}
{{- end }}
---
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
  name: tenon-release
  labels: {{- include "tenon.labels" . | nindent 4 }}
  annotations: {{- toYaml $hook | nindent 4 }}
rules:
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles, clusterrolebindings]
    resourceNames: [tenon]
    verbs: [get, delete]
  {{- with $roles }}
  - {apiGroups: [rbac.authorization.k8s.io], resources: [rolebindings], resourceNames: {{ toJson . }}, verbs: [get, delete]}
  {{- end }}
  - {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
{{- range $binding, $role := dict "tenon-release" "tenon-release" "tenon-release-as-host" "tenon" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $binding }}
  labels: {{- include "tenon.labels" $ | nindent 4 }}
  annotations: {{- toYaml $hook | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $role }}}
subjects:
  - {kind: ServiceAccount, name: tenon-release, namespace: {{ $.Release.Namespace | quote }}}
{{- end }}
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
          args: {{ toJson $args }}
          {{- with .Values.extraEnv }}
          env: {{- toYaml . | nindent 12 }}
          {{- end }}
          {{- with .Values.extraVolumeMounts }}
          volumeMounts: {{- toYaml . | nindent 12 }}
          {{- end }}
          resources: {{- toYaml .Values.resources | nindent 12 }}
      {{- with .Values.extraVolumes }}
      volumes: {{- toYaml . | nindent 8 }}
      {{- end }}
{{- end }}
