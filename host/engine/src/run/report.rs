//! The end of a run: whether the object is flapping, its status, and its Events.

use std::time::Duration;

use jiff::Timestamp;
use tenon_core::api::Verb;
use tenon_core::fault::clip;
use tenon_core::intent::Intent;
use tenon_core::json::{self, text};
use tenon_core::plan::{Cause, Event};
use tenon_core::plugin::Reconciles;
use tenon_core::status::{self, Report, StatusChange, Verdict};
use tenon_core::{Fault, Object, Reason};

use super::{Ending, Finished, Memory, Progress};
use crate::reads::read_failed;
use crate::writer::{Halt, Writer, Written};
use crate::{Origin, Proposal, Run};

/// More than a condition can show. A plugin can make a message as long as its plan.
const MAX_SCRUBBED: usize = 16 << 10;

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
            Verdict::Host(fault.reason.because(scrubber.scrub(&clip(&fault.message, MAX_SCRUBBED))))
        };
        let mut verdict = if let Verdict::Host(fault) = verdict { scrubbed(fault) } else { verdict };
        let planned = proposal.and_then(|proposal| proposal.result.as_ref().ok()).map(|checked| &checked.intent);
        let mut intent = planned.filter(|_| verdict.host_reason().is_none() || writer.has_written_entries);
        let mut events: Option<Vec<Event>> = intent.map(|intent| intent.events.clone());
        if rule.status && memory.version == Default::default() {
            self.recall_trouble(&verdict, memory);
        }

        let mut change = self.status_change(&writer.parent, rule, &verdict, intent).await;
        let slowdown = proposal.and_then(|proposal| self.slowdown(&writer, change.as_ref().ok(), proposal, memory));
        let (rest, calm_in) = slowdown.as_ref().map_or((None, None), |it| (it.rest, Some(it.calm_in)));
        // Between two writes too many, other trouble is the more useful to hear of.
        if let Some(slowdown) = slowdown.filter(|_| rest.is_some() || !verdict.is_trouble()) {
            verdict = Verdict::Host(slowdown.fault);
            change = self.status_change(&writer.parent, rule, &verdict, intent).await;
        }
        writer.warnings.extend(change.as_ref().ok().and_then(dropped_fields));
        events.iter_mut().for_each(|events| events.append(&mut writer.warnings));
        match self.write_status(&mut writer, change).await {
            Ok(()) => {}
            Err(Halt::Stale) => return Finished { ending: Ending::Stale, rest, ..Finished::default() },
            // Trouble that came first is the more useful to hear of.
            Err(Halt::Failed(_)) if verdict.retries() && intent.is_none() => {}
            Err(Halt::Failed(fault)) => {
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
            requeue_after: requeue_after.into_iter().chain(calm_in).min(),
            rest,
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
                .map_err(|stop| stop.during(format_args!("annotate {}", self.target)))?;
        }
        let Some(patch) = patch else { return Ok(()) };
        let written = writer.patch_parent(Verb::MergeStatus, patch, !is_plugins).await;
        written.map_err(|stop| stop.during(format_args!("write the status of {}", self.target)))
    }

    /// With the generation that it is about.
    pub(super) fn ready_condition(&self) -> Option<(Cause, Option<i64>)> {
        let status = self.parent.field("status");
        let ready = json::items(&status["conditions"]).iter().find(|condition| condition["type"] == "Ready")?;
        let cause = Cause { reason: text(&ready["reason"]).into(), message: text(&ready["message"]).into() };
        Some((cause, ready["observedGeneration"].as_i64()))
    }

    /// Trouble that the status already shows was announced by an earlier host, even if that Event has expired.
    fn recall_trouble(&self, verdict: &Verdict, memory: &mut Memory) {
        if verdict.is_trouble() && self.ready_condition().is_some_and(|(ready, _)| ready == verdict.cause()) {
            memory.announced.note(&Event { warning: true, cause: verdict.cause() }, Origin::Verdict);
        }
    }

    /// Sends at once a Warning about something that no later run could tell of.
    pub(crate) async fn warn_once(&self, warning: Option<Event>) {
        let Some(warning) = warning else { return };
        let (plugin, object, Cause { reason, message }) = (&self.program.plugin.name, &self.target, &warning.cause);
        tracing::warn!(plugin, %object, reason, detail = message, "trouble");
        if let Err(error) = self.cluster.emit(object, &self.parent.uid, &warning, Origin::Plugin).await {
            tracing::warn!(plugin, %object, %error, "cannot send an Event");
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
