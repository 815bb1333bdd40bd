//! Tries a candidate on every live object, and words the verdict.

use std::collections::HashSet;
use std::sync::Arc;

use futures::{StreamExt, stream};
use tenon_core::fault::clip;
use tenon_core::plan::Cause;
use tenon_core::{Fault, Kind, Target};
use tenon_engine::{Comparison, Program, Trial};

use super::attempt::Attempt;
use super::{Accepted, Refusal};
use crate::plugin_status::cause;
use crate::source::Unavailable;
use crate::view::View;

/// Half of the calls that a module may have at once, so that the active one goes on with its own work.
const AT_ONCE: usize = 4;
/// Past this many the verdict is clear, and a candidate that spins should not be waited for on every object.
const ENOUGH_FAILURES: usize = 8;
const NAMED: usize = 3;
pub const HELD: &str = "ApprovalNeeded";
pub const FAILED: &str = "TrialFailed";
/// The objects that are watched for a reason to try again.
const WATCHED: usize = 100;

/// A refusal or hold of one revision, and the objects that it rests on.
///
/// It stands until each of them is seen to be in order. Otherwise a source that is missing for a moment, so that the
/// candidate ends early and deletes nothing, would let it through.
#[derive(Clone)]
pub struct Objection {
    pub revision: String,
    pub cause: Cause,
    /// `None` after a restart, when it may be any of them.
    pub objects: Option<HashSet<Target>>,
    pub losses: Option<usize>,
}

impl Objection {
    fn still_rests_on(&self, parent: &Target, comparison: &Comparison, max_deletes: u32) -> bool {
        let (active, candidate) = (comparison.active_is_complete, comparison.candidate_is_complete);
        let deletes_too_much = self.cause.reason == HELD || self.losses > Some(max_deletes as usize);
        let is_cleared = if deletes_too_much { active && candidate } else { active || candidate };
        !is_cleared && self.objects.as_ref().is_none_or(|objects| objects.contains(parent))
    }
}

impl Attempt {
    /// An idle plugin need not watch the kinds that it may write. In doubt the answer is no.
    async fn has_no_objects(&self) -> bool {
        for rule in &self.plugin.spec.reconciles {
            let Ok(kind) = Kind::parse(&rule.api_version, &rule.kind) else { continue };
            match self.worker.host.discovery.resource(&kind).await {
                Ok(Some(resource)) if self.worker.watch(&resource).is_empty().await == Ok(true) => {}
                Ok(None) => {}
                _ => return false,
            }
        }
        true
    }

    /// Only deletions count for a first revision, and for the active one under new grants. Either can delete only the
    /// children of an earlier revision or Plugin, so with none of those there is nothing to try.
    pub(super) async fn trial(&self, candidate: &Accepted, only_deletions: bool) -> Result<(), Refusal> {
        let revision = &candidate.revision.revision;
        let refuse = |cause, may_pass| Refusal::of(Some(&candidate.revision), Unavailable { cause, may_pass });
        let program = |revision: &Accepted| {
            let plugin = self.plugin.behaving(&revision.behaviour);
            let program = Program::new(plugin, Some(revision.module.clone()), &self.worker.host.settings.namespace);
            let program =
                program.map(|program| program.tried_under(revision.tried.as_ref(), &revision.revision.revision));
            program.map(Arc::new).map_err(|problem| refuse(cause("InvalidSpec", problem), false))
        };
        let trial = Trial { active: self.active.as_ref().map(program).transpose()?, candidate: program(candidate)? };
        let view = || View::new(self.worker.clone(), self.grounds_changed.clone());
        let unlisted = |fault: Fault| refuse(cause("ReadFailed", fault.message), true);
        if only_deletions && (self.has_no_objects().await || !trial.meets_children(&*view()).await.map_err(unlisted)?) {
            return Ok(());
        }
        let parents = trial.parents(&*view()).await.map_err(unlisted)?;

        let max_deletes = self.plugin.spec.rollout.max_deletes;
        let is_now_allowed = |earlier: &Objection| {
            earlier.cause.reason == HELD && earlier.losses.is_some_and(|losses| losses <= max_deletes as usize)
        };
        let earlier =
            self.objection.as_ref().filter(|earlier| earlier.revision == *revision && !is_now_allowed(earlier));
        let mut findings = Findings {
            plugin: &self.plugin.name,
            revision,
            total: parents.len(),
            failures: Vec::new(),
            losses: Vec::new(),
        };
        let compare = async |parent: Target| {
            let view = view();
            (trial.compare(view.clone(), &parent).await, view.take_subscriptions(), parent)
        };
        let mut comparisons = stream::iter(parents).map(compare).buffered(AT_ONCE);
        let (mut objects, mut grounds, mut may_pass, mut is_in_doubt) = (HashSet::new(), Vec::new(), false, false);
        let mut has_own_failure = false;
        while findings.failures.len() < ENOUGH_FAILURES
            && let Some((comparison, subscriptions, parent)) = comparisons.next().await
        {
            let failure = comparison.failure.clone().filter(|_| !only_deletions || comparison.may_pass);
            let is_unproven = earlier.is_some_and(|earlier| earlier.still_rests_on(&parent, &comparison, max_deletes));
            let is_at_fault = failure.is_some() && !comparison.may_pass;
            has_own_failure |= is_at_fault;
            if is_at_fault || is_unproven || comparison.losses().next().is_some() {
                grounds.extend((objects.len() < WATCHED).then_some(subscriptions));
                objects.insert(parent.clone());
            }
            (may_pass, is_in_doubt) = (may_pass || comparison.may_pass, is_in_doubt || is_unproven);
            findings.losses.extend(comparison.losses().cloned());
            findings.failures.extend(failure.map(|failure| (parent, failure)));
            tokio::task::yield_now().await;
        }
        // The cluster's failures say nothing of the candidate: they neither hide a hold nor replace an objection.
        if !has_own_failure && findings.losses.len() > max_deletes as usize {
            findings.failures.clear();
        }
        let is_void = !has_own_failure && !findings.failures.is_empty();
        let objection = match (earlier.filter(|_| is_in_doubt || is_void), findings.objection(max_deletes)) {
            (Some(earlier), _) => earlier.clone(),
            (None, Some(cause)) if is_void => return Err(refuse(cause, may_pass)),
            (None, Some(cause)) => Objection {
                revision: revision.clone(),
                cause,
                objects: Some(objects),
                losses: Some(findings.losses.len()),
            },
            (None, None) => return Ok(()),
        };
        let refusal = refuse(objection.cause.clone(), may_pass);
        Err(Refusal { _grounds: grounds.into_iter().flatten().collect(), objection: Some(objection.into()), ..refusal })
    }
}

struct Findings<'a> {
    plugin: &'a str,
    revision: &'a str,
    total: usize,
    failures: Vec<(Target, Cause)>,
    losses: Vec<Target>,
}

impl Findings<'_> {
    fn objection(&self, max_deletes: u32) -> Option<Cause> {
        let Self { plugin, revision, total, failures, losses } = self;
        let more = |count: usize| if count > NAMED { format!("; and {} more", count - NAMED) } else { String::new() };
        let next = format!(
            "See it all with `tenon diff {plugin}`. To run it all the same: `tenon approve {plugin} {revision}`"
        );
        if !failures.is_empty() {
            let each = failures
                .iter()
                .take(NAMED)
                .map(|(parent, cause)| format!("{parent}: {}: {}", cause.reason, clip(&cause.message, 170)));
            let count = if failures.len() < ENOUGH_FAILURES {
                failures.len().to_string()
            } else {
                format!("at least {}", failures.len())
            };
            let named = clip(&each.collect::<Vec<_>>().join("; "), 640);
            return Some(cause(
                FAILED,
                format!(
                    "revision {revision} would newly fail on {count} of {total} objects: {named}{}. {next}",
                    more(failures.len())
                ),
            ));
        }
        let named = clip(&losses.iter().take(NAMED).map(Target::to_string).collect::<Vec<_>>().join("; "), 600);
        let count = losses.len();
        let message = format!(
            "revision {revision} would delete or recreate {count} objects, and rollout.maxDeletes is {max_deletes}: {named}{}. {next}",
            more(count)
        );
        (count > max_deletes as usize).then(|| cause(HELD, message))
    }
}
