//! Whether applying a child again would change anything.
//!
//! Comparing values cannot tell: the server rewrites `0.5` as `500m`, and admission adds to lists. Ownership can.
//! Whoever changes or removes a field takes it from its manager, so a child is settled while it was last applied
//! from this very plan and the host still owns every field of it.

use serde_json::Value;

use crate::Object;
use crate::child::APPLIED_MARK;
use crate::json::{self, text};
use crate::managed::{self, field, is_leaf};

pub fn is_settled(child: &Value, live: &Object, manager: &str) -> bool {
    if live.marks.get(APPLIED_MARK) != Some(text(&child["metadata"]["annotations"][APPLIED_MARK])) {
        return false;
    }
    let entries = live.managed_fields();
    let ours = managed::fields_of(&entries, manager, "Apply", "");
    let theirs: Vec<_> =
        entries.iter().map(|entry| &entry["fieldsV1"]).filter(|set| !std::ptr::eq(*set, ours)).collect();
    let mut tracked = child.clone();
    json::object_mut(&mut tracked).retain(|key, _| key != "apiVersion" && key != "kind");
    json::object_mut(json::section(&mut tracked, "metadata")).retain(|key, _| key != "name" && key != "namespace");
    holds(&tracked, &live.value(), ours, &theirs)
}

fn holds(planned: &Value, live: &Value, ours: &Value, theirs: &[&Value]) -> bool {
    match planned {
        // Either an atomic map, or one whose every key was taken from us. Only the values tell which.
        Value::Object(_) if is_leaf(ours) => contains(live, planned),
        Value::Object(fields) if fields.is_empty() => !ours.is_null(),
        Value::Object(fields) => fields.iter().all(|(key, value)| {
            let theirs: Vec<_> = theirs.iter().map(|set| field(set, key)).collect();
            holds(value, &live[key], field(ours, key), &theirs)
        }),
        Value::Array(items) if is_leaf(ours) => items.is_empty() || !json::items(live).is_empty(),
        // An empty keyed list claims nothing, but an empty atomic one may have been replaced.
        Value::Array(items) if items.is_empty() => {
            json::items(live).is_empty() || !theirs.iter().any(|set| is_leaf(set))
        }
        Value::Array(items) => items.iter().all(|item| holds_item(item, live, ours, theirs)),
        _ => !ours.is_null(),
    }
}

fn holds_item(item: &Value, live: &Value, ours: &Value, theirs: &[&Value]) -> bool {
    if !item.is_object() {
        return !ours[format!("v:{item}")].is_null();
    }
    // A key field that the plan leaves out, such as a port's protocol, was defaulted.
    let fits = |key: &Value| json::fields(key).all(|(name, value)| item[name].is_null() || item[name] == *value);
    managed::keyed_items(ours).filter(|(key, _)| fits(key)).any(|(key, set)| {
        let Some(live) = json::items(live).iter().find(|live| contains(live, &key)) else { return false };
        let theirs: Vec<_> = theirs.iter().map(|set| &set[format!("k:{key}")]).collect();
        holds(item, live, set, &theirs)
    })
}

/// Whether `live` has all that `planned` states. The server omits empty values.
fn contains(live: &Value, planned: &Value) -> bool {
    match (planned, live) {
        (Value::Object(fields), _) => fields.iter().all(|(key, value)| contains(&live[key], value)),
        (Value::Array(items), _) => {
            items.len() == json::items(live).len()
                && items.iter().zip(json::items(live)).all(|(item, live)| contains(live, item))
        }
        (_, Value::Null) => *planned == "" || *planned == false || *planned == 0,
        _ => planned == live,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_value_that_the_server_rewrote_is_not_drift_while_it_is_ours() {
        let (planned, live) = (json!({"cpu": "0.5"}), json!({"cpu": "500m", "other": 1}));
        assert!(holds(&planned, &live, &json!({"f:cpu": {}}), &[]));
        assert!(!holds(&planned, &live, &json!({"f:memory": {}}), &[]));
    }

    #[test]
    fn a_map_emptied_by_someone_else_is_drift() {
        let ours = json!({"f:spec": {}});
        assert!(!holds(&json!({"spec": {"a": 1}}), &json!({"spec": {}}), &ours, &[]));
        assert!(holds(&json!({"spec": {"a": 1}}), &json!({"spec": {"a": 1}}), &ours, &[]));
    }

    #[test]
    fn list_items_are_found_by_a_key_that_may_be_defaulted() {
        let ours = json!({r#"k:{"port":80,"protocol":"TCP"}"#: {".": {}, "f:port": {}}});
        let live = json!([{"port": 1, "protocol": "TCP"}, {"port": 80, "protocol": "TCP"}]);
        assert!(holds(&json!([{"port": 80}]), &live, &ours, &[]));
        assert!(!holds(&json!([{"port": 80, "name": "web"}]), &live, &ours, &[]));
        assert!(!holds(&json!([{"port": 1}]), &live, &ours, &[]));
    }

    #[test]
    fn an_empty_list_is_drift_only_if_someone_replaced_it_whole() {
        let live = json!([{"name": "a"}]);
        assert!(!holds(&json!([]), &live, &Value::Null, &[&json!({})]));
        assert!(holds(&json!([]), &live, &Value::Null, &[&json!({r#"k:{"name":"a"}"#: {}})]));
    }
}
