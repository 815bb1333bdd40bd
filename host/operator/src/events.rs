//! Sends Events, and reads back those of an earlier host so that a restart does not repeat them.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde_json::json;
use tenon_core::api::{ApiError, Verb};
use tenon_core::fault::clip;
use tenon_core::json::text;
use tenon_core::plan::{Cause, Event};
use tenon_core::{Resource, Target, hash};
use tenon_engine::{Announced, Origin};

use crate::api::{self, Collection};
use crate::host::Host;

const MAX_RECALLED: usize = 10_000;
/// Short, since the plugin waits, and can do its work without them.
const RECALL_PATIENCE: Duration = Duration::from_secs(5);

fn resource() -> std::sync::Arc<Resource> {
    api::built_in("events.k8s.io/v1", "Event", "events", true)
}

fn action(origin: Origin) -> &'static str {
    if origin == Origin::Verdict { "Reconcile" } else { "Report" }
}

pub async fn send(
    host: &Host,
    plugin: &str,
    about: &Target,
    uid: &str,
    event: &Event,
    origin: Origin,
) -> Result<(), ApiError> {
    let now = Timestamp::now();
    let namespace = if about.namespace.is_empty() { "default" } else { &about.namespace };
    let name = format!("{plugin}.{:x}{}", now.as_nanosecond(), &hash::fingerprint(&[uid, &event.cause.reason])[..6]);
    let Target { resource: kind, .. } = about;
    let body = json!({
        "apiVersion": "events.k8s.io/v1",
        "kind": "Event",
        "metadata": {"name": name, "namespace": namespace},
        "eventTime": format!("{now:.6}"),
        "regarding": {"apiVersion": kind.api_version, "kind": kind.kind, "namespace": about.namespace, "name": about.name, "uid": uid},
        "type": if event.warning { "Warning" } else { "Normal" },
        "reason": event.cause.reason,
        "note": clip(&event.cause.message, 1024),
        "action": action(origin),
        "reportingController": format!("tenon.dev/{plugin}"),
        "reportingInstance": clip(&host.settings.identity, 128),
    });
    host.api.send(&resource().target(namespace, &name), Verb::Create(body)).await.map(drop)
}

/// What was said about each uid, as far as its Events have not expired.
pub async fn recall(host: &Host, plugin: &str) -> Result<HashMap<Box<str>, Announced>, ApiError> {
    let collection =
        Collection { field_selector: format!("reportingController=tenon.dev/{plugin}"), ..Collection::of(resource()) };
    let started = Instant::now();
    let mut events = loop {
        match host.api.list(&collection, MAX_RECALLED).await {
            Err(error) if error.is_passing() && started.elapsed() < RECALL_PATIENCE => {
                tokio::time::sleep(RECALL_PATIENCE / 10).await;
            }
            listed => break listed?,
        }
    };
    events.sort_by(|one, other| one.version.cmp(&other.version));
    let mut said: HashMap<Box<str>, Announced> = HashMap::new();
    for event in events.iter().map(|event| event.value()) {
        let cause = Cause { reason: text(&event["reason"]).into(), message: text(&event["note"]).into() };
        let origin = if event["action"] == action(Origin::Verdict) { Origin::Verdict } else { Origin::Plugin };
        said.entry(text(&event["regarding"]["uid"]).into())
            .or_default()
            .note(&Event { warning: event["type"] == "Warning", cause }, origin);
    }
    Ok(said)
}
