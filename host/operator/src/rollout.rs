//! Which revision a plugin runs. Each candidate is loaded, tried and stored on the side, while the active one works.
//!
//! ```text
//! restore the last good one -> attempt: read, load, trial, store -> accepted -> in the status -> active
//!                                 ^                              -> refused
//!                                 +--- the Plugin, its ConfigMap, or what failed the trial changes
//! ```

mod attempt;
mod trial;

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::future::OptionFuture;
use tenon_core::plan::Cause;
use tenon_core::plugin::{Behaviour, Revision, Status, Stored, Tried};
use tenon_core::{Object, Plugin, Version};
use tenon_sandbox::Module;
use tokio::sync::Notify;
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use self::attempt::{Attempt, Pulled};
use self::trial::{FAILED, HELD, Objection};
use crate::plugin_status::cause;
use crate::source::{self, Unavailable};
use crate::store::{Change, Interest, Key, Listener};
use crate::watch::Subscription;
use crate::worker::Worker;

const HISTORY: usize = 5;
const FIRST_RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_secs(60);

/// A revision that may run.
#[derive(Clone)]
pub struct Accepted {
    pub revision: Revision,
    pub module: Arc<Module>,
    pub behaviour: Behaviour,
    pub is_stored: bool,
    pub is_pinned: bool,
    /// `None` if the host that accepted it kept no note.
    pub tried: Option<Tried>,
}

/// Why the revision that was asked for is not running.
pub struct Refusal {
    /// Missing if there was no module to name.
    pub revision: Option<Box<Revision>>,
    pub cause: Cause,
    /// Whether to try again after a while.
    may_pass: bool,
    /// On all that the objects which stood in its way have read.
    _grounds: Vec<Subscription>,
    objection: Option<Box<Objection>>,
    /// What the active revision has now been tried under, whatever became of the candidate.
    active_tried: Option<Box<Tried>>,
}

impl Refusal {
    fn of(revision: Option<&Revision>, Unavailable { cause, may_pass }: Unavailable) -> Self {
        Self {
            revision: revision.cloned().map(Box::new),
            cause,
            may_pass,
            _grounds: Vec::new(),
            objection: None,
            active_tried: None,
        }
    }

    pub fn needs_person(&self) -> bool {
        !self.may_pass || self.objection.is_some()
    }
}

type Task = AbortOnDropHandle<Result<Accepted, Refusal>>;

/// In a lane of its own, so that a heavy candidate does not slow the active revision.
fn on_the_side(worker: &Worker, work: impl Future<Output = Result<Accepted, Refusal>> + Send + 'static) -> Task {
    let lane = worker.host.lanes.open();
    AbortOnDropHandle::new(tokio::spawn(async move { lane.follow(pin!(work)).await }))
}

enum Phase {
    /// Nothing else is tried until it is known whether the last good revision can run, however long that takes: a
    /// candidate would have nothing to be compared with.
    Restoring(Task, Stored),
    Attempting(Task),
    Resting,
}

impl Phase {
    fn restoring(worker: &Arc<Worker>, last: Stored, after: Option<Duration>) -> Self {
        let (owner, stored) = (worker.clone(), last.clone());
        let work = async move {
            OptionFuture::from(after.map(tokio::time::sleep)).await;
            attempt::restore(&owner, &stored).await
        };
        Self::Restoring(on_the_side(worker, work), last)
    }
}

pub struct Rollout {
    pub active: Option<Accepted>,
    /// It becomes the active one once the status names it, so that a restart cannot go back past it.
    pub accepted: Option<Accepted>,
    pub refusal: Option<Refusal>,
    /// Why the last good revision could not be restored.
    pub lost: Option<Cause>,
    history: Vec<Stored>,
    /// That of the last good revision, until it is restored.
    tried: Option<Tried>,
    /// The latest, which outlasts any other trouble in between.
    objection: Option<Objection>,
    worker: Arc<Worker>,
    phase: Phase,
    /// The Plugin's generation and the ConfigMap's version that the latest attempt is for.
    request: Option<(Option<i64>, Option<Version>)>,
    /// Whether that request has had no verdict yet.
    is_open: bool,
    started: Instant,
    /// When a refused candidate may next be tried. `None` once that is due.
    next_try: Option<Instant>,
    pause: Duration,
    grounds_changed: Arc<Notify>,
    pulled: Pulled,
    config_map: Key,
    _subscription: Subscription,
}

/// Listens to all ConfigMaps rather than to one by name, which would keep the module's bytes in the cache.
struct ConfigMapListener(String, Arc<Notify>);

impl Listener for ConfigMapListener {
    fn changed(&self, change: &Change) {
        if change.object().is_some_and(|object| *object.name == self.0) {
            self.1.notify_one();
        }
    }
}

impl Rollout {
    pub fn new(worker: Arc<Worker>, before: Status, wake: Arc<Notify>) -> Self {
        let host = &worker.host;
        let target = source::config_map_of(&host.settings.namespace, &worker.plugin);
        let config_map = Key::new(&target.namespace, &target.name);
        let _subscription =
            host.config_maps.subscribe(Interest::Everything, Arc::new(ConfigMapListener(target.name, wake)));
        let is_last = |stored: &&Stored| before.active.as_ref().is_none_or(|active| active.revision == stored.revision);
        let last = before.history.iter().find(is_last);
        let phase = last.map_or(Phase::Resting, |last| Phase::restoring(&worker, last.clone(), None));
        let condition = |kind: &str| before.conditions.iter().find(|one| one.r#type == kind);
        let verdict = condition("UpToDate")
            .filter(|one| one.reason == HELD || (one.reason == FAILED && condition("Stalled").is_some()));
        let objection = verdict.zip(before.candidate).map(|(verdict, candidate)| Objection {
            revision: candidate.revision,
            cause: cause(&verdict.reason, &verdict.message),
            objects: None,
            losses: None,
        });
        Self {
            objection,
            active: None,
            accepted: None,
            refusal: None,
            lost: None,
            history: before.history,
            tried: before.tried,
            worker,
            phase,
            request: None,
            is_open: true,
            started: Instant::now(),
            next_try: None,
            pause: FIRST_RETRY,
            grounds_changed: Arc::default(),
            pulled: Pulled::default(),
            config_map,
            _subscription,
        }
    }

    /// Whether what is asked for now has had no verdict yet.
    pub fn is_deciding(&self) -> bool {
        self.is_open
    }

    /// Why the last good revision is not running yet, while that is being tried again.
    pub fn delay(&self) -> Option<&Cause> {
        self.lost.as_ref().filter(|_| matches!(self.phase, Phase::Restoring(..)))
    }

    pub fn is_slow(&self) -> bool {
        self.started.elapsed() > FIRST_RETRY
    }

    /// What the status should name: the active revision, or the one about to be.
    pub fn leading(&self) -> Option<&Accepted> {
        self.accepted.as_ref().or(self.active.as_ref())
    }

    /// The latest first. A pin leaves the order alone, so that each further rollback goes further back.
    pub fn history(&self) -> Vec<Stored> {
        let entry = |accepted: &Accepted| Stored::of(&accepted.revision, &accepted.behaviour);
        let promoted = self.leading().filter(|leading| !leading.is_pinned && self.accepted.is_some());
        let front = promoted
            .into_iter()
            .chain(promoted.and(self.active.as_ref()))
            .filter(|accepted| accepted.is_stored)
            .map(entry);
        let mut history: Vec<Stored> = Vec::new();
        for stored in front.chain(self.history.iter().cloned()) {
            if history.len() < HISTORY && history.iter().all(|earlier| earlier.revision != stored.revision) {
                history.push(stored);
            }
        }
        history
    }

    /// Call it once the status names the accepted revision. Returns whether there was one.
    pub async fn switch(&mut self) -> bool {
        let history = self.history();
        let Some(accepted) = self.accepted.take() else { return false };
        let has_dropped = self.history.iter().any(|old| history.iter().all(|kept| kept.revision != old.revision));
        (self.active, self.history, self.lost) = (Some(accepted), history, None);
        // No attempt is under way, so none of these can be a candidate's.
        if has_dropped && let Err(error) = self.worker.host.sources.keep_only(&self.worker.plugin, &self.history).await
        {
            tracing::warn!(plugin = self.worker.plugin, %error, "cannot delete an old stored revision");
        }
        true
    }

    /// Starts on a new candidate if the Plugin or its ConfigMap has changed. That cancels any earlier candidate.
    pub fn consider(&mut self, object: &Arc<Object>, plugin: &Plugin) {
        let config_map =
            self.worker.host.config_maps.peek(|store| store.get(&self.config_map)).map(|object| object.version.clone());
        let request = Some((object.generation, config_map));
        let is_new = request != self.request;
        let is_retry = matches!(self.phase, Phase::Resting) && self.refusal.is_some() && self.next_try.is_none();
        if matches!(self.phase, Phase::Restoring(..)) || self.accepted.is_some() || !(is_new || is_retry) {
            return;
        }
        if is_new {
            (self.request, self.is_open, self.pause) = (request, true, FIRST_RETRY);
        }
        (self.started, self.grounds_changed) = (Instant::now(), Arc::default());
        let attempt = Attempt {
            worker: self.worker.clone(),
            object: object.clone(),
            plugin: plugin.clone(),
            active: self.active.clone(),
            history: self.history.clone(),
            objection: self.objection.clone(),
            grounds_changed: self.grounds_changed.clone(),
            pulled: self.pulled.clone(),
        };
        self.phase = Phase::Attempting(on_the_side(&self.worker, attempt.run()));
    }

    /// Something that a refused candidate may depend on has changed.
    pub fn reconsider(&self) {
        self.grounds_changed.notify_one();
    }

    /// Returns when there is a verdict, or when a refused candidate is due to be tried again.
    pub async fn progress(&mut self) {
        let (Phase::Restoring(task, _) | Phase::Attempting(task)) = &mut self.phase else {
            return self.retry_due().await;
        };
        let verdict =
            task.await.unwrap_or_else(|error| Err(Refusal::of(None, Unavailable::invalid("the module", error))));
        let ended = std::mem::replace(&mut self.phase, Phase::Resting);
        crate::heap::trim();
        match (verdict, ended) {
            (Ok(restored), Phase::Restoring(..)) => {
                self.active = Some(Accepted { tried: self.tried.take(), ..restored });
                self.lost = None;
            }
            (Err(refusal), Phase::Restoring(_, last)) => {
                tracing::warn!(
                    plugin = self.worker.plugin,
                    detail = refusal.cause.message,
                    "the last good revision is not run"
                );
                self.lost = Some(refusal.cause);
                if refusal.may_pass {
                    self.phase = Phase::restoring(&self.worker, last, Some(self.pause));
                    self.pause = LONGEST_RETRY.min(self.pause * 2);
                }
            }
            (Ok(accepted), _) => (self.accepted, self.refusal, self.is_open) = (Some(accepted), None, false),
            (Err(mut refusal), _) => {
                if let Some((active, tried)) = self.active.as_mut().zip(refusal.active_tried.take()) {
                    active.tried = Some(*tried);
                }
                self.objection = refusal.objection.as_deref().cloned().or(self.objection.take());
                // A long trial waits longer for its next try, however often the objects change.
                let least = if refusal.may_pass { self.pause } else { FIRST_RETRY };
                self.next_try = Some(Instant::now() + (self.started.elapsed() * 4).clamp(least, LONGEST_RETRY));
                (self.refusal, self.is_open, self.pause) = (Some(refusal), false, LONGEST_RETRY.min(self.pause * 2));
            }
        }
    }

    async fn retry_due(&mut self) {
        let Some((refusal, due)) = self.refusal.as_ref().zip(self.next_try) else {
            return std::future::pending().await;
        };
        tokio::time::sleep_until(due).await;
        if !refusal.may_pass {
            self.grounds_changed.notified().await;
        }
        self.next_try = None;
    }
}
