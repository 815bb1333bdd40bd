//! Carries out decided changes, one request at a time.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use serde_json::{Value, json};
use tenon_core::api::{ApiError, Verb, Write, only_if_absent, only_on};
use tenon_core::change::{Change, Update};
use tenon_core::{Fault, Object, Reason, Target, Version, managed, parent};

use crate::Run;

pub enum Stop {
    /// The cluster has moved on since the decision. The run is repeated, and nobody is told.
    Stale,
    Refused(ApiError),
    Failed(Fault),
}

impl From<Fault> for Stop {
    fn from(fault: Fault) -> Self {
        Self::Failed(fault)
    }
}

impl Stop {
    /// `None` for a stale run.
    pub fn into_fault(self, attempt: impl std::fmt::Display) -> Option<Fault> {
        match self {
            Self::Stale => None,
            Self::Failed(fault) => Some(fault),
            Self::Refused(error) => Some(Reason::WriteFailed.because(format!("cannot {attempt}: {error}"))),
        }
    }
}

/// A write that changed something.
pub struct Written {
    pub target: Target,
    pub before: Option<Arc<Object>>,
    /// `None` if the object is gone.
    pub version: Option<Version>,
    /// Whether it is the host's own bookkeeping on the parent, on which no plan depends.
    pub is_bookkeeping: bool,
}

pub struct Writer<'a> {
    run: &'a Run,
    /// As it is after this run's own writes.
    pub parent: Arc<Object>,
    pub written: Vec<Written>,
    /// Hashes of requests that changed nothing, with the version they met. The server can rewrite a value in a way
    /// that the host cannot foresee, and such a request is not worth sending twice.
    known_idle: &'a [u64],
    pub idle: Vec<u64>,
}

impl<'a> Writer<'a> {
    pub fn new(run: &'a Run, known_idle: &'a [u64]) -> Self {
        Self { run, parent: run.parent.clone(), written: Vec::new(), known_idle, idle: Vec::new() }
    }

    pub async fn change(&mut self, target: &Target, change: &Change) -> Result<(), Stop> {
        match change {
            Change::Create(child) => {
                self.send(target, Verb::Apply(only_if_absent(child.clone())), None).await.map(drop)
            }
            // Boxed, since it is by far the largest state that a run can be in.
            Change::Update(update) => Box::pin(self.update(target, update)).await,
            Change::Patch { fields, live, pinned } => self.merge(target, fields.clone(), live, *pinned).await.map(drop),
            Change::Delete { live, pinned } => self.delete(target, live, *pinned).await.map(drop),
        }
    }

    /// Gives the object if finalizers still hold it.
    pub async fn delete(
        &mut self,
        target: &Target,
        live: &Arc<Object>,
        pinned: bool,
    ) -> Result<Option<Arc<Object>>, Stop> {
        let verb = Verb::Delete { uid: live.uid.to_string(), version: pinned.then(|| live.version.clone()) };
        self.send(target, verb, Some(live)).await
    }

    pub async fn patch_parent(
        &mut self,
        verb: fn(Value) -> Verb,
        patch: Value,
        is_bookkeeping: bool,
    ) -> Result<(), Stop> {
        let (run, parent, count) = (self.run, self.parent.clone(), self.written.len());
        self.send(&run.target, verb(only_on(patch, &parent, true)), Some(&parent)).await?;
        self.written.iter_mut().skip(count).for_each(|written| written.is_bookkeeping = is_bookkeeping);
        Ok(())
    }

    /// Puts the plugin's finalizer on the parent, or takes it off.
    pub async fn hold(&mut self, wanted: bool) -> Result<(), Stop> {
        if wanted {
            self.run.cluster.will_hold(&self.run.target.resource).await.map_err(Stop::Refused)?;
        }
        match parent::hold(&self.parent, &parent::finalizer(&self.run.program.plugin.name), wanted) {
            Some(patch) => self.patch_parent(Verb::Merge, patch, true).await,
            None => Ok(()),
        }
    }

    async fn update(&mut self, target: &Target, update: &Update) -> Result<(), Stop> {
        let mut live = update.live.clone();
        if let Some(patch) = &update.reclaim {
            live = self.merge(target, patch.clone(), &live, true).await?;
        }
        if update.adopt {
            live = self.take_over(target, live).await?;
        }
        let apply = |live: &Object| Verb::Apply(only_on(update.child.clone(), live, update.pinned));
        let mut applied = self.send(target, apply(&live), Some(&live)).await;
        if let Err(Stop::Refused(error)) = &applied
            && let Some(entries) = self.run.cure_for_edited_lists(target, &update.child, &live, error).await
        {
            live = self.merge(target, json!({"metadata": {"managedFields": entries}}), &live, true).await?;
            applied = self.send(target, apply(&live), Some(&live)).await;
        }
        match applied {
            Err(Stop::Refused(error))
                if update.recreate && self.run.recreating_cures(target, &update.child, &error).await =>
            {
                if self.delete(target, &live, update.pinned).await?.is_some() {
                    let message = format!("{target} must be recreated: it is made again once its finalizers let it go");
                    return Err(Reason::WriteFailed.because(message).into());
                }
                self.send(target, Verb::Apply(only_if_absent(update.child.clone())), None).await.map(drop)
            }
            other => other.map(drop),
        }
    }

    async fn take_over(&mut self, target: &Target, live: Arc<Object>) -> Result<Arc<Object>, Stop> {
        let fresh = self.run.cluster.fetch(target).await.map_err(Stop::Refused)?;
        let fresh = fresh.filter(|fresh| fresh.version == live.version).ok_or(Stop::Stale)?;
        let entries =
            managed::take_over(&fresh.managed_fields(), &self.run.program.manager, &target.resource.api_version);
        match entries.filter(|_| !target.resource.is_volume()) {
            Some(entries) => self.merge(target, json!({"metadata": {"managedFields": entries}}), &live, true).await,
            None => Ok(live),
        }
    }

    async fn merge(
        &mut self,
        target: &Target,
        patch: Value,
        live: &Arc<Object>,
        pinned: bool,
    ) -> Result<Arc<Object>, Stop> {
        self.send(target, Verb::Merge(only_on(patch, live, pinned)), Some(live)).await?.ok_or(Stop::Stale)
    }

    /// `assumed` is the object that the write was decided on.
    async fn send(
        &mut self,
        target: &Target,
        verb: Verb,
        assumed: Option<&Arc<Object>>,
    ) -> Result<Option<Arc<Object>>, Stop> {
        let cluster = &self.run.cluster;
        let request = assumed.map(|assumed| request_hash(&verb, assumed));
        if let Some(request) = request.filter(|request| self.known_idle.contains(request)) {
            self.idle.push(request);
            return Ok(assumed.cloned());
        }
        let version_of = |object: Option<&Arc<Object>>| object.map(|object| object.version.clone());
        match cluster.write(&self.run.program.manager, Write { target: target.clone(), verb, dry_run: false }).await {
            Ok(after) if assumed.is_some() && version_of(after.as_ref()) == version_of(assumed) => {
                self.idle.extend(request);
                Ok(after)
            }
            Ok(after) => {
                let (before, version) = (assumed.cloned(), version_of(after.as_ref()));
                self.written.push(Written { target: target.clone(), before, version, is_bookkeeping: false });
                if let Some(parent) = after.as_ref().filter(|_| *target == self.run.target) {
                    self.parent = parent.clone();
                }
                Ok(after)
            }
            // With no answer, the write may have landed. Either way the next run must start from what is really there.
            Err(error) if error.is_mismatch() || matches!(error.code, 0 | 404 | 504) => {
                match cluster.fetch(target).await {
                    Ok(fresh) if version_of(fresh.as_ref()) != version_of(assumed) => Err(Stop::Stale),
                    _ => Err(Stop::Refused(error)),
                }
            }
            Err(error) => Err(Stop::Refused(error)),
        }
    }
}

fn request_hash(verb: &Verb, assumed: &Object) -> u64 {
    let mut hasher = DefaultHasher::new();
    (verb, &assumed.uid, &assumed.version).hash(&mut hasher);
    hasher.finish()
}

impl Run {
    /// Whether the update was refused for an immutable field, and the same object would be accepted as a new one.
    /// A CRD's rules use their author's words, so for those only the second half can be asked.
    pub(crate) async fn recreating_cures(&self, target: &Target, child: &Value, refusal: &ApiError) -> bool {
        if refusal.code != 422 || (target.resource.is_built_in() && !refusal.tells_of_immutability()) {
            return false;
        }
        self.is_valid_as_new(target, child).await
    }

    /// Someone's edit of a list item's key, such as a port's number, makes a second item that clashes with the planned
    /// one. Gives the `managedFields` under which the next apply removes it.
    pub(crate) async fn cure_for_edited_lists(
        &self,
        target: &Target,
        child: &Value,
        live: &Object,
        refusal: &ApiError,
    ) -> Option<Vec<Value>> {
        let (manager, api_version) = (&self.program.manager, &target.resource.api_version);
        let entries = managed::take_lists(&live.managed_fields(), manager, api_version, &refusal.invalid_lists())?;
        self.is_valid_as_new(target, child).await.then_some(entries)
    }

    pub(crate) async fn is_valid_as_new(&self, target: &Target, child: &Value) -> bool {
        let trial = Write { target: target.clone(), verb: Verb::Create(child.clone()), dry_run: true };
        self.cluster.write(&self.program.manager, trial).await.is_err_and(|error| error.is_only_in_the_way())
    }
}
