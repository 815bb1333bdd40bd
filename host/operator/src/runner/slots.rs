//! How many of one plugin's objects are run at once.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

const RUNS_AT_ONCE: usize = 24;
/// With a backlog, this many runs start together. The code of each stage then stays in the processor's caches from one
/// run to the next, and the thread is woken less often.
const BATCH: usize = 16;
/// How long a batch waits for its slots, so that a few slow runs do not hold it up.
const LONGEST_GATHERING: Duration = Duration::from_millis(50);
/// A read that takes longer than this is waiting for something, such as a list that hangs.
pub const QUICK_READ: Duration = Duration::from_millis(100);
/// The same for an outside service. Many of those are always slow, so their objects must make way sooner.
pub const QUICK_REPLY: Duration = Duration::from_millis(20);

/// One plugin's slots.
pub struct RunSlots(Arc<Semaphore>);

impl RunSlots {
    /// All are free.
    pub fn new() -> Self {
        Self(Arc::new(Semaphore::new(RUNS_AT_ONCE)))
    }

    /// Waits for a free slot. `backlog` is the number of objects that wait for one.
    pub async fn take(&self, backlog: usize) -> RunSlot {
        if backlog >= BATCH && self.0.available_permits() == 0 {
            let _ = tokio::time::timeout(LONGEST_GATHERING, self.0.acquire_many(BATCH as u32)).await;
        }
        RunSlot { slots: self.0.clone(), permit: Mutex::new(self.0.clone().acquire_owned().await.ok()) }
    }
}

/// The slot of one run. It is free again when this is dropped.
pub struct RunSlot {
    slots: Arc<Semaphore>,
    permit: Mutex<Option<OwnedSemaphorePermit>>,
}

impl RunSlot {
    /// Awaits a read, and lets another run have the slot if that takes longer than `patience`.
    pub async fn lend_during<T>(&self, patience: Duration, read: impl Future<Output = T>) -> T {
        let mut read = pin!(read);
        match tokio::time::timeout(patience, &mut read).await {
            Ok(answer) => answer,
            Err(_) => self.lend_until(read).await,
        }
    }

    /// Lets another run have the slot until the work is done.
    pub async fn lend_until<T>(&self, work: impl Future<Output = T>) -> T {
        drop(self.permit.lock().take());
        let answer = work.await;
        let permit = self.slots.clone().acquire_owned().await.ok();
        *self.permit.lock() = permit;
        answer
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;
    use tokio::sync::watch;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn only_a_backlog_waits_for_a_batch_of_slots_and_not_for_long() {
        let patience = LONGEST_GATHERING.as_millis();
        for (backlog, freed, expected_wait) in [(1, 1, 0), (BATCH, BATCH, 0), (BATCH, BATCH - 1, patience)] {
            let (slots, started) = (RunSlots::new(), tokio::time::Instant::now());
            let mut busy = futures::future::join_all((0..RUNS_AT_ONCE).map(|_| slots.take(backlog))).await;
            tokio::join!(biased; slots.take(backlog), async { busy.truncate(RUNS_AT_ONCE - freed) });
            assert_eq!(started.elapsed().as_millis(), expected_wait, "{freed} slots for {backlog} objects");
        }
    }

    #[tokio::test(start_paused = true)]
    async fn runs_that_wait_for_a_read_keep_no_other_from_running_and_then_queue_up_again() {
        let (slots, (answer, answered)) = (RunSlots::new(), watch::channel(false));
        let mut waiting = tokio::task::JoinSet::new();
        for _ in 0..1000 {
            let (slot, mut answered) = (slots.take(1).await, answered.clone());
            waiting.spawn(async move { slot.lend_during(QUICK_READ, answered.wait_for(|is| *is).map(drop)).await });
        }
        let mut busy = Vec::new();
        for _ in 0..RUNS_AT_ONCE {
            busy.push(slots.take(1).await);
        }
        assert!(slots.take(1).now_or_never().is_none());

        answer.send_replace(true);
        tokio::time::sleep(QUICK_READ).await;
        assert!(waiting.try_join_next().is_none(), "none goes on without a slot");
        drop(busy);
        assert_eq!(waiting.join_all().await.len(), 1000);
    }
}
