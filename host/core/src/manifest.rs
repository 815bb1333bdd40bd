//! Reads YAML and JSON as people save them, and prints YAML. Every file that Tenon reads comes through here.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::json::{self, text};
use crate::units::show_bytes;

pub const MAX_FILE: usize = 32 << 20;

/// Takes UTF-8 or UTF-16, with or without a byte order mark, and gives text with plain line ends.
pub fn decode(bytes: &[u8]) -> Result<String, String> {
    if bytes.len() > MAX_FILE {
        return Err(format!("it is larger than {}: split it", show_bytes(MAX_FILE)));
    }
    let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
        String::from_utf16(&bytes.as_chunks().0.iter().map(|pair| unit(*pair)).collect::<Vec<_>>()).ok()
    };
    let text = match bytes {
        [0xFF, 0xFE, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xFE, 0xFF, rest @ ..] => utf16(rest, u16::from_be_bytes),
        _ => String::from_utf8(bytes.to_vec()).ok(),
    };
    let text = text.ok_or("it is not UTF-8 text: save it as UTF-8")?;
    // Files that were joined with `cat` have a mark at the start of each part.
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n").replace("\n\u{feff}", "\n"))
}

/// Each document that is not empty. An error gives its line and column.
pub fn documents<T: DeserializeOwned>(text: &str) -> Result<Vec<T>, String> {
    let options = serde_saphyr::options! {
        strict_booleans: true,
        legacy_octal_numbers: true,
        with_snippet: false,
        budget: serde_saphyr::budget! { max_documents: 100_000, max_nodes: 5_000_000, max_events: 10_000_000 },
    };
    // The parser's own advice is meant for programmers.
    let advise = |error: serde_saphyr::Error| {
        error.to_string().replace("set DuplicateKeyPolicy in Options if acceptable", "remove one of the two")
    };
    let documents = serde_saphyr::from_multiple_with_options::<Option<T>>(text, options).map_err(advise)?;
    Ok(documents.into_iter().flatten().collect())
}

/// Every object in a file, with lists unwrapped.
pub fn objects(text: &str) -> Result<Vec<Value>, String> {
    unwrap_lists(documents(text)?)
}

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
                    return Err(format!("object {} needs {field}, as text", objects.len() + 1));
                }
                objects.push(document);
            }
        }
    }
    Ok(objects)
}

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
    fn printed_text_reads_back_as_text() {
        let value = json!({"a": ["yes", "1", "0755", "null", "1e3", "two\nlines\n", " x", "", "a: b", "long ".repeat(40)], "mode": 493});
        assert_eq!(documents::<Value>(&to_yaml(&value)).unwrap(), [value]);
        assert_eq!(documents::<Value>("mode: 0755").unwrap(), [json!({"mode": 493})]);
    }
}
