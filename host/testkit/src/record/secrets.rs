//! Takes the values of Secrets out of a recording, and finds where they remain.

use std::collections::{BTreeMap, HashSet};

use serde_json::Value;
use tenon_core::json::{self, text};
use tenon_core::redact::Scrubber;

use crate::stage::Snapshot;

/// Replaces the values, and returns a scrubber for the real ones. Equal values get equal placeholders, so that a copy
/// still equals its source.
pub fn replace(objects: &mut Snapshot) -> Scrubber {
    let (mut scrubber, mut placeholders, mut hashes) = (Scrubber::default(), BTreeMap::new(), BTreeMap::new());
    secrets_in(objects).for_each(|secret| scrubber.learn(&secret["data"]));
    let annotations = secrets_in(objects).flat_map(|secret| json::fields(&secret["metadata"]["annotations"]));
    let originals: Vec<_> = annotations.map(|(_, value)| text(value).to_owned()).collect();
    let mut scrubbed = originals.clone();
    scrubber.scrub_all(scrubbed.iter_mut().collect());
    let quoting: HashSet<_> =
        originals.iter().zip(&scrubbed).filter(|(one, other)| one != other).map(|(one, _)| &**one).collect();
    for secret in secrets_in(objects) {
        let data = json::object_mut(secret).remove("data").unwrap_or_default();
        for (key, value) in json::fields(&data) {
            let next = if value == "" { String::new() } else { format!("replaced-{}", placeholders.len() + 1) };
            json::section(secret, "stringData")[key] =
                placeholders.entry(text(value).to_owned()).or_insert(next).as_str().into();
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
    scrubber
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
