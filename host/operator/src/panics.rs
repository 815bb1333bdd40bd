//! Keeps a bug in one task from going unnoticed, or from taking the whole host down.

use std::panic::AssertUnwindSafe;

use futures::FutureExt;

/// A task panicked. The panic hook has logged its message, which may quote an object and so goes nowhere else.
#[derive(Debug, thiserror::Error)]
#[error("the host failed on a bug of its own: see its log, and report it")]
pub struct Panicked;

/// Runs `task`, and drops all that it owns if it panics.
pub fn catch<T>(task: impl Future<Output = T>) -> impl Future<Output = Result<T, Panicked>> {
    AssertUnwindSafe(task).catch_unwind().map(|ended| ended.map_err(|_| Panicked))
}
