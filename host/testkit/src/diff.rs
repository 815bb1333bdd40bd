//! Unified diffs of objects, as YAML.

use serde_json::{Value, json};
use similar::TextDiff;
use tenon_core::decide::child::{APPLIED_ANNOTATION, FIELDS_ANNOTATION, KIND_ANNOTATION, without_block_owner_deletion};
use tenon_core::json;
use tenon_core::manifest::to_yaml;
use tenon_core::names::PLUGIN_LABEL;

/// Makes a unified diff of two objects. Null means that an object does not exist.
pub fn unified(old_title: &str, old: &Value, new_title: &str, new: &Value) -> String {
    let [old, new] = [old, new].map(|side| if side.is_null() { String::new() } else { to_yaml(side) });
    let diff = TextDiff::configure().timeout(std::time::Duration::from_secs(2)).diff_lines(&old, &new);
    diff.unified_diff().context_radius(6).missing_newline_hint(false).header(old_title, new_title).to_string()
}

/// Returns the object without its bookkeeping: the fields that only count writes, or that follow from the content.
///
/// Snapshots store this form, so an annotation that a later release adds to children must be left out of it too.
pub fn essence(object: &Value) -> Value {
    let bookkeeping = json!({"resourceVersion": null, "generation": null, "uid": null, "creationTimestamp": null});
    let mut essence = json::merged(object, &json!({"metadata": bookkeeping}));
    if let Some(annotations) = essence.pointer_mut("/metadata/annotations").and_then(Value::as_object_mut) {
        annotations.retain(|key, _| ![APPLIED_ANNOTATION, FIELDS_ANNOTATION, KIND_ANNOTATION].contains(&key.as_str()));
    }
    let is_child = !essence["metadata"]["labels"][PLUGIN_LABEL].is_null();
    if is_child { without_block_owner_deletion(essence) } else { essence }
}
