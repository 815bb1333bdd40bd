//! Records what a plugin's runs write and print. It can fail their requests, or stop them as if the host was killed.

use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use serde_json::Value;
use tenon_core::decide::status::Verdict;
use tenon_core::k8s::write::{Verb, Write};
use tenon_core::names::{PARENT_LABEL, PLUGIN_LABEL};
use tenon_core::plan::Event;
use tenon_core::plan::request::CheckedRequest;
use tenon_core::{ApiError, Kind, Object, Resource, Target, field_manager};
use tenon_engine::{Cluster, Origin, Query};

use super::injection::{Access, Injection};
use crate::memory::MemoryCluster;
use crate::services::MemoryServices;

/// What the plugin has done since the journal was last reset.
#[derive(Default)]
pub struct Journal {
    /// The object of each write, in order. Dry runs are left out.
    pub writes: Vec<Target>,
    /// Each Event that was sent, with the object that it is about.
    pub events: Vec<(Target, Event)>,
    /// Each request that was sent to an outside service, in order.
    pub sends: Vec<CheckedRequest>,
    /// Once there are this many writes, every further one fails, as if the host had been killed.
    pub stop_after: Option<usize>,
    /// The indexes of the writes that only prepare a child for the apply after them. A case does not count those.
    pub(crate) preparations: Vec<usize>,
    /// If this is set, the cluster and the services are copied after each write and each send.
    pub(crate) checkpoints: Option<Checkpoints>,
    /// What each object's runs printed. A run that prints the same as the one before it is left out.
    pub(crate) printed: Vec<(Target, String)>,
    /// Each run that the sandbox stopped, even if a later one succeeded.
    pub(crate) crashes: Vec<(Target, Verdict)>,
    /// The requests that are to fail.
    pub(crate) injections: Vec<Injection>,
    /// How many requests met a reply that is given only a few times.
    pub(crate) passing_replies: usize,
    /// Whether the case dropped a reply.
    pub(crate) has_lost_reply: bool,
}

/// The states that a cluster in memory has passed through, for the crash check.
pub(crate) struct Checkpoints {
    /// The cluster that the runs write to.
    pub cluster: Arc<MemoryCluster>,
    /// The services that they send to.
    pub services: Arc<MemoryServices>,
    /// One for each write and each send, with the words for a crash at that point.
    pub copies: Vec<(String, MemoryCluster, MemoryServices)>,
}

impl Journal {
    /// Whether the limit of [`Self::stop_after`] has been reached.
    pub fn is_stopped(&self) -> bool {
        self.stop_after.is_some_and(|limit| self.writes.len() >= limit)
    }

    /// Counts what gives the next round of runs something new: writes, sends, and failures that do not last.
    pub(crate) fn progress(&self) -> usize {
        let passing = self.injections.iter().filter(|injection| injection.times.is_some());
        let failures = self.passing_replies + passing.map(|injection| injection.hits).sum::<usize>();
        self.writes.len() + self.sends.len() + failures
    }

    /// Whether the step met a failure that another host would not meet in the same way.
    pub(crate) fn is_disturbed(&self) -> bool {
        !self.injections.is_empty() || self.passing_replies > 0 || self.has_lost_reply
    }

    /// Copies the present state, if checkpoints are wanted.
    pub(super) fn checkpoint(&mut self, condition: impl FnOnce() -> String) {
        if let Some(Checkpoints { cluster, services, copies }) = &mut self.checkpoints {
            copies.push((condition(), cluster.fork(), services.fork()));
        }
    }
}

/// The cluster as one run sees it: it passes each request on, and records writes and Events.
pub struct Journalled {
    /// The cluster that serves the requests.
    pub inner: Arc<dyn Cluster>,
    /// Where writes and Events are recorded.
    pub journal: Arc<Mutex<Journal>>,
    /// The uid of the object that is being reconciled.
    pub parent_uid: Box<str>,
}

impl Journalled {
    fn intercept(&self, access: Access, resource: &Resource, target: Option<&Target>) -> Result<(), ApiError> {
        self.journal.lock().injections.iter_mut().try_for_each(|it| it.intercept(access, resource, target))
    }

    /// Whether the write is a merge patch to the content of the run's own child. Only the host makes those, since a
    /// plugin may not plan one.
    async fn is_preparation(&self, manager: &str, write: &Write) -> Result<bool, ApiError> {
        let Verb::Merge(patch) = &write.verb else { return Ok(false) };
        let is_own = |live: Arc<Object>| {
            live.labels.get(PARENT_LABEL) == Some(&self.parent_uid)
                && live.labels.get(PLUGIN_LABEL).is_some_and(|plugin| field_manager(plugin) == manager)
        };
        let is_of_owners = !patch["metadata"]["ownerReferences"].is_null();
        Ok(!write.dry_run && !is_of_owners && self.inner.get(&write.target).await?.is_some_and(is_own))
    }
}

#[async_trait]
impl Cluster for Journalled {
    async fn resource(&self, kind: &Kind) -> Result<Option<Arc<Resource>>, ApiError> {
        self.inner.resource(kind).await
    }

    async fn status_schema(&self, resource: &Resource) -> Result<Arc<Value>, ApiError> {
        self.inner.status_schema(resource).await
    }

    async fn get(&self, target: &Target) -> Result<Option<Arc<Object>>, ApiError> {
        self.intercept(Access::Read, &target.resource, Some(target))?;
        self.inner.get(target).await
    }

    async fn list(&self, resource: &Arc<Resource>, query: &Query) -> Result<Vec<Arc<Object>>, ApiError> {
        self.intercept(Access::Read, resource, None)?;
        self.inner.list(resource, query).await
    }

    async fn with_parent(
        &self,
        resource: &Arc<Resource>,
        namespace: Option<&str>,
        mark: &str,
    ) -> Result<Vec<Arc<Object>>, ApiError> {
        self.intercept(Access::Read, resource, None)?;
        self.inner.with_parent(resource, namespace, mark).await
    }

    async fn fetch(&self, target: &Target) -> Result<Option<Arc<Object>>, ApiError> {
        self.intercept(Access::Read, &target.resource, Some(target))?;
        self.inner.fetch(target).await
    }

    async fn replicas_path(&self, resource: &Resource) -> Result<Option<String>, ApiError> {
        self.inner.replicas_path(resource).await
    }

    async fn write(&self, manager: &str, write: &Write) -> Result<Option<Arc<Object>>, ApiError> {
        if self.journal.lock().is_stopped() {
            return Err(ApiError::refusal(503, "the host has stopped"));
        }
        if !write.dry_run {
            self.intercept(Access::Write, &write.target.resource, Some(&write.target))?;
        }
        let counted = (!write.dry_run).then(|| write.target.clone());
        let is_preparation = self.is_preparation(manager, write).await?;
        let after = self.inner.write(manager, write).await?;
        let mut journal = self.journal.lock();
        let index = journal.writes.len();
        journal.preparations.extend(is_preparation.then_some(index));
        if let Some(target) = counted {
            journal.checkpoint(|| format!("if the host stops after write {} ({target})", index + 1));
            journal.writes.push(target);
        }
        Ok(after)
    }

    async fn emit(&self, about: &Target, _: &str, event: &Event, _: Origin) -> Result<(), ApiError> {
        self.journal.lock().events.push((about.clone(), event.clone()));
        Ok(())
    }

    fn note_output(&self, about: &Target, output: &str) {
        let printed = &mut self.journal.lock().printed;
        if !output.is_empty() && printed.iter().rfind(|(it, _)| it == about).is_none_or(|(_, last)| last != output) {
            printed.push((about.clone(), output.into()));
        }
    }
}
