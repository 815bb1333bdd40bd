//! What every stage of a run is told: which program runs for which object, and in which environment.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tenon_core::decide::child::Family;
use tenon_core::decide::parent;
use tenon_core::plan::grants::Rights;
use tenon_core::{Object, Target};

use crate::cluster::Cluster;
use crate::environment::Environment;
use crate::hash::hash_of;
use crate::program::Program;
use crate::services::Services;

/// The inputs of one run. They do not change while it lasts.
pub struct Context<'a> {
    pub program: &'a Arc<Program>,
    pub environment: &'a Environment,
    /// The parent's kind and name.
    pub target: &'a Target,
    /// The parent as it was when the run began.
    pub parent: &'a Arc<Object>,
}

impl<'a> Context<'a> {
    pub fn cluster(&self) -> &'a dyn Cluster {
        &*self.environment.cluster
    }

    pub fn services(&self) -> &'a dyn Services {
        &*self.environment.services
    }

    /// The run's clock, as the time since the Unix epoch.
    pub fn now(&self) -> Duration {
        self.environment.moment.since_epoch
    }

    /// The run's clock, moved on by the time that the run has taken so far.
    pub fn present(&self) -> Timestamp {
        Timestamp::UNIX_EPOCH.checked_add(self.now() + self.services().elapsed()).unwrap_or_default()
    }

    /// A hash of what a person has asked for: the generation and the program. When it changes, earlier writes and sends
    /// no longer count against the object.
    pub fn request_hash(&self) -> u64 {
        hash_of((self.parent.generation, Arc::as_ptr(self.program) as usize))
    }

    pub fn rights(&self) -> Rights<'a> {
        self.program.rights(self.target)
    }

    /// What tells this parent's children from other objects.
    pub fn family(&self) -> Family<'a> {
        Family::new(self.rights(), self.parent)
    }

    /// Whether the parent stays, but is to lose its children under `whenDeselected: Prune`.
    pub fn has_opted_out(&self) -> bool {
        !self.parent.deleting && self.program.opt_out_rule(&self.target.resource, self.parent).is_some()
    }

    /// Whether the plugin's work for the parent is ending, because it is being deleted or has opted out.
    pub fn is_leaving(&self) -> bool {
        self.parent.deleting || self.has_opted_out()
    }

    /// Whether this version of the parent has the plugin's finalizer.
    pub fn has_finalizer(&self, parent: &Object) -> bool {
        parent.has_finalizer(&parent::finalizer(&self.program.plugin.name))
    }
}
