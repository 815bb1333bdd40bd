//! Finds the object that another moves with in a rollout: a reconciled child goes with its reconciled parent.

use std::sync::Arc;

use tenon_core::decide::child::parent_of;
use tenon_core::{Object, Target};
use tenon_engine::Program;

use crate::cache::Watch;

/// How many parents above an object are followed. Objects may also own each other in a circle.
pub const GENERATIONS_FOLLOWED: usize = 16;

/// The objects that one revision reconciles.
#[derive(Clone, Copy)]
pub struct Lineage<'a> {
    /// The revision.
    pub program: &'a Arc<Program>,
    /// The watches on the kinds in its `reconciles` that are served.
    pub watches: &'a [Arc<Watch>],
}

impl<'a> Lineage<'a> {
    /// The watch that holds this object. `key` may be of another API version.
    pub fn watch_of(&self, key: &Target) -> Option<&'a Arc<Watch>> {
        self.watches.iter().find(|watch| watch.collection().covers(key))
    }

    /// The object as it is cached now, if the revision selects it.
    pub fn find(&self, key: &Target) -> Option<(Target, Arc<Object>)> {
        let watch = self.watch_of(key)?;
        let target = watch.resource().target(&key.namespace, &key.name);
        let object =
            watch.cached(&target).filter(|object| self.program.rule_for(&target.resource, object).is_some())?;
        Some((target, object))
    }

    /// The head of the object's family: the topmost of its reconciled parents, or else the object itself.
    pub fn head_of(&self, target: &Target, object: &Arc<Object>) -> (Target, Arc<Object>) {
        let mut head = (target.clone(), object.clone());
        for _ in 0..GENERATIONS_FOLLOWED {
            let Some(parent) = self.parent_of(&head.0, &head.1) else { break };
            head = parent;
        }
        head
    }

    fn parent_of(&self, target: &Target, object: &Object) -> Option<(Target, Arc<Object>)> {
        let (kind, namespace, name) = parent_of(target, object)?;
        let watch = self.watches.iter().find(|watch| watch.resource().is(&kind.group, &kind.kind))?;
        self.find(&watch.resource().target(namespace, name))
    }
}
