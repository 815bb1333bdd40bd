//! What the API server defaults and refuses: names, labels, a CRD's schema, and the best-known immutable fields.

use std::cmp::Ordering;

use serde_json::{Value, json};
use tenon_core::json::{self, text};
use tenon_core::k8s::schema;
use tenon_core::k8s::selector::{is_label_key, is_label_value};
use tenon_core::k8s::target::is_dns_label;
use tenon_core::{ApiError, Target};

const IMMUTABLE: [(&str, &str); 9] = [
    ("ClusterRoleBinding", "/roleRef"),
    ("DaemonSet", "/spec/selector"),
    ("Deployment", "/spec/selector"),
    ("Job", "/spec/template"),
    ("Pod", "/spec/tolerations"),
    ("RoleBinding", "/roleRef"),
    ("Secret", "/type"),
    ("StatefulSet", "/spec/selector"),
    ("StatefulSet", "/spec/volumeClaimTemplates"),
];

/// Fills in the object's defaults, or refuses it. `live` is the stored object if this is an update.
pub fn admit(target: &Target, object: &mut Value, live: Option<&Value>, crd: &Value) -> Result<(), ApiError> {
    check_metadata(target, &object["metadata"])?;
    json::object_mut(&mut object["metadata"]).retain(|_, value| *value != json!([]) && *value != json!({}));
    if !crd.is_null() {
        return conform(object, schema::of_version(crd, target.resource.version()));
    }
    if target.resource.is_secret() && object["type"].is_null() {
        object["type"] = "Opaque".into();
    }
    if target.resource.is("", "Namespace") {
        json::section(&mut object["metadata"], "labels")["kubernetes.io/metadata.name"] = target.name.as_str().into();
    }
    const KNOWN: [&str; 7] = ["apiVersion", "binaryData", "data", "immutable", "kind", "metadata", "type"];
    if let Some((key, _)) =
        json::fields(object).find(|(key, _)| target.resource.is_bulky() && !KNOWN.contains(&key.as_str()))
    {
        return Err(ApiError::invalid(key, &format!("a {} has no such field", target.resource.kind)));
    }
    if target.resource.is_bulky() && json::fields(&object["data"]).any(|(_, value)| !value.is_string()) {
        return Err(ApiError::invalid("data", "every value must be a string: quote it"));
    }
    conform_workload(target, object)?;
    let Some(live) = live else { return Ok(()) };
    let immutable_data = ["/data", "/binaryData"].into_iter().filter(|_| live["immutable"] == true);
    let mut fixed = IMMUTABLE
        .iter()
        .filter(|(kind, _)| *kind == target.resource.kind)
        .map(|(_, pointer)| *pointer)
        .chain(immutable_data);
    match fixed.find(|pointer| live.pointer(pointer) != object.pointer(pointer)) {
        Some(pointer) => Err(ApiError::invalid(&pointer[1..].replace('/', "."), "field is immutable")),
        None => Ok(()),
    }
}

fn conform_workload(target: &Target, object: &mut Value) -> Result<(), ApiError> {
    let kind = target.resource.kind.as_str();
    if !matches!(kind, "DaemonSet" | "Deployment" | "Job" | "StatefulSet") {
        return Ok(());
    }
    let spec = json::section(object, "spec");
    if matches!(kind, "Deployment" | "StatefulSet") && spec["replicas"].is_null() {
        spec["replicas"] = 1.into();
    }
    let (selector, template) = (&spec["selector"], &spec["template"]);
    let is_selected =
        json::fields(&selector["matchLabels"]).all(|(key, value)| template["metadata"]["labels"][key] == *value);
    if json::items(&template["spec"]["containers"]).is_empty() {
        Err(ApiError::invalid("spec.template.spec.containers", "Required value"))
    } else if kind != "Job" && (selector.is_null() || !is_selected) {
        Err(ApiError::invalid("spec.selector", "must be given, and match the template's labels"))
    } else {
        Ok(())
    }
}

fn check_metadata(target: &Target, metadata: &Value) -> Result<(), ApiError> {
    let is_part = |part: &str| !part.is_empty() && !part.starts_with('-') && !part.ends_with('-');
    let is_valid = match (target.resource.group(), target.resource.kind.as_str()) {
        ("rbac.authorization.k8s.io", _) => true,
        ("", "Namespace") => is_dns_label(&target.name),
        ("", "Service") => is_dns_label(&target.name) && !target.name.starts_with(|first: char| first.is_ascii_digit()),
        ("batch", "Job") if target.name.len() > 63 => false,
        _ => {
            target.name.len() <= 253
                && target.name.split('.').all(is_part)
                && !target.name.contains(|one: char| !matches!(one, 'a'..='z' | '0'..='9' | '-' | '.'))
        }
    };
    if !is_valid {
        return Err(ApiError::invalid("metadata.name", &format!("is not a valid name for a {}", target.resource.kind)));
    }
    for (field, is_value) in [("labels", is_label_value as fn(&str) -> bool), ("annotations", |_| true)] {
        if let Some((key, _)) = json::fields(&metadata[field])
            .find(|(key, value)| !is_label_key(key) || !value.as_str().is_some_and(is_value))
        {
            return Err(ApiError::invalid(
                &format!("metadata.{field}"),
                &format!("the key {key} or its value is not valid"),
            ));
        }
    }
    Ok(())
}

fn conform(object: &mut Value, schema: &Value) -> Result<(), ApiError> {
    let envelope: Vec<_> = ["apiVersion", "kind", "metadata"]
        .iter()
        .filter_map(|key| json::object_mut(object).remove_entry(*key))
        .collect();
    if let Some(unknown) = schema::prune(object, schema, "").first() {
        return Err(ApiError::invalid(unknown, "the CRD has no such field"));
    }
    json::object_mut(object).extend(envelope);
    check(object, schema, "")
}

/// Fills in defaults, and checks types, required fields, enums and ranges.
fn check(value: &mut Value, schema: &Value, path: &str) -> Result<(), ApiError> {
    let fits = match text(&schema["type"]) {
        "object" => value.is_object(),
        "array" => value.is_array(),
        "string" => value.is_string(),
        "boolean" => value.is_boolean(),
        "integer" => value.is_i64(),
        "number" => value.is_number(),
        _ => true,
    };
    if !fits && !value.is_null() {
        return Err(ApiError::invalid(path, &format!("must be of type {}", text(&schema["type"]))));
    }
    if schema["enum"].as_array().is_some_and(|allowed| !allowed.contains(value)) {
        return Err(ApiError::invalid(path, &format!("must be one of {}", schema["enum"])));
    }
    for (bound, side, words) in [("minimum", Ordering::Less, "at least"), ("maximum", Ordering::Greater, "at most")] {
        if value.as_f64().zip(schema[bound].as_f64()).is_some_and(|(value, bound)| value.total_cmp(&bound) == side) {
            return Err(ApiError::invalid(path, &format!("must be {words} {}", schema[bound])));
        }
    }
    let below = |key: &str| if path.is_empty() { key.to_owned() } else { format!("{path}.{key}") };
    match value {
        Value::Array(items) => items
            .iter_mut()
            .enumerate()
            .try_for_each(|(index, item)| check(item, &schema["items"], &format!("{path}[{index}]"))),
        Value::Object(fields) => {
            for (key, property) in json::fields(&schema["properties"]) {
                if fields.get(key).is_some_and(Value::is_null) && property["nullable"] != true {
                    fields.remove(key);
                }
                if let Some(default) = property.get("default") {
                    fields.entry(key).or_insert_with(|| default.clone());
                }
            }
            if let Some(absent) = json::items(&schema["required"]).iter().find(|key| !fields.contains_key(text(key))) {
                return Err(ApiError::invalid(&below(text(absent)), "Required value"));
            }
            let schema_of = |key: &str| schema["properties"].get(key).unwrap_or(&schema["additionalProperties"]);
            fields.iter_mut().try_for_each(|(key, field)| check(field, schema_of(key), &below(key)))
        }
        _ => Ok(()),
    }
}
