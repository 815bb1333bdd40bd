//! The Plugin CRD, generated from the Rust types.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use super::delegates::{ESCALATING_VERBS, TOKEN_REQUEST};
use super::endpoint::{AUTH_NEEDS_URL, HEADER_NEEDS_NAME, INTERVAL_RANGE, ONE_ADDRESS};
use super::module::TWO_SOURCES;
use super::plugin::Spec;
use super::protected::{self, DELEGABLE, DELEGABLE_NEEDS, RBAC, is_one_of};
use super::rollout::LONGEST_WAIT;
use super::status::Status;

/// The name of the Plugin CRD.
pub const NAME: &str = "plugins.tenon.dev";

/// Builds the CRD's manifest. Doc comments on [`Spec`] and [`Status`] become its descriptions.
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
                    "properties": {"spec": spec_schema(), "status": status_schema()},
                    "x-kubernetes-validations": [rule(name_rule, "a Plugin's name must be a DNS label")],
                }},
            }],
        },
    })
}

/// Returns the schema of `spec`, with the CEL rules by which the API server refuses a bad Plugin.
fn spec_schema() -> Value {
    let protected = format!("no plugin may write {}", protected::IN_WORDS);
    let mut spec = structural::<Spec>();
    // A server-side apply that takes the last key out of a map leaves null in its place.
    for map in ["config", "delegates", "limits", "module", "rollout"] {
        spec["properties"][map]["nullable"] = true.into();
    }
    spec["properties"]["endpoints"]["x-kubernetes-list-type"] = "map".into();
    spec["properties"]["endpoints"]["x-kubernetes-list-map-keys"] = json!(["name"]);
    let mut validate = |pointer: &str, rules: &[Value]| {
        if let Some(schema) = spec.pointer_mut(pointer) {
            schema["x-kubernetes-validations"] = rules.into();
        }
    };
    let is_delegable = |grant: &str| {
        let kind = is_one_of(&format!("{grant}.kind"), &DELEGABLE);
        format!("(has({grant}.apiGroup) && {grant}.apiGroup == '{RBAC}' && {kind})")
    };
    let may_delegate = "has(self.delegates) && grant.access == 'write' && !(has(grant.adopt) && grant.adopt)";
    let is_sound = format!("grant.access == 'read' || !{} || ({may_delegate})", is_delegable("grant"));
    validate(
        "",
        &[
            rule("!has(self.image) || !has(self.module) || !has(self.module.configMap)", TWO_SOURCES),
            rule(&format!("!has(self.grants) || self.grants.all(grant, {is_sound})"), DELEGABLE_NEEDS),
        ],
    );
    let escalates = ESCALATING_VERBS.map(|verb| format!("verb.startsWith('{verb}')")).join(" || ");
    validate(
        "/properties/delegates/properties/rules/items",
        &[
            rule(
                &format!("!self.verbs.exists(verb, {escalates})"),
                &format!("no plugin may hand out the verbs {}", ESCALATING_VERBS.join(", ")),
            ),
            rule(
                &format!("!('{TOKEN_REQUEST}' in self.resources)"),
                &format!("no plugin may hand out {TOKEN_REQUEST}"),
            ),
            rule(
                &format!("!self.apiGroups.exists(group, {})", protected::in_cel("group")),
                &format!("no plugin may hand out rights on {}", protected::IN_WORDS),
            ),
        ],
    );
    validate(
        "/properties/grants/items",
        &[
            rule(
                &format!(
                    "self.access == 'read' || !has(self.apiGroup) || !({}) || {}",
                    protected::in_cel("self.apiGroup"),
                    is_delegable("self")
                ),
                &format!("{protected}: use access: read"),
            ),
            rule("!has(self.apiGroup) || self.apiGroup != 'v1'", "apiGroup takes no version: the core group is \"\""),
            rule("!has(self.adopt) || !self.adopt || self.access == 'write'", "adopt needs access: write"),
        ],
    );
    validate(
        "/properties/endpoints/items",
        &[
            rule("has(self.url) != has(self.urls)", ONE_ADDRESS),
            rule("!has(self.auth) || !has(self.urls)", AUTH_NEEDS_URL),
        ],
    );
    validate(
        "/properties/endpoints/items/properties/auth",
        &[rule("has(self.header) == (self.type == 'header')", HEADER_NEEDS_NAME)],
    );
    validate(
        "/properties/endpoints/items/properties/interval",
        &[rule("duration(self) >= duration('1s') && duration(self) <= duration('720h')", INTERVAL_RANGE)],
    );
    // The API server compares a whole number with the schema's minimum rounded down, and so would let 0 through.
    validate(
        "/properties/endpoints/items/properties/requestsPerSecond",
        &[rule("self >= 0.01", "must be at least 0.01")],
    );
    let writes_parent = "(has(self.status) && self.status) || (has(self.finalize) && self.finalize)";
    validate(
        "/properties/reconciles/items",
        &[rule(
            &format!("!({writes_parent}) || !({})", protected::in_cel("self.apiVersion.split('/')[0]")),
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
    let is_not_too_long = format!("duration(self) <= duration('{}s')", LONGEST_WAIT.as_secs());
    validate("/properties/rollout/properties/soak", &[rule(&is_not_too_long, "must be at most 168h")]);
    validate(
        "/properties/rollout/properties/deadline",
        &[rule(&format!("duration(self) > duration('0s') && {is_not_too_long}"), "must be above 0 and at most 168h")],
    );
    validate(
        "/properties/limits/properties/memory",
        &[rule("quantity(self).compareTo(quantity('1Gi')) <= 0", "must be at most 1Gi")],
    );
    spec
}

/// Tools that follow kstatus take an object with no status for a healthy one, so it starts with a generation that differs.
fn status_schema() -> Value {
    let mut status = structural::<Status>();
    status["default"] = json!({"observedGeneration": -1});
    status
}

fn rule(expression: &str, message: &str) -> Value {
    json!({"rule": expression, "message": message})
}

/// Returns the type's schema in the subset that Kubernetes accepts. It leaves defaults out and the host applies them,
/// so that the API server does not write them into stored objects.
pub(super) fn structural<T: JsonSchema>() -> Value {
    fn narrow(schema: &mut Value) {
        let Some(keywords) = schema.as_object_mut() else { return };
        keywords.retain(|keyword, _| {
            !["$schema", "title", "default", "nullable", "additionalProperties", "format"].contains(&keyword.as_str())
        });
        // An enum whose variants have doc comments comes as a choice of schemas, which a CRD may not have.
        if let Some(variants) = keywords.remove("oneOf") {
            let names = crate::json::items(&variants).iter().flat_map(|variant| crate::json::items(&variant["enum"]));
            keywords.extend([("type".into(), "string".into()), ("enum".into(), names.cloned().collect())]);
        }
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
