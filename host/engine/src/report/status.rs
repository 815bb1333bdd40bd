//! Works out and writes the parent's status.

use jiff::Timestamp;
use serde_json::Value;
use tenon_core::decide::status::{self, Report, StatusChange, Verdict};
use tenon_core::json::{self, text};
use tenon_core::k8s::write::Verb;
use tenon_core::plan::Cause;
use tenon_core::plan::intent::Intent;
use tenon_core::spec::Reconciles;
use tenon_core::{Fault, Object, Reason};

use crate::context::Context;
use crate::propose::proposal::Proposal;
use crate::requests::read_failed;
use crate::write::stop::Progress;
use crate::write::writer::Writer;

/// The patch to the status that would follow if every write of the proposal went through.
pub async fn proposed_patch(context: &Context<'_>, proposal: &Proposal) -> Result<Option<Value>, Fault> {
    let rule = context.program.rule_for(&context.target.resource, context.parent);
    let (Some(rule), verdict) = (rule, proposal.verdict()) else { return Ok(None) };
    let intent =
        proposal.result.as_ref().ok().filter(|_| verdict.host_reason().is_none()).map(|checked| &checked.intent);
    Ok(change(context, context.parent, rule, &verdict, intent).await?.patch)
}

/// What must change in the status of this version of the parent for it to show the verdict.
pub async fn change(
    context: &Context<'_>,
    parent: &Object,
    rule: &Reconciles,
    verdict: &Verdict,
    intent: Option<&Intent>,
) -> Result<StatusChange, Fault> {
    let resource = &context.target.resource;
    if !rule.status {
        return Ok(StatusChange::default());
    }
    if !resource.has_status {
        let advice = "add `subresources: {status: {}}` to its CRD, or set `status: false` in the Plugin";
        return Err(Reason::KindNotServed.because(format!("{} has no status subresource: {advice}", resource.kind)));
    }
    let schema = context
        .cluster()
        .status_schema(resource)
        .await
        .map_err(|error| read_failed(format_args!("the CRD of {}", resource.kind), error))?;
    let now = Timestamp::UNIX_EPOCH.checked_add(context.now()).unwrap_or_default();
    Ok(status::decide(parent, &Report { plugin: &context.program.plugin.name, verdict, intent, schema: &schema, now }))
}

/// Writes a change, or gives the fault that kept it from being worked out.
pub async fn write(writer: &mut Writer<'_>, change: Result<StatusChange, Fault>) -> Progress {
    let StatusChange { note, patch, changes_plugin_fields, .. } = change?;
    if let Some(note) = note {
        writer.annotate_parent(note).await?;
    }
    let Some(patch) = patch else { return Ok(()) };
    let written = writer.patch_parent(Verb::MergeStatus, patch, !changes_plugin_fields).await;
    written.map_err(|stop| stop.during(format_args!("write the status of {}", writer.context.target)))
}

/// The parent's `Ready` condition, with the generation that it is about.
pub fn ready_condition(parent: &Object) -> Option<(Cause, Option<i64>)> {
    let status = parent.field("status");
    let ready = json::items(&status["conditions"]).iter().find(|condition| condition["type"] == "Ready")?;
    let cause = Cause { reason: text(&ready["reason"]).into(), message: text(&ready["message"]).into() };
    Some((cause, ready["observedGeneration"].as_i64()))
}
