//! What the engine needs of a cluster, real or in memory.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::Value;
use tenon_core::api::{ApiError, Write};
use tenon_core::plan::Event;
use tenon_core::{Kind, Object, Resource, Selector, Target};

use crate::Origin;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Query {
    /// `None` is every namespace.
    pub namespace: Option<String>,
    pub selector: Selector,
}

impl Query {
    pub fn matches(&self, object: &Object) -> bool {
        self.namespace.as_ref().is_none_or(|namespace| *namespace == *object.namespace)
            && self.selector.matches(&object.labels)
    }
}

/// Knows nothing of grants: the engine has checked them before it asks. Reads must show earlier writes.
#[async_trait]
pub trait Cluster: Send + Sync {
    async fn resource(&self, kind: &Kind) -> Result<Option<Arc<Resource>>, ApiError>;

    /// The schema of the kind's `status`, or null if it is unknown.
    async fn status_schema(&self, resource: &Resource) -> Result<Arc<Value>, ApiError>;

    async fn get(&self, target: &Target) -> Result<Option<Arc<Object>>, ApiError>;

    /// Sorted by namespace, then name. The objects may lack their bodies.
    async fn list(&self, resource: &Arc<Resource>, query: &Query) -> Result<Vec<Arc<Object>>, ApiError>;

    /// The objects that carry this parent mark. They may lack their bodies.
    async fn marked(&self, resource: &Arc<Resource>, mark: &str) -> Result<Vec<Arc<Object>>, ApiError>;

    /// Reads past any cache, with all of `managedFields`, and brings the cache up to date.
    async fn fetch(&self, target: &Target) -> Result<Option<Arc<Object>>, ApiError>;

    /// As [`Self::fetch`], for a kind that the host may have no right to watch. It opens no watch, and wakes nobody.
    async fn peek(&self, target: &Target) -> Result<Option<Arc<Object>>, ApiError> {
        self.fetch(target).await
    }

    /// The path of the count that a custom kind's `scale` subresource sets, if it has one.
    async fn replicas_path(&self, _resource: &Resource) -> Result<Option<String>, ApiError> {
        Ok(None)
    }

    /// Whether the Plugin has been changed, suspended or deleted since this run began.
    fn is_superseded(&self) -> bool {
        false
    }

    /// Writes as `manager`. Gives the object as it now is, or `None` if it is gone.
    async fn write(&self, manager: &str, write: Write) -> Result<Option<Arc<Object>>, ApiError>;

    async fn emit(&self, about: &Target, uid: &str, event: &Event, origin: Origin) -> Result<(), ApiError>;

    /// Called before a finalizer goes on an object of this kind, so that someone remembers to take it off.
    async fn will_hold(&self, _resource: &Resource) -> Result<(), ApiError> {
        Ok(())
    }
}
