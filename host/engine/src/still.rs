//! A cluster that stands still: each question keeps its first answer, and nothing but a dry run is let through.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use serde_json::Value;
use tenon_core::api::{ApiError, Write};
use tenon_core::plan::Event;
use tenon_core::{Kind, Object, Resource, Target};

use crate::{Cluster, Origin, Query};

type Answers<K, V> = Mutex<HashMap<(Arc<Resource>, K), V>>;

pub struct Still {
    inner: Arc<dyn Cluster>,
    objects: Answers<Target, Option<Arc<Object>>>,
    lists: Answers<Query, Vec<Arc<Object>>>,
    marked: Answers<String, Vec<Arc<Object>>>,
}

impl Still {
    pub fn new(inner: Arc<dyn Cluster>) -> Self {
        Self { inner, objects: Mutex::default(), lists: Mutex::default(), marked: Mutex::default() }
    }
}

async fn first<K: Hash + Eq, V: Clone>(
    answers: &Answers<K, V>,
    key: (Arc<Resource>, K),
    ask: impl Future<Output = Result<V, ApiError>>,
) -> Result<V, ApiError> {
    if let Some(answer) = answers.lock().get(&key) {
        return Ok(answer.clone());
    }
    let answer = ask.await?;
    Ok(answers.lock().entry(key).or_insert(answer).clone())
}

fn refusal() -> ApiError {
    ApiError::new(405, "a trial writes nothing")
}

#[async_trait]
impl Cluster for Still {
    async fn resource(&self, kind: &Kind) -> Result<Option<Arc<Resource>>, ApiError> {
        self.inner.resource(kind).await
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

    async fn marked(&self, resource: &Arc<Resource>, mark: &str) -> Result<Vec<Arc<Object>>, ApiError> {
        first(&self.marked, (resource.clone(), mark.into()), self.inner.marked(resource, mark)).await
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

    async fn write(&self, manager: &str, write: Write) -> Result<Option<Arc<Object>>, ApiError> {
        if write.dry_run { self.inner.write(manager, write).await } else { Err(refusal()) }
    }

    async fn emit(&self, _: &Target, _: &str, _: &Event, _: Origin) -> Result<(), ApiError> {
        Err(refusal())
    }
}
