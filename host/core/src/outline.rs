//! The outline of a planned object: its keys, with no values.
//!
//! A child carries it in an annotation, because a restore from a backup loses `managedFields`. Without it the host
//! could not tell a key that an earlier plan stated from one that somebody else added.

use serde_json::{Map, Value};

use crate::json;
use crate::managed::{field, is_leaf};

/// All of an object's annotations must fit in 256 KiB, so a larger outline loses its deepest levels.
const MAX_BYTES: usize = 4096;
const MAX_DEPTH: usize = 8;
/// The depth at which the keys of labels and annotations stand.
const LABEL_DEPTH: usize = 3;

/// As JSON, such as `{"data":{"token":0}}`. A `0` stands for all that is below it, and a list is never looked into.
pub fn of(object: &Value) -> String {
    let attempts = (1..=MAX_DEPTH).rev().map(|depth| json::compact(&to_depth(object, depth)));
    attempts.into_iter().find(|text| text.len() <= MAX_BYTES).unwrap_or_else(|| "{}".into())
}

fn to_depth(object: &Value, depth: usize) -> Value {
    let mut outline = Map::new();
    for (key, value) in json::fields(object).filter(|(key, _)| *key != "apiVersion" && *key != "kind") {
        let mut inner = keys_of(value, depth - 1);
        if key == "metadata" {
            // Labels and annotations are shared with others, so they are listed one by one or not at all.
            json::object_mut(&mut inner).retain(|key, _| depth >= LABEL_DEPTH && key != "name" && key != "namespace");
            if is_leaf(&inner) {
                continue;
            }
        }
        outline.insert(key.clone(), inner);
    }
    outline.into()
}

fn keys_of(value: &Value, depth: usize) -> Value {
    match value {
        Value::Object(fields) if depth > 0 => {
            Value::Object(fields.iter().map(|(key, inner)| (key.clone(), keys_of(inner, depth - 1))).collect())
        }
        _ => 0.into(),
    }
}

/// The part of a `managedFields` set that the outline covers, or null if there is none.
pub fn select(set: &Value, outline: &Value) -> Value {
    let Some(keys) = outline.as_object().filter(|_| !set.is_null() && !is_leaf(set)) else { return set.clone() };
    let parts = keys.iter().map(|(key, inner)| (format!("f:{key}"), select(field(set, key), inner)));
    let selected: Map<_, _> = parts.filter(|(_, part)| !part.is_null()).collect();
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
    fn a_large_outline_loses_its_depth_and_never_claims_all_labels() {
        let many: Value = (0..2000).map(|index| (format!("key-{index}"), Value::from(""))).collect();
        assert_eq!(of(&json!({"metadata": {"labels": {"a": "b"}}, "data": many})), r#"{"data":0}"#);
    }

    #[test]
    fn only_what_the_outline_names_is_selected() {
        let set = json!({"f:data": {".": {}, "f:ours": {}, "f:theirs": {}}, "f:list": {"k:{}": {}}, "f:atomic": {}});
        let outline = json!({"data": {"ours": 0, "gone": 0}, "list": 0, "atomic": {"a": 0}, "absent": {"a": 0}});
        assert_eq!(select(&set, &outline), json!({"f:data": {"f:ours": {}}, "f:list": {"k:{}": {}}, "f:atomic": {}}));
    }
}
