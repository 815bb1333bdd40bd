//! What the engine needs of a cluster, real or in memory.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::Value;
use tenon_core::k8s::write::Write;
use tenon_core::plan::Event;
use tenon_core::{ApiError, Kind, Object, Resource, Selector, Target};

use crate::why::Why;

/// Who an Event comes from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Origin {
    /// The host, about how a run ended.
    Verdict,
    /// The plugin, or the host about one of the plugin's entries.
    Plugin,
}

/// Which objects of one kind a list asks for.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Query {
    /// `None` is every namespace.
    pub namespace: Option<String>,
    /// The labels that they must have.
    pub selector: Selector,
}

impl Query {
    /// Whether the list would include this object.
    pub fn matches(&self, object: &Object) -> bool {
        self.namespace.as_ref().is_none_or(|namespace| *namespace == *object.namespace)
            && self.selector.matches(&object.labels)
    }
}

/// The reads and writes of a run. Reads must show earlier writes.
///
/// An implementation knows nothing of grants, since the engine has checked them before it asks. One that wakes objects
/// subscribes in `get`, `list` and `with_parent`, before it answers, so that no change falls between the two.
#[async_trait]
pub trait Cluster: Send + Sync {
    /// How the cluster serves this kind, or `None` if it does not.
    async fn resource(&self, kind: &Kind) -> Result<Option<Arc<Resource>>, ApiError>;

    /// The schema of the kind's `status`, or null if it is unknown.
    async fn status_schema(&self, resource: &Resource) -> Result<Arc<Value>, ApiError>;

    /// One object with its body, or `None` if it does not exist. It may come from a cache.
    async fn get(&self, target: &Target) -> Result<Option<Arc<Object>>, ApiError>;

    /// As [`Self::get`], for an object that a plan names. No decision about it rests on its status, so a change to that
    /// alone need not wake anyone.
    async fn get_planned(&self, target: &Target) -> Result<Option<Arc<Object>>, ApiError> {
        self.get(target).await
    }

    /// The matching objects, sorted by namespace and then by name. They may lack their bodies.
    async fn list(&self, resource: &Arc<Resource>, query: &Query) -> Result<Vec<Arc<Object>>, ApiError>;

    /// The objects whose `tenon.dev/parent-ref` annotation has this value, in one namespace or in all. They may lack
    /// their bodies. A change to a status alone need not wake anyone.
    async fn with_parent(
        &self,
        resource: &Arc<Resource>,
        namespace: Option<&str>,
        parent_ref: &str,
    ) -> Result<Vec<Arc<Object>>, ApiError>;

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

    /// Whether the run must end as stale before an entry of this kind, because the server is slow with such writes.
    fn defers_writes_to(&self, _resource: &Arc<Resource>) -> bool {
        false
    }

    /// Writes as `manager`. Gives the object as it now is, or `None` if it is gone.
    async fn write(&self, manager: &str, write: &Write) -> Result<Option<Arc<Object>>, ApiError>;

    /// Sends an Event about the object that has this uid.
    async fn emit(&self, about: &Target, uid: &str, event: &Event, origin: Origin) -> Result<(), ApiError>;

    /// Is told what the plugin printed in a run of this object, with the values of Secrets left out.
    fn note_output(&self, _about: &Target, _output: &str) {}

    /// Is told of each write that changed something, and of each send.
    fn note_write(&self, _why: Why) {}

    /// Called before a finalizer goes on this object, so that someone remembers to take it off.
    async fn note_finalizer(&self, _parent: &Target) -> Result<(), ApiError> {
        Ok(())
    }
}
