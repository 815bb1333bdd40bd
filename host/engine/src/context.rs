//! What every stage of a run is told: which program runs for which object, and in which environment.

use std::sync::Arc;
use std::time::Duration;

use tenon_core::decide::child::Family;
use tenon_core::decide::parent;
use tenon_core::plan::grants::Rights;
use tenon_core::{Object, Target};

use crate::cluster::Cluster;
use crate::environment::Environment;
use crate::program::Program;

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

    /// The run's clock, as the time since the Unix epoch.
    pub fn now(&self) -> Duration {
        self.environment.moment.since_epoch
    }

    pub fn rights(&self) -> Rights<'a> {
        self.program.rights(self.target)
    }

    /// What tells this parent's children from other objects.
    pub fn family(&self) -> Family<'a> {
        Family::new(self.rights(), self.parent)
    }

    /// Whether this version of the parent has the plugin's finalizer.
    pub fn has_finalizer(&self, parent: &Object) -> bool {
        parent.has_finalizer(&parent::finalizer(&self.program.plugin.name))
    }
}
