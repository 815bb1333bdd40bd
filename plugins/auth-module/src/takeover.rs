//! What the pods of Formance's operator have that no manifest states, and what a takeover loses.

use tenon_sdk::prelude::*;
use tenon_sdk::workload::Rollout;

use crate::clients::VARIABLE_PREFIX;
use crate::environment::Environment;
use crate::naming::{SERVER, SPEC_HASH};
use crate::warnings;

/// The variables of the live server's container.
pub fn variables(live: Option<&Rollout>) -> impl Iterator<Item = &Value> {
    let containers = live.and_then(|live| live.template()["spec"]["containers"].as_array()).into_iter().flatten();
    containers.filter(|container| container["name"] == SERVER).filter_map(|it| it["env"].as_array()).flatten()
}

pub fn is_the_originals(live: &Rollout) -> bool {
    live.metadata().annotation(SPEC_HASH).is_none()
}

/// Whether the pods name themselves in their telemetry. Other pods do not begin to, since that would roll them.
pub fn has_pod_name(live: Option<&Rollout>) -> bool {
    variables(live).any(|it| it["name"] == "POD_NAME" && it["valueFrom"]["fieldRef"].is_object())
}

/// Warns in the one pass that replaces the original's pod template.
pub fn warn_of_losses(live: Option<&Rollout>, planned: &Environment) {
    if !live.is_some_and(is_the_originals) {
        return;
    }
    let advice = "read the Auth's status instead of the Stack's";
    warnings::emit("TakenOver", format!("the Stack's status and its other modules are not kept up any more: {advice}"));
    // The clients' variables come back with the second rollout.
    let is_lost = |name: &&str| !planned.has(name) && !name.starts_with(VARIABLE_PREFIX);
    let lost: Vec<_> = variables(live).filter_map(|it| it["name"].as_str()).filter(is_lost).collect();
    if !lost.is_empty() {
        let advice = "put those that you need in the setting deployments.auth.containers.auth.env-vars";
        warnings::emit("VariablesDropped", format!("the pods no longer get {}: {advice}", lost.join(", ")));
    }
}
