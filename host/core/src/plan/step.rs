//! The entries of a checked plan.

use serde_json::Value;

use crate::Target;
use crate::plan::content::Options;
use crate::plan::request::CheckedRequest;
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

/// A request that a plan asks the host to send.
#[derive(Clone, Debug, PartialEq)]
pub struct PlannedSend {
    /// The request.
    pub request: CheckedRequest,
    /// Its receipt, as a child that is made if it is absent.
    pub receipt: Option<Step>,
    /// Whether the plan also deletes the receipt. Then nothing is sent until the next run.
    pub is_withdrawn: bool,
}

/// One entry of a checked plan.
#[derive(Clone, Debug, PartialEq)]
pub enum CheckedEntry {
    /// Something to do to one Kubernetes object.
    Object(Step),
    /// A request to an outside service.
    Send(Box<PlannedSend>),
    /// Later entries are written only if all earlier ones were.
    Barrier,
    /// An object that is to own the reconciled one.
    Owner(Target),
}
