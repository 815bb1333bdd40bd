//! The end of a run: whether the object is flapping, its status, and its Events.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tenon_core::api::Verb;
use tenon_core::intent::Intent;
use tenon_core::json::{self, text};
use tenon_core::plan::{Cause, Event};
use tenon_core::plugin::Reconciles;
use tenon_core::status::{self, Report, StatusChange, Verdict};
use tenon_core::{Fault, Object, Reason, managed};

use super::{Ending, Finished, Memory, Progress};
use crate::flapping::Strike;
use crate::reads::{Reads, read_failed};
use crate::writer::{Writer, Written};
use crate::{Origin, Proposal, Run};

impl Run {
    pub(super) async fn report(
        &self,
        mut writer: Writer<'_>,
        proposal: Option<&Proposal>,
        verdict: Verdict,
        rule: &Reconciles,
        memory: &mut Memory,
    ) -> Finished {
        let scrubbed = |fault: Fault| {
            let scrubber = proposal.map(Proposal::scrubber).unwrap_or_default();
            Verdict::Host(fault.reason.because(scrubber.scrub(&fault.message)))
        };
        let mut verdict = if let Verdict::Host(fault) = verdict { scrubbed(fault) } else { verdict };
        let planned = proposal.and_then(|proposal| proposal.result.as_ref().ok()).map(|checked| &checked.intent);
        let mut intent = planned.filter(|_| verdict.host_reason().is_none());
        let mut events: Option<Vec<Event>> = intent.map(|intent| intent.events.clone());
        if rule.status && memory.version == Default::default() {
            self.recall_trouble(&verdict, memory);
        }

        let mut change = self.status_change(&writer.parent, rule, &verdict, intent).await;
        let rest = proposal.and_then(|proposal| self.rest(&writer, change.as_ref().ok(), &proposal.reads, memory));
        if rest.is_some() {
            verdict = Verdict::Host(self.flapping(&writer.written));
            change = self.status_change(&writer.parent, rule, &verdict, intent).await;
        }
        events.iter_mut().for_each(|events| events.extend(change.as_ref().ok().and_then(dropped_fields)));
        match self.write_status(&mut writer, change).await {
            Ok(()) => {}
            Err(None) => return Finished { ending: Ending::Stale, rest, ..Finished::default() },
            // Trouble that came first is the more useful to hear of.
            Err(Some(_)) if verdict.retries() && intent.is_none() => {}
            Err(Some(fault)) => {
                verdict = scrubbed(fault);
                // The plugin's own fields may be what was refused, so the condition may go through without them.
                if intent.take().is_some() {
                    let change = self.status_change(&writer.parent, rule, &verdict, None).await;
                    let _ = self.write_status(&mut writer, change).await;
                }
            }
        }
        let owes_event = self.announce(&verdict, events.as_deref(), memory).await;

        let requeue_after =
            planned.and_then(|intent| intent.requeue_after).map(|seconds| Duration::from_secs(seconds.max(1).into()));
        memory.timer = requeue_after.map(|delay| self.moment.since_epoch + delay);
        memory.version = writer.parent.version.clone();
        memory.idle_requests = writer.idle;
        let is_echo = |written: &&Written| {
            written.is_bookkeeping || proposal.is_none_or(|proposal| !proposal.reads.depend_on(&written.target))
        };
        Finished {
            ending: Ending::Judged(verdict),
            owes_event,
            requeue_after,
            rest,
            echoes: writer.written.iter().filter(is_echo).filter_map(|written| written.version.clone()).collect(),
            writes: writer.written.len(),
            guest_time: proposal.map(|proposal| proposal.guest_time),
        }
    }

    /// The patch to the status that would follow if every write of the proposal went through.
    pub async fn status_patch(&self, proposal: &Proposal) -> Result<Option<serde_json::Value>, Fault> {
        let rule = self.program.rule_for(&self.target.resource, &self.parent);
        let (Some(rule), verdict) = (rule, proposal.verdict()) else { return Ok(None) };
        let intent =
            proposal.result.as_ref().ok().filter(|_| verdict.host_reason().is_none()).map(|checked| &checked.intent);
        Ok(self.status_change(&self.parent, rule, &verdict, intent).await?.patch)
    }

    async fn status_change(
        &self,
        parent: &Object,
        rule: &Reconciles,
        verdict: &Verdict,
        intent: Option<&Intent>,
    ) -> Result<StatusChange, Fault> {
        let resource = &self.target.resource;
        if !rule.status {
            return Ok(StatusChange::default());
        }
        if !resource.has_status {
            let advice = "add `subresources: {status: {}}` to its CRD, or set `status: false` in the Plugin";
            return Err(Reason::KindNotServed.because(format!("{} has no status subresource: {advice}", resource.kind)));
        }
        let schema = self
            .cluster
            .status_schema(resource)
            .await
            .map_err(|error| read_failed(format_args!("the CRD of {}", resource.kind), error))?;
        let now = Timestamp::UNIX_EPOCH.checked_add(self.moment.since_epoch).unwrap_or_default();
        Ok(status::decide(parent, &Report { plugin: &self.program.plugin.name, verdict, intent, schema: &schema, now }))
    }

    async fn write_status(&self, writer: &mut Writer<'_>, change: Result<StatusChange, Fault>) -> Progress {
        let StatusChange { note, patch, is_plugins, .. } = change?;
        if let Some(note) = note {
            writer
                .patch_parent(Verb::Merge, note, true)
                .await
                .map_err(|stop| stop.into_fault(format_args!("annotate {}", self.target)))?;
        }
        let Some(patch) = patch else { return Ok(()) };
        let written = writer.patch_parent(Verb::MergeStatus, patch, !is_plugins).await;
        written.map_err(|stop| stop.into_fault(format_args!("write the status of {}", self.target)))
    }

    fn rest(
        &self,
        writer: &Writer,
        status: Option<&StatusChange>,
        reads: &Reads,
        memory: &mut Memory,
    ) -> Option<Duration> {
        // Clearing `Flapping` is a write too, but must not count as one. Nor must a first run, which most often is the last.
        let clears = || self.ready_condition().is_some_and(|ready| ready.reason == Reason::Flapping.to_string());
        let writes_status = status.is_some_and(|status| status.patch.is_some() && (status.is_plugins || !clears()));
        if (writer.written.is_empty() && !writes_status) || memory.version == Default::default() {
            return None;
        }
        let is_input = |target: &tenon_core::Target| {
            target != &self.target && writer.written.iter().all(|written| written.target != *target)
        };
        let inputs = reads
            .seen
            .iter()
            .filter(|(target, _)| is_input(target))
            .map(|(_, seen)| seen.as_ref().map(|seen| &seen.version));
        let now = self.moment.since_epoch;
        memory.flapping.get_or_insert_default().strike(Strike {
            at: now,
            request: hash_of((self.parent.generation, Arc::as_ptr(&self.program) as usize)),
            inputs: hash_of(inputs.collect::<Vec<_>>()),
            is_prompted: self.parent.version != memory.version
                || memory.timer.is_some_and(|due| now + Duration::from_millis(50) >= due),
        })
    }

    fn flapping(&self, written: &[Written]) -> Fault {
        let planned = written.iter().find(|written| !written.is_bookkeeping);
        // From before the write, since a manager that loses its last field leaves no trace.
        let contested = planned.map_or(Some(&self.parent), |written| written.before.as_ref());
        let entries = contested.map(|object| object.managed_fields()).unwrap_or_default();
        let mut rivals = managed::rivals(&entries, &self.program.manager, planned.is_none());
        rivals.truncate(3);
        let subject = planned.map_or_else(|| "the status".to_owned(), |written| written.target.to_string());
        let advice = match rivals.as_slice() {
            [] => "keep the time and random values out of the plan, or find what removes it".to_owned(),
            rivals => {
                format!("it is also written by {}, so stop that or leave the field out of the plan", rivals.join(", "))
            }
        };
        Reason::Flapping.because(format!("{subject} has to be written again and again, so runs are slowed: {advice}"))
    }

    fn ready_condition(&self) -> Option<Cause> {
        let status = self.parent.field("status");
        let ready = json::items(&status["conditions"]).iter().find(|condition| condition["type"] == "Ready")?;
        Some(Cause { reason: text(&ready["reason"]).into(), message: text(&ready["message"]).into() })
    }

    /// Trouble that the status already shows was announced by an earlier host, even if that Event has expired.
    fn recall_trouble(&self, verdict: &Verdict, memory: &mut Memory) {
        if verdict.is_trouble() && self.ready_condition() == Some(verdict.cause()) {
            memory.announced.note(&Event { warning: true, cause: verdict.cause() }, Origin::Verdict);
        }
    }

    /// Returns whether an Event is worth sending again.
    pub(super) async fn announce(&self, verdict: &Verdict, planned: Option<&[Event]>, memory: &mut Memory) -> bool {
        let mut owes_event = false;
        let (plugin, object) = (&self.program.plugin.name, &self.target);
        for (event, origin) in memory.announced.due(verdict, planned) {
            let (reason, detail) = (&event.cause.reason, &event.cause.message);
            match event.warning {
                true => tracing::warn!(plugin, %object, reason, detail, "trouble"),
                false => tracing::info!(plugin, %object, reason, detail, "news"),
            }
            match self.cluster.emit(object, &self.parent.uid, &event, origin).await {
                Err(error) if !error.is_namespace_terminating() => {
                    tracing::warn!(plugin, %object, %error, "cannot send an Event");
                    if error.is_outage() {
                        memory.announced.doubt(origin);
                        owes_event = true;
                    }
                }
                _ => memory.announced.note(&event, origin),
            }
        }
        owes_event
    }
}

fn dropped_fields(change: &StatusChange) -> Option<Event> {
    let message = || format!("the CRD has no {}: add it to the schema, or stop setting it", change.dropped.join(", "));
    (!change.dropped.is_empty())
        .then(|| Event { warning: true, cause: Cause { reason: "StatusFieldDropped".into(), message: message() } })
}

fn hash_of(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
