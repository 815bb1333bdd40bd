//! Whether replacing a CRD would lose what people have stored.

use serde_json::Value;

use crate::json::{self, text};

/// Names each version and each field that `old` has and `new` lacks. A field whose type changes counts as dropped.
pub fn dropped(old: &Value, new: &Value) -> Vec<String> {
    let [old, new] = [old, new].map(|crd| json::items(&crd["spec"]["versions"]));
    let mut found = Vec::new();
    for before in old {
        let stays =
            |after: &&Value| after["name"] == before["name"] && (after["served"] == true || before["served"] != true);
        match new.iter().find(stays) {
            Some(after) => found.extend(dropped_between(before, after)),
            None => found.push(format!("the version {}", text(&before["name"]))),
        }
    }
    // With no conversion, an object loses what the schema lacks of any version that it is written or stored in.
    let is_new = |after: &&Value| after["storage"] == true || old.iter().all(|before| before["name"] != after["name"]);
    for stored in old.iter().filter(|before| before["storage"] == true) {
        let others = new.iter().filter(is_new).filter(|after| after["name"] != stored["name"]);
        found.extend(others.flat_map(|after| dropped_between(stored, after)));
    }
    found
}

fn dropped_between(before: &Value, after: &Value) -> Vec<String> {
    let (name, mut paths) = (text(&after["name"]), Vec::new());
    compare(&before["schema"]["openAPIV3Schema"], &after["schema"]["openAPIV3Schema"], "", &mut paths);
    let loses_status = before["subresources"]["status"].is_object() && after["subresources"]["status"].is_null();
    let status = loses_status.then(|| format!("the status subresource of {name}"));
    paths.iter().map(|path| format!("the field {path} of {name}")).chain(status).collect()
}

fn keeps_unknown_fields(schema: &Value) -> bool {
    schema["x-kubernetes-preserve-unknown-fields"] == true
}

fn compare(old: &Value, new: &Value, path: &str, found: &mut Vec<String>) {
    if old.is_null() || (keeps_unknown_fields(new) && new["type"].is_null()) {
        return;
    }
    let is_widened = (old["type"] == "integer" && new["type"] == "number")
        || (new["x-kubernetes-int-or-string"] == true && ["integer", "string"].contains(&text(&old["type"])));
    if new.is_null() || (old["type"] != new["type"] && !is_widened) {
        return found.push(path.into());
    }
    if keeps_unknown_fields(old) && !keeps_unknown_fields(new) {
        found.push(format!("{path}.*"));
    }
    let mut compare_part = |old: &Value, part: &Value, name: &str| {
        if !(part.is_null() && keeps_unknown_fields(new)) {
            compare(old, part, &format!("{path}{name}"), found);
        }
    };
    // The API server keeps these three whatever the schema says.
    let is_implied = |name: &str| path.is_empty() && ["apiVersion", "kind", "metadata"].contains(&name);
    for (name, field) in json::fields(&old["properties"]).filter(|(name, _)| !is_implied(name)) {
        compare_part(field, new["properties"].get(name).unwrap_or(&new["additionalProperties"]), &format!(".{name}"));
    }
    compare_part(&old["additionalProperties"], &new["additionalProperties"], ".*");
    compare_part(&old["items"], &new["items"], "[]");
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn crd(version: &str, spec: &Value) -> Value {
        let schema = json!({"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}});
        json!({"spec": {"versions": [{"name": version, "served": true, "storage": true, "schema": schema}]}})
    }

    #[test]
    fn an_update_may_add_and_loosen_but_not_drop() {
        let item = json!({"type": "object", "properties": {"a": {"type": "integer"}}});
        let free = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
        let old = json!({"type": "object", "properties": {"list": {"type": "array", "items": item}, "free": free}});
        let field = |schema: Value| json!({"list": {"items": {"properties": {"a": schema}}}});
        for (change, expected) in [
            (json!({"more": {"type": "string"}}), vec![]),
            (field(json!({"type": "number"})), vec![]),
            (json!({"list": {"items": {"properties": null, "x-kubernetes-preserve-unknown-fields": true}}}), vec![]),
            (field(Value::Null), vec!["the field .spec.list[].a of v1"]),
            (field(json!({"type": "string"})), vec!["the field .spec.list[].a of v1"]),
            (json!({"free": {"x-kubernetes-preserve-unknown-fields": null}}), vec!["the field .spec.free.* of v1"]),
        ] {
            let new = json::merged(&old, &json!({"properties": change}));
            assert_eq!(dropped(&crd("v1", &old), &crd("v1", &new)), expected, "{change}");
        }
        assert_eq!(dropped(&crd("v1", &old), &crd("v2", &old)), ["the version v1"]);
        let versions = [crd("v1", &old), crd("v2", &Value::Null)].map(|crd| crd["spec"]["versions"][0].clone());
        assert_eq!(dropped(&crd("v1", &old), &json!({"spec": {"versions": versions}})), ["the field .spec of v2"]);
    }
}
