//! The one walk over a checked plan, for real runs and for trials.
//!
//! The walk decides what comes when: the objects and sends in order, no further than the first barrier after a failure,
//! then the parent's owners, and last the prune if no failure forbids it. A binding is left out if its Role or one of its
//! ServiceAccounts has failed. An [`Executor`] decides how each entry is carried out.

use std::collections::HashSet;

use serde_json::Value;
use tenon_core::decide::{deletion, parent};
use tenon_core::{Fault, Object};

use crate::context::Context;
use crate::propose::proposal::{Checked, Decision, ObjectDecision, Pruning};
use crate::propose::prune;
use crate::propose::sends::SendDecision;

/// Carries out the writes of a walk. A real run sends them, and a trial notes them for its dry runs.
pub trait Executor {
    /// What ends the walk at once. After a [`Failure`] it goes on.
    type Stop;

    /// The parent, as the writes so far have left it.
    fn parent(&self) -> &Object;

    /// Brings one object in line with the plan.
    async fn write_object(&mut self, decision: &ObjectDecision) -> Result<Option<Failure>, Self::Stop>;

    /// Makes one request to an outside service, if it is due.
    async fn send(&mut self, decision: &SendDecision) -> Result<Option<Failure>, Self::Stop>;

    /// Sends a merge patch of the parent's owner references.
    async fn set_owners(&mut self, patch: Value) -> Result<Option<Failure>, Self::Stop>;

    /// Is called before the prune if every entry was written. `is_complete` says whether the plan names all children.
    async fn entries_written(&mut self, is_complete: bool) -> Result<(), Self::Stop>;

    /// Deletes the children that are due. Gives the faults that keep children from being pruned.
    async fn prune(&mut self, pruning: Pruning) -> Result<Vec<Fault>, Self::Stop>;
}

/// An entry of the plan that could not be written.
pub struct Failure {
    pub fault: Fault,
    pub kind: FailureKind,
}

/// What a failure means for the prune.
#[derive(Clone, Copy, PartialEq)]
pub enum FailureKind {
    /// Nothing can be made in its namespace ever again, so the prune need not wait for it.
    NamespaceTerminating,
    /// An address, a quota or a name that admission keeps unique may be in use by a child that the plan drops.
    Taken,
    /// The prune waits, since the children that the plan drops may be all that still works.
    Other,
}

impl From<Fault> for Failure {
    fn from(fault: Fault) -> Self {
        Self { fault, kind: FailureKind::Other }
    }
}

/// Takes the executor through the plan. Gives all that failed as one fault, or `None` if nothing did.
pub async fn walk<E: Executor>(
    context: &Context<'_>,
    checked: &Checked,
    executor: &mut E,
) -> Result<Option<Fault>, E::Stop> {
    let (mut failures, mut owners, mut is_blocked) = (Vec::new(), Vec::new(), false);
    let mut unwritten = HashSet::new();
    for decision in &checked.decisions {
        match decision {
            Decision::Object(_) | Decision::Send(_) if is_blocked => {}
            Decision::Object(object) => {
                let mut prerequisites = checked.intent.prerequisites.get(&object.target).into_iter().flatten();
                if !prerequisites.any(|needed| unwritten.contains(needed))
                    && let Some(failure) = executor.write_object(object).await?
                {
                    unwritten.insert(&object.target);
                    failures.push(failure);
                }
            }
            Decision::Send(send) => failures.extend(executor.send(send).await?),
            Decision::Barrier => is_blocked = !failures.is_empty(),
            Decision::Owner(target, owner) => owners.push((target.clone(), owner.clone())),
        }
    }

    let is_complete = checked.intent.outcome.is_complete();
    let drops_other_owners = is_complete && failures.is_empty() && !context.parent.deleting;
    if let Some(patch) =
        parent::owners_patch(executor.parent(), &context.program.plugin.name, &owners, drops_other_owners)
    {
        failures.extend(executor.set_owners(patch).await?);
    }
    if failures.is_empty() {
        executor.entries_written(is_complete).await?;
    }

    let may_prune = !is_blocked && failures.iter().all(|failure| failure.kind == FailureKind::NamespaceTerminating);
    let may_be_in_the_way = failures.iter().any(|failure| failure.kind == FailureKind::Taken);
    let mut faults: Vec<_> = failures.into_iter().map(|failure| failure.fault).collect();
    if may_prune {
        // Only now are the children looked for, so that a kind which is slow to list delays no entry.
        let pruning = prune::find(context, checked).await;
        faults.extend(executor.prune(pruning).await?);
    } else if context.program.plugin.spec.delegates.is_some() {
        // Someone who can make one entry fail must not keep their rights by that.
        let mut due = Box::pin(prune::find(context, checked)).await.due;
        due.retain(|(target, _)| target.resource.is_role_binding());
        faults.extend(executor.prune(Pruning { due, ..Pruning::default() }).await?);
    }
    let Some(mut fault) = Fault::join(&faults) else { return Ok(None) };
    if may_be_in_the_way {
        fault.message += &Box::pin(advice_on_prunes(context, checked)).await;
    }
    Ok(Some(fault))
}

async fn advice_on_prunes(context: &Context<'_>, checked: &Checked) -> String {
    let pruning = prune::find(context, checked).await;
    let waiting: Vec<_> = pruning.due.iter().chain(&pruning.over_limit).map(|(target, _)| target).collect();
    if waiting.is_empty() {
        return String::new();
    }
    let named = deletion::name_first_few(waiting.into_iter());
    format!(
        ". Waiting to be pruned once all entries are written: {named}. If one is in the way, plan a `delete` of it first"
    )
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use tenon_core::Reason;
    use tenon_core::plan::{Cause, Entry, Outcome};

    use super::*;
    use crate::fixtures::{Scene, apply, reference, secret, send};

    /// Logs each call. It fails to write the object `bad` in the given way, and is stopped by the object `stale`.
    struct Log<'a> {
        parent: &'a Object,
        failure: FailureKind,
        calls: Vec<String>,
    }

    impl Executor for Log<'_> {
        type Stop = ();

        fn parent(&self) -> &Object {
            self.parent
        }

        async fn write_object(&mut self, decision: &ObjectDecision) -> Result<Option<Failure>, ()> {
            self.calls.push(decision.target.name.clone());
            match decision.target.name.as_str() {
                "stale" => Err(()),
                "bad" => Ok(Some(Failure { fault: Reason::WriteFailed.because("refused"), kind: self.failure })),
                _ => Ok(None),
            }
        }

        async fn send(&mut self, decision: &SendDecision) -> Result<Option<Failure>, ()> {
            self.calls.push(decision.request.method.clone());
            Ok(None)
        }

        async fn set_owners(&mut self, _: Value) -> Result<Option<Failure>, ()> {
            self.calls.push("owners".into());
            Ok(None)
        }

        async fn entries_written(&mut self, _: bool) -> Result<(), ()> {
            self.calls.push("written".into());
            Ok(())
        }

        async fn prune(&mut self, pruning: Pruning) -> Result<Vec<Fault>, ()> {
            self.calls.extend(pruning.due.iter().map(|(target, _)| format!("prune:{}", target.name)));
            Ok(pruning.faults)
        }
    }

    /// Walks a plan for a parent that has the child `old`. `|` is a barrier, `^` an owner, `POST` a send, and any
    /// other name an apply.
    async fn walked(plan: &str, outcome: Outcome, failure: FailureKind) -> (String, Result<Option<Fault>, ()>) {
        let scene = Scene::new();
        scene.put_child("old");
        scene.put(&secret("owner"), json!({}));
        let entries = plan.split(' ').map(|word| match word {
            "|" => Entry::Barrier,
            "^" => Entry::OwnedBy(reference("owner")),
            "POST" => send(),
            name => apply(name),
        });
        let checked = scene.check(entries.collect(), outcome).await;
        let mut log = Log { parent: &scene.parent, failure, calls: Vec::new() };
        let result = walk(&scene.context(), &checked, &mut log).await;
        (log.calls.join(" "), result)
    }

    #[tokio::test]
    async fn objects_go_in_order_then_owners_then_the_prune_and_a_failure_stops_at_the_next_barrier() {
        use FailureKind::{NamespaceTerminating, Other};
        for (plan, failure, expected) in [
            ("^ b | a", Other, "b a owners written prune:old"),
            ("a old", Other, "a old written"),
            ("bad a", Other, "bad a"),
            ("a POST b", Other, "a POST b written prune:old"),
            ("bad POST | POST", Other, "bad POST"),
            ("a | bad b | c | d ^", Other, "a bad b owners"),
            ("bad a", NamespaceTerminating, "bad a prune:old"),
            ("bad |", NamespaceTerminating, "bad prune:old"),
            ("bad | a", NamespaceTerminating, "bad"),
        ] {
            let (calls, result) = walked(plan, Outcome::Ready(None), failure).await;
            assert_eq!((calls.as_str(), result.unwrap().is_some()), (expected, plan.contains("bad")), "{plan}");
        }
    }

    #[tokio::test]
    async fn a_partial_plan_is_written_and_prunes_nothing() {
        let waiting = Outcome::Waiting(Cause { reason: "Later".into(), message: String::new() });
        assert_eq!(walked("a", waiting, FailureKind::Other).await, ("a written".into(), Ok(None)));
    }

    #[tokio::test]
    async fn a_stop_ends_the_walk_at_once() {
        assert_eq!(walked("stale a ^", Outcome::Ready(None), FailureKind::Other).await, ("stale".into(), Err(())));
    }

    #[tokio::test]
    async fn a_name_that_is_taken_points_to_the_children_that_wait_to_be_pruned() {
        let (calls, result) = walked("bad", Outcome::Ready(None), FailureKind::Taken).await;
        let message = result.unwrap().unwrap().message;
        assert_eq!(calls, "bad");
        assert!(message.contains(&format!("once all entries are written: {}", secret("old"))), "{message}");
    }
}
