{{- /*
Helm installs crds/ before it reads the Plugins, but never upgrades it, and refuses to adopt it as a template. As hooks
the same CRDs are applied over the old ones: Helm 4 applies hooks server-side, and never deletes one that is a CRD.
Argo CD would delete them, but it renders every sync as an install.
*/}}
{{- if and .Values.crds.upgrade .Release.IsUpgrade (semverCompare ">=4.0.0-0" .Capabilities.HelmVersion.Version) }}
{{- range $path, $_ := .Files.Glob "crds/*.yaml" }}
{{- $hook := dict "metadata" (dict "annotations" (dict "helm.sh/hook" "pre-upgrade")) }}
---
{{ mergeOverwrite ($.Files.Get $path | fromYaml) $hook | toYaml }}
{{- end }}
{{- end }}
