//! Feeds the queue from the watches on a plugin's kinds, and starts a run for each object that is due.

use std::collections::HashSet;
use std::pin::pin;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tenon_core::decide::parent;
use tenon_core::k8s::write::{Verb, Write, with_preconditions};
use tenon_core::spec::{Objects, ReconcileRequest, Reconciled, WhenDeselected};
use tenon_core::{Object, Reason, Resource, Target, field_manager};
use tenon_engine::{Ending, Finished, Query, Survey, Why, WriteLine};
use tokio::sync::{Notify, OwnedRwLockReadGuard, RwLock, watch};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::access::Access;
use super::assignment::Assignment;
use super::events::Recalled;
use super::jobs::{Jobs, Started};
use super::lane::Lane;
use super::metrics::RunMetrics;
use super::queue::Line;
use super::run;
use super::slots::{RunSlot, RunSlots};
use super::slow_writes::{SlowWrites, WritingSlot};
use super::view::View;
use crate::cache::{CacheEvent, Interest, Listener, Subscription};
use crate::panics;

/// How often, and how far apart, a request to orphan is tried to be stored.
const ORPHANING_TRIES: usize = 30;
const ORPHANING_PAUSE: Duration = Duration::from_secs(2);
/// How long the search for objects that have opted out waits before it tries a failed list again.
const SURVEY_PAUSE: Duration = Duration::from_secs(10);

/// Runs the objects of one plugin, under whatever assignment it was last given.
pub struct Runner {
    plugin: String,
    pub(super) access: Arc<Access>,
    pub(super) jobs: Arc<Jobs>,
    lane: Lane,
    slow_writes: Arc<SlowWrites>,
    metrics: Arc<RunMetrics>,
    assignment: watch::Sender<Option<Arc<Assignment>>>,
    /// To the watches on the kinds in `reconciles`.
    parent_subscriptions: Mutex<Vec<Subscription>>,
    /// Each run holds it for reading.
    under_way: Arc<RwLock<()>>,
    /// Cancelled once [`Self::serve`] has ended, so that no write outlives it.
    ended: CancellationToken,
}

/// All that a run has when it starts.
struct Start {
    assignment: Arc<Assignment>,
    slot: RunSlot,
    job: Started,
    under_way: OwnedRwLockReadGuard<()>,
}

impl Runner {
    /// It runs nothing until it is given an assignment, and [`Self::serve`] is awaited.
    pub fn new(
        plugin: &str,
        access: Arc<Access>,
        lane: Lane,
        metrics: Arc<RunMetrics>,
        recalled: Recalled,
    ) -> Arc<Self> {
        Arc::new(Self {
            plugin: plugin.into(),
            access,
            jobs: Jobs::new(recalled, metrics.clone()),
            lane,
            slow_writes: Arc::default(),
            metrics,
            assignment: watch::Sender::default(),
            parent_subscriptions: Mutex::default(),
            under_way: Arc::default(),
            ended: CancellationToken::new(),
        })
    }

    /// What new runs begin under.
    pub fn assignment(&self) -> Option<Arc<Assignment>> {
        self.assignment.borrow().clone()
    }

    /// Takes effect between two runs of each object. Returns whether it replaced the assignment, and so runs them all.
    /// Where only the roster differs, it runs only the objects that have moved.
    pub fn assign(self: &Arc<Self>, assignment: Assignment) -> bool {
        let Some(current) = self.assignment().filter(|current| current.is_same(&assignment)) else {
            self.replace(Some(assignment));
            return true;
        };
        if current.take_roster_of(&assignment) {
            for watch in &current.parents {
                for object in watch.peek(|store| store.list(&Query::default())) {
                    let target = watch.resource().target(&object.namespace, &object.name);
                    self.jobs.wake_unless_run_under(&target, &current.side_of(&target, &object).program.revision);
                }
            }
        }
        false
    }

    /// Stops new runs.
    pub fn halt(self: &Arc<Self>) {
        self.replace(None);
    }

    fn replace(self: &Arc<Self>, assignment: Option<Assignment>) {
        let assignment = assignment.map(Arc::new);
        if let Some(replaced) = self.assignment.send_replace(assignment.clone()) {
            replaced.superseded.cancel();
        }
        let Some(assignment) = assignment else { return };
        let subscriptions = assignment.parents_of_both().map(|watch| {
            let listener = ParentListener { runner: Arc::downgrade(self), resource: watch.resource().clone() };
            watch.subscribe(Interest::Everything, Arc::new(listener))
        });
        let subscriptions = subscriptions.collect();
        let _replaced = std::mem::replace(&mut *self.parent_subscriptions.lock(), subscriptions);
        for watch in &assignment.parents {
            for object in watch.peek(|store| store.list(&Query::default())) {
                self.parent_changed(watch.resource(), Line::Routine, &CacheEvent::between(None, Some(object)));
            }
        }
        self.wake_all();
        if assignment.spec().reconciles.iter().any(|rule| rule.when_deselected == WhenDeselected::Prune) {
            let sweep =
                assignment.superseded.clone().run_until_cancelled_owned(self.clone().queue_opt_outs(assignment));
            tokio::spawn(self.ended.clone().run_until_cancelled_owned(sweep));
        }
    }

    /// Queues the objects that opted out while they had no job, for example because no host was running. Only their
    /// children show who they are. Any that opt out later still have their jobs.
    async fn queue_opt_outs(self: Arc<Self>, assignment: Arc<Assignment>) {
        let mut queued = HashSet::new();
        loop {
            let view = View::new(self.access.clone(), assignment.coverage.clone(), Arc::new(Notify::new()));
            let Survey { found, gaps, .. } = Survey::of_opt_outs(&assignment.program, &view).await;
            for (target, object) in found.into_iter().filter(|(_, object)| queued.insert(object.uid.clone())) {
                self.jobs.parent_changed(
                    &target.into(),
                    Line::Routine,
                    &CacheEvent::between(None, Some(object)),
                    || true,
                );
            }
            if gaps.is_empty() {
                return;
            }
            tokio::time::sleep(SURVEY_PAUSE).await;
        }
    }

    /// Runs every object again.
    pub fn wake_all(&self) {
        self.jobs.wake_all();
    }

    /// Returns once every run that began under an earlier assignment has ended.
    pub async fn outlast_earlier_runs(&self) {
        drop(self.under_way.write().await);
    }

    /// How the objects fare, or `None` while that is not known.
    pub fn counts(&self) -> Option<Objects> {
        self.jobs.counts(self.assignment()?.is_listed())
    }

    /// Runs the objects that a person asks for, once they are known. Gives the answer when it is complete.
    pub fn ask(&self, request: ReconcileRequest) -> Option<Reconciled> {
        self.assignment().filter(|assignment| assignment.is_listed()).and_then(|_| self.jobs.ask(request))
    }

    /// Returns when the counts, or the health of a watch on a reconciled kind, may have changed.
    pub async fn news(&self) {
        self.jobs.news.notified().await;
    }

    /// Returns once `stop` is cancelled and the runs under way have ended. Dropping it ends them at once.
    pub async fn serve(self: Arc<Self>, stop: CancellationToken) {
        let _ends = self.ended.clone().drop_guard();
        let (slots, mut runs) = (RunSlots::new(), JoinSet::new());
        let dispatching = async {
            loop {
                let mut next = pin!(self.next_run(&slots));
                let start = loop {
                    tokio::select! {
                        biased;
                        Some(_) = runs.join_next() => {}
                        start = &mut next => break start,
                    }
                };
                // Tokio aligns a task's memory, and glibc cannot reuse a freed aligned block for the next one. Without the
                // box, each run would leave a hole of several kilobytes in the heap.
                runs.spawn(Box::pin(self.clone().run(start)));
            }
        };
        stop.run_until_cancelled(dispatching).await;
        while runs.join_next().await.is_some() {}
    }

    /// Waits for a due object, a free slot, an assignment, and an API server that is up.
    async fn next_run(&self, slots: &RunSlots) -> Start {
        loop {
            let backlog = self.jobs.until_due().await;
            let under_way = self.under_way.clone().read_owned().await;
            let slot = slots.take(backlog).await;
            self.access.api.until_up().await;
            let Some(assignment) = self.assignment() else {
                drop(under_way);
                let _ = self.assignment.subscribe().wait_for(Option::is_some).await;
                continue;
            };
            if let Some(job) = self.jobs.start() {
                return Start { assignment, slot, job, under_way };
            }
        }
    }

    async fn run(self: Arc<Self>, Start { assignment, slot, job, under_way: _under_way }: Start) {
        let Started { waker, mut remembered, asked_at, has_stalled } = job;
        let target = waker.target.clone();
        let view = View::new(self.access.clone(), assignment.coverage.clone(), waker);
        let slot = WritingSlot::new(slot, self.slow_writes.clone(), !has_stalled);
        let view = Arc::new(view.for_run(assignment.clone(), slot, self.metrics.clone(), asked_at));
        let finished = {
            let running = pin!(panics::catch(run::execute(&target, &assignment, &view, &self.jobs, &mut remembered)));
            tokio::select! {
                biased;
                // A run may be cut short at any point, as it is by a crash. Going on would only fail and fill the log.
                _ = self.access.api.until_down() => Finished { ending: Ending::Stale, ..Finished::default() },
                ran = self.lane.follow(running) => ran.unwrap_or_else(|panicked| run::failed(Reason::Trapped.because(panicked.to_string()))),
            }
        };
        self.metrics.count_run(&finished);
        tracing::debug!(plugin = self.plugin, object = %target, ending = ?finished.ending, writes = finished.writes, "ran");
        self.jobs.finish(&target, finished, view.delays(), remembered, view.take_subscriptions());
    }

    fn parent_changed(self: &Arc<Self>, resource: &Arc<Resource>, line: Line, event: &CacheEvent) {
        let Some(object) = event.object() else { return self.jobs.news.notify_one() };
        let target = Arc::new(resource.target(&object.namespace, &object.name));
        let has_finalizer = || object.has_finalizer(&parent::finalizer(&self.plugin));
        // An object that opted out and kept its children has no job, and loses them when it stops asking for that.
        let kept_children = || event.before.as_deref().is_some_and(parent::has_orphan_annotation);
        let has_opted_out = |it: &Assignment| it.program.opt_out_rule(resource, object).is_some();
        let is_concerned = || {
            self.assignment().is_some_and(|it| {
                it.selects(resource, object) || has_finalizer() || (kept_children() && has_opted_out(&it))
            })
        };
        if self.jobs.parent_changed(&target, line, event, is_concerned) && has_finalizer() {
            tokio::spawn(
                self.ended.clone().run_until_cancelled_owned(self.clone().store_orphaning(target, object.clone())),
            );
        }
    }

    /// Stores a request to orphan the moment that it is seen. The object's run would do the same, but it may be far
    /// back in the queue, or not come at all while the plugin is suspended.
    async fn store_orphaning(self: Arc<Self>, target: Arc<Target>, parent: Arc<Object>) {
        if parent::has_orphan_annotation(&parent) {
            return;
        }
        let verb = Verb::Merge(with_preconditions(parent::orphan_patch(), &parent, false));
        let write = Write { target: (*target).clone(), verb, dry_run: false };
        for _ in 0..ORPHANING_TRIES {
            self.access.api.until_up().await;
            match self.access.api.write(&field_manager(&self.plugin), &write).await {
                Err(error) if error.is_transient() => {
                    tracing::warn!(plugin = self.plugin, object = %target, %error, "cannot store the request to orphan yet");
                    tokio::time::sleep(ORPHANING_PAUSE).await;
                }
                Err(_) => return,
                Ok(_) => {
                    self.metrics.count_write(Why::Bookkeeping);
                    return WriteLine::of_bookkeeping(&self.plugin, &target, "metadata.annotations").log();
                }
            }
        }
    }
}

/// Hears of every change to the objects of one reconciled kind.
struct ParentListener {
    runner: Weak<Runner>,
    resource: Arc<Resource>,
}

impl Listener for ParentListener {
    fn changed(&self, event: &CacheEvent) {
        if let Some(runner) = self.runner.upgrade() {
            let is_from_first_list = event.before.is_none() && runner.assignment().is_none_or(|it| !it.is_listed());
            runner.parent_changed(&self.resource, if is_from_first_list { Line::Routine } else { Line::Change }, event);
        }
    }
}
