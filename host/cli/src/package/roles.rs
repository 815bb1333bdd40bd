//! The roles that `tenon add` gives the host for one Plugin.

use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::Value;
use tenon_core::package::rights::KnownKinds;
use tenon_core::spec::rbac::{self, Account};
use tenon_core::{Kind, Plugin, Target, json};
use tenon_operator::Api;
use tenon_operator::kube::resources;
use tenon_testkit::kinds::plural_of;

const AGGREGATED_WITHIN: Duration = Duration::from_secs(10);

fn target(kind: &str, namespace: &str, name: &str) -> Target {
    let plural = format!("{}s", kind.to_lowercase());
    resources::built_in("rbac.authorization.k8s.io/v1", kind, &plural, !namespace.is_empty()).target(namespace, name)
}

/// The ClusterRole of the Plugin with this name, and then the Role and the binding that its endpoints may need.
pub fn targets(plugin: &str, host_namespace: &str) -> [Target; 3] {
    let for_endpoints = |kind| target(kind, host_namespace, &rbac::endpoint_role_name(plugin));
    [target("ClusterRole", "", &rbac::role_name(plugin)), for_endpoints("Role"), for_endpoints("RoleBinding")]
}

/// Each role with its manifest, in the order of [`targets`]. The plural of a kind that is not known is guessed.
pub fn needed(plugin: &Plugin, kinds: &KnownKinds, account: Account) -> Vec<(Target, Value)> {
    let plural = |group: &str, kind: &str| {
        kinds.get(&Kind::any_version(group, kind)).map_or_else(|| plural_of(kind), |known| known.plural.clone())
    };
    let manifests = [rbac::cluster_role(plugin, plural)].into_iter().chain(rbac::endpoint_roles(plugin, account));
    targets(&plugin.name, account.namespace).into_iter().zip(manifests).collect()
}

/// Adds the rules that the live role has now. The active revision needs those until it has let go of its objects.
pub async fn with_present_rules(api: &Api, target: &Target, role: &Value) -> Result<Value> {
    let live = api.get(target).await.with_context(|| format!("cannot read {target}"))?;
    let (present, mut role) = (live.map(|live| live.field("rules")).unwrap_or_default(), role.clone());
    if let Some(rules) = role.get_mut("rules").and_then(Value::as_array_mut) {
        let missing: Vec<_> = json::items(&present).iter().filter(|rule| !rules.contains(rule)).cloned().collect();
        rules.extend(missing);
    }
    Ok(role)
}

/// Waits a little for Kubernetes to add the role's rules to the host's own, so that a first trial is not denied.
pub async fn until_aggregated(api: &Api, role: &Value) {
    let aggregating = async {
        while let Ok(Some(hosts)) = api.get(&target("ClusterRole", "", "tenon")).await {
            let rules = hosts.field("rules");
            let has_all = json::items(&role["rules"]).iter().all(|rule| json::items(&rules).contains(rule));
            if has_all || hosts.field("aggregationRule").is_null() {
                return;
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    };
    let _ = tokio::time::timeout(AGGREGATED_WITHIN, aggregating).await;
}
