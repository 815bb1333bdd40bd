//! One plugin's way to the cluster and to outside services, which its runs and its trials share.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use tenon_core::spec::{Reconciles, Scope};
use tenon_core::{ApiError, Kind, Resource};

use super::coverage::Coverage;
use crate::cache::{Watch, Watches};
use crate::kube::Api;
use crate::kube::discovery::Discovery;
use crate::kube::events::EventRecorder;
use crate::outside::Endpoints;

/// Past this many groups, a change in any group counts.
const GROUPS_NOTED: usize = 256;

/// A kind, and the namespace in which it is watched.
type WatchKey = (Arc<Resource>, String);

/// Remembers where a plugin has put its finalizer, so that someone takes it off again.
#[async_trait]
pub trait FinalizerLedger: Send + Sync {
    /// Called before the finalizer goes on an object of this kind in this scope.
    async fn note(&self, resource: &Resource, scope: Scope) -> Result<(), ApiError>;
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
    watches: Mutex<HashMap<WatchKey, Arc<Watch>>>,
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

    /// The watch on this kind in one namespace, or in all if that is empty. It stays open until [`Self::close_watch`].
    pub fn watch(&self, resource: &Arc<Resource>, namespace: &str) -> Arc<Watch> {
        let key = (resource.clone(), namespace.to_owned());
        self.watches.lock().entry(key).or_insert_with(|| self.shared_watches.of(resource, namespace)).clone()
    }

    /// The watches that together hold the objects of one entry in `reconciles`.
    pub fn parent_watches(
        &self,
        rule: &Reconciles,
        resource: &Arc<Resource>,
        coverage: &Coverage,
        host_namespace: &str,
    ) -> Vec<Arc<Watch>> {
        let scope = rule.scope().without(|namespace| namespace == host_namespace).for_kind(resource);
        let namespaces: BTreeSet<_> =
            scope.parts().map(|it| coverage.watched_in(resource, it.unwrap_or_default())).collect();
        namespaces.into_iter().map(|namespace| self.watch(resource, namespace)).collect()
    }

    /// The watches that the plugin keeps open.
    pub fn watches(&self) -> Vec<Arc<Watch>> {
        self.watches.lock().values().cloned().collect()
    }

    /// Lets the watch close, unless someone else uses it.
    pub fn close_watch(&self, watch: &Watch) {
        self.watches.lock().remove(&(watch.resource().clone(), watch.collection().namespace.clone()));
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
