//! Writes receipts, and gives up on those whose reply never came.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use tenon_core::decide::receipt::{self, SENDING_ANNOTATION, State};
use tenon_core::k8s::write::{Verb, only_if_absent};
use tenon_core::{Fault, Kind, Object, Target};

use super::stop::{Halt, Stop};
use super::writer::Writer;
use crate::children;
use crate::context::Context;
use crate::requests;
use crate::why::Why;

const TRIES_TO_STORE: usize = 3;

/// Creates a receipt as `sending`. The write fails if one exists, however far behind the cache is.
pub async fn create(writer: &mut Writer<'_>, target: &Target) -> Result<Arc<Object>, Stop> {
    let manifest = receipt::sending(target, &writer.context.family(), writer.context.present());
    writer.send(target, Verb::Apply(only_if_absent(manifest)), None).await?.ok_or(Stop::Stale)
}

/// Stores how a send ended. A reply may never be shown again, so this takes any version of the receipt, and tries more
/// than once.
pub async fn store(writer: &mut Writer<'_>, target: &Target, live: &Arc<Object>, patch: Value) -> Result<(), Stop> {
    for _ in 1..TRIES_TO_STORE {
        match writer.merge(target, patch.clone(), live, false).await {
            Err(Stop::Refused(error)) if error.is_outage() => {}
            result => return result.map(drop),
        }
    }
    writer.merge(target, patch, live, false).await.map(drop)
}

/// Removes the receipt of a send that had no effect.
pub async fn remove(writer: &mut Writer<'_>, target: &Target, live: &Arc<Object>) -> Result<(), Stop> {
    writer.send(target, Verb::delete(&live.uid), Some(live)).await.map(drop)
}

/// Makes an overdue receipt `unknown`. That makes the run stale, because the plugin must see the new state.
pub async fn expire(writer: &mut Writer<'_>, target: &Target, live: &Arc<Object>) -> Halt {
    match writer.merge(target, receipt::unknown(None), live, true).await {
        Ok(_) => Halt::Stale,
        Err(stop) => stop.during(format_args!("update the receipt {target}")),
    }
}

/// Expires the parent's overdue receipts, whether or not a plan still names them. Of those that are still `sending`,
/// returns the one that expires first, with the time until then.
pub async fn expire_overdue(context: &Context<'_>) -> Result<Option<(Target, Duration)>, Halt> {
    let mut soonest: Option<(Target, Duration)> = None;
    for (target, live) in marked_as_sending(context).await? {
        match receipt::state(&live, context.present()) {
            State::Overdue => {
                return Err(expire(Writer::without_plan(context).because(Why::Send), &target, &live).await);
            }
            State::Sending(left) if soonest.as_ref().is_none_or(|(_, known)| left < *known) => {
                soonest = Some((target, left));
            }
            State::Sending(_) | State::Answered | State::Unknown => {}
        }
    }
    Ok(soonest)
}

async fn marked_as_sending(context: &Context<'_>) -> Result<Vec<(Target, Arc<Object>)>, Fault> {
    let (cluster, family, mut found) = (context.cluster(), context.family(), Vec::new());
    let secrets = children::of_kind(context, &family, &Kind::any_version("", "Secret")).await;
    if let Some(fault) = Fault::join(&secrets.faults) {
        return Err(fault);
    }
    for (target, child) in secrets.found {
        if child.annotations.get(SENDING_ANNOTATION).is_some()
            && tenon_core::decide::change::is_writable_child(&target, &child, &family)
        {
            found.extend(requests::get(cluster, &target).await?.map(|whole| (target, whole)));
        }
    }
    Ok(found)
}
