//! The permissions that the host needs to act for one plugin.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::Plugin;
use crate::k8s::target::group_of;
use crate::spec::protected::is_protected;
use crate::spec::{Access, Endpoint};

/// The host's own ClusterRole aggregates every one with this label.
const AGGREGATE_LABEL: &str = "tenon.dev/aggregate-to-host";

/// Builds the ClusterRole that lets the host act for this plugin. `plural_of` takes a group and a kind, and returns the
/// resource's name.
pub fn cluster_role(plugin: &Plugin, plural_of: impl Fn(&str, &str) -> String) -> Value {
    let mut needs: BTreeMap<(String, String), BTreeSet<&str>> = BTreeMap::new();
    let mut need = |group: &str, resource: String, verbs: &[&'static str]| {
        needs.entry((group.into(), resource)).or_default().extend(verbs)
    };
    for rule in &plugin.spec.reconciles {
        let group = group_of(&rule.api_version);
        // The host needs `patch` even if the spec asks for no finalizer, since it may have to remove an earlier one.
        need(
            group,
            plural_of(group, &rule.kind),
            verbs(if is_protected(group) { Access::Read } else { Access::Patch }),
        );
        // Where admission enforces owner references, setting `blockOwnerDeletion` on a child needs this right.
        if !is_protected(group) {
            need(group, format!("{}/finalizers", plural_of(group, &rule.kind)), &["update"]);
        }
        if rule.status {
            need(group, format!("{}/status", plural_of(group, &rule.kind)), &["patch"]);
        }
    }
    for grant in &plugin.spec.grants {
        need(&grant.api_group, plural_of(&grant.api_group, &grant.kind), verbs(grant.access));
    }
    let rules: Vec<_> = needs
        .iter()
        .map(|((group, resource), verbs)| json!({"apiGroups": [group], "resources": [resource], "verbs": verbs}))
        .collect();
    json!({
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": "ClusterRole",
        "metadata": {"name": format!("tenon-plugin-{}", plugin.name), "labels": {AGGREGATE_LABEL: "true"}},
        "rules": rules,
    })
}

/// Builds the Role and the RoleBinding that let the host's service account read the Secrets of the plugin's endpoints, if
/// they have any. A ClusterRole would open the Secrets of those names in every namespace.
pub fn endpoint_roles(plugin: &Plugin, host_namespace: &str, account: &str) -> Vec<Value> {
    let secrets: BTreeSet<_> = plugin.spec.endpoints.iter().flat_map(Endpoint::secrets).collect();
    if secrets.is_empty() {
        return Vec::new();
    }
    let (api_version, name) = ("rbac.authorization.k8s.io/v1", format!("tenon-endpoints-{}", plugin.name));
    let metadata = json!({"name": name, "namespace": host_namespace});
    let rule = json!({"apiGroups": [""], "resources": ["secrets"], "resourceNames": secrets, "verbs": ["get"]});
    let binding = json!({
        "apiVersion": api_version,
        "kind": "RoleBinding",
        "metadata": metadata,
        "roleRef": {"apiGroup": group_of(api_version), "kind": "Role", "name": name},
        "subjects": [{"kind": "ServiceAccount", "namespace": host_namespace, "name": account}],
    });
    vec![json!({"apiVersion": api_version, "kind": "Role", "metadata": metadata, "rules": [rule]}), binding]
}

fn verbs(access: Access) -> &'static [&'static str] {
    match access {
        Access::Read => &["get", "list", "watch"],
        Access::Patch => &["get", "list", "watch", "patch"],
        Access::Write => &["get", "list", "watch", "patch", "create", "delete"],
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::Scene;

    #[test]
    fn each_resource_gets_the_verbs_of_its_widest_grant() {
        let scene = Scene::granted(
            json!([{"kind": "Secret", "access": "read"}, {"kind": "Secret", "access": "write"}, {"kind": "Pod", "access": "read"}]),
        );
        let role = cluster_role(&scene.plugin, |_, kind| format!("{}s", kind.to_lowercase()));
        let expected = json!([
            {"apiGroups": [""], "resources": ["pods"], "verbs": ["get", "list", "watch"]},
            {"apiGroups": [""], "resources": ["secrets"], "verbs": ["create", "delete", "get", "list", "patch", "watch"]},
            {"apiGroups": ["a.io"], "resources": ["widgets"], "verbs": ["get", "list", "patch", "watch"]},
            {"apiGroups": ["a.io"], "resources": ["widgets/finalizers"], "verbs": ["update"]},
        ]);
        assert_eq!(role["rules"], expected);
    }
}
