//! Records what a plugin's runs write, and can stop them as if the host had been killed.

use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use serde_json::Value;
use tenon_core::api::{ApiError, Verb, Write};
use tenon_core::child::{PARENT_LABEL, PLUGIN_LABEL};
use tenon_core::plan::Event;
use tenon_core::{Kind, Object, Resource, Target, field_manager};
use tenon_engine::{Cluster, Origin, Query};

/// What the plugin has done since the journal was last taken.
#[derive(Default)]
pub struct Journal {
    pub writes: Vec<Target>,
    pub events: Vec<(Target, Event)>,
    /// Once there are this many writes, every further one fails, as if the host had been killed.
    pub stop_after: Option<usize>,
    /// The indexes of the writes that only get a child ready for the apply after them. A case does not count those.
    pub(crate) preparations: Vec<usize>,
}

impl Journal {
    pub fn is_stopped(&self) -> bool {
        self.stop_after.is_some_and(|limit| self.writes.len() >= limit)
    }
}

/// The cluster as the plugin's runs see it.
pub struct Journalled {
    pub inner: Arc<dyn Cluster>,
    pub journal: Arc<Mutex<Journal>>,
    pub parent_uid: Box<str>,
}

impl Journalled {
    /// Whether it is a merge patch to the very content of the run's own child, which a plugin itself may not plan.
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
        self.inner.get(target).await
    }

    async fn list(&self, resource: &Arc<Resource>, query: &Query) -> Result<Vec<Arc<Object>>, ApiError> {
        self.inner.list(resource, query).await
    }

    async fn marked(&self, resource: &Arc<Resource>, mark: &str) -> Result<Vec<Arc<Object>>, ApiError> {
        self.inner.marked(resource, mark).await
    }

    async fn fetch(&self, target: &Target) -> Result<Option<Arc<Object>>, ApiError> {
        self.inner.fetch(target).await
    }

    async fn replicas_path(&self, resource: &Resource) -> Result<Option<String>, ApiError> {
        self.inner.replicas_path(resource).await
    }

    async fn write(&self, manager: &str, write: Write) -> Result<Option<Arc<Object>>, ApiError> {
        if self.journal.lock().is_stopped() {
            return Err(ApiError::new(503, "the host has stopped"));
        }
        let counted = (!write.dry_run).then(|| write.target.clone());
        let is_preparation = self.is_preparation(manager, &write).await?;
        let after = self.inner.write(manager, write).await?;
        let mut journal = self.journal.lock();
        let index = journal.writes.len();
        journal.preparations.extend(is_preparation.then_some(index));
        journal.writes.extend(counted);
        Ok(after)
    }

    async fn emit(&self, about: &Target, _: &str, event: &Event, _: Origin) -> Result<(), ApiError> {
        self.journal.lock().events.push((about.clone(), event.clone()));
        Ok(())
    }
}
