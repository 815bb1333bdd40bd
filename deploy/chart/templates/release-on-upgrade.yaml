{{- /*
An upgrade that drops a Plugin, or one of its kinds, also drops the rule that the host needs to take the finalizers off
that kind. This role keeps the rule until the next upgrade. It holds only what the host may do already, since the host
itself writes the annotation.
*/}}
{{- if and .Release.IsUpgrade (lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" "plugins.tenon.dev") }}
{{- $plugins := include "tenon.plugins" . | fromJson }}
{{- $plurals := include "tenon.plurals" . | fromJson }}
{{- $allowed := (lookup "rbac.authorization.k8s.io/v1" "ClusterRole" "" "tenon").rules }}
{{- $rules := list }}
{{- range (lookup "tenon.dev/v1" "Plugin" "" "").items }}
  {{- $marks := .metadata.annotations | default dict }}
  {{- if eq (get $marks "meta.helm.sh/release-name") $.Release.Name }}
    {{- $dropped := get $marks "tenon.dev/held-kinds" | splitList "," | compact }}
    {{- $name := .metadata.name }}
    {{- $shard := dig "metadata" "labels" "tenon.dev/shard" "" . }}
    {{- if and .metadata.deletionTimestamp (hasKey $plugins $name) }}
      {{- fail (printf "the Plugin %s is still being deleted: see its status, or run tenon release %s" $name $name) }}
    {{- else if and $dropped $shard (not (hasKey $plugins $name)) (not (hasKey $.Values.shards $shard)) }}
      {{- fail (printf "no host would be left to release the objects of %s: drop it first, and shards.%s in a later upgrade" $name $shard) }}
    {{- end }}
    {{- range dig .metadata.name "spec" "reconciles" list $plugins }}
      {{- $dropped = without $dropped (printf "%s.%s" .kind (include "tenon.group" .apiVersion)) }}
    {{- end }}
    {{- range $dropped }}
      {{- $held := splitn "." 2 . }}
      {{- $group := $held._1 | default "" }}
      {{- $plural := include "tenon.plural" (dict "plurals" $plurals "group" $group "kind" $held._0) }}
      {{- range $allowed }}
        {{- if and (has $group .apiGroups) (has $plural .resources) (not .resourceNames) (has "get" .verbs) (has "list" .verbs) (has "patch" .verbs) }}
          {{- $rules = append $rules (dict "apiGroups" (list $group) "resources" (list $plural) "verbs" (list "get" "list" "patch")) }}
        {{- end }}
      {{- end }}
    {{- end }}
  {{- end }}
{{- end }}
{{- with $rules }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tenon-releasing
  labels:
    {{- include "tenon.labels" $ | nindent 4 }}
    tenon.dev/aggregate-to-host: "true"
rules: {{- uniq . | toYaml | nindent 2 }}
{{- end }}
{{- end }}
