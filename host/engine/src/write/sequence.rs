//! The order of a run's writes: the finalizer, then the plan, and then the clean-up if the parent is leaving.

use tenon_core::decide::change;
use tenon_core::k8s::write::Cascade;
use tenon_core::spec::Reconciles;
use tenon_core::{Object, Target};

use super::cleanup::{clean_up, release_opted_out, repair_owners, set_finalizer};
use super::executor::write_plan;
use super::stop::{Halt, Progress};
use super::writer::Writer;
use crate::children;
use crate::context::Context;
use crate::propose::proposal::Proposal;

/// Whether the parent is leaving, and the plugin has nothing against that once its plan is written.
pub fn may_go(context: &Context<'_>, proposal: Option<&Proposal>) -> bool {
    context.is_leaving()
        && proposal.map(Proposal::verdict).is_none_or(|verdict| verdict.is_ready() || verdict.is_sending())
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
    if needs_finalizer && !context.has_opted_out() {
        set_finalizer(writer, true).await?;
    }
    let is_last_run = may_go(context, proposal);
    let progress = match checked {
        Some(Ok(checked)) => write_plan(writer, checked, is_last_run).await,
        Some(Err(fault)) => Err(fault.clone().into()),
        None => Ok(()),
    };
    if is_last_run && progress.is_ok() {
        return match context.parent.deleting {
            true => Box::pin(clean_up(writer, cascade)).await,
            false => Box::pin(release_opted_out(writer)).await,
        };
    }
    if progress == Err(Halt::Stale) || context.is_leaving() {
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
        if unowned.found.is_empty() && unowned.faults.is_empty() && unowned.unseen.is_empty() {
            set_finalizer(writer, false).await?;
        }
    }
    progress
}
