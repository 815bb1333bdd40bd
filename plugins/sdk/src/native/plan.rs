//! The WIT interface `plan`, which adds to the [`Run`](super::run::Run) of a unit test.

use std::time::Duration;

use serde_json::Value;

use super::call;
use super::run::{Condition, Entry, Event};
use crate::Ref;
pub use crate::wit::bindings::tenon::operator::plan::{Severity, Truth};
use crate::wit::types::{Cause, ObjectRef};

pub fn apply(object: &str, options: Option<&str>) {
    let options = options.map(parse).unwrap_or_default();
    let set = options.as_object().into_iter().flatten().filter(|(_, is_set)| **is_set == true);
    add(Entry::Apply { object: parse(object), options: set.map(|(name, _)| name.clone()).collect() });
}

pub fn keep(target: &ObjectRef) {
    add(Entry::Keep(Ref::from_wit(target)));
}

pub fn patch(target: &ObjectRef, fields: &str) {
    add(Entry::Patch { target: Ref::from_wit(target), fields: parse(fields) });
}

pub fn delete(target: &ObjectRef) {
    add(Entry::Delete(Ref::from_wit(target)));
}

pub fn barrier() {
    add(Entry::Barrier);
}

pub fn owned_by(owner: &ObjectRef) {
    add(Entry::OwnedBy(Ref::from_wit(owner)));
}

pub fn set_status(status: &str) {
    call::with(|call| call.run.status = parse(status));
}

pub fn set_condition(kind: &str, status: Truth, cause: &Cause) {
    let Cause { reason, message } = cause.clone();
    let status = (status != Truth::Unknown).then_some(status == Truth::Yes);
    call::with(|call| call.run.conditions.insert(kind.into(), Condition { status, reason, message }));
}

pub fn emit_event(severity: Severity, cause: &Cause) {
    let Cause { reason, message } = cause.clone();
    call::with(|call| call.run.events.push(Event { is_warning: severity == Severity::Warning, reason, message }));
}

pub fn requeue_after(seconds: u32) {
    let delay = Duration::from_secs(seconds.into());
    call::with(|call| call.run.requeue_after = Some(call.run.requeue_after.map_or(delay, |asked| asked.min(delay))));
}

fn add(entry: Entry) {
    call::with(|call| call.run.plan.push(entry));
}

fn parse(json: &str) -> Value {
    serde_json::from_str(json).expect("the SDK has just written this JSON")
}
