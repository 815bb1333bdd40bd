//! Describes a write request to the API server, and the preconditions that make it safe.

use serde::Serialize;
use serde_json::Value;

use crate::{Object, Target, Version, json};

/// What a write does, with the body that it sends.
#[derive(Clone, Debug, PartialEq, Hash)]
pub enum Verb {
    /// A forced server-side apply.
    Apply(Value),
    /// A JSON merge patch to the object.
    Merge(Value),
    /// A JSON merge patch to the object's `status` subresource.
    MergeStatus(Value),
    /// A plain create. For a child it is only ever sent as a dry run, to learn whether the child would be valid as a
    /// new object.
    Create(Value),
    /// A deletion with preconditions.
    Delete {
        /// The object is deleted only if it has this uid.
        uid: String,
        /// If set, the object is deleted only if it still has this resourceVersion.
        version: Option<Version>,
        /// What happens to the objects that it owns.
        cascade: Cascade,
    },
}

impl Verb {
    /// Deletes the object with this uid, whatever its version. The garbage collector then deletes its dependents.
    pub fn delete(uid: &str) -> Self {
        Self::Delete { uid: uid.into(), version: None, cascade: Cascade::Background }
    }
}

/// Kubernetes' `propagationPolicy`: what happens to the dependents of a deleted object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
pub enum Cascade {
    /// The dependents are deleted after their owner.
    Background,
    /// The dependents are deleted before their owner.
    Foreground,
    /// The dependents stay, and lose their owner reference.
    Orphan,
}

/// One write request.
#[derive(Clone, Debug, PartialEq)]
pub struct Write {
    /// The object to write.
    pub target: Target,
    /// What to do to the object.
    pub verb: Verb,
    /// Whether the API server should only validate the write and answer, without storing anything.
    pub dry_run: bool,
}

/// Makes an apply create-only. It sets a resourceVersion that no stored object has, so an update is refused, while a
/// create ignores it.
pub fn only_if_absent(mut body: Value) -> Value {
    json::section(&mut body, "metadata")["resourceVersion"] = "1".into();
    body
}

/// Adds the uid of `live` as a precondition, so that the write cannot land on a recreated object. With `same_version`
/// it adds the resourceVersion too.
pub fn with_preconditions(mut body: Value, live: &Object, same_version: bool) -> Value {
    let metadata = json::section(&mut body, "metadata");
    metadata["uid"] = (*live.uid).into();
    if same_version {
        metadata["resourceVersion"] = (*live.version.0).into();
    }
    body
}
