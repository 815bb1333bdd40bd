//! Tells whether any reader could take two well-formed documents differently. Parsed values lose too much for that.

use std::collections::BTreeMap;
use std::rc::Rc;

use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle};
use tenon_sdk::hash::{content_hash, sha256};

use crate::document;

/// A 64-bit float keeps this many.
const EXACT_DIGITS: usize = 15;

type Digest = [u8; 32];

/// The value as text, with long numbers as they were written.
pub fn json(text: &str) -> Result<String, String> {
    document::json(text)?;
    // Strings gain an `s` and long numbers become strings with an `n`, so the two cannot meet.
    let (mut tagged, mut rest) = (String::new(), text);
    while let Some(start) = rest.find(|it: char| it == '"' || it == '-' || it.is_ascii_digit()) {
        tagged += &rest[..start];
        rest = &rest[start..];
        if let Some(string) = rest.strip_prefix('"') {
            let mut is_escaped = false;
            let end = string.find(|it| {
                let is_end = it == '"' && !is_escaped;
                is_escaped = it == '\\' && !is_escaped;
                is_end
            });
            let (string, tail) = string.split_at(end.map_or(string.len(), |end| end + 1));
            tagged.extend(["\"s", string]);
            rest = tail;
        } else {
            let tail = rest.trim_start_matches(|it: char| it.is_ascii_digit() || "+-.eE".contains(it));
            let number = &rest[..rest.len() - tail.len()];
            tagged.extend(if number.len() > EXACT_DIGITS { ["\"n", number, "\""] } else { ["", number, ""] });
            rest = tail;
        }
    }
    Ok(document::json(&(tagged + rest))?.to_string())
}

/// A hash of every document that is not null.
pub fn yaml(text: &str) -> Result<String, String> {
    // This also bounds the depth of the walk, and what aliases add to it.
    document::check_yaml(text)?;
    let events = Parser::new_from_str(text).map_while(Result::ok).map(|(event, _)| event);
    let mut walk = Walk { events, anchors: BTreeMap::new() };
    let null = scalar("", "", true);
    let documents = std::iter::from_fn(|| walk.node(false)).map(|node| node.digest);
    Ok(content_hash(documents.filter(|digest| *digest != null)))
}

#[derive(Clone)]
struct Node {
    digest: Digest,
    /// What it gives to a mapping that merges it.
    entries: Option<Rc<BTreeMap<Digest, Digest>>>,
}

struct Walk<I> {
    events: I,
    anchors: BTreeMap<usize, Node>,
}

impl<'a, I: Iterator<Item = Event<'a>>> Walk<I> {
    /// `None` at the end of a list, a mapping or the text.
    fn node(&mut self, is_merged: bool) -> Option<Node> {
        let event = self.events.find(|it| it.is_node() || matches!(it, Event::SequenceEnd | Event::MappingEnd))?;
        let tag = event.tag().map(ToString::to_string).unwrap_or_default();
        let (mut node, anchor) = (Node { digest: Digest::default(), entries: None }, event.anchor_id());
        match event {
            Event::Alias(anchor) => return self.anchors.get(&anchor).cloned().or(Some(node)),
            Event::Scalar(text, style, ..) => node.digest = scalar(&tag, &text, style == ScalarStyle::Plain),
            Event::SequenceStart(..) => {
                let (mut bytes, mut entries) = (format!("list {tag}\0").into_bytes(), BTreeMap::new());
                while let Some(item) = self.node(false) {
                    bytes.extend(item.digest);
                    item.entries.iter().filter(|_| is_merged).for_each(|more| merge(&mut entries, more));
                }
                node = Node { digest: sha256(bytes), entries: is_merged.then(|| entries.into()) };
            }
            Event::MappingStart(..) => {
                let (mut bytes, entries) = (format!("mapping {tag}\0").into_bytes(), self.entries());
                entries.iter().for_each(|(key, value)| bytes.extend(key.iter().chain(value)));
                node = Node { digest: sha256(bytes), entries: Some(entries.into()) };
            }
            _ => return None,
        }
        self.anchors.extend(anchor.map(|anchor| (anchor, node.clone())));
        Some(node)
    }

    fn entries(&mut self) -> BTreeMap<Digest, Digest> {
        let (mut entries, merge_key) = (BTreeMap::new(), scalar("", "<<", true));
        while let Some(key) = self.node(false) {
            let is_merged = key.digest == merge_key;
            match self.node(is_merged) {
                Some(Node { entries: Some(more), .. }) if is_merged => merge(&mut entries, &more),
                Some(value) => drop(entries.insert(key.digest, value.digest)),
                None => break,
            }
        }
        entries
    }
}

fn merge(entries: &mut BTreeMap<Digest, Digest>, more: &BTreeMap<Digest, Digest>) {
    for (key, value) in more {
        entries.entry(*key).or_insert(*value);
    }
}

/// Quotes count only around what some version of YAML would not read as a string.
fn scalar(tag: &str, text: &str, is_plain: bool) -> Digest {
    const KEYWORDS: [&str; 10] = ["y", "n", "yes", "no", "on", "off", ".inf", ".nan", "<<", "="];
    let unsigned = text.trim_start_matches(['+', '-']);
    let is_number = unsigned.trim_start_matches('.').starts_with(|first: char| first.is_ascii_digit())
        && unsigned.chars().all(|it| it.is_ascii_hexdigit() || "+-._: xXoOtTZ".contains(it));
    let (kind, text) = match text {
        _ if !is_plain => ("string", text),
        "" | "~" | "null" | "Null" | "NULL" if tag.is_empty() => ("bare", "null"),
        "true" | "True" | "TRUE" => ("bare", "true"),
        "false" | "False" | "FALSE" => ("bare", "false"),
        _ if is_number || !tag.is_empty() || KEYWORDS.iter().any(|it| it.eq_ignore_ascii_case(unsigned)) => {
            ("bare", text)
        }
        _ => ("string", text),
    };
    sha256([kind, " ", tag, "\0", text].concat())
}
