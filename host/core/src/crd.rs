//! The Plugin CRD, generated from the Rust types.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use crate::grants::PROTECTED_GROUPS;
use crate::plugin::{Spec, Status};

pub const NAME: &str = "plugins.tenon.dev";

pub fn plugin_crd() -> Value {
    let condition = |kind: &str, field: &str| format!(".status.conditions[?(@.type==\"{kind}\")].{field}");
    let column = |name: &str, kind: &str, path: &str| json!({"name": name, "type": kind, "jsonPath": path});
    let name_rule = "self.metadata.name.matches('^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$')";
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": NAME},
        "spec": {
            "group": "tenon.dev",
            "scope": "Cluster",
            "names": {"kind": "Plugin", "listKind": "PluginList", "plural": "plugins", "singular": "plugin"},
            "versions": [{
                "name": "v1",
                "served": true,
                "storage": true,
                "subresources": {"status": {}},
                "additionalPrinterColumns": [
                    column("Ready", "string", &condition("Ready", "status")),
                    column("Up-to-date", "string", &condition("UpToDate", "status")),
                    column("Reason", "string", &condition("Ready", "reason")),
                    column("Source", "string", ".status.active.source"),
                    column("Revision", "string", ".status.active.revision"),
                    column("Objects", "integer", ".status.objects.total"),
                    column("Healthy", "integer", ".status.objects.ready"),
                    column("Age", "date", ".metadata.creationTimestamp"),
                    {"name": "Message", "type": "string", "jsonPath": condition("UpToDate", "message"), "priority": 1},
                ],
                "schema": {"openAPIV3Schema": {
                    "description": "One behaviour of the Tenon operator, and the only place where its rights are stated.",
                    "type": "object",
                    "required": ["spec"],
                    "properties": {"spec": spec_schema(), "status": structural::<Status>()},
                    "x-kubernetes-validations": [rule(name_rule, "a Plugin's name must be a DNS label")],
                }},
            }],
        },
    })
}

fn spec_schema() -> Value {
    let groups = PROTECTED_GROUPS.map(|group| format!("'{group}'")).join(", ");
    let protected = "no plugin may write Plugin, CRD, RBAC, admission, APIService or certificate objects";
    let mut spec = structural::<Spec>();
    let mut validate = |pointer: &str, rules: &[Value]| {
        if let Some(schema) = spec.pointer_mut(pointer) {
            schema["x-kubernetes-validations"] = rules.into();
        }
    };
    validate(
        "/properties/grants/items",
        &[
            rule(
                &format!("self.access == 'read' || !has(self.apiGroup) || !(self.apiGroup in [{groups}])"),
                &format!("{protected}: use access: read"),
            ),
            rule("!has(self.apiGroup) || self.apiGroup != 'v1'", "apiGroup takes no version: the core group is \"\""),
            rule("!has(self.adopt) || !self.adopt || self.access == 'write'", "adopt needs access: write"),
        ],
    );
    let writes_parent = "(has(self.status) && self.status) || (has(self.finalize) && self.finalize)";
    validate(
        "/properties/reconciles/items",
        &[rule(
            &format!("!({writes_parent}) || !(self.apiVersion.split('/')[0] in [{groups}])"),
            &format!("{protected}: turn status and finalize off"),
        )],
    );
    validate(
        "/properties/limits/properties/timeout",
        &[rule(
            "duration(self) > duration('0s') && duration(self) <= duration('60s')",
            "must be above 0 and at most 60s",
        )],
    );
    validate("/properties/rollout/properties/maxDeletes", &[rule("self <= 1000000", "must be at most 1000000")]);
    validate(
        "/properties/limits/properties/memory",
        &[rule("quantity(self).compareTo(quantity('1Gi')) <= 0", "must be at most 1Gi")],
    );
    spec
}

fn rule(expression: &str, message: &str) -> Value {
    json!({"rule": expression, "message": message})
}

/// The type's schema in the subset that Kubernetes accepts. Defaults stay the host's, so stored objects do not grow them.
fn structural<T: JsonSchema>() -> Value {
    fn narrow(schema: &mut Value) {
        let Some(keywords) = schema.as_object_mut() else { return };
        keywords.retain(|keyword, _| {
            !["$schema", "title", "default", "nullable", "additionalProperties", "format"].contains(&keyword.as_str())
        });
        keywords.get_mut("items").into_iter().for_each(narrow);
        keywords
            .get_mut("properties")
            .and_then(Value::as_object_mut)
            .into_iter()
            .flat_map(|all| all.values_mut())
            .for_each(narrow);
    }
    let settings = SchemaSettings::openapi3().with(|settings| settings.inline_subschemas = true);
    let mut schema = settings.into_generator().into_root_schema_for::<T>().to_value();
    narrow(&mut schema);
    schema
}
