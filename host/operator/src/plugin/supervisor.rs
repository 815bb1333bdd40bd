//! Keeps one Plugin's runner on the right revision and kinds, and its status true.

use std::sync::Arc;
use std::time::Duration;

use tenon_core::plan::intent::not_served;
use tenon_core::plan::{Cause, Event};
use tenon_core::spec::skew::{self, Understood};
use tenon_core::spec::{Condition, ConditionType, PluginReason, ReconcileRequest};
use tenon_core::{ApiError, Kind, Object, Plugin};
use tenon_engine::Program;
use tokio::sync::{Notify, broadcast, watch};
use tokio::time::{Instant, sleep, sleep_until};

use super::claims::{self, Claim};
use super::context::Context;
use super::dropped::{self, Dropped};
use super::finalizers::awaits_release;
use super::metrics::PluginMetrics;
use super::status::{self, Facts, News, Obstacle, StatusDraft};
use super::status_writer::Updated;
use super::watching;
use crate::cache::{Interest, Key, Watch};
use crate::kube::resources;
use crate::rollout::{Canary, Rollout};
use crate::runner::{Access, Assignment, Coverage, Runner};

/// The counts of objects change with every run, so they are published no more often than this.
const COUNTS_EVERY: Duration = Duration::from_secs(1);
const RETRY_AFTER: Duration = Duration::from_secs(2);
/// Most verdicts come at once. The status says `Trying` only if one takes longer than this.
const QUICK_VERDICT: Duration = Duration::from_secs(1);

/// Ties one Plugin's rollout, runner and status together.
pub struct Supervisor<'a> {
    context: &'a Context,
    access: Arc<Access>,
    runner: Arc<Runner>,
    rollout: Rollout,
    metrics: Arc<PluginMetrics>,
    /// The latest version of the Plugin that has been seen.
    pub object: Arc<Object>,
    /// Whether the Plugin has ever been seen to have objects to release.
    pub has_awaited_release: bool,
    /// What the spec or discovery puts in the way.
    obstacle: Option<Obstacle>,
    /// The parts of the spec that this host does not know.
    ignored: Vec<String>,
    /// Whether the status has had a verdict from this host. Before that, a restart must change nothing in it.
    has_published: bool,
    dropped: Dropped,
}

/// What wakes a supervisor, apart from its rollout and its runner.
struct Signals {
    edited: Arc<Notify>,
    groups: broadcast::Receiver<String>,
    claims: watch::Receiver<Vec<Claim>>,
}

impl<'a> Supervisor<'a> {
    /// Begins to restore the Plugin's last good revision.
    pub async fn new(
        context: &'a Context,
        object: Arc<Object>,
        access: Arc<Access>,
        runner: Arc<Runner>,
        metrics: Arc<PluginMetrics>,
    ) -> Self {
        let status = skew::read_status(&object.field("status"));
        let rollout = Rollout::resume(context.tools.clone(), access.clone(), runner.clone(), &object, status).await;
        let (obstacle, ignored) = (None, Vec::new());
        Self {
            context,
            access,
            runner,
            rollout,
            metrics,
            object,
            has_awaited_release: false,
            obstacle,
            ignored,
            has_published: false,
            dropped: Dropped::default(),
        }
    }

    /// Returns once the Plugin is deleted, or is no longer in this shard.
    pub async fn supervise(&mut self, claims: watch::Receiver<Vec<Claim>>) {
        let context = self.context;
        let mut signals = Signals { edited: Arc::default(), groups: context.discovery.changes(), claims };
        let _subscription = context.plugins.subscribe(Interest::Object(Key::of(&self.object)), signals.edited.clone());
        let mut have_kinds_changed = false;
        while let Some(object) = context.latest(&self.object).filter(|it| context.shard.includes(it) && !it.deleting) {
            // `kubectl replace` wipes the note of the kinds with a finalizer. Each run that needs it puts it back.
            if awaits_release(&self.object) && !awaits_release(&object) {
                self.runner.wake_all();
            }
            self.has_awaited_release |= awaits_release(&object);
            self.object = object;

            let claims = signals.claims.borrow_and_update().clone();
            let assigned = self.assign(&claims).await;
            if std::mem::take(&mut have_kinds_changed) {
                self.runner.wake_all();
                self.rollout.reconsider();
            }
            let published = self.publish().await;
            if matches!(published, Ok(true)) && self.rollout.published().await {
                continue;
            }
            let failure = published.and(assigned).err();
            if let Some(error) = &failure {
                tracing::warn!(plugin = %self.object.name, %error, "cannot attend to the Plugin yet");
            }
            // Nothing tells when a watch that no object waits for comes back.
            let must_poll = failure.is_some() || self.rollout.state().is_deciding() || self.failed_watch().is_some();
            have_kinds_changed = self.wait(&mut signals, must_poll).await;
            context.api.until_up().await;
        }
    }

    /// Waits for something to happen. Returns whether it was that the kinds which the plugin uses have changed.
    async fn wait(&mut self, Signals { edited, groups, claims }: &mut Signals, must_poll: bool) -> bool {
        // The echo of its own status write must not wake it, or counts would follow each other with no pause.
        let edit = async {
            while self.context.latest(&self.object).is_some_and(|latest| latest.json() == self.object.json()) {
                edited.notified().await;
            }
        };
        let kinds_change =
            async { while groups.recv().await.is_ok_and(|group| !self.access.depends_on_group(&group)) {} };
        let next_counts = Instant::now() + COUNTS_EVERY;
        let new_counts = async {
            sleep_until(next_counts).await;
            self.runner.news().await;
        };
        let progress = tokio::select! {
            progress = self.rollout.progress() => progress,
            () = kinds_change => return true,
            () = edit => return false,
            () = new_counts => return false,
            Ok(()) = claims.changed() => return false,
            () = sleep(RETRY_AFTER), if must_poll => return false,
        };
        self.rollout.take_in(progress).await;
        false
    }

    /// Tells the rollout what is asked for, and the runner what to run.
    async fn assign(&mut self, claims: &[Claim]) -> Result<(), ApiError> {
        self.obstacle = None;
        let plugin = match skew::read_plugin(&self.object.value()) {
            Ok(Understood { plugin, ignored }) => {
                self.ignored = ignored;
                Arc::new(plugin)
            }
            Err(message) => return self.halt(PluginReason::InvalidSpec, message),
        };
        self.access.endpoints.follow(&plugin.spec.endpoints);
        self.rollout.request(plugin.clone(), self.object.generation).await;
        if plugin.spec.suspend {
            return self.halt(PluginReason::Suspended, "nothing runs until spec.suspend is removed".into());
        }
        let state = self.rollout.state();
        // The spec may be a refused candidate's, so it must not take finalizers off while the last good revision may return.
        let is_coming = state.is_deciding() || state.restore_problem().is_some_and(|problem| problem.is_transient);
        if state.in_charge().is_none() && (is_coming || plugin.spec.behaviour().validate().is_err()) {
            // Its objects are listed while its module loads.
            return self.parent_watches(&plugin).await.map(|_| self.obstacle = None);
        }
        let active = state.running().map(|active| plugin.behaving(&active.behaviour));
        let (program, canary) = match self.rollout.programs(&plugin) {
            Ok(programs) => programs,
            Err(problem) => return self.halt(problem.reason, problem.message),
        };
        let (requested, plugin) = (plugin, program.plugin.clone());
        let found = self.hand_to_runner(program, canary, claims).await;
        found?;
        let released = self.dropped.release(self.context, &self.runner, &self.object, &plugin.spec.reconciles).await;
        let failure = released.as_ref().err().and_then(|error| dropped::obstacle(&plugin.name, error));
        self.obstacle = self.obstacle.take().or(failure);
        // Under a pin, the spec that is asked for has no trial.
        let requested = Some(&*requested).filter(|_| !self.rollout.state().is_pinned());
        let specs: Vec<_> =
            [Some(&plugin), active.as_ref(), requested].into_iter().flatten().map(|it| &it.spec).collect();
        watching::close_unused(&self.access, &self.context.discovery, &specs).await.and(released)
    }

    /// It fails if discovery does. The runner has the programs all the same, since withdrawn grants must take effect.
    async fn hand_to_runner(
        &mut self,
        program: Program,
        canary: Option<Canary>,
        claims: &[Claim],
    ) -> Result<(), ApiError> {
        let (found, current) = (self.parent_watches(&program.plugin).await, self.runner.assignment());
        let known = || current.iter().flat_map(|it| it.parents.clone()).collect();
        let status_writers = claims::older_than(&self.object, &program.plugin, claims);
        let mut assignment = Assignment::new(program, found.clone().unwrap_or_else(|_| known()), status_writers);
        if let Some((candidate, roster)) = canary {
            let parents = self.parent_watches(&candidate.plugin).await.unwrap_or_else(|_| known());
            assignment = assignment.with_canary(candidate, parents, roster);
        }
        if self.runner.assign(assignment) {
            self.dropped.replace(current.as_ref().map_or(&[], |current| &current.spec().reconciles));
        }
        found.map(drop)
    }

    fn halt(&mut self, reason: PluginReason, message: String) -> Result<(), ApiError> {
        self.runner.halt();
        self.obstacle = Some(Obstacle { reason, message, needs_person: reason == PluginReason::InvalidSpec });
        Ok(())
    }

    async fn parent_watches(&mut self, plugin: &Plugin) -> Result<Vec<Arc<Watch>>, ApiError> {
        let obstacle = |reason, message| Some(Obstacle { reason, message, needs_person: false });
        let (coverage, host_namespace) = (Coverage::of(&plugin.spec), &self.context.tools.sources.host_namespace);
        let mut watches = Vec::new();
        for rule in &plugin.spec.reconciles {
            let Ok(kind) = Kind::parse(&rule.api_version, &rule.kind) else { continue };
            match self.access.resource(&kind).await {
                Ok(Some(resource)) => {
                    watches.extend(self.access.parent_watches(rule, &resource, &coverage, host_namespace))
                }
                Ok(None) => self.obstacle = obstacle(PluginReason::KindNotServed, not_served(&kind).message),
                Err(error) => {
                    self.obstacle =
                        obstacle(PluginReason::ReadFailed, format!("cannot tell whether {kind} is served: {error}"));
                    return Err(error);
                }
            }
        }
        Ok(watches)
    }

    fn failed_watch(&self) -> Option<Obstacle> {
        let assignment = self.runner.assignment();
        let parents = assignment.as_ref().map_or(&[][..], |assignment| &assignment.parents);
        watching::first_failure(&self.access, assignment.as_ref().map(|assignment| assignment.spec()), parents)
    }

    /// Returns whether the stored status now says all that the rollout knows.
    async fn publish(&mut self) -> Result<bool, ApiError> {
        let state = self.rollout.state();
        if state.awaits_restore() {
            if let Some(problem) = state
                .restore_problem()
                .filter(|it| it.reason == PluginReason::ReadFailed || state.unrestored.is_some())
                .cloned()
            {
                self.write(|draft| draft.interrupted(&problem)).await?;
            }
            return Ok(false);
        }
        let is_halted = self.obstacle.as_ref().is_some_and(|obstacle| obstacle.reason == PluginReason::InvalidSpec);
        let is_slow = self.has_published && self.rollout.attempt_age() > QUICK_VERDICT;
        if state.is_deciding() && state.accepted().is_none() && state.rolling.is_none() && !is_halted && !is_slow {
            return Ok(false);
        }
        let assignment = self.runner.assignment();
        let parents = assignment.as_ref().map_or(&[][..], |assignment| &assignment.parents);
        if !self.has_published {
            watching::until_namespaces_known(parents).await;
            let stored = skew::read_status(&self.object.field("status"));
            if stored.condition(ConditionType::Ready).and_then(Condition::known_reason)
                == Some(PluginReason::ReadFailed)
            {
                watching::until_answered(parents).await;
            }
        }
        self.has_published = true;
        let obstacle = self.obstacle.clone().or_else(|| self.failed_watch());
        let is_releasing = match state.accepted().or(state.running()) {
            Some(active) => dropped::is_pending(self.context, &self.object, &active.behaviour.reconciles).await,
            None => false,
        };
        let answered = skew::read_status(&self.object.field("status")).reconciled.map(|answer| answer.request);
        let request = ReconcileRequest::on(&self.object).filter(|request| answered.as_ref() != Some(&request.0));
        let facts = Facts {
            reconciled: request.and_then(|request| self.runner.ask(request)),
            is_releasing,
            missing_namespaces: &watching::missing_namespaces(parents),
            rollout: state,
            obstacle: obstacle.as_ref(),
            ignored: &self.ignored,
            objects: self.runner.counts(),
        };
        let updated = self.context.status.update(&self.object, |draft| draft.serving(facts)).await?;
        Ok(self.announce(updated).await)
    }

    async fn write(&mut self, change: impl FnOnce(&mut StatusDraft)) -> Result<bool, ApiError> {
        let updated = self.context.status.update(&self.object, change).await?;
        Ok(self.announce(updated).await)
    }

    /// Sends the Events that a new status calls for. Returns whether that status is stored.
    async fn announce(&mut self, updated: Option<Updated>) -> bool {
        let Some(Updated { object, before, after }) = updated else { return false };
        let target = resources::plugins().target("", &object.name);
        // A new CRD may have given the spec a default. Then the reply counts as an edit, which wakes the supervisor.
        if object.field("spec") == self.object.field("spec") {
            self.object = object;
        }
        self.metrics.status.lock().clone_from(&after);
        for News { is_warning, reason, message } in status::news(&before, &after) {
            tracing::info!(plugin = target.name, %reason, detail = message, "the Plugin changed state");
            self.metrics.count_swap(reason);
            let event = Event { warning: is_warning, cause: Cause { reason: reason.to_string(), message } };
            if let Err(error) = self.access.events.send(&target, &self.object.uid, &event, "Reconcile").await {
                tracing::warn!(plugin = target.name, %error, "cannot send an Event");
            }
        }
        true
    }
}
