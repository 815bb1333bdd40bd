//! The middle of a run: the finalizer, the plan's entries in order, the prune, and the clean-up of a deleted parent.
//! Rare steps are boxed, so that their state is not part of every run's.

use serde_json::json;
use tenon_core::api::{ApiError, Cascade, Verb};
use tenon_core::change::{self, Change};
use tenon_core::child::is_retained;
use tenon_core::deletion::REPLICAS_MARK;
use tenon_core::plugin::Reconciles;
use tenon_core::{Fault, Object, Reason, Target, deletion, parent};

use super::Progress;
use crate::children::{Child, Children, MAY_BE_A_COPY, not_pruned};
use crate::writer::{Halt, Stop, Writer};
use crate::{Checked, Decision, Proposal, Run};

/// An entry of the plan that could not be written.
struct Failure {
    fault: Fault,
    cause: Cause,
}

#[derive(PartialEq)]
enum Cause {
    /// Nothing can be made in its namespace ever again, so the rest of the plan need not wait for it.
    NamespaceTerminating,
    /// An address, a quota or a name that admission keeps unique may be in use by a child that the plan drops.
    Taken,
    Other,
}

impl Run {
    pub(super) async fn write(
        &self,
        writer: &mut Writer<'_>,
        proposal: Option<&Proposal>,
        rule: &Reconciles,
    ) -> Progress {
        let checked = proposal.map(|proposal| proposal.result.as_ref());
        let is_held = self.has_finalizer(&self.parent);
        let needs_finalizer = rule.finalize || matches!(checked, Some(Ok(checked)) if checked.needs_finalizer);
        if needs_finalizer {
            self.hold(writer, true).await?;
        }
        let progress = match checked {
            Some(Ok(checked)) => self.write_plan(writer, checked).await,
            Some(Err(fault)) => Err(fault.clone().into()),
            None => Ok(()),
        };
        if self.may_go(proposal) && progress.is_ok() {
            return Box::pin(self.clean_up(writer)).await;
        }
        if progress == Err(Halt::Stale) || self.parent.deleting {
            return progress;
        }
        // A complete plan has dealt with every child. After any other, the rest must still go with the right parent.
        if progress.is_err() || !matches!(checked, Some(Ok(checked)) if checked.intent.outcome.is_complete()) {
            let repaired = Box::pin(self.repair_owners(writer)).await;
            if repaired == Err(Halt::Stale) {
                return repaired;
            }
        }
        if is_held && !needs_finalizer {
            let family = self.family();
            let is_far = |target: &Target, child: &Object| {
                !family.can_own(target) && change::is_prunable(target, child, &family)
            };
            let far = Box::pin(self.children(&family, is_far)).await;
            if far.found.is_empty() && far.faults.is_empty() {
                self.hold(writer, false).await?;
            }
        }
        progress
    }

    async fn hold(&self, writer: &mut Writer<'_>, wanted: bool) -> Progress {
        writer.hold(wanted).await.map_err(|stop| stop.during(format_args!("change the finalizers of {}", self.target)))
    }

    async fn write_plan(&self, writer: &mut Writer<'_>, checked: &Checked) -> Progress {
        writer.deletions.extend(checked.decisions.iter().filter_map(Decision::at_risk).map(|live| live.uid.clone()));
        let (mut failures, mut is_cut_short) = (Vec::new(), false);
        for stage in checked.decisions.chunk_by(|one, next| one.stage == next.stage) {
            is_cut_short = !failures.is_empty();
            if is_cut_short {
                break;
            }
            for decision in stage {
                failures.extend(self.write_entry(writer, decision).await?);
            }
        }
        let is_complete = checked.intent.outcome.is_complete() && failures.is_empty() && !self.parent.deleting;
        if let Some(patch) = parent::own(&writer.parent, &self.program.plugin.name, &checked.owners, is_complete)
            && let Err(stop) = writer.patch_parent(Verb::Merge, patch, false).await
        {
            let fault = stop.during(format_args!("set the owners of {}", self.target)).into_fault()?;
            failures.push(Failure { fault, cause: Cause::Other });
        }
        writer.has_written_entries = failures.is_empty();
        if failures.is_empty()
            && checked.intent.outcome.is_complete()
            && writer.parent.marks.get(REPLICAS_MARK).is_some()
        {
            let forget = json!({"metadata": {"annotations": {REPLICAS_MARK: null}}});
            let forgotten = writer.patch_parent(Verb::Merge, forget, true).await;
            forgotten.map_err(|stop| stop.during(format_args!("annotate {}", self.target)))?;
        }

        let may_prune = !is_cut_short && failures.iter().all(|failure| failure.cause == Cause::NamespaceTerminating);
        let may_be_in_the_way = failures.iter().any(|failure| failure.cause == Cause::Taken);
        let mut faults: Vec<_> = failures.into_iter().map(|failure| failure.fault).collect();
        if may_prune {
            // Only now are the children looked for, so that a kind which is slow to list holds up no entry.
            let pruning = self.pruning(checked).await;
            writer.warnings = pruning.warnings;
            faults.extend(pruning.faults);
            faults.extend(self.delete_all(writer, &pruning.due, Cascade::Background).await?);
        }
        let Some(mut fault) = Fault::join(&faults) else { return Ok(()) };
        if may_be_in_the_way {
            fault.message += &Box::pin(self.advice_on_prunes(checked)).await;
        }
        Err(fault.into())
    }

    async fn advice_on_prunes(&self, checked: &Checked) -> String {
        let pruning = self.pruning(checked).await;
        let waiting: Vec<_> = pruning.due.iter().chain(&pruning.over_limit).map(|(target, _)| target).collect();
        if waiting.is_empty() {
            return String::new();
        }
        let named = deletion::name_some(waiting.into_iter());
        format!(
            ". Waiting to be pruned once all entries are written: {named}. If one is in the way, plan a `delete` of it first"
        )
    }

    /// Gives the entry's failure, if any. Only a stale run is an error, since that alone stops the other entries.
    async fn write_entry(&self, writer: &mut Writer<'_>, decision: &Decision) -> Result<Option<Failure>, Halt> {
        let target = &decision.target;
        let change = match &decision.change {
            Ok(None) => return Ok(None),
            Ok(Some(change)) => change,
            Err(_) if decision.is_lingering && Box::pin(self.is_namespace_terminating(target)).await => {
                return Ok(Some(terminating(target)));
            }
            Err(fault) => return Ok(Some(Failure { fault: fault.clone(), cause: Cause::Other })),
        };
        match writer.change(target, change, !decision.needs_approval).await {
            Ok(()) => Ok(None),
            Err(Stop::Stale) => Err(Halt::Stale),
            Err(Stop::Failed(fault)) => Ok(Some(Failure { fault, cause: Cause::Other })),
            Err(Stop::Refused(error)) => Ok(Some(refused(target, change, &error))),
        }
    }

    /// The host may have no right to read Namespaces, but admission refuses a create there before it validates it.
    async fn is_namespace_terminating(&self, target: &Target) -> bool {
        let Target { resource, name, .. } = target;
        let empty = json!({"apiVersion": resource.api_version, "kind": resource.kind, "metadata": {"name": name}});
        self.request(target, Verb::Create(empty), true).await.is_err_and(|error| error.is_namespace_terminating())
    }

    /// Goes on past a failure, and gives the faults.
    async fn delete_all(
        &self,
        writer: &mut Writer<'_>,
        children: &[Child],
        cascade: Cascade,
    ) -> Result<Vec<Fault>, Halt> {
        writer.deletions.extend(children.iter().map(|(_, child)| child.uid.clone()));
        let mut faults = Vec::new();
        for (target, child) in children {
            if let Err(stop) = writer.delete(target, child, false, cascade).await {
                faults.push(stop.during(format_args!("delete {target}")).into_fault()?);
            }
        }
        Ok(faults)
    }

    /// Puts right each reference to this very parent that names an old version, or that should not be there.
    pub(super) async fn repair_owners(&self, writer: &mut Writer<'_>) -> Progress {
        let family = self.family();
        let is_outdated = |target: &Target, child: &Object| {
            !child.deleting
                && deletion::owns(&self.parent, child)
                && family.has_outdated_controller(target, child, false)
        };
        let Children { found, mut faults, .. } = self.children(&family, is_outdated).await;
        for (target, child) in found {
            let retain = is_retained(&target, &child);
            if let Err(stop) = writer.change(&target, &change::reclaim(&target, child, retain, &family), false).await {
                faults.push(stop.during(format_args!("set the owners of {target}")).into_fault()?);
            }
        }
        Fault::join(&faults).map_or(Ok(()), |fault| Err(fault.into()))
    }

    /// Does for a deleted parent's children what the garbage collector cannot, and then lets the parent go.
    async fn clean_up(&self, writer: &mut Writer<'_>) -> Progress {
        if parent::keeps_children(&self.parent) {
            self.repair_owners(writer).await?;
            return self.hold(writer, false).await;
        }
        // The garbage collector removes the others, but not one that a recreated parent has yet to reclaim.
        let family = self.family();
        let is_ours_to_delete = |target: &Target, child: &Object| {
            !is_retained(target, child) && (!family.can_own(target) || child.controller().is_none())
        };
        let mut children = self.children(&family, is_ours_to_delete).await;
        // A kind that cannot be read may hold the child which shows that the others should stay.
        if let Some(fault) = Fault::join(&children.faults) {
            return Err(fault.into());
        }
        children.found.retain(|(_, child)| !child.deleting);
        let cascade = self.cascade.or(parent::cascade(&self.parent)).unwrap_or(Cascade::Background);
        if let Some(fault) = Fault::join(&self.delete_all(writer, &children.found, cascade).await?) {
            return Err(fault.into());
        }
        let is_mortal = |target: &Target, child: &Object| !is_retained(target, child);
        if cascade == Cascade::Foreground && !self.children(&family, is_mortal).await.found.is_empty() {
            return Ok(());
        }
        self.warn_once(not_pruned(&children.unproven, MAY_BE_A_COPY)).await;
        self.hold(writer, false).await
    }
}

fn terminating(target: &Target) -> Failure {
    let message = format!(
        "cannot create {target}: the namespace {} is being terminated, so take it out of the plan",
        target.namespace
    );
    Failure { fault: Reason::WriteFailed.because(message), cause: Cause::NamespaceTerminating }
}

fn refused(target: &Target, change: &Change, error: &ApiError) -> Failure {
    if error.is_namespace_terminating() {
        return terminating(target);
    }
    if let Some(repeated) = error.repeated_key() {
        return Failure { fault: change::repeated_key(target, &repeated), cause: Cause::Other };
    }
    let mut message = format!("cannot {} {target}: {error}", change.verb());
    if error.tells_of_immutability() && matches!(change, Change::Update(update) if !update.recreate) {
        message += ". Delete it, or apply it with recreate";
    }
    let is_taken = error.is_only_in_the_way() || (matches!(error.code, 400 | 403) && !error.is_passing());
    Failure { fault: Reason::WriteFailed.because(message), cause: if is_taken { Cause::Taken } else { Cause::Other } }
}
