//! How long to wait before trying something again.

use std::time::Duration;

/// A wait that doubles with each failure in a row, up to a limit.
#[derive(Clone, Copy)]
pub struct Backoff {
    /// The wait after the first failure.
    pub first: Duration,
    /// The longest wait.
    pub longest: Duration,
}

impl Backoff {
    /// The wait after a failure that follows this many earlier ones.
    pub fn after(self, earlier_failures: u32) -> Duration {
        self.longest.min(self.first * (1 << earlier_failures.min(20)))
    }
}
