//! One plugin's way to the cluster and to outside services, which its runs and its trials share.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use tenon_core::{ApiError, Kind, Resource};

use crate::cache::{Watch, Watches};
use crate::kube::Api;
use crate::kube::discovery::Discovery;
use crate::kube::events::EventRecorder;
use crate::outside::Endpoints;

/// Past this many groups, a change in any group counts.
const GROUPS_NOTED: usize = 256;

/// Remembers on which kinds a plugin has put its finalizer, so that someone takes it off again.
#[async_trait]
pub trait FinalizerLedger: Send + Sync {
    /// Called before the finalizer goes on an object of this kind.
    async fn note(&self, resource: &Resource) -> Result<(), ApiError>;
}

/// The clients that a plugin's runs use, and the watches and API groups that they have used so far.
pub struct Access {
    /// For writes, and for reads past the cache.
    pub api: Api,
    /// Sends Events in the plugin's name.
    pub events: EventRecorder,
    /// For requests to outside services.
    pub endpoints: Arc<Endpoints>,
    pub(super) discovery: Arc<Discovery>,
    pub(super) shared_watches: Arc<Watches>,
    pub(super) finalizers: Box<dyn FinalizerLedger>,
    /// They are kept open while they are granted, so that neither a swap nor a failed run causes a relist.
    watches: Mutex<HashMap<Arc<Resource>, Arc<Watch>>>,
    groups: Mutex<HashSet<String>>,
}

impl Access {
    /// It has no watch open yet.
    pub fn new(
        events: EventRecorder,
        endpoints: Arc<Endpoints>,
        discovery: Arc<Discovery>,
        shared_watches: Arc<Watches>,
        finalizers: Box<dyn FinalizerLedger>,
    ) -> Self {
        let (api, watches, groups) = (events.api.clone(), Mutex::default(), Mutex::default());
        Self { api, events, endpoints, discovery, shared_watches, finalizers, watches, groups }
    }

    /// How the kind is served, or `None` if it is not. The plugin depends on the kind's group from now on.
    pub async fn resource(&self, kind: &Kind) -> Result<Option<Arc<Resource>>, ApiError> {
        self.depend_on_group(&kind.group);
        self.discovery.resource(kind).await
    }

    /// The watch on this kind, which stays open until [`Self::close_watch`].
    pub fn watch(&self, resource: &Arc<Resource>) -> Arc<Watch> {
        self.watches.lock().entry(resource.clone()).or_insert_with(|| self.shared_watches.of(resource)).clone()
    }

    /// The watches that the plugin keeps open.
    pub fn watches(&self) -> Vec<Arc<Watch>> {
        self.watches.lock().values().cloned().collect()
    }

    /// Lets the watch close, unless someone else uses it.
    pub fn close_watch(&self, resource: &Arc<Resource>) {
        self.watches.lock().remove(resource);
    }

    fn depend_on_group(&self, group: &str) {
        let mut groups = self.groups.lock();
        if groups.len() < GROUPS_NOTED && !groups.contains(group) {
            groups.insert(group.into());
        }
    }

    /// Whether a change to this group's kinds could change what a run does.
    pub fn depends_on_group(&self, group: &str) -> bool {
        let groups = self.groups.lock();
        groups.len() >= GROUPS_NOTED || groups.contains(group)
    }
}
