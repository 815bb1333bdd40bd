//! A real API server as one case sees it.
//!
//! Like the cluster in memory, it starts empty, serves only the case's kinds, and has collected its garbage by the time
//! that a write returns. So no result depends on another case, or on how fast a controller is.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use async_trait::async_trait;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tenon_core::k8s::write::{Verb, Write};
use tenon_core::plan::Event;
use tenon_core::{ApiError, ErrorKind, Kind, Object, Resource, Target, json};
use tenon_engine::{Cluster, Origin, Query};
use tenon_operator::kube::resources::built_in;
use tenon_operator::runner::Direct;
use tenon_testkit::kinds::Kinds;

use super::plane::Plane;

/// How long a write waits for Kubernetes' controllers.
const PATIENCE: Duration = Duration::from_secs(90);
/// A controller takes this finalizer off a volume claim once no pod on a node uses that.
const CLAIM_PROTECTION: &str = "kubernetes.io/pvc-protection";

pub struct CaseCluster {
    plane: Arc<Plane>,
    direct: Direct,
    /// The kinds that the server has for the sake of other cases, or that this one names as `unserved`.
    hidden: Vec<Arc<Resource>>,
    kinds: Kinds,
    /// Each object that the case or the plugin made and that still exists, as it was last seen. No other is visible.
    objects: Mutex<BTreeMap<Target, Arc<Object>>>,
    /// Those of them that Kubernetes had made before, such as the namespace `default`, as they were then.
    borrowed: Mutex<BTreeMap<Target, Value>>,
}

impl CaseCluster {
    /// The server has the `installed` kinds, and the case is to see only `kinds`.
    pub fn new(plane: Arc<Plane>, installed: &Kinds, kinds: &Kinds) -> Self {
        let is_shown = |resource: &Resource| kinds.find(&Kind::any_version(resource.group(), &resource.kind)).is_some();
        let hidden = installed.resources().filter(|resource| !is_shown(resource)).cloned().collect();
        let (direct, (objects, borrowed)) = (Direct::new(plane.api.clone()), Default::default());
        Self { plane, direct, hidden, kinds: kinds.clone(), objects, borrowed }
    }

    /// Leaves the server as the case found it.
    pub async fn wipe(&self) -> Result<()> {
        let mut objects: Vec<_> = std::mem::take(&mut *self.objects.lock()).into_iter().collect();
        objects.sort_by_key(|(target, _)| is_namespace(target));
        for (target, object) in objects {
            let original = self.borrowed.lock().remove(&target);
            let wiped = match original {
                Some(original) => self.restore(&target, original).await,
                None => self.remove(&target, &object).await,
            };
            // The garbage collector may have been faster.
            if wiped.is_err() && self.direct.get(&target).await?.is_some() {
                return wiped;
            }
        }
        Ok(())
    }

    async fn restore(&self, target: &Target, mut original: Value) -> Result<()> {
        let Some(live) = self.direct.get(target).await? else { return Ok(()) };
        original["metadata"]["resourceVersion"] = json!(live.version);
        Ok(self.plane.api.send(target, Verb::Merge(json::patch_between(&live.value(), &original))).await.map(drop)?)
    }

    async fn remove(&self, target: &Target, object: &Object) -> Result<()> {
        let Plane { api, .. } = &*self.plane;
        if api.send(target, Verb::delete(&object.uid)).await?.is_none() {
            return Ok(());
        }
        api.send(target, Verb::Merge(json!({"metadata": {"finalizers": null}}))).await?;
        if is_namespace(target) {
            self.plane.finalize_namespace(&target.name)?;
        } else if is_pod(target) {
            self.plane.force_out_pod(&target.namespace, &target.name)?;
        }
        Ok(())
    }

    fn is_visible(&self, target: &Target) -> bool {
        self.objects.lock().contains_key(target)
    }

    fn only_visible(&self, resource: &Arc<Resource>, mut objects: Vec<Arc<Object>>) -> Vec<Arc<Object>> {
        objects.retain(|object| self.is_visible(&resource.target(&object.namespace, &object.name)));
        objects
    }

    fn note(&self, target: &Target, object: Option<Arc<Object>>) {
        match object {
            Some(object) => self.objects.lock().insert(target.clone(), object),
            None => self.objects.lock().remove(target),
        };
    }

    /// Reads an object again. No kubelet is here to stop a pod that is being deleted, so this does.
    async fn refresh(&self, target: &Target) -> Result<(), ApiError> {
        let mut object = self.direct.get(target).await?;
        let is_stopping = |pod: &Arc<Object>| pod.field("metadata")["deletionGracePeriodSeconds"].as_u64() > Some(0);
        if is_pod(target) && object.as_ref().is_some_and(is_stopping) {
            let forced = self.plane.force_out_pod(&target.namespace, &target.name);
            forced.map_err(|error| ApiError::new(ErrorKind::Other, error.to_string()))?;
            object = self.direct.get(target).await?;
        }
        self.note(target, object);
        Ok(())
    }

    /// Sends a write. If it would create an object that Kubernetes has made already, that one is changed instead.
    async fn send(&self, manager: &str, write: &Write) -> Result<Option<Arc<Object>>, ApiError> {
        let written = self.direct.write(manager, write).await;
        let (Verb::Create(body) | Verb::Apply(body), Err(error)) = (&write.verb, &written) else { return written };
        if error.kind != ErrorKind::Conflict || self.is_visible(&write.target) {
            return written;
        }
        let Some(existing) = self.direct.get(&write.target).await? else { return written };
        if !write.dry_run {
            self.borrowed.lock().insert(write.target.clone(), existing.value());
        }
        let unset = json!({"uid": null, "resourceVersion": null, "creationTimestamp": null});
        let body = json::merged(body, &json!({"metadata": unset}));
        let verb = if matches!(write.verb, Verb::Apply(_)) { Verb::Apply(body) } else { Verb::Merge(body) };
        self.direct.write(manager, &Write { verb, ..write.clone() }).await
    }

    /// The objects that a controller of Kubernetes is about to change or delete.
    fn unsettled(&self) -> Vec<Target> {
        let objects = self.objects.lock();
        let uids: HashSet<_> = objects.values().map(|object| &object.uid).collect();
        let ending: HashSet<_> =
            objects.iter().filter(|(it, object)| is_namespace(it) && object.deleting).map(|(it, _)| &it.name).collect();
        let is_served = |api_version: &str, kind: &str| {
            Kind::parse(api_version, kind).is_ok_and(|it| self.kinds.find(&it).is_some())
        };
        let mut unsettled = Vec::new();
        for (target, object) in objects.iter() {
            let is_unsettled = if !object.deleting {
                let mut missing_owners = object.owners().into_iter().filter(|owner| !uids.contains(&owner.uid));
                ending.contains(&target.namespace) || missing_owners.any(|it| is_served(&it.api_version, &it.kind))
            } else if is_namespace(target) {
                let is_empty = objects.keys().all(|other| other.namespace != target.name);
                is_empty && !has_finalizers(object)
            } else {
                let is_claim_free = || !objects.iter().any(|(it, pod)| is_pod(it) && mounts(pod, object));
                object.has_finalizer("orphan") || (object.has_finalizer(CLAIM_PROTECTION) && is_claim_free())
            };
            unsettled.extend(is_unsettled.then(|| target.clone()));
        }
        unsettled
    }

    async fn wait_for_controllers(&self, written: &Target) -> Result<(), ApiError> {
        let started = Instant::now();
        // No pod is admitted to a new namespace until it has this account.
        let account = built_in("v1", "ServiceAccount", "serviceaccounts", true).target(&written.name, "default");
        let is_open = is_namespace(written) && self.objects.lock().get(written).is_some_and(|it| !it.deleting);
        loop {
            let mut awaited = self.unsettled();
            if is_open && self.direct.get(&account).await?.is_none() {
                awaited.push(account.clone());
            }
            let Some(first) = awaited.first() else { return Ok(()) };
            if started.elapsed() > PATIENCE {
                let message = format!("Kubernetes' controllers have not attended to {first} in {PATIENCE:?}");
                return Err(ApiError::new(ErrorKind::NoAnswer, message));
            }
            tokio::time::sleep(Duration::from_millis(10)).await;
            for target in awaited.iter().filter(|target| self.is_visible(target)) {
                self.refresh(target).await?;
            }
        }
    }
}

fn is_namespace(target: &Target) -> bool {
    target.resource.is("", "Namespace")
}

fn is_pod(target: &Target) -> bool {
    target.resource.is("", "Pod")
}

/// Whether a pod is on a node, and has a volume from this claim.
fn mounts(pod: &Object, claim: &Object) -> bool {
    let spec = pod.field("spec");
    let is_of_claim = |volume: &Value| volume["persistentVolumeClaim"]["claimName"] == *claim.name;
    pod.namespace == claim.namespace
        && spec["nodeName"].is_string()
        && json::items(&spec["volumes"]).iter().any(is_of_claim)
}

fn has_finalizers(object: &Object) -> bool {
    !json::items(&object.field("metadata")["finalizers"]).is_empty()
}

#[async_trait]
impl Cluster for CaseCluster {
    async fn resource(&self, kind: &Kind) -> Result<Option<Arc<Resource>>, ApiError> {
        let is_hidden = self.hidden.iter().any(|hidden| hidden.is(&kind.group, &kind.kind));
        Ok(self.direct.resource(kind).await?.filter(|_| !is_hidden))
    }

    async fn status_schema(&self, resource: &Resource) -> Result<Arc<Value>, ApiError> {
        self.direct.status_schema(resource).await
    }

    async fn replicas_path(&self, resource: &Resource) -> Result<Option<String>, ApiError> {
        self.direct.replicas_path(resource).await
    }

    async fn get(&self, target: &Target) -> Result<Option<Arc<Object>>, ApiError> {
        if self.is_visible(target) { self.direct.get(target).await } else { Ok(None) }
    }

    async fn list(&self, resource: &Arc<Resource>, query: &Query) -> Result<Vec<Arc<Object>>, ApiError> {
        Ok(self.only_visible(resource, self.direct.list(resource, query).await?))
    }

    async fn with_parent(
        &self,
        resource: &Arc<Resource>,
        namespace: Option<&str>,
        mark: &str,
    ) -> Result<Vec<Arc<Object>>, ApiError> {
        Ok(self.only_visible(resource, self.direct.with_parent(resource, namespace, mark).await?))
    }

    async fn fetch(&self, target: &Target) -> Result<Option<Arc<Object>>, ApiError> {
        self.get(target).await
    }

    async fn write(&self, manager: &str, write: &Write) -> Result<Option<Arc<Object>>, ApiError> {
        let Write { target, verb, dry_run } = write;
        if !self.is_visible(target) && !matches!(verb, Verb::Create(_) | Verb::Apply(_)) {
            return Err(ApiError::refusal(404, format!("{target} does not exist")));
        }
        let after = self.send(manager, write).await?;
        if !dry_run {
            self.note(target, after.clone());
            // The write that takes off the last finalizer is answered with the object, although that is gone.
            if after.as_ref().is_some_and(|object| object.deleting) {
                self.refresh(target).await?;
            }
            self.wait_for_controllers(target).await?;
        }
        Ok(after)
    }

    async fn emit(&self, _: &Target, _: &str, _: &Event, _: Origin) -> Result<(), ApiError> {
        Ok(())
    }
}
