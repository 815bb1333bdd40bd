//! What a guest answers with, before anything in it is trusted.

use serde::Serialize;

use crate::http::Request;

/// An object, as a guest names it.
#[derive(Clone, Debug, PartialEq, Hash)]
pub struct ObjectRef {
    /// The group and version, such as `apps/v1`.
    pub api_version: String,
    /// The kind, such as `Deployment`.
    pub kind: String,
    /// `None` is the reconciled object's namespace. It is ignored for a cluster-scoped kind.
    pub namespace: Option<String>,
    /// The object's `metadata.name`.
    pub name: String,
}

/// The reason and the message of a condition or an Event.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Cause {
    /// One CamelCase word, for programs.
    pub reason: String,
    /// A sentence, for people.
    pub message: String,
}

/// What a plugin returns. It decides how much of the plan is written, and what `Ready` says.
#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    /// The plan is complete and the object is healthy.
    Ready(Option<Cause>),
    /// The plan is complete, but the object is not healthy yet.
    Progressing(Cause),
    /// The plan is partial, so it is written and nothing is pruned.
    Waiting(Cause),
    /// Nothing can be done until an input changes. No entry is written.
    Invalid(Cause),
    /// As `Invalid`, but the run is tried again with back-off.
    Failed(Cause),
}

impl Outcome {
    /// The reason and message that the plugin gave. Only `Ready` may come without.
    pub fn cause(&self) -> Option<&Cause> {
        match self {
            Self::Ready(cause) => cause.as_ref(),
            Self::Progressing(cause) | Self::Waiting(cause) | Self::Invalid(cause) | Self::Failed(cause) => Some(cause),
        }
    }

    /// As [`Self::cause`], to change it.
    pub fn cause_mut(&mut self) -> Option<&mut Cause> {
        match self {
            Self::Ready(cause) => cause.as_mut(),
            Self::Progressing(cause) | Self::Waiting(cause) | Self::Invalid(cause) | Self::Failed(cause) => Some(cause),
        }
    }

    /// Whether what the plan leaves out may be pruned.
    pub fn is_complete(&self) -> bool {
        matches!(self, Self::Ready(_) | Self::Progressing(_))
    }

    /// Whether the plan's entries count.
    pub fn writes(&self) -> bool {
        !matches!(self, Self::Invalid(_) | Self::Failed(_))
    }
}

/// One call that a guest made to add to its plan.
#[derive(Clone, Debug, PartialEq)]
pub enum Entry {
    /// States the whole of one child.
    Apply {
        /// The child, as JSON.
        object: String,
        /// Its options, as a JSON object.
        options: Option<String>,
    },
    /// Leaves a child as it is, and does not prune it.
    Keep(ObjectRef),
    /// Sends a JSON merge patch to an object that exists.
    Patch(ObjectRef, String),
    /// Deletes an object.
    Delete(ObjectRef),
    /// Makes later entries wait until all earlier ones are written.
    Barrier,
    /// Has Kubernetes delete the reconciled object when this one goes.
    OwnedBy(ObjectRef),
    /// Makes a request to an outside service.
    Send {
        /// The request.
        request: Request,
        /// Its options, as a JSON object.
        options: Option<String>,
    },
}

/// A condition of the plugin's own, for the reconciled object's status.
#[derive(Clone, Debug, PartialEq)]
pub struct Condition {
    /// The condition's `type`.
    pub kind: String,
    /// `None` is Unknown.
    pub status: Option<bool>,
    /// Why it has that status.
    pub cause: Cause,
}

/// A Kubernetes Event about the reconciled object.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Event {
    /// Whether its type is `Warning` and not `Normal`.
    pub warning: bool,
    /// What happened.
    pub cause: Cause,
}

/// All that a guest asked for in one call.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Plan {
    /// In the order in which the guest added them.
    pub entries: Vec<Entry>,
    /// The plugin's own fields of the status, as JSON.
    pub status: Option<String>,
    /// The last one that was set of each type.
    pub conditions: Vec<Condition>,
    /// Each different Event once.
    pub events: Vec<Event>,
    /// The shortest delay that the guest asked for, in seconds.
    pub requeue_after: Option<u32>,
}
