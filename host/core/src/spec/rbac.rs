//! The permissions that the host needs to act for one plugin.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::Plugin;
use crate::k8s::target::{group_of, is_dns_label};
use crate::message::quote;
use crate::spec::protected::{RBAC, is_protected};
use crate::spec::{Access, Endpoint, Scope, Spec};

/// The host's own ClusterRole aggregates every one with this label.
const AGGREGATE_LABEL: &str = "tenon.dev/aggregate-to-host";
const API_VERSION: &str = "rbac.authorization.k8s.io/v1";

/// The service account that the host runs as.
#[derive(Clone, Copy)]
pub struct Account<'a> {
    /// The host's namespace.
    pub namespace: &'a str,
    /// The account's name.
    pub name: &'a str,
}

/// The rules of one Role or ClusterRole.
#[derive(Default)]
struct Rules {
    /// The verbs for each API group, resource and list of names.
    needs: BTreeMap<(String, String, Vec<String>), BTreeSet<&'static str>>,
    /// What the host must hold itself before Kubernetes lets it hand that out.
    delegated: Vec<Value>,
}

impl Rules {
    fn need(&mut self, group: &str, resource: &str, names: &[String], verbs: &[&'static str]) {
        self.needs.entry((group.into(), resource.into(), names.into())).or_default().extend(verbs);
    }

    fn need_parents(&mut self, group: &str, plural: &str, has_status: bool) {
        // The host needs `patch` even if the spec asks for no finalizer, since it may have to remove an earlier one.
        self.need(group, plural, &[], verbs(if is_protected(group) { Access::Read } else { Access::Patch }));
        // Where admission enforces owner references, setting `blockOwnerDeletion` on a child needs this right.
        if !is_protected(group) {
            self.need(group, &format!("{plural}/finalizers"), &[], &["update"]);
        }
        if has_status {
            self.need(group, &format!("{plural}/status"), &[], &["patch"]);
        }
    }

    fn need_bind(&mut self, cluster_roles: &[String]) {
        if !cluster_roles.is_empty() {
            self.need(RBAC, "clusterroles", cluster_roles, &["bind"]);
        }
    }

    fn to_json(&self) -> Vec<Value> {
        let needed = self.needs.iter().map(|((group, resource, names), verbs)| {
            let mut rule = json!({"apiGroups": [group], "resources": [resource], "verbs": verbs});
            if !names.is_empty() {
                rule["resourceNames"] = json!(names);
            }
            rule
        });
        needed.chain(self.delegated.iter().cloned()).collect()
    }
}

/// Builds the ClusterRole that lets the host act for this plugin. `plural_of` takes a group and a kind, and returns the
/// resource's name.
pub fn cluster_role(plugin: &Plugin, plural_of: impl Fn(&str, &str) -> String) -> Value {
    let mut rules = Rules::default();
    for rule in &plugin.spec.reconciles {
        let group = group_of(&rule.api_version);
        rules.need_parents(group, &plural_of(group, &rule.kind), rule.status);
    }
    for grant in &plugin.spec.grants {
        rules.need(&grant.api_group, &plural_of(&grant.api_group, &grant.kind), &[], verbs(grant.access));
    }
    if let Some(delegates) = &plugin.spec.delegates {
        rules.need_bind(&delegates.cluster_roles);
        rules.need_bind(&delegates.cluster_wide_roles);
        rules.delegated = delegates.rules.iter().map(|rule| json!(rule)).collect();
    }
    aggregated(plugin, &rules)
}

/// Builds a Role and a RoleBinding for each namespace that the Plugin names, and a ClusterRole if it uses a
/// cluster-scoped kind. It fails if the Plugin does not name the namespaces of some kind.
pub fn namespaced_roles(
    plugin: &Plugin,
    account: Account,
    plural_of: impl Fn(&str, &str) -> String,
    is_namespaced: impl Fn(&str, &str) -> bool,
) -> Result<Vec<Value>, String> {
    let places = |field: String, group: &str, kind: &str, scope: Scope| match scope {
        _ if !is_namespaced(group, kind) => Ok(vec![None]),
        Scope::Named(ref names) if let Some(name) = names.iter().find(|name| !is_dns_label(name)) => {
            Err(format!("spec.{field}: {} is not a namespace: use up to 63 of a-z, 0-9 and '-'", quote(name)))
        }
        Scope::Named(names) => Ok(names.into_iter().filter(|name| name != account.namespace).map(Some).collect()),
        Scope::Everywhere => Err(format!(
            "spec.{field} needs {kind} in the whole cluster: give it `namespaces`, each by name and with no *"
        )),
    };
    let spec @ Spec { reconciles, grants, delegates, .. } = &plugin.spec;
    let mut roles: BTreeMap<Option<String>, Rules> = BTreeMap::new();
    for (index, rule) in reconciles.iter().enumerate() {
        let group = group_of(&rule.api_version);
        for place in places(format!("reconciles[{index}]"), group, &rule.kind, rule.scope())? {
            roles.entry(place).or_default().need_parents(group, &plural_of(group, &rule.kind), rule.status);
        }
    }
    for (index, grant) in grants.iter().enumerate() {
        let (group, plural) = (&grant.api_group, plural_of(&grant.api_group, &grant.kind));
        for place in places(format!("grants[{index}]"), group, &grant.kind, spec.scope_of_grant(grant))? {
            let rules = roles.entry(place).or_default();
            for verb in verbs(grant.access) {
                // RBAC cannot bound a create by name, and the host lists and watches a kind whole.
                let names = grant.names.as_deref().filter(|_| matches!(*verb, "patch" | "delete"));
                rules.need(group, &plural, names.unwrap_or_default(), &[verb]);
            }
            match delegates.as_ref().filter(|_| group == RBAC && grant.access == Access::Write) {
                Some(delegates) if grant.kind == "ClusterRoleBinding" => rules.need_bind(&delegates.cluster_wide_roles),
                Some(delegates) => {
                    rules.need_bind(&delegates.cluster_roles);
                    rules.delegated = delegates.rules.iter().map(|rule| json!(rule)).collect();
                }
                None => {}
            }
        }
    }
    if roles.is_empty() {
        return Err(format!(
            "it names no namespace but {}, which is the host's and closed to plugins",
            account.namespace
        ));
    }
    let manifests = roles.iter().flat_map(|(place, rules)| match place {
        Some(namespace) => bound_role(&role_name(&plugin.name), namespace, rules.to_json(), account).into(),
        None => vec![aggregated(plugin, rules)],
    });
    Ok(manifests.collect())
}

/// Builds the Role and the RoleBinding that let the host's service account read the Secrets of the plugin's endpoints, if
/// they have any. A ClusterRole would open the Secrets of those names in every namespace.
pub fn endpoint_roles(plugin: &Plugin, account: Account) -> Vec<Value> {
    let secrets: BTreeSet<_> = plugin.spec.endpoints.iter().flat_map(Endpoint::secrets).collect();
    if secrets.is_empty() {
        return Vec::new();
    }
    let rule = json!({"apiGroups": [""], "resources": ["secrets"], "resourceNames": secrets, "verbs": ["get"]});
    bound_role(&endpoint_role_name(&plugin.name), account.namespace, vec![rule], account).into()
}

/// The name of the roles for the kinds of the Plugin with this name.
pub fn role_name(plugin: &str) -> String {
    format!("tenon-plugin-{plugin}")
}

/// The name of its Role and RoleBinding for the Secrets of endpoints.
pub fn endpoint_role_name(plugin: &str) -> String {
    format!("tenon-endpoints-{plugin}")
}

fn aggregated(plugin: &Plugin, rules: &Rules) -> Value {
    json!({
        "apiVersion": API_VERSION,
        "kind": "ClusterRole",
        "metadata": {"name": role_name(&plugin.name), "labels": {AGGREGATE_LABEL: "true"}},
        "rules": rules.to_json(),
    })
}

/// A Role, and the RoleBinding that gives it to the host.
fn bound_role(name: &str, namespace: &str, rules: Vec<Value>, account: Account) -> [Value; 2] {
    let metadata = json!({"name": name, "namespace": namespace});
    let binding = json!({
        "apiVersion": API_VERSION,
        "kind": "RoleBinding",
        "metadata": metadata,
        "roleRef": {"apiGroup": RBAC, "kind": "Role", "name": name},
        "subjects": [{"kind": "ServiceAccount", "namespace": account.namespace, "name": account.name}],
    });
    [json!({"apiVersion": API_VERSION, "kind": "Role", "metadata": metadata, "rules": rules}), binding]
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
    use crate::json::{items, text};

    fn plural(_: &str, kind: &str) -> String {
        format!("{}s", kind.to_lowercase())
    }

    /// Each rule of the namespaced roles as `namespace: resource names verbs`.
    fn namespaced(spec: Value) -> Result<Vec<String>, String> {
        let plugin = Plugin { name: "p".into(), spec: serde_json::from_value(spec).unwrap() };
        let account = Account { namespace: "host", name: "tenon" };
        let roles = namespaced_roles(&plugin, account, plural, |_, kind| !kind.starts_with("Cluster"))?;
        let lines = roles.iter().flat_map(|role| {
            items(&role["rules"]).iter().map(|rule| {
                let words = ["resources", "resourceNames", "verbs"].into_iter().flat_map(|list| items(&rule[list]));
                format!("{}: {}", text(&role["metadata"]["namespace"]), Vec::from_iter(words.map(text)).join(" "))
            })
        });
        Ok(lines.collect())
    }

    #[test]
    fn each_resource_gets_the_verbs_of_its_widest_grant() {
        let scene = Scene::granted(
            json!([{"kind": "Secret", "access": "read"}, {"kind": "Secret", "access": "write"}, {"kind": "Pod", "access": "read"}]),
        );
        let expected = json!([
            {"apiGroups": [""], "resources": ["pods"], "verbs": ["get", "list", "watch"]},
            {"apiGroups": [""], "resources": ["secrets"], "verbs": ["create", "delete", "get", "list", "patch", "watch"]},
            {"apiGroups": ["a.io"], "resources": ["widgets"], "verbs": ["get", "list", "patch", "watch"]},
            {"apiGroups": ["a.io"], "resources": ["widgets/finalizers"], "verbs": ["update"]},
        ]);
        assert_eq!(cluster_role(&scene.plugin, plural)["rules"], expected);
    }

    #[test]
    fn namespaced_roles_hold_each_right_only_where_it_is_used() {
        let spec = json!({
            "reconciles": [{"apiVersion": "a.io/v1", "kind": "Widget", "namespaces": ["a", "host"]}],
            "grants": [
                {"kind": "Secret", "access": "write", "names": ["login"]},
                {"apiGroup": RBAC, "kind": "RoleBinding", "access": "write", "namespaces": ["b"]},
                {"apiGroup": RBAC, "kind": "ClusterRoleBinding", "access": "write"},
            ],
            "delegates": {
                "rules": [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}],
                "clusterRoles": ["edit"],
                "clusterWideRoles": ["reader"],
            },
        });
        let expected = [
            ": clusterrolebindings create delete get list patch watch",
            ": clusterroles reader bind",
            "a: secrets create get list watch",
            "a: secrets login delete patch",
            "a: widgets get list patch watch",
            "a: widgets/finalizers update",
            "b: clusterroles edit bind",
            "b: rolebindings create delete get list patch watch",
            "b: pods get",
        ];
        assert_eq!(namespaced(spec).unwrap(), expected);
    }

    #[test]
    fn namespaced_roles_are_refused_rather_than_made_cluster_wide() {
        let reconciles = json!([{"apiVersion": "a.io/v1", "kind": "ClusterWidget"}]);
        let grants = [json!({"kind": "Pod", "access": "read", "namespaces": ["team-*"]})];
        let refusal = namespaced(json!({"reconciles": reconciles, "grants": grants})).unwrap_err();
        assert!(refusal.starts_with("spec.grants[0] needs Pod in the whole cluster"), "{refusal}");
        for (namespace, words) in [("a,b", "is not a namespace"), ("host", "closed to plugins")] {
            let rule = json!({"apiVersion": "v1", "kind": "Pod", "namespaces": [namespace]});
            assert!(namespaced(json!({"reconciles": [rule]})).unwrap_err().contains(words), "{namespace}");
        }
    }
}
