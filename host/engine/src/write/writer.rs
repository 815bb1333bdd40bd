//! Sends a run's writes one request at a time, and keeps account of them.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use tenon_core::decide::{deletion, parent};
use tenon_core::k8s::write::{Cascade, Verb, Write, with_preconditions};
use tenon_core::plan::{Event, delegation};
use tenon_core::{ErrorKind, Fault, Object, Target};

use super::confirm::{self, Confirmation};
use super::log;
use super::send_log::SendLog;
use super::stop::{Halt, Progress, Stop};
use crate::children::Child;
use crate::context::Context;
use crate::hash::hash_of;
use crate::propose::proposal::Proposal;
use crate::requests::{self, names_owner};
use crate::why::Why;

/// How often a write is sent again on a later version of a child whose status changes all the time.
const RESENDS: usize = 5;

/// A write that changed something.
pub struct Written {
    pub target: Target,
    pub before: Option<Arc<Object>>,
    /// `None` if the object is gone.
    pub after: Option<Arc<Object>>,
    /// Whether it is the host's own bookkeeping on the parent, on which no plan depends.
    pub is_bookkeeping: bool,
}

/// What one run has sent to outside services, and what it waits for.
#[derive(Default)]
pub struct Sends {
    /// The object's earlier tries, to which this run's are added.
    pub log: SendLog,
    /// Each request that left, in words, with the rule that allows it.
    pub made: Vec<(String, String)>,
    /// Why the object is not ready yet, although none of these sends has failed.
    pub unconfirmed: Vec<Fault>,
    /// When the object must be run again for the sake of a send.
    pub timer: Option<Duration>,
}

impl Sends {
    /// The shortest delay wins.
    pub fn run_again_in(&mut self, delay: Duration) {
        self.timer = Some(self.timer.map_or(delay, |known| known.min(delay)));
    }
}

/// The writes of one run, and what the report needs to know of them.
pub struct Writer<'a> {
    pub context: &'a Context<'a>,
    /// The parent as it is after this run's own writes.
    pub parent: Arc<Object>,
    pub written: Vec<Written>,
    /// Hashes of requests that changed nothing, with the version they met. The server can rewrite a value in a way
    /// that the host cannot foresee, and such a request is not worth sending twice.
    known_idle: &'a [u64],
    /// The same for this run, for the next one to know.
    pub idle: Vec<u64>,
    confirmation: Confirmation<'a>,
    /// The uids of all that this run may delete.
    pub deletions: Vec<Box<str>>,
    /// Whether all of the plan's entries are written, whatever became of the prune.
    pub has_written_entries: bool,
    /// Why some children were not pruned.
    pub warnings: Vec<Event>,
    pub sends: Sends,
    /// What the plugin planned, if it was called.
    pub proposal: Option<&'a Proposal>,
    /// Whether the plan asks for the same objects and patches as the last one that was wholly written.
    pub repeats_last_plan: bool,
    why: Why,
}

impl<'a> Writer<'a> {
    /// `wanted_before` are the uids that the last run would have deleted, if it was stale.
    pub fn new(
        context: &'a Context<'a>,
        proposal: Option<&'a Proposal>,
        known_idle: &'a [u64],
        wanted_before: HashSet<Box<str>>,
    ) -> Self {
        let confirmation = Confirmation::new(proposal.map(|proposal| &proposal.record), wanted_before);
        let (written, idle, deletions, warnings) = Default::default();
        let parent = context.parent.clone();
        Self {
            context,
            parent,
            written,
            known_idle,
            idle,
            confirmation,
            deletions,
            has_written_entries: false,
            warnings,
            sends: Sends::default(),
            proposal,
            repeats_last_plan: false,
            why: Why::Bookkeeping,
        }
    }

    /// A writer for a run that does not call the plugin.
    pub fn without_plan(context: &'a Context<'a>) -> Self {
        Self::new(context, None, &[], HashSet::new())
    }

    /// Gives the reason that the log names for the writes that follow, until another is given.
    pub fn because(&mut self, why: Why) -> &mut Self {
        self.why = why;
        self
    }

    /// Whether the writes that follow undo someone's change.
    pub fn is_repairing(&self) -> bool {
        self.why == Why::Drift
    }

    /// Deletes an object, once that is confirmed. Gives the object if it is left waiting for its finalizers.
    pub async fn delete(
        &mut self,
        target: &Target,
        live: &Arc<Object>,
        same_version: bool,
        cascade: Cascade,
    ) -> Result<Option<Arc<Object>>, Stop> {
        if !self.context.parent.deleting && delegation::may_be_bound(target, &self.context.program.plugin) {
            Box::pin(confirm::unbound(self.context, target)).await?;
        }
        let written = || self.written.iter().map(|written| &written.target).collect();
        Box::pin(self.confirmation.deletion(self.context, live, &self.parent, written)).await?;
        let verb =
            |live: &Object| Verb::Delete { uid: live.uid.to_string(), version: Some(live.version.clone()), cascade };
        Box::pin(self.send_on(target, &mut live.clone(), same_version, verb)).await
    }

    /// Deletes these children, the bindings first. It goes on past a failure, and gives the faults.
    pub async fn delete_all(&mut self, children: &[Child], cascade: Cascade) -> Result<Vec<Fault>, Halt> {
        self.deletions.extend(children.iter().map(|(_, child)| child.uid.clone()));
        let mut faults = Vec::new();
        let (bindings, others): (Vec<_>, Vec<_>) =
            children.iter().partition(|(target, _)| target.resource.is_role_binding());
        for (target, child) in bindings.into_iter().chain(others) {
            if let Err(stop) = self.because(Why::Prune).delete(target, child, false, cascade).await {
                faults.push(stop.during(format_args!("delete {target}")).into_fault()?);
            }
        }
        Ok(faults)
    }

    /// Patches the version of the parent that the run knows, which leaves the reason for later writes as it is.
    /// See [`Written::is_bookkeeping`].
    pub async fn patch_parent(
        &mut self,
        verb: fn(Value) -> Verb,
        patch: Value,
        is_bookkeeping: bool,
    ) -> Result<(), Stop> {
        let (parent, count) = (self.parent.clone(), self.written.len());
        let verb = verb(with_preconditions(patch, &parent, true));
        let why = match verb {
            Verb::MergeStatus(_) => Why::Status,
            _ if is_bookkeeping => Why::Bookkeeping,
            _ => Why::PlanChanged,
        };
        let outer = std::mem::replace(&mut self.why, why);
        let sent = self.send(self.context.target, verb, Some(&parent)).await;
        self.why = outer;
        sent?;
        self.written.iter_mut().skip(count).for_each(|written| written.is_bookkeeping = is_bookkeeping);
        Ok(())
    }

    /// Changes the host's own annotations on the parent.
    pub async fn annotate_parent(&mut self, patch: Value) -> Progress {
        let annotated = self.patch_parent(Verb::Merge, patch, true).await;
        annotated.map_err(|stop| stop.during(format_args!("annotate {}", self.context.target)))
    }

    /// Puts the plugin's finalizer on the parent, or takes it off.
    pub async fn set_finalizer(&mut self, wanted: bool) -> Result<(), Stop> {
        if wanted {
            self.context.cluster().note_finalizer(self.context.target).await.map_err(Stop::Refused)?;
        }
        match parent::finalizer_patch(&self.parent, &parent::finalizer(&self.context.program.plugin.name), wanted) {
            Some(patch) => self.patch_parent(Verb::Merge, patch, true).await,
            None => Ok(()),
        }
    }

    /// Sends a write that is bound to the object's version, since someone may just have orphaned it, or taken the
    /// host's annotations off to keep it. Unless `same_version`, a later version with the same owners and annotations will
    /// do, and `live` becomes that.
    pub async fn send_on(
        &mut self,
        target: &Target,
        live: &mut Arc<Object>,
        same_version: bool,
        verb: impl Fn(&Object) -> Verb,
    ) -> Result<Option<Arc<Object>>, Stop> {
        for _ in 0..=RESENDS {
            match self.send(target, verb(live), Some(live)).await {
                Err(Stop::Stale) if !same_version => {
                    let later = self.context.cluster().get(target).await.map_err(Stop::Refused)?;
                    let is_same = |later: &Arc<Object>| later.version != live.version && live.has_same_ownership(later);
                    *live = later.filter(is_same).ok_or(Stop::Stale)?;
                }
                answer => return answer,
            }
        }
        Err(Stop::Stale)
    }

    /// Sends a merge patch to this very object, and if `same_version` only to this version of it.
    pub async fn merge(
        &mut self,
        target: &Target,
        patch: Value,
        live: &Arc<Object>,
        same_version: bool,
    ) -> Result<Arc<Object>, Stop> {
        self.send(target, Verb::Merge(with_preconditions(patch, live, same_version)), Some(live))
            .await?
            .ok_or(Stop::Stale)
    }

    /// Sends one write. `assumed` is the object that it was decided on.
    pub async fn send(
        &mut self,
        target: &Target,
        verb: Verb,
        assumed: Option<&Arc<Object>>,
    ) -> Result<Option<Arc<Object>>, Stop> {
        let context = self.context;
        let write = Write { target: target.clone(), verb, dry_run: false };
        let request = || assumed.map(|assumed| hash_of((&write.verb, &assumed.uid, &assumed.version)));
        if !self.known_idle.is_empty()
            && let Some(request) = request().filter(|request| self.known_idle.contains(request))
        {
            self.idle.push(request);
            return Ok(assumed.cloned());
        }
        if assumed
            .is_some_and(|assumed| !deletion::owns(context.parent, assumed) && names_owner(&write.verb, context.parent))
        {
            Box::pin(confirm::same_parent(context, &self.parent, false)).await?;
        }
        let version_of = |object: Option<&Arc<Object>>| object.map(|object| object.version.clone());
        match requests::send(context, &write).await {
            Ok(after) if assumed.is_some() && version_of(after.as_ref()) == version_of(assumed) => {
                // An object goes with its last finalizer, and the reply to that patch has no new version.
                if let (Verb::Merge(patch), Some(true)) = (&write.verb, assumed.map(|assumed| assumed.deleting))
                    && patch["metadata"]["finalizers"].is_array()
                {
                    log::released(context);
                }
                self.idle.extend(request());
                Ok(after)
            }
            Ok(after) => {
                let before = assumed.cloned();
                log::written(context, self.proposal, (&write, self.why), before.as_deref(), after.as_deref());
                self.written.push(Written {
                    target: write.target,
                    before,
                    after: after.clone(),
                    is_bookkeeping: false,
                });
                if let Some(parent) = after.as_ref().filter(|_| target == context.target) {
                    self.parent = parent.clone();
                }
                Ok(after)
            }
            // With no answer, the write may have landed. Either way the next run must start from what is really there.
            Err(error)
                if error.is_mismatch()
                    || matches!(
                        error.kind,
                        ErrorKind::NoAnswer | ErrorKind::BadAnswer | ErrorKind::NotFound | ErrorKind::ServerTimeout
                    ) =>
            {
                match context.cluster().fetch(target).await {
                    Ok(fresh) if version_of(fresh.as_ref()) != version_of(assumed) => Err(Stop::Stale),
                    _ => Err(Stop::Refused(error)),
                }
            }
            Err(error) => Err(Stop::Refused(error)),
        }
    }
}
