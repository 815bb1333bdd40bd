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

{{/* A JSON list of each `Kind.group` that is known to be cluster-scoped. Any other is taken to be namespaced. */}}
{{- define "tenon.clusterScoped" -}}
{{- $kinds := list "Namespace." "Node." "PersistentVolume." "MutatingWebhookConfiguration.admissionregistration.k8s.io" "ValidatingWebhookConfiguration.admissionregistration.k8s.io" "CustomResourceDefinition.apiextensions.k8s.io" "IngressClass.networking.k8s.io" "RuntimeClass.node.k8s.io" "ClusterRole.rbac.authorization.k8s.io" "ClusterRoleBinding.rbac.authorization.k8s.io" "PriorityClass.scheduling.k8s.io" "CSIDriver.storage.k8s.io" "StorageClass.storage.k8s.io" }}
{{- range $path, $_ := .Files.Glob "{crds,bundled/crds}/*.yaml" }}
  {{- $spec := ($.Files.Get $path | fromYaml).spec }}
  {{- if eq $spec.scope "Cluster" }}{{ $kinds = append $kinds (printf "%s.%s" $spec.names.kind $spec.group) }}{{ end }}
{{- end }}
{{- concat $kinds (.Values.clusterScoped | default list) | toJson }}
{{- end }}

{{/*
Takes `globs`, which is a `namespaces` list, and the `default` for one that includes nothing. Gives a JSON list of the
namespaces by name, which has a `*` if the whole cluster is needed.
*/}}
{{- define "tenon.scope" -}}
{{- $included := list }}
{{- $excluded := list }}
{{- range .globs }}
  {{- if hasPrefix "!" . }}
    {{- $excluded = append $excluded (trimPrefix "!" . | replace "*" ".*") }}
  {{- else }}
    {{- $included = append $included . }}
  {{- end }}
{{- end }}
{{- $scope := list }}
{{- range $included | default .default }}
  {{- if hasSuffix "*" . }}
    {{- $scope = append $scope "*" }}
  {{- else if not (regexMatch (join "|" $excluded | printf "^(%s)$") .) }}
    {{- $scope = append $scope . }}
  {{- end }}
{{- end }}
{{- toJson $scope }}
{{- end }}

{{/*
Takes `root`, and a Plugin's `name`, `spec` and `namespaced`. Gives a JSON list with one item for each entry of
`reconciles` and `grants`: its kind, its `access`, and its `places`. The place "" is the whole cluster.
*/}}
{{- define "tenon.uses" -}}
{{- $uses := list }}
{{- $reconciled := list }}
{{- range $index, $rule := .spec.reconciles }}
  {{- $scope := include "tenon.scope" (dict "globs" .namespaces "default" (list "*")) | fromJsonArray }}
  {{- $reconciled = concat $reconciled $scope }}
  {{- $uses = append $uses (dict "field" (printf "reconciles[%d]" $index) "group" (include "tenon.group" .apiVersion) "kind" .kind "access" "reconcile" "status" .status "places" $scope) }}
{{- end }}
{{- range $index, $grant := .spec.grants }}
  {{- $scope := include "tenon.scope" (dict "globs" .namespaces "default" $reconciled) | fromJsonArray }}
  {{- $uses = append $uses (dict "field" (printf "grants[%d]" $index) "group" (.apiGroup | default "") "kind" .kind "access" .access "names" .names "places" $scope) }}
{{- end }}
{{- $plurals := include "tenon.plurals" .root | fromJson }}
{{- $clusterScoped := include "tenon.clusterScoped" .root | fromJsonArray }}
{{- range $uses }}
  {{- $_ := set . "plural" (include "tenon.plural" (dict "plurals" $plurals "group" .group "kind" .kind)) }}
  {{- if or (not $.namespaced) (has (printf "%s.%s" .kind .group) $clusterScoped) }}
    {{- $_ := set . "places" (list "") }}
  {{- else if has "*" .places }}
    {{- fail (printf "%s is namespaced, but its spec.%s needs %s in the whole cluster: give it namespaces, each by name and with no *. If the kind is cluster-scoped, add %s.%s to clusterScoped" $.name .field .kind .kind .group) }}
  {{- else }}
    {{- $_ := set . "places" (without (uniq .places) $.root.Release.Namespace) }}
  {{- end }}
{{- end }}
{{- toJson $uses }}
{{- end }}

{{/* Takes the same. Gives a JSON object from each place to the rules that the host needs there. */}}
{{- define "tenon.rules" -}}
{{- $read := list "get" "list" "watch" }}
{{- $verbs := dict "read" $read "patch" (append $read "patch") "write" (concat $read (list "patch" "create" "delete")) }}
{{- $rbac := "rbac.authorization.k8s.io" }}
{{- $protected := list "tenon.dev" "apiextensions.k8s.io" $rbac "admissionregistration.k8s.io" "apiregistration.k8s.io" "certificates.k8s.io" }}
{{- $delegates := .spec.delegates | default dict }}
{{- /* Each need is a list of places, a group, a resource, a list of names and a list of verbs. */}}
{{- $needs := list }}
{{- $delegating := ternary list (list "") (not (not .namespaced)) }}
{{- $bindsClusterWide := not .namespaced }}
{{- range $use := include "tenon.uses" . | fromJsonArray }}
  {{- $isProtected := has .group $protected }}
  {{- if eq .access "reconcile" }}
    {{- $needs = append $needs (list .places .group .plural list (ternary $read $verbs.patch $isProtected)) }}
    {{- if not $isProtected }}{{ $needs = append $needs (list .places .group (printf "%s/finalizers" .plural) list (list "update")) }}{{ end }}
    {{- if .status }}{{ $needs = append $needs (list .places .group (printf "%s/status" .plural) list (list "patch")) }}{{ end }}
  {{- else }}
    {{- if and $isProtected (ne .access "read") }}
      {{- if not (and (eq .group $rbac) (has .kind (list "Role" "RoleBinding" "ClusterRoleBinding"))) }}
        {{- fail (printf "no plugin may %s %s.%s: use access: read" .access .kind .group) }}
      {{- else if not (and (eq .access "write") (kindIs "map" $.spec.delegates)) }}
        {{- fail (printf "no plugin may %s a %s: use access: read, or access: write with spec.delegates" .access .kind) }}
      {{- else if eq .kind "ClusterRoleBinding" }}
        {{- $bindsClusterWide = true }}
      {{- else }}
        {{- $delegating = concat $delegating .places | uniq }}
      {{- end }}
    {{- end }}
    {{- range get $verbs .access }}
      {{- $names := and $.namespaced (has . (list "patch" "delete")) $use.names | default list }}
      {{- $needs = append $needs (list $use.places $use.group $use.plural $names (list .)) }}
    {{- end }}
  {{- end }}
{{- end }}
{{- with $delegates.clusterRoles }}{{ $needs = append $needs (list $delegating $rbac "clusterroles" . (list "bind")) }}{{ end }}
{{- with and $bindsClusterWide $delegates.clusterWideRoles }}{{ $needs = append $needs (list (list "") $rbac "clusterroles" . (list "bind")) }}{{ end }}

{{- $merged := dict }}
{{- range $need := $needs }}
  {{- range first $need }}
    {{- $rule := dict "apiGroups" (list (index $need 1)) "resources" (list (index $need 2)) }}
    {{- with index $need 3 }}{{ $_ := set $rule "resourceNames" . }}{{ end }}
    {{- $key := concat $rule.apiGroups $rule.resources (index $need 3) | join " " }}
    {{- $_ := set $rule "verbs" (concat (dig . $key "verbs" list $merged) (last $need) | uniq | sortAlpha) }}
    {{- $_ := set $merged . (set (get $merged . | default dict) $key $rule) }}
  {{- end }}
{{- end }}
{{- $rules := dict }}
{{- range $place, $byKey := $merged }}
  {{- $list := list }}
  {{- range $byKey }}{{ $list = append $list . }}{{ end }}
  {{- if has $place $delegating }}{{ $list = concat $list ($delegates.rules | default list) }}{{ end }}
  {{- $_ := set $rules $place $list }}
{{- end }}
{{- toJson $rules }}
{{- end }}

{{/* Takes a list of rules. */}}
{{- define "tenon.rulesAsYaml" -}}
{{- range . }}
  - apiGroups: {{ toJson .apiGroups }}
    resources: {{ toJson .resources }}
    {{- with .resourceNames }}
    resourceNames: {{ toJson . }}
    {{- end }}
    verbs: {{ toJson .verbs }}
{{- end }}
{{- end }}

{{/* Takes `root`, and the `name` and `namespace` of a binding, its `role` and its service `account`. */}}
{{- define "tenon.roleBinding" -}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ .name }}
  namespace: {{ quote .namespace }}
  labels: {{- include "tenon.labels" .root | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ .role }}}
subjects:
  - {kind: ServiceAccount, name: {{ .account }}, namespace: {{ quote .root.Release.Namespace }}}
{{- end }}

{{/* Takes `root`, and the `name`, `namespace` and `rules` of a Role. Gives it with a binding to the host. */}}
{{- define "tenon.boundRole" -}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ .name }}
  namespace: {{ quote .namespace }}
  labels: {{- include "tenon.labels" .root | nindent 4 }}
rules: {{- include "tenon.rulesAsYaml" .rules }}
{{ include "tenon.roleBinding" (dict "root" .root "name" .name "namespace" .namespace "role" .name "account" "tenon") }}
{{- end }}
