{{- define "tenon.labels" -}}
app.kubernetes.io/name: tenon
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{/* What the hosts' pods and the release Job's have in common. With tenon.container it meets the restricted profile. */}}
{{- define "tenon.pod" -}}
enableServiceLinks: false
{{- /* No fsGroup: it would open the compile cache to a group, and the host refuses such a cache. */}}
securityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
{{- range $field := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
{{- with get $.Values $field }}
{{ dict $field . | toYaml }}
{{- end }}
{{- end }}
{{- end }}

{{- define "tenon.container" -}}
{{- $image := .Values.image -}}
name: tenon
{{- if $image.digest }}
image: {{ printf "%s@%s" $image.repository $image.digest | quote }}
{{- else }}
image: {{ printf "%s:%s" $image.repository ($image.tag | default .Chart.AppVersion) | quote }}
{{- end }}
imagePullPolicy: {{ $image.pullPolicy }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{/* The port of the probes and metrics. The last --listen in extraArgs moves it. */}}
{{- define "tenon.port" -}}
{{- $flags := regexFindAll "--listen[= ][^ ]*:[0-9]+" (join " " .Values.extraArgs) -1 }}
{{- last $flags | default ":8080" | splitList ":" | last }}
{{- end }}
