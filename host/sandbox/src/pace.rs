//! Keeps guests to their time, and keeps slow ones out of everyone else's way.
//!
//! A ticker makes each running guest yield every few milliseconds. Only quick calls run on the runtime's threads. One that
//! has run for long goes on in a slow lane, which is narrower than the machine.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::task::{Context, Poll};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustix::time::{ClockId, clock_gettime};
use tokio::runtime::{Handle, RuntimeFlavor};
use tokio::sync::Semaphore;
use wasmtime::Engine;

const TICK: Duration = Duration::from_millis(10);
/// Past this it pays to leave the runtime's thread.
const QUICK: Duration = Duration::from_millis(1);
const SLOW_AFTER: Duration = Duration::from_millis(10);

/// Why a call is not finished yet.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Activity {
    /// If it is pending all the same, it sleeps in WASI, and that counts as its time.
    #[default]
    Running,
    Reading,
    Yielding,
}

#[derive(Clone, Default)]
pub struct Signal(Arc<Mutex<Activity>>);

impl Signal {
    pub fn set(&self, activity: Activity) {
        *self.0.lock() = activity;
    }
}

/// Whether one module's latest call was not quick, which is the best guess for its next.
#[derive(Default)]
pub struct Habit(AtomicBool);

pub struct Pacer {
    calls: Arc<AtomicUsize>,
    ticker: Thread,
    slow_lane: Semaphore,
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
        let cores = thread::available_parallelism().map_or(1, usize::from);
        Ok(Self { calls, ticker: ticker.thread().clone(), slow_lane: Semaphore::new((cores / 2).max(1)) })
    }

    /// Drives a call. Gives its result, or `None` once it passes `limit`, and the guest time that it took.
    pub async fn drive<T>(
        &self,
        call: impl Future<Output = T>,
        signal: &Signal,
        habit: &Habit,
        limit: Duration,
    ) -> (Option<T>, Duration) {
        self.calls.fetch_add(1, Ordering::SeqCst);
        let _counted = Counted(&self.calls);
        self.ticker.unpark();

        let mut call = pin!(call);
        let mut spent = Duration::ZERO;
        while spent < limit {
            let turn = if spent > SLOW_AFTER { self.slow_lane.acquire().await.ok() } else { None };
            let is_long = spent > QUICK || habit.0.load(Ordering::Relaxed);
            let mut step = |context: &mut Context| {
                let before = thread_time();
                let progress = call.as_mut().poll(context);
                spent += thread_time().saturating_sub(before);
                progress
            };
            let progress =
                poll_fn(|context| Poll::Ready(if is_long { aside(|| step(context)) } else { step(context) }));
            let progress = progress.await;
            if progress.is_ready() || spent > QUICK {
                habit.0.store(spent > QUICK, Ordering::Relaxed);
            }
            if let Poll::Ready(result) = progress {
                return (Some(result), spent);
            }
            drop(turn);
            let activity = *signal.0.lock();
            match activity {
                Activity::Reading => woken().await,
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

/// Hands this thread's other tasks to another thread meanwhile, if the runtime has others.
fn aside<T>(work: impl FnOnce() -> T) -> T {
    match Handle::current().runtime_flavor() {
        RuntimeFlavor::CurrentThread => work(),
        _ => tokio::task::block_in_place(work),
    }
}

/// Processor time, so that a busy or throttled machine does not time a plugin out.
fn thread_time() -> Duration {
    Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap_or_default()
}

/// Returns when the task is next woken, by whatever the call is waiting for.
async fn woken() {
    let mut polled = false;
    poll_fn(|_| if std::mem::replace(&mut polled, true) { Poll::Ready(()) } else { Poll::Pending }).await;
}
