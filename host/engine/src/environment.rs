//! All that a run can learn from outside: the cluster, outside services, the clock and the random seed.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;
use serde_json::Value;
use tenon_core::k8s::write::Write;
use tenon_core::plan::Event;
use tenon_core::plan::request::{CheckedRequest, RequestKey};
use tenon_core::{ApiError, ErrorKind, Kind, Object, Resource, Target};
use tenon_sandbox::Moment;

use crate::cluster::{Cluster, Origin, Query};
use crate::services::{Offline, ReadySend, Reply, Services, Unanswered};

/// The world of one run. A plugin that is given the same object in the same environment makes the same plan.
#[derive(Clone)]
pub struct Environment {
    /// Where the run reads and writes.
    pub cluster: Arc<dyn Cluster>,
    /// Where its HTTP requests go.
    pub services: Arc<dyn Services>,
    /// The run's clock, which does not move, and its random seed.
    pub moment: Moment,
}

impl Environment {
    /// This cluster and no outside services, with the real time and a fresh seed.
    pub fn new(cluster: Arc<dyn Cluster>) -> Self {
        Self { cluster, services: Arc::new(Offline), moment: Moment::now() }
    }

    /// The same with these outside services.
    pub fn with_services(self, services: Arc<dyn Services>) -> Self {
        Self { services, ..self }
    }

    /// Stops the world, so that several runs can see the same one. Nothing is copied until a run asks for it.
    pub fn freeze(self) -> FrozenEnvironment {
        let services = Arc::new(FrozenReplies { inner: self.services, replies: Mutex::default() });
        FrozenEnvironment { cluster: Arc::new(Snapshot::new(self.cluster)), services, moment: self.moment }
    }
}

/// An environment in which each read keeps its first answer, nothing is sent, and no write but a dry run is let through.
pub struct FrozenEnvironment {
    cluster: Arc<Snapshot>,
    services: Arc<FrozenReplies>,
    moment: Moment,
}

impl FrozenEnvironment {
    /// An environment for one run. All forks share the clock, the seed, and the answers that any of them has had.
    pub fn fork(&self) -> Environment {
        Environment { cluster: self.cluster.clone(), services: self.services.clone(), moment: self.moment }
    }
}

/// The services of a [`FrozenEnvironment`]. A read that failed goes on failing.
struct FrozenReplies {
    inner: Arc<dyn Services>,
    replies: Mutex<HashMap<RequestKey, Result<Reply, Unanswered>>>,
}

#[async_trait]
impl Services for FrozenReplies {
    async fn read(
        &self,
        request: &CheckedRequest,
        max_age: Duration,
        must_be_fresh: bool,
    ) -> Result<Reply, Unanswered> {
        let key = request.key();
        if let Some(answer) = self.replies.lock().get(&key) {
            return answer.clone();
        }
        let answer = self.inner.read(request, max_age, must_be_fresh).await;
        self.replies.lock().entry(key).or_insert(answer).clone()
    }

    fn forget(&self, request: &CheckedRequest) {
        self.inner.forget(request);
    }

    async fn prepare_send<'a>(&'a self, _: &'a CheckedRequest) -> Result<ReadySend<'a>, Unanswered> {
        Err(Unanswered::not_sent("a trial sends nothing"))
    }
}

type Answers<K, V> = Mutex<HashMap<(Arc<Resource>, K), V>>;

/// The cluster of a [`FrozenEnvironment`]. `fetch` and `peek` still reach the real one, as their callers need.
struct Snapshot {
    inner: Arc<dyn Cluster>,
    kinds: Mutex<HashMap<Kind, Option<Arc<Resource>>>>,
    objects: Answers<Target, Option<Arc<Object>>>,
    lists: Answers<Query, Vec<Arc<Object>>>,
    children: Answers<(Option<String>, String), Vec<Arc<Object>>>,
}

impl Snapshot {
    fn new(inner: Arc<dyn Cluster>) -> Self {
        Self {
            inner,
            kinds: Mutex::default(),
            objects: Mutex::default(),
            lists: Mutex::default(),
            children: Mutex::default(),
        }
    }
}

async fn first<K: Hash + Eq, V: Clone>(
    answers: &Mutex<HashMap<K, V>>,
    key: K,
    ask: impl Future<Output = Result<V, ApiError>>,
) -> Result<V, ApiError> {
    if let Some(answer) = answers.lock().get(&key) {
        return Ok(answer.clone());
    }
    let answer = ask.await?;
    Ok(answers.lock().entry(key).or_insert(answer).clone())
}

fn refusal() -> ApiError {
    ApiError::new(ErrorKind::BadRequest, "a trial writes nothing")
}

#[async_trait]
impl Cluster for Snapshot {
    async fn resource(&self, kind: &Kind) -> Result<Option<Arc<Resource>>, ApiError> {
        first(&self.kinds, kind.clone(), self.inner.resource(kind)).await
    }

    async fn status_schema(&self, resource: &Resource) -> Result<Arc<Value>, ApiError> {
        self.inner.status_schema(resource).await
    }

    async fn get(&self, target: &Target) -> Result<Option<Arc<Object>>, ApiError> {
        first(&self.objects, (target.resource.clone(), target.clone()), self.inner.get(target)).await
    }

    async fn list(&self, resource: &Arc<Resource>, query: &Query) -> Result<Vec<Arc<Object>>, ApiError> {
        first(&self.lists, (resource.clone(), query.clone()), self.inner.list(resource, query)).await
    }

    async fn with_parent(
        &self,
        resource: &Arc<Resource>,
        namespace: Option<&str>,
        parent_ref: &str,
    ) -> Result<Vec<Arc<Object>>, ApiError> {
        let key = (resource.clone(), (namespace.map(Into::into), parent_ref.into()));
        first(&self.children, key, self.inner.with_parent(resource, namespace, parent_ref)).await
    }

    async fn fetch(&self, target: &Target) -> Result<Option<Arc<Object>>, ApiError> {
        self.inner.fetch(target).await
    }

    async fn peek(&self, target: &Target) -> Result<Option<Arc<Object>>, ApiError> {
        self.inner.peek(target).await
    }

    async fn replicas_path(&self, resource: &Resource) -> Result<Option<String>, ApiError> {
        self.inner.replicas_path(resource).await
    }

    async fn write(&self, manager: &str, write: &Write) -> Result<Option<Arc<Object>>, ApiError> {
        if write.dry_run { self.inner.write(manager, write).await } else { Err(refusal()) }
    }

    async fn emit(&self, _: &Target, _: &str, _: &Event, _: Origin) -> Result<(), ApiError> {
        Err(refusal())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use tenon_core::k8s::write::Verb;

    use super::*;
    use crate::fixtures::{Scene, secret};

    async fn names(environment: &Environment) -> Vec<String> {
        let listed = environment.cluster.list(&secret("any").resource, &Query::default()).await.unwrap();
        listed.iter().map(|object| object.name.to_string()).collect()
    }

    #[tokio::test]
    async fn every_fork_gets_the_first_answer_to_a_read_and_the_same_clock_and_seed() {
        let scene = Scene::new();
        let before = scene.put(&secret("a"), json!({}));
        let frozen = scene.environment.clone().freeze();
        let first = frozen.fork();
        first.cluster.get(&secret("a")).await.unwrap();
        assert!(first.cluster.get(&secret("b")).await.unwrap().is_none());
        assert_eq!(names(&first).await, ["a"]);

        scene.put(&secret("a"), json!({"type": "changed"}));
        scene.put(&secret("b"), json!({}));
        let second = frozen.fork();
        assert_eq!(second.cluster.get(&secret("a")).await.unwrap().unwrap().version, before.version);
        assert!(second.cluster.get(&secret("b")).await.unwrap().is_none());
        assert_eq!(names(&second).await, ["a"]);
        assert_eq!((second.moment.since_epoch, second.moment.seed), (first.moment.since_epoch, first.moment.seed));
        assert_eq!(names(&scene.environment.clone().freeze().fork()).await, ["a", "b"], "a new freeze starts afresh");
    }

    #[tokio::test]
    async fn a_fork_lets_only_dry_runs_through() {
        let scene = Scene::new();
        let fork = scene.environment.clone().freeze().fork();
        let write = |dry_run| Write { target: secret("a"), verb: Verb::delete("1"), dry_run };
        assert!(fork.cluster.write("tenon", &write(false)).await.is_err());
        assert!(fork.cluster.write("tenon", &write(true)).await.is_ok());
        assert_eq!(*scene.cluster.writes.lock(), [write(true)]);
    }
}
