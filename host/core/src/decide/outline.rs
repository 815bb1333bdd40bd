//! The outline of a planned object, which is its keys with no values.
//!
//! A child carries its outline in an annotation, because a restore from a backup loses `managedFields`. Without the
//! outline, the host could not tell a key that an earlier plan stated from one that somebody else added.

use std::collections::HashSet;

use serde_json::{Map, Value};

use crate::k8s::managed::is_leaf;
use crate::{hash, json};

/// All of an object's annotations must fit in 256 KiB, so a larger outline loses its deepest levels.
const MAX_BYTES: usize = 16 << 10;
const MAX_DEPTH: usize = 8;
/// A map with more keys than this is recorded as one string of short hashes.
const MAX_PLAIN_KEYS: usize = 32;
/// The keys of a map beyond this number are not recorded.
const MAX_HASHED_KEYS: usize = 2000;
const HASH_LENGTH: usize = 6;

/// Returns the outline as JSON, such as `{"data":{"token":0}}`. A `0` stands for everything below its key, and a list
/// is always a `0`.
pub fn of(object: &Value) -> String {
    let sections =
        || json::fields(object).filter(|(key, _)| !["apiVersion", "kind", "metadata"].contains(&key.as_str()));
    let to_depth = |depth| sections().map(|(key, value)| (key.clone(), keys_of(value, depth))).collect::<Value>();
    let mut attempts = (0..MAX_DEPTH).rev().map(to_depth);
    let mut outline = attempts.find(|outline| json::compact(outline).len() <= MAX_BYTES).unwrap_or(Map::new().into());
    // Others add labels and annotations too, so those are always recorded key by key, and never as a `0`.
    for (key, value) in json::fields(&object["metadata"]).filter(|(_, value)| !value.is_string()) {
        json::section(&mut outline, "metadata")[key] = keys_of(value, 1);
    }
    json::compact(&outline)
}

fn keys_of(value: &Value, depth: usize) -> Value {
    match value {
        Value::Object(fields) if depth > 0 && fields.len() > MAX_PLAIN_KEYS => {
            fields.keys().take(MAX_HASHED_KEYS).map(|key| short_hash(key)).collect::<String>().into()
        }
        Value::Object(fields) if depth > 0 => {
            Value::Object(fields.iter().map(|(key, inner)| (key.clone(), keys_of(inner, depth - 1))).collect())
        }
        _ => 0.into(),
    }
}

fn short_hash(key: &str) -> String {
    hash::fingerprint(&[key])[..HASH_LENGTH].to_owned()
}

/// Returns the part of a field set from `managedFields` that the outline covers, or null if there is none.
pub fn select(set: &Value, outline: &Value) -> Value {
    if outline.is_number() || set.is_null() || is_leaf(set) {
        return set.clone();
    }
    let hashes: HashSet<_> = json::text(outline).as_bytes().chunks(HASH_LENGTH).collect();
    let part = |(name, inner): (&String, &Value)| {
        let key = name.strip_prefix("f:")?;
        let part = match outline.get(key) {
            Some(outline) => select(inner, outline),
            None if hashes.contains(short_hash(key).as_bytes()) => inner.clone(),
            None => Value::Null,
        };
        (!part.is_null()).then(|| (name.clone(), part))
    };
    let selected: Map<_, _> = json::fields(set).filter_map(part).collect();
    if selected.is_empty() { Value::Null } else { selected.into() }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_outline_has_the_keys_and_no_value() {
        let metadata = json!({"name": "a", "labels": {"tier": "gold"}});
        let object = json!({"kind": "A", "metadata": metadata, "spec": {"token": "hunter2", "list": [{"a": 1}]}});
        assert_eq!(of(&object), r#"{"metadata":{"labels":{"tier":0}},"spec":{"list":0,"token":0}}"#);
    }

    #[test]
    fn a_map_of_many_keys_still_tells_ours_from_others_within_the_limit() {
        let many: Value = (0..20_000).map(|index| (format!("key-{index}"), Value::from(""))).collect();
        let outline = of(&json!({"metadata": {"labels": {"a": "b"}}, "data": many}));
        assert!(outline.len() < MAX_BYTES);
        let ours = json!({"f:data": {"f:key-0": {}}, "f:metadata": {"f:labels": {"f:a": {}}}});
        let set =
            json::merged(&ours, &json!({"f:data": {"f:theirs": {}}, "f:metadata": {"f:labels": {"f:theirs": {}}}}));
        assert_eq!(select(&set, &serde_json::from_str(&outline).unwrap()), ours);
    }

    #[test]
    fn only_what_the_outline_names_is_selected() {
        let set = json!({"f:data": {".": {}, "f:ours": {}, "f:theirs": {}}, "f:list": {"k:{}": {}}, "f:atomic": {}});
        let outline = json!({"data": {"ours": 0, "gone": 0}, "list": 0, "atomic": {"a": 0}, "absent": {"a": 0}});
        assert_eq!(select(&set, &outline), json!({"f:data": {"f:ours": {}}, "f:list": {"k:{}": {}}, "f:atomic": {}}));
    }
}
