//! The host's own reasons for a failed run.

use std::fmt;

/// A closed set, so that it can label conditions, Events and metrics alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reason {
    Forbidden,
    Conflict,
    InvalidPlan,
    WriteFailed,
    ReadFailed,
    KindNotServed,
    Trapped,
    TimedOut,
    OutOfMemory,
    LimitExceeded,
    Flapping,
    PruneHeld,
}

impl Reason {
    /// Whether nothing will improve until a person acts.
    pub fn stalls(self) -> bool {
        matches!(self, Self::Forbidden | Self::Conflict | Self::InvalidPlan | Self::PruneHeld)
    }

    /// Whether to try again with back-off. The others are woken by the change that cures them.
    pub fn retries(self) -> bool {
        !self.stalls() && !matches!(self, Self::KindNotServed | Self::Flapping)
    }

    pub fn because(self, message: impl Into<String>) -> Fault {
        Fault { reason: self, message: message.into() }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{reason}: {message}")]
pub struct Fault {
    pub reason: Reason,
    pub message: String,
}

impl Fault {
    /// Reports several failures as one. A reason that is retried leads, so that the retry is not lost.
    pub fn join(faults: &[Fault]) -> Option<Fault> {
        const SHOWN: usize = 5;
        let leading = faults.iter().find(|fault| fault.reason.retries()).or(faults.first())?;
        let mut messages: Vec<_> = faults.iter().take(SHOWN).map(|fault| fault.message.clone()).collect();
        if faults.len() > SHOWN {
            messages.push(format!("and {} more", faults.len() - SHOWN));
        }
        Some(leading.reason.because(messages.join("; ")))
    }
}

/// Cuts `text` to at most `limit` bytes, and shows that it did.
pub fn clip(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.to_owned();
    }
    format!("{}...", &text[..text.floor_char_boundary(limit.saturating_sub(3))])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn joined_faults_keep_the_retry() {
        let joined = Fault::join(&[Reason::Conflict.because("a"), Reason::WriteFailed.because("b")]);
        assert_eq!(joined, Some(Reason::WriteFailed.because("a; b")));
    }

    #[test]
    fn clip_never_splits_a_character() {
        assert_eq!(clip("ééééé", 8), "éé...");
    }
}
