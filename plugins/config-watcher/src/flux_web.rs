//! The configuration of the Flux Operator's web interface: its rules and its defaults.

mod authentication;
mod duration;
mod field;
mod oauth2;
mod syntax;

use std::collections::BTreeSet;

use tenon_sdk::serde_json::{Value, json};

use self::duration::Duration;
use self::field::{Field, Findings, unless_empty};

const AUDITED: [&str; 7] = ["reconcile", "suspend", "resume", "download", "restart", "delete", "*"];

/// The defaulted `spec`, or every rule that the document breaks.
pub fn resolve(document: &Value) -> Result<Value, Vec<String>> {
    let findings = Findings::default();
    let [api_version, kind, spec] = Field::root(document, &findings).keys(["apiVersion", "kind", "spec"]);
    api_version.one_of(&["web.fluxcd.controlplane.io/v1"]);
    kind.one_of(&["Config"]);
    let resolved = resolve_spec(&spec);
    let problems = findings.into_problems();
    if problems.is_empty() { Ok(resolved) } else { Err(problems) }
}

fn resolve_spec(spec: &Field) -> Value {
    let [base_url, insecure, search, metrics, user_actions, authentication] =
        spec.keys(["baseURL", "insecure", "search", "metrics", "userActions", "authentication"]);
    let [cached] = search.keys(["cached"]);
    let resolved = json!({
        "baseURL": syntax::url(&base_url),
        "insecure": insecure.flag(),
        "search": {"cached": cached.flag()},
        "metrics": resolve_metrics(&metrics),
        "userActions": resolve_user_actions(&user_actions),
        "authentication": authentication.is_given().then(|| authentication::resolve(&authentication)),
    });
    if resolved["authentication"]["type"] == "OAuth2" && resolved["baseURL"] == "" {
        base_url.refuse("is required for OAuth2");
    }
    without_nulls(resolved)
}

fn resolve_metrics(metrics: &Field) -> Value {
    let [disabled, scrape_interval] = metrics.keys(["disabled", "scrapeInterval"]);
    let interval = syntax::duration(&scrape_interval);
    if interval < Duration::ZERO {
        scrape_interval.refuse("must not be negative");
    }
    json!({"disabled": disabled.flag(), "scrapeInterval": interval.positive_or(Duration::MINUTE).to_string()})
}

fn resolve_user_actions(user_actions: &Field) -> Value {
    let [audit, access] = user_actions.keys(["audit", "access"]);
    let (entries, mut seen) = (audit.items(), BTreeSet::new());
    for entry in &entries {
        let action = entry.one_of(&AUDITED);
        if action == "*" && entries.len() > 1 {
            entry.refuse("stands for all actions, so it must be the only entry");
        } else if !seen.insert(action) {
            entry.refuse("repeats an earlier entry");
        }
    }
    let access = (!access.text().is_empty()).then(|| access.one_of(&["Impersonated", "FineGrained"]));
    json!({"audit": unless_empty(entries.iter().map(Field::text)), "access": access})
}

fn without_nulls(value: Value) -> Value {
    let Value::Object(fields) = value else { return value };
    fields.into_iter().filter(|(_, value)| !value.is_null()).map(|(key, value)| (key, without_nulls(value))).collect()
}
