//! Keeps Secret values out of text that the host passes on.
//!
//! There are two lines of defence. [`strip_value`] and [`cut_at_values`] remove values from an API error by their
//! position in the sentence, which also catches a value that a plugin derived from a Secret. Then a [`Scrubber`]
//! searches the text for the values of the Secrets that the run touched.

mod search;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use self::search::Search;
use crate::json::{self, text};

/// The text that replaces a Secret's value.
pub const MASK: &str = "[redacted]";

/// A value with fewer bytes is not searched for, because it is too likely to be an ordinary word of the message.
const SHORTEST_SEARCHED: usize = 6;
/// Each line of a value is also searched for by itself, if it has at least this many bytes.
const SHORTEST_LINE: usize = 16;
/// Texts are searched in batches of about this many bytes, since the index of a text takes about 80 times its size.
const BATCH: usize = 1 << 20;
/// Separates the texts of a batch. UTF-8 never contains this byte, so no match runs from one text into the next.
const SEPARATOR: u8 = 0xFF;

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

/// Returns the length of the value that `text` starts with. It ends at the first colon outside all quotes and brackets.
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

/// Cuts a message off where the API server starts to quote the object that it was sent.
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

/// Masks the values of some Secrets in any text, whether they appear there plain, in base64 or escaped.
#[derive(Default)]
pub struct Scrubber {
    /// Each value in base64, and as text.
    values: Vec<(String, String)>,
}

impl Scrubber {
    /// Adds the values in a Secret's `data` field to those that are masked.
    pub fn learn(&mut self, data: &Value) {
        for (_, encoded) in json::fields(data) {
            let bytes = BASE64_STANDARD.decode(text(encoded)).unwrap_or_default();
            self.values.push((text(encoded).to_owned(), String::from_utf8_lossy(&bytes).trim().to_owned()));
        }
    }

    /// Adds each string in the body of a reply to the values that are masked. A body that is not JSON is one value.
    pub fn learn_reply(&mut self, body: &[u8]) {
        let mut body = serde_json::from_slice(body).unwrap_or_else(|_| Value::from(String::from_utf8_lossy(body)));
        json::strings_mut(&mut body, &[]).into_iter().for_each(|text| self.learn_text(text));
    }

    /// Adds one value to those that are masked.
    pub fn learn_text(&mut self, text: &str) {
        if text.len() >= SHORTEST_SEARCHED {
            self.values.push((BASE64_STANDARD.encode(text), text.trim().to_owned()));
        }
    }

    /// Masks each value in the message. Where the message was cut short in the middle of a value, it masks that part
    /// too.
    pub fn scrub(&self, message: &str) -> String {
        let mut message = message.to_owned();
        self.scrub_all(vec![&mut message]);
        message
    }

    /// Scrubs many texts in place. This is faster than [`Self::scrub`] on each, because it reads the values once for a
    /// whole batch.
    pub fn scrub_all(&self, mut texts: Vec<&mut String>) {
        texts.retain(|text| text.len() >= SHORTEST_SEARCHED && !self.values.is_empty());
        let mut bytes = 0;
        let ends_batch = |text: &&mut String| {
            bytes = if bytes < BATCH { bytes + text.len() } else { text.len() };
            bytes >= BATCH
        };
        texts.split_inclusive_mut(ends_batch).for_each(|batch| self.scrub_batch(batch));
    }

    fn scrub_batch(&self, texts: &mut [&mut String]) {
        let joined = texts.iter().map(|text| text.as_bytes()).collect::<Vec<_>>().join(&SEPARATOR);
        let mut search = Search::new(&joined);
        for (encoded, plain) in &self.values {
            search.look_for(encoded.bytes());
            search.look_for(plain.bytes());
            let has_controls = plain.contains(|character: char| character.is_ascii_control());
            for escape in
                [as_json as fn(char) -> String, as_debug].into_iter().chain(has_controls.then_some(as_go as _))
            {
                search.look_for(plain.chars().flat_map(|character| escape(character).into_bytes()));
            }
            let lines = plain.lines().map(str::trim).filter(|line| line.len() >= SHORTEST_LINE);
            lines.for_each(|line| search.look_for(line.bytes()));
        }
        let (mut masked, mut done) = (Vec::with_capacity(joined.len()), 0);
        for found in search.found(SHORTEST_SEARCHED) {
            masked.extend([&joined[done..found.start], MASK.as_bytes()].concat());
            done = found.end;
        }
        masked.extend(&joined[done..]);
        for (text, part) in texts.iter_mut().zip(masked.split(|byte| *byte == SEPARATOR)) {
            **text = String::from_utf8_lossy(part).into_owned();
        }
    }
}

fn as_json(character: char) -> String {
    let quoted = json::compact(&character.to_string().into());
    quoted[1..quoted.len() - 1].to_owned()
}

/// Escapes a character as Rust's `{:?}` does inside a string.
fn as_debug(character: char) -> String {
    if character == '\'' { character.into() } else { character.escape_debug().collect() }
}

/// Escapes a character as Go's `%q` does. That differs from the other two only in control characters.
fn as_go(character: char) -> String {
    match "\x07\x08\x0C\n\r\t\x0B\"\\".find(character) {
        Some(index) => format!("\\{}", &"abfnrtv\"\\"[index..=index]),
        None if character.is_ascii_control() => format!("\\x{:02x}", u32::from(character)),
        None => character.into(),
    }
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
            scrubber.scrub(&format!("{} is no name", crate::message::quote(&value))),
            "\"[redacted]\" is no name"
        );
    }

    #[test]
    fn texts_that_are_scrubbed_together_stay_apart() {
        let mut scrubber = Scrubber::default();
        scrubber.learn(&json!({"k": BASE64_STANDARD.encode("hunter2")}));
        let mut texts = ["ends in hun", "ter2 starts it", "is hunter2", ""].map(String::from);
        scrubber.scrub_all(texts.iter_mut().collect());
        assert_eq!(texts, ["ends in hun", "ter2 starts it", "is [redacted]", ""]);
    }

    #[test]
    fn known_values_are_found_plain_encoded_and_escaped() {
        let mut scrubber = Scrubber::default();
        let encoded = BASE64_STANDARD.encode("hun\"ter2\n");
        scrubber.learn(&json!({"k": encoded}));
        assert_eq!(scrubber.scrub(&format!("hun\"ter2 {encoded} hun\\\"ter2")), "[redacted] [redacted] [redacted]");
    }

    #[test]
    fn a_value_is_masked_as_go_quotes_it() {
        let mut scrubber = Scrubber::default();
        scrubber.learn_text("ab\x01c\"d\x07e\x7ffg");
        assert_eq!(scrubber.scrub(r#"parsing "ab\x01c\"d\ae\x7ffg": no"#), r#"parsing "[redacted]": no"#);
    }
}
