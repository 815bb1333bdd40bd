//! Runs two revisions in one frozen environment, and judges what the candidate does differently.

use std::collections::HashSet;
use std::sync::Arc;

use tenon_core::decide::status::Verdict;
use tenon_core::spec::Reconciles;
use tenon_core::{Fault, Target, json};

use super::comparison::Comparison;
use super::dry_run;
use super::preview::Preview;
use crate::cluster::Cluster;
use crate::describe;
use crate::environment::Environment;
use crate::program::Program;
use crate::propose::sends::SendDecision;
use crate::survey::{Gap, Survey};

/// Two revisions of one Plugin, to be compared object by object.
pub struct Trial {
    /// The revision that runs today. With none, every failure and every deletion is the candidate's.
    pub active: Option<Arc<Program>>,
    /// The revision that would replace it.
    pub candidate: Arc<Program>,
}

impl Trial {
    /// The objects that the candidate would run for, or whose children it would prune because it does not select them.
    /// Also gives the reason for each namespace that is left out.
    pub async fn parents(&self, cluster: &dyn Cluster) -> Result<(Vec<Target>, Vec<Fault>), Fault> {
        let (mut parents, left_out) = self.accept(Survey::of_parents(&self.candidate, cluster).await)?;
        parents.extend(self.accept(Survey::of_opt_outs(&self.candidate, cluster).await)?.0);
        Ok((parents, left_out))
    }

    /// Whether the cluster has children of an earlier Plugin of this name.
    pub async fn meets_children(&self, cluster: &dyn Cluster) -> Result<bool, Fault> {
        Ok(!self.accept(Survey::of_children(&self.candidate, cluster).await)?.0.is_empty())
    }

    /// Gives what a survey found and what it could not see, unless the trial cannot do without that.
    fn accept(&self, Survey { found, gaps, has_listed }: Survey) -> Result<(Vec<Target>, Vec<Fault>), Fault> {
        let excuse = |Gap { fault, denied_in }| match has_listed && denied_in.is_some_and(|it| self.may_leave_out(&it))
        {
            true => Ok(fault),
            false => Err(fault),
        };
        let left_out = gaps.into_iter().map(excuse).collect::<Result<_, _>>()?;
        Ok((found.into_iter().map(|(target, _)| target).collect(), left_out))
    }

    /// A missing right in one namespace must not keep a plugin out of the others. But it must not let a revision that
    /// behaves differently take over there untried.
    fn may_leave_out(&self, namespace: &str) -> bool {
        let is_reconciled =
            |program: &Program| program.plugin.spec.reconciles.iter().any(|it| it.scope().includes(namespace));
        let is_new = |active: &Arc<Program>| is_reconciled(&self.candidate) && !is_reconciled(active);
        self.active.as_ref().is_none_or(is_new) || self.only_moves()
    }

    /// Whether the candidate differs from the active revision in its `namespaces`, and in nothing else.
    fn only_moves(&self) -> bool {
        let Some(active) = &self.active else { return false };
        let (old, new) = (&active.plugin.spec, &self.candidate.plugin.spec);
        let digest = |program: &Program| program.module.as_ref().map(|module| module.digest.clone());
        let anywhere = |rule: &Reconciles| Reconciles { namespaces: None, ..rule.clone() };
        old.reconciles != new.reconciles
            && old.reconciles.iter().map(anywhere).eq(new.reconciles.iter().map(anywhere))
            && (digest(active), &old.config) == (digest(&self.candidate), &new.config)
    }

    /// Runs both revisions for one object, with the same reads, replies, clock and seed. Its only writes are dry runs,
    /// and it makes no send.
    pub async fn compare(&self, environment: Environment, parent: &Target) -> Comparison {
        let frozen = environment.freeze();
        let previews = async {
            let new = Preview::of(&self.candidate, frozen.fork(), parent).await?;
            let old = match self.active.as_ref().filter(|_| new.is_some()) {
                Some(active) => Preview::of(active, frozen.fork(), parent).await?,
                None => None,
            };
            Ok((old, new))
        };
        let (old, new) = match previews.await {
            Ok((old, Some(new))) => (old, new),
            Ok((_, None)) => {
                return Comparison { active_is_complete: true, candidate_is_complete: true, ..Comparison::default() };
            }
            Err(fault) => {
                return Comparison {
                    failure: Some(Verdict::Host(fault).cause()),
                    is_transient: true,
                    is_changed: true,
                    ..Comparison::default()
                };
            }
        };
        let mut comparison = dry_run::differences(&new, old.as_ref()).await;
        if comparison.is_transient && old.is_some() && self.only_moves() {
            // The same code already runs this object, so the cluster's failure here hides nothing of the candidate.
            (comparison.failure, comparison.is_transient) = (None, false);
        } else if let Some(unseen) =
            new.unseen().filter(|_| self.active.is_some() && comparison.failure.is_none() && !self.only_moves())
        {
            (comparison.failure, comparison.is_transient) = (Some(Verdict::Host(unseen.clone()).cause()), true);
        }
        comparison.is_changed = comparison.is_transient || old.as_ref().is_some_and(|old| !old.does_the_same_as(&new));
        comparison.sends = new_sends(&new, old.as_ref());
        if !comparison.differences.is_empty() {
            comparison.reply_scrubber = new.proposal.record.reply_scrubber();
        }
        let failed = new.proposal.record.failed_request();
        comparison.is_unreachable =
            failed.is_some() && old.as_ref().is_some_and(|old| old.proposal.record.failed_request() == failed);
        comparison.candidate_is_complete = new.is_complete();
        comparison.active_is_complete = old.as_ref().is_none_or(Preview::is_complete);
        // Deletions that wait for approval are no failure of the plan, so they excuse only the same in the candidate.
        let can_excuse = |old: &Preview| !old.awaits_approval() || new.awaits_approval();
        if let Some(old) = old.filter(|old| comparison.failure.is_some() && !comparison.is_transient && can_excuse(old))
        {
            // That the active revision fails too is an excuse only if it would go on failing.
            let excuse = dry_run::differences(&old, None).await;
            comparison.is_transient = excuse.is_transient;
            comparison.failure.take_if(|_| excuse.failure.is_some() && !excuse.is_transient);
        }
        comparison
    }
}

/// Describes the sends of `new` that `old` would not make.
fn new_sends(new: &Preview, old: Option<&Preview>) -> Vec<serde_json::Value> {
    let known: HashSet<_> = old.iter().flat_map(|old| old.sends()).map(SendDecision::identity).collect();
    let only_new = new.sends().filter(|send| !known.contains(&send.identity()));
    let mut described: Vec<_> = only_new.map(|send| describe::request(&send.request, true)).collect();
    if !described.is_empty() {
        let texts = described.iter_mut().flat_map(|request| json::strings_mut(request, &["endpoint", "method"]));
        new.proposal.scrubber().scrub_all(texts.collect());
    }
    described
}
