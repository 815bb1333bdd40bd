//! Keeps writes that hang, as behind a silent admission webhook, from taking all of a plugin's run slots.
//!
//! A run with a slow write lends its slot. But the API server has a limited number of seats for the host's requests, and
//! the Lease needs one too. So while a kind is slow, further writes to it wait in the host and not in the server.

use std::collections::HashSet;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use tenon_core::Resource;
use tenon_core::k8s::write::{Verb, Write};
use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout};
use tokio_util::sync::CancellationToken;

use super::slots::RunSlot;

/// A write that takes longer than this is waiting for something.
const QUICK_WRITE: Duration = Duration::from_millis(250);
/// How many writes may be at the server while their runs have lent their slots.
const SENT_AT_ONCE: usize = 24;
/// How many runs may have lent their slots for writes to slow kinds. Any more keep their slots while they wait.
const WAITING_AT_ONCE: usize = 256;

/// One plugin's slow writes.
pub struct SlowWrites {
    /// Those for which a write was slow, and none has been quick since.
    kinds: Mutex<HashSet<Arc<Resource>>>,
    sent: Semaphore,
    waiting: Semaphore,
}

impl Default for SlowWrites {
    fn default() -> Self {
        Self { kinds: Mutex::default(), sent: Semaphore::new(SENT_AT_ONCE), waiting: Semaphore::new(WAITING_AT_ONCE) }
    }
}

/// One run's slot, with what it needs to lend that during a write.
pub struct WritingSlot {
    pub slot: RunSlot,
    slow: Arc<SlowWrites>,
    had_slow_write: AtomicBool,
}

impl WritingSlot {
    pub fn new(slot: RunSlot, slow: Arc<SlowWrites>) -> Self {
        Self { slot, slow, had_slow_write: AtomicBool::new(false) }
    }

    /// Whether a write has taken long, so that a retry probably would too.
    pub fn had_slow_write(&self) -> bool {
        self.had_slow_write.load(Ordering::Relaxed)
    }

    /// Awaits `sending`, which sends this write. Gives `None` if the run was superseded while the write waited to be sent.
    pub async fn send<T>(
        &self,
        write: &Write,
        superseded: &CancellationToken,
        mut sending: Pin<&mut impl Future<Output = T>>,
    ) -> Option<T> {
        let kind = &write.target.resource;
        // A deletion has just been confirmed against the cluster, and a wait would make that worthless.
        if self.slow.kinds.lock().contains(kind) && !matches!(write.verb, Verb::Delete { .. }) {
            return Box::pin(self.send_in_turn(kind, superseded, sending)).await;
        }
        if let Ok(answer) = timeout(QUICK_WRITE, &mut sending).await {
            return Some(answer);
        }
        self.had_slow_write.store(true, Ordering::Relaxed);
        self.slow.kinds.lock().insert(kind.clone());
        tokio::select! {
            biased;
            answer = &mut sending => Some(answer),
            place = self.slow.sent.acquire() => Some(self.slot.lend_until(async { (sending.await, place).0 }).await),
        }
    }

    async fn send_in_turn<T>(
        &self,
        kind: &Arc<Resource>,
        superseded: &CancellationToken,
        sending: impl Future<Output = T>,
    ) -> Option<T> {
        let waiting = superseded.run_until_cancelled(self.slow.waiting.acquire()).await?;
        let in_turn = async {
            // It is given up before the slot is taken back, since the runs that hold the slots may be waiting for it.
            let _waiting = waiting;
            let _place = superseded.run_until_cancelled(self.slow.sent.acquire()).await?;
            let (started, answer) = (Instant::now(), sending.await);
            if started.elapsed() < QUICK_WRITE {
                self.slow.kinds.lock().remove(kind);
            } else {
                self.had_slow_write.store(true, Ordering::Relaxed);
            }
            Some(answer)
        };
        self.slot.lend_until(in_turn).await
    }
}
