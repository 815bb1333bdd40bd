//! What a runner is told to run.

use std::sync::Arc;

use tenon_core::spec::{Reconciles, Spec};
use tenon_core::{Fault, Object, Reason, Resource, Target};
use tenon_engine::Program;
use tokio_util::sync::CancellationToken;

use super::coverage::Coverage;
use crate::cache::Watch;

/// Which revision runs which object. Runs that have begun keep the assignment that they began with.
pub struct Assignment {
    pub(super) program: Arc<Program>,
    pub(super) coverage: Coverage,
    /// The watches on the kinds in `reconciles` that are served.
    pub parents: Vec<Arc<Watch>>,
    /// The older Plugins that write the status of those kinds, each with its entry in `reconciles`.
    status_writers: Vec<(String, Reconciles)>,
    /// Cancelled once the runner has been given another assignment, or none.
    pub(super) superseded: CancellationToken,
}

impl Assignment {
    /// Has `program` run every object.
    pub fn new(program: Program, parents: Vec<Arc<Watch>>, status_writers: Vec<(String, Reconciles)>) -> Self {
        let coverage = Coverage::of(&program.plugin.spec);
        Self { program: program.into(), coverage, parents, status_writers, superseded: CancellationToken::new() }
    }

    /// The revision that runs this object. Every run asks here, so this is where two revisions could share the objects.
    pub fn program_for(&self, _object: &Object) -> &Arc<Program> {
        &self.program
    }

    /// The spec that it runs under.
    pub fn spec(&self) -> &Spec {
        &self.program.plugin.spec
    }

    /// Whether the object falls under an entry in `reconciles`.
    pub fn selects(&self, resource: &Resource, object: &Object) -> bool {
        self.program_for(object).rule_for(resource, object).is_some()
    }

    /// Whether the two would have the same done.
    pub fn is_same(&self, other: &Self) -> bool {
        self.program.is_same(&other.program)
            && self.parents.iter().map(Arc::as_ptr).eq(other.parents.iter().map(Arc::as_ptr))
            && self.status_writers == other.status_writers
    }

    /// Whether the runner has since been given another, or none.
    pub fn is_superseded(&self) -> bool {
        self.superseded.is_cancelled()
    }

    /// Of the Plugins that would write an object's status, only the oldest may run it.
    pub(super) fn status_conflict(&self, target: &Target, parent: &Object) -> Option<Fault> {
        let (other, _) = self.status_writers.iter().find(|(_, rule)| rule.selects(&target.resource, parent))?;
        let is_rival = self.program_for(parent).rule_for(&target.resource, parent)?.status && !parent.deleting;
        let advice = "set status: false in one of the two Plugins, or give them different objects";
        is_rival.then(|| {
            Reason::Conflict.because(format!("the Plugin {other} already writes the status of {target}: {advice}"))
        })
    }
}
