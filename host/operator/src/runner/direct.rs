//! The cluster with no watches, for commands that run the engine with the caller's own credentials.

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use serde_json::Value;
use tenon_core::decide::child::PARENT_ANNOTATION;
use tenon_core::k8s::write::Write;
use tenon_core::names::PLUGIN_LABEL;
use tenon_core::plan::Event;
use tenon_core::spec::Spec;
use tenon_core::{ApiError, Kind, Object, Resource, Target};
use tenon_engine::{Cluster, Origin, Query};
use tokio::sync::Mutex;

use super::coverage::Coverage;
use crate::kube::discovery::Discovery;
use crate::kube::{Api, Collection};

/// A [`Cluster`] that asks the API server itself. Each list is made once, and again only after a write that may
/// have changed it.
pub struct Direct {
    api: Api,
    /// What it knows of the kinds that are served.
    pub discovery: Discovery,
    lists: Mutex<HashMap<Collection, Arc<[Arc<Object>]>>>,
    has_fixed_lists: bool,
    coverage: Option<Coverage>,
}

impl Direct {
    /// It has asked nothing yet.
    pub fn new(api: Api) -> Self {
        Self {
            discovery: Discovery::new(api.clone()),
            api,
            lists: Mutex::default(),
            has_fixed_lists: false,
            coverage: None,
        }
    }

    /// For work that only deletes, and reads each listed object again before it does.
    pub(crate) fn with_fixed_lists(self) -> Self {
        Self { has_fixed_lists: true, ..self }
    }

    /// For runs of many objects. Children are then listed as the host watches them, and not once for each namespace.
    pub fn for_all_objects_of(self, spec: &Spec) -> Self {
        Self { coverage: Some(Coverage::of(spec)), ..self }
    }

    async fn select(
        &self,
        collection: Collection,
        is_wanted: impl Fn(&Object) -> bool,
    ) -> Result<Vec<Arc<Object>>, ApiError> {
        let mut lists = self.lists.lock().await;
        if !lists.contains_key(&collection) {
            let mut objects = self.api.list_all(&collection).await?;
            objects.sort_by(|one, other| (&one.namespace, &one.name).cmp(&(&other.namespace, &other.name)));
            lists.insert(collection.clone(), objects.into_iter().map(Arc::new).collect());
        }
        Ok(lists[&collection].iter().filter(|object| is_wanted(object)).cloned().collect())
    }
}

#[async_trait]
impl Cluster for Direct {
    async fn resource(&self, kind: &Kind) -> Result<Option<Arc<Resource>>, ApiError> {
        self.discovery.resource(kind).await
    }

    async fn status_schema(&self, resource: &Resource) -> Result<Arc<Value>, ApiError> {
        Ok(self.discovery.definition(resource).await?.status_schema)
    }

    async fn replicas_path(&self, resource: &Resource) -> Result<Option<String>, ApiError> {
        Ok(self.discovery.definition(resource).await?.replicas_path)
    }

    async fn get(&self, target: &Target) -> Result<Option<Arc<Object>>, ApiError> {
        Ok(self.api.get(target).await?.map(Arc::new))
    }

    async fn list(&self, resource: &Arc<Resource>, query: &Query) -> Result<Vec<Arc<Object>>, ApiError> {
        let namespace = query.namespace.clone().unwrap_or_default();
        let collection =
            Collection { namespace, metadata_only: resource.is_bulky(), ..Collection::of(resource.clone()) };
        self.select(collection, |object| query.matches(object)).await
    }

    async fn with_parent(
        &self,
        resource: &Arc<Resource>,
        namespace: Option<&str>,
        parent: &str,
    ) -> Result<Vec<Arc<Object>>, ApiError> {
        let is_wanted = |object: &Object| {
            object.annotations.get(PARENT_ANNOTATION) == Some(parent)
                && namespace.is_none_or(|it| *it == *object.namespace)
        };
        let namespace = namespace.unwrap_or_default();
        let namespace = self.coverage.as_ref().map_or(namespace, |it| it.watched_in(resource, namespace)).into();
        let collection = Collection {
            namespace,
            label_selector: PLUGIN_LABEL.into(),
            metadata_only: true,
            ..Collection::of(resource.clone())
        };
        self.select(collection, is_wanted).await
    }

    async fn fetch(&self, target: &Target) -> Result<Option<Arc<Object>>, ApiError> {
        self.get(target).await
    }

    async fn write(&self, manager: &str, write: &Write) -> Result<Option<Arc<Object>>, ApiError> {
        let written = self.api.write(manager, write).await;
        if !write.dry_run && !self.has_fixed_lists {
            // Lists of other kinds stay valid only if the object still exists: a deletion can take objects of any
            // kind with it, and after a failure nobody knows what happened.
            let still_exists = matches!(&written, Ok(Some(object)) if !object.deleting);
            let resource = &write.target.resource;
            let is_other_kind = |listed: &Collection| !listed.resource.is(resource.group(), &resource.kind);
            self.lists.lock().await.retain(|listed, _| still_exists && is_other_kind(listed));
        }
        Ok(written?.map(Arc::new))
    }

    /// Events are the host's to send.
    async fn emit(&self, _: &Target, _: &str, _: &Event, _: Origin) -> Result<(), ApiError> {
        Ok(())
    }
}
