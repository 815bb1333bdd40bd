//! A live object as the host caches it: compact JSON text, and the few metadata fields that the host acts on.

use std::cmp::Ordering;
use std::num::NonZeroU32;

use compact_str::CompactString;
use memchr::memmem;
use serde::de::Error as _;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use crate::k8s::pairs::{LAST_APPLIED, Pairs};
use crate::k8s::pairs::{is_kept_apart, is_left_in_body};
use crate::k8s::shallow::{ShallowMap, Text};
use crate::k8s::shared_text::SharedText;
use crate::names::{PARENT_LABEL, PLUGIN_LABEL};
use crate::{Resource, json};

/// A resourceVersion. It is ordered as a decimal number of any length, so a longer one is later.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Version(pub CompactString);

impl Ord for Version {
    fn cmp(&self, other: &Self) -> Ordering {
        (self.0.len(), &self.0).cmp(&(other.0.len(), &other.0))
    }
}

impl PartialOrd for Version {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// One entry of `metadata.ownerReferences`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Owner {
    /// The owner's group and version.
    pub api_version: Box<str>,
    /// The owner's kind.
    pub kind: CompactString,
    /// The owner's name.
    pub name: CompactString,
    /// The owner's uid, by which the garbage collector tells whether it still exists.
    pub uid: Box<str>,
    /// True for the one owner that manages the object.
    pub controller: Option<bool>,
}

/// An object that the API server has stored. Its body is kept as JSON text, and parsed only on demand.
#[derive(Clone, Debug)]
pub struct Object {
    /// The object's namespace, which is empty for a cluster-scoped object.
    pub namespace: CompactString,
    /// The object's name, which is never empty.
    pub name: CompactString,
    /// Tells this object from an earlier or later one of the same name.
    pub uid: Box<str>,
    /// The resourceVersion at which the object was read.
    pub version: Version,
    /// `metadata.generation`, for the kinds that have one.
    pub generation: Option<i64>,
    /// Whether the object has a `deletionTimestamp`.
    pub deleting: bool,
    /// Whether it is a Secret that holds a service-account or bootstrap token. No plugin may touch those.
    pub is_token_secret: bool,
    /// All of the object's labels.
    pub labels: Pairs,
    /// The annotations under `tenon.dev/`, except the long `tenon.dev/fields`. The others are in the body.
    pub annotations: Pairs,
    /// Where in the body its owner references start, if it has any.
    owners_at: Option<NonZeroU32>,
    /// The finalizers that must be removed before the object can go.
    pub finalizers: Box<[Box<str>]>,
    /// Whether the body has annotations besides those, so that an eviction must parse it.
    has_other_annotations: bool,
    body: Body,
}

#[derive(Clone, Debug)]
enum Body {
    Whole {
        /// The object as a plugin sees it.
        json: Box<str>,
        /// It is empty if it was not kept.
        managed_fields: SharedText,
    },
    /// What is still needed of the body.
    Evicted { annotations_for_selectors: Pairs, owners: Box<[Owner]> },
}

impl Object {
    /// Parses what the API server sent. To save memory, it keeps `managedFields` only if the host is one of the
    /// managers.
    pub fn parse(resource: &Resource, json: &str) -> serde_json::Result<Self> {
        Self::parse_keeping(resource, json, |managed_fields| managed_fields.contains("\"tenon/"))
    }

    /// Parses what the API server sent, and keeps `managedFields` whoever the managers are.
    pub fn parse_with_managers(resource: &Resource, json: &str) -> serde_json::Result<Self> {
        Self::parse_keeping(resource, json, |_| true)
    }

    fn parse_keeping(resource: &Resource, json: &str, keeps: fn(&str) -> bool) -> serde_json::Result<Self> {
        let (mut root, mut metadata) = ShallowMap::with_metadata(json)?;
        let mut annotations: ShallowMap = metadata.read("annotations")?;
        let managed_fields = metadata.remove("managedFields").filter(|json| keeps(json));
        let mut object = Self {
            namespace: metadata.read("namespace")?,
            name: metadata.read("name")?,
            uid: metadata.read("uid")?,
            version: metadata.read("resourceVersion")?,
            generation: metadata.read("generation")?,
            deleting: metadata.read::<Option<Text>>("deletionTimestamp")?.is_some(),
            is_token_secret: resource.is_secret()
                && root.read::<Option<Text>>("type")?.is_some_and(|kind| is_token_type(&kind.0)),
            labels: Pairs::parse(&metadata.read("labels")?, |_| true)?,
            annotations: Pairs::parse(&annotations, is_kept_apart)?,
            owners_at: None,
            finalizers: metadata.read("finalizers")?,
            has_other_annotations: annotations.fields().any(|(key, _)| is_left_in_body(key)),
            body: Body::Evicted { annotations_for_selectors: Pairs::default(), owners: Box::default() },
        };
        if object.name.is_empty() {
            return Err(serde_json::Error::custom("the object has no metadata.name"));
        }

        // Most objects are never asked for their owners, but one with malformed ones must be refused now.
        metadata.read::<Vec<Owner>>("ownerReferences")?;

        let remaining = annotations.remove(LAST_APPLIED).map(|_| annotations.to_json()).transpose()?;
        if annotations.is_empty() {
            metadata.remove("annotations");
        } else if let Some(remaining) = &remaining {
            metadata.set("annotations", remaining);
        }
        // The items of a built-in kind's list come without apiVersion and kind.
        let stated = [
            ("apiVersion", serde_json::to_string(&resource.api_version)?),
            ("kind", serde_json::to_string(&resource.kind)?),
            ("metadata", metadata.to_json()?),
        ];
        stated.iter().for_each(|(key, json)| root.set(key, json));
        let managed_fields = managed_fields.map(SharedText::new).unwrap_or_default();
        let json = root.to_json()?;
        // The same text anywhere else in the body would parse the same.
        let owners_at =
            metadata.get("ownerReferences").and_then(|owners| memmem::find(json.as_bytes(), owners.as_bytes()));
        object.owners_at = owners_at.and_then(|at| NonZeroU32::new(at.try_into().ok()?));
        object.body = Body::Whole { json: json.into(), managed_fields };
        Ok(object)
    }

    /// Returns the object as a plugin sees it, without `managedFields` and the last-applied annotation.
    pub fn json(&self) -> &str {
        match &self.body {
            Body::Whole { json, .. } => json,
            Body::Evicted { .. } => "",
        }
    }

    /// Parses the whole body. Returns null if it has been evicted, or is nested too deeply to parse safely.
    pub fn value(&self) -> Value {
        serde_json::from_str(self.json()).unwrap_or_default()
    }

    /// Parses one top-level field, without building the others. Returns null if it is missing.
    pub fn field(&self, key: &str) -> Value {
        serde_json::from_str::<ShallowMap>(self.json()).and_then(|root| root.read(key)).unwrap_or_default()
    }

    /// The paths at which the status of `later` differs. It parses only the fields that both have, and that differ.
    pub fn status_differences(&self, later: &Self) -> Vec<String> {
        let [before, after] = [self, later].map(|object| -> ShallowMap {
            serde_json::from_str::<ShallowMap>(object.json()).and_then(|root| root.read("status")).unwrap_or_default()
        });
        let mut paths = Vec::new();
        for (key, _) in before.fields().chain(after.fields().filter(|(key, _)| before.get(key).is_none())) {
            let path = format!("status.{key}");
            if before.get(key).is_none() || after.get(key).is_none() {
                paths.push(path);
            } else if before.get(key) != after.get(key) {
                let [old, new] = [&before, &after].map(|status| status.read(key).unwrap_or_default());
                paths.extend(json::differences_below(path, &old, &new));
            }
        }
        paths
    }

    /// Whether `later` has another status, and nothing else is new in it but its resourceVersion.
    pub fn differs_only_in_status(&self, later: &Self) -> bool {
        let [before, after] = [self, later].map(|object| {
            let (mut root, mut metadata) = ShallowMap::with_metadata(object.json()).ok()?;
            metadata.remove("resourceVersion");
            Some((root.remove("status"), root, metadata))
        });
        before
            .zip(after)
            .is_some_and(|(before, after)| before.0 != after.0 && (before.1, before.2) == (after.1, after.2))
    }

    /// Parses the entries of `managedFields`. There are none if they were not kept.
    pub fn managed_fields(&self) -> Vec<Value> {
        let Body::Whole { managed_fields, .. } = &self.body else { return Vec::new() };
        serde_json::from_str(&managed_fields.text()).unwrap_or_default()
    }

    /// Drops the body and `managedFields`, so that a cache need not keep data that no plugin reads. The public fields
    /// and the owners stay.
    pub fn evict_body(&mut self) {
        self.body =
            Body::Evicted { annotations_for_selectors: self.annotations_for_selectors(), owners: self.owners().into() };
    }

    /// Whether the body is there. It is false after [`Self::evict_body`].
    pub fn has_body(&self) -> bool {
        matches!(self.body, Body::Whole { .. })
    }

    /// The annotations that [`Self::annotations`] lacks. A value that no selector could state is replaced by another such.
    pub fn annotations_for_selectors(&self) -> Pairs {
        match &self.body {
            Body::Whole { .. } if !self.has_other_annotations => Pairs::default(),
            Body::Whole { json, .. } => {
                let annotations =
                    ShallowMap::with_metadata(json).and_then(|(_, metadata)| metadata.read("annotations"));
                Pairs::parse_for_selectors(&annotations.unwrap_or_default())
            }
            Body::Evicted { annotations_for_selectors, .. } => annotations_for_selectors.clone(),
        }
    }

    /// Parses the object's owner references.
    pub fn owners(&self) -> Vec<Owner> {
        match (&self.body, self.owners_at) {
            (Body::Evicted { owners, .. }, _) => owners.to_vec(),
            (Body::Whole { json, .. }, Some(at)) => {
                Vec::deserialize(&mut serde_json::Deserializer::from_str(&json[at.get() as usize..]))
                    .unwrap_or_default()
            }
            (Body::Whole { .. }, None) => Vec::new(),
        }
    }

    /// Returns the owner that manages the object, if it has one.
    pub fn controller(&self) -> Option<Owner> {
        self.owners().into_iter().find(|owner| owner.controller == Some(true))
    }

    /// Whether `later` is the same object and still belongs to whom it did. It compares the uid, the owner references,
    /// the host's labels, [`Self::annotations`], and whether deletion has begun.
    pub fn has_same_ownership(&self, later: &Self) -> bool {
        let host_labels =
            |object: &Self| [PLUGIN_LABEL, PARENT_LABEL].map(|key| object.labels.get(key).map(str::to_owned));
        (&self.uid, self.deleting, &self.annotations, self.owners(), host_labels(self))
            == (&later.uid, later.deleting, &later.annotations, later.owners(), host_labels(later))
    }

    /// Whether the object has the finalizer of this name.
    pub fn has_finalizer(&self, name: &str) -> bool {
        self.finalizers.iter().any(|finalizer| **finalizer == *name)
    }
}

/// Whether a Secret of this `type` holds a credential for the API server itself.
pub fn is_token_type(secret_type: &str) -> bool {
    matches!(secret_type, "kubernetes.io/service-account-token" | "bootstrap.kubernetes.io/token")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fixtures::{live, secrets};

    #[test]
    fn guests_see_neither_managed_fields_nor_last_applied() {
        let metadata =
            json!({"name": "a", "annotations": {LAST_APPLIED: "hunter2"}, "managedFields": [{"manager": "tenon/x"}]});
        let object = live(&secrets(), json!({"metadata": metadata}));
        assert_eq!(object.value(), json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a"}}));
        assert_eq!(object.managed_fields().len(), 1);
    }

    #[test]
    fn odd_text_in_keys_and_values_stays_as_it_is() {
        let odd = "a\"\\\u{0}\u{ff}\n";
        let pairs = json!({"tenon.dev/a": odd, "tenon.dev/b": "", "metadata": "x", odd: "y"});
        let seen =
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a", "annotations": pairs}, odd: 1});
        let object =
            live(&secrets(), crate::json::merged(&seen, &json!({"metadata": {"annotations": {LAST_APPLIED: ""}}})));
        assert_eq!(object.json(), seen.to_string());
        assert_eq!(
            ["tenon.dev/a", "tenon.dev/b", odd, ""].map(|key| object.annotations.get(key)),
            [Some(odd), Some(""), None, None]
        );
    }

    #[test]
    fn the_owners_are_those_in_the_metadata_and_outlast_an_eviction() {
        let [ours, decoy] = ["é", "decoy"].map(|name| json!([{"name": name, "controller": true}]));
        let metadata = json!({"name": "a", "ownerReferences": ours});
        let mut object = live(&secrets(), json!({"data": {"ownerReferences": decoy}, "metadata": metadata}));
        assert_eq!(object.controller().unwrap().name, "é");
        object.evict_body();
        assert_eq!(object.controller().unwrap().name, "é");
        assert_eq!(live(&secrets(), json!({"metadata": {"name": "a", "ownerReferences": null}})).owners(), []);
    }

    #[test]
    fn deep_nesting_does_not_hide_the_rest_of_an_object() {
        let deep = format!("{}{}", "[".repeat(5000), "]".repeat(5000));
        let json = format!(r#"{{"metadata":{{"name":"a"}},"spec":{deep},"status":{{"n":1}}}}"#);
        assert_eq!(Object::parse(&secrets(), &json).unwrap().field("status"), json!({"n": 1}));
    }

    #[test]
    fn a_status_differs_in_the_fields_that_came_went_or_changed() {
        let with = |status| live(&secrets(), json!({"metadata": {"name": "a"}, "status": status}));
        let before = with(json!({"gone": 1, "list": [{"a": 1, "b": 1}], "same": {"a": 1}}));
        let after = with(json!({"list": [{"a": 1, "b": 2}], "new": {"a": 1}, "same": {"a": 1}}));
        assert_eq!(before.status_differences(&after), ["status.gone", "status.list[0].b", "status.new"]);
        assert_eq!(with(Value::Null).status_differences(&after), ["status.list", "status.new", "status.same"]);
    }

    #[test]
    fn a_change_beside_the_status_is_not_one_of_the_status_alone() {
        let before = json!({"metadata": {"name": "a", "resourceVersion": "1"}, "spec": 1, "status": 1});
        let is_status_alone = |patch: Value| {
            let after = crate::json::merged(&before, &json!({"metadata": {"resourceVersion": "2"}}));
            live(&secrets(), before.clone())
                .differs_only_in_status(&live(&secrets(), crate::json::merged(&after, &patch)))
        };
        assert_eq!([json!({"status": 2}), json!({"status": null})].map(is_status_alone), [true; 2]);
        let others =
            [json!({}), json!({"status": 2, "spec": 2}), json!({"status": 2, "metadata": {"labels": {"a": "b"}}})];
        assert_eq!(others.map(is_status_alone), [false; 3]);
    }

    #[test]
    fn versions_order_as_numbers() {
        assert!(Version("100".into()) > Version("99".into()));
    }
}
