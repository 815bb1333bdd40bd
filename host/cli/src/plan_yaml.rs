//! Shows a run's outcome and plan as YAML, for `tenon render` and `tenon explain`.

use serde_json::Value;
use tenon_core::json::{self, text};
use tenon_core::manifest::to_yaml;

use crate::output::{name_of, request_line};

/// Formats the applied objects as documents and everything else as comments, so that it can be piped to kubectl.
pub fn plan_as_yaml(run: &Value) -> String {
    let comment = |text: &str| text.lines().map(|line| format!("# {line}\n")).collect::<String>();
    let section = |title: &str, value: &Value| comment(&to_yaml(&serde_json::json!({title: value})));
    let outcome = format!(
        "{}: {}, {}: {}",
        name_of(&run["object"]),
        text(&run["outcome"]),
        text(&run["reason"]),
        text(&run["message"])
    );
    let mut yaml = comment(&outcome);
    for title in ["status", "conditions", "events", "requeueAfter", "output"] {
        let is_empty = |value: &&Value| {
            value.as_array().is_some_and(Vec::is_empty) || value.as_object().is_some_and(|fields| fields.is_empty())
        };
        yaml.extend(run.get(title).filter(|value| !is_empty(value)).map(|value| section(title, value)));
    }
    for entry in json::items(&run["plan"]) {
        let options =
            json::fields(&entry["options"]).filter(|(_, on)| **on == true).map(|(option, _)| format!(", {option}"));
        let heading =
            format!("{} {}{}", text(&entry["action"]), name_of(&entry["target"]), options.collect::<String>());
        yaml += &match text(&entry["action"]) {
            "apply" => format!("---\n{}{}", comment(&heading), to_yaml(&entry["object"])),
            "patch" => section(&heading, &entry["fields"]),
            "send" => {
                let (request, receipt) = (&entry["request"], &entry["receipt"]);
                let receipt =
                    if receipt.is_null() { String::new() } else { format!(", with the receipt {}", name_of(receipt)) };
                let heading = format!("send {}{receipt}", request_line(request));
                let content: Value =
                    ["headers", "body"].iter().filter_map(|part| Some((*part, request.get(part)?.clone()))).collect();
                if json::fields(&content).next().is_some() { section(&heading, &content) } else { comment(&heading) }
            }
            _ => comment(heading.trim_end()),
        };
    }
    yaml
}
