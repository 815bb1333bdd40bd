//! Label selectors, in the syntax of `kubectl -l`. Only the host checks that a selector is well formed.

use serde_json::Value;

/// Whether `labels` meet every requirement of `selector`.
pub fn matches(selector: &str, labels: &Value) -> bool {
    let mut depth = 0;
    let requirements = selector.split(|character| {
        depth += i32::from(character == '(') - i32::from(character == ')');
        character == ',' && depth == 0
    });
    requirements.map(str::trim).filter(|requirement| !requirement.is_empty()).all(|one| is_met(one, labels))
}

fn is_met(requirement: &str, labels: &Value) -> bool {
    let is_among = |key: &str, values: &str| {
        values.trim_matches([' ', '=', '(', ')']).split(',').any(|value| labels[key.trim()] == value.trim())
    };
    let operators = [(" notin", false), (" in", true), ("!=", false), ("=", true)];
    let is_set = requirement.ends_with(')');
    for (operator, is_wanted) in &operators[if is_set { 0..2 } else { 2..4 }] {
        if let Some((key, values)) = requirement.split_once(operator) {
            return is_among(key, values) == *is_wanted;
        }
    }
    match requirement.strip_prefix('!') {
        Some(key) => labels[key.trim()].is_null(),
        None => !labels[requirement].is_null(),
    }
}
