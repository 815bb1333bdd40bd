{{- range $name, $plugin := include "tenon.plugins" . | fromJson }}
---
apiVersion: tenon.dev/v1
kind: Plugin
metadata:
  name: {{ $name | quote }}
  labels:
    {{- include "tenon.labels" $ | nindent 4 }}
    {{- with $plugin.shard }}
    tenon.dev/shard: {{ quote . }}
    {{- end }}
  annotations:
    # Argo CD then removes a Plugin first, while a host is still there to release its objects.
    argocd.argoproj.io/sync-wave: "1"
spec: {{- toYaml $plugin.spec | nindent 2 }}
{{- range $namespace, $rules := include "tenon.rules" (set $plugin "root" $) | fromJson }}
{{- if $namespace }}
{{ include "tenon.boundRole" (dict "root" $ "name" (printf "tenon-plugin-%s" $name) "namespace" $namespace "rules" $rules) }}
{{- else }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tenon-plugin-{{ $name }}
  labels:
    {{- include "tenon.labels" $ | nindent 4 }}
    tenon.dev/aggregate-to-host: "true"
rules: {{- include "tenon.rulesAsYaml" $rules }}
{{- end }}
{{- end }}
{{- end }}
