//! Makes a CRD from the JSON schemas of an author's own types.

use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::Kind;
use crate::json::{self, text};

/// The keywords that mean the same in a CRD as in JSON Schema. Those that start with `x-kubernetes-` are kept too.
const KEYWORDS: [&str; 20] = [
    "default",
    "description",
    "enum",
    "example",
    "exclusiveMaximum",
    "exclusiveMinimum",
    "format",
    "maxItems",
    "maxLength",
    "maxProperties",
    "maximum",
    "minItems",
    "minLength",
    "minProperties",
    "minimum",
    "multipleOf",
    "nullable",
    "pattern",
    "required",
    "type",
];
const PRESERVE_UNKNOWN: &str = "x-kubernetes-preserve-unknown-fields";

/// One kind, as the SDK's `crds!` states it.
#[derive(Deserialize)]
pub struct TypedKind {
    api_version: String,
    kind: String,
    plural: String,
    scope: Option<String>,
    /// The heading and the path of each printer column.
    columns: Vec<(String, String)>,
    spec: Value,
    status: Option<Value>,
}

impl TypedKind {
    /// The CRD, with the status fields and the columns that every Tenon plugin has.
    pub fn crd(&self) -> Result<Value, String> {
        let Kind { group, version, kind } = Kind::parse(&self.api_version, &self.kind)?;
        let scope = self.scope.as_deref().unwrap_or("Namespaced");
        if !group.contains('.') || !["Namespaced", "Cluster"].contains(&scope) {
            return Err(format!(
                "{kind} needs an api_version such as example.com/v1, and a scope of Namespaced or Cluster"
            ));
        }
        let spec = structural(&self.spec, &format!("the spec of {kind}"))?;
        let status =
            self.status.as_ref().map(|status| structural(status, &format!("the status of {kind}"))).transpose()?;
        let required = Vec::from_iter((!json::items(&spec["required"]).is_empty()).then_some("spec"));
        let mut schema = json!({"type": "object", "properties": {"spec": spec, "status": with_host_fields(status)}});
        if !required.is_empty() {
            schema["required"] = required.into();
        }
        let ready = |field| format!(".status.conditions[?(@.type==\"Ready\")].{field}");
        let mut columns = Vec::new();
        for (name, path) in &self.columns {
            columns.push(json!({"name": name, "type": column_type(&schema, path)?, "jsonPath": path}));
        }
        columns.extend([
            json!({"name": "Ready", "type": "string", "jsonPath": ready("status")}),
            json!({"name": "Reason", "type": "string", "jsonPath": ready("reason")}),
            json!({"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}),
        ]);
        Ok(json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": format!("{}.{group}", self.plural)},
            "spec": {
                "group": group,
                "scope": scope,
                "names": {"kind": kind, "plural": self.plural, "singular": kind.to_lowercase()},
                "versions": [{
                    "name": version,
                    "served": true,
                    "storage": true,
                    "subresources": {"status": {}},
                    "additionalPrinterColumns": columns,
                    "schema": {"openAPIV3Schema": schema},
                }],
            },
        }))
    }
}

fn column_type<'a>(schema: &'a Value, path: &str) -> Result<&'a str, String> {
    let field = path.split('.').skip(1).fold(schema, |schema, name| &schema["properties"][name]);
    match text(&field["type"]) {
        "string" if field["format"] == "date-time" => Ok("date"),
        scalar @ ("string" | "integer" | "number" | "boolean") => Ok(scalar),
        _ if field.is_null() => Err(format!("the column's path {path} names no field: write it as in .spec.replicas")),
        _ => Ok("string"),
    }
}

/// No field of a status is required, since the host also writes one for a run that failed.
fn with_host_fields(status: Option<Value>) -> Value {
    let (string, generation) = (json!({"type": "string"}), json!({"type": "integer", "format": "int64"}));
    let fields = json!({
        "type": string, "status": string, "reason": string, "message": string, "observedGeneration": generation,
        "lastTransitionTime": {"type": "string", "format": "date-time"},
    });
    let conditions = json!({
        "type": "array",
        "x-kubernetes-list-type": "map",
        "x-kubernetes-list-map-keys": ["type"],
        "items": {"type": "object", "required": ["type", "status"], "properties": fields},
    });
    // Flux, Argo CD and Helm would take an object with no status for a healthy one.
    let own = json!({"type": "object", "required": null, "default": {"observedGeneration": -1}});
    let mut status = json::merged(&status.unwrap_or_default(), &own);
    let properties = json::section(&mut status, "properties");
    (properties["conditions"], properties["observedGeneration"]) = (conditions, generation);
    status
}

/// Rewrites a schema in the subset that Kubernetes accepts. What that cannot express is loosened, and left for the
/// plugin's own parsing to refuse.
fn structural(schema: &Value, place: &str) -> Result<Value, String> {
    if schema.get("$ref").is_some() {
        return Err(format!(
            "{place} contains itself, which a CRD cannot express: mark that field #[schemars(with = \"serde_json::Value\")]"
        ));
    }
    let is_kept = |key: &str| KEYWORDS.contains(&key) || key.starts_with("x-kubernetes-");
    let kept = json::fields(schema).filter(|(key, value)| is_kept(key) && !value.is_null());
    let mut result = Value::Object(kept.map(|(key, value)| (key.clone(), value.clone())).collect());
    // The API server warns of the formats that schemars gives Rust's other integers.
    if result["type"] == "integer" && !["int32", "int64"].contains(&text(&result["format"])) {
        json::object_mut(&mut result).remove("format");
    }
    for (name, field) in json::fields(&schema["properties"]) {
        json::section(&mut result, "properties")[name] = structural(field, &format!("{place}, at {name},"))?;
    }
    if schema["type"] == "array" {
        result["items"] = structural(&schema["items"], place)?;
    }
    let by_pattern = json::fields(&schema["patternProperties"]).next().map(|(_, values)| values);
    match schema.get("additionalProperties").filter(|values| **values != false).or(by_pattern) {
        Some(values) if result["properties"].is_null() => result["additionalProperties"] = structural(values, place)?,
        Some(_) => result[PRESERVE_UNKNOWN] = true.into(),
        None => {}
    }
    for keyword in ["allOf", "anyOf", "oneOf"] {
        let (nulls, variants): (Vec<_>, Vec<_>) = json::items(&schema[keyword]).iter().partition(|it| is_null(it));
        let variants = variants.into_iter().map(|variant| structural(variant, place)).collect::<Result<Vec<_>, _>>()?;
        if let Some(any) = variants.into_iter().reduce(|one, other| either(&one, &other)) {
            result = json::merged(&any, &result);
        }
        if !nulls.is_empty() {
            result["nullable"] = true.into();
        }
    }
    if result["type"].is_null() && result["x-kubernetes-int-or-string"] != true {
        result[PRESERVE_UNKNOWN] = true.into();
    }
    Ok(result)
}

fn is_null(schema: &Value) -> bool {
    schema["type"] == "null" || schema["enum"] == json!([null])
}

/// A schema that accepts all that either of two structural ones does.
fn either(one: &Value, other: &Value) -> Value {
    if one == other {
        return one.clone();
    }
    let mut types = [text(&one["type"]), text(&other["type"])];
    types.sort_unstable();
    let is_closed = |schema: &Value| schema["additionalProperties"].is_null() && schema[PRESERVE_UNKNOWN].is_null();
    match types {
        ["integer", "string"] => json!({"x-kubernetes-int-or-string": true}),
        ["object", "object"] if is_closed(one) && is_closed(other) => {
            let mut fields = Map::new();
            for (name, field) in json::fields(&one["properties"]).chain(json::fields(&other["properties"])) {
                let field = fields.get(name).map_or_else(|| field.clone(), |earlier| either(earlier, field));
                fields.insert(name.clone(), field);
            }
            json!({"type": "object", "properties": fields})
        }
        ["object", "object"] => json!({"type": "object", PRESERVE_UNKNOWN: true}),
        ["string", "string"] if one["enum"].is_array() && other["enum"].is_array() => {
            let names = [json::items(&one["enum"]), json::items(&other["enum"])].concat();
            json!({"type": "string", "enum": names})
        }
        [scalar @ ("boolean" | "integer" | "number" | "string"), same] if scalar == same => json!({"type": scalar}),
        _ => json!({PRESERVE_UNKNOWN: true}),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_a_crd_cannot_express_is_loosened_and_never_narrowed() {
        let (string, any) = (json!({"type": "string"}), json!({PRESERVE_UNKNOWN: true}));
        let named = |name| json!({"type": "string", "enum": [name], "description": name});
        let holding = |name: &str| json!({"type": "object", "required": [name], "properties": {name: string}, "additionalProperties": false});
        for (schema, expected) in [
            (json!(true), any.clone()),
            (
                json!({"type": "integer", "format": "uint8", "minimum": 0, "title": "a"}),
                json!({"type": "integer", "minimum": 0}),
            ),
            (
                json!({"type": "array", "items": [string, string], "uniqueItems": true}),
                json!({"type": "array", "items": any}),
            ),
            (json!({"oneOf": [named("a"), named("b")]}), json!({"type": "string", "enum": ["a", "b"]})),
            (
                json!({"oneOf": [holding("a"), holding("b")]}),
                json!({"type": "object", "properties": {"a": string, "b": string}}),
            ),
            (json!({"oneOf": [named("a"), holding("b")]}), any.clone()),
            (json!({"anyOf": [string, {"type": "integer"}]}), json!({"x-kubernetes-int-or-string": true})),
            (json!({"anyOf": [string, {"enum": [null]}]}), json!({"type": "string", "nullable": true})),
        ] {
            assert_eq!(structural(&schema, "it"), Ok(expected), "{schema}");
        }
        let recursive = json!({"type": "object", "properties": {"next": {"$ref": "#"}}});
        assert!(structural(&recursive, "it").unwrap_err().starts_with("it, at next, contains itself"));
    }
}
