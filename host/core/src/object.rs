//! A live object, kept as compact JSON text beside the few facts that the host acts on.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::collections::BTreeMap;

use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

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

/// A few keys and values, in less memory than a map.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Pairs(Box<[(Box<str>, Box<str>)]>);

impl Pairs {
    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.iter().find(|(name, _)| **name == *key).map(|(_, value)| &**value)
    }
}

impl<K: Into<Box<str>>, V: Into<Box<str>>> FromIterator<(K, V)> for Pairs {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        Self(pairs.into_iter().map(|(key, value)| (key.into(), value.into())).collect())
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

#[derive(Deserialize, Serialize, PartialEq, Eq, PartialOrd, Ord)]
struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

impl std::borrow::Borrow<str> for Key<'_> {
    fn borrow(&self) -> &str {
        &self.0
    }
}

/// One level of an object, with the values left unparsed.
type Shallow<'a> = BTreeMap<Key<'a>, &'a RawValue>;

fn shallow<'a>(raw: Option<&&'a RawValue>) -> serde_json::Result<Shallow<'a>> {
    Ok(raw.map(|raw| serde_json::from_str::<Option<Shallow>>(raw.get())).transpose()?.flatten().unwrap_or_default())
}

fn read<T: DeserializeOwned + Default>(level: &Shallow, key: &str) -> serde_json::Result<T> {
    let value = level.get(key).map(|raw| serde_json::from_str::<Option<T>>(raw.get())).transpose()?;
    Ok(value.flatten().unwrap_or_default())
}

fn pairs(level: &Shallow, prefix: &str) -> serde_json::Result<Pairs> {
    let wanted = level.iter().filter(|(key, _)| key.0.starts_with(prefix));
    wanted.map(|(key, raw)| Ok((&*key.0, serde_json::from_str::<Box<str>>(raw.get())?))).collect()
}

impl Object {
    /// Parses what the API server sent. `managedFields` is kept only if the host is one of the managers.
    pub fn parse(resource: &Resource, json: &str) -> serde_json::Result<Self> {
        let mut object = Self::parse_with_managers(resource, json)?;
        if !object.managed_fields.contains("\"tenon/") {
            object.managed_fields = Box::default();
        }
        Ok(object)
    }

    pub fn parse_with_managers(resource: &Resource, json: &str) -> serde_json::Result<Self> {
        let mut root: Shallow = serde_json::from_str(json)?;
        let mut metadata = shallow(root.get("metadata"))?;
        let mut annotations = shallow(metadata.get("annotations"))?;
        let secret_type: String = if resource.is_secret() { read(&root, "type")? } else { String::new() };
        let mut object = Self {
            namespace: read(&metadata, "namespace")?,
            name: read(&metadata, "name")?,
            uid: read(&metadata, "uid")?,
            version: read(&metadata, "resourceVersion")?,
            generation: read(&metadata, "generation")?,
            deleting: read::<Option<String>>(&metadata, "deletionTimestamp")?.is_some(),
            is_token: is_token_type(&secret_type),
            labels: pairs(&shallow(metadata.get("labels"))?, "")?,
            marks: pairs(&annotations, HOST_PREFIX)?,
            owners: read(&metadata, "ownerReferences")?,
            finalizers: read(&metadata, "finalizers")?,
            json: Box::default(),
            managed_fields: metadata.remove("managedFields").map(RawValue::get).unwrap_or_default().into(),
        };
        if object.name.is_empty() {
            return Err(serde_json::Error::custom("the object has no metadata.name"));
        }

        annotations.remove(LAST_APPLIED);
        let rest = to_raw_value(&annotations)?;
        match annotations.is_empty() {
            true => metadata.remove("annotations"),
            false => metadata.insert(Key("annotations".into()), &rest),
        };
        // The items of a built-in kind's list come without apiVersion and kind.
        let stated = [to_raw_value(&resource.api_version)?, to_raw_value(&resource.kind)?, to_raw_value(&metadata)?];
        root.extend(
            ["apiVersion", "kind", "metadata"]
                .map(|key| Key(key.into()))
                .into_iter()
                .zip(stated.iter().map(|raw| &**raw)),
        );
        object.json = serde_json::to_string(&root)?.as_str().into();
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
        serde_json::from_str::<Shallow>(&self.json).and_then(|root| read(&root, key)).unwrap_or_default()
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
