//! Unified diffs of objects, as YAML.

use serde_json::{Value, json};
use similar::TextDiff;
use tenon_core::child::{APPLIED_MARK, FIELDS_MARK, KIND_MARK, PLUGIN_LABEL, without_blocking};
use tenon_core::json;
use tenon_core::manifest::to_yaml;

/// Null stands for an object that does not exist.
pub fn unified(old_title: &str, old: &Value, new_title: &str, new: &Value) -> String {
    let [old, new] = [old, new].map(|side| if side.is_null() { String::new() } else { to_yaml(side) });
    let diff = TextDiff::configure().timeout(std::time::Duration::from_secs(2)).diff_lines(&old, &new);
    diff.unified_diff().context_radius(6).missing_newline_hint(false).header(old_title, new_title).to_string()
}

/// Leaves out what only counts writes, or follows from the rest.
///
/// Snapshots store this form, so a mark that a later release adds to children must be left out of it too.
pub fn essence(object: &Value) -> Value {
    let bookkeeping = json!({"resourceVersion": null, "generation": null, "uid": null, "creationTimestamp": null});
    let mut essence = json::merged(object, &json!({"metadata": bookkeeping}));
    if let Some(marks) = essence.pointer_mut("/metadata/annotations").and_then(Value::as_object_mut) {
        marks.retain(|key, _| ![APPLIED_MARK, FIELDS_MARK, KIND_MARK].contains(&key.as_str()));
    }
    let is_child = !essence["metadata"]["labels"][PLUGIN_LABEL].is_null();
    if is_child { without_blocking(essence) } else { essence }
}
