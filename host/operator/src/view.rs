//! The cluster as one run sees it: reads come from the shared watches, and each subscribes a listener.

use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use serde_json::Value;
use tenon_core::api::{ApiError, Verb, Write};
use tenon_core::plan::Event;
use tenon_core::{Kind, Object, Resource, Target};
use tenon_engine::{Cluster, Origin, Query};

use crate::store::{Interest, Key, Listener};
use crate::watch::{Subscription, Watch};
use crate::worker::{Assignment, Worker};
use crate::{events, holds};

pub struct View {
    worker: Arc<Worker>,
    /// The worker's at the time when the run began.
    pub assignment: Option<Arc<Assignment>>,
    listener: Arc<dyn Listener>,
    subscriptions: Mutex<Vec<Subscription>>,
}

impl View {
    pub fn new(worker: Arc<Worker>, listener: Arc<dyn Listener>) -> Arc<Self> {
        Arc::new(Self { assignment: worker.assignment(), worker, listener, subscriptions: Mutex::default() })
    }

    pub fn take_subscriptions(&self) -> Box<[Subscription]> {
        std::mem::take(&mut *self.subscriptions.lock()).into()
    }

    /// Before the read, so that no change can fall between the two.
    fn subscribe(&self, resource: &Arc<Resource>, interest: Interest) -> Arc<Watch> {
        const RECENT: usize = 32;
        let watch = self.worker.watch(resource);
        let mut subscriptions = self.subscriptions.lock();
        if !subscriptions.iter().rev().take(RECENT).any(|earlier| earlier.is(&watch, &interest)) {
            subscriptions.push(watch.subscribe(interest, self.listener.clone()));
        }
        watch
    }
}

#[async_trait]
impl Cluster for View {
    async fn resource(&self, kind: &Kind) -> Result<Option<Arc<Resource>>, ApiError> {
        self.worker.depend_on_group(&kind.group);
        self.worker.host.discovery.resource(kind).await
    }

    async fn status_schema(&self, resource: &Resource) -> Result<Arc<Value>, ApiError> {
        Ok(self.worker.host.discovery.definition(resource).await?.status_schema)
    }

    async fn replicas_path(&self, resource: &Resource) -> Result<Option<String>, ApiError> {
        Ok(self.worker.host.discovery.definition(resource).await?.replicas_path)
    }

    async fn get(&self, target: &Target) -> Result<Option<Arc<Object>>, ApiError> {
        self.subscribe(&target.resource, Interest::Object(Key::new(&target.namespace, &target.name))).get(target).await
    }

    async fn list(&self, resource: &Arc<Resource>, query: &Query) -> Result<Vec<Arc<Object>>, ApiError> {
        let watch = self.subscribe(resource, Interest::List(query.clone().into()));
        watch.caught_up().await.map(|()| watch.peek(|store| store.list(query)))
    }

    async fn marked(&self, resource: &Arc<Resource>, mark: &str) -> Result<Vec<Arc<Object>>, ApiError> {
        let watch = self.subscribe(resource, Interest::Marked(mark.into()));
        watch.caught_up().await.map(|()| watch.peek(|store| store.marked(mark)))
    }

    async fn fetch(&self, target: &Target) -> Result<Option<Arc<Object>>, ApiError> {
        self.worker.watch(&target.resource).fetch(target).await
    }

    async fn peek(&self, target: &Target) -> Result<Option<Arc<Object>>, ApiError> {
        Ok(self.worker.host.api.get(target).await?.map(Arc::new))
    }

    fn is_superseded(&self) -> bool {
        let is_current = |began: &Arc<Assignment>| self.worker.assignment().is_some_and(|now| Arc::ptr_eq(&now, began));
        !self.assignment.as_ref().is_some_and(is_current)
    }

    async fn write(&self, manager: &str, write: Write) -> Result<Option<Arc<Object>>, ApiError> {
        let after = self.worker.host.api.write(manager, &write).await?.map(Arc::new);
        if !write.dry_run {
            let deleted = if let Verb::Delete { uid, .. } = &write.verb { Some(uid.as_str()) } else { None };
            self.worker.watch(&write.target.resource).learn(&write.target, deleted, after.clone());
            self.worker.host.watches.note_write(&write.target, deleted, after.as_deref());
        }
        Ok(after)
    }

    async fn emit(&self, about: &Target, uid: &str, event: &Event, origin: Origin) -> Result<(), ApiError> {
        events::send(&self.worker.host, &self.worker.plugin, about, uid, event, origin).await
    }

    async fn will_hold(&self, resource: &Resource) -> Result<(), ApiError> {
        holds::note(&self.worker.host, &self.worker.plugin, resource).await
    }
}
