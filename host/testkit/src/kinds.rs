//! The kinds that a case can use: Kubernetes' own, and those of the CRDs that it is given.

use std::sync::Arc;

use anyhow::{Result, anyhow, bail};
use serde_json::Value;
use tenon_core::json::{self, text};
use tenon_core::{Kind, Resource, Target};

/// For each apiVersion, its kinds. `*` follows a cluster-scoped one, and `+` one with a status subresource.
const BUILT_IN: [(&str, &str); 14] = [
    (
        "v1",
        "ConfigMap Endpoints LimitRange Namespace*+ Node*+ PersistentVolume*+ PersistentVolumeClaim+ Pod+ ResourceQuota+ Secret Service+ ServiceAccount",
    ),
    ("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration* ValidatingWebhookConfiguration*"),
    ("apiextensions.k8s.io/v1", "CustomResourceDefinition*+"),
    ("apps/v1", "ControllerRevision DaemonSet+ Deployment+ ReplicaSet+ StatefulSet+"),
    ("autoscaling/v2", "HorizontalPodAutoscaler+"),
    ("batch/v1", "CronJob+ Job+"),
    ("coordination.k8s.io/v1", "Lease"),
    ("discovery.k8s.io/v1", "EndpointSlice"),
    ("networking.k8s.io/v1", "Ingress+ IngressClass* NetworkPolicy"),
    ("node.k8s.io/v1", "RuntimeClass*"),
    ("policy/v1", "PodDisruptionBudget+"),
    ("rbac.authorization.k8s.io/v1", "ClusterRole* ClusterRoleBinding* Role RoleBinding"),
    ("scheduling.k8s.io/v1", "PriorityClass*"),
    ("storage.k8s.io/v1", "CSIDriver* StorageClass*"),
];

/// The kinds that a test's cluster serves, each with its CRD if it has one.
#[derive(Clone)]
pub struct Kinds(Vec<(Arc<Resource>, Option<Arc<Value>>)>);

/// The plural that a kind has by convention.
pub fn plural_of(kind: &str) -> String {
    let lower = kind.to_lowercase();
    match lower.strip_suffix('y').filter(|stem| !stem.ends_with(['a', 'e', 'o', 'u'])) {
        Some(stem) => format!("{stem}ies"),
        None if lower.ends_with("ss") || lower.ends_with(['x', 'z']) => format!("{lower}es"),
        None if lower.ends_with('s') => lower,
        None => format!("{lower}s"),
    }
}

/// Whether the object is a CustomResourceDefinition.
pub fn is_crd(object: &Value) -> bool {
    object["kind"] == "CustomResourceDefinition"
}

/// A sort key that puts Namespaces first. Otherwise an object in one would have it created, with another uid.
pub(crate) fn creation_order(object: &Value) -> u8 {
    (object["kind"] != "Namespace").into()
}

impl Kinds {
    /// Starts from Kubernetes' own kinds, and adds those of the CRDs. Of two CRDs for one kind, the later one counts.
    pub fn new<'a>(crds: impl IntoIterator<Item = &'a Value>) -> Self {
        let built_in = BUILT_IN.iter().flat_map(|(api_version, kinds)| {
            kinds.split(' ').map(|entry| {
                let kind = entry.trim_end_matches(['*', '+']);
                let (namespaced, has_status) = (!entry.contains('*'), entry.contains('+'));
                (
                    Arc::new(Resource {
                        api_version: (*api_version).into(),
                        kind: kind.into(),
                        plural: plural_of(kind),
                        namespaced,
                        has_status,
                    }),
                    None,
                )
            })
        });
        let mut kinds = Self(built_in.collect());
        crds.into_iter().for_each(|crd| kinds.define(crd));
        kinds
    }

    /// Adds the served versions of a CRD, in place of any earlier definition of its kind.
    pub fn define(&mut self, crd: &Value) {
        let (spec, shared) = (&crd["spec"], Arc::new(crd.clone()));
        self.0.retain(|(resource, _)| !resource.is(text(&spec["group"]), text(&spec["names"]["kind"])));
        for version in json::items(&spec["versions"]).iter().filter(|version| version["served"] != false) {
            let resource = Resource {
                api_version: format!("{}/{}", text(&spec["group"]), text(&version["name"])),
                kind: text(&spec["names"]["kind"]).into(),
                plural: text(&spec["names"]["plural"]).into(),
                namespaced: spec["scope"] != "Cluster",
                has_status: version["subresources"].get("status").is_some(),
            };
            self.0.push((Arc::new(resource), Some(shared.clone())));
        }
    }

    /// Stops serving a kind. `name` is `Kind` or `Kind.group`, and in the second form it need not be known.
    pub fn remove(&mut self, name: &str) -> Result<()> {
        match self.named(name) {
            Ok(gone) => self.0.retain(|(resource, _)| !resource.is(gone.group(), &gone.kind)),
            Err(_) if name.contains('.') => {}
            Err(unknown) => return Err(unknown),
        }
        Ok(())
    }

    /// Every served version of every kind.
    pub fn resources(&self) -> impl Iterator<Item = &Arc<Resource>> {
        self.0.iter().map(|(resource, _)| resource)
    }

    /// Looks a kind up. If it names no version, the first served one is returned.
    pub fn find(&self, kind: &Kind) -> Option<Arc<Resource>> {
        let is_version =
            |resource: &Resource| kind.version.as_deref().is_none_or(|version| version == resource.version());
        self.resources().find(|resource| resource.is(&kind.group, &kind.kind) && is_version(resource)).cloned()
    }

    /// The CRD that defines the resource, or null for a built-in kind.
    pub fn crd_of(&self, resource: &Resource) -> &Value {
        self.0
            .iter()
            .find(|(known, _)| **known == *resource)
            .and_then(|(_, crd)| crd.as_deref())
            .unwrap_or(&Value::Null)
    }

    /// Looks up `Kind` or `Kind.group`.
    pub(crate) fn named(&self, name: &str) -> Result<Arc<Resource>> {
        let (kind, group) = name.split_once('.').map_or((name, None), |(kind, group)| (kind, Some(group)));
        let mut found = self
            .resources()
            .filter(|resource| resource.kind == kind && group.is_none_or(|group| group == resource.group()));
        let first = found.next().ok_or_else(|| unknown(name))?;
        match found.find(|other| other.group() != first.group()) {
            Some(other) => bail!("{kind} is in two groups: write {kind}.{} or {kind}.{}", first.group(), other.group()),
            None => Ok(first.clone()),
        }
    }

    /// Reads `Kind/name` or `Kind/namespace/name`.
    pub fn parse_reference(&self, reference: &str, namespace: &str) -> Result<Target> {
        match reference.split('/').collect::<Vec<_>>()[..] {
            [kind, name] => Ok(self.named(kind)?.target(namespace, name)),
            [kind, namespace, name] => Ok(self.named(kind)?.target(namespace, name)),
            _ => bail!("{reference:?} names no object: write Kind/name or Kind/namespace/name"),
        }
    }

    /// The shortest text that [`Self::parse_reference`] reads as this target.
    pub fn reference_to(&self, target: &Target, namespace: &str) -> String {
        let Target { resource, name, .. } = target;
        let group = if self.named(&resource.kind).is_ok() { String::new() } else { format!(".{}", resource.group()) };
        let scope = if resource.namespaced && target.namespace != namespace {
            format!("{}/", target.namespace)
        } else {
            String::new()
        };
        format!("{}{group}/{scope}{name}", resource.kind)
    }

    /// Says where an object belongs. It goes into `namespace` if it names none.
    pub fn target_of(&self, object: &Value, namespace: &str) -> Result<Target> {
        let kind = Kind::parse(text(&object["apiVersion"]), text(&object["kind"])).map_err(anyhow::Error::msg)?;
        let resource = self.find(&kind).ok_or_else(|| unknown(&kind.to_string()))?;
        Ok(resource
            .target(object["metadata"]["namespace"].as_str().unwrap_or(namespace), text(&object["metadata"]["name"])))
    }
}

fn unknown(kind: &str) -> anyhow::Error {
    anyhow!("the kind {kind} is unknown: check its spelling, or put its CRD in crds/ or tests/crds/")
}
