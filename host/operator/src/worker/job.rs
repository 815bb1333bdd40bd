//! One object of one plugin: what is kept between its runs, and one run from the queue's point of view.

use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::{Arc, Weak};
use std::time::Instant;

use futures::FutureExt;
use tenon_core::api::{Cascade, Verb, Write, only_on};
use tenon_core::fault::clip;
use tenon_core::plan::Cause;
use tenon_core::status::Verdict;
use tenon_core::{Fault, Object, Reason, Target, field_manager, parent};
use tenon_engine::{Cluster, Ending, Finished, Memory, Run};
use tenon_sandbox::Moment;

use super::{Assignment, Worker};
use crate::queue::Sequel;
use crate::store::{Change, Listener};
use crate::supervisor::RETRY_AFTER;
use crate::view::View;
use crate::watch::Subscription;

const ORPHANING_TRIES: usize = 30;

#[derive(Clone, PartialEq)]
pub enum Standing {
    New,
    Ready,
    Unready,
    Trouble(Arc<Cause>),
}

pub struct Job {
    pub standing: Standing,
    /// The uid that was seen being deleted otherwise than in the background, and how.
    pub cascade: Option<(Box<str>, Cascade)>,
    waker: Arc<Waker>,
    /// With the uid that it is about. Taken out during a run.
    memory: Option<Box<(Box<str>, Memory)>>,
    subscriptions: Box<[Subscription]>,
}

impl Job {
    pub fn new(worker: &Arc<Worker>, target: Arc<Target>) -> Self {
        let waker = Arc::new(Waker { worker: Arc::downgrade(worker), target });
        Self { standing: Standing::New, cascade: None, waker, memory: None, subscriptions: Box::default() }
    }

    pub fn target(&self) -> &Arc<Target> {
        &self.waker.target
    }
}

struct Waker {
    worker: Weak<Worker>,
    target: Arc<Target>,
}

impl Listener for Waker {
    fn changed(&self, change: &Change) {
        let Some(worker) = self.worker.upgrade() else { return };
        let mut state = worker.state.lock();
        let cause = change.after.as_ref().map(|after| &after.version);
        if state.jobs.contains_key(&self.target) && state.queue.wake(&self.target, cause, Instant::now()) {
            worker.work.notify_one();
        }
    }
}

fn failed(fault: Fault) -> Finished {
    Finished { ending: Ending::Judged(Verdict::Host(fault)), ..Finished::default() }
}

impl Worker {
    pub(super) async fn run(self: Arc<Self>, target: Arc<Target>) {
        let _under_way = self.under_way.read().await;
        let taken = self.state.lock().jobs.get_mut(&target).map(|job| (job.waker.clone(), job.memory.take()));
        let Some((waker, memory)) = taken else {
            return self.finish(&target, Finished::default(), None, Box::default());
        };
        let (view, mut memory) = (View::new(self.clone(), waker), memory.unwrap_or_default());
        let ran =
            self.lane.follow(pin!(AssertUnwindSafe(self.execute(&target, &view, &mut memory)).catch_unwind())).await;
        let finished = ran
            .unwrap_or_else(|_| failed(Reason::Trapped.because("the host failed on this object: report it as a bug")));
        self.metrics.count_run(&finished);
        tracing::debug!(plugin = self.plugin, object = %target, ending = ?finished.ending, writes = finished.writes, "ran");
        self.finish(&target, finished, Some(memory), view.take_subscriptions());
    }

    async fn execute(&self, key: &Target, view: &Arc<View>, (uid, memory): &mut (Box<str>, Memory)) -> Finished {
        let Some(assignment) = &view.assignment else {
            return Finished { ending: Ending::Stale, ..Finished::default() };
        };
        // The key may be of a version that the Plugin has since left.
        let feed =
            assignment.parents.iter().find(|watch| watch.resource().is(key.resource.group(), &key.resource.kind));
        let Some(feed) = feed else { return Finished::default() };
        let target = feed.resource().target(&key.namespace, &key.name);
        // The feed tells of every change. A subscription is only to keep a bulky body, or to hear that the watch is back.
        let cached = feed.cached(&target).filter(|_| !target.resource.is_bulky());
        let read = if cached.is_some() { Ok(cached) } else { view.get(&target).await };
        let parent = match read {
            Ok(Some(parent)) => parent,
            Ok(None) => return Finished::default(),
            Err(error) => return failed(Reason::ReadFailed.because(format!("cannot read {target}: {error}"))),
        };
        let is_first = *uid != parent.uid;
        let cascade = {
            let mut state = self.state.lock();
            if is_first {
                (*uid, *memory) = (parent.uid.clone(), Memory::default());
                memory.announced = state.recalled.remove(&parent.uid).unwrap_or_default();
            }
            let seen = state.jobs.get(key).and_then(|job| job.cascade.as_ref());
            seen.filter(|(uid, _)| *uid == parent.uid).map(|(_, cascade)| *cascade)
        };
        let run = Run {
            program: assignment.program.clone(),
            cluster: view.clone(),
            target,
            parent,
            moment: Moment::now(),
            cascade,
        };
        if is_first {
            run.resume_flapping(memory);
        }
        match status_conflict(&run, assignment) {
            Some(fault) => run.refuse(fault, memory).await,
            None => run.execute(memory).await,
        }
    }

    /// Stores a request to orphan the moment that it is seen. The object's run would do the same, but it may be far
    /// back in the queue, or not come at all while the plugin is suspended.
    pub(super) async fn store_orphaning(self: Arc<Self>, target: Arc<Target>, parent: Arc<Object>) {
        let verb = Verb::Merge(only_on(parent::orphan_patch(), &parent, false));
        let write = Write { target: (*target).clone(), verb, dry_run: false };
        for _ in (0..ORPHANING_TRIES).filter(|_| !parent::has_orphan_mark(&parent)) {
            match self.host.api.write(&field_manager(&self.plugin), &write).await {
                Err(error) if error.is_passing() => {
                    tracing::warn!(plugin = self.plugin, object = %target, %error, "cannot store the request to orphan yet");
                    tokio::time::sleep(RETRY_AFTER).await;
                }
                _ => return,
            }
        }
    }

    fn finish(
        &self,
        target: &Arc<Target>,
        finished: Finished,
        memory: Option<Box<(Box<str>, Memory)>>,
        subscriptions: Box<[Subscription]>,
    ) {
        let Finished { ending, owes_event, requeue_after, rest, echoes, .. } = finished;
        let standing = match &ending {
            Ending::Judged(verdict) if verdict.is_ready() => Some(Standing::Ready),
            Ending::Judged(verdict) if verdict.is_trouble() => {
                let Cause { reason, message } = verdict.cause();
                Some(Standing::Trouble(Arc::new(Cause { reason, message: clip(&message, 512) })))
            }
            Ending::Judged(_) | Ending::Skipped => Some(Standing::Unready),
            Ending::Stale | Ending::Released => None,
        };
        let retry = owes_event || matches!(&ending, Ending::Judged(verdict) if verdict.retries());
        let sequel = Sequel {
            is_stale: ending == Ending::Stale,
            is_done: ending == Ending::Released,
            retry,
            timer: requeue_after,
            rest,
            echoes,
        };

        // Declared before the lock, so dropped after it: ending a subscription locks its store.
        let (_old_subscriptions, _old_job);
        let mut state = self.state.lock();
        state.running -= 1;
        if !state.queue.finish(target, sequel, Instant::now()) {
            _old_job = (state.jobs.remove(target), subscriptions);
            self.news.notify_one();
        } else if let Some(job) = state.jobs.get_mut(target) {
            job.memory = memory;
            _old_subscriptions = std::mem::replace(&mut job.subscriptions, subscriptions);
            if let Some(standing) = standing.filter(|standing| *standing != job.standing) {
                job.standing = standing;
                self.news.notify_one();
            }
        }
        self.work.notify_one();
    }
}

/// Of the Plugins that would write an object's status, the oldest does.
fn status_conflict(run: &Run, assignment: &Assignment) -> Option<Fault> {
    let (resource, parent) = (&run.target.resource, &run.parent);
    let (other, _) = assignment.status_writers.iter().find(|(_, rule)| rule.selects(resource, parent))?;
    let is_rival = run.program.rule_for(resource, parent)?.status && !parent.deleting;
    let advice = "set status: false in one of the two Plugins, or give them different objects";
    is_rival.then(|| {
        Reason::Conflict.because(format!("the Plugin {other} already writes the status of {}: {advice}", run.target))
    })
}
