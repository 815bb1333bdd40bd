//! What one revision would write for one object, found by the same walk that a real run takes.

use std::collections::{HashMap, HashSet};
use std::convert::Infallible;
use std::sync::Arc;

use serde_json::Value;
use tenon_core::decide::change::Change;
use tenon_core::decide::parent;
use tenon_core::decide::status::Verdict;
use tenon_core::{Fault, Kind, Object, Reason, Target};

use crate::context::Context;
use crate::environment::Environment;
use crate::program::Program;
use crate::propose::proposal::{Checked, ObjectDecision, Proposal, Pruning};
use crate::propose::sends::SendDecision;
use crate::propose::{call, prune};
use crate::requests;
use crate::run::Run;
use crate::walk::{Executor, Failure, walk};

/// One revision's run for one object, with its writes noted and not sent.
pub struct Preview {
    pub run: Run,
    pub proposal: Proposal,
    /// How the run would end if every write went through.
    pub verdict: Verdict,
    pub changes: Vec<(Target, Change)>,
    /// The patch to the parent's status, if it would change.
    pub status: Option<Value>,
}

impl Preview {
    /// Runs the program up to its writes. Gives `None` if it would not be called for this object.
    pub async fn of(program: &Arc<Program>, environment: Environment, parent: &Target) -> Result<Option<Self>, Fault> {
        // Each revision sees the object in the version that it asks for.
        let rule = program.plugin.spec.reconciles.iter().find(|rule| rule.covers(&parent.resource));
        let Some(kind) = rule.and_then(|rule| Kind::parse(&rule.api_version, &rule.kind).ok()) else { return Ok(None) };
        let Some(resource) = requests::resource(&*environment.cluster, &kind).await? else { return Ok(None) };
        let target = resource.target(&parent.namespace, &parent.name);
        let Some(parent) = requests::get(&*environment.cluster, &target).await? else { return Ok(None) };
        let has_finalizer = parent.has_finalizer(&parent::finalizer(&program.plugin.name));
        let rule = program
            .rule_in_charge(&resource, &parent)
            .filter(|rule| !parent.deleting || (rule.finalize && has_finalizer));
        let Some(module) = rule.and(program.module.as_ref()) else { return Ok(None) };

        let run = Run { program: program.clone(), environment, target, parent, cascade: None };
        let mut proposal = call::propose(&run.context(), module, &[], false).await;
        let mut changes = match &mut proposal.result {
            Ok(checked) => changes_of(&run.context(), checked).await,
            Err(_) => Vec::new(),
        };
        if run.context().has_opted_out() {
            Box::pin(add_eventual_prunes(&run.context(), &mut changes)).await;
        }
        let (verdict, status) = match (proposal.verdict(), run.status_patch(&proposal).await) {
            (verdict, _) if verdict.host_reason().is_some() => (verdict, None),
            (verdict, Ok(status)) => (verdict, status),
            (_, Err(fault)) => (Verdict::Host(fault), None),
        };
        Ok(Some(Self { run, proposal, verdict, changes, status }))
    }

    /// The sends that it would make.
    pub fn sends(&self) -> impl Iterator<Item = &SendDecision> {
        self.proposal.result.iter().flat_map(Checked::sends).filter(|send| send.is_due())
    }

    /// Whether both would make the same writes and sends, and end alike.
    pub fn does_the_same_as(&self, other: &Self) -> bool {
        fn writes(preview: &Preview) -> HashMap<&Target, (&str, Option<&Value>)> {
            preview.changes.iter().map(|(target, change)| (target, (change.verb(), change.body()))).collect()
        }
        writes(self) == writes(other)
            && (&self.status, self.verdict.name()) == (&other.status, other.verdict.name())
            && self.sends().map(SendDecision::identity).eq(other.sends().map(SendDecision::identity))
    }

    /// Why it cannot tell what it would prune in some namespace, if that is so.
    pub fn unseen(&self) -> Option<&Fault> {
        self.proposal.result.as_ref().ok()?.pruning.unseen.as_ref()
    }

    /// Whether deletions wait for a person to allow them.
    pub fn awaits_approval(&self) -> bool {
        self.verdict.host_reason() == Some(Reason::PruneHeld)
    }

    /// Whether the plan shows all that the revision would do.
    pub fn is_complete(&self) -> bool {
        !self.verdict.is_trouble() || self.awaits_approval()
    }
}

/// Walks the plan and notes its changes. It also fills in `checked.pruning`, which the verdict depends on.
async fn changes_of(context: &Context<'_>, checked: &mut Checked) -> Vec<(Target, Change)> {
    let mut noting = Noting { parent: context.parent, changes: Vec::new(), owners: None, pruning: Pruning::default() };
    let Ok(_no_fault) = walk(context, checked, &mut noting).await;
    let Noting { mut changes, owners, pruning, .. } = noting;
    checked.pruning = pruning;
    // A report lists the parent's own changes together and last: its owners, and then its status.
    changes.extend(owners.map(|patch| (context.target.clone(), patch)));
    changes
}

/// A parent that has opted out loses its children in the end, even if its `finalize` is not ready in this run.
async fn add_eventual_prunes(context: &Context<'_>, changes: &mut Vec<(Target, Change)>) {
    let Ok(nothing) = call::empty_proposal(context).await.result else { return };
    let doomed = prune::find(context, &nothing).await.due;
    let targets: HashSet<_> = doomed.iter().map(|(target, _)| target).collect();
    changes.retain(|(target, _)| !targets.contains(target));
    changes.extend(doomed.into_iter().map(|(target, live)| (target, Change::Delete { live, same_version: false })));
}

/// The executor of a trial. No write of it fails, so the walk passes every barrier, and the trial also sees what the
/// revision would do once today's trouble is over.
struct Noting<'a> {
    parent: &'a Arc<Object>,
    changes: Vec<(Target, Change)>,
    owners: Option<Change>,
    pruning: Pruning,
}

impl Executor for Noting<'_> {
    type Stop = Infallible;

    fn parent(&self) -> &Object {
        self.parent
    }

    async fn write_object(&mut self, decision: &ObjectDecision) -> Result<Option<Failure>, Infallible> {
        // A deletion under a new grant gets an approval of its own, so the trial does not count it.
        let awaits_approval = decision.needs_approval && decision.at_risk().is_some();
        if !awaits_approval && let Ok(Some(change)) = &decision.change {
            self.changes.push((decision.target.clone(), change.clone()));
        }
        Ok(None)
    }

    async fn send(&mut self, _: &SendDecision) -> Result<Option<Failure>, Infallible> {
        Ok(None)
    }

    async fn set_owners(&mut self, fields: Value) -> Result<Option<Failure>, Infallible> {
        self.owners = Some(Change::Patch { fields, live: self.parent.clone(), same_version: false });
        Ok(None)
    }

    async fn entries_written(&mut self, _: bool) -> Result<(), Infallible> {
        Ok(())
    }

    async fn prune(&mut self, pruning: Pruning) -> Result<Vec<Fault>, Infallible> {
        for (target, live) in pruning.due.iter().chain(&pruning.over_limit) {
            self.changes.push((target.clone(), Change::Delete { live: live.clone(), same_version: false }));
        }
        self.pruning = pruning;
        Ok(Vec::new())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use tenon_core::plan::{Entry, Outcome};

    use super::*;
    use crate::fixtures::{Scene, apply, reference, secret};

    #[tokio::test]
    async fn a_trial_sees_past_an_entry_that_fails_and_sends_nothing() {
        let scene = Scene::new();
        scene.put_child("old");
        scene.put(&secret("owner"), json!({}));
        let fails = Entry::Patch(reference("missing"), "{}".into());
        let entries = vec![Entry::OwnedBy(reference("owner")), fails, Entry::Barrier, apply("new")];
        let mut checked = scene.check(entries, Outcome::Ready(None)).await;

        let changes = changes_of(&scene.context(), &mut checked).await;
        let changes: Vec<_> = changes.iter().map(|(target, change)| (change.verb(), target.name.as_str())).collect();
        assert_eq!(changes, [("create", "new"), ("delete", "old"), ("patch", "web")]);
        assert_eq!((checked.pruning.due.len(), scene.cluster.writes.lock().len()), (1, 0));
    }
}
