//! Answers a guest's reads under its grants, and remembers what it was told.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use tenon_core::api::ApiError;
use tenon_core::grants::{Rights, token_refusal};
use tenon_core::intent::not_served;
use tenon_core::plan::ObjectRef;
use tenon_core::plugin::Access;
use tenon_core::{Fault, Kind, Object, Reason, Resource, Target};
use tenon_sandbox::Reader;
use tenon_sandbox::limits::READ_BYTES;

use crate::{Cluster, Query, Run};

/// One question that a guest asked, with the answer.
#[derive(Clone, Debug)]
pub enum Read {
    Get { target: Target, found: Option<Arc<Object>> },
    List { resource: Arc<Resource>, query: Query, selector: String, found: Vec<Arc<Object>> },
    Serves { kind: Kind, served: bool },
}

#[derive(Default)]
pub struct Reads {
    pub asked: Vec<Read>,
    /// The first answer about each object, whichever read gave it.
    pub seen: BTreeMap<Target, Option<Arc<Object>>>,
}

impl Reads {
    /// The object as the guest knows it, if it does. One that a list left out, it takes to be absent.
    pub fn view_of(&self, target: &Target, live: Option<&Arc<Object>>) -> Option<Option<Arc<Object>>> {
        match (self.seen.get(target), live) {
            (Some(Some(seen)), Some(live)) if seen.version == live.version => Some(Some(live.clone())),
            (Some(seen), _) => Some(seen.clone()),
            (None, Some(live)) if !live.is_token && self.lists_of(target).any(|query| query.matches(live)) => {
                Some(None)
            }
            (None, _) => None,
        }
    }

    /// Whether a write to `target` could change one of the answers.
    pub fn depend_on(&self, target: &Target) -> bool {
        self.seen.contains_key(target) || self.lists_of(target).next().is_some()
    }

    /// Whether these rights would have given the same answers.
    pub fn are_within(&self, rights: &Rights) -> bool {
        let may_list = |read: &Read| match read {
            Read::List { resource, query, .. } => {
                rights.list_scope(resource, Some(query.namespace.as_deref().unwrap_or("*"))).is_ok()
            }
            Read::Get { .. } | Read::Serves { .. } => true,
        };
        self.seen.keys().all(|target| rights.require(Access::Read, target).is_ok()) && self.asked.iter().all(may_list)
    }

    fn lists_of(&self, target: &Target) -> impl Iterator<Item = &Query> {
        self.asked.iter().filter_map(|read| match read {
            Read::List { resource, query, .. } if resource.is(target.resource.group(), &target.resource.kind) => {
                Some(query)
            }
            _ => None,
        })
    }
}

pub fn read_failed(subject: impl std::fmt::Display, error: ApiError) -> Fault {
    Reason::ReadFailed.because(format!("cannot read {subject}: {error}. It is tried again"))
}

pub async fn get(cluster: &dyn Cluster, target: &Target) -> Result<Option<Arc<Object>>, Fault> {
    cluster.get(target).await.map_err(|error| read_failed(target, error))
}

pub async fn resource(cluster: &dyn Cluster, kind: &Kind) -> Result<Option<Arc<Resource>>, Fault> {
    cluster.resource(kind).await.map_err(|error| read_failed(format_args!("whether {kind} is served"), error))
}

pub struct Recorder {
    run: Run,
    reads: Mutex<Reads>,
}

impl Recorder {
    pub fn new(run: &Run) -> Self {
        let seen = BTreeMap::from([(run.target.clone(), Some(run.parent.clone()))]);
        Self { run: run.clone(), reads: Mutex::new(Reads { asked: Vec::new(), seen }) }
    }

    pub fn take(&self) -> Reads {
        std::mem::take(&mut self.reads.lock())
    }

    async fn granted_resource(&self, api_version: &str, kind: &str) -> Result<Arc<Resource>, Fault> {
        let kind = parse_kind(api_version, kind)?;
        self.run.rights().require_kind(Access::Read, &kind)?;
        resource(&*self.run.cluster, &kind).await?.ok_or_else(|| not_served(&kind))
    }

    /// A guest that asks twice is told the same, so its plan rests on one version of each object.
    async fn first_answer(&self, target: &Target, listed: Option<Arc<Object>>) -> Result<Option<Arc<Object>>, Fault> {
        let is_same_version = |known: &Target| known.resource.api_version == target.resource.api_version;
        if let Some((_, known)) =
            self.reads.lock().seen.get_key_value(target).filter(|(known, _)| is_same_version(known))
        {
            return Ok(known.clone());
        }
        let found = match listed.filter(|listed| listed.has_body() && !target.resource.is_bulky()) {
            Some(listed) => Some(listed),
            None => get(&*self.run.cluster, target).await?,
        };
        if found.as_ref().is_none_or(|found| !found.is_token) {
            self.reads.lock().seen.entry(target.clone()).or_insert_with(|| found.clone());
        }
        Ok(found)
    }
}

fn parse_kind(api_version: &str, kind: &str) -> Result<Kind, Fault> {
    Kind::parse(api_version, kind).map_err(|cause| Reason::InvalidPlan.because(cause))
}

#[async_trait]
impl Reader for Recorder {
    async fn get(&self, reference: ObjectRef) -> Result<Option<Arc<Object>>, Fault> {
        let resource = self.granted_resource(&reference.api_version, &reference.kind).await?;
        let target = self.run.rights().locate(&resource, reference.namespace.as_deref(), &reference.name)?;
        self.run.rights().require(Access::Read, &target)?;
        let found = self.first_answer(&target, None).await?;
        if found.as_ref().is_some_and(|found| found.is_token) {
            return Err(token_refusal(&target));
        }
        self.reads.lock().asked.push(Read::Get { target, found: found.clone() });
        Ok(found)
    }

    async fn list(
        &self,
        api_version: &str,
        kind: &str,
        namespace: Option<&str>,
        selector: &str,
    ) -> Result<Vec<Arc<Object>>, Fault> {
        let resource = self.granted_resource(api_version, kind).await?;
        let rights = self.run.rights();
        let query = Query {
            namespace: rights.list_scope(&resource, namespace)?,
            selector: selector.parse().map_err(|cause: String| Reason::InvalidPlan.because(cause))?,
        };
        let listed =
            self.run.cluster.list(&resource, &query).await.map_err(|error| read_failed(&resource.plural, error))?;

        let (mut found, mut bytes) = (Vec::new(), 0);
        for object in listed {
            let target = resource.target(&object.namespace, &object.name);
            // Past the limit the sandbox ends the call, so loading more would be waste.
            if bytes <= READ_BYTES && rights.allows(Access::Read, &target) {
                let object = self
                    .first_answer(&target, Some(object))
                    .await?
                    .filter(|object| !object.is_token && query.matches(object));
                bytes += object.as_ref().map_or(0, |object| object.json().len());
                found.extend(object);
            }
        }
        self.reads.lock().asked.push(Read::List { resource, query, selector: selector.into(), found: found.clone() });
        Ok(found)
    }

    async fn serves(&self, api_version: &str, kind: &str) -> Result<bool, Fault> {
        let kind = parse_kind(api_version, kind)?;
        let served = resource(&*self.run.cluster, &kind).await?.is_some();
        self.reads.lock().asked.push(Read::Serves { kind, served });
        Ok(served)
    }
}
