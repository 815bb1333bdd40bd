//! The types and reasons of a Plugin's own conditions and Events.

use std::fmt;
use std::str::FromStr;

use serde::Deserialize;
use serde::de::IntoDeserializer;

/// A condition in a Plugin's status.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ConditionType {
    /// A module is running.
    Ready,
    /// That module is the one that was asked for.
    UpToDate,
    /// A person must act. It is there only while it is True.
    Stalled,
    /// The host is still working towards what `spec.module` asks for, or is rolling out in steps. It is there only while it is True.
    Reconciling,
    /// The active revision could be restored after a restart. It is there only while it is False.
    Stored,
    /// This host knows every field of the spec. It is there only while it is False.
    FieldsKnown,
}

/// Why a condition of a Plugin is as it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub enum PluginReason {
    /// A revision is running.
    Running,
    /// The revision that was asked for is the active one.
    Current,
    /// `spec.rollout.pin` names the active revision.
    Pinned,
    /// A new revision has had no verdict yet.
    Trying,
    /// A new revision runs some of the objects, and moves on to the rest in steps.
    Rolling,
    /// The source does not hold the module that `spec.module` names yet.
    AwaitingModule,
    /// A new revision has taken over. It is only ever the reason of an Event.
    Swapped,
    /// The Plugin is on its way to another shard.
    Moving,
    /// `spec.suspend` is set.
    Suspended,
    /// The spec cannot be used.
    InvalidSpec,
    /// The spec has a field that this host does not know.
    UnknownField,
    /// No source has a module.
    NoModule,
    /// The image cannot be pulled.
    PullFailed,
    /// `spec.verify` is set, and none of its keys has signed the image.
    Unverified,
    /// The module cannot be compiled or linked, or a stored revision is gone.
    InvalidModule,
    /// The new revision fails on objects where the active one does not.
    TrialFailed,
    /// The new revision would delete or send more than `rollout.maxDeletes` or `rollout.maxSends` allows.
    ApprovalNeeded,
    /// Objects became unhealthy under the new revision, so all went back to the active one.
    RolledBack,
    /// The cluster does not serve a kind in `reconciles`.
    KindNotServed,
    /// Something cannot be read or watched.
    ReadFailed,
    /// A revision cannot be stored.
    WriteFailed,
    /// Objects that the Plugin no longer reconciles cannot be freed of its finalizer.
    ReleaseFailed,
    /// The host panicked, and starts this Plugin again.
    HostFailed,
}

impl PluginReason {
    /// A problem that may pass by itself.
    pub fn transient(self, message: impl Into<String>) -> Problem {
        Problem { reason: self, message: message.into(), is_transient: true }
    }

    /// A problem that lasts until someone changes something.
    pub fn lasting(self, message: impl Into<String>) -> Problem {
        Problem { is_transient: false, ..self.transient(message) }
    }
}

/// Something that keeps a Plugin from running as it should.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct Problem {
    /// The reason that the Plugin's condition gets.
    pub reason: PluginReason,
    /// The cause and the cure, for a person.
    pub message: String,
    /// Whether trying again could help.
    pub is_transient: bool,
}

impl fmt::Display for ConditionType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

impl fmt::Display for PluginReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

impl FromStr for PluginReason {
    type Err = serde::de::value::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Self::deserialize(text.into_deserializer())
    }
}
