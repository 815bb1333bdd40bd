//! Warns of each setting that is meant for the auth server and has no effect here.

use crate::settings::{self, Entry, Settings};
use crate::warnings;

/// Every key that the plugin reads.
const UNDERSTOOD: [&str; 33] = [
    "auth.base-url",
    "auth.issuers",
    "auth.licence-secret",
    "auth.migration-deadline",
    "auth.move-database-to",
    "aws.service-account",
    "deployments.auth.containers.auth.env-vars",
    "deployments.auth.containers.auth.resource-requirements.claims",
    "deployments.auth.containers.auth.resource-requirements.limits",
    "deployments.auth.containers.auth.resource-requirements.requests",
    "deployments.auth.containers.auth.run-as",
    "deployments.auth.pod-disruption-budget",
    "deployments.auth.replicas",
    "deployments.auth.semconv-metrics-names",
    "deployments.auth.spec.template.annotations",
    "deployments.auth.spec.template.spec.termination-grace-period-seconds",
    "deployments.auth.topology-spread-constraints",
    "jobs.auth.containers.migrate.env-vars",
    "jobs.auth.containers.migrate.run-as",
    "jobs.auth.spec.template.annotations",
    "jobs.nodeSelector",
    "logging.json",
    "modules.auth.database.connection-pool",
    "modules.auth.grace-period",
    "opentelemetry.metrics.dsn",
    "opentelemetry.metrics.resource-attributes",
    "opentelemetry.traces.dsn",
    "opentelemetry.traces.resource-attributes",
    "postgres.auth.uri",
    r#"registries."ghcr.io".endpoint"#,
    r#"registries."ghcr.io".images.formancehq/auth.rewrite"#,
    "services.auth.annotations",
    "services.auth.traffic-distribution",
];

pub fn warn(settings: &Settings) {
    let understood = UNDERSTOOD.map(settings::segments);
    let is_ignored = |entry: &&Entry| is_for_auth(entry) && !understood.iter().any(|key| entry.matches(key));
    let describe = |entry: &Entry| format!("{} ({})", entry.name, entry.key.join("."));
    let ignored: Vec<_> = settings.in_force().filter(is_ignored).map(describe).collect();
    if !ignored.is_empty() {
        let advice = "mend each key, or see the plugin's README for what it does not do";
        warnings::emit(
            "IgnoredSetting",
            format!("these Settings have no effect on auth: {}: {advice}", ignored.join(", ")),
        );
    }
}

/// Settings are shared with Formance's other modules, so only those that reach auth or its namespace count.
fn is_for_auth(entry: &Entry) -> bool {
    match entry.key.iter().map(String::as_str).collect::<Vec<_>>().as_slice() {
        ["clear-database"] | ["networkpolicies", "enabled"] => entry.value == "true",
        // It tells another module how to check tokens.
        ["auth", _, "check-scopes"] => false,
        ["deployments" | "jobs", "*", "init-containers", ..] => false,
        ["deployments", "*", "containers", container, ..] => ["*", "auth"].contains(container),
        ["jobs", "*", "containers", container, ..] => ["*", "migrate"].contains(container),
        ["deployments" | "jobs" | "modules" | "postgres" | "services", module, ..] => ["*", "auth"].contains(module),
        ["registries", _, "images", image, ..] if !["*", "formancehq/auth"].contains(image) => false,
        ["registries", registry, ..] => ["*", "ghcr.io"].contains(registry),
        ["auth" | "aws" | "logging" | "namespace" | "opentelemetry", ..] | ["*", "auth", ..] => true,
        _ => false,
    }
}
