//! Parses the top level of a JSON object and leaves its values as text, which is much cheaper than building a tree.

use std::borrow::Cow;

use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

/// The keys of a JSON object in sorted order, each with the unparsed JSON of its value.
#[derive(Default, PartialEq)]
pub struct ShallowMap<'a>(Vec<(Cow<'a, str>, &'a str)>);

impl<'a> ShallowMap<'a> {
    /// Parses a Kubernetes object in one pass. Returns its top level without `metadata`, and then its `metadata`.
    pub fn with_metadata(json: &'a str) -> serde_json::Result<(Self, Self)> {
        let (mut parser, mut metadata) = (serde_json::Deserializer::from_str(json), Self::default());
        let root = parser.deserialize_map(Fields { metadata: Some(&mut metadata) })?;
        parser.end().map(|()| (root, metadata))
    }

    /// Returns each key with the JSON of its value.
    pub fn fields(&self) -> impl Iterator<Item = (&str, &'a str)> {
        self.0.iter().map(|(key, json)| (&**key, *json))
    }

    /// Returns the JSON of the value under `key`.
    pub fn get(&self, key: &str) -> Option<&'a str> {
        self.find(key).ok().map(|index| self.0[index].1)
    }

    /// Parses the value under `key`. A missing or null value gives the type's default.
    pub fn read<T: Deserialize<'a> + Default>(&self, key: &str) -> serde_json::Result<T> {
        let value = self.get(key).map(serde_json::from_str::<Option<T>>);
        Ok(value.transpose()?.flatten().unwrap_or_default())
    }

    /// Removes a key, and returns the JSON of its value.
    pub fn remove(&mut self, key: &str) -> Option<&'a str> {
        self.find(key).ok().map(|index| self.0.remove(index).1)
    }

    /// Sets a key to a value that is already JSON.
    pub fn set(&mut self, key: &'a str, json: &'a str) {
        match self.find(key) {
            Ok(index) => self.0[index].1 = json,
            Err(index) => self.0.insert(index, (key.into(), json)),
        }
    }

    /// Whether the object has no keys.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Joins the keys and values into the JSON of one object.
    pub fn to_json(&self) -> serde_json::Result<String> {
        let length: usize = self.fields().map(|(key, json)| key.len() + json.len() + r#","":"#.len()).sum();
        let mut text = Vec::with_capacity(length + 1);
        text.push(b'{');
        for (index, (key, json)) in self.fields().enumerate() {
            text.extend((index > 0).then_some(b','));
            serde_json::to_writer(&mut text, key)?;
            text.push(b':');
            text.extend_from_slice(json.as_bytes());
        }
        text.push(b'}');
        String::from_utf8(text).map_err(serde::ser::Error::custom)
    }

    fn find(&self, key: &str) -> Result<usize, usize> {
        self.0.binary_search_by(|(other, _)| (**other).cmp(key))
    }
}

/// A string, borrowed from the JSON unless it has escapes.
#[derive(Deserialize)]
pub struct Text<'a>(#[serde(borrow)] pub Cow<'a, str>);

/// Collects a [`ShallowMap`]. If `metadata` is given, the field of that name is parsed into it instead.
struct Fields<'m, 'a> {
    metadata: Option<&'m mut ShallowMap<'a>>,
}

impl<'a> Visitor<'a> for Fields<'_, 'a> {
    type Value = ShallowMap<'a>;

    fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(mut self, mut map: A) -> Result<ShallowMap<'a>, A::Error> {
        let mut fields = Vec::with_capacity(12);
        while let Some(Text(key)) = map.next_key()? {
            match self.metadata.as_deref_mut().filter(|_| key == "metadata") {
                Some(metadata) => *metadata = map.next_value()?,
                None => fields.push((key, map.next_value::<&RawValue>()?.get())),
            }
        }
        fields.sort_by(|(one, _), (other, _)| one.cmp(other));
        Ok(ShallowMap(fields))
    }
}

impl<'a> Deserialize<'a> for ShallowMap<'a> {
    fn deserialize<D: Deserializer<'a>>(parser: D) -> Result<Self, D::Error> {
        parser.deserialize_map(Fields { metadata: None })
    }
}
