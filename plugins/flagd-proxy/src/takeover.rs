//! Tells a person which of the operator's settings end when a FlagdProxy adopts its proxy.

use tenon_sdk::prelude::*;

/// Each field of a FlagdProxy that has one place in a Deployment, with that place.
const SETTINGS: [(&str, &str); 5] = [
    ("spec.image and spec.tag", "/spec/template/spec/containers/0/image"),
    ("spec.port", "/spec/template/spec/containers/0/ports/0/containerPort"),
    ("spec.managementPort", "/spec/template/spec/containers/0/ports/1/containerPort"),
    ("spec.replicas", "/spec/replicas"),
    ("spec.imagePullSecrets", "/spec/template/spec/imagePullSecrets"),
];

/// Both arguments are whole Deployments.
pub fn warn_of_changes(live: &Value, planned: &Value) {
    let mut changes = Vec::new();
    for (field, place) in SETTINGS {
        if let Some(before) = live.pointer(place).filter(|before| planned.pointer(place) != Some(before)) {
            changes.push(format!("{field} (was {before})"));
        }
    }
    for map in ["labels", "annotations"] {
        let [before, after] = [live, planned].map(|deployment| &deployment["spec"]["template"]["metadata"][map]);
        for (key, value) in before.as_object().into_iter().flatten() {
            if after[key] != *value && is_setting(key) {
                changes.push(format!("spec.{map}[{key:?}]"));
            }
        }
    }
    if logs_debug(live) && !logs_debug(planned) {
        changes.push("spec.debugLogging (was true)".into());
    }
    if !changes.is_empty() {
        let lead = "The proxy that was taken over had other settings. To get them back, set";
        plan::warning("SettingsChanged", format!("{lead} {}", changes.join("; ")));
    }
}

/// The version label follows the tag, and `kubectl rollout restart` leaves the annotation.
fn is_setting(key: &str) -> bool {
    key != crate::children::VERSION_LABEL && key != "kubectl.kubernetes.io/restartedAt"
}

fn logs_debug(deployment: &Value) -> bool {
    let args = deployment["spec"]["template"]["spec"]["containers"][0]["args"].as_array();
    args.is_some_and(|args| args.iter().any(|arg| arg == "--debug"))
}
