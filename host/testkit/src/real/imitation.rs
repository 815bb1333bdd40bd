//! A cluster in memory that denies a case the liberties which a real API server would deny it.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tenon_core::k8s::write::{Verb, Write};
use tenon_core::plan::Event;
use tenon_core::{ApiError, Kind, Object, Resource, Target, json};
use tenon_engine::{Cluster, Origin, Query};

use crate::kinds::Kinds;
use crate::memory::MemoryCluster;

/// One way in which a real server differs, whatever a case says. Its clock is the machine's under every one of them.
#[derive(Clone, Copy, PartialEq)]
pub enum Limit {
    /// A whole case may pass within one second.
    StillClock,
    /// A second may pass between any two writes.
    TickingClock,
    /// An object whose owner does not exist is deleted.
    Owners,
    /// The server chooses a new object's uid, generation and timestamps. Owners must exist too.
    Metadata,
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Owners => "it has an object whose owner does not exist, which the garbage collector would delete",
            Self::Metadata => {
                "it depends on a uid, generation or timestamp that it states, and only the server sets those"
            }
            Self::StillClock | Self::TickingClock => {
                "it depends on when an object was created or deleted, and the server's clock cannot be set"
            }
        })
    }
}

pub struct Imitation {
    memory: MemoryCluster,
    kinds: Kinds,
    limit: Limit,
    now: Mutex<Timestamp>,
    /// The namespace of each object that was ever written, by uid.
    namespaces: Mutex<HashMap<Box<str>, Box<str>>>,
}

impl Imitation {
    /// Makes an empty cluster.
    pub fn new(kinds: &Kinds, limit: Limit) -> Self {
        let (memory, now) = (MemoryCluster::new(kinds.clone()), Timestamp::now().into());
        Self { memory, kinds: kinds.clone(), limit, now, namespaces: Mutex::default() }
    }

    /// The garbage collector looks for an owner in no other namespace. It cannot look for one of a kind that is not
    /// served, and so leaves its dependents.
    fn has_missing_owner(&self, object: &Object) -> bool {
        object.owners().iter().any(|owner| {
            let is_served = Kind::parse(&owner.api_version, &owner.kind).is_ok_and(|it| self.kinds.find(&it).is_some());
            let is_in_reach = |namespace: &str| ["", &*object.namespace].contains(&namespace);
            is_served && !self.namespaces.lock().get(&owner.uid).is_some_and(|namespace| is_in_reach(namespace))
        })
    }
}

#[async_trait]
impl Cluster for Imitation {
    async fn resource(&self, kind: &Kind) -> Result<Option<Arc<Resource>>, ApiError> {
        self.memory.resource(kind).await
    }

    async fn status_schema(&self, resource: &Resource) -> Result<Arc<Value>, ApiError> {
        self.memory.status_schema(resource).await
    }

    async fn replicas_path(&self, resource: &Resource) -> Result<Option<String>, ApiError> {
        self.memory.replicas_path(resource).await
    }

    async fn get(&self, target: &Target) -> Result<Option<Arc<Object>>, ApiError> {
        self.memory.get(target).await
    }

    async fn list(&self, resource: &Arc<Resource>, query: &Query) -> Result<Vec<Arc<Object>>, ApiError> {
        self.memory.list(resource, query).await
    }

    async fn with_parent(
        &self,
        resource: &Arc<Resource>,
        namespace: Option<&str>,
        mark: &str,
    ) -> Result<Vec<Arc<Object>>, ApiError> {
        self.memory.with_parent(resource, namespace, mark).await
    }

    async fn fetch(&self, target: &Target) -> Result<Option<Arc<Object>>, ApiError> {
        self.memory.fetch(target).await
    }

    async fn write(&self, manager: &str, write: &Write) -> Result<Option<Arc<Object>>, ApiError> {
        if self.limit == Limit::TickingClock {
            *self.now.lock() += SignedDuration::from_secs(1);
        }
        self.memory.set_time(*self.now.lock());
        let mut write = write.clone();
        if let (Verb::Create(body), Limit::Metadata) = (&mut write.verb, self.limit) {
            let unset = json!({"uid": null, "generation": null, "creationTimestamp": null, "deletionTimestamp": null});
            json::merge(body, &json!({"metadata": unset}));
        }
        let after = self.memory.write(manager, &write).await?;
        self.namespaces
            .lock()
            .extend(after.iter().map(|object| (object.uid.clone(), object.namespace.as_str().into())));
        let needs_owners = matches!(self.limit, Limit::Owners | Limit::Metadata);
        if needs_owners && after.as_ref().is_some_and(|object| self.has_missing_owner(object)) {
            return Err(ApiError::refusal(422, Limit::Owners.to_string()));
        }
        Ok(after)
    }

    async fn emit(&self, _: &Target, _: &str, _: &Event, _: Origin) -> Result<(), ApiError> {
        Ok(())
    }
}
