//! Unified diffs of objects, as YAML.

use serde_json::Value;
use similar::TextDiff;
use tenon_core::manifest::to_yaml;

/// Null stands for an object that does not exist.
pub fn unified(old_title: &str, old: &Value, new_title: &str, new: &Value) -> String {
    let [old, new] = [old, new].map(|side| if side.is_null() { String::new() } else { to_yaml(side) });
    let diff = TextDiff::configure().timeout(std::time::Duration::from_secs(2)).diff_lines(&old, &new);
    diff.unified_diff().context_radius(6).missing_newline_hint(false).header(old_title, new_title).to_string()
}
