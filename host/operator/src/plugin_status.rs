//! What a Plugin's status says, and which Events tell of its changes. No I/O.

use jiff::Timestamp;
use serde_json::Value;
use tenon_core::plan::{Cause, Event};
use tenon_core::plugin::{Objects, Status, Stored};
use tenon_core::status::set_condition;

use crate::rollout::{Accepted, Refusal};

/// Something that keeps a module from running as it should.
#[derive(Clone)]
pub struct Obstacle {
    pub cause: Cause,
    pub needs_person: bool,
}

pub fn cause(reason: &str, message: impl Into<String>) -> Cause {
    Cause { reason: reason.into(), message: message.into() }
}

pub struct Facts<'a> {
    pub generation: Option<i64>,
    pub active: Option<&'a Accepted>,
    pub history: Vec<Stored>,
    pub is_deciding: bool,
    /// Why the last good revision could not be restored.
    pub lost: Option<&'a Cause>,
    pub refusal: Option<&'a Refusal>,
    pub obstacle: Option<&'a Obstacle>,
    /// `None` leaves the earlier counts.
    pub objects: Option<Objects>,
}

pub fn status(before: &Status, facts: Facts, now: Timestamp) -> Status {
    let refused = facts.refusal.map(|refusal| &refusal.cause);
    let obstacle = facts.obstacle.map(|obstacle| &obstacle.cause);
    let trying = cause("Trying", "a new revision is being loaded and tried");
    let invalid_spec = obstacle.filter(|cause| cause.reason == "InvalidSpec");
    let ready = match (facts.active, obstacle) {
        (None, _) => (false, invalid_spec.or(facts.lost).or(refused).unwrap_or(&trying).clone()),
        (Some(_), Some(cause)) => (false, cause.clone()),
        (Some(active), None) => (true, cause("Running", format!("revision {} is running", active.revision.revision))),
    };
    let up_to_date = match invalid_spec.or(refused) {
        Some(cause) => (Some(false), cause.clone()),
        None if facts.is_deciding => (None, trying),
        None if facts.active.is_some_and(|active| active.is_pinned) => {
            (Some(true), cause("Pinned", "spec.rollout.pin is set, so the sources are ignored"))
        }
        None => (Some(true), cause("Current", "the revision that was asked for is the active one")),
    };
    let lasting = facts.refusal.filter(|refusal| refusal.needs_person()).map(|refusal| &refusal.cause);
    let stalled = invalid_spec
        .or(lasting)
        .or(facts.obstacle.filter(|obstacle| obstacle.needs_person).map(|obstacle| &obstacle.cause));

    let mut conditions = conditions_of(before);
    conditions.retain(|condition| condition["type"] != "Stalled" || stalled.is_some());
    let mut set =
        |kind, holds, cause: &Cause| set_condition(&mut conditions, kind, holds, cause, facts.generation, now);
    set("Ready", Some(ready.0), &ready.1);
    set("UpToDate", up_to_date.0, &up_to_date.1);
    stalled.into_iter().for_each(|cause| set("Stalled", Some(true), cause));
    Status {
        active: facts.active.map(|active| active.revision.clone()),
        candidate: facts.refusal.and_then(|refusal| refusal.revision.as_deref().cloned()),
        history: facts.history,
        claims: facts
            .active
            .iter()
            .flat_map(|active| &active.behaviour.reconciles)
            .filter(|rule| rule.status)
            .cloned()
            .collect(),
        tried: facts.active.and_then(|active| active.tried.clone()),
        lease: before.lease.clone(),
        objects: facts.objects.or_else(|| before.objects.clone()),
        observed_generation: facts.generation,
        conditions: serde_json::from_value(conditions.into()).unwrap_or_default(),
    }
}

/// While the last good revision cannot be restored yet. The rest stays, since the next host restores from it.
pub fn delayed(before: &Status, cause: &Cause, generation: Option<i64>, now: Timestamp) -> Status {
    let mut conditions = conditions_of(before);
    set_condition(&mut conditions, "Ready", Some(false), cause, generation, now);
    Status { conditions: serde_json::from_value(conditions.into()).unwrap_or_default(), ..before.clone() }
}

fn conditions_of(status: &Status) -> Vec<Value> {
    status.conditions.iter().filter_map(|condition| serde_json::to_value(condition).ok()).collect()
}

/// A swap, new trouble, or the end of trouble. A first success is not news.
pub fn events(before: &Status, after: &Status) -> Vec<Event> {
    let trouble = |status: &Status| {
        let failing = status.conditions.iter().filter(|condition| {
            condition.r#type != "Stalled" && condition.status == "False" && condition.reason != "Trying"
        });
        let mut causes: Vec<_> = failing.map(|condition| cause(&condition.reason, &condition.message)).collect();
        causes.dedup();
        causes
    };
    let (old, new) = (trouble(before), trouble(after));
    let warning = |cause: &Cause| Event { warning: cause.reason != "Suspended", cause: cause.clone() };
    let mut events: Vec<_> = new.iter().filter(|cause| !old.contains(cause)).map(warning).collect();
    let news = match (&before.active, &after.active) {
        (Some(was), Some(is)) if was.revision != is.revision => {
            Some(cause("Swapped", format!("revision {} from {:?} replaces {}", is.revision, is.source, was.revision)))
        }
        (_, Some(is))
            if !old.is_empty()
                && after.conditions.iter().all(|condition| condition.status == "True")
                && new.is_empty() =>
        {
            Some(cause("Running", format!("revision {} is running", is.revision)))
        }
        _ => None,
    };
    events.extend(news.map(|cause| Event { warning: false, cause }));
    events
}
