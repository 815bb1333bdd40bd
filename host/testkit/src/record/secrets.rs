//! Takes the values of Secrets and of replies out of a recording, and finds where they remain.

use std::collections::{BTreeMap, HashSet};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;
use tenon_core::decide::receipt;
use tenon_core::json::{self, text};
use tenon_core::redact::Scrubber;
use tenon_core::spec::Spec;

use crate::stage::Snapshot;

/// Gives out placeholders. Equal values get equal ones, so that a copy still equals its source.
#[derive(Default)]
pub struct Masks {
    /// By the value in base64.
    placeholders: BTreeMap<String, String>,
    /// The strings that the case shows anyway, outside the data of Secrets.
    shown: HashSet<String>,
    /// Knows the real values of Secrets and of sensitive replies.
    pub scrubber: Scrubber,
}

impl Masks {
    fn encoded(&mut self, value: &str) -> String {
        let next = if value.is_empty() { String::new() } else { format!("replaced-{}", self.placeholders.len() + 1) };
        self.placeholders.entry(value.into()).or_insert(next).clone()
    }

    /// The placeholder for one text.
    pub fn text(&mut self, text: &str) -> String {
        self.encoded(&BASE64_STANDARD.encode(text))
    }

    /// A path in which each segment that has been replaced elsewhere is replaced too. One that the case shows anyway stays,
    /// because the plugin will take it from there.
    pub fn path(&self, path: &str) -> String {
        let is_shown =
            |segment: &[u8]| self.shown.iter().flat_map(|text| text.split('/')).any(|part| part.as_bytes() == segment);
        let placeholder = |segment: &str| {
            let segment = tenon_core::http::path::decode(segment);
            self.placeholders.get(&BASE64_STANDARD.encode(&segment)).filter(|_| !is_shown(&segment))
        };
        path.split('/')
            .map(|segment| placeholder(segment).map_or(segment, String::as_str))
            .collect::<Vec<_>>()
            .join("/")
    }

    /// A reply's body with its strings replaced. Unless it is sensitive, its numbers stay, and so do the strings that the
    /// case shows anyway, such as an object's name.
    pub fn body(&mut self, body: &[u8], is_sensitive: bool) -> Vec<u8> {
        if is_sensitive {
            self.scrubber.learn_reply(body);
        }
        let Ok(mut parsed) = serde_json::from_slice(body) else {
            return self.encoded(&BASE64_STANDARD.encode(body)).into();
        };
        self.mask_json(&mut parsed, is_sensitive);
        json::compact(&parsed).into()
    }

    fn mask_json(&mut self, value: &mut Value, is_sensitive: bool) {
        match value {
            Value::String(text) if is_sensitive || !self.shown.contains(text) => *text = self.text(text),
            Value::Number(_) if is_sensitive => *value = 1.into(),
            Value::Array(items) => items.iter_mut().for_each(|item| self.mask_json(item, is_sensitive)),
            Value::Object(fields) => fields.values_mut().for_each(|field| self.mask_json(field, is_sensitive)),
            _ => {}
        }
    }

    /// One value of a Secret. A receipt keeps its state and the shape of its reply, or the plugin could not read it.
    fn secret_value(&mut self, data: &Value, key: &str, has_sensitive_receipts: bool) -> String {
        let plain = match key {
            _ if !receipt::is_receipt(data) => return self.encoded(text(&data[key])),
            "state" | "status" => BASE64_STANDARD.decode(text(&data[key])).unwrap_or_default(),
            "body" => self.body(&receipt::body(data), has_sensitive_receipts),
            _ => return self.encoded(text(&data[key])),
        };
        String::from_utf8_lossy(&plain).into()
    }
}

/// Replaces the values of the Secrets, and returns what is needed to replace them in the same way elsewhere.
pub fn replace(objects: &mut Snapshot, spec: &Spec) -> Masks {
    let (mut masks, mut hashes) = (Masks::default(), BTreeMap::new());
    secrets_in(objects).for_each(|secret| masks.scrubber.learn(&receipt::secret_part(secret["data"].clone())));
    let others = objects.iter().filter(|(target, _)| !target.resource.is_secret()).map(|(_, object)| object.clone());
    let mut others: Value = others.chain([spec.config.clone().into()]).collect();
    masks.shown = json::strings_mut(&mut others, &[]).into_iter().map(std::mem::take).collect();
    let has_sensitive_receipts = spec.endpoints.iter().any(|endpoint| endpoint.sensitive);
    let annotations = secrets_in(objects).flat_map(|secret| json::fields(&secret["metadata"]["annotations"]));
    let originals: Vec<_> = annotations.map(|(_, value)| text(value).to_owned()).collect();
    let mut scrubbed = originals.clone();
    masks.scrubber.scrub_all(scrubbed.iter_mut().collect());
    let quoting: HashSet<_> =
        originals.iter().zip(&scrubbed).filter(|(one, other)| one != other).map(|(one, _)| &**one).collect();
    for secret in secrets_in(objects) {
        let data = json::object_mut(secret).remove("data").unwrap_or_default();
        for (key, _) in json::fields(&data) {
            json::section(secret, "stringData")[key] = masks.secret_value(&data, key, has_sensitive_receipts).into();
        }
        // Some tools keep a copy of the whole Secret in an annotation, and a hash would let guesses be checked.
        let Some(annotations) = secret.pointer_mut("/metadata/annotations").and_then(Value::as_object_mut) else {
            continue;
        };
        annotations.retain(|key, value| key.starts_with(tenon_core::HOST_PREFIX) || !quoting.contains(text(value)));
        for hash in annotations.values().map(text).filter(|value| is_hash(value)) {
            let next = format!("{:0width$x}", hashes.len() + 1, width = hash.len());
            hashes.entry(hash.to_owned()).or_insert(next);
        }
    }
    for text in objects.values_mut().flat_map(|object| json::strings_mut(object, &[])) {
        hashes.get(text).inspect(|placeholder| text.clone_from(placeholder));
    }
    masks
}

/// Lists the paths in `value` that still contain a real value.
pub fn leaks(value: &Value, scrubber: &Scrubber) -> Vec<String> {
    let mut scrubbed = value.clone();
    scrubber.scrub_all(json::strings_mut(&mut scrubbed, &[]));
    json::differences(value, &scrubbed)
}

fn secrets_in(objects: &mut Snapshot) -> impl Iterator<Item = &mut Value> {
    objects.iter_mut().filter(|(target, _)| target.resource.is_secret()).map(|(_, secret)| secret)
}

/// Whether the text looks like a hash: hexadecimal with or without the algorithm's name, or a SHA-256 in base64.
fn is_hash(text: &str) -> bool {
    let digits = text.rsplit(':').next().unwrap_or(text);
    (digits.len() >= 16 && digits.bytes().all(|byte| byte.is_ascii_hexdigit()))
        || (text.len() == 44 && text.ends_with('='))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_segment_of_a_path_is_replaced_unless_the_plugin_can_take_it_from_what_is_shown() {
        let mut masks = Masks { shown: ["shop/database".into()].into(), ..Masks::default() };
        masks.body(br#"["shop", "an-id"]"#, true);
        assert_eq!(masks.path("/shop/database/an-id"), "/shop/database/replaced-2");
    }
}
