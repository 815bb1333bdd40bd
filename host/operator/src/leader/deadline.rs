//! The time until which this process may write.

use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use tokio::time::Instant;

use crate::kube::WriteGate;

/// A point in time by two clocks: the steady one stops while the machine is suspended, and the other can be set back.
#[derive(Clone, Copy)]
pub struct Time(Instant, SystemTime);

impl Time {
    /// Reads both clocks.
    pub fn now() -> Self {
        Self(Instant::now(), SystemTime::now())
    }
}

/// Each renewal of the Lease extends it, and each write checks it. It starts out as passed.
#[derive(Default)]
pub struct WriteDeadline(Mutex<Option<Time>>);

impl WriteDeadline {
    /// Whether neither clock has reached it.
    pub fn allows_writes(&self) -> bool {
        self.0.lock().is_some_and(|Time(steady, wall)| Instant::now() < steady && SystemTime::now() < wall)
    }

    /// Allows writes for `lasting` after `from`.
    pub(super) fn extend(&self, from: Time, lasting: Duration) {
        *self.0.lock() = Some(Time(from.0 + lasting, from.1 + lasting));
    }

    /// Stops writes at once.
    pub(super) fn revoke(&self) {
        *self.0.lock() = None;
    }
}

impl WriteGate for WriteDeadline {
    fn refusal(&self) -> Option<&'static str> {
        (!self.allows_writes()).then_some("this host cannot renew its lease, so it does not write")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_machine_that_was_suspended_past_the_deadline_does_not_write() {
        let (deadline, lasting) = (WriteDeadline::default(), Duration::from_secs(3600));
        deadline.extend(Time::now(), lasting);
        assert!(deadline.allows_writes());
        deadline.extend(Time(Instant::now(), SystemTime::now() - lasting), lasting);
        assert!(!deadline.allows_writes());
    }
}
