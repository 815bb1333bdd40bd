//! Decides the status of a reconciled object.
//!
//! The host writes it by a merge patch that carries the whole list of conditions and the resourceVersion. A server-side
//! apply would erase other controllers' conditions where the list is atomic. It would also land on a recreated object,
//! whatever uid it carried.

use jiff::Timestamp;
use serde_json::{Map, Value, json};

use crate::decide::notice::Notice;
use crate::json::{self, text};
use crate::k8s::managed::{self, field, is_leaf};
use crate::k8s::schema;
use crate::message::clip;
use crate::plan::intent::Intent;
use crate::plan::{Cause, Outcome};
use crate::{Fault, Object, Reason, field_manager};

/// Lists the types of the plugin's conditions, so that they can be pruned. It is needed only where the list of
/// conditions may be atomic, since `managedFields` then does not show who set which.
const CONDITIONS_ANNOTATION: &str = "tenon.dev/conditions";
/// A condition's message is cut to this many bytes.
const MAX_MESSAGE: usize = 4096;

/// How a run ended.
#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    /// The plugin returned this outcome, and the host found no fault.
    Plugin(Outcome),
    /// The host found a fault, which overrides any outcome of the plugin's.
    Host(Fault),
}

impl Verdict {
    /// Returns the reason and the message of the `Ready` condition.
    pub fn cause(&self) -> Cause {
        let (reason, message) = match self {
            Self::Host(fault) => (fault.reason.to_string(), fault.message.as_str()),
            Self::Plugin(outcome) => match outcome.cause() {
                Some(cause) => (cause.reason.clone(), cause.message.as_str()),
                None => return Notice::Reconciled.because("Up to date"),
            },
        };
        Cause { reason, message: clip(message, MAX_MESSAGE) }
    }

    /// Whether the `Ready` condition is True.
    pub fn is_ready(&self) -> bool {
        matches!(self, Self::Plugin(Outcome::Ready(_)))
    }

    /// Whether the run ended in anything but `ready` or `progressing`. The host reports that in a Warning Event.
    pub fn is_trouble(&self) -> bool {
        !matches!(self, Self::Plugin(outcome) if outcome.is_complete()) && !self.is_sending()
    }

    /// Whether all that keeps the object from being ready is a send.
    pub fn is_sending(&self) -> bool {
        self.host_reason() == Some(Reason::Sending)
    }

    /// Whether the object gets the condition `Stalled`, because a person has to act.
    pub fn stalls(&self) -> bool {
        matches!(self, Self::Plugin(Outcome::Invalid(_))) || self.host_reason().is_some_and(Reason::stalls)
    }

    /// Whether the run is retried with back-off.
    pub fn retries(&self) -> bool {
        matches!(self, Self::Plugin(Outcome::Failed(_))) || self.host_reason().is_some_and(Reason::retries)
    }

    /// Returns the reason, if the host found a fault.
    pub fn host_reason(&self) -> Option<Reason> {
        match self {
            Self::Host(fault) => Some(fault.reason),
            Self::Plugin(_) => None,
        }
    }

    /// Returns the outcome's name as the WIT spells it, or `error` for a fault that the host found.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Plugin(Outcome::Ready(_)) => "ready",
            Self::Plugin(Outcome::Progressing(_)) => "progressing",
            Self::Plugin(Outcome::Waiting(_)) => "waiting",
            Self::Plugin(Outcome::Invalid(_)) => "invalid",
            Self::Plugin(Outcome::Failed(_)) => "failed",
            Self::Host(_) if self.is_sending() => "progressing",
            Self::Host(_) => "error",
        }
    }
}

/// What one run has to report in the object's status.
pub struct Report<'a> {
    /// The plugin's name, which determines the field manager.
    pub plugin: &'a str,
    /// How the run ended.
    pub verdict: &'a Verdict,
    /// The plan, for its status fields and conditions. It is `None` unless the plan was written, because a status must
    /// not describe writes that failed.
    pub intent: Option<&'a Intent>,
    /// The schema of `status`, or null if it is unknown.
    pub schema: &'a Value,
    /// The `lastTransitionTime` of any condition whose status changes.
    pub now: Timestamp,
}

/// The writes that bring an object's status up to date. A status that is already right needs none.
#[derive(Debug, Default)]
pub struct StatusChange {
    /// A merge patch for the annotation that lists the plugin's conditions. It must be sent before `patch`.
    pub note: Option<Value>,
    /// A merge patch for the status subresource.
    pub patch: Option<Value>,
    /// Whether the plugin's own fields or conditions change. The plugin may read them, so it then has to run again.
    pub changes_plugin_fields: bool,
    /// The paths of the plugin's fields that are left out because the CRD's schema lacks them.
    pub dropped: Vec<String>,
}

/// Compares the report with the parent's live status. It keeps other controllers' fields and conditions, and prunes the
/// plugin's own only after a complete plan.
pub fn decide(parent: &Object, report: &Report) -> StatusChange {
    let live = parent.field("status");
    let entries = parent.managed_fields();
    let ours = field(managed::fields_of(&entries, &field_manager(report.plugin), "Update", "status"), "status");
    let prune = report.intent.is_some_and(|intent| intent.outcome.is_complete());

    let mut patch = Value::Object(report.intent.map(|intent| intent.status.clone()).unwrap_or_default());
    let dropped = schema::prune(&mut patch, report.schema, "status");
    if prune {
        remove_unstated(json::object_mut(&mut patch), &live, ours);
    }
    let (conditions, plugin_types) = conditions(parent, &live, ours, prune, report);
    let mut host_fields =
        Value::from_iter([("conditions", Value::from(conditions)), ("observedGeneration", parent.generation.into())]);
    json::drop_nulls(&mut host_fields);
    schema::prune(&mut host_fields, report.schema, "status");
    let has_conditions = !host_fields["conditions"].is_null();
    json::object_mut(&mut patch).retain(|key, _| key != "conditions" && key != "observedGeneration");
    json::object_mut(&mut patch).append(json::object_mut(&mut host_fields));

    let after = json::merged(&live, &patch);
    let is_atomic = report.schema["properties"]["conditions"]["x-kubernetes-list-type"] != "map";
    let types = Some(plugin_types.join(",")).filter(|types| is_atomic && has_conditions && !types.is_empty());
    StatusChange {
        note: (parent.annotations.get(CONDITIONS_ANNOTATION) != types.as_deref())
            .then(|| json!({"metadata": {"annotations": {CONDITIONS_ANNOTATION: types}}})),
        changes_plugin_fields: without_host_fields(&after) != without_host_fields(&live),
        patch: (after != live && !(live.is_null() && is_leaf(&after))).then(|| Value::from_iter([("status", patch)])),
        dropped,
    }
}

/// Whether the host, and not the plugin, sets conditions of this type.
fn is_host_condition(kind: &str) -> bool {
    matches!(kind, "Ready" | "Stalled")
}

fn without_host_fields(status: &Value) -> (Vec<(&String, &Value)>, Vec<&Value>) {
    let fields = json::fields(status).filter(|(key, _)| *key != "conditions" && *key != "observedGeneration");
    (
        fields.collect(),
        json::items(&status["conditions"])
            .iter()
            .filter(|condition| !is_host_condition(text(&condition["type"])))
            .collect(),
    )
}

/// Adds a null to the patch for each live field that the host owns and the plan no longer states.
fn remove_unstated(patch: &mut Map<String, Value>, live: &Value, ours: &Value) {
    fn is_all_ours(live: &Value, ours: &Value) -> bool {
        !ours.is_null()
            && (is_leaf(ours) || json::fields(live).all(|(key, value)| is_all_ours(value, field(ours, key))))
    }
    for (key, value) in json::fields(live) {
        let ours = if is_leaf(ours) { ours } else { field(ours, key) };
        match patch.get_mut(key) {
            Some(Value::Object(stated)) => remove_unstated(stated, value, ours),
            Some(_) => {}
            None if is_all_ours(value, ours) => drop(patch.insert(key.clone(), Value::Null)),
            None if value.is_object() && !ours.is_null() => {
                let mut inner = Map::new();
                remove_unstated(&mut inner, value, ours);
                patch.insert(key.clone(), inner.into());
            }
            None => {}
        }
    }
}

/// Returns the whole new list of conditions, and the types in it that belong to the plugin.
fn conditions(parent: &Object, live: &Value, ours: &Value, prune: bool, report: &Report) -> (Vec<Value>, Vec<String>) {
    let annotated =
        parent.annotations.get(CONDITIONS_ANNOTATION).into_iter().flat_map(|types| types.split(',')).map(str::to_owned);
    let owned = managed::keyed_items(field(ours, "conditions")).map(|(key, _)| text(&key["type"]).to_owned());
    let earlier: Vec<_> = annotated.chain(owned).filter(|kind| !is_host_condition(kind)).collect();

    let cause = report.verdict.cause();
    let mut stated = vec![("Ready", Some(report.verdict.is_ready()), &cause)];
    stated.extend(report.verdict.stalls().then_some(("Stalled", Some(true), &cause)));
    for condition in report.intent.iter().flat_map(|intent| &intent.conditions) {
        stated.retain(|(kind, ..)| *kind != condition.kind);
        stated.push((&condition.kind, condition.status, &condition.cause));
    }

    let mut list = json::items(&live["conditions"]).to_vec();
    list.retain(|condition| {
        let kind = text(&condition["type"]);
        stated.iter().any(|(stated, ..)| *stated == kind)
            || !(is_host_condition(kind) || (prune && earlier.iter().any(|old| old == kind)))
    });
    for (kind, status, cause) in &stated {
        set_condition(&mut list, kind, *status, cause, parent.generation, report.now);
    }

    let mut types: Vec<_> =
        stated.iter().map(|(kind, ..)| (*kind).to_owned()).filter(|kind| !is_host_condition(kind)).collect();
    types.extend(earlier.into_iter().filter(|_| !prune));
    types.sort();
    types.dedup();
    (list, types)
}

/// Adds a condition to the list, or updates it in place. Its `lastTransitionTime` changes only when its status does.
pub fn set_condition(
    list: &mut Vec<Value>,
    kind: &str,
    status: Option<bool>,
    cause: &Cause,
    generation: Option<i64>,
    now: Timestamp,
) {
    let status = status.map_or("Unknown", |status| if status { "True" } else { "False" });
    let index = list.iter().position(|condition| condition["type"] == kind).unwrap_or_else(|| {
        list.push(Value::Null);
        list.len() - 1
    });
    let condition = &mut list[index];
    let since = match condition["lastTransitionTime"].as_str() {
        Some(since) if condition["status"] == status => since.to_owned(),
        _ => format!("{now:.0}"),
    };
    let message = clip(&cause.message, MAX_MESSAGE);
    let fields = json!({"type": kind, "status": status, "reason": cause.reason, "message": message, "lastTransitionTime": since, "observedGeneration": generation});
    json::merge(condition, &fields);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::{live, secrets};

    fn decide_on(parent: Value, outcome: Outcome, schema: Value) -> StatusChange {
        let parent = live(&secrets(), json::merged(&json!({"metadata": {"name": "a", "generation": 2}}), &parent));
        let status = json!({"url": "x"}).as_object().unwrap().clone();
        let verdict = Verdict::Plugin(outcome.clone());
        let intent = Intent {
            outcome,
            entries: vec![],
            prerequisites: Default::default(),
            status,
            conditions: vec![],
            events: vec![],
            requeue_after: None,
        };
        decide(
            &parent,
            &Report {
                plugin: "p",
                verdict: &verdict,
                intent: Some(&intent),
                schema: &schema,
                now: Timestamp::UNIX_EPOCH,
            },
        )
    }

    #[test]
    fn a_status_that_is_right_is_not_written_again() {
        let first = decide_on(json!({}), Outcome::Ready(None), Value::Null).patch.unwrap();
        assert_eq!(first["status"]["observedGeneration"], 2);
        assert_eq!(first["status"]["conditions"][0]["lastTransitionTime"], "1970-01-01T00:00:00Z");
        assert_eq!(decide_on(first, Outcome::Ready(None), Value::Null).patch, None);
    }

    #[test]
    fn only_a_complete_plan_prunes_and_only_what_is_ours() {
        let ours = json!({"f:status": {"f:old": {}, "f:shared": {"f:mine": {}}}});
        let parent = json!({
            "metadata": {
                "annotations": {CONDITIONS_ANNOTATION: "Old"},
                "managedFields": [{"manager": "tenon/p", "operation": "Update", "subresource": "status", "fieldsV1": ours}],
            },
            "status": {"old": 1, "theirs": 2, "shared": {"mine": 1, "theirs": 2}, "conditions": [{"type": "Old"}, {"type": "Theirs"}]},
        });
        let after = |outcome| {
            json::merged(&parent, &decide_on(parent.clone(), outcome, Value::Null).patch.unwrap())["status"].clone()
        };
        let types = |status: &Value| {
            json::items(&status["conditions"]).iter().map(|one| one["type"].clone()).collect::<Vec<_>>()
        };

        let complete = after(Outcome::Ready(None));
        assert_eq!(
            (&complete["old"], &complete["theirs"], &complete["shared"]),
            (&Value::Null, &json!(2), &json!({"theirs": 2}))
        );
        assert_eq!(types(&complete), ["Theirs", "Ready"]);

        let partial = after(Outcome::Waiting(Cause { reason: "Later".into(), message: String::new() }));
        assert_eq!(partial["old"], 1);
        assert_eq!(types(&partial), ["Old", "Theirs", "Ready"]);
    }

    #[test]
    fn what_the_schema_lacks_is_not_sent() {
        let change = decide_on(json!({}), Outcome::Ready(None), json!({"properties": {"ready": {}}}));
        assert_eq!((change.patch, change.dropped), (None, vec!["status.url".to_owned()]));
    }
}
