//! A live object, kept as compact JSON text beside the few facts that the host acts on.

mod level;

use std::cmp::Ordering;

use serde::de::Error as _;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use self::level::{Level, Text};
use crate::child::{PARENT_LABEL, PLUGIN_LABEL};
use crate::{HOST_PREFIX, Resource};

pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// A resourceVersion. They are decimal numbers of any length, so the longer one is the later.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Version(pub Box<str>);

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

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Owner {
    pub api_version: Box<str>,
    pub kind: Box<str>,
    pub name: Box<str>,
    pub uid: Box<str>,
    pub controller: Option<bool>,
}

/// A few keys and values in one allocation, each ended by a byte that no text holds.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Pairs(Box<[u8]>);

impl Pairs {
    const END: u8 = 0xFF;

    pub fn get(&self, key: &str) -> Option<&str> {
        let mut parts = self.0.split(|byte| *byte == Self::END);
        let mut pairs = std::iter::from_fn(|| parts.next().zip(parts.next()));
        pairs.find(|(name, _)| *name == key.as_bytes()).and_then(|(_, value)| str::from_utf8(value).ok())
    }

    fn push(bytes: &mut Vec<u8>, key: &str, value: &str) {
        for text in [key, value] {
            bytes.extend_from_slice(text.as_bytes());
            bytes.push(Self::END);
        }
    }

    /// Those of the level's strings whose keys start with `prefix`.
    fn parse(level: &Level, prefix: &str) -> serde_json::Result<Self> {
        let wanted = || level.fields().filter(|(key, _)| key.starts_with(prefix));
        // A value's two quotes make room for the two ends.
        let mut bytes = Vec::with_capacity(wanted().map(|(key, json)| key.len() + json.len()).sum());
        for (key, json) in wanted() {
            Self::push(&mut bytes, key, &serde_json::from_str::<Text>(json)?.0);
        }
        Ok(Self(bytes.into()))
    }
}

impl<K: Into<Box<str>>, V: Into<Box<str>>> FromIterator<(K, V)> for Pairs {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        let mut bytes = Vec::new();
        pairs.into_iter().for_each(|(key, value)| Self::push(&mut bytes, &key.into(), &value.into()));
        Self(bytes.into())
    }
}

#[derive(Clone, Debug)]
pub struct Object {
    /// Empty for a cluster-scoped object.
    pub namespace: Box<str>,
    pub name: Box<str>,
    pub uid: Box<str>,
    pub version: Version,
    pub generation: Option<i64>,
    pub deleting: bool,
    /// A service-account or bootstrap token, which no plugin may touch.
    pub is_token: bool,
    pub labels: Pairs,
    /// The annotations under `tenon.dev/`.
    pub marks: Pairs,
    pub owners: Box<[Owner]>,
    pub finalizers: Box<[Box<str>]>,
    /// What a guest sees. Empty once the body is shed.
    json: Box<str>,
    managed_fields: Box<str>,
}

impl Object {
    /// Parses what the API server sent. `managedFields` is kept only if the host is one of the managers.
    pub fn parse(resource: &Resource, json: &str) -> serde_json::Result<Self> {
        Self::parse_keeping(resource, json, |managed_fields| managed_fields.contains("\"tenon/"))
    }

    pub fn parse_with_managers(resource: &Resource, json: &str) -> serde_json::Result<Self> {
        Self::parse_keeping(resource, json, |_| true)
    }

    fn parse_keeping(resource: &Resource, json: &str, keeps: fn(&str) -> bool) -> serde_json::Result<Self> {
        let (mut root, mut metadata) = Level::with_metadata(json)?;
        let mut annotations: Level = metadata.read("annotations")?;
        let mut object = Self {
            namespace: metadata.read("namespace")?,
            name: metadata.read("name")?,
            uid: metadata.read("uid")?,
            version: metadata.read("resourceVersion")?,
            generation: metadata.read("generation")?,
            deleting: metadata.read::<Option<Text>>("deletionTimestamp")?.is_some(),
            is_token: resource.is_secret()
                && root.read::<Option<Text>>("type")?.is_some_and(|kind| is_token_type(&kind.0)),
            labels: Pairs::parse(&metadata.read("labels")?, "")?,
            marks: Pairs::parse(&annotations, HOST_PREFIX)?,
            owners: metadata.read("ownerReferences")?,
            finalizers: metadata.read("finalizers")?,
            json: Box::default(),
            managed_fields: metadata.remove("managedFields").filter(|json| keeps(json)).unwrap_or_default().into(),
        };
        if object.name.is_empty() {
            return Err(serde_json::Error::custom("the object has no metadata.name"));
        }

        let rest = annotations.remove(LAST_APPLIED).map(|_| annotations.to_json()).transpose()?;
        if annotations.is_empty() {
            metadata.remove("annotations");
        } else if let Some(rest) = &rest {
            metadata.set("annotations", rest);
        }
        // The items of a built-in kind's list come without apiVersion and kind.
        let stated = [
            ("apiVersion", serde_json::to_string(&resource.api_version)?),
            ("kind", serde_json::to_string(&resource.kind)?),
            ("metadata", metadata.to_json()?),
        ];
        stated.iter().for_each(|(key, json)| root.set(key, json));
        object.json = root.to_json()?.into();
        Ok(object)
    }

    /// The object as a guest sees it: no `managedFields` and no last-applied annotation.
    pub fn json(&self) -> &str {
        &self.json
    }

    /// The whole tree, or null if it is nested too deeply to parse safely.
    pub fn value(&self) -> Value {
        serde_json::from_str(&self.json).unwrap_or_default()
    }

    /// One top-level field, without building the others.
    pub fn field(&self, key: &str) -> Value {
        serde_json::from_str::<Level>(&self.json).and_then(|root| root.read(key)).unwrap_or_default()
    }

    pub fn managed_fields(&self) -> Vec<Value> {
        serde_json::from_str(&self.managed_fields).unwrap_or_default()
    }

    /// Keeps only the facts above, so that a cache need not hold what nobody reads.
    pub fn shed_body(&mut self) {
        self.json = Box::default();
        self.managed_fields = Box::default();
    }

    pub fn has_body(&self) -> bool {
        !self.json.is_empty()
    }

    pub fn controller(&self) -> Option<&Owner> {
        self.owners.iter().find(|owner| owner.controller == Some(true))
    }

    /// Whether this later version is the same object, with the same owners and marks, and no nearer to being deleted.
    pub fn has_same_ties(&self, later: &Self) -> bool {
        let marked = |object: &Self| [PLUGIN_LABEL, PARENT_LABEL].map(|key| object.labels.get(key).map(str::to_owned));
        (&self.uid, self.deleting, &self.marks, &self.owners, marked(self))
            == (&later.uid, later.deleting, &later.marks, &later.owners, marked(later))
    }

    pub fn has_finalizer(&self, name: &str) -> bool {
        self.finalizers.iter().any(|finalizer| **finalizer == *name)
    }
}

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
            ["tenon.dev/a", "tenon.dev/b", odd, ""].map(|key| object.marks.get(key)),
            [Some(odd), Some(""), None, None]
        );
    }

    #[test]
    fn deep_nesting_does_not_hide_the_rest_of_an_object() {
        let deep = format!("{}{}", "[".repeat(5000), "]".repeat(5000));
        let json = format!(r#"{{"metadata":{{"name":"a"}},"spec":{deep},"status":{{"n":1}}}}"#);
        assert_eq!(Object::parse(&secrets(), &json).unwrap().field("status"), json!({"n": 1}));
    }

    #[test]
    fn versions_order_as_numbers() {
        assert!(Version("100".into()) > Version("99".into()));
    }
}
