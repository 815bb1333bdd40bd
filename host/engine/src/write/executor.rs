//! How a real run carries out the writes of a walk, and how it words those that fail.

use serde_json::{Value, json};
use tenon_core::decide::change::{Change, repeated_key};
use tenon_core::decide::deletion::REPLICAS_ANNOTATION;
use tenon_core::k8s::write::{Cascade, Verb};
use tenon_core::{ApiError, ErrorKind, Fault, Object, Reason, Target};

use super::send_log::SendLog;
use super::stop::{Halt, Progress, Stop};
use super::writer::Writer;
use super::{change, send};
use crate::context::Context;
use crate::propose::proposal::{Checked, ObjectDecision, Pruning};
use crate::propose::sends::SendDecision;
use crate::requests;
use crate::walk::{Executor, Failure, FailureKind, walk};
use crate::why::Why;

/// Writes a plan's entries, and prunes. `is_last_run` says that the parent goes once they are written.
pub async fn write_plan(writer: &mut Writer<'_>, checked: &Checked, is_last_run: bool) -> Progress {
    writer.deletions.extend(checked.objects().filter_map(ObjectDecision::at_risk).map(|live| live.uid.clone()));
    let (context, earlier_sends) = (writer.context, writer.sends.log.clone());
    match walk(context, checked, &mut Writing { writer, earlier_sends, is_last_run }).await? {
        Some(fault) => Err(fault.into()),
        None => Ok(()),
    }
}

/// The executor that really writes.
struct Writing<'w, 'a> {
    writer: &'w mut Writer<'a>,
    earlier_sends: SendLog,
    is_last_run: bool,
}

impl Executor for Writing<'_, '_> {
    type Stop = Halt;

    fn parent(&self) -> &Object {
        &self.writer.parent
    }

    async fn write_object(&mut self, decision: &ObjectDecision) -> Result<Option<Failure>, Halt> {
        let target = &decision.target;
        let change = match &decision.change {
            Ok(None) => return Ok(None),
            Ok(Some(change)) => change,
            Err(_)
                if decision.is_terminating && Box::pin(is_namespace_terminating(self.writer.context, target)).await =>
            {
                return Ok(Some(terminating(target)));
            }
            Err(fault) => return Ok(Some(fault.clone().into())),
        };
        let why = why(decision, change, self.writer.repeats_last_plan);
        match change::carry_out(self.writer.because(why), target, change, !decision.needs_approval).await {
            Ok(()) => Ok(None),
            Err(Stop::Stale) => Err(Halt::Stale),
            Err(Stop::Failed(fault)) => Ok(Some(fault.into())),
            Err(Stop::Refused(error)) => Ok(Some(refused(target, change, &error))),
        }
    }

    async fn send(&mut self, decision: &SendDecision) -> Result<Option<Failure>, Halt> {
        let writer = self.writer.because(Why::Send);
        let fault = Box::pin(send::carry_out(writer, decision, &self.earlier_sends, self.is_last_run)).await?;
        Ok(fault.map(Failure::from))
    }

    async fn set_owners(&mut self, patch: Value) -> Result<Option<Failure>, Halt> {
        let Err(stop) = self.writer.patch_parent(Verb::Merge, patch, false).await else { return Ok(None) };
        let fault = stop.during(format_args!("set the owners of {}", self.writer.context.target)).into_fault()?;
        Ok(Some(fault.into()))
    }

    async fn entries_written(&mut self, is_complete: bool) -> Progress {
        self.writer.has_written_entries = true;
        // Every recreated child now exists again, so the replica counts that were noted for them have been used.
        if is_complete && self.writer.parent.annotations.get(REPLICAS_ANNOTATION).is_some() {
            self.writer.annotate_parent(json!({"metadata": {"annotations": {REPLICAS_ANNOTATION: null}}})).await?;
        }
        Ok(())
    }

    async fn prune(&mut self, pruning: Pruning) -> Result<Vec<Fault>, Halt> {
        let Pruning { due, warnings, mut faults, .. } = pruning;
        self.writer.warnings = warnings;
        faults.extend(self.writer.delete_all(&due, Cascade::Background).await?);
        Ok(faults)
    }
}

/// A missing child and a patched object carry no note of an earlier plan, so for those only the last run can tell.
fn why(decision: &ObjectDecision, change: &Change, repeats_last_plan: bool) -> Why {
    match change {
        Change::Delete { .. } => Why::Prune,
        Change::Patch { .. } if !decision.is_patch => Why::Bookkeeping,
        Change::Create(_) | Change::Patch { .. } if repeats_last_plan => Why::Drift,
        Change::Create(_) => Why::New,
        Change::Patch { .. } => Why::PlanChanged,
        Change::Update(update) if update.adopt => Why::New,
        Change::Update(update) if update.is_new_plan => Why::PlanChanged,
        Change::Update(update) if update.drift.is_empty() => Why::Bookkeeping,
        Change::Update(_) => Why::Drift,
    }
}

/// The host may have no right to read Namespaces, but admission refuses a create there before it validates it.
async fn is_namespace_terminating(context: &Context<'_>, target: &Target) -> bool {
    let Target { resource, name, .. } = target;
    let empty = json!({"apiVersion": resource.api_version, "kind": resource.kind, "metadata": {"name": name}});
    requests::dry_run(context, target, Verb::Create(empty)).await.is_err_and(|error| error.is_namespace_terminating())
}

fn terminating(target: &Target) -> Failure {
    let message = format!(
        "cannot create {target}: the namespace {} is being terminated, so take it out of the plan",
        target.namespace
    );
    Failure { fault: Reason::WriteFailed.because(message), kind: FailureKind::NamespaceTerminating }
}

fn refused(target: &Target, change: &Change, error: &ApiError) -> Failure {
    if error.is_namespace_terminating() {
        return terminating(target);
    }
    if let Some(repeated) = error.repeated_key() {
        return repeated_key(target, &repeated).into();
    }
    let mut message = format!("cannot {} {target}: {error}", change.verb());
    if error.is_immutable_field() && matches!(change, Change::Update(update) if !update.recreate) {
        message += ". Delete it, or apply it with recreate";
    }
    let is_taken = error.is_only_a_collision() || matches!(error.kind, ErrorKind::BadRequest | ErrorKind::Forbidden);
    Failure {
        fault: Reason::WriteFailed.because(message),
        kind: if is_taken { FailureKind::Taken } else { FailureKind::Other },
    }
}
