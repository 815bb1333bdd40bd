//! One plugin's objects: what wakes each, what is kept between its runs, and how it fares.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tenon_core::decide::parent;
use tenon_core::k8s::write::Cascade;
use tenon_core::message::clip;
use tenon_core::plan::Cause;
use tenon_core::spec::{Failing, Objects};
use tenon_core::{Object, Target};
use tenon_engine::{Ending, Finished, RunState};
use tokio::sync::Notify;
use tokio::time::Instant;

use super::events::Recalled;
use super::metrics::RunMetrics;
use super::queue::{Queue, Requeue};
use crate::cache::{CacheEvent, Listener, Subscription};

/// How many failing objects the Plugin's status names.
const FAILING_SHOWN: usize = 5;
/// Once no run is under way after this many, the memory that they passed through is given back.
const BURST: usize = 500;

/// How an object's last run ended, for the counts in the Plugin's status.
#[derive(Clone, PartialEq)]
enum ObjectHealth {
    NotRunYet,
    Ready,
    Unready,
    Failing(Arc<Cause>),
}

/// What the engine remembers of an object, with the uid that it is about.
#[derive(Default)]
pub struct Remembered {
    uid: Box<str>,
    /// The engine's part.
    pub state: RunState,
}

struct Job {
    health: ObjectHealth,
    /// The uid that was seen being deleted otherwise than in the background, and how.
    cascade: Option<(Box<str>, Cascade)>,
    waker: Arc<Waker>,
    /// It is taken out during a run.
    remembered: Option<Box<Remembered>>,
    /// To all that the last run read.
    subscriptions: Box<[Subscription]>,
}

/// Queues one object when something that its last run read has changed.
pub struct Waker {
    jobs: Weak<Jobs>,
    /// The object.
    pub target: Arc<Target>,
}

impl Listener for Waker {
    fn changed(&self, event: &CacheEvent) {
        if let Some(jobs) = self.jobs.upgrade() {
            let mut table = jobs.table.lock();
            if table.jobs.contains_key(&self.target) {
                jobs.wake(&mut table, &self.target, event);
            }
        }
    }
}

struct Table {
    queue: Queue<Arc<Target>>,
    jobs: HashMap<Arc<Target>, Job>,
    /// What an earlier host announced, until each object has run once.
    recalled: Recalled,
    has_run_all: bool,
    runs_since_trim: usize,
}

/// The queue and the job of each object, behind one lock.
pub struct Jobs {
    table: Mutex<Table>,
    metrics: Arc<RunMetrics>,
    /// Notified when there may be an object to start, or a new timer.
    work: Notify,
    /// Notified when the counts may have changed.
    pub news: Notify,
}

impl Jobs {
    /// It knows no object yet.
    pub fn new(recalled: Recalled, metrics: Arc<RunMetrics>) -> Arc<Self> {
        let table =
            Table { queue: Queue::new(), jobs: HashMap::new(), recalled, has_run_all: false, runs_since_trim: 0 };
        Arc::new(Self { table: table.into(), metrics, work: Notify::new(), news: Notify::new() })
    }

    fn wake(&self, table: &mut Table, target: &Arc<Target>, event: &CacheEvent) {
        if table.queue.wake(target, event.after.as_ref().map(|after| &after.version), Instant::now()) {
            self.queue_changed(table);
        }
    }

    fn queue_changed(&self, table: &Table) {
        self.metrics.queue_depth.set(table.queue.depth() as i64);
        self.work.notify_one();
    }

    /// Queues a parent that has changed. One that has no job gets one if `is_concerned` says so.
    /// Returns whether this is the first sign that it is being deleted with `--cascade=orphan`.
    pub fn parent_changed(
        self: &Arc<Self>,
        target: &Arc<Target>,
        event: &CacheEvent,
        is_concerned: impl Fn() -> bool,
    ) -> bool {
        let mut table = self.table.lock();
        if !table.jobs.contains_key(target) && is_concerned() {
            let waker = Arc::new(Waker { jobs: Arc::downgrade(self), target: target.clone() });
            let job = Job {
                health: ObjectHealth::NotRunYet,
                cascade: None,
                waker,
                remembered: None,
                subscriptions: Box::default(),
            };
            table.jobs.insert(target.clone(), job);
        }
        let Some(job) = table.jobs.get_mut(target) else { return false };
        let mut is_newly_orphaning = false;
        if let Some(object) = event.object()
            && let Some(cascade) = parent::cascade(object)
        {
            let seen = Some((object.uid.clone(), cascade));
            is_newly_orphaning = cascade == Cascade::Orphan && job.cascade != seen;
            job.cascade = seen;
        }
        // The job's own key, so that each object has only one in memory.
        let target = job.waker.target.clone();
        let generation = |side: &Option<Arc<Object>>| side.as_ref().map(|object| object.generation);
        if generation(&event.before) != generation(&event.after) {
            table.queue.end_cool_down(&target);
        }
        self.wake(&mut table, &target, event);
        is_newly_orphaning
    }

    /// Queues every object, even one that is cooling down.
    pub fn wake_all(&self) {
        let (mut table, now) = (self.table.lock(), Instant::now());
        let Table { queue, jobs, .. } = &mut *table;
        for target in jobs.keys() {
            queue.end_cool_down(target);
            queue.wake(target, None, now);
        }
        self.queue_changed(&table);
    }

    /// Returns once an object is waiting in the queue.
    pub async fn until_due(&self) {
        loop {
            let next_timer = {
                let mut table = self.table.lock();
                table.queue.fire_timers(Instant::now());
                self.metrics.queue_depth.set(table.queue.depth() as i64);
                if table.queue.depth() > 0 {
                    return;
                }
                table.queue.next_timer()
            };
            match next_timer {
                Some(due) => drop(tokio::time::timeout_at(due, self.work.notified()).await),
                None => self.work.notified().await,
            }
        }
    }

    /// Takes the next object off the queue. [`Self::finish`] must follow.
    pub fn start(&self) -> Option<(Arc<Waker>, Box<Remembered>)> {
        let mut table = self.table.lock();
        let (target, waited) = table.queue.start(Instant::now())?;
        self.metrics.under_way.inc();
        self.metrics.queue_depth.set(table.queue.depth() as i64);
        self.metrics.queue_wait.observe(waited.as_secs_f64());
        let job = table.jobs.get_mut(&target)?;
        Some((job.waker.clone(), job.remembered.take().unwrap_or_default()))
    }

    /// Starts afresh if `remembered` is not about this very object. Returns whether it did.
    pub fn recognise(&self, parent: &Object, remembered: &mut Remembered) -> bool {
        let is_new = remembered.uid != parent.uid;
        if is_new {
            *remembered = Remembered { uid: parent.uid.clone(), state: RunState::default() };
            remembered.state.announced = self.table.lock().recalled.remove(&parent.uid).unwrap_or_default();
        }
        is_new
    }

    /// How the parent was ever seen being deleted, if not in the background.
    pub fn cascade_of(&self, target: &Target, parent: &Object) -> Option<Cascade> {
        let table = self.table.lock();
        let (uid, cascade) = table.jobs.get(target)?.cascade.as_ref()?;
        (*uid == parent.uid).then_some(*cascade)
    }

    /// Takes in the end of a run, and queues the next one if the run asks for it.
    pub fn finish(
        &self,
        target: &Arc<Target>,
        finished: Finished,
        remembered: Box<Remembered>,
        subscriptions: Box<[Subscription]>,
    ) {
        let health = health_after(&finished.ending);
        // They are declared before the lock, and so dropped after it, since ending a subscription locks its cache.
        let (_old_subscriptions, _old_job);
        let mut table = self.table.lock();
        if !table.queue.finish(target, requeue_after(finished), Instant::now()) {
            _old_job = (table.jobs.remove(target), subscriptions);
            self.news.notify_one();
        } else if let Some(job) = table.jobs.get_mut(target) {
            job.remembered = Some(remembered);
            _old_subscriptions = std::mem::replace(&mut job.subscriptions, subscriptions);
            if let Some(health) = health.filter(|health| *health != job.health) {
                job.health = health;
                self.news.notify_one();
            }
        }
        self.queue_changed(&table);
        self.metrics.under_way.dec();
        table.runs_since_trim += 1;
        if self.metrics.under_way.get() == 0 && table.queue.depth() == 0 && table.runs_since_trim >= BURST {
            table.runs_since_trim = 0;
            crate::heap::trim();
        }
    }

    /// `None` until every object has been listed and has run once, so that a restart publishes no half-made counts.
    pub fn counts(&self, is_listed: bool) -> Option<Objects> {
        let mut table = self.table.lock();
        if !table.has_run_all && (!is_listed || table.jobs.values().any(|job| job.health == ObjectHealth::NotRunYet)) {
            return None;
        }
        (table.has_run_all, table.recalled) = (true, Recalled::new());
        let mut failing = Vec::new();
        for (target, job) in &table.jobs {
            if let ObjectHealth::Failing(cause) = &job.health {
                failing.push((target, cause));
            }
        }
        failing.sort_by_key(|(target, _)| *target);
        let describe = |(target, cause): (&Arc<Target>, &Arc<Cause>)| Failing {
            object: target.to_string(),
            reason: cause.reason.clone(),
            message: cause.message.clone(),
        };
        Some(Objects {
            total: table.jobs.len() as i64,
            ready: table.jobs.values().filter(|job| job.health == ObjectHealth::Ready).count() as i64,
            failing: failing.into_iter().take(FAILING_SHOWN).map(describe).collect(),
        })
    }
}

/// `None` if the run says nothing of it.
fn health_after(ending: &Ending) -> Option<ObjectHealth> {
    match ending {
        Ending::Judged(verdict) if verdict.is_ready() => Some(ObjectHealth::Ready),
        Ending::Judged(verdict) if verdict.is_trouble() => {
            let Cause { reason, message } = verdict.cause();
            Some(ObjectHealth::Failing(Arc::new(Cause { reason, message: clip(&message, 512) })))
        }
        Ending::Judged(_) | Ending::Skipped => Some(ObjectHealth::Unready),
        Ending::Stale | Ending::Released => None,
    }
}

fn requeue_after(Finished { ending, owes_event, requeue_after, cool_down, echoes, .. }: Finished) -> Requeue {
    Requeue {
        is_stale: ending == Ending::Stale,
        is_done: ending == Ending::Released,
        retry: owes_event || matches!(&ending, Ending::Judged(verdict) if verdict.retries()),
        timer: requeue_after,
        cool_down,
        echoes,
    }
}
