//! Does the I/O of a rollout: carries out the machine's effects, and tells it what came of them.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::OptionFuture;
use parking_lot::Mutex;
use tenon_core::spec::{Behaviour, PluginReason, Problem, Roster, Source, Status, Stored};
use tenon_core::{Object, Plugin};
use tenon_engine::{Program, Trial};
use tenon_sandbox::{CallSlots, Module, Sandbox, Wasm};
use tokio::sync::Notify;
use tokio::task::JoinError;
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::task::AbortOnDropHandle;

use super::loader::Loader;
use super::machine::step;
use super::messages::{Effect, Input};
use super::state::{Request, Runnable, Stage, State, Storage};
use super::trial;
use super::verdict::{Terms, Verdict};
use crate::cache::{CacheEvent, Interest, Key, Listener, Subscription, Watch};
use crate::modules::{KeysWatch, Packed, RevisionStore, Sources, config_map_of};
use crate::panics::Panicked;
use crate::runner::{Access, Lanes, Runner, check_health};

/// What every Plugin's rollout works with.
#[derive(Clone)]
pub struct Tools {
    /// Where modules are found.
    pub sources: Sources,
    /// Compiles them.
    pub sandbox: Sandbox,
    /// Gives heavy work threads of its own.
    pub lanes: Arc<Lanes>,
    /// The ConfigMaps in the host's namespace.
    pub config_maps: Arc<Watch>,
}

/// A candidate that is rolling out, and the roster that says which objects it runs.
pub type Canary = (Program, Arc<Roster>);

/// Something that has happened, for [`Rollout::take_in`].
pub struct Progress {
    input: Input,
    product: Product,
}

/// What an effect has made that the machine does not hold.
enum Product {
    None,
    /// A module, with its bytes as they are to be stored unless they came from a stored copy.
    Found(Wasm, Option<Packed>),
    Compiled(Arc<Module>),
    Dependencies(Vec<Subscription>),
}

impl Progress {
    fn of(input: Input) -> Self {
        Self { input, product: Product::None }
    }

    /// A bug that a candidate provokes fails that candidate, and must not stop the active revision.
    fn or_failure(ended: Result<Self, JoinError>, failure: fn(Problem) -> Input) -> Self {
        ended.unwrap_or_else(|_| Self::of(failure(PluginReason::HostFailed.transient(Panicked.to_string()))))
    }

    /// `wrap` makes the input from the part of the result that the machine is told.
    fn with<T>(wrap: fn(Result<T, Problem>) -> Input, result: Result<(T, Product), Problem>) -> Self {
        match result {
            Ok((told, product)) => Self { input: wrap(Ok(told)), product },
            Err(problem) => Self::of(wrap(Err(problem))),
        }
    }
}

/// One Plugin's rollout: the machine's state, the modules that it names, and the effect that is under way.
pub struct Rollout {
    state: State,
    tools: Tools,
    access: Arc<Access>,
    /// Tells how the objects fare during a rollout in steps.
    runner: Arc<Runner>,
    store: RevisionStore,
    /// The Plugin's uid, which owns the stored revisions.
    uid: Box<str>,
    /// Every revision of the Plugin calls its module in these.
    call_slots: CallSlots,
    effect: Option<AbortOnDropHandle<Progress>>,
    /// Makes the input which says that the latest effect has failed.
    failure: fn(Problem) -> Input,
    /// The module that was found last, until it is compiled.
    found: Option<Wasm>,
    /// The compiled modules that are in use, by digest.
    modules: HashMap<String, Arc<Module>>,
    /// The modules that are in use and not stored yet, by digest.
    unstored: HashMap<String, Packed>,
    /// The last image that was pulled, so that a tag is resolved once and not at every edit of the Plugin.
    pulled: Option<(Request, Packed)>,
    keys: Option<KeysWatch>,
    /// To what the objects that stood in the candidate's way have read.
    dependencies: Vec<Subscription>,
    config_maps: Arc<ConfigMapListener>,
    _subscription: Subscription,
}

/// Listens to all ConfigMaps rather than to one by name, which would keep the module's bytes in the cache.
struct ConfigMapListener {
    /// The ConfigMap that the Plugin names as its module's.
    module: Mutex<Option<Key>>,
    store: RevisionStore,
    module_changed: Arc<Notify>,
    dependency_changed: Arc<Notify>,
}

impl Listener for ConfigMapListener {
    fn changed(&self, event: &CacheEvent) {
        match event.object() {
            Some(object) if *self.module.lock() == Some(Key::of(object)) => self.module_changed.notify_one(),
            Some(object) if self.store.includes(object) => self.dependency_changed.notify_one(),
            _ => {}
        }
    }
}

impl Rollout {
    /// Begins to restore the last good revision, if `status` names one.
    pub async fn resume(
        tools: Tools,
        access: Arc<Access>,
        runner: Arc<Runner>,
        object: &Object,
        status: Status,
    ) -> Self {
        let store = RevisionStore::of(&tools.sources, &object.name);
        let config_maps = Arc::new(ConfigMapListener {
            module: Mutex::default(),
            store: store.clone(),
            module_changed: Arc::default(),
            dependency_changed: Arc::default(),
        });
        let mut rollout = Self {
            _subscription: tools.config_maps.subscribe(Interest::Everything, config_maps.clone()),
            state: State::default(),
            tools,
            access,
            runner,
            store,
            uid: object.uid.clone(),
            call_slots: CallSlots::default(),
            effect: None,
            failure: |_| Input::Tick,
            found: None,
            modules: HashMap::new(),
            unstored: HashMap::new(),
            pulled: None,
            keys: None,
            dependencies: Vec::new(),
            config_maps,
        };
        let pin = object.field("spec")["rollout"]["pin"].as_str().map(str::to_owned);
        rollout.feed(Input::Started(status.into(), pin)).await;
        rollout
    }

    /// What the machine knows.
    pub fn state(&self) -> &State {
        &self.state
    }

    /// How long the latest attempt has been going on.
    pub fn attempt_age(&self) -> Duration {
        self.state.started.map_or(Duration::ZERO, |started| started.elapsed())
    }

    /// The program that is in charge, and the canary with its roster if there is one.
    pub fn programs(&self, plugin: &Plugin) -> Result<(Program, Option<Canary>), Problem> {
        let canary = self.state.canary().map(|(it, roster)| Ok((self.program(plugin, Some(it))?, roster.clone())));
        Ok((self.program(plugin, self.state.in_charge())?, canary.transpose()?))
    }

    /// This revision, or none, under the Plugin's present grants and limits.
    fn program(&self, plugin: &Plugin, runnable: Option<&Runnable>) -> Result<Program, Problem> {
        let namespace = &self.tools.sources.host_namespace;
        let program = match runnable {
            Some(runnable) => {
                let module = self.modules.get(&runnable.revision.digest).cloned();
                let program = Program::new(plugin.behaving(&runnable.behaviour), module, namespace);
                program.map(|program| program.into_revision(runnable.id(), runnable.tried.as_ref()))
            }
            None => Program::new(plugin.clone(), None, namespace),
        };
        let program =
            program.and_then(|program| self.tools.sandbox.check_memory_limit(program.memory).map(|()| program));
        Ok(program.map_err(|message| PluginReason::InvalidSpec.lasting(message))?.with_slots(self.call_slots.clone()))
    }

    /// Says what the Plugin asks for now. If that, its ConfigMap or its keys have changed, any earlier candidate is cancelled.
    pub async fn request(&mut self, plugin: Arc<Plugin>, generation: Option<i64>) {
        let target = config_map_of(&self.tools.sources.host_namespace, &plugin);
        let key = Key::new(&target.namespace, &target.name);
        // The listener learns the name before the cache is read, so that no change falls between the two.
        *self.config_maps.module.lock() = Some(key.clone());
        let config_map = self.tools.config_maps.peek(|store| store.get(&key));
        let secret = plugin.spec.verify.as_ref().map(|verify| &verify.keys_secret);
        if self.keys.as_ref().map(|keys| &keys.secret) != secret {
            let changed = self.config_maps.module_changed.clone();
            self.keys = secret.map(|secret| KeysWatch::start(&self.tools.sources, secret, changed));
        }
        let keys = self.keys.as_ref().and_then(KeysWatch::fingerprint);
        let request = Request { plugin, generation, config_map: config_map.map(|object| object.version.clone()), keys };
        self.feed(Input::Requested(request)).await;
    }

    /// Says that the stored status is now true. Returns whether that changes which revision runs which object.
    pub async fn published(&mut self) -> bool {
        let was_waiting = self.state.awaits_status();
        self.feed(Input::Published).await;
        was_waiting
    }

    /// Says that the kinds which the cluster serves have changed, so that a refused candidate is tried again.
    pub fn reconsider(&self) {
        self.config_maps.dependency_changed.notify_one();
    }

    /// Waits for something to happen. It loses nothing if it is cancelled.
    pub async fn progress(&mut self) -> Progress {
        let awaits_change = self.state.retry.is_some() && self.state.timer().is_none();
        tokio::select! {
            Some(ended) = OptionFuture::from(self.effect.as_mut()) => {
                self.effect = None;
                Progress::or_failure(ended, self.failure)
            }
            Some(()) = OptionFuture::from(self.state.timer().map(sleep_until)) => Progress::of(Input::Tick),
            () = self.config_maps.dependency_changed.notified(), if awaits_change => Progress::of(Input::DependencyChanged),
            () = self.config_maps.module_changed.notified() => Progress::of(Input::Tick),
        }
    }

    /// Keeps what an effect has made, and tells the machine.
    pub async fn take_in(&mut self, Progress { input, product }: Progress) {
        match product {
            Product::None => {}
            Product::Found(wasm, packed) => {
                if let Some(packed) = packed {
                    let request = self.state.request.clone().filter(|_| packed.source == Source::Image);
                    self.pulled = request.map(|request| (request, packed.clone()));
                    self.unstored.insert(wasm.digest.clone(), packed);
                }
                self.found = Some(wasm);
            }
            Product::Compiled(module) => drop(self.modules.insert(module.digest.clone(), module)),
            Product::Dependencies(subscriptions) => self.dependencies.extend(subscriptions),
        }
        let plugin = &self.access.events.name;
        match &input {
            Input::Restored(Err(problem)) => {
                tracing::warn!(plugin, detail = problem.message, "the last good revision is not run");
            }
            Input::RolloutRestored(Err(problem)) => {
                tracing::warn!(plugin, detail = problem.message, "the rollout cannot go on from where it was");
            }
            _ => {}
        }
        self.feed(input).await;
        if self.effect.is_none() {
            crate::heap::trim();
        }
    }

    fn plugin(&self) -> Option<&Arc<Plugin>> {
        self.state.request.as_ref().map(|request| &request.plugin)
    }

    async fn feed(&mut self, input: Input) {
        let (was_started, was_in) = (self.state.started, std::mem::discriminant(&self.state.stage));
        let effects;
        (self.state, effects) = step(std::mem::take(&mut self.state), input, Instant::now());
        if self.state.started != was_started || std::mem::discriminant(&self.state.stage) != was_in {
            self.effect = None;
        }
        if self.state.started != was_started || matches!(self.state.stage, Stage::Accepted(_)) {
            // What changed before an attempt began is no reason for another.
            self.dependencies.clear();
            self.config_maps.dependency_changed.notified().now_or_never();
        }
        for effect in effects {
            self.carry_out(effect).await;
        }
        let in_use =
            |digest: &String| self.state.in_use().filter(|it| it.revision.digest == *digest).collect::<Vec<_>>();
        self.found = None;
        self.modules.retain(|digest, _| !in_use(digest).is_empty());
        self.unstored.retain(|digest, _| in_use(digest).iter().any(|it| it.storage != Storage::Stored));
    }

    async fn carry_out(&mut self, effect: Effect) {
        let store = self.store.clone();
        let loader =
            Loader { sandbox: self.tools.sandbox.clone(), access: self.access.clone(), plugin: self.plugin().cloned() };
        self.failure = effect.failure();
        match effect {
            Effect::Restore(entry) => {
                self.spawn(async move { Progress::with(Input::Restored, restore(&store, &loader, &entry).await) });
            }
            Effect::RestoreRollout(entry, roster) => self.spawn(async move {
                let restoring = async {
                    let roster = store.restore_roster(&roster).await?;
                    let (behaviour, module) = restore(&store, &loader, &entry).await?;
                    Ok(((behaviour, roster), module))
                };
                Progress::with(Input::RolloutRestored, restoring.await)
            }),
            Effect::Find => {
                let Some(request) = self.state.request.clone() else { return };
                self.pulled.take_if(|(earlier, _)| !earlier.has_same_image(&request));
                let earlier = self.pulled.as_ref().map(|(_, packed)| packed.clone());
                self.spawn(find(self.tools.sources.clone(), request.plugin, earlier));
            }
            Effect::FindStored(entry) => self.spawn(async move {
                let found = store.restore(&entry).await;
                let found = found.map(|(behaviour, wasm)| ((entry.revision(), behaviour), Product::Found(wasm, None)));
                Progress::with(Input::FoundStored, found)
            }),
            Effect::Compile(digest) => match (self.modules.contains_key(&digest), self.found.take()) {
                (false, Some(wasm)) => {
                    let subject =
                        self.unstored.get(&digest).map_or("the pinned revision", |packed| &packed.subject).to_owned();
                    self.spawn(async move {
                        let compiled = loader.load(wasm, &subject).await;
                        Progress::with(Input::Compiled, compiled.map(|module| ((), Product::Compiled(module))))
                    });
                }
                _ => self.spawn(async { Progress::of(Input::Compiled(Ok(()))) }),
            },
            Effect::Try(candidate, terms) => self.spawn_trial(&candidate, terms),
            Effect::Store(runnable) => {
                let (uid, packed) = (self.uid.clone(), self.unstored.get(&runnable.revision.digest).cloned());
                self.spawn(async move {
                    let missing =
                        || PluginReason::WriteFailed.lasting("its module is no longer in memory: push it again");
                    let stored = async {
                        store.store(&uid, runnable.id(), &runnable.behaviour, &packed.ok_or_else(missing)?).await
                    };
                    Progress::of(Input::Stored(stored.await))
                });
            }
            Effect::CheckHealth { pause, candidate, first } => {
                let runner = self.runner.clone();
                self.spawn(async move {
                    sleep(pause).await;
                    Progress::of(Input::HealthChecked(Ok(check_health(&runner, &candidate, &first).await)))
                });
            }
            Effect::StoreRoster(roster) => {
                let uid = self.uid.clone();
                self.spawn(async move { Progress::of(Input::RosterStored(store.store_roster(&uid, &roster).await)) });
            }
            // It is awaited here, since the next candidate's copy would not be in this history yet.
            Effect::DeleteAllBut(revisions, roster) => {
                if let Err(error) = store.keep_only(&revisions, roster.as_deref()).await {
                    tracing::warn!(plugin = self.access.events.name, %error, "cannot delete an old stored revision");
                }
            }
        }
    }

    fn spawn_trial(&mut self, candidate: &Runnable, terms: Terms) {
        let Some(plugin) = self.plugin() else { return };
        let program = |runnable| self.program(plugin, Some(runnable)).map(Arc::new);
        let trial = program(candidate)
            .and_then(|candidate| Ok(Trial { active: self.state.running().map(program).transpose()?, candidate }));
        let (access, listener) = (self.access.clone(), self.config_maps.dependency_changed.clone());
        self.spawn(async move {
            let (verdict, dependencies) = match trial {
                Ok(trial) => trial::run(trial, terms, access, listener).await,
                Err(problem) => (Verdict::Inconclusive(problem), Vec::new()),
            };
            Progress { input: Input::Tried(verdict), product: Product::Dependencies(dependencies) }
        });
    }

    /// The work gets a lane of its own, so that a heavy candidate does not slow the active revision.
    fn spawn(&mut self, work: impl Future<Output = Progress> + Send + 'static) {
        let lane = self.tools.lanes.open();
        self.effect = Some(AbortOnDropHandle::new(tokio::spawn(async move { lane.follow(pin!(work)).await })));
    }
}

async fn restore(store: &RevisionStore, loader: &Loader, entry: &Stored) -> Result<(Behaviour, Product), Problem> {
    let (behaviour, wasm) = store.restore(entry).await?;
    let module = loader.load(wasm, &format!("the stored revision {}", entry.revision)).await?;
    Ok((behaviour, Product::Compiled(module)))
}

/// `earlier` is the Plugin's image, if that has been pulled before.
async fn find(sources: Sources, plugin: Arc<Plugin>, earlier: Option<Packed>) -> Progress {
    let finding = async {
        let (wasm, mut packed) = sources.find(&plugin, earlier).await?;
        // A registry holds the module uncompressed, and it is about to be kept in memory and stored.
        if packed.source == Source::Image && *packed.bytes == *wasm.bytes {
            let copy = wasm.clone();
            if let Ok(Ok(compressed)) = tokio::task::spawn_blocking(move || copy.compress_quickly()).await {
                packed.bytes = compressed.into();
            }
        }
        Ok(((wasm.digest.clone(), packed.source), Product::Found(wasm, Some(packed))))
    };
    Progress::with(Input::Found, finding.await)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn an_effect_that_panics_is_a_failure_to_try_again() {
        let ended = tokio::spawn(async { panic!("a bug") }).await;
        let Input::Found(Err(problem)) = Progress::or_failure(ended, Effect::Find.failure()).input else {
            panic!("the machine would wait for ever");
        };
        assert_eq!((problem.reason, problem.is_transient), (PluginReason::HostFailed, true));
    }
}
