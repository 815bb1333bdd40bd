//! What a trial finds out about one object.

use std::sync::Arc;

use serde_json::Value;
use tenon_core::plan::Cause;
use tenon_core::redact::Scrubber;
use tenon_core::{Object, Target};

/// What a write would do to its object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// The object does not exist yet.
    Create,
    /// The object is updated or patched in place.
    Change,
    /// An immutable field changes, so the object is deleted and made again.
    Recreate,
    /// The object is deleted or pruned.
    Delete,
}

/// Something that the candidate would do and the active revision would not.
pub struct Difference {
    /// The object that would be written.
    pub target: Target,
    /// What would happen to it.
    pub effect: Effect,
    /// The object as it is now, if it exists.
    pub before: Option<Arc<Object>>,
    /// As the API server would store it, where a dry run could tell. Null once deleted.
    pub after: Value,
}

/// How a candidate differs from the active revision for one reconciled object.
#[derive(Default)]
pub struct Comparison {
    /// The writes that only the candidate would make.
    pub differences: Vec<Difference>,
    /// The requests that only the candidate would send, as [`crate::describe::request`] gives them, masked.
    pub sends: Vec<Value>,
    /// Whether the two revisions would not do the same for the object, or the cluster kept the trial from seeing that.
    pub is_changed: bool,
    /// Knows the strings in the sensitive replies, which the differences may quote.
    pub reply_scrubber: Scrubber,
    /// Why the candidate fails, if the active revision does not.
    pub failure: Option<Cause>,
    /// Whether the failure may be the cluster's, so that trying again could help.
    pub is_transient: bool,
    /// Whether both revisions fail on the same read of an outside service.
    pub is_unreachable: bool,
    /// Whether the active revision's plan is complete and has no fault. One that ends early shows little of what it
    /// would do.
    pub active_is_complete: bool,
    /// The same for the candidate.
    pub candidate_is_complete: bool,
}

impl Comparison {
    /// The live objects that would be deleted or recreated.
    pub fn losses(&self) -> impl Iterator<Item = &Target> {
        self.differences
            .iter()
            .filter(|one| matches!(one.effect, Effect::Delete | Effect::Recreate))
            .map(|one| &one.target)
    }
}
