//! Which Plugin may write the status of an object that several reconcile: the oldest, whatever its shard.

use std::sync::Arc;

use tenon_core::json::text;
use tenon_core::k8s::target::group_of;
use tenon_core::spec::{Reconciles, skew};
use tenon_core::{Object, Plugin};

/// One Plugin's claim to write the status of some objects.
#[derive(Clone, PartialEq)]
pub struct Claim {
    created: String,
    plugin: String,
    rule: Reconciles,
}

fn created(plugin: &Object) -> String {
    text(&plugin.field("metadata")["creationTimestamp"]).to_owned()
}

/// The claims of all these Plugins.
pub fn of_all(plugins: &[Arc<Object>]) -> Vec<Claim> {
    let mut claims = Vec::new();
    for object in plugins.iter().filter(|object| !object.deleting) {
        // The spec may hold a candidate that never runs, so it counts only until a host has first judged the Plugin.
        let status = skew::read_status(&object.field("status"));
        let rules = match status.conditions.is_empty() {
            true => skew::read_plugin(&object.value()).map(|read| read.plugin.spec.reconciles).unwrap_or_default(),
            false => status.claims,
        };
        let claim = |rule| Claim { created: created(object), plugin: object.name.to_string(), rule };
        claims.extend(rules.into_iter().filter(|rule| rule.status).map(claim));
    }
    claims
}

/// The older Plugins that write the status of a kind which this one reconciles, each with its entry in `reconciles`.
pub fn older_than(object: &Object, plugin: &Plugin, claims: &[Claim]) -> Vec<(String, Reconciles)> {
    let created = created(object);
    let is_older =
        |claim: &&Claim| claim.plugin != plugin.name && (&claim.created, &claim.plugin) < (&created, &plugin.name);
    let is_same_kind = |one: &Reconciles, other: &Reconciles| {
        one.kind == other.kind && group_of(&one.api_version) == group_of(&other.api_version)
    };
    let is_shared = |claim: &&Claim| plugin.spec.reconciles.iter().any(|ours| is_same_kind(ours, &claim.rule));
    claims.iter().filter(is_older).filter(is_shared).map(|claim| (claim.plugin.clone(), claim.rule.clone())).collect()
}
