//! What a Plugin's status says, and which Events tell of its changes. No I/O.

use jiff::Timestamp;
use serde_json::Value;
use tenon_core::plan::{Cause, Event};
use tenon_core::plugin::{Objects, Revision, Status};
use tenon_core::status::set_condition;

use crate::rollout::Refusal;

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
    pub active: Option<&'a Revision>,
    pub refusal: Option<&'a Refusal>,
    pub obstacle: Option<&'a Obstacle>,
    /// `None` leaves the earlier counts.
    pub objects: Option<Objects>,
}

pub fn status(before: &Status, facts: Facts, now: Timestamp) -> Status {
    let refused = facts.refusal.map(|refusal| &refusal.cause);
    let running = cause(
        "Running",
        facts.active.map(|active| format!("revision {} is running", active.revision)).unwrap_or_default(),
    );
    let unready =
        if facts.active.is_none() { refused } else { None }.or(facts.obstacle.map(|obstacle| &obstacle.cause));
    let blocking =
        facts.obstacle.filter(|obstacle| obstacle.cause.reason == "InvalidSpec").map(|obstacle| &obstacle.cause);
    let outdated = blocking.or(refused);
    let stalled = outdated.or(facts.obstacle.filter(|obstacle| obstacle.needs_person).map(|obstacle| &obstacle.cause));

    let mut conditions: Vec<Value> =
        before.conditions.iter().filter_map(|condition| serde_json::to_value(condition).ok()).collect();
    conditions.retain(|condition| condition["type"] != "Stalled" || stalled.is_some());
    let mut set =
        |kind, holds, cause: &Cause| set_condition(&mut conditions, kind, Some(holds), cause, facts.generation, now);
    set("Ready", unready.is_none(), unready.unwrap_or(&running));
    set(
        "UpToDate",
        outdated.is_none(),
        outdated.unwrap_or(&cause("Current", "the revision that was asked for is the active one")),
    );
    stalled.into_iter().for_each(|cause| set("Stalled", true, cause));
    Status {
        active: facts.active.cloned(),
        candidate: facts.refusal.and_then(|refusal| refusal.revision.clone()),
        objects: facts.objects.or_else(|| before.objects.clone()),
        observed_generation: facts.generation,
        conditions: serde_json::from_value(conditions.into()).unwrap_or_default(),
    }
}

/// A swap, new trouble, or the end of trouble. A first success is not news.
pub fn events(before: &Status, after: &Status) -> Vec<Event> {
    let trouble = |status: &Status| {
        let failing =
            status.conditions.iter().filter(|condition| condition.r#type != "Stalled" && condition.status == "False");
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
        (_, Some(is)) if new.is_empty() && !old.is_empty() => {
            Some(cause("Running", format!("revision {} is running", is.revision)))
        }
        _ => None,
    };
    events.extend(news.map(|cause| Event { warning: false, cause }));
    events
}
