//! Names of kinds and of objects.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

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

/// A kind as someone asks for it, served or not.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Kind {
    pub group: String,
    /// `None` is whichever version the server prefers.
    pub version: Option<String>,
    pub kind: String,
}

impl Kind {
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

pub fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

/// A kind that the cluster serves.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Resource {
    pub api_version: String,
    pub kind: String,
    pub plural: String,
    pub namespaced: bool,
    /// Whether it has the `status` subresource.
    pub has_status: bool,
}

impl Resource {
    pub fn group(&self) -> &str {
        group_of(&self.api_version)
    }

    pub fn version(&self) -> &str {
        self.api_version.rsplit('/').next().unwrap_or_default()
    }

    pub fn is(&self, group: &str, kind: &str) -> bool {
        self.kind == kind && self.group() == group
    }

    pub fn is_secret(&self) -> bool {
        self.is("", "Secret")
    }

    /// Whether clusters hold many large ones that no plugin reads, so that a cache should keep only those in use.
    pub fn is_bulky(&self) -> bool {
        self.is_secret() || self.is("", "ConfigMap")
    }

    pub fn is_volume(&self) -> bool {
        self.is("", "PersistentVolume") || self.is("", "PersistentVolumeClaim")
    }

    /// Whether Kubernetes itself defines it, rather than a CRD.
    pub fn is_built_in(&self) -> bool {
        // A CRD's group must have a dot, but may end in k8s.io too, as autoscaling.k8s.io does.
        let group = self.group();
        !group.contains('.') || group.strip_suffix(".k8s.io").is_some_and(|area| BUILT_IN_AREAS.contains(&area))
    }

    /// `Kind.group`, or `Kind` in the core group.
    pub fn qualified_kind(&self) -> String {
        match self.group() {
            "" => self.kind.clone(),
            group => [&self.kind, ".", group].concat(),
        }
    }

    /// `namespace` is ignored for a cluster-scoped kind.
    pub fn target(self: &Arc<Self>, namespace: &str, name: &str) -> Target {
        let namespace = if self.namespaced { namespace } else { "" };
        Target { resource: self.clone(), namespace: namespace.into(), name: name.into() }
    }
}

/// One object's address. Two versions of a kind address the same object, so they compare equal.
#[derive(Clone, Debug)]
pub struct Target {
    pub resource: Arc<Resource>,
    /// Empty for a cluster-scoped kind.
    pub namespace: String,
    pub name: String,
}

impl Target {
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

pub fn is_dns_label(text: &str) -> bool {
    (1..=63).contains(&text.len())
        && text.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-')
        && !text.starts_with('-')
        && !text.ends_with('-')
}

pub fn is_dns_name(text: &str) -> bool {
    text.len() <= 253 && text.split('.').all(is_dns_label)
}

/// Whether `text` is safe as one segment of a URL. Each kind's finer rules are the API server's.
pub fn is_object_name(text: &str) -> bool {
    (1..=253).contains(&text.len())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._:@".contains(&byte))
        && !matches!(text, "." | "..")
}

/// Untrusted text as it may stand in a message: short, quoted and on one line.
pub fn quote(text: &str) -> String {
    format!("{:?}", crate::fault::clip(text, 80))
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
