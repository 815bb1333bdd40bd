//! Keeps one plugin's heavy work out of everyone else's way.
//!
//! The runtime has few threads, and they serve the watches. Work that has held one for long, in the guest or
//! in checking its plan, goes on on other threads: half the cores for one lane, and all of them for all lanes.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use tenon_sandbox::pace::{thread_time, woken};
use tokio::sync::Semaphore;
use tokio::task::block_in_place;

/// Past this much processor time in one step, it pays to leave the runtime's thread.
const QUICK: Duration = Duration::from_millis(2);

/// The threads for heavy work, which all lanes share.
pub struct Lanes {
    width: usize,
    quick: Duration,
    all: Arc<Semaphore>,
}

impl Lanes {
    /// For a machine with this many cores.
    pub fn new(cores: usize) -> Self {
        let width = (cores / 2).max(1);
        Self { width, quick: QUICK, all: Arc::new(Semaphore::new(2 * width)) }
    }

    /// For tests with a paused clock, whose runtime has only one thread, so that no work may leave it.
    #[cfg(test)]
    pub fn inline() -> Self {
        Self { quick: Duration::MAX, ..Self::new(1) }
    }

    /// A new lane, for one plugin or one trial.
    pub fn open(&self) -> Lane {
        Lane {
            own: Semaphore::new(self.width),
            all: self.all.clone(),
            quick: self.quick,
            was_heavy: AtomicBool::new(false),
        }
    }
}

/// One plugin's or one trial's share of the threads for heavy work.
pub struct Lane {
    own: Semaphore,
    quick: Duration,
    all: Arc<Semaphore>,
    /// Whether its latest work was, which is the best guess for the next.
    was_heavy: AtomicBool,
}

impl Lane {
    /// Does the work, and moves it off the runtime's thread once it proves heavy. It needs a multi-threaded runtime.
    pub async fn follow<T>(&self, mut work: Pin<&mut impl Future<Output = T>>) -> T {
        let mut is_heavy = false;
        loop {
            let mut step = |context: &mut Context| weigh(self.quick, || work.as_mut().poll(context));
            let (progress, was_long) = if is_heavy || self.was_heavy.load(Ordering::Relaxed) {
                let _turn = (self.own.acquire().await, self.all.acquire().await);
                poll_fn(|context| Poll::Ready(block_in_place(|| step(context)))).await
            } else {
                poll_fn(|context| Poll::Ready(step(context))).await
            };
            is_heavy |= was_long;
            if is_heavy || progress.is_ready() {
                self.was_heavy.store(is_heavy, Ordering::Relaxed);
            }
            match progress {
                Poll::Ready(result) => return result,
                Poll::Pending => woken().await,
            }
        }
    }
}

/// Gives the step's result, and whether it was long.
fn weigh<T>(quick: Duration, step: impl FnOnce() -> T) -> (T, bool) {
    let (started, before) = (Instant::now(), thread_time());
    let result = step();
    // The wall clock is the cheaper to read.
    (result, started.elapsed() > quick && thread_time().saturating_sub(before) > quick)
}

#[cfg(test)]
mod tests {
    use std::pin::pin;
    use std::sync::mpsc;

    use tokio::sync::oneshot;

    use super::*;

    async fn become_heavy() {
        let before = thread_time();
        while thread_time() - before <= 2 * QUICK {}
        tokio::task::yield_now().await;
    }

    #[tokio::test(flavor = "multi_thread", worker_threads = 1)]
    async fn heavy_work_holds_up_neither_the_runtime_nor_another_lane() {
        let lanes = Lanes::new(2);
        let (crowded, other) = (Arc::new(lanes.open()), lanes.open());
        let hog = || {
            let (lane, (start, has_started), (release, released)) =
                (crowded.clone(), oneshot::channel(), mpsc::channel());
            let work = async move {
                become_heavy().await;
                start.send(()).unwrap();
                released.recv_timeout(Duration::from_secs(60))
            };
            (has_started, release, tokio::spawn(async move { lane.follow(pin!(work)).await }))
        };
        let (has_started, release_first, first) = hog();
        has_started.await.unwrap();
        let (mut second_has_started, release_second, second) = hog();

        tokio::spawn(async move { other.follow(pin!(become_heavy())).await }).await.unwrap();
        assert!(second_has_started.try_recv().is_err(), "one lane has half of the cores");
        [release_first, release_second].iter().for_each(|release| release.send(()).unwrap());
        assert_eq!((first.await.unwrap(), second.await.unwrap()), (Ok(()), Ok(())));
    }
}
