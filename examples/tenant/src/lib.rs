//! Gives a team its namespaces, and the rights to work in them.

use std::collections::BTreeMap;

use serde::Deserialize;
use tenon_sdk::prelude::*;

const RBAC: &str = "rbac.authorization.k8s.io/v1";
/// The label by which a NetworkPolicy knows the Namespaces of one Tenant.
const TENANT_LABEL: &str = "examples.tenon.dev/tenant";

#[derive(Deserialize)]
struct Spec {
    group: String,
    role: String,
    #[serde(default)]
    namespaces: Vec<String>,
    #[serde(default)]
    quota: BTreeMap<String, Value>,
}

struct Tenant;

impl Plugin for Tenant {
    type Object = Object<Spec>;
    type Config = NoConfig;

    fn reconcile(tenant: Object<Spec>, _: NoConfig) -> Result<Outcome> {
        let namespaces: Vec<_> =
            tenant.spec.namespaces.iter().map(|entry| format!("tenant-{}-{entry}", tenant.name())).collect();
        for name in &namespaces {
            let metadata = json!({"name": name, "labels": {TENANT_LABEL: tenant.name()}});
            plan::apply(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}))?;
        }
        // If one of those names is someone else's Namespace, the team must get no rights in it.
        plan::barrier();
        for namespace in &namespaces {
            for mut object in contents(&tenant) {
                object["metadata"]["namespace"] = namespace.as_str().into();
                plan::apply(&object)?;
            }
        }
        Ok(Outcome::ready())
    }
}

/// What each namespace gets. The host checks the Role and the bindings against the Plugin's `delegates`.
fn contents(tenant: &Object<Spec>) -> [Value; 6] {
    let Spec { group, role, quota, .. } = &tenant.spec;
    let own_namespaces = json!({"namespaceSelector": {"matchLabels": {TENANT_LABEL: tenant.name()}}});
    [
        json!({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "tenant"}, "spec": {"hard": quota}}),
        json!({
            "apiVersion": "networking.k8s.io/v1",
            "kind": "NetworkPolicy",
            "metadata": {"name": "tenant"},
            "spec": {"podSelector": {}, "policyTypes": ["Ingress"], "ingress": [{"from": [own_namespaces]}]},
        }),
        json!({
            "apiVersion": RBAC,
            "kind": "RoleBinding",
            "metadata": {"name": "team"},
            "roleRef": {"kind": "ClusterRole", "name": role},
            "subjects": [{"kind": "Group", "name": group}],
        }),
        json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "deployer"}}),
        json!({
            "apiVersion": RBAC,
            "kind": "Role",
            "metadata": {"name": "deployer"},
            "rules": [{"apiGroups": ["apps"], "resources": ["deployments"], "verbs": ["get", "list", "patch"]}],
        }),
        json!({
            "apiVersion": RBAC,
            "kind": "RoleBinding",
            "metadata": {"name": "deployer"},
            "roleRef": {"kind": "Role", "name": "deployer"},
            "subjects": [{"kind": "ServiceAccount", "name": "deployer"}],
        }),
    ]
}

tenon_sdk::export!(Tenant);
