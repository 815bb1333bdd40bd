//! A Kubernetes object with a spec of the plugin's own type.

use std::collections::BTreeMap;

use serde::de::value::MapDeserializer;
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::{Kind, Ref};

/// A Kubernetes object whose `spec` and `status` are read into types of your own.
///
/// Keep those types small, with only the fields that you use: deserialising a k8s-openapi type adds hundreds of
/// kilobytes to a module.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Object<Spec = Value, Status = Value> {
    /// The object's group and version, such as `apps/v1`.
    pub api_version: String,
    /// The object's kind, such as `Deployment`.
    pub kind: String,
    /// The object's name, labels, owners and other metadata.
    pub metadata: Metadata,
    /// The desired state. A missing `spec` is read as an empty one.
    pub spec: Spec,
    /// The observed state, or `None` if nobody has written one yet.
    pub status: Option<Status>,
}

/// The parts of `metadata` that plugins use.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Metadata {
    /// The object's name.
    pub name: String,
    /// The object's namespace, which is empty for a cluster-scoped object.
    pub namespace: String,
    /// Tells this object from an earlier or later one of the same name.
    pub uid: String,
    /// An opaque value that changes with every write to the object.
    pub resource_version: String,
    /// Counts the changes to the desired state. It is 0 for a kind that keeps no such count.
    pub generation: i64,
    /// When the object was created, in RFC 3339.
    pub creation_timestamp: Option<String>,
    /// When the object is due to be deleted, in RFC 3339. It is set once its deletion has begun.
    pub deletion_timestamp: Option<String>,
    /// All of the object's labels.
    pub labels: BTreeMap<String, String>,
    /// The object's annotations, without kubectl's last-applied one.
    pub annotations: BTreeMap<String, String>,
    /// The objects whose deletion makes Kubernetes delete this one.
    pub owner_references: Vec<OwnerReference>,
}

/// One entry of `metadata.ownerReferences`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct OwnerReference {
    /// The owner's group and version.
    pub api_version: String,
    /// The owner's kind.
    pub kind: String,
    /// The owner's name. A namespaced owner is in the same namespace as the object that it owns.
    pub name: String,
    /// The owner's uid.
    pub uid: String,
    /// Whether this owner manages the object. At most one owner does.
    pub controller: bool,
}

impl OwnerReference {
    /// Returns whether the owner has this kind and name, in any API group. The uid is not compared, so an owner that
    /// was restored from a backup still matches.
    pub fn is(&self, kind: &str, name: &str) -> bool {
        self.kind == kind && self.name == name
    }

    /// Works as [`is`](Self::is) does, but also compares the API group. The version does not matter.
    pub fn refers_to(&self, kind: &Kind, name: &str) -> bool {
        self.name == name && qualified(&self.api_version, &self.kind) == qualified(kind.api_version(), kind.kind())
    }
}

impl Metadata {
    /// Returns the value of one label.
    pub fn label(&self, key: &str) -> Option<&str> {
        self.labels.get(key).map(String::as_str)
    }

    /// Returns the value of one annotation.
    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.annotations.get(key).map(String::as_str)
    }

    /// Returns the owner that manages the object, if it has one.
    pub fn controller(&self) -> Option<&OwnerReference> {
        self.owner_references.iter().find(|owner| owner.controller)
    }

    /// Returns whether the host annotated this object as a child of `parent`, or of an earlier object with the same
    /// kind and name.
    ///
    /// A copy of a child under another name or in another namespace does not count. Metadata does not include its
    /// object's kind, so use [`is_child_as`](Self::is_child_as) to rule out a copy of another kind too.
    pub fn is_child_of<Spec, Status>(&self, parent: &Object<Spec, Status>) -> bool {
        let kind = qualified(&parent.api_version, &parent.kind);
        let namespace = if parent.namespace().is_empty() { String::new() } else { format!("{}/", parent.namespace()) };
        self.annotation("tenon.dev/parent-ref") == Some(&format!("{kind}/{namespace}{}", parent.name()))
            && !self.is_annotated_with_another_name()
    }

    /// Works as [`is_child_of`](Self::is_child_of) does, and also checks that the annotations were written for an
    /// object of `kind`, which is the kind that you read. Use this to decide what to delete or take over, since some
    /// controllers copy annotations to an object of the same name and another kind.
    pub fn is_child_as<Spec, Status>(&self, kind: &Kind, parent: &Object<Spec, Status>) -> bool {
        self.is_child_of(parent) && !self.has_copied_marks(kind)
    }

    /// Returns whether the `tenon.dev/` annotations on this object were copied from another object. Its owner
    /// references may then be copies too. `kind` is the kind that you read it as.
    pub fn has_copied_marks(&self, kind: &Kind) -> bool {
        let own_kind = qualified(kind.api_version(), kind.kind());
        self.is_annotated_with_another_name()
            || self.annotation("tenon.dev/kind").is_some_and(|stated| stated != own_kind)
    }

    fn is_annotated_with_another_name(&self) -> bool {
        self.annotation("tenon.dev/name").is_some_and(|stated| stated != format!("{}/{}", self.namespace, self.name))
    }

    /// Returns whether the object's deletion has begun.
    pub fn is_deleting(&self) -> bool {
        self.deletion_timestamp.is_some()
    }
}

/// Returns `Kind.group`, or `Kind` alone in the core group.
fn qualified(api_version: &str, kind: &str) -> String {
    match api_version.split_once('/') {
        Some((group, _)) => format!("{kind}.{group}"),
        None => kind.to_owned(),
    }
}

impl<Spec, Status> Object<Spec, Status> {
    /// Returns `metadata.name`.
    pub fn name(&self) -> &str {
        &self.metadata.name
    }

    /// Returns `metadata.namespace`, which is empty for a cluster-scoped object.
    pub fn namespace(&self) -> &str {
        &self.metadata.namespace
    }

    /// Returns a reference to this object, for use in a read or a plan entry.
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
    fn annotations_that_were_written_for_another_object_make_no_child() {
        let parent = json!({"apiVersion": "a.io/v1", "kind": "Widget", "metadata": {"name": "web"}});
        let parent: Object = serde_json::from_value(parent).unwrap();
        for (kind, namespace, name_annotation, kind_annotation, by_name, by_name_and_kind) in [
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
            let stated = [
                ("tenon.dev/parent-ref", Some("Widget.a.io/web")),
                ("tenon.dev/name", name_annotation),
                ("tenon.dev/kind", kind_annotation),
            ];
            let annotations = stated.into_iter().filter_map(|(key, value)| Some((key.into(), value?.into()))).collect();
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
