//! How a call ends. `Ok` means that the plan is complete and `Err` that it is not, so an early return can never prune a
//! child.

use crate::wit::{cause, types};

/// The result of any step of a plugin. An `Err` that is passed up with `?` ends the call early.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Ends a call whose plan is complete. The host writes the plan, and prunes the children that it does not name.
///
/// Where the Plugin object says `status: true`, the outcome also sets the object's `Ready` condition. Each `reason` is
/// one CamelCase word, as in any Kubernetes condition.
#[derive(Clone, Debug)]
pub struct Outcome(pub(crate) types::Outcome);

impl Outcome {
    /// Reports that the object is healthy: `Ready` is True, with the reason `Reconciled`.
    pub fn ready() -> Self {
        Self(types::Outcome::Ready(None))
    }

    /// Reports that the object is healthy, with a reason and a message of your own.
    pub fn ready_because(reason: &str, message: impl Into<String>) -> Self {
        Self(types::Outcome::Ready(Some(cause(reason, message))))
    }

    /// Reports that the plan is complete but the object is not healthy yet, as during a rollout: `Ready` is False.
    pub fn progressing(reason: &str, message: impl Into<String>) -> Self {
        Self(types::Outcome::Progressing(cause(reason, message)))
    }
}

/// Ends a call early, with `Ready` False and nothing pruned. Make one with [`waiting`], [`invalid`] or [`failed`]. The
/// `?` operator turns any other error into `failed`.
#[derive(Clone, Debug)]
pub struct Error(pub(crate) types::Outcome);

/// Ends the call because something that it needs is not there yet. The host writes what is planned so far, and calls
/// the plugin again when something that it read changes. `reason` is one CamelCase word.
pub fn waiting(reason: &str, message: impl Into<String>) -> Error {
    Error(types::Outcome::Waiting(cause(reason, message)))
}

/// Ends the call because a person has to correct an input. The host writes only status and Events, and the object is
/// `Stalled` until an input changes. `reason` is one CamelCase word.
pub fn invalid(reason: &str, message: impl Into<String>) -> Error {
    Error(types::Outcome::Invalid(cause(reason, message)))
}

/// Ends the call because of a failure that may be transient. The host writes only status and Events, and retries with
/// back-off. `reason` is one CamelCase word.
pub fn failed(reason: &str, message: impl Into<String>) -> Error {
    Error(types::Outcome::Failed(cause(reason, message)))
}

impl Error {
    /// Returns the CamelCase word that becomes the reason of the `Ready` condition.
    pub fn reason(&self) -> &str {
        cause_of(&self.0).map_or("", |cause| &cause.reason)
    }

    /// Returns the text that becomes the message of the `Ready` condition.
    pub fn message(&self) -> &str {
        cause_of(&self.0).map_or("", |cause| &cause.message)
    }
}

fn cause_of(outcome: &types::Outcome) -> Option<&types::Cause> {
    use types::Outcome::{Failed, Invalid, Progressing, Ready, Waiting};
    match outcome {
        Ready(cause) => cause.as_ref(),
        Progressing(cause) | Waiting(cause) | Invalid(cause) | Failed(cause) => Some(cause),
    }
}

impl<E: std::error::Error> From<E> for Error {
    fn from(error: E) -> Self {
        failed("Error", error.to_string())
    }
}
