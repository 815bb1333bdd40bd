//! One plugin's objects: what wakes each, what is kept between its runs, and how it fares.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tenon_core::decide::parent;
use tenon_core::k8s::write::Cascade;
use tenon_core::spec::{Objects, ReconcileRequest, Reconciled};
use tenon_core::{Object, Target};
use tenon_engine::{Ending, Finished, RunState};
use tokio::sync::Notify;
use tokio::time::Instant;

use super::asked::Asked;
use super::events::Recalled;
use super::metrics::RunMetrics;
use super::outcome::{FAILING_SHOWN, RunOutcome};
use super::queue::{Line, Queue, Requeue};
use super::slow_writes::Delays;
use crate::cache::{CacheEvent, Listener, Subscription};

/// Once no run is under way after this many, the memory that they passed through is given back.
const BURST: usize = 500;
/// A run with many more reads than this passes through as much memory as several.
const READS_OF_A_RUN: usize = 4;

/// What the engine remembers of an object, and which object that is about.
#[derive(Default)]
pub struct Remembered {
    uid_hash: [u8; 8],
    /// The revision of the latest run.
    pub revision: Arc<str>,
    /// The engine's part.
    pub state: RunState,
}

/// What is known of an object's last run, also while the next is under way.
#[derive(Clone, Default)]
pub struct LastRun {
    pub outcome: RunOutcome,
    /// The revision that `outcome` came of.
    pub revision: Arc<str>,
    /// See [`RunState::own_edit`].
    pub own_edit: Option<[u8; 2]>,
}

struct Job {
    last_run: LastRun,
    /// The uid whose deletion was seen, and how it was deleted.
    cascade: Option<Box<(Box<str>, Cascade)>>,
    waker: Arc<Waker>,
    /// It is taken out during a run.
    remembered: Option<Box<Remembered>>,
    /// To all that the last run read.
    subscriptions: Box<[Subscription]>,
}

/// A run that has been taken off the queue.
pub struct Started {
    pub waker: Arc<Waker>,
    pub remembered: Box<Remembered>,
    /// If a person asked for the run, when that was.
    pub asked_at: Option<Instant>,
    /// Whether it comes from [`Line::Stalled`].
    pub has_stalled: bool,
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
                jobs.wake(&mut table, &self.target, Line::Change, event);
            }
        }
    }
}

struct Table {
    queue: Queue<Arc<Target>>,
    jobs: HashMap<Arc<Target>, Job>,
    /// What an earlier host announced, until each object has run once.
    recalled: Recalled,
    asked: Option<Asked>,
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
        let table = Table {
            queue: Queue::new(),
            jobs: HashMap::new(),
            recalled,
            asked: None,
            has_run_all: false,
            runs_since_trim: 0,
        };
        Arc::new(Self { table: table.into(), metrics, work: Notify::new(), news: Notify::new() })
    }

    fn wake(&self, table: &mut Table, target: &Arc<Target>, line: Line, event: &CacheEvent) {
        if table.queue.wake(target, line, event.after.as_ref().map(|after| &after.version), Instant::now()) {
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
        line: Line,
        event: &CacheEvent,
        is_concerned: impl Fn() -> bool,
    ) -> bool {
        let mut table = self.table.lock();
        if !table.jobs.contains_key(target) && is_concerned() {
            let waker = Arc::new(Waker { jobs: Arc::downgrade(self), target: target.clone() });
            let job = Job {
                last_run: LastRun::default(),
                cascade: None,
                waker,
                remembered: None,
                subscriptions: Box::default(),
            };
            table.jobs.insert(target.clone(), job);
        }
        let Some(job) = table.jobs.get_mut(target) else { return false };
        let mut is_newly_orphaning = false;
        let previous = event.before.as_deref().filter(|_| event.is_consecutive);
        if let Some(object) = event.object()
            && let Some(cascade) = parent::observed_cascade(previous, object)
        {
            let seen = Some(Box::new((object.uid.clone(), cascade)));
            is_newly_orphaning = cascade == Cascade::Orphan && job.cascade != seen;
            job.cascade = seen;
        }
        // The job's own key, so that each object has only one in memory.
        let target = job.waker.target.clone();
        let generation = |side: &Option<Arc<Object>>| side.as_ref().map(|object| object.generation);
        if generation(&event.before) != generation(&event.after) {
            table.queue.end_cool_down(&target);
        }
        self.wake(&mut table, &target, line, event);
        is_newly_orphaning
    }

    /// Queues every object, even one that is cooling down.
    pub fn wake_all(&self) {
        let (mut table, now) = (self.table.lock(), Instant::now());
        let Table { queue, jobs, .. } = &mut *table;
        for target in jobs.keys() {
            queue.end_cool_down(target);
            queue.wake(target, Line::Routine, None, now);
        }
        self.queue_changed(&table);
    }

    /// Queues the object unless its last run was under this revision.
    pub fn wake_unless_run_under(&self, target: &Target, revision: &str) {
        let mut table = self.table.lock();
        let outdated = table.jobs.get(target).filter(|job| *job.last_run.revision != *revision);
        if let Some(target) = outdated.map(|job| job.waker.target.clone()) {
            table.queue.end_cool_down(&target);
            self.wake(&mut table, &target, Line::Change, &CacheEvent::default());
        }
    }

    /// Queues the objects that a person asks for, unless that has been done. Gives the answer once they have all run.
    pub fn ask(&self, request: ReconcileRequest) -> Option<Reconciled> {
        let (mut table, now) = (self.table.lock(), Instant::now());
        if table.asked.as_ref().is_none_or(|asked| asked.request != request) {
            let objects: Vec<_> = table.jobs.keys().filter(|target| request.covers(target)).cloned().collect();
            for target in &objects {
                table.queue.end_cool_down(target);
                table.queue.wake(target, Line::Change, None, now);
            }
            if let [only] = &objects[..] {
                table.queue.put_first(only);
            }
            table.asked = Some(Asked::new(request, &objects, now));
            self.queue_changed(&table);
        }
        table.asked.as_ref()?.answer()
    }

    /// How the object's last run ended.
    pub fn last_run(&self, target: &Target) -> LastRun {
        self.table.lock().jobs.get(target).map(|job| job.last_run.clone()).unwrap_or_default()
    }

    /// Returns once an object can be started, with the number that can.
    pub async fn until_due(&self) -> usize {
        loop {
            let next_timer = {
                let mut table = self.table.lock();
                table.queue.fire_timers(Instant::now());
                self.metrics.queue_depth.set(table.queue.depth() as i64);
                if table.queue.due() > 0 {
                    return table.queue.due();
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
    pub fn start(&self) -> Option<Started> {
        let mut table = self.table.lock();
        let (target, waited) = table.queue.start(Instant::now())?;
        self.metrics.under_way.inc();
        self.metrics.queue_depth.set(table.queue.depth() as i64);
        self.metrics.queue_wait.observe(waited.as_secs_f64());
        let job = table.jobs.get_mut(&target)?;
        let (waker, mut remembered) = (job.waker.clone(), job.remembered.take().unwrap_or_default());
        let has_stalled = table.queue.is_running_stalled(&target);
        let mut asked = table.asked.as_mut().filter(|asked| asked.awaits(&target));
        if asked.as_mut().is_some_and(|asked| asked.begin(&target)) {
            remembered.state.calm_down();
        }
        Some(Started { waker, remembered, asked_at: asked.map(|asked| asked.since), has_stalled })
    }

    /// Starts afresh if `remembered` is not about this very object. Returns whether it did.
    pub fn recognise(&self, parent: &Object, remembered: &mut Remembered) -> bool {
        let uid_hash = tenon_core::hash::prefix(parent.uid.as_bytes());
        let is_new = remembered.uid_hash != uid_hash;
        if is_new {
            *remembered = Remembered { uid_hash, ..Remembered::default() };
            remembered.state.announced = self.table.lock().recalled.remove(&parent.uid).unwrap_or_default();
        }
        is_new
    }

    /// How the parent was deleted, if this host saw that.
    pub fn cascade_of(&self, target: &Target, parent: &Object) -> Option<Cascade> {
        let table = self.table.lock();
        let (uid, cascade) = table.jobs.get(target)?.cascade.as_deref()?;
        (*uid == parent.uid).then_some(*cascade)
    }

    /// Takes in the end of a run, and queues the next one if the run asks for it.
    pub fn finish(
        &self,
        target: &Arc<Target>,
        mut finished: Finished,
        Delays { had_slow_write, is_deferred }: Delays,
        remembered: Box<Remembered>,
        subscriptions: Box<[Subscription]>,
    ) {
        let outcome = RunOutcome::of(&finished.ending);
        let weight = 1 + subscriptions.len() / READS_OF_A_RUN;
        // They are declared before the lock, and so dropped after it, since ending a subscription locks its cache.
        let (_old_subscriptions, _old_job);
        let mut table = self.table.lock();
        if let Some(asked) = table.asked.as_mut().filter(|asked| asked.awaits(target)) {
            asked.finish(target, &finished);
            // This run began before the request, so the one that was asked for is still to come.
            finished.cool_down.take_if(|_| asked.awaits(target));
            self.news.notify_one();
        }
        if !table.queue.finish(
            target,
            Requeue { had_slow_write, is_deferred, ..requeue_after(finished) },
            Instant::now(),
        ) {
            _old_job = (table.jobs.remove(target), subscriptions);
            self.news.notify_one();
        } else if let Some(job) = table.jobs.get_mut(target) {
            if let Some(outcome) = outcome {
                job.last_run.revision = remembered.revision.clone();
                if std::mem::replace(&mut job.last_run.outcome, outcome) != job.last_run.outcome {
                    self.news.notify_one();
                }
            }
            job.last_run.own_edit = remembered.state.own_edit;
            job.remembered = Some(remembered);
            _old_subscriptions = std::mem::replace(&mut job.subscriptions, subscriptions);
        }
        self.queue_changed(&table);
        self.metrics.under_way.dec();
        table.runs_since_trim += weight;
        // Trimming walks the whole heap, so a large host does it less often.
        let burst = BURST.max(table.jobs.len() / 8);
        if self.metrics.under_way.get() == 0 && table.queue.depth() == 0 && table.runs_since_trim >= burst {
            table.runs_since_trim = 0;
            table.queue.shrink();
            crate::heap::trim();
        }
    }

    /// `None` until every object has been listed and has run once, so that a restart publishes no half-made counts.
    pub fn counts(&self, is_listed: bool) -> Option<Objects> {
        let mut table = self.table.lock();
        if !table.has_run_all
            && (!is_listed || table.jobs.values().any(|job| job.last_run.outcome == RunOutcome::NotRunYet))
        {
            return None;
        }
        (table.has_run_all, table.recalled) = (true, Recalled::new());
        let mut failing: Vec<_> = table.jobs.iter().filter(|(_, job)| job.last_run.outcome.is_trouble()).collect();
        failing.sort_by_key(|(target, _)| *target);
        Some(Objects {
            total: table.jobs.len() as i64,
            ready: table.jobs.values().filter(|job| job.last_run.outcome == RunOutcome::Ready).count() as i64,
            failing: failing
                .iter()
                .take(FAILING_SHOWN)
                .filter_map(|(target, job)| job.last_run.outcome.describe(target))
                .collect(),
        })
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
        ..Requeue::default()
    }
}
