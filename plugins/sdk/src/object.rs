//! A Kubernetes object with a spec of the plugin's own type.

use std::collections::BTreeMap;

use serde::de::value::MapDeserializer;
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::{Kind, Ref};

/// Read into small types of your own: deserialising k8s-openapi's adds hundreds of kilobytes to a module.
///
/// A missing `spec` is read as an empty one.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Object<Spec = Value, Status = Value> {
    pub api_version: String,
    pub kind: String,
    pub metadata: Metadata,
    pub spec: Spec,
    pub status: Option<Status>,
}

/// The parts of `metadata` that plugins use.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Metadata {
    pub name: String,
    /// Empty for a cluster-scoped object.
    pub namespace: String,
    pub uid: String,
    pub resource_version: String,
    pub generation: i64,
    pub creation_timestamp: Option<String>,
    pub deletion_timestamp: Option<String>,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    pub owner_references: Vec<OwnerReference>,
}

/// One entry of `metadata.ownerReferences`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct OwnerReference {
    pub api_version: String,
    pub kind: String,
    pub name: String,
    pub uid: String,
    pub controller: bool,
}

impl OwnerReference {
    /// Whether it names this object, in any API group. The uid is left out, so that a restored owner still counts.
    pub fn is(&self, kind: &str, name: &str) -> bool {
        self.kind == kind && self.name == name
    }

    /// As [`is`](Self::is), but only in the API group of `kind`. The version does not matter.
    pub fn refers_to(&self, kind: &Kind, name: &str) -> bool {
        self.name == name && qualified(&self.api_version, &self.kind) == qualified(kind.api_version(), kind.kind())
    }
}

impl Metadata {
    /// The value of one label.
    pub fn label(&self, key: &str) -> Option<&str> {
        self.labels.get(key).map(String::as_str)
    }

    /// The value of one annotation.
    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.annotations.get(key).map(String::as_str)
    }

    /// The owner that controls the object.
    pub fn controller(&self) -> Option<&OwnerReference> {
        self.owner_references.iter().find(|owner| owner.controller)
    }

    /// Whether the host marked it as a child of `parent`, or of an earlier object of that kind and name.
    ///
    /// A copy under another name or in another namespace is no child. Metadata does not tell its object's kind, so use
    /// [`is_child_as`](Self::is_child_as) to rule out a copy of another kind too.
    pub fn is_child_of<Spec, Status>(&self, parent: &Object<Spec, Status>) -> bool {
        let kind = qualified(&parent.api_version, &parent.kind);
        let namespace = if parent.namespace().is_empty() { String::new() } else { format!("{}/", parent.namespace()) };
        self.annotation("tenon.dev/parent-ref") == Some(&format!("{kind}/{namespace}{}", parent.name()))
            && !self.is_marked_with_another_name()
    }

    /// As [`is_child_of`](Self::is_child_of), for an object that was read as `kind`. Use this to decide what to delete
    /// or take over, since controllers copy annotations to objects of the same name and another kind.
    pub fn is_child_as<Spec, Status>(&self, kind: &Kind, parent: &Object<Spec, Status>) -> bool {
        self.is_child_of(parent) && !self.has_copied_marks(kind)
    }

    /// Whether the host's annotations on this object, which was read as `kind`, were written for another object.
    /// Its owner references may then be copies too.
    pub fn has_copied_marks(&self, kind: &Kind) -> bool {
        let own_kind = qualified(kind.api_version(), kind.kind());
        self.is_marked_with_another_name() || self.annotation("tenon.dev/kind").is_some_and(|marked| marked != own_kind)
    }

    fn is_marked_with_another_name(&self) -> bool {
        self.annotation("tenon.dev/name").is_some_and(|marked| marked != format!("{}/{}", self.namespace, self.name))
    }

    /// Whether the object's deletion has begun.
    pub fn is_deleting(&self) -> bool {
        self.deletion_timestamp.is_some()
    }
}

/// `Kind.group`, or `Kind` alone in the core group.
fn qualified(api_version: &str, kind: &str) -> String {
    match api_version.split_once('/') {
        Some((group, _)) => format!("{kind}.{group}"),
        None => kind.to_owned(),
    }
}

impl<Spec, Status> Object<Spec, Status> {
    /// `metadata.name`.
    pub fn name(&self) -> &str {
        &self.metadata.name
    }

    /// `metadata.namespace`, which is empty for a cluster-scoped object.
    pub fn namespace(&self) -> &str {
        &self.metadata.namespace
    }

    /// A reference to this object.
    pub fn reference(&self) -> Ref {
        let reference = Kind::owned(&self.api_version, &self.kind).named(self.name());
        if self.namespace().is_empty() { reference } else { reference.in_namespace(self.namespace()) }
    }
}

impl<'de, Spec: DeserializeOwned, Status: DeserializeOwned> Deserialize<'de> for Object<Spec, Status> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Stored<Spec, Status> {
            #[serde(default)]
            api_version: String,
            #[serde(default)]
            kind: String,
            metadata: Metadata,
            spec: Option<Spec>,
            status: Option<Status>,
        }
        let Stored { api_version, kind, metadata, spec, status } = Stored::deserialize(deserializer)?;
        let empty = MapDeserializer::<_, D::Error>::new(std::iter::empty::<((), ())>());
        let spec = spec
            .map_or_else(|| Spec::deserialize(empty), Ok)
            .map_err(|error| D::Error::custom(format!("spec: {error}")))?;
        Ok(Self { api_version, kind, metadata, spec, status })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn marks_that_were_written_for_another_object_make_no_child() {
        let parent = json!({"apiVersion": "a.io/v1", "kind": "Widget", "metadata": {"name": "web"}});
        let parent: Object = serde_json::from_value(parent).unwrap();
        for (kind, namespace, name_mark, kind_mark, by_name, by_name_and_kind) in [
            (Kind::SECRET, "shop", Some("shop/a"), Some("Secret"), true, true),
            (Kind::JOB, "shop", Some("shop/a"), Some("Job.batch"), true, true),
            (Kind::NAMESPACE, "", Some("/a"), Some("Namespace"), true, true),
            (Kind::SECRET, "shop", Some("shop/a"), None, true, true),
            (Kind::SECRET, "shop", None, None, true, true),
            (Kind::SECRET, "shop", Some("shop/b"), Some("Secret"), false, false),
            (Kind::SECRET, "shop", Some("other/a"), None, false, false),
            (Kind::SECRET, "shop", Some("shop/a"), Some("Secret.b.io"), true, false),
            (Kind::SECRET, "shop", Some("shop/a"), Some("ConfigMap"), true, false),
        ] {
            let marks = [
                ("tenon.dev/parent-ref", Some("Widget.a.io/web")),
                ("tenon.dev/name", name_mark),
                ("tenon.dev/kind", kind_mark),
            ];
            let annotations = marks.into_iter().filter_map(|(key, value)| Some((key.into(), value?.into()))).collect();
            let live = Metadata { name: "a".into(), namespace: namespace.into(), annotations, ..Metadata::default() };
            assert_eq!(live.is_child_of(&parent), by_name, "{live:?}");
            assert_eq!(live.is_child_as(&kind, &parent), by_name_and_kind, "{live:?}");
        }
    }

    #[test]
    fn an_owner_is_told_by_its_group_and_not_its_version() {
        let owner = |api_version: &str| OwnerReference {
            api_version: api_version.into(),
            kind: "Job".into(),
            name: "a".into(),
            ..OwnerReference::default()
        };
        let verdicts = ["batch/v1", "batch/v2", "b.io/v1", "v1"].map(|it| owner(it).refers_to(&Kind::JOB, "a"));
        assert_eq!(verdicts, [true, true, false, false]);
    }
}
