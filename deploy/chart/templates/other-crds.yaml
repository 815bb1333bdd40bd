{{- /*
Another project's CRD is rendered only where the cluster lacks the kind, or where this release made it and nobody has
rewritten it since. Once it is left out again, the annotations keep Helm and Argo CD from deleting it.
*/}}
{{- /* A render that knows no cluster lists no kinds, and cannot tell. */}}
{{- if and .Values.crds.others (.Capabilities.APIVersions.Has "v1/ConfigMap") }}
{{- $groups := list }}
{{- range include "tenon.plugins" . | fromJson }}
  {{- range .spec.reconciles }}{{ $groups = append $groups (include "tenon.group" .apiVersion) }}{{ end }}
{{- end }}
{{- $served := join " " .Capabilities.APIVersions }}
{{- $kept := dict "helm.sh/resource-policy" "keep" "argocd.argoproj.io/sync-options" "Prune=false,Delete=false" "argocd.argoproj.io/compare-options" "IgnoreExtraneous" }}
{{- range $path, $_ := .Files.Glob "bundled/crds/*.yaml" }}
  {{- $crd := $.Files.Get $path | fromYaml }}
  {{- /* Where there is no lookup, as under Argo CD, the list of served kinds still tells. */}}
  {{- $isFree := not (regexMatch (printf "(^| )%s/[^/ ]+/%s( |$)" (regexQuoteMeta $crd.spec.group) $crd.spec.names.kind) $served) }}
  {{- with lookup $crd.apiVersion $crd.kind "" $crd.metadata.name }}
    {{- $marks := .metadata.annotations | default dict }}
    {{- $isFree = and (eq (get $marks "meta.helm.sh/release-name") $.Release.Name) (eq (get $marks "meta.helm.sh/release-namespace") $.Release.Namespace) }}
    {{- /* The marks can survive another's apply, but this release's hold on both them and the schema does not. */}}
    {{- range .metadata.managedFields }}
      {{- $holdsMark := hasKey (dig "fieldsV1" "f:metadata" "f:annotations" dict .) "f:meta.helm.sh/release-name" }}
      {{- if and (hasKey (dig "fieldsV1" "f:spec" dict .) "f:versions") (not $holdsMark) }}{{ $isFree = false }}{{ end }}
    {{- end }}
  {{- end }}
  {{- if and $isFree (has $crd.spec.group $groups) }}
---
{{ mergeOverwrite $crd (dict "metadata" (dict "annotations" $kept)) | toYaml }}
  {{- end }}
{{- end }}
{{- end }}
