//! What a checked plan asks for one object.

use serde_json::Value;

use crate::Target;
use crate::plan::content::Options;
use crate::spec::Access;

/// What a plan asks for one object.
#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    /// Makes the object a child with this content.
    Apply(Value, Options),
    /// Leaves a child as it is, and does not prune it.
    Keep,
    /// Sends this merge patch to an object that stays its owner's.
    Patch(Value),
    /// Deletes the object.
    Delete,
}

impl Action {
    /// The access that a grant must give for it.
    pub fn access(&self) -> Access {
        if matches!(self, Self::Patch(_)) { Access::Patch } else { Access::Write }
    }
}

/// An object, and what the plan asks for it. A plan has at most one step for each object.
#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    /// The object, with its kind and namespace resolved.
    pub target: Target,
    /// What to do to it.
    pub action: Action,
}
