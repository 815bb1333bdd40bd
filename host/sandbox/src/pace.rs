//! Keeps guests to their time. A ticker makes each running guest yield every few milliseconds.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::Poll;
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustix::time::{ClockId, clock_gettime};
use wasmtime::Engine;

const TICK: Duration = Duration::from_millis(10);

/// Why a call is not finished yet.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Activity {
    /// If it is pending all the same, it sleeps in WASI, and that counts as its time.
    #[default]
    Running,
    /// For a read or for memory, which is not its time.
    Waiting,
    Yielding,
}

#[derive(Clone, Default)]
pub(crate) struct Signal(Arc<Mutex<Activity>>);

impl Signal {
    pub fn set(&self, activity: Activity) {
        *self.0.lock() = activity;
    }
}

pub(crate) struct Pacer {
    calls: Arc<AtomicUsize>,
    ticker: Thread,
}

struct Counted<'a>(&'a AtomicUsize);

impl Drop for Counted<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::SeqCst);
    }
}

impl Pacer {
    pub fn start(engine: &Engine) -> std::io::Result<Self> {
        let calls = Arc::new(AtomicUsize::new(0));
        let (engine, watched) = (engine.weak(), Arc::downgrade(&calls));
        let ticker = thread::Builder::new().name("epoch".into()).spawn(move || {
            while let Some(calls) = watched.upgrade().map(|calls| calls.load(Ordering::SeqCst)) {
                if calls == 0 {
                    thread::park();
                }
                thread::sleep(TICK);
                engine.upgrade().inspect(|engine| engine.increment_epoch());
            }
        })?;
        Ok(Self { calls, ticker: ticker.thread().clone() })
    }

    /// Drives a call. Gives its result, or `None` once it passes `limit`, and the guest time that it took.
    pub async fn drive<T>(
        &self,
        call: impl Future<Output = T>,
        signal: &Signal,
        limit: Duration,
    ) -> (Option<T>, Duration) {
        self.calls.fetch_add(1, Ordering::SeqCst);
        let _counted = Counted(&self.calls);
        self.ticker.unpark();

        let mut call = pin!(call);
        let mut spent = Duration::ZERO;
        while spent < limit {
            let progress = poll_fn(|context| {
                let before = thread_time();
                let progress = call.as_mut().poll(context);
                spent += thread_time().saturating_sub(before);
                Poll::Ready(progress)
            });
            if let Poll::Ready(result) = progress.await {
                return (Some(result), spent);
            }

            let activity = *signal.0.lock();
            match activity {
                Activity::Waiting => woken().await,
                Activity::Yielding => {
                    signal.set(Activity::Running);
                    tokio::task::yield_now().await;
                }
                Activity::Running => {
                    let asleep = Instant::now();
                    let _ = tokio::time::timeout(limit.saturating_sub(spent), woken()).await;
                    spent += asleep.elapsed();
                }
            }
        }
        (None, spent)
    }
}

impl Drop for Pacer {
    fn drop(&mut self) {
        self.calls = Arc::default();
        self.ticker.unpark();
    }
}

/// The processor time that this thread has used. Unlike the wall clock, it times no plugin out on a busy machine.
pub fn thread_time() -> Duration {
    Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap_or_default()
}

/// Returns when the task is next woken, by whatever it has just polled.
pub async fn woken() {
    let mut polled = false;
    poll_fn(|_| if std::mem::replace(&mut polled, true) { Poll::Ready(()) } else { Poll::Pending }).await;
}
