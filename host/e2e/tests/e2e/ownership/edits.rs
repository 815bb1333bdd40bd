//! One random change to a live object, and the four kinds of request that can carry it.

use base64::prelude::{BASE64_STANDARD, Engine};
use rand::RngExt;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use tenon_e2e::{Value, json};

use super::content::FOREIGN;
use super::leaves::{is_atomic, is_keyed_list, key_fields};
use super::plans;
use super::slots::Kind;

/// Maps that take any key.
const OPEN_MAPS: [&str; 9] =
    ["labels", "annotations", "data", "settings", "selector", "nodeSelector", "values", "p", "q"];
/// The API server refuses most edits of these, so they would be wasted steps.
const FIXED: [&str; 5] = ["clusterIP", "clusterIPs", "ipFamilies", "nodePort", "app"];

pub struct Edit {
    /// A JSON pointer. No key that is ever edited needs escaping.
    pub pointer: String,
    /// Null removes the field.
    pub value: Value,
}

pub struct Request {
    pub method: &'static str,
    pub media: &'static str,
    pub query: &'static str,
    pub body: Value,
}

impl Request {
    pub fn is_apply(&self) -> bool {
        self.media.starts_with("apply")
    }
}

/// Adds the pointers to a value and to all that is inside it.
fn walk(pointer: String, value: &Value, found: &mut Vec<String>) {
    match value {
        Value::Object(fields) => {
            let is_open = |name: &str| !name.starts_with("tenon.dev/") && !FIXED.contains(&name);
            for (name, inner) in fields.iter().filter(|(name, _)| is_open(name)) {
                walk(format!("{pointer}/{name}"), inner, found);
            }
        }
        Value::Array(items) => {
            items.iter().enumerate().for_each(|(index, item)| walk(format!("{pointer}/{index}"), item, found));
            // Lists have the most ways to go wrong, so they are picked more often.
            found.extend([pointer.clone(), pointer.clone()]);
        }
        _ => {}
    }
    found.push(pointer);
}

/// The places in an object that may be edited.
fn places(kind: Kind, object: &Value) -> Vec<String> {
    let mut found = Vec::new();
    for root in ["/metadata/labels", "/metadata/annotations", "/data", "/spec"] {
        object.pointer(root).into_iter().for_each(|value| walk(root.into(), value, &mut found));
    }
    let is_immutable = |pointer: &str| kind.immutable_field().is_some_and(|field| pointer.starts_with(field));
    found.retain(|pointer| pointer != "/spec" && !is_immutable(pointer));
    found
}

fn split(pointer: &str) -> (&str, &str) {
    pointer.rsplit_once('/').expect("a pointer")
}

impl Edit {
    /// `None` if the dice chose something that cannot be done to this object.
    pub fn random(kind: Kind, live: &Value, random: &mut StdRng) -> Option<Self> {
        if random.random_ratio(1, 4) {
            return Self::graft(kind, live, random);
        }
        let mut pointer = places(kind, live).choose(random)?.clone();
        let number = random.random_range(1000..10_000);
        let word = format!("{FOREIGN}-{number}");
        let is_encoded = kind == Kind::Secret && pointer.starts_with("/data");
        let text = if is_encoded { BASE64_STANDARD.encode(&word) } else { word.clone() };
        let (parent, field) = split(&pointer);
        let value = match live.pointer(&pointer)? {
            // To take away all labels or annotations is to take the child away from Tenon, which is not an edit.
            _ if parent != "/metadata" && live.pointer(parent)?.is_object() && random.random_ratio(1, 4) => Value::Null,
            Value::Object(_) if OPEN_MAPS.contains(&field) => {
                pointer = format!("{pointer}/{word}");
                text.into()
            }
            Value::Array(items) => edit_list(items.clone(), &word, number, random)?,
            Value::String(_) => text.into(),
            Value::Number(_) => number.into(),
            Value::Bool(truth) => (!truth).into(),
            _ => return None,
        };
        Some(Self { pointer, value })
    }

    /// Sets a field to what some other plan might say, such as another strategy or another kind of probe.
    fn graft(kind: Kind, live: &Value, random: &mut StdRng) -> Option<Self> {
        let donor = plans::object(kind, random);
        let pointer = places(kind, &donor).choose(random)?.clone();
        let (parent, _) = split(&pointer);
        let value = donor.pointer(&pointer)?.clone();
        (parent != "/metadata" && live.pointer(parent)?.is_object()).then_some(Self { pointer, value })
    }

    fn applied_to(&self, live: &Value) -> Value {
        let (mut edited, (parent, field)) = (live.clone(), split(&self.pointer));
        match edited.pointer_mut(parent).expect("the edit's parent") {
            Value::Array(items) => items[field.parse::<usize>().expect("an index")] = self.value.clone(),
            Value::Object(fields) if self.value.is_null() => drop(fields.remove(field)),
            other => other[field] = self.value.clone(),
        }
        edited
    }

    pub fn request(&self, kind: Kind, live: &Value, random: &mut StdRng) -> Request {
        let edited = self.applied_to(live);
        let patch = |media, query, body| Request { method: "PATCH", media, query, body };
        let mut request = match random.random_range(0..5) {
            0 => Request { method: "PUT", media: "json", query: "fieldManager=updater", body: edited },
            1 => patch("merge-patch+json", "fieldManager=merger", merge_patch(live, &edited)),
            2 => {
                let operation = match (live.pointer(&self.pointer), &self.value) {
                    (_, Value::Null) => json!({"op": "remove", "path": self.pointer}),
                    (None, value) => json!({"op": "add", "path": self.pointer, "value": value}),
                    (Some(_), value) => json!({"op": "replace", "path": self.pointer, "value": value}),
                };
                return patch("json-patch+json", "fieldManager=patcher", json!([operation]));
            }
            _ => {
                let mut body = excerpt("", &edited, &self.pointer.split('/').skip(1).collect::<Vec<_>>());
                (body["apiVersion"], body["kind"]) = (kind.api_version().into(), kind.name().into());
                body["metadata"]["name"] = live["metadata"]["name"].clone();
                patch("apply-patch+yaml", "fieldManager=applier&force=true", body)
            }
        };
        if kind == Kind::Secret && random.random() {
            self.use_string_data(&mut request.body);
        }
        request
    }

    fn use_string_data(&self, body: &mut Value) {
        let (Some(key), Some(encoded)) = (self.pointer.strip_prefix("/data/"), self.value.as_str()) else { return };
        let text = String::from_utf8(BASE64_STANDARD.decode(encoded).expect("base64")).expect("text");
        if let Some(data) = body.get_mut("data").and_then(Value::as_object_mut) {
            data.remove(key);
        }
        body["stringData"] = json!({key: text});
    }
}

/// Reorders a list, removes an item, or adds one that is modelled on another.
fn edit_list(mut items: Vec<Value>, word: &str, number: u32, random: &mut StdRng) -> Option<Value> {
    let mut item = items.choose(random)?.clone();
    let index = random.random_range(0..items.len());
    match random.random_range(0..3) {
        0 if items.len() > 1 => items.rotate_left(1),
        1 => drop(items.remove(index)),
        _ => {
            match &mut item {
                Value::Object(fields) => {
                    fields.remove("nodePort");
                    for (name, field) in fields {
                        match name.as_str() {
                            "name" | "key" | "run" => *field = word.into(),
                            "port" | "containerPort" => *field = number.into(),
                            _ => {}
                        }
                    }
                }
                other => *other = word.into(),
            }
            items.insert(index, item);
        }
    }
    Some(items.into())
}

fn merge_patch(before: &Value, after: &Value) -> Value {
    let (Some(old), Some(new)) = (before.as_object(), after.as_object()) else { return after.clone() };
    let changed = old.keys().chain(new.keys()).filter(|key| old.get(*key) != new.get(*key));
    changed.map(|key| (key.clone(), merge_patch(&before[key], &after[key]))).collect()
}

/// The least that a server-side apply must say to state the value at `path`.
fn excerpt(field: &str, value: &Value, path: &[&str]) -> Value {
    let Some((next, rest)) = path.split_first().filter(|_| !is_atomic(field, value)) else { return value.clone() };
    if !is_keyed_list(field) {
        return value.get(next).map_or(json!({}), |inner| json!({*next: excerpt(next, inner, rest)}));
    }
    let item = &value[next.parse::<usize>().expect("an index")];
    let mut stated = excerpt("", item, rest);
    for key in key_fields(item).iter().filter(|key| item.get(key).is_some()) {
        stated[key] = item[key].clone();
    }
    json!([stated])
}
