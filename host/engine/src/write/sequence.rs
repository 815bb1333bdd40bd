//! The order of a run's writes: the finalizer, then the plan, and then the clean-up if the parent is being deleted.

use tenon_core::decide::change;
use tenon_core::k8s::write::Cascade;
use tenon_core::spec::Reconciles;
use tenon_core::{Object, Target};

use super::cleanup::{clean_up, repair_owners, set_finalizer};
use super::executor::write_plan;
use super::stop::{Halt, Progress};
use super::writer::Writer;
use crate::children;
use crate::propose::proposal::Proposal;

/// Whether the parent is being deleted and the plugin has nothing against it once its plan is written.
pub fn may_go(parent: &Object, proposal: Option<&Proposal>) -> bool {
    parent.deleting && proposal.map(Proposal::verdict).is_none_or(|verdict| verdict.is_ready() || verdict.is_sending())
}

/// Makes all of a run's writes but that of the status. `proposal` is `None` if the plugin was not called.
pub async fn write_all(
    writer: &mut Writer<'_>,
    proposal: Option<&Proposal>,
    rule: &Reconciles,
    cascade: Option<Cascade>,
) -> Progress {
    let context = writer.context;
    let checked = proposal.map(|proposal| proposal.result.as_ref());
    let had_finalizer = context.has_finalizer(context.parent);
    let needs_finalizer = rule.finalize || matches!(checked, Some(Ok(checked)) if checked.needs_finalizer);
    if needs_finalizer {
        set_finalizer(writer, true).await?;
    }
    let is_last_run = may_go(context.parent, proposal);
    let progress = match checked {
        Some(Ok(checked)) => write_plan(writer, checked, is_last_run).await,
        Some(Err(fault)) => Err(fault.clone().into()),
        None => Ok(()),
    };
    if is_last_run && progress.is_ok() {
        return Box::pin(clean_up(writer, cascade)).await;
    }
    if progress == Err(Halt::Stale) || context.parent.deleting {
        return progress;
    }
    // A complete plan has dealt with every child. After any other, the children must still go with the right parent.
    if progress.is_err() || !matches!(checked, Some(Ok(checked)) if checked.intent.outcome.is_complete()) {
        let repaired = Box::pin(repair_owners(writer)).await;
        if repaired == Err(Halt::Stale) {
            return repaired;
        }
    }
    if had_finalizer && !needs_finalizer {
        let family = context.family();
        let is_unowned =
            |target: &Target, child: &Object| !family.can_own(target) && change::is_prunable(target, child, &family);
        let unowned = Box::pin(children::find(context, &family, is_unowned)).await;
        if unowned.found.is_empty() && unowned.faults.is_empty() {
            set_finalizer(writer, false).await?;
        }
    }
    progress
}
