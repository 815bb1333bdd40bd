//! How a call ends. `Ok` is a complete plan, and `Err` is not, so an early return can never prune a child.

use crate::glue::{cause, types};

/// The result of any step of a plugin.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The end of a complete plan. Children that the plan does not name are pruned.
#[derive(Clone, Debug)]
pub struct Outcome(pub(crate) types::Outcome);

impl Outcome {
    /// The object is healthy.
    pub fn ready() -> Self {
        Self(types::Outcome::Ready(None))
    }

    /// The object is healthy, for a reason other than `Reconciled`.
    pub fn ready_because(reason: &str, message: impl Into<String>) -> Self {
        Self(types::Outcome::Ready(Some(cause(reason, message))))
    }

    /// All is planned, but the object is not healthy yet.
    pub fn progressing(reason: &str, message: impl Into<String>) -> Self {
        Self(types::Outcome::Progressing(cause(reason, message)))
    }
}

/// An early end: [`waiting`], [`invalid`] or [`failed`]. With `?`, any other error becomes `failed`.
#[derive(Clone, Debug)]
pub struct Error(pub(crate) types::Outcome);

/// What is planned so far is written, and nothing is pruned. `reason` is one CamelCase word.
pub fn waiting(reason: &str, message: impl Into<String>) -> Error {
    Error(types::Outcome::Waiting(cause(reason, message)))
}

/// Nothing is written but status and Events, and the object is `Stalled` until an input changes.
pub fn invalid(reason: &str, message: impl Into<String>) -> Error {
    Error(types::Outcome::Invalid(cause(reason, message)))
}

/// Nothing is written but status and Events, and the call is tried again with back-off.
pub fn failed(reason: &str, message: impl Into<String>) -> Error {
    Error(types::Outcome::Failed(cause(reason, message)))
}

impl Error {
    /// The CamelCase word.
    pub fn reason(&self) -> &str {
        cause_of(&self.0).map_or("", |cause| &cause.reason)
    }

    /// The words for people.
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
