//! An API server in memory: the part of its behaviour that a plugin can notice. The manual lists what it leaves out.

mod admission;
mod ownership;

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use jiff::Timestamp;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tenon_core::decide::child::PARENT_ANNOTATION;
use tenon_core::json::{self, text};
use tenon_core::k8s::schema;
use tenon_core::k8s::write::{Cascade, Verb, Write};
use tenon_core::plan::Event;
use tenon_core::{ApiError, Kind, Object, Resource, Target, hash};
use tenon_engine::{Cluster, Origin, Query};

use crate::kinds::Kinds;

/// The contents of a [`MemoryCluster`].
#[derive(Clone, Default)]
pub struct State {
    objects: BTreeMap<Target, Arc<Stored>>,
    /// How often each name was written. Counting by name keeps versions independent of the order of writes.
    writes: BTreeMap<Target, u64>,
    /// How often each name was created, which gives each new object a repeatable uid.
    creations: BTreeMap<Target, u64>,
    now: Timestamp,
}

/// One version of an object. Copies of the cluster share it.
struct Stored {
    value: Value,
    /// The form that a read returns, and the resource that it was first read as. Parsing is most of a read's cost.
    parsed: OnceLock<(Arc<Resource>, Arc<Object>)>,
    hash: OnceLock<u64>,
}

impl Stored {
    fn read(&self, target: &Target) -> Result<Arc<Object>, ApiError> {
        if let Some((_, object)) =
            self.parsed.get().filter(|(resource, _)| resource.api_version == target.resource.api_version)
        {
            return Ok(object.clone());
        }
        let object = parse(target, &self.value)?;
        self.parsed.get_or_init(|| (target.resource.clone(), object.clone()));
        Ok(object)
    }
}

/// A [`Cluster`] that keeps its objects in memory and can be copied cheaply.
pub struct MemoryCluster {
    kinds: Kinds,
    state: Mutex<State>,
}

fn conflict(target: &Target) -> ApiError {
    ApiError::refusal(409, format!("{target} is not the object or version that the write is for"))
}

fn missing(target: &Target) -> ApiError {
    ApiError::refusal(404, format!("{target} does not exist"))
}

fn parse(target: &Target, object: &Value) -> Result<Arc<Object>, ApiError> {
    let parsed = Object::parse_with_managers(&target.resource, &json::compact(object));
    parsed
        .map(Arc::new)
        .map_err(|error| ApiError::refusal(400, format!("the metadata of {target} is malformed: {error}")))
}

impl MemoryCluster {
    /// Makes an empty cluster that serves these kinds.
    pub fn new(kinds: Kinds) -> Self {
        Self { kinds, state: Mutex::default() }
    }

    /// Sets the time that goes into creation and deletion timestamps.
    pub fn set_time(&self, now: Timestamp) {
        self.state.lock().now = now;
    }

    /// Makes an independent copy.
    pub fn fork(&self) -> Self {
        Self { kinds: self.kinds.clone(), state: Mutex::new(self.state.lock().clone()) }
    }

    /// A hash of all that decides how later requests are answered, apart from the time.
    pub(crate) fn fingerprint(&self) -> u64 {
        let (state, hasher) = (self.state.lock(), BuildHasherDefault::<DefaultHasher>::new());
        let objects = state.objects.values().map(|stored| stored.hash.get_or_init(|| hasher.hash_one(&stored.value)));
        hasher.hash_one((objects.collect::<Vec<_>>(), &state.creations))
    }

    fn select(
        &self,
        resource: &Arc<Resource>,
        is_wanted: impl Fn(&Object) -> bool,
    ) -> Result<Vec<Arc<Object>>, ApiError> {
        let state = self.state.lock();
        let of_kind = state.objects.iter().filter(|(target, _)| target.resource.is(resource.group(), &resource.kind));
        let all = of_kind.map(|(target, stored)| stored.read(&resource.target(&target.namespace, &target.name)));
        all.filter(|object| object.as_ref().map_or(true, |object| is_wanted(object))).collect()
    }

    /// Carries out one write, and returns the object as it is afterwards.
    fn serve(&self, state: &mut State, manager: &str, target: &Target, verb: &Verb) -> Result<Option<Value>, ApiError> {
        let stored = state.objects.get(target).cloned();
        let live = stored.as_ref().map(|stored| &stored.value);
        let crd = self.kinds.crd_of(&target.resource);
        let (mut next, is_status) = match (verb, live) {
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
                (state.initialize(target, created, body), false)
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
            json::merge(&mut next, &json!({"status": live.map(|live| &live["status"])}));
        }
        admission::admit(target, &mut next, live, crd)?;
        Ok(state.store(target, next, live))
    }
}

fn check_preconditions(target: &Target, body: &Value, live: &Value) -> Result<(), ApiError> {
    let is_met = |field: &str| body["metadata"][field].is_null() || body["metadata"][field] == live["metadata"][field];
    if is_met("uid") && is_met("resourceVersion") { Ok(()) } else { Err(conflict(target)) }
}

impl State {
    fn check_namespace(&self, target: &Target) -> Result<(), ApiError> {
        let is_namespace =
            |(other, _): &(&Target, &Arc<Stored>)| other.resource.is("", "Namespace") && other.name == target.namespace;
        match self.objects.iter().find(is_namespace) {
            None if target.resource.namespaced => Err(ApiError::missing_namespace(&target.namespace)),
            Some((_, namespace)) if !namespace.value["metadata"]["deletionTimestamp"].is_null() => {
                Err(ApiError::terminating_namespace(&target.namespace))
            }
            _ => Ok(()),
        }
    }

    /// Fills in the metadata of a new object. One that was saved from a cluster keeps its uid and age, since others may
    /// refer to them.
    fn initialize(&mut self, target: &Target, mut object: Value, body: &Value) -> Value {
        let creation =
            self.creations.entry(target.clone()).and_modify(|creation| *creation += 1).or_default().to_string();
        let digits = hash::fingerprint(&[&target.to_string(), target.resource.group(), &creation]);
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
        self.objects.insert(
            target.clone(),
            Arc::new(Stored { value: next.clone(), parsed: OnceLock::new(), hash: OnceLock::new() }),
        );
        if !next["metadata"]["deletionTimestamp"].is_null() {
            self.delete(target);
        }
        Some(next)
    }

    /// Deletes an object. If finalizers keep it, this sets its deletion timestamp and returns it.
    fn delete(&mut self, target: &Target) -> Option<Value> {
        let live = self.objects.get(target)?.value.clone();
        if !json::items(&live["metadata"]["finalizers"]).is_empty() {
            if !live["metadata"]["deletionTimestamp"].is_null() {
                return Some(live);
            }
            let deleting = json::merged(&live, &json!({"metadata": {"deletionTimestamp": format!("{:.0}", self.now)}}));
            return self.store(target, deleting, Some(&live));
        }
        self.objects.remove(target);
        self.collect_garbage(target, text(&live["metadata"]["uid"]));
        None
    }

    fn orphan(&mut self, uid: &str) {
        for (target, stored) in self.objects.clone() {
            let live = &stored.value;
            let owners = json::items(&live["metadata"]["ownerReferences"]);
            let left: Vec<_> = owners.iter().filter(|owner| owner["uid"] != uid).collect();
            if left.len() < owners.len() {
                let next =
                    json::merged(live, &json!({"metadata": {"ownerReferences": (!left.is_empty()).then_some(left)}}));
                self.store(&target, ownership::update(live, next, "kube-controller-manager", ""), Some(live));
            }
        }
    }

    fn collect_garbage(&mut self, gone: &Target, uid: &str) {
        for target in self.objects.keys().cloned().collect::<Vec<_>>() {
            let Some(stored) = self.objects.get(&target).cloned() else { continue };
            let live = &stored.value;
            let owners = json::items(&live["metadata"]["ownerReferences"]);
            let left: Vec<_> = owners.iter().filter(|owner| owner["uid"] != uid).collect();
            if (left.is_empty() && !owners.is_empty())
                || (gone.resource.is("", "Namespace") && target.namespace == gone.name)
            {
                self.delete(&target);
            } else if left.len() < owners.len() {
                let next = json::merged(live, &json!({"metadata": {"ownerReferences": left}}));
                self.store(&target, ownership::update(live, next, "kube-controller-manager", ""), Some(live));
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
        self.state.lock().objects.get(target).map(|stored| stored.read(target)).transpose()
    }

    async fn list(&self, resource: &Arc<Resource>, query: &Query) -> Result<Vec<Arc<Object>>, ApiError> {
        self.select(resource, |object| query.matches(object))
    }

    async fn with_parent(
        &self,
        resource: &Arc<Resource>,
        namespace: Option<&str>,
        mark: &str,
    ) -> Result<Vec<Arc<Object>>, ApiError> {
        self.select(resource, |object| {
            namespace.is_none_or(|it| *it == *object.namespace)
                && object.annotations.get(PARENT_ANNOTATION) == Some(mark)
        })
    }

    async fn fetch(&self, target: &Target) -> Result<Option<Arc<Object>>, ApiError> {
        self.get(target).await
    }

    async fn write(
        &self,
        manager: &str,
        Write { target, verb, dry_run }: &Write,
    ) -> Result<Option<Arc<Object>>, ApiError> {
        let mut state = self.state.lock();
        let after = if *dry_run {
            self.serve(&mut state.clone(), manager, target, verb)
        } else {
            self.serve(&mut state, manager, target, verb)
        };
        let Some(after) = after? else { return Ok(None) };
        match state.objects.get(target).filter(|stored| stored.value == after) {
            Some(stored) => stored.read(target).map(Some),
            None => parse(target, &after).map(Some),
        }
    }

    async fn emit(&self, _: &Target, _: &str, _: &Event, _: Origin) -> Result<(), ApiError> {
        Ok(())
    }
}
