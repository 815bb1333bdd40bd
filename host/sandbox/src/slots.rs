//! Bounds how many calls have an instance at once, and tells those that have one when another call needs it.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Mutex, MutexGuard, OwnedSemaphorePermit, Semaphore, watch};

use crate::limits::CALLS_AT_ONCE_PER_PLUGIN;

/// How long a call queues for a slot before the calls that only wait for a read must give up theirs. Ordinary reads
/// are answered well within it, so a healthy plugin is never interrupted.
const PATIENCE: Duration = Duration::from_millis(100);

/// The calls that one Plugin may have in the sandbox at once: eight by default. Clones share the same slots.
#[derive(Clone)]
pub struct CallSlots(Arc<Slots>);

struct Slots {
    free: Arc<Semaphore>,
    reserving: Mutex<()>,
    /// How many calls are queuing.
    queued: watch::Sender<usize>,
    /// How many of them have queued for longer than [`PATIENCE`].
    starved: watch::Sender<usize>,
}

/// How badly another call must need a slot for a call that waits for a read to give up its own.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Need {
    Queued,
    Starved,
}

impl Default for CallSlots {
    fn default() -> Self {
        Self::new(CALLS_AT_ONCE_PER_PLUGIN)
    }
}

impl CallSlots {
    pub(crate) fn new(count: usize) -> Self {
        let (reserving, queued, starved) = Default::default();
        Self(Arc::new(Slots { free: Semaphore::new(count).into(), reserving, queued, starved }))
    }

    /// Waits for a slot, first come first served. The slot is free again when the result is dropped.
    pub(crate) async fn acquire(&self) -> Option<OwnedSemaphorePermit> {
        self.acquire_many(1).await
    }

    /// The same for several slots at once.
    pub(crate) async fn acquire_many(&self, count: u32) -> Option<OwnedSemaphorePermit> {
        match self.0.free.clone().try_acquire_many_owned(count) {
            Ok(slots) => Some(slots),
            // Boxed, so that the timer is not part of every call's state.
            Err(_) => Box::pin(self.queue(count)).await,
        }
    }

    /// Waits until no other call with one of these slots is waiting to reserve memory.
    pub(crate) async fn turn_to_reserve(&self) -> MutexGuard<'_, ()> {
        self.0.reserving.lock().await
    }

    async fn queue(&self, count: u32) -> Option<OwnedSemaphorePermit> {
        let _queued = Counted::begin(&self.0.queued);
        let mut turn = pin!(self.0.free.clone().acquire_many_owned(count));
        if let Ok(slot) = tokio::time::timeout(PATIENCE, &mut turn).await {
            return slot.ok();
        }
        let _starved = Counted::begin(&self.0.starved);
        turn.await.ok()
    }

    /// Returns once some call needs a slot that badly.
    pub(crate) async fn needed(&self, need: Need) {
        let calls = if need == Need::Queued { &self.0.queued } else { &self.0.starved };
        let _ = calls.subscribe().wait_for(|calls| *calls > 0).await;
    }
}

/// Counts one call until it gets its slot or is cancelled.
struct Counted<'a>(&'a watch::Sender<usize>);

impl<'a> Counted<'a> {
    fn begin(count: &'a watch::Sender<usize>) -> Self {
        count.send_modify(|count| *count += 1);
        Self(count)
    }
}

impl Drop for Counted<'_> {
    fn drop(&mut self) {
        self.0.send_modify(|count| *count -= 1);
    }
}
