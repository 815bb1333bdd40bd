//! Checks what a plan states inside one object or patch, and takes out what is the host's or the server's.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::json::{self, text};
use crate::k8s::object::{LAST_APPLIED, is_token_type};
use crate::message::quote;
use crate::plan::grants::token_refusal;
use crate::{Fault, HOST_PREFIX, Reason, Target};

/// The options of one `apply`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Options {
    /// The child is never pruned, and outlives its parent.
    pub retain: bool,
    /// If an immutable field has to change, the child is deleted and made again.
    pub recreate: bool,
    /// The child is created if it is missing, and otherwise left as it is.
    pub if_absent: bool,
    /// Nulls and finalizers in the object are sent as they are, where otherwise they are dropped.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub verbatim: bool,
}

pub(super) fn invalid(message: impl Into<String>) -> Fault {
    Reason::InvalidPlan.because(message)
}

/// Leaves what a plugin may state, so that an object that was read can be applied again.
pub(super) fn clean_object(target: &Target, object: &mut Value, options: &mut Options) -> Result<(), Fault> {
    let resource = &target.resource;
    if options.recreate && (resource.is_volume() || resource.is("", "Namespace")) {
        return Err(invalid(format!("recreating {target} would lose its data: drop the option recreate")));
    }
    options.retain |= resource.is_volume() || resource.is("", "Namespace");

    // A null among a Secret's keys would be stored as an empty value.
    if !options.verbatim || resource.is_bulky() {
        json::drop_nulls(object);
    }
    json::drop_nulls(json::section(object, "metadata"));
    if resource.has_status {
        json::object_mut(object).remove("status");
    }
    let metadata = json::object_mut(json::section(object, "metadata"));
    let finalizers = metadata.remove("finalizers").filter(|_| options.verbatim);
    metadata.retain(|key, _| matches!(key.as_str(), "name" | "labels" | "annotations"));
    for (field, value) in metadata.iter_mut().filter(|(field, _)| *field != "name") {
        let pairs = value.as_object_mut().filter(|pairs| pairs.values().all(Value::is_string));
        let pairs = pairs.ok_or_else(|| invalid(format!("metadata.{field} of {target} must be a map of strings")))?;
        pairs.retain(|key, _| !key.starts_with(HOST_PREFIX) && key != LAST_APPLIED);
    }
    if let Some(finalizers) = finalizers {
        let names = finalizers.as_array().filter(|names| names.iter().all(Value::is_string));
        let names =
            names.ok_or_else(|| invalid(format!("metadata.finalizers of {target} must be a list of strings")))?;
        let names: Vec<_> = names.iter().filter(|name| !text(name).starts_with(HOST_PREFIX)).cloned().collect();
        metadata.extend((!names.is_empty()).then(|| ("finalizers".into(), names.into())));
    }
    if resource.namespaced {
        metadata.insert("namespace".into(), target.namespace.as_str().into());
    }
    check_secret(target, object)
}

pub(super) fn check_patch(target: &Target, fields: &mut Value) -> Result<(), Fault> {
    let refuse = |path: &str| Err(invalid(format!("a patch may not set {path} of {target}: take it out")));
    for (key, value) in json::fields(fields) {
        match key.as_str() {
            "apiVersion" if *value != target.resource.api_version => return refuse(key),
            "kind" if *value != target.resource.kind => return refuse(key),
            "status" if target.resource.has_status => return refuse(key),
            "metadata" if !value.is_object() => return refuse(key),
            _ => {}
        }
    }
    for (field, value) in json::fields(&fields["metadata"]) {
        match (field.as_str(), value) {
            ("name", name) if *name == target.name => {}
            ("namespace", namespace) if *namespace == target.namespace => {}
            ("labels" | "annotations", Value::Object(pairs)) => {
                if let Some(key) = pairs.keys().find(|key| key.starts_with(HOST_PREFIX) || *key == LAST_APPLIED) {
                    return refuse(&format!("the key {}", quote(key)));
                }
            }
            _ => return refuse(&quote(&format!("metadata.{field}"))),
        }
    }
    check_secret(target, fields)
}

fn check_secret(target: &Target, secret: &mut Value) -> Result<(), Fault> {
    if !target.resource.is_secret() {
        return Ok(());
    }
    if is_token_type(text(&secret["type"])) {
        return Err(token_refusal(target));
    }
    // Caught here, because the API server's own complaint would quote the values.
    for field in ["data", "stringData"] {
        let is_text = |value: &Value| value.is_string() || value.is_null();
        if !secret[field].is_null() && !secret[field].as_object().is_some_and(|pairs| pairs.values().all(is_text)) {
            return Err(invalid(format!("{field} of {target} must be a map of strings")));
        }
    }
    encode_string_data(secret);
    Ok(())
}

/// Moves `stringData` into `data`. Left there, a key that a later plan drops would stay in the Secret.
pub fn encode_string_data(secret: &mut Value) {
    let plain = json::object_mut(secret).remove("stringData").unwrap_or_default();
    for (key, value) in json::fields(&plain) {
        json::section(secret, "data")[key] = value.as_str().map(|value| BASE64_STANDARD.encode(value)).into();
    }
}
