//! Looks after one Plugin: keeps its worker on the right revision and kinds, and its status true.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};
use tenon_core::api::{ApiError, Verb, only_on};
use tenon_core::intent::not_served;
use tenon_core::plugin::{Reconciles, Status};
use tenon_core::target::group_of;
use tenon_core::{Kind, Object, Plugin, json};
use tenon_engine::{Origin, Program};
use tokio::sync::Notify;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::host::Host;
use crate::plugin_status::{self, Facts, Obstacle, cause};
use crate::rollout::Rollout;
use crate::store::{Interest, Key};
use crate::watch::{Health, Watch};
use crate::worker::{Assignment, Worker};
use crate::{api, events, holds, shard};

/// Counts change with every run, so they are published no more often than this.
const TALLY_EVERY: Duration = Duration::from_secs(1);
pub const RETRY_AFTER: Duration = Duration::from_secs(2);

struct Supervisor {
    host: Arc<Host>,
    worker: Arc<Worker>,
    rollout: Rollout,
    object: Arc<Object>,
    /// What the cluster or the spec puts in the way, apart from the watches' health.
    obstacle: Option<Obstacle>,
    shows_failed_watch: bool,
    has_published: bool,
    has_held: bool,
    /// Whether the CRD is an older one, which has no place for `status.tried`.
    has_old_crd: bool,
}

/// Returns when the host stops, or the Plugin is deleted or is no longer this host's.
pub async fn supervise(host: Arc<Host>, name: String, stop: CancellationToken) {
    if let Some(Some(object)) = stop.run_until_cancelled(shard::take(&host, &name)).await {
        serve(host.clone(), object, &stop).await;
    }
    stop.run_until_cancelled(shard::give_up(&host, &name)).await;
}

async fn serve(host: Arc<Host>, object: Arc<Object>, stop: &CancellationToken) {
    let (name, edited, sources) = (object.name.to_string(), Arc::new(Notify::new()), Arc::new(Notify::new()));
    let _subscription = host.plugins.subscribe(Interest::Object(Key::of(&object)), edited.clone());
    let status: Status = serde_json::from_value(object.field("status")).unwrap_or_default();
    let has_run_before = status.active.is_some();
    let recalled = if has_run_before { events::recall(&host, &name).await } else { Ok(Default::default()) };
    let recalled = recalled
        .inspect_err(|error| tracing::warn!(plugin = name, %error, "cannot read earlier Events, so some may repeat"));

    let worker = Worker::new(&name, host.clone(), recalled.unwrap_or_default());
    let stop_worker = stop.child_token();
    let serving = tokio::spawn(worker.clone().serve(stop_worker.clone()));
    let rollout = Rollout::new(worker.clone(), status, sources.clone());
    let mut supervisor = Supervisor {
        host: host.clone(),
        worker,
        rollout,
        object,
        obstacle: None,
        shows_failed_watch: false,
        has_published: false,
        has_held: false,
        has_old_crd: false,
    };
    stop.run_until_cancelled(supervisor.attend(&edited, &sources)).await;

    // Runs that are under way may end their writes, but must not delete for a Plugin that is gone.
    if !stop.is_cancelled() {
        supervisor.worker.assign(None);
    }
    stop_worker.cancel();
    let _ = serving.await;
    let latest = host.plugin(&name).filter(|latest| latest.uid == supervisor.object.uid);
    let is_deleted = latest.as_ref().is_none_or(|latest| latest.deleting);
    let last = latest.unwrap_or_else(|| supervisor.object.clone());
    let has_held = supervisor.has_held || holds::is_held(&last);
    drop(supervisor);
    host.metrics.forget_plugin(&name);
    if is_deleted && host.serves(&last) && has_held {
        stop.run_until_cancelled(holds::release_deleted(&host, &last)).await;
    }
}

impl Supervisor {
    async fn attend(&mut self, edited: &Notify, sources: &Notify) {
        let (mut groups, mut claims) = (self.host.discovery.changes(), self.host.status_claims.subscribe());
        let mut kinds_changed = false;
        while let Some(object) = self
            .host
            .plugin(&self.object.name)
            .filter(|object| object.uid == self.object.uid && self.host.serves(object))
        {
            if object.deleting {
                return;
            }
            // `kubectl replace` wipes the note of what is held. Each run that needs it puts it back.
            if holds::is_held(&self.object) && !holds::is_held(&object) {
                self.worker.wake_all();
            }
            self.has_held |= holds::is_held(&object);
            self.object = object;
            let synced = self.sync().await;
            if std::mem::take(&mut kinds_changed) {
                self.worker.wake_all();
                self.rollout.reconsider();
            }
            let published = self.publish().await;
            if matches!(published, Ok(true)) && self.rollout.switch().await {
                continue;
            }
            let result = published.and(synced);
            let _ = result.as_ref().inspect_err(
                |error| tracing::warn!(plugin = %self.object.name, %error, "cannot attend to the Plugin yet"),
            );

            // Nothing tells when a watch that no object waits for comes back.
            let is_undecided = self.rollout.is_deciding() || self.shows_failed_watch;
            let next_tally = Instant::now() + TALLY_EVERY;
            let worker = self.worker.clone();
            let group_changes =
                async { while groups.recv().await.is_ok_and(|group| !worker.depends_on_group(&group)) {} };
            let (host, seen) = (self.host.clone(), self.object.clone());
            // The echo of its own status write must not wake it, or tallies would follow each other with no pause.
            let edits = async {
                while host.plugin(&seen.name).is_some_and(|latest| latest.json() == seen.json()) {
                    edited.notified().await;
                }
            };
            tokio::select! {
                () = edits => {}
                () = sources.notified() => {}
                () = self.rollout.progress() => {}
                _ = claims.changed() => {}
                () = group_changes => kinds_changed = true,
                () = async { tokio::time::sleep_until(next_tally).await; worker.news.notified().await } => {}
                () = tokio::time::sleep(RETRY_AFTER), if result.is_err() || is_undecided => {}
            }
        }
    }

    async fn sync(&mut self) -> Result<(), ApiError> {
        self.obstacle = None;
        let mut plugin = match Plugin::from_stored(&self.object.value()) {
            Ok(plugin) => plugin,
            Err(problem) => return self.halt("InvalidSpec", problem, true),
        };
        self.rollout.consider(&self.object, &plugin);
        if plugin.spec.suspend {
            return self.halt("Suspended", "nothing runs until spec.suspend is removed".into(), false);
        }
        // With nothing running there is nothing to go back past, so a first revision need not wait for the status.
        let active = self.rollout.active.as_ref().or(self.rollout.accepted.as_ref());
        if let Some(active) = active {
            plugin = plugin.behaving(&active.behaviour);
        } else if self.rollout.is_deciding() || plugin.spec.behaviour().validate().is_err() {
            // Its objects are listed while its module loads.
            return self.parent_watches(&plugin).await.map(|_| self.obstacle = None);
        }
        let module = active.map(|active| active.module.clone());
        let (tried, revision) = active.map_or((None, ""), |active| (active.tried.as_ref(), &active.revision.revision));
        let program = match Program::new(plugin.clone(), module, &self.host.settings.namespace) {
            Ok(program) => program.tried_under(tried, revision),
            Err(problem) => return self.halt("InvalidSpec", problem, true),
        };
        let found = self.parent_watches(&plugin).await;
        // Withdrawn grants must take effect even while discovery is down.
        let parents = found
            .clone()
            .unwrap_or_else(|_| self.worker.assignment().map(|current| current.parents.clone()).unwrap_or_default());
        let status_writers = self.host.status_writers_before(&self.object, &plugin);
        let is_current = self.worker.assignment().is_some_and(|current| {
            current.program.is_same(&program)
                && current.parents.iter().map(Arc::as_ptr).eq(parents.iter().map(Arc::as_ptr))
                && current.status_writers == status_writers
        });
        if !is_current {
            self.worker.assign(Some(Assignment { program: program.into(), parents, status_writers }));
        }
        found?;
        self.close_unused_watches(&plugin).await?;
        self.release_dropped_kinds(&plugin).await
    }

    fn halt(&mut self, reason: &str, message: String, needs_person: bool) -> Result<(), ApiError> {
        self.worker.assign(None);
        self.obstacle = Some(Obstacle { cause: cause(reason, message), needs_person });
        Ok(())
    }

    async fn parent_watches(&mut self, plugin: &Plugin) -> Result<Vec<Arc<Watch>>, ApiError> {
        let mut watches = Vec::new();
        for kind in plugin.spec.reconciles.iter().filter_map(|rule| Kind::parse(&rule.api_version, &rule.kind).ok()) {
            self.worker.depend_on_group(&kind.group);
            match self.host.discovery.resource(&kind).await {
                Ok(Some(resource)) => watches.push(self.worker.watch(&resource)),
                Ok(None) => {
                    self.obstacle =
                        Some(Obstacle { cause: cause("KindNotServed", not_served(&kind).message), needs_person: false })
                }
                Err(error) => {
                    let message = format!("cannot tell whether {kind} is served: {error}");
                    self.obstacle = Some(Obstacle { cause: cause("ReadFailed", message), needs_person: false });
                    return Err(error);
                }
            }
        }
        Ok(watches)
    }

    async fn close_unused_watches(&self, plugin: &Plugin) -> Result<(), ApiError> {
        for resource in self.worker.watches().iter().map(|watch| watch.resource()) {
            let is_named = plugin.spec.grants.iter().any(|grant| resource.is(&grant.api_group, &grant.kind))
                || plugin.spec.reconciles.iter().any(|rule| rule.covers(resource));
            let kind = Kind {
                version: Some(resource.version().into()),
                ..Kind::any_version(resource.group(), &resource.kind)
            };
            if !is_named || self.host.discovery.resource(&kind).await?.as_ref() != Some(resource) {
                self.worker.close_watch(resource);
            }
        }
        Ok(())
    }

    async fn release_dropped_kinds(&self, plugin: &Plugin) -> Result<(), ApiError> {
        let kind_of = |rule: &Reconciles| Kind::any_version(group_of(&rule.api_version), &rule.kind);
        let dropped =
            &holds::held_kinds(&self.object) - &plugin.spec.reconciles.iter().map(kind_of).collect::<BTreeSet<_>>();
        if dropped.is_empty() {
            return Ok(());
        }
        // A run that began before the kind was dropped could otherwise put the finalizer back.
        self.worker.outlast_earlier_runs().await;
        holds::release(&self.host.api, &self.host.discovery, &plugin.name, &dropped).await.map(drop)
    }

    fn failed_watch(&self) -> Option<Obstacle> {
        self.worker
            .watches()
            .iter()
            .filter_map(|watch| match watch.health() {
                Health::Failed(error) | Health::Interrupted(error) if error.code == 403 => {
                    Some((watch.resource().plural.clone(), error))
                }
                _ => None,
            })
            .min_by(|(one, _), (other, _)| one.cmp(other))
            .map(|(plural, error)| Obstacle {
                cause: cause("ReadFailed", format!("cannot watch {plural}: {error}")),
                needs_person: true,
            })
    }

    /// Returns whether the stored status is now the true one.
    async fn publish(&mut self) -> Result<bool, ApiError> {
        // Most verdicts come at once. A wait is told only if it is long, and never after a restart that changes nothing.
        let is_halted = self.obstacle.as_ref().is_some_and(|obstacle| obstacle.cause.reason == "InvalidSpec");
        let is_deciding = self.rollout.is_deciding() && !is_halted;
        let delay = self.rollout.delay();
        if is_deciding && delay.is_none() && !(self.has_published && self.rollout.is_slow()) {
            return Ok(false);
        }
        self.has_published |= delay.is_none();
        let stored = self.object.field("status");
        let before: Status = serde_json::from_value(stored.clone()).unwrap_or_default();
        let failed_watch = self.failed_watch();
        self.shows_failed_watch = failed_watch.is_some();
        let obstacle = self.obstacle.clone().or(failed_watch);
        let facts = Facts {
            generation: self.object.generation,
            active: self.rollout.leading(),
            history: self.rollout.history(),
            is_deciding,
            lost: self.rollout.lost.as_ref(),
            refusal: self.rollout.refusal.as_ref().filter(|_| !is_deciding),
            obstacle: obstacle.as_ref(),
            objects: self.worker.tally(),
        };
        let after = match delay {
            Some(cause) => plugin_status::delayed(&before, cause, facts.generation, Timestamp::now()),
            None => plugin_status::status(&before, facts, Timestamp::now()),
        };
        self.worker.metrics.note_status(&after);
        if after == before || (self.has_old_crd && Status { tried: None, ..after.clone() } == before) {
            return Ok(true);
        }
        let target = api::plugins().target("", &self.object.name);
        let patch =
            json!({"status": json::patch_between(&stored, &serde_json::to_value(&after).unwrap_or(Value::Null))});
        let written = match self.host.api.send(&target, Verb::MergeStatus(only_on(patch, &self.object, true))).await {
            Err(error) if error.is_mismatch() || error.code == 404 => {
                return self.host.plugins.fetch(&target).await.map(|_| false);
            }
            written => written?,
        };
        let written = written.map(Arc::new);
        self.object = written.clone().unwrap_or_else(|| self.object.clone());
        self.host.plugins.learn(&target, None, written);
        self.has_old_crd = after.tried.is_some() && self.object.field("status")["tried"].is_null();
        if self.has_old_crd {
            tracing::warn!(plugin = %target.name, "the Plugin CRD is out of date: apply the one that `tenon crd` prints");
        }
        for event in plugin_status::events(&before, &after) {
            tracing::info!(plugin = %target.name, reason = event.cause.reason, detail = event.cause.message, "the Plugin changed state");
            self.worker.metrics.count_swap(&event.cause.reason);
            if let Err(error) =
                events::send(&self.host, &target.name, &target, &self.object.uid, &event, Origin::Verdict).await
            {
                tracing::warn!(plugin = %target.name, %error, "cannot send an Event");
            }
        }
        Ok(true)
    }
}
