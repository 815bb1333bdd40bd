//! What a runner is told to run.

use std::sync::Arc;

use parking_lot::Mutex;
use tenon_core::spec::{ObjectId, Reconciles, Roster, Spec};
use tenon_core::{Fault, Object, Reason, Resource, Target};
use tenon_engine::Program;
use tokio_util::sync::CancellationToken;

use super::coverage::Coverage;
use super::lineage::Lineage;
use crate::cache::{Health, Watch};

/// Which revision runs which object. Runs that have begun keep the assignment that they began with.
pub struct Assignment {
    /// It decides which objects are selected, and runs all that have not moved to the canary.
    pub(super) program: Arc<Program>,
    pub(super) coverage: Coverage,
    /// The watches on the kinds in `reconciles` that are served.
    pub parents: Vec<Arc<Watch>>,
    /// The older Plugins that write the status of those kinds, each with its entry in `reconciles`.
    status_writers: Vec<(String, Reconciles)>,
    canary: Option<Canary>,
    /// Cancelled once the runner has been given another assignment, or none.
    pub(super) superseded: CancellationToken,
}

/// The candidate of a rollout in steps, before the last step.
struct Canary {
    program: Arc<Program>,
    /// Its `reconciles` may name other API versions.
    parents: Vec<Arc<Watch>>,
    /// It changes in place, so that moving a few objects does not run all the others again.
    roster: Mutex<Arc<Roster>>,
}

impl Assignment {
    /// Has `program` run every object.
    pub fn new(program: Program, parents: Vec<Arc<Watch>>, status_writers: Vec<(String, Reconciles)>) -> Self {
        let (coverage, superseded) = (Coverage::of(&program.plugin.spec), CancellationToken::new());
        Self { program: program.into(), coverage, parents, status_writers, canary: None, superseded }
    }

    /// The same, but `candidate` runs the objects that have moved by the roster.
    pub fn with_canary(self, candidate: Program, parents: Vec<Arc<Watch>>, roster: Arc<Roster>) -> Self {
        Self { canary: Some(Canary { program: candidate.into(), parents, roster: roster.into() }), ..self }
    }

    /// Takes over the roster of an assignment that is otherwise the same. Returns whether that is another one.
    pub(super) fn take_roster_of(&self, other: &Self) -> bool {
        let (Some(ours), Some(theirs)) = (&self.canary, &other.canary) else { return false };
        let roster = theirs.roster.lock().clone();
        !Arc::ptr_eq(&std::mem::replace(&mut ours.roster.lock(), roster.clone()), &roster)
    }

    /// The objects that are selected.
    pub(super) fn lineage(&self) -> Lineage<'_> {
        Lineage { program: &self.program, watches: &self.parents }
    }

    /// The revision that runs this object, with its watches. Every run asks here.
    pub(super) fn side_of(&self, target: &Target, object: &Arc<Object>) -> Lineage<'_> {
        let active = self.lineage();
        let Some(Canary { program, parents, roster }) = &self.canary else { return active };
        let head = ObjectId::of(&active.head_of(target, object).1.uid);
        let has_moved = roster.lock().has_moved(head) && self.can_move(target, object);
        if has_moved { Lineage { program, watches: parents } } else { active }
    }

    /// Whether a canary could run the object. A change in which objects are selected waits for the last step.
    pub(super) fn can_move(&self, target: &Target, object: &Object) -> bool {
        self.canary.as_ref().is_none_or(|Canary { program, parents, .. }| {
            program.selects_as(&self.program, &target.resource, object)
                && Lineage { program, watches: parents }.watch_of(target).is_some()
        })
    }

    /// Whether this revision is the canary, or with none, the one that runs every object.
    pub(super) fn has_revision(&self, revision: &str) -> bool {
        *self.canary.as_ref().map_or(&self.program, |canary| &canary.program).revision == *revision
    }

    /// Whether the caches hold every selected object.
    pub(super) fn sees_all(&self) -> bool {
        let is_watched = |rule: &Reconciles| self.parents.iter().any(|watch| rule.covers(watch.resource()));
        let is_whole =
            |watch: &Arc<Watch>| !matches!(watch.health(), Health::Syncing | Health::Stale(_) | Health::Failed(_));
        self.spec().reconciles.iter().all(is_watched) && self.parents.iter().all(is_whole)
    }

    /// Each watch on a reconciled kind, of either revision, once.
    pub(super) fn parents_of_both(&self) -> impl Iterator<Item = &Arc<Watch>> {
        let canarys = self.canary.iter().flat_map(|canary| &canary.parents);
        self.parents.iter().chain(canarys.filter(|watch| !self.parents.iter().any(|ours| Arc::ptr_eq(ours, watch))))
    }

    /// Whether the selected objects are known.
    pub(super) fn is_listed(&self) -> bool {
        self.parents.iter().all(|watch| match watch.health() {
            Health::Syncing => false,
            // One namespace that cannot be listed must not hide how the others fare.
            Health::Failed(_) => !watch.collection().namespace.is_empty(),
            _ => true,
        })
    }

    /// The spec that it runs under.
    pub fn spec(&self) -> &Spec {
        &self.program.plugin.spec
    }

    /// Whether the object falls under an entry in `reconciles`.
    pub fn selects(&self, resource: &Resource, object: &Object) -> bool {
        self.program.rule_for(resource, object).is_some()
    }

    /// Whether the two would have the same done, apart from which objects have moved.
    pub(super) fn is_same(&self, other: &Self) -> bool {
        let has_same_canary = match (&self.canary, &other.canary) {
            (Some(ours), Some(theirs)) => ours.program.is_same(&theirs.program),
            (ours, theirs) => ours.is_none() && theirs.is_none(),
        };
        self.program.is_same(&other.program)
            && has_same_canary
            && self.parents_of_both().map(Arc::as_ptr).eq(other.parents_of_both().map(Arc::as_ptr))
            && self.status_writers == other.status_writers
    }

    /// Whether the runner has since been given another, or none.
    pub fn is_superseded(&self) -> bool {
        self.superseded.is_cancelled()
    }

    /// Of the Plugins that would write an object's status, only the oldest may run it.
    pub(super) fn status_conflict(&self, program: &Program, target: &Target, parent: &Object) -> Option<Fault> {
        let (other, _) = self.status_writers.iter().find(|(_, rule)| rule.selects(&target.resource, parent))?;
        let is_rival = program.rule_for(&target.resource, parent)?.status && !parent.deleting;
        let advice = "set status: false in one of the two Plugins, or give them different objects";
        is_rival.then(|| {
            Reason::Conflict.because(format!("the Plugin {other} already writes the status of {target}: {advice}"))
        })
    }
}
