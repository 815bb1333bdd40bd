//! The labels or the annotations of a cached object.

use crate::k8s::shallow::{ShallowMap, Text};
use crate::names::{FIELDS_ANNOTATION, HOST_PREFIX};

/// The annotation in which kubectl keeps a copy of the whole object, including a Secret's values.
pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// Whether an annotation has a copy outside the object's body, where the host can read it cheaply and after an eviction.
pub(super) fn is_kept_apart(key: &str) -> bool {
    key.starts_with(HOST_PREFIX) && key != FIELDS_ANNOTATION
}

/// Whether an annotation is found only in the object's body.
pub(super) fn is_left_in_body(key: &str) -> bool {
    !is_kept_apart(key) && key != LAST_APPLIED
}

/// Labels or annotations, packed into one allocation to keep the cache small. Each key and each value is followed by a
/// byte that UTF-8 never contains.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Pairs(Box<[u8]>);

impl Pairs {
    const END: u8 = 0xFF;

    /// Returns the value of one key, by a linear search.
    pub fn get(&self, key: &str) -> Option<&str> {
        let mut parts = self.0.split(|byte| *byte == Self::END);
        let mut pairs = std::iter::from_fn(|| parts.next().zip(parts.next()));
        pairs.find(|(name, _)| *name == key.as_bytes()).and_then(|(_, value)| str::from_utf8(value).ok())
    }

    /// Returns each key with its value.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        let mut parts = self.0.split(|byte| *byte == Self::END).map(|part| str::from_utf8(part).unwrap_or_default());
        std::iter::from_fn(move || parts.next().zip(parts.next()))
    }

    fn push(bytes: &mut Vec<u8>, key: &str, value: &str) {
        for text in [key, value] {
            bytes.extend_from_slice(text.as_bytes());
            bytes.push(Self::END);
        }
    }

    /// Packs the entries of `map` whose keys are wanted.
    pub(super) fn parse(map: &ShallowMap, is_wanted: fn(&str) -> bool) -> serde_json::Result<Self> {
        let wanted = || map.fields().filter(|(key, _)| is_wanted(key));
        // The two quotes around a JSON value take as much room as the two end bytes will.
        let mut bytes = Vec::with_capacity(wanted().map(|(key, json)| key.len() + json.len()).sum());
        for (key, json) in wanted() {
            Self::push(&mut bytes, key, &serde_json::from_str::<Text>(json)?.0);
        }
        Ok(Self(bytes.into()))
    }

    /// Packs the annotations that are left in the body, as far as a selector could tell them apart.
    pub(super) fn parse_for_selectors(annotations: &ShallowMap) -> Self {
        const LONGEST_VALUE: usize = 63;
        const MATCHES_NO_VALUE: &str = "?";
        let mut bytes = Vec::new();
        for (key, json) in annotations.fields().filter(|(key, _)| is_left_in_body(key)) {
            // A value that JSON has to escape is not one that a selector can state, so it need not be decoded.
            let value = json.trim_matches('"');
            Self::push(&mut bytes, key, if value.len() <= LONGEST_VALUE { value } else { MATCHES_NO_VALUE });
        }
        Self(bytes.into())
    }
}

impl<K: Into<Box<str>>, V: Into<Box<str>>> FromIterator<(K, V)> for Pairs {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        let mut bytes = Vec::new();
        pairs.into_iter().for_each(|(key, value)| Self::push(&mut bytes, &key.into(), &value.into()));
        Self(bytes.into())
    }
}
