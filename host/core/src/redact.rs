//! Keeps Secret values out of text that the host passes on.
//!
//! There are two lines of defence. Values are cut from API errors by their place in the sentence, which also catches
//! ones that a plugin derived. Then the values of the Secrets that the run touched are searched for outright.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use crate::json::{self, text};

pub const MASK: &str = "[redacted]";

/// Shorter values are too likely to be ordinary words of the message.
const SHORTEST_SEARCHED: usize = 6;

/// Turns `Invalid value: "x": must be a number` into `Invalid value: must be a number`.
pub fn strip_value(message: &str) -> String {
    const LEADS: [&str; 4] = ["Invalid value", "Unsupported value", "Duplicate value", "Not found"];
    let Some((lead, rest)) = message.split_once(": ").filter(|(lead, _)| LEADS.contains(lead)) else {
        return cut_at_values(message);
    };
    let (value, detail) = rest.split_at(value_length(rest));
    let detail = if value.starts_with('"') { detail.replace(value, MASK) } else { detail.to_owned() };
    cut_at_values(&format!("{lead}{detail}"))
}

/// The length of the value that `text` starts with: up to a colon outside all quotes and brackets.
fn value_length(text: &str) -> usize {
    let (mut depth, mut quoted, mut escaped) = (0_usize, false, false);
    for (index, character) in text.char_indices() {
        match character {
            _ if escaped => escaped = false,
            '\\' if quoted => escaped = true,
            '"' => quoted = !quoted,
            _ if quoted => {}
            '{' | '[' | '(' => depth += 1,
            '}' | ']' | ')' => depth = depth.saturating_sub(1),
            ':' if depth == 0 && text[index..].starts_with(": ") => return index,
            _ => {}
        }
    }
    text.len()
}

/// Ends a message where the server starts to print what it was sent.
pub fn cut_at_values(message: &str) -> String {
    const OPENERS: [&str; 6] = [", got ", "{\"", "{\\\"", "map[", "&value.", "Invalid value: \""];
    match OPENERS.iter().filter_map(|opener| message.find(opener)).min() {
        Some(end) => message[..end].trim_end_matches([' ', ':', '"']).to_owned(),
        None => message.to_owned(),
    }
}

/// Hides the values of two versions of one Secret, and still shows which of them changed.
pub fn mask_pair(before: &mut Value, after: &mut Value) {
    let (old, new) = (before["data"].clone(), after["data"].clone());
    for (secret, other, side) in [(before, new, "before"), (after, old, "after")] {
        for (key, value) in secret.get_mut("data").and_then(Value::as_object_mut).into_iter().flatten() {
            *value = if other.get(key).is_none_or(|other| other == value) {
                "***".into()
            } else {
                format!("*** ({side})").into()
            };
        }
    }
}

/// The values of some Secrets, in each form in which a message might hold them.
#[derive(Default)]
pub struct Scrubber(Vec<String>);

impl Scrubber {
    /// `data` is a Secret's field of that name.
    pub fn learn(&mut self, data: &Value) {
        for (_, encoded) in json::fields(data) {
            let bytes = BASE64_STANDARD.decode(text(encoded)).unwrap_or_default();
            let plain = String::from_utf8_lossy(&bytes).trim().to_owned();
            let (as_json, as_debug) = (Value::from(plain.as_str()).to_string(), format!("{plain:?}"));
            let escaped = [as_json, as_debug].map(|quoted| quoted[1..quoted.len() - 1].to_owned());
            let lines =
                plain.lines().map(|line| line.trim().to_owned()).filter(|line| line.len() >= 16).collect::<Vec<_>>();
            let forms = [text(encoded).to_owned(), plain].into_iter().chain(escaped).chain(lines);
            self.0.extend(forms.filter(|form| form.len() >= SHORTEST_SEARCHED));
        }
        self.0.sort_by(|a, b| (b.len(), b).cmp(&(a.len(), a)));
        self.0.dedup();
    }

    pub fn scrub(&self, message: &str) -> String {
        self.0.iter().fold(message.to_owned(), |message, value| mask(&message, value))
    }
}

/// Masks the value, and any start of it at which a message was cut short.
fn mask(message: &str, value: &str) -> String {
    let mut message = message.replace(value, MASK);
    let head = &value[..value.ceil_char_boundary(SHORTEST_SEARCHED)];
    let cut_short = |message: &str| {
        message.match_indices(head).find_map(|(start, _)| {
            let end = start + head.len() + message[start + head.len()..].find("...")?;
            value.starts_with(&message[start..end]).then_some(start..end + 3)
        })
    };
    while let Some(range) = cut_short(&message) {
        message.replace_range(range, MASK);
    }
    message
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn values_are_cut_from_the_servers_sentences() {
        for (message, expected) in [
            (r#"Invalid value: "a: \"b\": c": must be a label"#, "Invalid value: must be a label"),
            (r#"Invalid value: {"env":[{"value":"}: x"}]}: field is immutable"#, "Invalid value: field is immutable"),
            (r#"Invalid value: core.Pod{Name:"x"}: field is immutable"#, "Invalid value: field is immutable"),
            (r#"Invalid value: "pw": must be of type date: "pw""#, "Invalid value: must be of type date: [redacted]"),
            (r#"Duplicate value: "pw""#, "Duplicate value"),
            (".data.k: expected string, got &value.valueUnstructured{Value:123}", ".data.k: expected string"),
            ("Required value", "Required value"),
        ] {
            assert_eq!(strip_value(message), expected);
        }
    }

    #[test]
    fn the_start_of_a_long_value_is_found_where_a_message_cut_it_short() {
        let (mut scrubber, value) = (Scrubber::default(), "pässword".repeat(30));
        scrubber.learn(&json!({"k": BASE64_STANDARD.encode(&value)}));
        assert_eq!(
            scrubber.scrub(&format!("{} is no name", crate::target::quote(&value))),
            "\"[redacted]\" is no name"
        );
    }

    #[test]
    fn known_values_are_found_plain_encoded_and_escaped() {
        let mut scrubber = Scrubber::default();
        let encoded = BASE64_STANDARD.encode("hun\"ter2\n");
        scrubber.learn(&json!({"k": encoded}));
        assert_eq!(scrubber.scrub(&format!("hun\"ter2 {encoded} hun\\\"ter2")), "[redacted] [redacted] [redacted]");
    }
}
