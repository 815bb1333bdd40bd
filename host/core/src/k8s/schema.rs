//! Reads a CRD's schema, to predict which fields the API server will keep.

use serde_json::Value;

use crate::json;

/// Returns the schema of one version of a CRD, or null if there is none.
pub fn of_version<'a>(crd: &'a Value, version: &str) -> &'a Value {
    let entry = json::items(&crd["spec"]["versions"]).iter().find(|entry| entry["name"] == version);
    entry.map_or(&Value::Null, |entry| &entry["schema"]["openAPIV3Schema"])
}

/// Returns the schema of `status` in one version of a CRD. For [`prune`], null keeps every field and an empty schema
/// keeps none.
pub fn of_status(crd: &Value, version: &str) -> Value {
    let root = of_version(crd, version);
    match root["properties"].get("status") {
        Some(status) => status.clone(),
        None if root.is_null() || root["x-kubernetes-preserve-unknown-fields"] == true => Value::Null,
        None => serde_json::json!({}),
    }
}

/// Returns the path of the replica count that the `scale` subresource sets in one version of a CRD, such as
/// `spec.replicas`.
pub fn replicas_path(crd: &Value, version: &str) -> Option<String> {
    let entry = json::items(&crd["spec"]["versions"]).iter().find(|entry| entry["name"] == version)?;
    Some(entry["subresources"]["scale"]["specReplicasPath"].as_str()?.trim_start_matches('.').to_owned())
}

/// Removes the fields that the API server would remove, and returns their paths. A null schema keeps everything.
pub fn prune(value: &mut Value, schema: &Value, path: &str) -> Vec<String> {
    let mut dropped = Vec::new();
    prune_into(&mut dropped, value, schema, &mut path.to_owned());
    dropped
}

fn prune_into(dropped: &mut Vec<String>, value: &mut Value, schema: &Value, path: &mut String) {
    match value {
        _ if !schema.is_object() => {}
        Value::Array(items) => items.iter_mut().for_each(|item| prune_into(dropped, item, &schema["items"], path)),
        Value::Object(fields) => fields.retain(|key, field| {
            let outer = path.len();
            path.extend([if outer == 0 { "" } else { "." }, key]);
            let inner = schema["properties"].get(key).or_else(|| schema.get("additionalProperties"));
            let is_kept = inner.is_some() || schema["x-kubernetes-preserve-unknown-fields"] == true;
            match inner {
                Some(inner) => prune_into(dropped, field, inner, path),
                None if !is_kept => dropped.push(path.clone()),
                None => {}
            }
            path.truncate(outer);
            is_kept
        }),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn unknown_fields_go_unless_the_schema_preserves_them() {
        let schema = json!({"properties": {
            "list": {"items": {"properties": {"a": {}}}},
            "open": {"x-kubernetes-preserve-unknown-fields": true},
            "map": {"additionalProperties": {"type": "string"}},
        }});
        let mut value = json!({"list": [{"a": 1, "b": 2}], "open": {"c": {"d": 3}}, "map": {"e": "f"}, "g": 4});
        assert_eq!(prune(&mut value, &schema, "status"), ["status.g", "status.list.b"]);
        assert_eq!(value, json!({"list": [{"a": 1}], "open": {"c": {"d": 3}}, "map": {"e": "f"}}));
    }
}
