//! Identifies kinds and objects, and validates their names.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use crate::message::quote;

/// The groups `AREA.k8s.io` that the API server itself serves.
const BUILT_IN_AREAS: [&str; 18] = [
    "admissionregistration",
    "apiextensions",
    "apiregistration",
    "authentication",
    "authorization",
    "certificates",
    "coordination",
    "discovery",
    "events",
    "flowcontrol.apiserver",
    "internal.apiserver",
    "networking",
    "node",
    "rbac.authorization",
    "resource",
    "scheduling",
    "storage",
    "storagemigration",
];

/// A kind as a plugin or a Plugin names it. The cluster may not serve it: discovery turns it into a [`Resource`].
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Kind {
    /// The API group, which is empty for the core group.
    pub group: String,
    /// The API version. `None` means whichever version the server prefers.
    pub version: Option<String>,
    /// The kind's name, such as `Deployment`.
    pub kind: String,
}

impl Kind {
    /// Validates an untrusted `apiVersion` and `kind`. The error says how to write them.
    pub fn parse(api_version: &str, kind: &str) -> Result<Self, String> {
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        let group_is_valid = if api_version.contains('/') { is_dns_name(group) } else { true };
        if !group_is_valid || !is_dns_label(version) {
            return Err(format!("{} is not an apiVersion: write it as v1 or apps/v1", quote(api_version)));
        }
        if !is_dns_label(&kind.to_ascii_lowercase()) {
            return Err(format!("{} is not a kind: write it as ConfigMap or Deployment", quote(kind)));
        }
        Ok(Self { group: group.into(), version: Some(version.into()), kind: kind.into() })
    }

    /// Names a kind in whichever version the server prefers.
    pub fn any_version(group: &str, kind: &str) -> Self {
        Self { group: group.into(), version: None, kind: kind.into() }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.group.as_str(), &self.version) {
            ("", None) => write!(f, "{}", self.kind),
            (group, None) => write!(f, "{} ({group})", self.kind),
            ("", Some(version)) => write!(f, "{} ({version})", self.kind),
            (group, Some(version)) => write!(f, "{} ({group}/{version})", self.kind),
        }
    }
}

/// Returns the group of an `apiVersion`: `apps` for `apps/v1`, and `""` for `v1`.
pub fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

/// One version of a kind that the cluster serves, as discovery describes it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Resource {
    /// The group and version, such as `apps/v1`.
    pub api_version: String,
    /// The kind's name, such as `Deployment`.
    pub kind: String,
    /// The name in URLs and RBAC rules, such as `deployments`.
    pub plural: String,
    /// Whether its objects live in namespaces.
    pub namespaced: bool,
    /// Whether it has the `status` subresource.
    pub has_status: bool,
}

impl Resource {
    /// Returns the API group, which is empty for the core group.
    pub fn group(&self) -> &str {
        group_of(&self.api_version)
    }

    /// Returns the API version without the group, such as `v1`.
    pub fn version(&self) -> &str {
        self.api_version.rsplit('/').next().unwrap_or_default()
    }

    /// Whether this is the given kind, in any version.
    pub fn is(&self, group: &str, kind: &str) -> bool {
        self.kind == kind && self.group() == group
    }

    /// Whether this is the core kind Secret, whose values must stay out of messages.
    pub fn is_secret(&self) -> bool {
        self.is("", "Secret")
    }

    /// Whether this is Secret or ConfigMap. Clusters hold many large ones that no plugin reads, so a cache keeps only
    /// the bodies that are in use.
    pub fn is_bulky(&self) -> bool {
        self.is_secret() || self.is("", "ConfigMap")
    }

    /// Whether this is PersistentVolume or PersistentVolumeClaim, whose deletion can lose data.
    pub fn is_volume(&self) -> bool {
        self.is("", "PersistentVolume") || self.is("", "PersistentVolumeClaim")
    }

    /// Whether this is RoleBinding or ClusterRoleBinding.
    pub fn is_role_binding(&self) -> bool {
        ["RoleBinding", "ClusterRoleBinding"].iter().any(|kind| self.is("rbac.authorization.k8s.io", kind))
    }

    /// Whether Kubernetes itself defines it, rather than a CRD.
    pub fn is_built_in(&self) -> bool {
        // A CRD's group must have a dot, but may end in k8s.io too, as autoscaling.k8s.io does.
        let group = self.group();
        !group.contains('.') || group.strip_suffix(".k8s.io").is_some_and(|area| BUILT_IN_AREAS.contains(&area))
    }

    /// Returns `Kind.group`, or `Kind` alone in the core group.
    pub fn qualified_kind(&self) -> String {
        match self.group() {
            "" => self.kind.clone(),
            group => [&self.kind, ".", group].concat(),
        }
    }

    /// Addresses one object of this kind. `namespace` is ignored for a cluster-scoped kind.
    pub fn target(self: &Arc<Self>, namespace: &str, name: &str) -> Target {
        let namespace = if self.namespaced { namespace } else { "" };
        Target { resource: self.clone(), namespace: namespace.into(), name: name.into() }
    }
}

/// The address of one object, which need not exist. Addresses that differ only in the API version are equal, since they
/// lead to the same object.
#[derive(Clone, Debug)]
pub struct Target {
    /// The object's kind, in the version that requests use.
    pub resource: Arc<Resource>,
    /// The object's namespace, which is empty for a cluster-scoped kind.
    pub namespace: String,
    /// The object's name.
    pub name: String,
}

impl Target {
    /// Returns `Kind.group/namespace/name`, without the parts that are empty. This form is stored in clusters.
    pub fn reference(&self) -> String {
        let mut reference = self.resource.qualified_kind();
        for part in [&self.namespace, &self.name].into_iter().filter(|part| !part.is_empty()) {
            reference.extend(["/", part]);
        }
        reference
    }

    fn identity(&self) -> [&str; 4] {
        [&self.resource.kind, self.resource.group(), &self.namespace, &self.name]
    }
}

impl PartialEq for Target {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for Target {}

impl Hash for Target {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity().hash(state);
    }
}

impl Ord for Target {
    fn cmp(&self, other: &Self) -> Ordering {
        self.identity().cmp(&other.identity())
    }
}

impl PartialOrd for Target {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.namespace.as_str() {
            "" => write!(f, "{} {}", self.resource.kind, self.name),
            namespace => write!(f, "{} {namespace}/{}", self.resource.kind, self.name),
        }
    }
}

/// Whether `text` is 1 to 63 of `a-z`, `0-9` and `-`, with no `-` at either end.
pub fn is_dns_label(text: &str) -> bool {
    (1..=63).contains(&text.len())
        && text.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-')
        && !text.starts_with('-')
        && !text.ends_with('-')
}

/// Whether `text` is DNS labels joined by dots, with at most 253 characters in all.
pub fn is_dns_name(text: &str) -> bool {
    text.len() <= 253 && text.split('.').all(is_dns_label)
}

/// Whether `text` is safe as one segment of a URL. The API server checks each kind's stricter rules.
pub fn is_object_name(text: &str) -> bool {
    (1..=253).contains(&text.len())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._:@".contains(&byte))
        && !matches!(text, "." | "..")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_that_could_leave_their_url_segment_are_refused() {
        for name in ["", ".", "..", "a/b", "a%2Fb", "a?watch=1", "a#b", "a b", "a\n", &"a".repeat(254)] {
            assert!(!is_object_name(name), "{name:?}");
        }
        assert!(is_object_name("system:node.a-b"));
    }

    #[test]
    fn a_custom_kind_under_k8s_io_is_not_built_in() {
        let is_built_in = |api_version| crate::fixtures::resource(api_version, "A", true).is_built_in();
        assert_eq!(["v1", "autoscaling/v2", "networking.k8s.io/v1"].map(is_built_in), [true; 3]);
        assert_eq!(["autoscaling.k8s.io/v1", "gateway.networking.k8s.io/v1", "a.io/v1"].map(is_built_in), [false; 3]);
    }

    #[test]
    fn kinds_are_validated_before_use() {
        for (api_version, kind) in [("", "Pod"), ("/v1", "Pod"), ("a/b/c", "Pod"), ("../v1", "Pod"), ("v1", "Pod/exec")]
        {
            assert!(Kind::parse(api_version, kind).is_err(), "{api_version} {kind}");
        }
        assert_eq!(Kind::parse("apps/v1", "Deployment").unwrap().group, "apps");
    }
}
