//! What a guest answers with, before anything in it is trusted.

use serde::Serialize;

#[derive(Clone, Debug, PartialEq)]
pub struct ObjectRef {
    pub api_version: String,
    pub kind: String,
    pub namespace: Option<String>,
    pub name: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Cause {
    pub reason: String,
    pub message: String,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    Ready(Option<Cause>),
    Progressing(Cause),
    Waiting(Cause),
    Invalid(Cause),
    Failed(Cause),
}

impl Outcome {
    pub fn cause(&self) -> Option<&Cause> {
        match self {
            Self::Ready(cause) => cause.as_ref(),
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

#[derive(Clone, Debug, PartialEq)]
pub enum Entry {
    Apply { object: String, options: Option<String> },
    Keep(ObjectRef),
    Patch(ObjectRef, String),
    Delete(ObjectRef),
    Barrier,
    OwnedBy(ObjectRef),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Condition {
    pub kind: String,
    /// `None` is Unknown.
    pub status: Option<bool>,
    pub cause: Cause,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Event {
    pub warning: bool,
    pub cause: Cause,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Plan {
    pub entries: Vec<Entry>,
    pub status: Option<String>,
    pub conditions: Vec<Condition>,
    pub events: Vec<Event>,
    pub requeue_after: Option<u32>,
}
