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
    pub fn is_child_of<Spec, Status>(&self, parent: &Object<Spec, Status>) -> bool {
        let group = parent.api_version.split_once('/').map(|(group, _)| format!(".{group}")).unwrap_or_default();
        let namespace = if parent.namespace().is_empty() { String::new() } else { format!("{}/", parent.namespace()) };
        self.annotation("tenon.dev/parent-ref") == Some(&format!("{}{group}/{namespace}{}", parent.kind, parent.name()))
    }

    /// Whether the object's deletion has begun.
    pub fn is_deleting(&self) -> bool {
        self.deletion_timestamp.is_some()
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
