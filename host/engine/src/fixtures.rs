//! A parent, a program and a cluster for this crate's tests.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use async_trait::async_trait;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tenon_core::decide::child::PARENT_ANNOTATION;
use tenon_core::http::Request;
use tenon_core::k8s::write::Write;
use tenon_core::plan::{Entry, Event, ObjectRef, Outcome, Plan};
use tenon_core::{ApiError, Kind, Object, Plugin, Resource, Target, json};

use crate::cluster::{Cluster, Origin, Query};
use crate::context::Context;
use crate::environment::Environment;
use crate::program::Program;
use crate::propose::decide;
use crate::propose::proposal::Checked;
use crate::record::Record;

fn resource(api_version: &str, kind: &str) -> Arc<Resource> {
    let plural = format!("{}s", kind.to_lowercase());
    Arc::new(Resource {
        api_version: api_version.into(),
        kind: kind.into(),
        plural,
        namespaced: true,
        has_status: false,
    })
}

/// A Secret in the parent's namespace.
pub fn secret(name: &str) -> Target {
    resource("v1", "Secret").target("shop", name)
}

/// The same Secret as a guest names it.
pub fn reference(name: &str) -> ObjectRef {
    ObjectRef { api_version: "v1".into(), kind: "Secret".into(), namespace: None, name: name.into() }
}

fn manifest(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"namespace": "shop", "name": name}})
}

/// The plan entry that applies an empty Secret.
pub fn apply(name: &str) -> Entry {
    Entry::Apply { object: manifest(name).to_string(), options: None }
}

/// The plan entry that sends a request with no receipt.
pub fn send() -> Entry {
    let request = Request { endpoint: "api".into(), method: "POST".into(), ..Request::default() };
    Entry::Send { request, options: None }
}

/// Serves Secrets. It logs writes, and does not carry them out.
#[derive(Default)]
pub struct FakeCluster {
    objects: Mutex<BTreeMap<Target, Arc<Object>>>,
    pub writes: Mutex<Vec<Write>>,
}

#[async_trait]
impl Cluster for FakeCluster {
    async fn resource(&self, kind: &Kind) -> Result<Option<Arc<Resource>>, ApiError> {
        Ok((kind.kind == "Secret").then(|| resource("v1", "Secret")))
    }

    async fn status_schema(&self, _: &Resource) -> Result<Arc<Value>, ApiError> {
        Ok(Arc::default())
    }

    async fn get(&self, target: &Target) -> Result<Option<Arc<Object>>, ApiError> {
        Ok(self.objects.lock().get(target).cloned())
    }

    async fn list(&self, _: &Arc<Resource>, query: &Query) -> Result<Vec<Arc<Object>>, ApiError> {
        Ok(self.objects.lock().values().filter(|object| query.matches(object)).cloned().collect())
    }

    async fn with_parent(
        &self,
        _: &Arc<Resource>,
        _: Option<&str>,
        parent_ref: &str,
    ) -> Result<Vec<Arc<Object>>, ApiError> {
        let is_child = |object: &&Arc<Object>| object.annotations.get(PARENT_ANNOTATION) == Some(parent_ref);
        Ok(self.objects.lock().values().filter(is_child).cloned().collect())
    }

    async fn fetch(&self, target: &Target) -> Result<Option<Arc<Object>>, ApiError> {
        self.get(target).await
    }

    async fn write(&self, _: &str, write: &Write) -> Result<Option<Arc<Object>>, ApiError> {
        self.writes.lock().push(write.clone());
        Ok(None)
    }

    async fn emit(&self, _: &Target, _: &str, _: &Event, _: Origin) -> Result<(), ApiError> {
        Ok(())
    }
}

/// The plugin `p`, which reconciles the Widget `shop/web` and may write Secrets and Widgets in that namespace.
pub struct Scene {
    pub cluster: Arc<FakeCluster>,
    pub environment: Environment,
    pub target: Target,
    pub parent: Arc<Object>,
    program: Arc<Program>,
    versions: AtomicUsize,
}

impl Scene {
    pub fn new() -> Self {
        let grants =
            json!([{"kind": "Secret", "access": "write"}, {"apiGroup": "a.io", "kind": "Widget", "access": "write"}]);
        let endpoints = json!([{"name": "api", "url": "https://api.test", "send": ["POST /"]}]);
        let spec = json!({"reconciles": [{"apiVersion": "a.io/v1", "kind": "Widget"}], "grants": grants, "endpoints": endpoints});
        let plugin = Plugin { name: "p".into(), spec: serde_json::from_value(spec).unwrap() };
        let (cluster, target) = (Arc::new(FakeCluster::default()), resource("a.io/v1", "Widget").target("shop", "web"));
        Self {
            environment: Environment::new(cluster.clone()),
            cluster,
            parent: object(&target, 1, json!({})),
            target,
            program: Program::new(plugin, None, "tenon-system").unwrap().into(),
            versions: AtomicUsize::new(2),
        }
    }

    pub fn context(&self) -> Context<'_> {
        Context { program: &self.program, environment: &self.environment, target: &self.target, parent: &self.parent }
    }

    /// Stores a new version of an object.
    pub fn put(&self, target: &Target, fields: Value) -> Arc<Object> {
        let object = object(target, self.versions.fetch_add(1, Ordering::Relaxed), fields);
        self.cluster.objects.lock().insert(target.clone(), object.clone());
        object
    }

    /// Stores a Secret as an earlier run would have applied it.
    pub fn put_child(&self, name: &str) {
        self.put(&secret(name), self.context().family().stamp(&secret(name), &manifest(name), false));
    }

    /// Checks a plan of a plugin that has read nothing.
    pub async fn check(&self, entries: Vec<Entry>, outcome: Outcome) -> Checked {
        let (plan, record) = (Plan { entries, ..Plan::default() }, Record::new(&self.target, &self.parent));
        decide::check(&self.context(), plan, outcome, &record, &[]).await.unwrap()
    }
}

fn object(Target { resource, namespace, name }: &Target, version: usize, fields: Value) -> Arc<Object> {
    let metadata = json!({"namespace": namespace, "name": name, "uid": name, "resourceVersion": version.to_string()});
    Object::parse(resource, &json::merged(&fields, &json!({"metadata": metadata})).to_string()).unwrap().into()
}
