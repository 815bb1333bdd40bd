{{- /*
A rollback replays an old manifest, which knows nothing of a Plugin or a kind that was added since. It takes away the
rules that the host needs to take its finalizers off those kinds. So each upgrade leaves a copy of these rules outside
the manifest, as a hook, where no rollback reaches it. The next upgrade replaces the copy. The Roles of a namespaced
plugin get no such copy, since nothing would remove it from a namespace that is later taken off the Plugin.

Helm does not uninstall hooks, so the role has an owner that goes with the release.
*/}}
{{- $owner := lookup "rbac.authorization.k8s.io/v1" "ClusterRole" "" "tenon-host" }}
{{- if and .Release.IsUpgrade $owner }}
{{- $rules := list }}
{{- range include "tenon.plugins" . | fromJson }}
  {{- $places := include "tenon.rules" (dict "root" $ "name" .name "namespaced" .namespaced "spec" (pick .spec "reconciles")) | fromJson }}
  {{- range get $places "" | default list }}
    {{- /* Subresources have no `list`, and protected kinds have no `patch`. Neither has a finalizer to remove. */}}
    {{- if and (has "list" .verbs) (has "patch" .verbs) }}
      {{- $rules = append $rules (set . "verbs" (list "get" "list" "patch")) }}
    {{- end }}
  {{- end }}
{{- end }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tenon-rollback
  labels:
    {{- include "tenon.labels" . | nindent 4 }}
    tenon.dev/aggregate-to-host: "true"
  annotations:
    # Not post-upgrade, since an upgrade that fails halfway is the one most likely to be rolled back.
    helm.sh/hook: pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation
  ownerReferences:
    - {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, name: tenon-host, uid: {{ quote $owner.metadata.uid }}}
rules: {{- uniq $rules | toYaml | nindent 2 }}
{{- end }}
