//! Keeps writes that hang, as behind a silent admission webhook, from taking all of a plugin's run slots.
//!
//! A run with a slow write lends its slot. But the API server has only so many seats for the host's requests, and the
//! Lease needs one too. So while many writes to a kind are slow, a run that would add another is *deferred*: it ends, and
//! its object goes to the queue's line for stalled objects. No write ever waits in the host, where it would go stale.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use tenon_core::Resource;
use tokio::sync::Semaphore;

use super::queue::STALLED_AT_ONCE;
use super::slots::RunSlot;

/// A write that takes longer than this is waiting for something.
const QUICK_WRITE: Duration = Duration::from_millis(250);
/// With this many slow writes, a kind is congested. The retries of stalled objects alone must not make it so, or they
/// would hold up the healthy objects that write the same kind.
const CONGESTED: usize = STALLED_AT_ONCE + 4;
/// How many runs may have lent their slots during a write.
const LENDING_AT_ONCE: usize = 48;

/// One plugin's slow writes.
pub struct SlowWrites {
    /// The kind of each that is under way.
    kinds: Mutex<Vec<Arc<Resource>>>,
    lending: Semaphore,
}

impl Default for SlowWrites {
    fn default() -> Self {
        Self { kinds: Mutex::default(), lending: Semaphore::new(LENDING_AT_ONCE) }
    }
}

/// Counts one slow write until it ends or is cancelled.
struct Counted<'a>(&'a SlowWrites, &'a Arc<Resource>);

impl Drop for Counted<'_> {
    fn drop(&mut self) {
        let mut kinds = self.0.kinds.lock();
        if let Some(index) = kinds.iter().position(|kind| kind == self.1) {
            kinds.swap_remove(index);
        }
    }
}

/// What held up a run's writes.
#[derive(Clone, Copy, Default)]
pub struct Delays {
    /// Whether one of them was slow, so that a retry probably would be too.
    pub had_slow_write: bool,
    /// Whether the run was ended before a write to a congested kind.
    pub is_deferred: bool,
}

/// One run's slot, with what it needs to lend that during a write.
pub struct WritingSlot {
    pub slot: RunSlot,
    slow: Arc<SlowWrites>,
    /// False for a run from the line for stalled objects, which has waited for its turn already.
    may_be_deferred: bool,
    had_slow_write: AtomicBool,
    is_deferred: AtomicBool,
}

impl WritingSlot {
    pub fn new(slot: RunSlot, slow: Arc<SlowWrites>, may_be_deferred: bool) -> Self {
        Self { slot, slow, may_be_deferred, had_slow_write: false.into(), is_deferred: false.into() }
    }

    pub fn delays(&self) -> Delays {
        let [had_slow_write, is_deferred] =
            [&self.had_slow_write, &self.is_deferred].map(|it| it.load(Ordering::Relaxed));
        Delays { had_slow_write, is_deferred }
    }

    /// Whether the run must end rather than write to this kind now.
    pub fn defers(&self, kind: &Arc<Resource>) -> bool {
        let defers =
            self.may_be_deferred && self.slow.kinds.lock().iter().filter(|it| *it == kind).count() >= CONGESTED;
        self.is_deferred.fetch_or(defers, Ordering::Relaxed);
        defers
    }

    /// Awaits a write, and lets another run have the slot if that takes long.
    pub async fn lend_during<T>(&self, kind: &Arc<Resource>, mut write: Pin<&mut impl Future<Output = T>>) -> T {
        if let Ok(answer) = tokio::time::timeout(QUICK_WRITE, &mut write).await {
            return answer;
        }
        self.had_slow_write.store(true, Ordering::Relaxed);
        self.slow.kinds.lock().push(kind.clone());
        let counted = Counted(&self.slow, kind);
        let place = tokio::select! {
            biased;
            answer = &mut write => return answer,
            place = self.slow.lending.acquire() => place,
        };
        let ending = async {
            let answer = write.await;
            drop((counted, place));
            answer
        };
        self.slot.lend_until(ending).await
    }
}
