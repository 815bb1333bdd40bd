//! Unified diffs of objects, as YAML.

use serde_json::{Value, json};
use similar::TextDiff;
use tenon_core::json;
use tenon_core::manifest::to_yaml;

/// Null stands for an object that does not exist.
pub fn unified(old_title: &str, old: &Value, new_title: &str, new: &Value) -> String {
    let [old, new] = [old, new].map(|side| if side.is_null() { String::new() } else { to_yaml(side) });
    let diff = TextDiff::configure().timeout(std::time::Duration::from_secs(2)).diff_lines(&old, &new);
    diff.unified_diff().context_radius(6).missing_newline_hint(false).header(old_title, new_title).to_string()
}

/// Leaves out what only counts writes, or follows from the rest.
pub fn essence(object: &Value) -> Value {
    let bookkeeping = json!({"resourceVersion": null, "generation": null, "uid": null, "creationTimestamp": null});
    let mut essence = json::merged(object, &json!({"metadata": bookkeeping}));
    essence
        .pointer_mut("/metadata/annotations")
        .and_then(Value::as_object_mut)
        .map(|marks| marks.remove(tenon_core::child::APPLIED_MARK));
    essence
}
