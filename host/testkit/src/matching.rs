//! Whether a value is as a case expects. A map states some of the keys, and a list all of the items.

use anyhow::{Result, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;
use tenon_core::json::{self, text};

const MATCHERS: [&str; 4] = ["$any", "$contains", "$exactly", "$not"];

/// Refuses a misspelt matcher, which under `$not` would always pass.
pub fn validate(expected: &Value) -> Result<()> {
    for (key, inner) in json::fields(expected).filter(|(key, _)| *key != "$exactly") {
        if key.starts_with('$') && !MATCHERS.contains(&key.as_str()) {
            bail!("{key} is no matcher: use one of {}", MATCHERS.join(", "));
        }
        validate(inner)?;
    }
    json::items(expected).iter().try_for_each(validate)
}

/// The actual value, cut down to what `expected` is about. It equals `expected` exactly if they match, so the
/// difference between the two is the failure and nothing else.
pub fn project(expected: &Value, actual: &Value) -> Value {
    match (expected, actual) {
        (Value::Object(fields), _) if fields.keys().any(|key| key.starts_with('$')) => {
            if fields.iter().all(|(matcher, argument)| satisfies(matcher, argument, actual)) {
                expected.clone()
            } else {
                actual.clone()
            }
        }
        (Value::Object(fields), Value::Null)
            if !fields.is_empty() && matches(expected, &Value::Object(Default::default())) =>
        {
            expected.clone()
        }
        (Value::Object(fields), Value::Object(_)) => {
            let field = |(key, wanted): (&String, &Value)| match wanted {
                Value::Array(conditions) if key == "conditions" => {
                    (key.clone(), project_conditions(conditions, &actual[key]))
                }
                _ => (key.clone(), project(wanted, &actual[key])),
            };
            Value::Object(fields.iter().map(field).collect())
        }
        (Value::Array(wanted), Value::Array(items)) => items
            .iter()
            .enumerate()
            .map(|(index, item)| wanted.get(index).map_or_else(|| item.clone(), |wanted| project(wanted, item)))
            .collect(),
        _ => actual.clone(),
    }
}

/// Pairs conditions by type, and ignores those that the case does not name.
fn project_conditions(wanted: &[Value], actual: &Value) -> Value {
    if wanted.is_empty() {
        return json::items(actual).into();
    }
    let of_type = |wanted: &Value| {
        json::items(actual)
            .iter()
            .find(|condition| condition["type"] == wanted["type"])
            .map(|found| project(wanted, found))
    };
    wanted.iter().filter_map(of_type).collect()
}

/// Whether the actual value meets the expectation.
pub fn matches(expected: &Value, actual: &Value) -> bool {
    project(expected, actual) == *expected
}

fn satisfies(matcher: &str, argument: &Value, actual: &Value) -> bool {
    let contains = |part: &Value| match (actual, part) {
        (Value::String(text), Value::String(part)) => text.contains(part),
        _ => json::items(actual).iter().any(|item| matches(part, item)),
    };
    match matcher {
        "$any" => !actual.is_null(),
        "$contains" => argument.as_array().map_or_else(|| contains(argument), |parts| parts.iter().all(contains)),
        "$exactly" => argument == actual,
        "$not" => !matches(argument, actual),
        _ => false,
    }
}

/// Adds `stringData` to a Secret, so that a case can expect its values as text.
pub fn with_string_data(mut object: Value) -> Value {
    if object["apiVersion"] == "v1" && object["kind"] == "Secret" {
        let decode = |encoded: &Value| {
            String::from_utf8_lossy(&BASE64_STANDARD.decode(text(encoded)).unwrap_or_default()).into()
        };
        object["stringData"] =
            Value::Object(json::fields(&object["data"]).map(|(key, encoded)| (key.clone(), decode(encoded))).collect());
    }
    object
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_kind_of_expectation_can_pass_and_can_fail() {
        let actual = json!({"text": "one two", "list": [{"a": 1, "b": 2}, {"a": 3}], "conditions": [{"type": "A", "status": "True"}, {"type": "B"}]});
        for (passes, fails) in [
            (json!({"gone": null}), json!({"text": null})),
            (json!({"gone": {"too": null}}), json!({"gone": {}})),
            (json!({"list": [{"a": 1}, {}]}), json!({"list": [{"a": 1}]})),
            (json!({"list": {"$contains": {"a": 3}}}), json!({"list": {"$contains": [{"a": 3}, {"a": 4}]}})),
            (json!({"text": {"$contains": ["one", "two"]}}), json!({"text": {"$not": {"$contains": "two"}}})),
            (json!({"list": [{}, {"$exactly": {"a": 3}}]}), json!({"list": [{"$exactly": {"a": 1}}, {}]})),
            (json!({"text": {"$any": true}}), json!({"gone": {"$any": true}})),
            (json!({"conditions": [{"type": "B"}]}), json!({"conditions": [{"type": "C"}]})),
        ] {
            assert!(matches(&passes, &actual), "{passes}");
            assert!(!matches(&fails, &actual), "{fails}");
        }
        assert!(validate(&json!({"a": {"$not": {"$contain": "x"}}})).is_err());
    }
}
