{{- /*
An upgrade that drops a Plugin, or one of its kinds or namespaces, also drops the rule that the host needs to take the
finalizers off there. These roles keep the rule until the next upgrade. They hold only what the host may do already,
since the host itself writes the annotations.
*/}}
{{- if and .Release.IsUpgrade (lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" "plugins.tenon.dev") }}
{{- $plugins := include "tenon.plugins" . | fromJson }}
{{- $plurals := include "tenon.plurals" . | fromJson }}
{{- $allowed := (lookup "rbac.authorization.k8s.io/v1" "ClusterRole" "" "tenon").rules }}
{{- $rules := dict }}
{{- range (lookup "tenon.dev/v1" "Plugin" "" "").items }}
  {{- $marks := .metadata.annotations | default dict }}
  {{- if eq (get $marks "meta.helm.sh/release-name") $.Release.Name }}
    {{- $held := get $marks "tenon.dev/held-kinds" | splitList "," | compact }}
    {{- $name := .metadata.name }}
    {{- $shard := dig "metadata" "labels" "tenon.dev/shard" "" . }}
    {{- if and .metadata.deletionTimestamp (hasKey $plugins $name) }}
      {{- fail (printf "the Plugin %s is still being deleted: see its status, or run tenon release %s" $name $name) }}
    {{- else if and $held $shard (not (hasKey $plugins $name)) (not (hasKey $.Values.shards $shard)) }}
      {{- fail (printf "no host would be left to release the objects of %s: drop it first, and shards.%s in a later upgrade" $name $shard) }}
    {{- end }}
    {{- $plugin := get $plugins $name | default dict }}
    {{- $places := dict }}
    {{- if $plugin }}
      {{- range include "tenon.uses" (set $plugin "root" $) | fromJsonArray }}
        {{- if eq .access "reconcile" }}{{ $_ := set $places (printf "%s.%s" .kind .group) .places }}{{ end }}
      {{- end }}
    {{- end }}
    {{- $namespaces := get $marks "tenon.dev/held-namespaces" | default "{}" | fromJson }}
    {{- range $entry := $held }}
      {{- $parts := splitn "." 2 $entry }}
      {{- $group := $parts._1 | default "" }}
      {{- $plural := include "tenon.plural" (dict "plurals" $plurals "group" $group "kind" $parts._0) }}
      {{- $kept := get $places $entry | default list }}
      {{- range $place := get $namespaces $entry | default (list "") }}
        {{- if not (or (has "" $kept) (has $place $kept) (and $place (not (lookup "v1" "Namespace" "" $place)))) }}
          {{- $here := $allowed | default list }}
          {{- range and $place (list (printf "tenon-plugin-%s" $name) "tenon-releasing") | default list }}
            {{- $here = concat $here ((lookup "rbac.authorization.k8s.io/v1" "Role" $place .).rules | default list) }}
          {{- end }}
          {{- range $here }}
            {{- if and (has $group .apiGroups) (has $plural .resources) (not .resourceNames) (has "get" .verbs) (has "list" .verbs) (has "patch" .verbs) }}
              {{- $rule := dict "apiGroups" (list $group) "resources" (list $plural) "verbs" (list "get" "list" "patch") }}
              {{- $_ := set $rules $place (append (get $rules $place | default list) $rule | uniq) }}
            {{- end }}
          {{- end }}
        {{- end }}
      {{- end }}
    {{- end }}
  {{- end }}
{{- end }}
{{- range $namespace, $needed := omit $rules "" }}
{{ include "tenon.boundRole" (dict "root" $ "name" "tenon-releasing" "namespace" $namespace "rules" $needed) }}
{{- if $.Values.releaseOnUninstall }}
{{ include "tenon.roleBinding" (dict "root" $ "name" "tenon-releasing-on-uninstall" "namespace" $namespace "role" "tenon-releasing" "account" "tenon-release") }}
{{- end }}
{{- end }}
{{- with get $rules "" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tenon-releasing
  labels:
    {{- include "tenon.labels" $ | nindent 4 }}
    tenon.dev/aggregate-to-host: "true"
rules: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}
