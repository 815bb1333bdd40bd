//! Reconciles a test's cluster until it has settled, under a clock that the test moves.

mod injection;
mod journal;
mod session;
mod snapshot;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use jiff::Timestamp;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tenon_core::decide::child::{KIND_ANNOTATION, NAME_ANNOTATION};
use tenon_core::decide::status::Verdict;
use tenon_core::json::{self, text};
use tenon_core::k8s::write::{Cascade, Verb, Write};
use tenon_core::names::{PARENT_LABEL, PLUGIN_LABEL};
use tenon_core::plan::intent::encode_string_data;
use tenon_core::{Kind, Reason, Resource, Target, field_manager};
use tenon_engine::{Cluster, Ending, Environment, Program, Query, Run, RunState};
use tenon_sandbox::Moment;

pub(crate) use self::injection::Injection;
pub(crate) use self::journal::Checkpoints;
pub use self::journal::Journal;
use self::journal::Journalled;
use self::session::Session;
pub use self::snapshot::Snapshot;
pub(crate) use self::snapshot::differences;
use crate::kinds::Kinds;
use crate::services::MemoryServices;

/// The field manager of what a case itself writes.
const CASE_MANAGER: &str = "case";
const MAX_ROUNDS: usize = 25;
/// The reasons with which the sandbox stops a call.
const CRASHES: [Reason; 4] = [Reason::Trapped, Reason::TimedOut, Reason::OutOfMemory, Reason::LimitExceeded];

/// A small host for tests: one cluster, one plugin and a clock. It runs objects one at a time.
pub struct Stage {
    /// The cluster that the plugin and the case read and write.
    pub cluster: Arc<dyn Cluster>,
    /// What stands in for the Plugin's endpoints.
    pub services: Arc<MemoryServices>,
    /// The kinds that the cluster serves.
    pub kinds: Kinds,
    /// The Plugin and its module.
    pub program: Arc<Program>,
    /// The time that the plugin sees.
    pub now: Timestamp,
    /// Each call's random seed is drawn from this and a count of calls.
    pub seed: u8,
    /// The plugin's writes and Events.
    pub journal: Arc<Mutex<Journal>>,
    /// How each object's latest run ended.
    pub verdicts: BTreeMap<Target, Verdict>,
    /// When each object asked to run again.
    pub timers: BTreeMap<Target, Timestamp>,
    /// The objects whose latest plan has a send that has been tried, so that a new host would try it again.
    pub(crate) sending: BTreeSet<Target>,
    calls: u64,
    run_states: BTreeMap<Box<str>, RunState>,
    /// For each uid that a case stated and the cluster did not keep, the one that it chose instead.
    real_uids: Mutex<BTreeMap<String, String>>,
}

impl Stage {
    /// Makes a stage on which nothing has run yet.
    pub fn new(cluster: Arc<dyn Cluster>, kinds: Kinds, program: Arc<Program>, now: Timestamp) -> Self {
        let (services, journal, verdicts, timers, sending, run_states, real_uids) = Default::default();
        Self {
            cluster,
            services,
            kinds,
            program,
            now,
            seed: 0,
            journal,
            verdicts,
            timers,
            sending,
            calls: 0,
            run_states,
            real_uids,
        }
    }

    /// Makes the stage of a new host on `cluster`. It remembers no run, and repeats none of this stage's random seeds.
    pub(crate) fn restarted_on(&self, cluster: Arc<dyn Cluster>, services: MemoryServices) -> Self {
        let fresh = Self::new(cluster, self.kinds.clone(), self.program.clone(), self.now);
        Self { services: services.into(), seed: self.seed, calls: self.calls, ..fresh }
    }

    /// Reads an object, or returns `None` if it does not exist.
    pub async fn get(&self, target: &Target) -> Result<Option<Value>> {
        Ok(self.cluster.get(target).await?.map(|object| object.value()))
    }

    /// Creates the object or replaces it, status included, and makes its namespace if need be.
    pub async fn put(&self, mut object: Value, namespace: &str) -> Result<Target> {
        let target = self.kinds.target_of(&object, namespace)?;
        self.ensure_namespace(&target.namespace).await?;
        if target.resource.is_secret() {
            encode_string_data(&mut object);
        }
        let status = target.resource.has_status.then(|| json::object_mut(&mut object).remove("status")).flatten();
        let namespace = target.resource.namespaced.then_some(&target.namespace);
        json::merge(
            &mut object,
            &json!({"metadata": {"namespace": namespace, "resourceVersion": null, "managedFields": null}}),
        );
        self.fill_in_owners(&mut object, &target).await?;
        self.use_real_uids(&mut object, "");
        let written = match self.get(&target).await? {
            None => self.create(&target, object).await,
            Some(mut live) => {
                let metadata = json::object_mut(&mut object).remove("metadata").unwrap_or_default();
                json::object_mut(&mut live).retain(|key, _| !["metadata", "status", "type"].contains(&key.as_str()));
                let mut patch = json::patch_between(&live, &object);
                patch["metadata"] = json::merged(&metadata, &json!({"uid": null, "creationTimestamp": null}));
                self.send(CASE_MANAGER, &target, Verb::Merge(patch)).await
            }
        };
        written.with_context(|| format!("{target} is refused"))?;
        self.patch(&target, &json!({"status": status.unwrap_or_else(|| json!({}))})).await.map(|()| target)
    }

    /// Creates an object. A child that was saved from a cluster gets the plugin as its field manager, so that a later
    /// plan can remove fields from it.
    async fn create(&self, target: &Target, mut object: Value) -> Result<()> {
        let plugin = &self.program.plugin.name;
        let is_child = object["metadata"]["labels"][PLUGIN_LABEL] == **plugin;
        // A child that release 0.1.0 saved lacks this annotation, and adding it would count as the plugin's write.
        if is_child && object["metadata"]["annotations"][NAME_ANNOTATION].is_string() {
            let annotations = json::object_mut(&mut object["metadata"]["annotations"]);
            annotations.entry(KIND_ANNOTATION).or_insert_with(|| target.resource.qualified_kind().into());
        }
        let stated_uid = object["metadata"]["uid"].as_str().map(str::to_owned);
        self.send(CASE_MANAGER, target, Verb::Create(object)).await?;
        let Some(live) = self.cluster.fetch(target).await? else { return Ok(()) };
        let replaced = stated_uid.filter(|stated| **stated != *live.uid);
        self.real_uids.lock().extend(replaced.map(|stated| (stated, live.uid.to_string())));
        if is_child {
            let applied = json!({"manager": field_manager(plugin), "operation": "Apply"});
            let entries: Vec<_> = live.managed_fields().iter().map(|entry| json::merged(entry, &applied)).collect();
            self.send(CASE_MANAGER, target, Verb::Merge(json!({"metadata": {"managedFields": entries}}))).await?;
        }
        Ok(())
    }

    async fn ensure_namespace(&self, name: &str) -> Result<()> {
        let object = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
        let target = self.kinds.target_of(&object, "")?;
        if !name.is_empty() && self.get(&target).await?.is_none() {
            self.send(CASE_MANAGER, &target, Verb::Create(object))
                .await
                .with_context(|| format!("{target} is refused"))?;
        }
        Ok(())
    }

    /// Nobody can know a uid in advance, so an owner reference may leave it out.
    async fn fill_in_owners(&self, object: &mut Value, target: &Target) -> Result<()> {
        let owners = object["metadata"].get_mut("ownerReferences").and_then(Value::as_array_mut).into_iter().flatten();
        for owner in owners.filter(|owner| owner.is_object() && owner["uid"].is_null()) {
            let named =
                json!({"apiVersion": owner["apiVersion"], "kind": owner["kind"], "metadata": {"name": owner["name"]}});
            let named = self.kinds.target_of(&named, &target.namespace)?;
            let found = self
                .get(&named)
                .await?
                .with_context(|| format!("the owner {named} does not exist: give it first, or give its uid"))?;
            owner["uid"] = found["metadata"]["uid"].clone();
        }
        Ok(())
    }

    /// Replaces the uids that the cluster did not keep. One such as `1` is replaced only where it can be nothing else.
    fn use_real_uids(&self, value: &mut Value, key: &str) {
        const UUID_LENGTH: usize = 36;
        match value {
            Value::String(text) if text.len() == UUID_LENGTH || ["uid", PARENT_LABEL].contains(&key) => {
                self.real_uids.lock().get(text).inspect(|real| text.clone_from(real));
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.use_real_uids(item, key)),
            Value::Object(fields) => fields.iter_mut().for_each(|(key, field)| self.use_real_uids(field, key)),
            _ => {}
        }
    }

    /// Sends a merge patch, which may include the status.
    pub async fn patch(&self, target: &Target, patch: &Value) -> Result<()> {
        let mut patch = patch.clone();
        if !patch.is_object() {
            bail!("the patch to {target} must be a map");
        }
        self.use_real_uids(&mut patch, "");
        if target.resource.is_secret() {
            encode_string_data(&mut patch);
        }
        let status = json::object_mut(&mut patch).remove("status").filter(|status| *status != json!({}));
        let status = status.map(|status| if target.resource.has_status { Verb::MergeStatus } else { Verb::Merge }(json!({"status": status})));
        for verb in (patch != json!({})).then_some(Verb::Merge(patch)).into_iter().chain(status) {
            self.send(CASE_MANAGER, target, verb).await.with_context(|| format!("cannot patch {target}"))?;
        }
        Ok(())
    }

    /// Deletes an object, and fails if it does not exist.
    pub async fn delete(&self, target: &Target) -> Result<()> {
        let live = self.get(target).await?.with_context(|| format!("cannot delete {target}: it does not exist"))?;
        self.send(CASE_MANAGER, target, Verb::delete(text(&live["metadata"]["uid"]))).await
    }

    async fn send(&self, manager: &str, target: &Target, verb: Verb) -> Result<()> {
        Ok(self.cluster.write(manager, &Write { target: target.clone(), verb, dry_run: false }).await.map(drop)?)
    }

    /// Reads every object of the kinds that the plugin reconciles or has a grant on.
    pub async fn snapshot(&self) -> Result<Snapshot> {
        let spec = &self.program.plugin.spec;
        let is_named = |resource: &&Arc<Resource>| {
            spec.reconciles.iter().any(|rule| rule.covers(resource))
                || spec.grants.iter().any(|grant| resource.is(&grant.api_group, &grant.kind))
        };
        let mut snapshot = Snapshot::new();
        for resource in self.kinds.resources().filter(is_named) {
            for listed in self.cluster.list(resource, &Query::default()).await? {
                let target = resource.target(&listed.namespace, &listed.name);
                let whole = if listed.has_body() { Some(listed.value()) } else { self.get(&target).await? };
                snapshot.extend(whole.map(|object| (target, object)));
            }
        }
        Ok(snapshot)
    }

    /// Lists every object of the kinds in `reconciles`, whether or not the Plugin selects it.
    pub async fn parents(&self) -> Result<Vec<Target>> {
        let mut parents = Vec::new();
        for rule in &self.program.plugin.spec.reconciles {
            let Some(resource) =
                Kind::parse(&rule.api_version, &rule.kind).ok().and_then(|kind| self.kinds.find(&kind))
            else {
                continue;
            };
            let objects = self.cluster.list(&resource, &Query::default()).await?;
            parents.extend(objects.iter().map(|object| resource.target(&object.namespace, &object.name)));
        }
        Ok(parents)
    }

    /// Sets up a run of one object, with a random seed of its own. Returns `None` if the object is gone.
    pub async fn prepare(&mut self, target: &Target) -> Result<Option<Run>> {
        self.calls += 1;
        let mut seed = [self.seed; 32];
        seed[..8].copy_from_slice(&self.calls.to_le_bytes());
        let moment = Moment { since_epoch: Duration::try_from(self.now.as_duration()).unwrap_or_default(), seed };
        let Some(parent) = self.cluster.get(target).await? else { return Ok(None) };
        let (inner, journal) = (self.cluster.clone(), self.journal.clone());
        let cluster = Arc::new(Journalled { inner, journal, parent_uid: parent.uid.clone() });
        let (services, journal) = (self.services.clone(), self.journal.clone());
        let services = Arc::new(Session { services, journal, seed: self.seed, turns: Mutex::default() });
        let environment = Environment { cluster, services, moment };
        // A test case can delete a parent in no other way.
        let cascade = Some(Cascade::Background);
        Ok(Some(Run { program: self.program.clone(), environment, target: target.clone(), parent, cascade }))
    }

    /// Drops what the host remembers between runs, as a restart would.
    pub fn forget(&mut self) {
        self.run_states.clear();
    }

    /// Runs each of these objects once. Returns whether anything was written or sent, or a run must be repeated.
    pub async fn round(&mut self, parents: &[Target]) -> Result<bool> {
        let (progress, mut is_stale) = (self.journal.lock().progress(), false);
        for target in parents {
            self.timers.remove(target);
            let Some(run) = self.prepare(target).await? else { continue };
            let (state, passing) =
                (self.run_states.entry(run.parent.uid.clone()).or_default(), self.journal.lock().passing_replies);
            let finished = run.execute(state).await;
            // The clock stands still, so no back-off would end, and a reply with `times` would never be got past.
            if self.journal.lock().passing_replies > passing {
                state.calm_down();
            }
            if state.has_open_sends() {
                self.sending.insert(target.clone());
            } else {
                self.sending.remove(target);
            }
            let retry =
                matches!(&finished.ending, Ending::Judged(verdict) if verdict.retries()).then_some(Duration::ZERO);
            self.timers.extend(
                retry
                    .or(finished.requeue_after)
                    .and_then(|delay| self.now.checked_add(delay).ok())
                    .map(|due| (target.clone(), due)),
            );
            match finished.ending {
                Ending::Judged(verdict) => {
                    if verdict.host_reason().is_some_and(|reason| CRASHES.contains(&reason)) {
                        self.journal.lock().crashes.push((target.clone(), verdict.clone()));
                    }
                    self.verdicts.insert(target.clone(), verdict);
                }
                Ending::Stale => is_stale = true,
                Ending::Skipped | Ending::Released => drop(self.verdicts.remove(target)),
            }
            if self.journal.lock().is_stopped() {
                break;
            }
        }
        Ok(is_stale || self.journal.lock().progress() > progress)
    }

    /// Runs rounds until one writes nothing. With `only_timers`, the first round runs only the objects whose timer is
    /// due, because the passing of time does not wake a plugin that asked for no timer.
    pub async fn settle(&mut self, only_timers: bool) -> Result<()> {
        self.settle_until(only_timers, || false).await
    }

    /// As [`Self::settle`], but also ends after a round if `is_done` says so.
    pub(crate) async fn settle_until(&mut self, only_timers: bool, mut is_done: impl FnMut() -> bool) -> Result<()> {
        self.run_states.values_mut().for_each(RunState::calm_down);
        let mut parents = self.parents().await?;
        parents.retain(|parent| !only_timers || self.timers.get(parent).is_some_and(|due| *due <= self.now));
        for _ in 0..MAX_ROUNDS {
            if !self.round(&parents).await? || self.journal.lock().is_stopped() || is_done() {
                return Ok(());
            }
            parents = self.parents().await?;
        }
        let (before, sent) = (self.snapshot().await?, self.journal.lock().sends.len());
        self.round(&parents).await?;
        let mut changing = differences(&before, &self.snapshot().await?);
        changing
            .extend(self.journal.lock().sends.get(sent..).into_iter().flatten().map(|it| format!("  the send {it}")));
        let changing = changing.join("\n");
        bail!(
            "the plugin does not settle in {MAX_ROUNDS} rounds. Make its plan the same for the same input. These keep changing:\n{changing}"
        )
    }
}
