{{/* What `tenon rbac` derives, derived again here because values can change the grants. A test holds the two equal. */}}

{{/* A JSON object from `Kind.group` to its plural, for the chart's CRDs and the user's exceptions. */}}
{{- define "tenon.plurals" -}}
{{- $plurals := dict }}
{{- range $path, $_ := .Files.Glob "{crds,bundled/crds}/*.yaml" }}
  {{- $spec := ($.Files.Get $path | fromYaml).spec }}
  {{- $_ := set $plurals (printf "%s.%s" $spec.names.kind $spec.group) $spec.names.plural }}
{{- end }}
{{- mergeOverwrite $plurals .Values.plurals | toJson }}
{{- end }}

{{/* Takes `plurals`, `group` and `kind`. */}}
{{- define "tenon.plural" -}}
{{- $known := get .plurals (printf "%s.%s" .kind .group) }}
{{- $lower := lower .kind }}
{{- if $known }}{{ $known }}
{{- else if regexMatch "[^aeou]y$" $lower }}{{ trimSuffix "y" $lower }}ies
{{- else if regexMatch "(ss|x|z)$" $lower }}{{ $lower }}es
{{- else }}{{ trimSuffix "s" $lower }}s
{{- end }}
{{- end }}

{{/* Takes `plurals` and a Plugin's `spec`. */}}
{{- define "tenon.rules" -}}
{{- $read := list "get" "list" "watch" }}
{{- $verbs := dict "read" $read "patch" (append $read "patch") "write" (concat $read (list "patch" "create" "delete")) }}
{{- $protected := list "tenon.dev" "apiextensions.k8s.io" "rbac.authorization.k8s.io" "admissionregistration.k8s.io" "apiregistration.k8s.io" "certificates.k8s.io" }}
{{- $needs := dict }}
{{- range .spec.reconciles }}
  {{- $group := include "tenon.group" .apiVersion }}
  {{- $key := printf "%s %s" $group (include "tenon.plural" (dict "plurals" $.plurals "group" $group "kind" .kind)) }}
  {{- $_ := set $needs $key (ternary $verbs.read $verbs.patch (has $group $protected)) }}
  {{- if not (has $group $protected) }}{{ $_ := set $needs (printf "%s/finalizers" $key) (list "update") }}{{ end }}
  {{- if .status }}{{ $_ := set $needs (printf "%s/status" $key) (list "patch") }}{{ end }}
{{- end }}
{{- range .spec.grants }}
  {{- $group := .apiGroup | default "" }}
  {{- if and (has $group $protected) (ne .access "read") }}
    {{- fail (printf "no plugin may %s %s.%s: use access: read" .access .kind $group) }}
  {{- end }}
  {{- $key := printf "%s %s" $group (include "tenon.plural" (dict "plurals" $.plurals "group" $group "kind" .kind)) }}
  {{- $_ := set $needs $key (concat (get $needs $key | default list) (get $verbs .access)) }}
{{- end }}
{{- range $key, $needed := $needs }}
{{- $parts := splitList " " $key }}
  - apiGroups: [{{ first $parts | quote }}]
    resources: [{{ last $parts | quote }}]
    verbs: [{{ uniq $needed | sortAlpha | join ", " }}]
{{- end }}
{{- end }}
