//! Carries out decided changes, one request at a time.

mod confirm;
mod update;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use serde_json::Value;
use tenon_core::api::{ApiError, Cascade, Verb, Write, only_if_absent, only_on};
use tenon_core::change::Change;
use tenon_core::child::without_blocking;
use tenon_core::plan::Event;
use tenon_core::{Fault, Object, Reason, Target, deletion, json, parent};

pub use self::confirm::Confirmation;
use crate::Run;

/// How often a write is sent again on a later version of a child whose status changes all the time.
const RESENDS: usize = 5;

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
    /// Words a refusal as a failure of this attempt.
    pub fn during(self, attempt: impl std::fmt::Display) -> Halt {
        match self {
            Self::Stale => Halt::Stale,
            Self::Failed(fault) => Halt::Failed(fault),
            Self::Refused(error) => Halt::Failed(Reason::WriteFailed.because(format!("cannot {attempt}: {error}"))),
        }
    }
}

/// Why a part of a run did not finish.
#[derive(PartialEq)]
pub enum Halt {
    /// As [`Stop::Stale`].
    Stale,
    Failed(Fault),
}

impl From<Fault> for Halt {
    fn from(fault: Fault) -> Self {
        Self::Failed(fault)
    }
}

impl Halt {
    /// For a run that goes on past a failure, and so is stopped only by being stale.
    pub fn into_fault(self) -> Result<Fault, Self> {
        match self {
            Self::Failed(fault) => Ok(fault),
            Self::Stale => Err(self),
        }
    }
}

/// A write that changed something.
pub struct Written {
    pub target: Target,
    pub before: Option<Arc<Object>>,
    /// `None` if the object is gone.
    pub after: Option<Arc<Object>>,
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
    confirmation: Confirmation<'a>,
    /// The uids of all that this run may delete.
    pub deletions: Vec<Box<str>>,
    /// Whether all of the plan's entries are written, whatever became of the prune.
    pub has_written_entries: bool,
    /// Why some children were not pruned.
    pub warnings: Vec<Event>,
}

impl<'a> Writer<'a> {
    pub fn new(run: &'a Run, known_idle: &'a [u64], confirmation: Confirmation<'a>) -> Self {
        let (written, idle, deletions, warnings) = Default::default();
        let parent = run.parent.clone();
        Self { run, parent, written, known_idle, idle, confirmation, deletions, has_written_entries: false, warnings }
    }

    /// Without `may_delete`, an update that needs the object to be made again fails.
    pub async fn change(&mut self, target: &Target, change: &Change, may_delete: bool) -> Result<(), Stop> {
        match change {
            Change::Create(child) => self.create(target, child).await,
            // Boxed, since it is by far the largest state that a run can be in.
            Change::Update(update) => Box::pin(self.update(target, update, may_delete)).await,
            Change::Patch { fields, live, pinned } => self.merge(target, fields.clone(), live, *pinned).await.map(drop),
            Change::Delete { live, pinned } => self.delete(target, live, *pinned, Cascade::Background).await.map(drop),
        }
    }

    async fn create(&mut self, target: &Target, child: &Value) -> Result<(), Stop> {
        let mut child = child.clone();
        if self.parent.marks.get(deletion::REPLICAS_MARK).is_some()
            && let Some(path) = self.run.replicas_path(&target.resource).await.map_err(Stop::Refused)?
        {
            child = deletion::with_noted_count(&self.parent, target, &path, &child);
        }
        self.send(target, Verb::Apply(only_if_absent(child)), None).await.map(drop)
    }

    /// Gives the object if finalizers still hold it.
    pub async fn delete(
        &mut self,
        target: &Target,
        live: &Arc<Object>,
        pinned: bool,
        cascade: Cascade,
    ) -> Result<Option<Arc<Object>>, Stop> {
        Box::pin(self.confirm_deletion(live)).await?;
        let verb =
            |live: &Object| Verb::Delete { uid: live.uid.to_string(), version: Some(live.version.clone()), cascade };
        Box::pin(self.send_on(target, &mut live.clone(), pinned, verb)).await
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

    /// Sends a write that is bound to the object's version, since someone may just have orphaned it, or taken its marks
    /// off to keep it. Unless `pinned`, a later version with the same owners and marks will do, and `live` becomes that.
    async fn send_on(
        &mut self,
        target: &Target,
        live: &mut Arc<Object>,
        pinned: bool,
        verb: impl Fn(&Object) -> Verb,
    ) -> Result<Option<Arc<Object>>, Stop> {
        for _ in 0..=RESENDS {
            match self.send(target, verb(live), Some(live)).await {
                Err(Stop::Stale) if !pinned => {
                    let later = self.run.cluster.get(target).await.map_err(Stop::Refused)?;
                    let is_same = |later: &Arc<Object>| later.version != live.version && live.has_same_ties(later);
                    *live = later.filter(is_same).ok_or(Stop::Stale)?;
                }
                answer => return answer,
            }
        }
        Err(Stop::Stale)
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
        let run = self.run;
        let request = assumed.map(|assumed| hash_of((&verb, &assumed.uid, &assumed.version)));
        if let Some(request) = request.filter(|request| self.known_idle.contains(request)) {
            self.idle.push(request);
            return Ok(assumed.cloned());
        }
        if assumed.is_some_and(|assumed| !deletion::owns(&run.parent, assumed) && names_owner(&verb, &run.parent)) {
            Box::pin(self.confirm_parent(false)).await?;
        }
        let version_of = |object: Option<&Arc<Object>>| object.map(|object| object.version.clone());
        match run.request(target, verb, false).await {
            Ok(after) if assumed.is_some() && version_of(after.as_ref()) == version_of(assumed) => {
                self.idle.extend(request);
                Ok(after)
            }
            Ok(after) => {
                let before = assumed.cloned();
                self.written.push(Written {
                    target: target.clone(),
                    before,
                    after: after.clone(),
                    is_bookkeeping: false,
                });
                if let Some(parent) = after.as_ref().filter(|_| *target == run.target) {
                    self.parent = parent.clone();
                }
                Ok(after)
            }
            // With no answer, the write may have landed. Either way the next run must start from what is really there.
            Err(error) if error.is_mismatch() || matches!(error.code, 0 | 404 | 504) => {
                match run.cluster.fetch(target).await {
                    Ok(fresh) if version_of(fresh.as_ref()) != version_of(assumed) => Err(Stop::Stale),
                    _ => Err(Stop::Refused(error)),
                }
            }
            Err(error) => Err(Stop::Refused(error)),
        }
    }
}

fn names_owner(verb: &Verb, owner: &Object) -> bool {
    let (Verb::Apply(body) | Verb::Merge(body)) = verb else { return false };
    json::items(&body["metadata"]["ownerReferences"]).iter().any(|reference| reference["uid"] == *owner.uid)
}

pub fn hash_of(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

impl Run {
    /// One write or dry run. Where admission refuses `blockOwnerDeletion`, the owner reference goes without it.
    pub(crate) async fn request(
        &self,
        target: &Target,
        verb: Verb,
        dry_run: bool,
    ) -> Result<Option<Arc<Object>>, ApiError> {
        let send = |verb| self.cluster.write(&self.program.manager, Write { target: target.clone(), verb, dry_run });
        let spare = (names_owner(&verb, &self.parent) || matches!(verb, Verb::Create(_))).then(|| verb.clone());
        let (error, verb) = match (send(verb).await, spare) {
            (Err(error), Some(verb)) if error.refuses_blocking() => (error, verb),
            (answer, _) => return answer,
        };
        if !dry_run && !self.program.has_warned_of_blocking.swap(true, Ordering::Relaxed) {
            tracing::warn!(
                plugin = self.program.plugin.name,
                child = %target,
                %error,
                "a foreground deletion will not wait for this child. Check that the host has the role of `tenon rbac`"
            );
        }
        send(match verb {
            Verb::Apply(body) => Verb::Apply(without_blocking(body)),
            Verb::Merge(body) => Verb::Merge(without_blocking(body)),
            Verb::Create(body) => Verb::Create(without_blocking(body)),
            other => other,
        })
        .await
    }
}
