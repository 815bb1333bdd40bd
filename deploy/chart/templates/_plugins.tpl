{{/* Every enabled Plugin, as a JSON object from its name to its `name`, `spec`, `shard` and `namespaced`. */}}
{{- define "tenon.plugins" -}}
{{- $specs := dict }}
{{- range $path, $_ := .Files.Glob "bundled/plugins/*.yaml" }}
  {{- $plugin := $.Files.Get $path | fromYaml }}
  {{- $_ := set $specs $plugin.metadata.name $plugin.spec }}
{{- end }}
{{- range $name, $_ := .Values.plugins }}
  {{- if not (hasKey $specs $name) }}
    {{- fail (printf "plugins.%s is not bundled: use one of %s, or put it under extraPlugins" $name (keys $specs | sortAlpha | join ", ")) }}
  {{- end }}
{{- end }}
{{- range $name, $_ := .Values.extraPlugins }}
  {{- if hasKey $specs $name }}
    {{- fail (printf "extraPlugins.%s has a bundled plugin's name: rename it, or use plugins.%s.spec" $name $name) }}
  {{- end }}
  {{- $_ := set $specs $name dict }}
{{- end }}
{{- $plugins := dict }}
{{- range $name, $spec := $specs }}
  {{- $values := get $.Values.plugins $name | default (get $.Values.extraPlugins $name) | default dict }}
  {{- if dig "enabled" true $values }}
    {{- range $field, $value := $values.spec }}{{ $_ := set $spec $field $value }}{{ end }}
    {{- with $values.config }}{{ $_ := set $spec "config" . }}{{ end }}
    {{- with $values.extraGrants }}{{ $_ := set $spec "grants" (concat ($spec.grants | default list) .) }}{{ end }}
    {{- if and $values.shard (not (hasKey $.Values.shards $values.shard)) }}
      {{- fail (printf "no host would serve the plugin %s: add shards.%s" $name $values.shard) }}
    {{- end }}
    {{- $_ := set $plugins $name (dict "name" $name "spec" $spec "shard" $values.shard "namespaced" $values.namespaced) }}
  {{- end }}
{{- end }}
{{- toJson $plugins }}
{{- end }}

{{/* The group of an apiVersion. */}}
{{- define "tenon.group" -}}
{{- if contains "/" . }}{{ splitList "/" . | first }}{{ end }}
{{- end }}
