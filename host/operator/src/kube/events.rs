//! Sends Kubernetes Events, and reads back those that were sent before.

use jiff::Timestamp;
use serde_json::json;
use tenon_core::json::text;
use tenon_core::k8s::write::Verb;
use tenon_core::message::clip;
use tenon_core::plan::{Cause, Event};
use tenon_core::{ApiError, Target, hash};

use super::api::Api;
use super::list::Collection;
use super::resources;

/// The most earlier Events that are read.
const MAX_READ: usize = 10_000;

/// The Events of one `reportingController`, which is `tenon.dev/NAME`.
#[derive(Clone)]
pub struct EventRecorder {
    /// The client to send them with.
    pub api: Api,
    /// The controller's name.
    pub name: String,
    /// The `reportingInstance`, which names this process.
    pub instance: String,
}

/// An Event as the cluster has it.
pub struct SentEvent {
    /// The uid of the object that it is about.
    pub uid: Box<str>,
    /// Its type, reason and note.
    pub event: Event,
    /// Its `action`.
    pub action: String,
    /// When it was sent.
    pub time: Option<Timestamp>,
}

impl EventRecorder {
    /// Sends one Event about the object with this uid.
    pub async fn send(&self, about: &Target, uid: &str, event: &Event, action: &str) -> Result<(), ApiError> {
        let now = Timestamp::now();
        let namespace = if about.namespace.is_empty() { "default" } else { &about.namespace };
        let name =
            format!("{}.{:x}{}", self.name, now.as_nanosecond(), &hash::fingerprint(&[uid, &event.cause.reason])[..6]);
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
            "action": action,
            "reportingController": format!("tenon.dev/{}", self.name),
            "reportingInstance": clip(&self.instance, 128),
        });
        self.api.send(&resources::events().target(namespace, &name), Verb::Create(body)).await.map(drop)
    }

    /// The Events that have not expired yet, the oldest first.
    pub async fn sent(&self) -> Result<Vec<SentEvent>, ApiError> {
        let field_selector = format!("reportingController=tenon.dev/{}", self.name);
        let mut objects =
            self.api.list(&Collection { field_selector, ..Collection::of(resources::events()) }, MAX_READ).await?;
        objects.sort_by(|one, other| one.version.cmp(&other.version));
        let parse = |event: serde_json::Value| {
            let cause = Cause { reason: text(&event["reason"]).into(), message: text(&event["note"]).into() };
            SentEvent {
                uid: text(&event["regarding"]["uid"]).into(),
                event: Event { warning: event["type"] == "Warning", cause },
                action: text(&event["action"]).into(),
                time: text(&event["eventTime"]).parse().ok(),
            }
        };
        Ok(objects.iter().map(|object| parse(object.value())).collect())
    }
}
