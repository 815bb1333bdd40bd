//! The three objects of a proxy. OpenFeature's webhook and sidecars find them by these names.

use tenon_sdk::prelude::*;
use tenon_sdk::{hash, workload};

use crate::spec::{NAME, Spec};

pub const SERVICE: &str = "flagd-proxy-svc";
pub const BUDGET: &str = "flagd-proxy-pdb";
pub const MANAGED_BY: &str = "app.kubernetes.io/managed-by";
/// Not `tenon`: the Services already in clusters select pods by this value.
pub const MANAGER: &str = "open-feature-operator";
/// On the Deployment. It tells whether the live spec is the planned one, whatever defaults the server added.
pub const SPEC_HASH: &str = "flagd.tenon.dev/spec-hash";

const NAME_LABEL: &str = "app.kubernetes.io/name";
pub const VERSION_LABEL: &str = "app.kubernetes.io/version";

/// `live_hash` is the live Deployment's [`SPEC_HASH`].
pub fn deployment(spec: &Spec, live_hash: Option<&str>) -> Value {
    // Release 0.1.0 planned no spread. A lone pod gains nothing from one, so it is not rolled for that alone.
    let unspread = deployment_with(spec, Value::Null);
    let is_lone_and_current = spec.replicas() <= 1 && live_hash == Some(spec_hash(&unspread));
    if !spec.topology_spread.unwrap_or(!is_lone_and_current) {
        return unspread;
    }
    let over_nodes = json!({
        "maxSkew": 1,
        "topologyKey": "kubernetes.io/hostname",
        "whenUnsatisfiable": "DoNotSchedule",
        "labelSelector": {"matchLabels": pod_selector()},
    });
    deployment_with(spec, json!([over_nodes]))
}

pub fn spec_hash(deployment: &Value) -> &str {
    deployment["metadata"]["annotations"][SPEC_HASH].as_str().unwrap_or_default()
}

/// Warns of each label in `spec.labels` that a built-in one overrides. In the OpenFeature Operator the former wins.
pub fn warn_of_ignored_labels(spec: &Spec, deployment: &Value) {
    let planned = &deployment["spec"]["template"]["metadata"]["labels"];
    let ignored = spec.labels.iter().filter(|(key, value)| planned[key] != **value);
    let ignored: Vec<_> = ignored.map(|(key, _)| key.as_str()).collect();
    if !ignored.is_empty() {
        let message = format!("the built-in labels win, so take these out of spec.labels: {}", ignored.join(", "));
        plan::warning("LabelIgnored", message);
    }
}

fn deployment_with(spec: &Spec, spread: Value) -> Value {
    let version = spec.version().map(|version| (VERSION_LABEL, version));
    let built_in = [("app", NAME), (MANAGED_BY, MANAGER)].into_iter().chain(version);
    let configured = spec.labels.iter().map(|(key, value)| (key.as_str(), value.as_str()));
    // The built-in labels come last and win, because the selectors depend on them.
    let pod_labels: Value = configured.chain(built_in.clone()).chain([(NAME_LABEL, NAME)]).collect();
    let pull_secrets: Vec<_> = spec.pull_secrets().into_iter().map(|name| json!({"name": name})).collect();
    let mut deployment_spec = json!({
        "replicas": spec.replicas(),
        "selector": {"matchLabels": {"app": NAME}},
        "template": {
            "metadata": {
                "labels": pod_labels,
                "annotations": (!spec.annotations.is_empty()).then_some(&spec.annotations),
            },
            "spec": {
                "serviceAccountName": spec.service_account(),
                "imagePullSecrets": (!pull_secrets.is_empty()).then_some(pull_secrets),
                "securityContext": workload::hardened_pod(),
                "containers": [container(spec)],
            },
        },
    });
    // Even a null would change the hash.
    if !spread.is_null() {
        deployment_spec["template"]["spec"]["topologySpreadConstraints"] = spread;
    }
    json!({
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {
            "name": NAME,
            "labels": built_in.collect::<Value>(),
            "annotations": {SPEC_HASH: hash::content_hash([deployment_spec.to_string()])},
        },
        "spec": deployment_spec,
    })
}

fn container(spec: &Spec) -> Value {
    let (port, management_port) = (spec.port().to_string(), spec.management_port().to_string());
    let mut args = vec!["start", "--port", &port, "--management-port", &management_port];
    args.extend(spec.debug_logging.then_some("--debug"));
    let probe = |path| json!({"httpGet": {"path": path, "port": "management-port"}});
    json!({
        "name": NAME,
        "image": spec.image_reference(),
        "args": args,
        "ports": [
            {"name": "port", "containerPort": spec.port()},
            {"name": "management-port", "containerPort": spec.management_port()},
        ],
        "livenessProbe": probe("/healthz"),
        "readinessProbe": probe("/readyz"),
        "resources": spec.resources,
        "securityContext": workload::hardened_container(),
    })
}

fn pod_selector() -> Value {
    json!({NAME_LABEL: NAME, MANAGED_BY: MANAGER})
}

pub fn service(spec: &Spec) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": {"name": SERVICE, "labels": {MANAGED_BY: MANAGER}},
        "spec": {
            "selector": pod_selector(),
            "ports": [{"name": NAME, "port": spec.port(), "targetPort": spec.port(), "appProtocol": "grpc"}],
        },
    })
}

pub fn budget(spec: &Spec) -> Value {
    json!({
        "apiVersion": "policy/v1",
        "kind": "PodDisruptionBudget",
        "metadata": {"name": BUDGET, "labels": {MANAGED_BY: MANAGER}},
        "spec": {"minAvailable": spec.replicas() / 2, "selector": {"matchLabels": pod_selector()}},
    })
}
