//! Turns the verdict of a run into the parent's status, its Events, and the result for the queue.

use std::time::Duration;

use tenon_core::Fault;
use tenon_core::decide::notice::Notice;
use tenon_core::decide::status::{StatusChange, Verdict};
use tenon_core::message::clip;
use tenon_core::plan::Event;
use tenon_core::spec::Reconciles;

use super::finished::{Ending, Finished};
use super::slowdown;
use super::state::RunState;
use super::status::{self, ready_condition};
use crate::cluster::Origin;
use crate::context::Context;
use crate::events;
use crate::propose::proposal::{MAX_SCRUBBED, Proposal};
use crate::write::stop::Halt;
use crate::write::writer::{Writer, Written};

/// The shortest time until the next run, for a timer of the plugin's or a reply that expires.
const SHORTEST_TIMER: Duration = Duration::from_secs(1);

/// Ends a run whose writes are done, with the verdict that they came to.
pub async fn conclude(
    writer: &mut Writer<'_>,
    proposal: Option<&Proposal>,
    verdict: Verdict,
    rule: &Reconciles,
    state: &mut RunState,
) -> Finished {
    let context = writer.context;
    let scrubbed = |fault: Fault| {
        let scrubber = proposal.map(Proposal::scrubber).unwrap_or_default();
        Verdict::Host(fault.reason.because(scrubber.scrub(&clip(&fault.message, MAX_SCRUBBED))))
    };
    let mut verdict = if let Verdict::Host(fault) = verdict { scrubbed(fault) } else { verdict };
    let planned = proposal.and_then(|proposal| proposal.result.as_ref().ok()).map(|checked| &checked.intent);
    let mut intent = planned.filter(|_| verdict.host_reason().is_none() || writer.has_written_entries);
    let mut events: Option<Vec<Event>> = intent.map(|intent| intent.events.clone());
    if rule.status && state.version == Default::default() {
        recall_trouble(context, &verdict, state);
    }

    let mut change = status::change(context, &writer.parent, rule, &verdict, intent).await;
    let slowdown = proposal.and_then(|proposal| slowdown::observe(writer, change.as_ref().ok(), proposal, state));
    let (cool_down, calm_in) = slowdown.as_ref().map_or((None, None), |it| (it.cool_down, Some(it.calm_in)));
    // Between two writes too many, other trouble is the more useful to hear of.
    if let Some(slowdown) = slowdown.filter(|_| cool_down.is_some() || !verdict.is_trouble()) {
        verdict = Verdict::Host(slowdown.fault);
        change = status::change(context, &writer.parent, rule, &verdict, intent).await;
    }
    writer.warnings.extend(change.as_ref().ok().and_then(dropped_fields));
    events.iter_mut().for_each(|events| events.append(&mut writer.warnings));
    match status::write(writer, change).await {
        Ok(()) => {}
        Err(Halt::Stale) => return Finished { ending: Ending::Stale, cool_down, ..Finished::default() },
        // Trouble that came first is the more useful to hear of.
        Err(Halt::Failed(_)) if verdict.retries() && intent.is_none() => {}
        Err(Halt::Failed(fault)) => {
            verdict = scrubbed(fault);
            // The plugin's own fields may be what was refused, so the condition may go through without them.
            if intent.take().is_some() {
                let change = status::change(context, &writer.parent, rule, &verdict, None).await;
                let _ = status::write(writer, change).await;
            }
        }
    }
    let owes_event = events::announce(context, &verdict, events.as_deref(), &mut state.announced).await;

    let asked = planned.and_then(|intent| intent.requeue_after).map(|seconds| Duration::from_secs(seconds.into()));
    let expiries = proposal.iter().flat_map(|proposal| proposal.record.http_reads()).map(|read| read.poll_at);
    let poll = expiries.min().map(|at| at.saturating_sub(context.services().elapsed()));
    let requeue_after = asked.into_iter().chain(poll).min().map(|delay| delay.max(SHORTEST_TIMER));
    state.timer = requeue_after.map(|delay| context.now() + delay);
    state.version = writer.parent.version.clone();
    state.idle_requests = std::mem::take(&mut writer.idle);
    let is_echo = |written: &&Written| {
        written.is_bookkeeping || proposal.is_none_or(|proposal| !proposal.record.depends_on(&written.target))
    };
    Finished {
        ending: Ending::Judged(verdict),
        owes_event,
        requeue_after: requeue_after.into_iter().chain(calm_in).chain(writer.sends.timer).min(),
        cool_down,
        echoes: writer
            .written
            .iter()
            .filter(is_echo)
            .filter_map(|written| Some(written.after.as_ref()?.version.clone()))
            .collect(),
        writes: writer.written.len(),
        guest_time: proposal.map(|proposal| proposal.guest_time),
    }
}

/// Trouble that the status already shows was announced by an earlier host, even if that Event has expired.
fn recall_trouble(context: &Context<'_>, verdict: &Verdict, state: &mut RunState) {
    if verdict.is_trouble() && ready_condition(context.parent).is_some_and(|(ready, _)| ready == verdict.cause()) {
        state.announced.note(&Event { warning: true, cause: verdict.cause() }, Origin::Verdict);
    }
}

fn dropped_fields(change: &StatusChange) -> Option<Event> {
    let message = || format!("the CRD has no {}: add it to the schema, or stop setting it", change.dropped.join(", "));
    (!change.dropped.is_empty()).then(|| Notice::StatusFieldDropped.warning(message()))
}
