//! Failures that the host finds in a run, as opposed to those that a plugin reports as its outcome.

use std::fmt;

/// Why the host failed a run. A variant's name is public: it is the reason in conditions and Events, and a label in
/// metrics, which is why the set is closed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub enum Reason {
    /// A read or a plan entry is outside the Plugin's grants or endpoints.
    Forbidden,
    /// The plan would overwrite or delete an object that belongs to someone else.
    Conflict,
    /// The plan has a malformed entry, name, option or reason.
    InvalidPlan,
    /// The API server refused a write, or did not answer it.
    WriteFailed,
    /// The API server or an outside service refused a read, or did not answer it.
    ReadFailed,
    /// An outside service refused a send, or nobody knows whether it happened.
    SendFailed,
    /// A send has been made or is under way, and no run has yet shown that it is done. This is no failure.
    Sending,
    /// The cluster lacks a kind that the run needs, or that kind's `status` subresource.
    KindNotServed,
    /// The plugin crashed, for example by a panic.
    Trapped,
    /// The plugin used up its time limit.
    TimedOut,
    /// The plugin used up its memory limit.
    OutOfMemory,
    /// The plugin passed another limit, such as that on the size of a plan.
    LimitExceeded,
    /// The same write is needed again and again, so the host slows the object's runs down.
    Flapping,
    /// The plan's deletions await a person's approval. Everything else was written.
    PruneHeld,
}

impl Reason {
    /// Whether nothing will improve until a person acts. The object then gets the condition `Stalled`.
    pub fn stalls(self) -> bool {
        matches!(self, Self::Forbidden | Self::Conflict | Self::InvalidPlan | Self::PruneHeld)
    }

    /// Whether the run is retried with back-off. After any other reason, the object runs again when the change that
    /// cures it arrives.
    pub fn retries(self) -> bool {
        !self.stalls() && !matches!(self, Self::KindNotServed | Self::Flapping | Self::Sending)
    }

    /// Makes a [`Fault`] with this reason.
    pub fn because(self, message: impl Into<String>) -> Fault {
        Fault { reason: self, message: message.into() }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

/// A failure that the host found, as the object's `Ready` condition and its Event report it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{reason}: {message}")]
pub struct Fault {
    /// Decides whether the run is retried.
    pub reason: Reason,
    /// Tells a person what went wrong and what to do.
    pub message: String,
}

impl Fault {
    /// Reports several failures as one, or returns `None` if there are none. If any of the reasons is retried, the
    /// result has that reason, so that the retry is not lost.
    pub fn join(faults: &[Fault]) -> Option<Fault> {
        const SHOWN: usize = 5;
        let leading = faults.iter().min_by_key(|fault| (!fault.reason.retries(), fault.reason == Reason::Sending))?;
        let mut messages: Vec<_> = faults.iter().take(SHOWN).map(|fault| fault.message.clone()).collect();
        if faults.len() > SHOWN {
            messages.push(format!("and {} more", faults.len() - SHOWN));
        }
        Some(leading.reason.because(messages.join("; ")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn joined_faults_keep_the_retry() {
        let joined = Fault::join(&[Reason::Conflict.because("a"), Reason::WriteFailed.because("b")]);
        assert_eq!(joined, Some(Reason::WriteFailed.because("a; b")));
    }
}
