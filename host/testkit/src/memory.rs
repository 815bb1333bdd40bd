//! An API server in memory: the part of its behaviour that a plugin can notice. The manual lists what it leaves out.

mod admission;
mod ownership;

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use jiff::Timestamp;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tenon_core::api::{ApiError, Cascade, Verb, Write};
use tenon_core::child::PARENT_MARK;
use tenon_core::json::{self, text};
use tenon_core::plan::Event;
use tenon_core::{Kind, Object, Resource, Target, hash, schema};
use tenon_engine::{Cluster, Origin, Query};

use crate::kinds::Kinds;

#[derive(Clone, Default)]
pub struct State {
    objects: BTreeMap<Target, Value>,
    /// Counted for each name, so that uids and versions do not depend on the order in which objects are written.
    writes: BTreeMap<Target, u64>,
    lives: BTreeMap<Target, u64>,
    now: Timestamp,
}

pub struct MemoryCluster {
    kinds: Kinds,
    state: Mutex<State>,
}

fn conflict(target: &Target) -> ApiError {
    ApiError::new(409, format!("{target} is not the object or version that the write is for"))
}

fn missing(target: &Target) -> ApiError {
    ApiError::new(404, format!("{target} does not exist"))
}

fn parse(target: &Target, object: &Value) -> Result<Arc<Object>, ApiError> {
    let parsed = Object::parse_with_managers(&target.resource, &object.to_string());
    parsed.map(Arc::new).map_err(|error| ApiError::new(400, format!("the metadata of {target} is malformed: {error}")))
}

impl MemoryCluster {
    pub fn new(kinds: Kinds) -> Self {
        Self { kinds, state: Mutex::default() }
    }

    pub fn set_time(&self, now: Timestamp) {
        self.state.lock().now = now;
    }

    /// An independent copy.
    pub fn fork(&self) -> Self {
        Self { kinds: self.kinds.clone(), state: Mutex::new(self.state.lock().clone()) }
    }

    fn select(
        &self,
        resource: &Arc<Resource>,
        is_wanted: impl Fn(&Object) -> bool,
    ) -> Result<Vec<Arc<Object>>, ApiError> {
        let state = self.state.lock();
        let of_kind = state.objects.iter().filter(|(target, _)| target.resource.is(resource.group(), &resource.kind));
        let all = of_kind.map(|(target, object)| parse(&resource.target(&target.namespace, &target.name), object));
        all.filter(|object| object.as_ref().map_or(true, |object| is_wanted(object))).collect()
    }

    fn serve(&self, state: &mut State, manager: &str, target: &Target, verb: &Verb) -> Result<Option<Value>, ApiError> {
        let live = state.objects.get(target).cloned();
        let crd = self.kinds.crd_of(&target.resource);
        let (mut next, is_status) = match (verb, &live) {
            (Verb::Delete { uid, version, cascade }, Some(live)) => {
                check_preconditions(target, &json!({"metadata": {"uid": uid, "resourceVersion": version}}), live)?;
                if *cascade == Cascade::Orphan {
                    state.orphan(uid);
                }
                return Ok(state.delete(target));
            }
            (Verb::Create(body), Some(_)) => {
                state.check_namespace(target)?;
                return Err(admission::admit(target, &mut body.clone(), None, crd)
                    .err()
                    .unwrap_or_else(|| conflict(target)));
            }
            (Verb::Apply(body), None) if !body["metadata"]["uid"].is_null() => return Err(conflict(target)),
            (Verb::Create(body) | Verb::Apply(body), None) => {
                state.check_namespace(target)?;
                let applied = matches!(verb, Verb::Apply(_));
                let created = if applied {
                    ownership::apply(&json!({}), body, manager)
                } else {
                    ownership::update(&json!({}), body.clone(), manager, "")
                };
                (state.newborn(target, created, body), false)
            }
            (_, None) => return Err(missing(target)),
            (Verb::Apply(body), Some(live)) => {
                (check_preconditions(target, body, live).map(|()| ownership::apply(live, body, manager))?, false)
            }
            (Verb::Merge(body) | Verb::MergeStatus(body), Some(live)) => {
                check_preconditions(target, body, live)?;
                let is_status = matches!(verb, Verb::MergeStatus(_));
                let patch = if is_status { json!({"status": body["status"]}) } else { body.clone() };
                (
                    ownership::update(live, json::merged(live, &patch), manager, if is_status { "status" } else { "" }),
                    is_status,
                )
            }
        };
        if target.resource.has_status && !is_status {
            json::merge(&mut next, &json!({"status": null}));
            json::merge(&mut next, &json!({"status": live.as_ref().map(|live| &live["status"])}));
        }
        admission::admit(target, &mut next, live.as_ref(), crd)?;
        Ok(state.store(target, next, live.as_ref()))
    }
}

fn check_preconditions(target: &Target, body: &Value, live: &Value) -> Result<(), ApiError> {
    let holds = |field: &str| body["metadata"][field].is_null() || body["metadata"][field] == live["metadata"][field];
    if holds("uid") && holds("resourceVersion") { Ok(()) } else { Err(conflict(target)) }
}

impl State {
    fn check_namespace(&self, target: &Target) -> Result<(), ApiError> {
        let is_home =
            |(other, _): &(&Target, &Value)| other.resource.is("", "Namespace") && other.name == target.namespace;
        match self.objects.iter().find(is_home) {
            None if target.resource.namespaced => Err(ApiError::missing_namespace(&target.namespace)),
            Some((_, home)) if !home["metadata"]["deletionTimestamp"].is_null() => {
                Err(ApiError::terminating_namespace(&target.namespace))
            }
            _ => Ok(()),
        }
    }

    /// An object that was saved from a cluster keeps its uid and age, since others may refer to them.
    fn newborn(&mut self, target: &Target, mut object: Value, body: &Value) -> Value {
        let life = self.lives.entry(target.clone()).and_modify(|life| *life += 1).or_default().to_string();
        let digits = hash::fingerprint(&[&target.to_string(), target.resource.group(), &life]);
        let uid = format!("{}-0000-4000-8000-0000{}", &digits[..8], &digits[8..]);
        let generation = (!object["spec"].is_null() && target.resource.api_version != "v1"
            || !target.resource.is_built_in())
        .then_some(1);
        let mut metadata =
            json!({"uid": uid, "creationTimestamp": format!("{:.0}", self.now), "generation": generation});
        for field in ["uid", "creationTimestamp", "generation", "deletionTimestamp"]
            .into_iter()
            .filter(|field| !body["metadata"][field].is_null())
        {
            metadata[field] = body["metadata"][field].clone();
        }
        json::merge(
            &mut object,
            &json!({"apiVersion": body["apiVersion"], "kind": body["kind"], "metadata": metadata}),
        );
        json::merge(
            &mut object,
            &json!({"metadata": {"name": target.name, "namespace": target.resource.namespaced.then_some(&target.namespace)}}),
        );
        object
    }

    fn store(&mut self, target: &Target, mut next: Value, live: Option<&Value>) -> Option<Value> {
        if live == Some(&next) {
            return Some(next);
        }
        let is_intent = |key: &String| key != "metadata" && (key != "status" || !target.resource.has_status);
        if let Some(live) = live
            && let Some(generation) = live["metadata"]["generation"].as_i64()
        {
            let has_changed =
                json::fields(live).chain(json::fields(&next)).any(|(key, _)| is_intent(key) && live[key] != next[key]);
            next["metadata"]["generation"] = (generation + i64::from(has_changed)).into();
        }
        let writes = self.writes.entry(target.clone()).and_modify(|writes| *writes += 1).or_default();
        next["metadata"]["resourceVersion"] = (100 + *writes).to_string().into();
        self.objects.insert(target.clone(), next.clone());
        if !next["metadata"]["deletionTimestamp"].is_null() {
            self.delete(target);
        }
        Some(next)
    }

    /// Gives the object if finalizers hold it.
    fn delete(&mut self, target: &Target) -> Option<Value> {
        let live = self.objects.get(target)?.clone();
        if !json::items(&live["metadata"]["finalizers"]).is_empty() {
            if !live["metadata"]["deletionTimestamp"].is_null() {
                return Some(live);
            }
            let marked = json::merged(&live, &json!({"metadata": {"deletionTimestamp": format!("{:.0}", self.now)}}));
            return self.store(target, marked, Some(&live));
        }
        self.objects.remove(target);
        self.collect_garbage(target, text(&live["metadata"]["uid"]));
        None
    }

    fn orphan(&mut self, uid: &str) {
        for (target, live) in self.objects.clone() {
            let owners = json::items(&live["metadata"]["ownerReferences"]);
            let left: Vec<_> = owners.iter().filter(|owner| owner["uid"] != uid).collect();
            if left.len() < owners.len() {
                let next =
                    json::merged(&live, &json!({"metadata": {"ownerReferences": (!left.is_empty()).then_some(left)}}));
                self.store(&target, ownership::update(&live, next, "kube-controller-manager", ""), Some(&live));
            }
        }
    }

    fn collect_garbage(&mut self, gone: &Target, uid: &str) {
        for target in self.objects.keys().cloned().collect::<Vec<_>>() {
            let Some(live) = self.objects.get(&target).cloned() else { continue };
            let owners = json::items(&live["metadata"]["ownerReferences"]);
            let left: Vec<_> = owners.iter().filter(|owner| owner["uid"] != uid).collect();
            if (left.is_empty() && !owners.is_empty())
                || (gone.resource.is("", "Namespace") && target.namespace == gone.name)
            {
                self.delete(&target);
            } else if left.len() < owners.len() {
                let next = json::merged(&live, &json!({"metadata": {"ownerReferences": left}}));
                self.store(&target, ownership::update(&live, next, "kube-controller-manager", ""), Some(&live));
            }
        }
    }
}

#[async_trait]
impl Cluster for MemoryCluster {
    async fn resource(&self, kind: &Kind) -> Result<Option<Arc<Resource>>, ApiError> {
        Ok(self.kinds.find(kind))
    }

    async fn status_schema(&self, resource: &Resource) -> Result<Arc<Value>, ApiError> {
        Ok(Arc::new(schema::of_status(self.kinds.crd_of(resource), resource.version())))
    }

    async fn replicas_path(&self, resource: &Resource) -> Result<Option<String>, ApiError> {
        Ok(schema::replicas_path(self.kinds.crd_of(resource), resource.version()))
    }

    async fn get(&self, target: &Target) -> Result<Option<Arc<Object>>, ApiError> {
        self.state.lock().objects.get(target).map(|object| parse(target, object)).transpose()
    }

    async fn list(&self, resource: &Arc<Resource>, query: &Query) -> Result<Vec<Arc<Object>>, ApiError> {
        self.select(resource, |object| query.matches(object))
    }

    async fn marked(&self, resource: &Arc<Resource>, mark: &str) -> Result<Vec<Arc<Object>>, ApiError> {
        self.select(resource, |object| object.marks.get(PARENT_MARK) == Some(mark))
    }

    async fn fetch(&self, target: &Target) -> Result<Option<Arc<Object>>, ApiError> {
        self.get(target).await
    }

    async fn write(
        &self,
        manager: &str,
        Write { target, verb, dry_run }: Write,
    ) -> Result<Option<Arc<Object>>, ApiError> {
        let mut state = self.state.lock();
        let after = if dry_run {
            self.serve(&mut state.clone(), manager, &target, &verb)
        } else {
            self.serve(&mut state, manager, &target, &verb)
        };
        after?.map(|object| parse(&target, &object)).transpose()
    }

    async fn emit(&self, _: &Target, _: &str, _: &Event, _: Origin) -> Result<(), ApiError> {
        Ok(())
    }
}
