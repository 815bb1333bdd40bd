//! Reads YAML and JSON as people save them, and prints YAML. Every file that Tenon reads comes through here.

mod wording;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_saphyr::Spanned;

use crate::json::{self, text};
use crate::units::show_bytes;

/// The size in bytes of the largest file that Tenon reads.
pub const MAX_FILE: usize = 32 << 20;

/// Decodes a file from UTF-8, or from UTF-16 with a byte order mark. The text has no such mark, and its lines end in
/// `\n`.
pub fn decode(bytes: &[u8]) -> Result<String, String> {
    if bytes.len() > MAX_FILE {
        return Err(format!("it is larger than {}: split it", show_bytes(MAX_FILE)));
    }
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    if is_malformed {
        return Err("it is not UTF-8 text: save it as UTF-8".into());
    }
    // Files that were joined with `cat` have a byte order mark at the start of each part.
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n").replace("\n\u{feff}", "\n"))
}

/// Parses each YAML or JSON document that is not empty. An error gives its line.
///
/// It reads YAML 1.1, as kubectl does. So `no` is false, and `0755` is octal.
pub fn documents<T: DeserializeOwned>(text: &str) -> Result<Vec<T>, String> {
    let options = serde_saphyr::options! {
        legacy_octal_numbers: true,
        with_snippet: false,
        budget: serde_saphyr::budget! { max_depth: wording::MAX_DEPTH, max_documents: 100_000, max_nodes: 5_000_000, max_events: 10_000_000 },
    };
    let documents = serde_saphyr::from_multiple_with_options::<Option<T>>(text, options)
        .map_err(|error| wording::of_error(&error, text))?;
    Ok(documents.into_iter().flatten().collect())
}

/// Parses every Kubernetes object in a file, including the items of lists.
pub fn objects(text: &str) -> Result<Vec<Value>, String> {
    let mut objects = Vec::new();
    for Spanned { value, referenced, .. } in documents::<Spanned<Value>>(text)? {
        let explain = |cause: String| wording::of_document(&cause, text, referenced.line() as usize);
        objects.extend(unwrap_lists(vec![value]).map_err(explain)?);
    }
    Ok(objects)
}

/// Replaces each array or `List` by its items, and checks that every object has an apiVersion, a kind and a name.
pub fn unwrap_lists(documents: Vec<Value>) -> Result<Vec<Value>, String> {
    let mut objects = Vec::new();
    for document in documents {
        match text(&document["kind"]).strip_suffix("List") {
            _ if document.is_null() => {}
            _ if document.is_array() => objects.extend(unwrap_lists(json::items(&document).to_vec())?),
            Some(kind) if document.get("items").is_some() => {
                let typed = serde_json::json!({"apiVersion": document["apiVersion"], "kind": kind});
                let items = json::items(&document["items"]).iter();
                objects.extend(unwrap_lists(
                    items.map(|item| if kind.is_empty() { item.clone() } else { json::merged(&typed, item) }).collect(),
                )?);
            }
            _ => {
                let required = [("apiVersion", "/apiVersion"), ("kind", "/kind"), ("metadata.name", "/metadata/name")];
                if let Some((field, _)) =
                    required.iter().find(|(_, at)| !document.pointer(at).is_some_and(Value::is_string))
                {
                    let kind = document["kind"].as_str().unwrap_or("object");
                    return Err(format!(
                        "the {kind} needs {field}, as text: write it, and quote it if it reads as a number or a boolean"
                    ));
                }
                objects.push(document);
            }
        }
    }
    Ok(objects)
}

/// Prints a value as YAML, without folding long lines.
pub fn to_yaml(value: &impl Serialize) -> String {
    let options = serde_saphyr::ser_options! { min_fold_chars: usize::MAX, folded_wrap_chars: usize::MAX };
    serde_saphyr::to_string_with_options(value, options)
        .unwrap_or_else(|error| format!("# cannot be shown as YAML: {error}\n"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const CLEAN: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\ndata:\n  text: |\n    one\n    two\n";

    #[test]
    fn files_as_people_save_them_read_like_clean_ones() {
        let read = |bytes: &[u8]| objects(&decode(bytes).unwrap()).unwrap();
        let clean = read(CLEAN.as_bytes());
        let utf16: Vec<u8> = format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        for saved in [
            format!("\u{feff}{}", CLEAN.replace('\n', "\r\n")).into_bytes(),
            format!("---\n# nothing\n---\n{CLEAN}---\n").into_bytes(),
            json!({"apiVersion": "v1", "kind": "List", "items": clean}).to_string().into_bytes(),
            serde_json::to_vec_pretty(&clean).unwrap(),
            utf16,
        ] {
            assert_eq!(read(&saved), clean, "{}", String::from_utf8_lossy(&saved));
        }
    }

    #[test]
    fn bytes_that_are_no_text_are_refused() {
        for (what, bytes) in [("Latin-1", &b"name: caf\xe9\n"[..]), ("UTF-16 that is cut short", b"\xff\xfea\0b")] {
            assert_eq!(decode(bytes), Err("it is not UTF-8 text: save it as UTF-8".into()), "{what}");
        }
    }

    #[test]
    fn yes_and_no_are_booleans_unless_they_are_quoted() {
        let read = documents::<Value>("[no, Yes, off, y, 'no', nope]").unwrap();
        assert_eq!(read, [json!([false, true, false, true, "no", "nope"])]);
    }

    #[test]
    fn an_error_gives_the_line_and_the_cause_in_plain_words() {
        let second =
            |document: String| objects(&format!("{}---\n{document}", CLEAN.replace("two", "\u{a0}two"))).unwrap_err();
        for (document, line, words) in [
            (format!("a: {}{}", "[".repeat(70), "]".repeat(70)), 10, "nested more than 64 deep"),
            (format!("a: {}{}", "[".repeat(5000), "]".repeat(5000)), 10, "nested more than 64 deep"),
            (CLEAN.replace("name: a", "name:"), 10, "the ConfigMap needs metadata.name"),
            (CLEAN.replace("  name", "\u{a0}\u{a0}name"), 13, "no-break space"),
            (CLEAN.replace("kind: ", "kind:\u{a0}"), 11, "no-break space"),
            ("hosts: *.example.com".into(), 10, "quote text that starts with *"),
            (format!("{CLEAN}kind: Secret"), 18, "the key kind is there twice"),
        ] {
            let message = second(document);
            assert!(message.starts_with(&format!("line {line}")) && message.contains(words), "{message}");
        }
        let nameless = documents::<std::collections::BTreeMap<String, String>>("a: b\nname:\n").unwrap_err();
        assert!(nameless.starts_with("line 2") && nameless.contains("the value is missing"), "{nameless}");
        assert_eq!(objects(&CLEAN.replace("two", "\u{a0}two")).unwrap()[0]["data"]["text"], "one\n\u{a0}two\n");
    }

    #[test]
    fn printed_text_reads_back_as_text() {
        let value = json!({"a": ["yes", "n", "Off", "1", "0755", "null", "1e3", "two\nlines\n", " x", "", "a: b", "long ".repeat(40)], "mode": 493});
        assert_eq!(documents::<Value>(&to_yaml(&value)).unwrap(), [value]);
        assert_eq!(documents::<Value>("mode: 0755").unwrap(), [json!({"mode": 493})]);
    }
}
