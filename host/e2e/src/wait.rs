//! Waits for a future or a condition, from a test that is not async.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

/// How long a test waits for a condition, unless `TENON_PATIENCE` gives other seconds.
const PATIENCE: Duration = Duration::from_secs(90);

/// Runs a future on the runtime that all tests share.
pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    static RUNTIME: LazyLock<tokio::runtime::Runtime> =
        LazyLock::new(|| tokio::runtime::Runtime::new().expect("a runtime"));
    RUNTIME.block_on(future)
}

/// Asks until the answer is `Ok`. An `Err` says what was seen instead, for the panic at the end.
#[track_caller]
pub fn eventually<T>(what: &str, mut look: impl FnMut() -> Result<T, String>) -> T {
    let patience = std::env::var("TENON_PATIENCE")
        .ok()
        .and_then(|seconds| seconds.parse().ok())
        .map_or(PATIENCE, Duration::from_secs);
    let started = Instant::now();
    loop {
        match look() {
            Ok(found) => return found,
            Err(seen) if started.elapsed() > patience => panic!("gave up waiting for {what}. Last seen:\n{seen}"),
            Err(_) => {
                std::thread::sleep((started.elapsed() / 10).clamp(Duration::from_millis(5), Duration::from_millis(200)))
            }
        }
    }
}

/// Waits until `look` gives `expected`.
#[track_caller]
pub fn eventually_equals<T: PartialEq<E> + std::fmt::Debug, E: std::fmt::Debug>(
    mut look: impl FnMut() -> T,
    expected: E,
) {
    eventually(&format!("{expected:?}"), || {
        Some(look()).filter(|seen| *seen != expected).map_or(Ok(()), |seen| Err(format!("{seen:?}")))
    });
}
