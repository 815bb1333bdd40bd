//! Whether an object is healthy, by the rules of kstatus, which Flux and others also go by.

use serde_json::Value;

use crate::json::{self, text};
use crate::message::clip;
use crate::{Object, Resource};

/// The verdict on one object. A text completes a sentence that starts with the object's name.
#[derive(Clone, Debug, PartialEq)]
pub enum Health {
    /// It is as its spec asks.
    Current,
    /// It is not, but may still become so.
    InProgress(String),
    /// Its controller has given up, or says that a person must act.
    Failed(String),
}

impl Health {
    /// Judges a workload by its counts, and any other object by its conditions. One that has none is healthy.
    pub fn of(resource: &Resource, object: &Object) -> Self {
        let status = &object.field("status");
        let spec = || object.field("spec");
        let observed = status["observedGeneration"].as_i64();
        let specific = match (resource.group(), resource.kind.as_str()) {
            _ if observed.zip(object.generation).is_some_and(|(observed, latest)| observed != latest) => unobserved(),
            _ if let Some(condition) = true_condition(status, "Reconciling") => Self::InProgress(words(condition)),
            _ if let Some(condition) = true_condition(status, "Stalled") => Self::Failed(words(condition)),
            ("apps", "Deployment") => deployment(&spec(), status),
            ("apps", "StatefulSet") => stateful_set(&spec(), status),
            ("apps", "DaemonSet") if observed.is_none() => unobserved(),
            ("apps", "DaemonSet") => daemon_set(status),
            ("batch", "Job") => job(status),
            ("", "Pod") => pod(status),
            _ => match condition(status, "Ready") {
                Some(ready) if ready["status"] != "True" => Self::InProgress(words(ready)),
                Some(_) => Self::Current,
                None => return Self::Current,
            },
        };
        if object.deleting { Self::InProgress("is being deleted".into()) } else { specific }
    }

    /// Puts the object's name before the text.
    pub fn about(self, subject: impl std::fmt::Display) -> Self {
        match self {
            Self::Current => Self::Current,
            Self::InProgress(why) => Self::InProgress(format!("{subject} {why}")),
            Self::Failed(why) => Self::Failed(format!("{subject} {why}")),
        }
    }

    /// The worse of the two, or this one if they are equally bad.
    pub fn and(self, other: Self) -> Self {
        match (&self, &other) {
            (Self::Current, _) | (Self::InProgress(_), Self::Failed(_)) => other,
            _ => self,
        }
    }
}

fn unobserved() -> Health {
    Health::InProgress("has not been seen by its controller since it changed".into())
}

fn condition<'a>(status: &'a Value, kind: &str) -> Option<&'a Value> {
    json::items(&status["conditions"]).iter().find(|condition| condition["type"] == kind)
}

fn true_condition<'a>(status: &'a Value, kind: &str) -> Option<&'a Value> {
    condition(status, kind).filter(|condition| condition["status"] == "True")
}

/// The message is left out, since another controller's words may quote a Secret.
fn words(condition: &Value) -> String {
    let [kind, status, reason] = ["type", "status", "reason"].map(|key| clip(text(&condition[key]), 64));
    format!("has {kind}={status}{}", if reason.is_empty() { reason } else { format!(" ({reason})") })
}

/// Each of the status' counts, which is named with its usual word, must be what is `wanted`.
fn counts(status: &Value, wanted: i64, fields: &[(&str, &str)]) -> Health {
    let short = fields.iter().map(|(field, word)| (count(status, field), word)).find(|(count, _)| *count < wanted);
    short.map_or(Health::Current, |(count, word)| Health::InProgress(format!("has {count} of {wanted} pods {word}")))
}

fn count(status: &Value, field: &str) -> i64 {
    status[field].as_i64().unwrap_or_default()
}

fn unless(is_fine: bool, why: &str) -> Health {
    if is_fine { Health::Current } else { Health::InProgress(why.into()) }
}

fn deployment(spec: &Value, status: &Value) -> Health {
    let progressing = condition(status, "Progressing").unwrap_or(&Value::Null);
    if progressing["reason"] == "ProgressDeadlineExceeded" {
        return Health::Failed(words(progressing));
    }
    // With no deadline, the controller sets no such condition.
    let has_deadline = spec["progressDeadlineSeconds"].as_i64().is_some_and(|seconds| seconds != i64::from(i32::MAX));
    let has_rolled = progressing["status"] == "True" && progressing["reason"] == "NewReplicaSetAvailable";
    let wanted = spec["replicas"].as_i64().unwrap_or(1);
    counts(status, wanted, &[("replicas", "created"), ("updatedReplicas", "updated")])
        .and(unless(count(status, "replicas") <= wanted, "still has old pods, which stay until the new ones are ready"))
        .and(counts(status, wanted, &[("availableReplicas", "available"), ("readyReplicas", "ready")]))
        .and(unless(has_rolled || !has_deadline, "has not finished rolling out"))
        .and(unless(true_condition(status, "Available").is_some(), "is not available"))
}

fn stateful_set(spec: &Value, status: &Value) -> Health {
    let (strategy, wanted) = (&spec["updateStrategy"], spec["replicas"].as_i64().unwrap_or(1));
    if strategy["type"] == "OnDelete" {
        return Health::Current;
    }
    let updated = match strategy["rollingUpdate"]["partition"].as_i64() {
        Some(partition) => counts(status, wanted.saturating_sub(partition), &[("updatedReplicas", "updated")]),
        None => counts(status, wanted, &[("currentReplicas", "current")])
            .and(unless(status["currentRevision"] == status["updateRevision"], "has not finished rolling out")),
    };
    counts(status, wanted, &[("replicas", "created"), ("readyReplicas", "ready")])
        .and(unless(count(status, "replicas") <= wanted, "still has pods to remove"))
        .and(updated)
}

fn daemon_set(status: &Value) -> Health {
    let fields = [
        ("currentNumberScheduled", "scheduled"),
        ("updatedNumberScheduled", "updated"),
        ("numberAvailable", "available"),
        ("numberReady", "ready"),
    ];
    status["desiredNumberScheduled"].as_i64().map_or_else(unobserved, |wanted| counts(status, wanted, &fields))
}

/// A Job that is running is healthy, since it may be meant to run for long.
fn job(status: &Value) -> Health {
    let has_started = !status["startTime"].is_null() || true_condition(status, "Complete").is_some();
    true_condition(status, "Failed")
        .map_or_else(|| unless(has_started, "has not started"), |it| Health::Failed(words(it)))
}

/// A Pod that has ended is healthy whatever its result. One that cannot be scheduled is only in progress here, where
/// kstatus gives up after 15 s, since a new node may take longer to come.
fn pod(status: &Value) -> Health {
    let is_crashing = |container: &Value| container["state"]["waiting"]["reason"] == "CrashLoopBackOff";
    match text(&status["phase"]) {
        "Succeeded" | "Failed" => Health::Current,
        "Running" if true_condition(status, "Ready").is_some() => Health::Current,
        "Running" if json::items(&status["containerStatuses"]).iter().any(is_crashing) => {
            Health::Failed("is in CrashLoopBackOff".into())
        }
        "Running" => Health::InProgress("is running, but is not ready".into()),
        _ => Health::InProgress("is pending".into()),
    }
}
