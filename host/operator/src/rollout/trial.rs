//! Tries a candidate on every live object, and words the verdict.

use std::sync::Arc;

use futures::{StreamExt, stream};
use tenon_core::fault::clip;
use tenon_core::plan::Cause;
use tenon_core::{Fault, Target};
use tenon_engine::{Program, Trial};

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
/// The objects that are watched for a reason to try again.
const WATCHED: usize = 100;

impl Attempt {
    pub(super) async fn trial(&self, candidate: &Accepted) -> Result<(), Refusal> {
        let refuse = |cause, may_pass| Refusal::of(Some(&candidate.revision), Unavailable { cause, may_pass });
        let program = |revision: &Accepted| {
            let plugin = self.plugin.behaving(&revision.behaviour);
            Program::new(plugin, Some(revision.module.clone()), &self.worker.host.settings.namespace)
                .map(Arc::new)
                .map_err(|problem| refuse(cause("InvalidSpec", problem), false))
        };
        let trial = Trial { active: self.active.as_ref().map(program).transpose()?, candidate: program(candidate)? };
        let view = || View::new(self.worker.clone(), self.grounds_changed.clone());
        let unlisted = |fault: Fault| refuse(cause("TrialFailed", fault.message), true);
        let parents = trial.parents(&*view()).await.map_err(unlisted)?;

        let total = parents.len();
        let compare = async |parent: Target| {
            let view = view();
            (trial.compare(view.clone(), &parent).await, view.take_subscriptions(), parent)
        };
        let mut comparisons = stream::iter(parents).map(compare).buffered(AT_ONCE);
        let (mut failures, mut losses, mut grounds, mut may_pass) = (Vec::new(), Vec::new(), Vec::new(), false);
        while failures.len() < ENOUGH_FAILURES
            && let Some((comparison, subscriptions, parent)) = comparisons.next().await
        {
            if comparison.failure.is_some() || (comparison.losses().next().is_some() && grounds.len() < WATCHED) {
                grounds.push(subscriptions);
            }
            losses.extend(comparison.losses().cloned());
            may_pass |= comparison.may_pass;
            failures.extend(comparison.failure.map(|failure| (parent, failure)));
            tokio::task::coop::consume_budget().await;
        }
        let findings =
            Findings { plugin: &self.plugin.name, revision: &candidate.revision.revision, total, failures, losses };
        match findings.objection(self.plugin.spec.rollout.max_deletes) {
            Some(cause) => {
                Err(Refusal { _grounds: grounds.into_iter().flatten().collect(), ..refuse(cause, may_pass) })
            }
            None => Ok(()),
        }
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
                "TrialFailed",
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
        (count > max_deletes as usize).then(|| cause("ApprovalNeeded", message))
    }
}
