//! Runs one plugin's objects. Each plugin has its own queue and its own share of runs, so none can starve another.

mod job;

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Weak};
use std::time::Instant;

use parking_lot::Mutex;
use tenon_core::api::Cascade;
use tenon_core::plugin::{Failing, Objects, Reconciles};
use tenon_core::{Object, Resource, Target, parent};
use tenon_engine::{Announced, Program, Query};
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use self::job::{Job, Standing};
use crate::host::Host;
use crate::lane::Lane;
use crate::metrics::PluginMetrics;
use crate::queue::Queue;
use crate::store::{Change, Interest, Listener};
use crate::watch::{Health, Subscription, Watch};

const RUNS_AT_ONCE: usize = 16;
/// Once the queue is empty after this many runs, the memory that they passed through is given back.
const BURST: usize = 500;
const FAILING_SHOWN: usize = 5;
/// Past this many groups, a change in any group counts.
const GROUPS_NOTED: usize = 256;

/// What the worker is to run. Runs that have begun keep the one that they began with.
pub struct Assignment {
    pub program: Arc<Program>,
    /// The watches on the kinds in `reconciles` that are served.
    pub parents: Vec<Arc<Watch>>,
    /// What older Plugins write the status of.
    pub status_writers: Vec<(String, Reconciles)>,
}

struct State {
    assignment: Option<Arc<Assignment>>,
    queue: Queue<Arc<Target>>,
    jobs: HashMap<Arc<Target>, Job>,
    running: usize,
    runs_since_trim: usize,
    /// What an earlier host announced, by uid, until each object has run once.
    recalled: HashMap<Box<str>, Announced>,
    has_seen_all: bool,
}

pub struct Worker {
    pub plugin: String,
    pub host: Arc<Host>,
    /// Notified when the tally or a parent watch's health changes.
    pub news: Notify,
    state: Mutex<State>,
    work: Notify,
    lane: Lane,
    /// Each run holds it for reading.
    under_way: tokio::sync::RwLock<()>,
    feeds: Mutex<Vec<Subscription>>,
    /// Kept open while they are granted, so that neither a swap nor a failed run causes a relist.
    watches: Mutex<HashMap<Arc<Resource>, Arc<Watch>>>,
    groups: Mutex<HashSet<String>>,
    pub metrics: Arc<PluginMetrics>,
}

impl Worker {
    pub fn new(plugin: &str, host: Arc<Host>, recalled: HashMap<Box<str>, Announced>) -> Arc<Self> {
        let state = State {
            assignment: None,
            queue: Queue::new(),
            jobs: HashMap::new(),
            running: 0,
            runs_since_trim: 0,
            recalled,
            has_seen_all: false,
        };
        Arc::new(Self {
            plugin: plugin.into(),
            metrics: host.metrics.of_plugin(plugin),
            lane: host.lanes.open(),
            host,
            news: Notify::new(),
            state: Mutex::new(state),
            work: Notify::new(),
            under_way: Default::default(),
            feeds: Mutex::default(),
            watches: Mutex::default(),
            groups: Mutex::default(),
        })
    }

    pub fn watch(&self, resource: &Arc<Resource>) -> Arc<Watch> {
        self.watches.lock().entry(resource.clone()).or_insert_with(|| self.host.watches.of(resource)).clone()
    }

    pub fn watches(&self) -> Vec<Arc<Watch>> {
        self.watches.lock().values().cloned().collect()
    }

    pub fn close_watch(&self, resource: &Arc<Resource>) {
        self.watches.lock().remove(resource);
    }

    pub fn depend_on_group(&self, group: &str) {
        let mut groups = self.groups.lock();
        if groups.len() < GROUPS_NOTED && !groups.contains(group) {
            groups.insert(group.into());
        }
    }

    pub fn depends_on_group(&self, group: &str) -> bool {
        let groups = self.groups.lock();
        groups.len() >= GROUPS_NOTED || groups.contains(group)
    }

    pub fn assignment(&self) -> Option<Arc<Assignment>> {
        self.state.lock().assignment.clone()
    }

    /// Takes effect between two runs of each object, and runs them all. `None` stops new runs.
    pub fn assign(self: &Arc<Self>, assignment: Option<Assignment>) {
        let assignment = assignment.map(Arc::new);
        let _replaced = std::mem::replace(&mut self.state.lock().assignment, assignment.clone());
        let Some(assignment) = assignment else { return };
        let feed = |watch: &Arc<Watch>| {
            watch.subscribe(
                Interest::Everything,
                Arc::new(ParentFeed { worker: Arc::downgrade(self), resource: watch.resource().clone() }),
            )
        };
        let feeds = assignment.parents.iter().map(feed).collect();
        let _replaced = std::mem::replace(&mut *self.feeds.lock(), feeds);
        for watch in &assignment.parents {
            for object in watch.peek(|store| store.list(&Query::default())) {
                self.parent_changed(watch.resource(), &Change { before: None, after: Some(object) });
            }
        }
        self.wake_all();
    }

    /// Returns once every run that began under an earlier assignment has ended.
    pub async fn outlast_earlier_runs(&self) {
        drop(self.under_way.write().await);
    }

    pub fn wake_all(&self) {
        let (mut state, now) = (self.state.lock(), Instant::now());
        let State { queue, jobs, .. } = &mut *state;
        for target in jobs.keys() {
            queue.end_rest(target);
            queue.wake(target, None, now);
        }
        self.work.notify_one();
    }

    /// `None` until every object has run once, so that a restart does not publish counts that are only half made.
    pub fn tally(&self) -> Option<Objects> {
        let mut state = self.state.lock();
        let is_synced = state.assignment.as_ref()?.parents.iter().all(|watch| watch.health() != Health::Syncing);
        if !state.has_seen_all && (!is_synced || state.jobs.values().any(|job| job.standing == Standing::New)) {
            return None;
        }
        (state.has_seen_all, state.recalled) = (true, HashMap::new());
        let trouble = |(target, job): (&Arc<Target>, &Job)| match &job.standing {
            Standing::Trouble(cause) => Some((target.clone(), cause.clone())),
            _ => None,
        };
        let mut failing: Vec<_> = state.jobs.iter().filter_map(trouble).collect();
        failing.sort_by(|(one, _), (other, _)| one.cmp(other));
        let shown = failing.into_iter().take(FAILING_SHOWN);
        Some(Objects {
            total: state.jobs.len() as i64,
            ready: state.jobs.values().filter(|job| job.standing == Standing::Ready).count() as i64,
            failing: shown
                .map(|(target, cause)| Failing {
                    object: target.to_string(),
                    reason: cause.reason.clone(),
                    message: cause.message.clone(),
                })
                .collect(),
        })
    }

    /// Returns once `stop` is cancelled and the runs under way have ended.
    pub async fn serve(self: Arc<Self>, stop: CancellationToken) {
        let runs = TaskTracker::new();
        while !stop.is_cancelled() {
            let next_timer = self.dispatch(&runs);
            tokio::select! {
                () = self.work.notified() => {}
                () = tokio::time::sleep_until(next_timer.unwrap_or_else(Instant::now).into()), if next_timer.is_some() => {}
                () = stop.cancelled() => {}
            }
        }
        runs.close();
        runs.wait().await;
    }

    fn dispatch(self: &Arc<Self>, runs: &TaskTracker) -> Option<Instant> {
        let (mut state, now) = (self.state.lock(), Instant::now());
        state.queue.fire_timers(now);
        while state.running < RUNS_AT_ONCE
            && state.assignment.is_some()
            && let Some((target, waited)) = state.queue.start(now)
        {
            state.running += 1;
            state.runs_since_trim += 1;
            self.metrics.queue_wait.observe(waited.as_secs_f64());
            runs.spawn(self.clone().run(target));
        }
        if state.running == 0 && state.runs_since_trim >= BURST {
            state.runs_since_trim = 0;
            crate::heap::trim();
        }
        self.metrics.under_way.set(state.running as i64);
        self.metrics.queue_depth.set(state.queue.depth() as i64);
        state.queue.next_timer()
    }

    fn parent_changed(self: &Arc<Self>, resource: &Arc<Resource>, change: &Change) {
        let Some(object) = change.object() else { return self.news.notify_one() };
        let target = Arc::new(resource.target(&object.namespace, &object.name));
        let mut state = self.state.lock();
        let State { assignment, queue, jobs, .. } = &mut *state;
        let is_concerned = |object: &Object, assignment: &Assignment| {
            assignment.program.rule_for(resource, object).is_some()
                || object.has_finalizer(&parent::finalizer(&self.plugin))
        };
        if !jobs.contains_key(&target) && assignment.as_ref().is_some_and(|assignment| is_concerned(object, assignment))
        {
            jobs.insert(target.clone(), Job::new(self, target.clone()));
        }
        let Some(job) = jobs.get_mut(&target) else { return };
        if let Some(cascade) = parent::cascade(object) {
            let is_news = job.cascade.replace((object.uid.clone(), cascade)) != Some((object.uid.clone(), cascade));
            if is_news && cascade == Cascade::Orphan && object.has_finalizer(&parent::finalizer(&self.plugin)) {
                tokio::spawn(self.clone().store_orphaning(target, object.clone()));
            }
        }
        if change.before.as_ref().map(|before| before.generation) != change.after.as_ref().map(|after| after.generation)
        {
            queue.end_rest(job.target());
        }
        if queue.wake(job.target(), change.after.as_ref().map(|after| &after.version), Instant::now()) {
            self.work.notify_one();
        }
    }
}

struct ParentFeed {
    worker: Weak<Worker>,
    resource: Arc<Resource>,
}

impl Listener for ParentFeed {
    fn changed(&self, change: &Change) {
        self.worker.upgrade().inspect(|worker| worker.parent_changed(&self.resource, change));
    }
}
