//! The world as one run sees it: reads of the cluster come from the shared watches, and each subscribes a listener.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;
use serde_json::Value;
use tenon_core::k8s::write::{Verb, Write};
use tenon_core::plan::Event;
use tenon_core::plan::request::CheckedRequest;
use tenon_core::spec::{Reconciles, Scope};
use tenon_core::{ApiError, Kind, Object, Resource, Target};
use tenon_engine::{Cluster, Environment, Origin, Query, ReadySend, Reply, Services, Unanswered, Why};
use tokio::time::Instant;

use super::access::Access;
use super::assignment::Assignment;
use super::coverage::Coverage;
use super::events;
use super::metrics::RunMetrics;
use super::slots::{QUICK_READ, QUICK_REPLY};
use super::slow_writes::{Delays, WritingSlot};
use crate::cache::{Interest, Key, Listener, ParentId, Subscription, UnlessStatusAlone, Watch};
use crate::outside::Session;

/// Which changes of what was read wake the listener.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Wakes {
    UnlessStatusAlone,
    Always,
}

/// The [`Cluster`] and the [`Services`] of one run, or of one object's trial.
pub struct View {
    access: Arc<Access>,
    coverage: Coverage,
    session: Session,
    listener: Arc<dyn Listener>,
    /// The same listener, but deaf to changes of a status alone.
    planned_listener: Arc<dyn Listener>,
    subscriptions: Mutex<Vec<(Subscription, Wakes)>>,
    /// What a run began under, and its slot. A trial has neither.
    run: Option<(Arc<Assignment>, WritingSlot)>,
    /// Counts a run's writes.
    metrics: Option<Arc<RunMetrics>>,
}

impl View {
    /// For a trial. `listener` hears when something that was read changes.
    pub fn new(access: Arc<Access>, coverage: Coverage, listener: Arc<dyn Listener>) -> Self {
        Self {
            session: access.endpoints.session(),
            access,
            coverage,
            planned_listener: Arc::new(UnlessStatusAlone(listener.clone())),
            listener,
            subscriptions: Mutex::default(),
            run: None,
            metrics: None,
        }
    }

    /// `asked_at` is when a person asked for the run, if one did.
    pub(super) fn for_run(
        self,
        assignment: Arc<Assignment>,
        slot: WritingSlot,
        metrics: Arc<RunMetrics>,
        asked_at: Option<Instant>,
    ) -> Self {
        let session = self.session.with_nothing_before(asked_at);
        Self { run: Some((assignment, slot)), metrics: Some(metrics), session, ..self }
    }

    /// An environment that reads through this view, with the real time and a fresh seed.
    pub fn environment(self: &Arc<Self>) -> Environment {
        Environment { cluster: self.clone(), services: self.clone(), moment: tenon_sandbox::Moment::now() }
    }

    /// The subscriptions to all that was read. The listener hears of changes for as long as they are kept.
    pub fn take_subscriptions(&self) -> Box<[Subscription]> {
        self.subscriptions.lock().drain(..).map(|(subscription, _)| subscription).collect()
    }

    /// What held up the run's writes.
    pub(super) fn delays(&self) -> Delays {
        self.run.as_ref().map(|(_, slot)| slot.delays()).unwrap_or_default()
    }

    fn watch(&self, resource: &Arc<Resource>, namespace: &str) -> Arc<Watch> {
        self.access.watch(resource, self.coverage.watched_in(resource, namespace))
    }

    /// Call it before the read, so that no change can fall between the two.
    fn subscribe(&self, resource: &Arc<Resource>, namespace: &str, interest: Interest, wakes: Wakes) -> Arc<Watch> {
        const RECENT: usize = 32;
        // With no subresource, `status` is a field like any other, which a plan can set.
        let wakes = if resource.has_status { wakes } else { Wakes::Always };
        let watch = self.watch(resource, namespace);
        let mut subscriptions = self.subscriptions.lock();
        let mut recent = subscriptions.iter().rev().take(RECENT);
        if !recent.any(|(earlier, covers)| *covers >= wakes && earlier.is(&watch, &interest)) {
            let listener = match wakes {
                Wakes::Always => self.listener.clone(),
                Wakes::UnlessStatusAlone => self.planned_listener.clone(),
            };
            subscriptions.push((watch.subscribe(interest, listener), wakes));
        }
        watch
    }

    async fn read_object(&self, target: &Target, wakes: Wakes) -> Result<Option<Arc<Object>>, ApiError> {
        let Target { resource, namespace, name } = target;
        let watch = self.subscribe(resource, namespace, Interest::Object(Key::new(namespace, name)), wakes);
        self.wait_for(watch.get(target)).await
    }

    async fn wait_for<T>(&self, read: impl Future<Output = T>) -> T {
        self.wait_with(QUICK_READ, read).await
    }

    /// Most reads are answered from memory, and pay for no timer.
    async fn wait_with<T>(&self, patience: Duration, read: impl Future<Output = T>) -> T {
        let mut read = std::pin::pin!(read);
        match (futures::poll!(&mut read), &self.run) {
            (std::task::Poll::Ready(answer), _) => answer,
            (_, Some((_, WritingSlot { slot, .. }))) => Box::pin(slot.lend_during(patience, read)).await,
            (_, None) => read.await,
        }
    }

    /// Waits for an outside service, but not past a change to the Plugin, which may have withdrawn the endpoint.
    async fn wait_outside<T>(&self, request: impl Future<Output = Result<T, Unanswered>>) -> Result<T, Unanswered> {
        let Some((assignment, _)) = &self.run else { return request.await };
        let unless_superseded = async {
            // The change is looked at first. It frees the places of other requests, and this one must not take one.
            tokio::select! {
                biased;
                () = assignment.superseded.cancelled() => Err(Unanswered::not_sent("the Plugin has changed")),
                answer = request => answer,
            }
        };
        self.wait_with(QUICK_REPLY, unless_superseded).await
    }
}

#[async_trait]
impl Services for View {
    async fn read(
        &self,
        request: &CheckedRequest,
        max_age: Duration,
        must_be_fresh: bool,
    ) -> Result<Reply, Unanswered> {
        self.wait_outside(self.session.read(request, max_age, must_be_fresh)).await
    }

    fn forget(&self, request: &CheckedRequest) {
        self.session.forget(request);
    }

    /// A change to the Plugin does not cut short a send that has left, since its reply may be shown only once.
    async fn prepare_send<'a>(&'a self, request: &'a CheckedRequest) -> Result<ReadySend<'a>, Unanswered> {
        let ready = self.wait_outside(self.session.prepare_send(request)).await?;
        Ok(Box::pin(self.wait_with(QUICK_REPLY, ready)))
    }

    fn elapsed(&self) -> Duration {
        self.session.elapsed()
    }
}

#[async_trait]
impl Cluster for View {
    async fn resource(&self, kind: &Kind) -> Result<Option<Arc<Resource>>, ApiError> {
        self.wait_for(self.access.resource(kind)).await
    }

    async fn status_schema(&self, resource: &Resource) -> Result<Arc<Value>, ApiError> {
        Ok(self.wait_for(self.access.discovery.definition(resource)).await?.status_schema)
    }

    async fn replicas_path(&self, resource: &Resource) -> Result<Option<String>, ApiError> {
        Ok(self.wait_for(self.access.discovery.definition(resource)).await?.replicas_path)
    }

    async fn get(&self, target: &Target) -> Result<Option<Arc<Object>>, ApiError> {
        self.read_object(target, Wakes::Always).await
    }

    async fn get_planned(&self, target: &Target) -> Result<Option<Arc<Object>>, ApiError> {
        self.read_object(target, Wakes::UnlessStatusAlone).await
    }

    async fn list(&self, resource: &Arc<Resource>, query: &Query) -> Result<Vec<Arc<Object>>, ApiError> {
        let watch = self.subscribe(
            resource,
            query.namespace.as_deref().unwrap_or_default(),
            Interest::List(query.clone().into()),
            Wakes::Always,
        );
        self.wait_for(watch.caught_up()).await?;
        Ok(watch.peek(|store| store.list(query)))
    }

    async fn with_parent(
        &self,
        resource: &Arc<Resource>,
        namespace: Option<&str>,
        parent: &str,
    ) -> Result<Vec<Arc<Object>>, ApiError> {
        let watch = self.subscribe(
            resource,
            namespace.unwrap_or_default(),
            Interest::ChildOf(ParentId::new(parent)),
            Wakes::UnlessStatusAlone,
        );
        self.wait_for(watch.caught_up()).await?;
        let mut children = watch.peek(|store| store.with_parent(parent));
        children.retain(|child| namespace.is_none_or(|namespace| *namespace == *child.namespace));
        Ok(children)
    }

    /// This is a request of the run's own. It keeps its slot, or a slow server would get ever more of them.
    async fn fetch(&self, target: &Target) -> Result<Option<Arc<Object>>, ApiError> {
        self.watch(&target.resource, &target.namespace).fetch(target).await
    }

    async fn peek(&self, target: &Target) -> Result<Option<Arc<Object>>, ApiError> {
        Ok(self.access.api.get(target).await?.map(Arc::new))
    }

    fn is_superseded(&self) -> bool {
        self.run.as_ref().is_some_and(|(assignment, _)| assignment.is_superseded())
    }

    async fn write(&self, manager: &str, write: &Write) -> Result<Option<Arc<Object>>, ApiError> {
        let writing = async {
            let after = self.access.api.write(manager, write).await?.map(Arc::new);
            if !write.dry_run {
                let deleted = if let Verb::Delete { uid, .. } = &write.verb { Some(uid.as_str()) } else { None };
                self.access.shared_watches.note_write(&write.target, deleted, after.as_ref());
            }
            Ok(after)
        };
        let writing = std::pin::pin!(writing);
        match &self.run {
            Some((_, slot)) => slot.lend_during(&write.target.resource, writing).await,
            None => writing.await,
        }
    }

    fn defers_writes_to(&self, resource: &Arc<Resource>) -> bool {
        self.run.as_ref().is_some_and(|(_, slot)| slot.defers(resource))
    }

    async fn emit(&self, about: &Target, uid: &str, event: &Event, origin: Origin) -> Result<(), ApiError> {
        self.access.events.send(about, uid, event, events::action(origin)).await
    }

    fn note_write(&self, why: Why) {
        self.metrics.iter().for_each(|metrics| metrics.count_write(why));
    }

    async fn note_finalizer(&self, parent: &Target) -> Result<(), ApiError> {
        let rules = self.run.iter().flat_map(|(assignment, _)| &assignment.spec().reconciles);
        let scope: Scope = rules.filter(|rule| rule.covers(&parent.resource)).map(Reconciles::scope).collect();
        let scope = scope.without(|namespace| namespace != parent.namespace).for_kind(&parent.resource);
        self.access.finalizers.note(&parent.resource, scope).await
    }
}
