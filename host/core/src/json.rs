//! Small operations on JSON trees.

use serde_json::{Map, Value};

/// Applies a JSON merge patch (RFC 7386).
pub fn merge(target: &mut Value, patch: &Value) {
    let Value::Object(fields) = patch else {
        return target.clone_from(patch);
    };
    let target = object_mut(target);
    for (key, value) in fields {
        if value.is_null() {
            target.remove(key);
        } else {
            merge(target.entry(key).or_insert(Value::Null), value);
        }
    }
}

/// Returns a copy of `target` with the merge patch applied.
pub fn merged(target: &Value, patch: &Value) -> Value {
    let mut result = target.clone();
    merge(&mut result, patch);
    result
}

/// Returns the merge patch that turns `before` into `after`.
pub fn patch_between(before: &Value, after: &Value) -> Value {
    let (Value::Object(old), Value::Object(new)) = (before, after) else { return after.clone() };
    let keys = old.keys().chain(new.keys().filter(|key| !old.contains_key(*key)));
    let keys = keys.filter(|key| before[key] != after[key]);
    Value::Object(keys.map(|key| (key.clone(), patch_between(&before[key], &after[key]))).collect())
}

/// Returns the value's fields. A value that is not an object is first replaced by an empty one.
pub fn object_mut(value: &mut Value) -> &mut Map<String, Value> {
    match value {
        Value::Object(fields) => fields,
        other => {
            *other = Value::Object(Map::new());
            object_mut(other)
        }
    }
}

/// Returns the object under `key`, and first creates it if it is missing or is not an object.
pub fn section<'a>(value: &'a mut Value, key: &str) -> &'a mut Value {
    let section = object_mut(value).entry(key).or_insert(Value::Null);
    object_mut(section);
    section
}

/// Removes null fields at every depth, so that a plugin's empty `Option` means "not stated". Empty objects stay,
/// because some have a meaning, such as `emptyDir: {}`.
pub fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

/// Turns `1.0` into `1`, as the API server does.
pub fn with_whole_numbers(mut value: Value) -> Value {
    fn round(value: &mut Value) {
        match value {
            Value::Object(fields) => fields.values_mut().for_each(round),
            Value::Array(items) => items.iter_mut().for_each(round),
            _ => {
                let whole =
                    value.as_f64().filter(|number| value.is_f64() && number.fract() == 0.0 && number.abs() < 1e15);
                whole.into_iter().for_each(|number| *value = (number as i64).into());
            }
        }
    }
    round(&mut value);
    value
}

/// Returns every string value in the tree, except those below a key that is in `skips`.
pub fn strings_mut<'a>(value: &'a mut Value, skips: &[&str]) -> Vec<&'a mut String> {
    let (mut found, mut pending) = (Vec::new(), vec![value]);
    while let Some(value) = pending.pop() {
        match value {
            Value::String(text) => found.push(text),
            Value::Array(items) => pending.extend(items),
            Value::Object(fields) => {
                pending.extend(
                    fields.iter_mut().filter(|(key, _)| !skips.contains(&key.as_str())).map(|(_, field)| field),
                );
            }
            _ => {}
        }
    }
    found
}

/// Serialises a value. `Value::to_string` gives the same text, but goes through a formatter and takes twice as long.
pub fn compact(value: &Value) -> String {
    serde_json::to_string(value).unwrap_or_default()
}

/// Returns the items of an array, or none for any other value.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Returns the fields of an object, or none for any other value.
pub fn fields(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

/// Returns the text of a string, or `""` for any other value.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Returns the paths at which two trees differ, such as `spec.replicas`.
pub fn differences(before: &Value, after: &Value) -> Vec<String> {
    differences_below(String::new(), before, after)
}

/// The same for two parts of larger trees, which are found at `path`.
pub fn differences_below(path: String, before: &Value, after: &Value) -> Vec<String> {
    fn walk(before: &Value, after: &Value, path: String, found: &mut Vec<String>) {
        match (before, after) {
            _ if before == after => {}
            (Value::Object(old), Value::Object(new)) => {
                for key in old.keys().chain(new.keys().filter(|key| !old.contains_key(*key))) {
                    let path = if path.is_empty() { key.clone() } else { format!("{path}.{key}") };
                    walk(&before[key], &after[key], path, found);
                }
            }
            (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
                for (index, (old, new)) in old.iter().zip(new).enumerate() {
                    walk(old, new, format!("{path}[{index}]"), found);
                }
            }
            _ => found.push(path),
        }
    }
    let mut found = Vec::new();
    walk(before, after, path, &mut found);
    found
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_merge_patch_removes_nulls_and_replaces_lists() {
        let result =
            merged(&json!({"a": 1, "b": {"c": [1, 2]}}), &json!({"a": null, "b": {"c": [3], "d": {"e": null}}}));
        assert_eq!(result, json!({"b": {"c": [3], "d": {}}}));
    }

    #[test]
    fn a_whole_float_is_the_integer_that_the_server_stores() {
        assert_eq!(with_whole_numbers(json!({"a": [1.0, 1.5]})), json!({"a": [1, 1.5]}));
    }

    #[test]
    fn differences_are_named_by_path() {
        assert_eq!(
            differences(&json!({"a": [{"b": 1}], "c": 1}), &json!({"a": [{"b": 2}], "c": 1, "d": 1})),
            ["a[0].b", "d"]
        );
    }
}
