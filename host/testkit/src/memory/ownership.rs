//! Field ownership, as far as server-side apply needs it. Lists are atomic, apart from owners and conditions.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use tenon_core::json::{self, text};

/// A field's path, in the notation of `managedFields`: `f:NAME` for a field and `k:KEY` for an item.
type Path = Vec<String>;
/// The manager, the operation and the subresource.
type Manager = (String, String, String);
type Owners = BTreeMap<Manager, BTreeSet<Path>>;

fn leaves(object: &Value) -> BTreeMap<Path, &Value> {
    fn walk<'a>(value: &'a Value, path: Path, found: &mut BTreeMap<Path, &'a Value>) {
        let below = |segment: String| [&path[..], &[segment]].concat();
        match (path.iter().map(String::as_str).collect::<Vec<_>>().as_slice(), value) {
            (["f:apiVersion" | "f:kind"], _) => {}
            (["f:metadata", field], _)
                if !["f:labels", "f:annotations", "f:ownerReferences", "f:finalizers"].contains(field) => {}
            (
                [section @ "f:metadata", "f:ownerReferences"] | [section @ "f:status", "f:conditions"],
                Value::Array(items),
            ) => {
                let key = if *section == "f:metadata" { "uid" } else { "type" };
                found.extend(items.iter().map(|item| (below(format!("k:{}", json!({key: item[key]}))), item)));
            }
            (_, Value::Object(fields)) if !fields.is_empty() || path.is_empty() => {
                fields.iter().for_each(|(key, field)| walk(field, below(format!("f:{key}")), found));
            }
            _ => drop(found.insert(path, value)),
        }
    }
    let mut found = BTreeMap::new();
    walk(object, Vec::new(), &mut found);
    found
}

/// Sets a leaf, or with `None` removes it along with the parents that this leaves empty.
fn put(node: &mut Value, path: &[String], leaf: Option<&Value>) {
    let Some((segment, rest)) = path.split_first() else {
        if leaf != Some(&json!({})) || !node.is_object() {
            *node = leaf.cloned().unwrap_or_default();
        }
        return;
    };
    if let Some(key) = segment.strip_prefix("k:").and_then(|key| serde_json::from_str::<Value>(key).ok()) {
        let mut items = json::items(node).to_vec();
        let index = items.iter().position(|item| json::fields(&key).all(|(field, value)| item[field] == *value));
        items.splice(index.map_or(items.len()..items.len(), |index| index..index + 1), leaf.cloned());
        *node = items.into();
        return;
    }
    let (fields, name) = (json::object_mut(node), segment.get(2..).unwrap_or_default());
    let inner = fields.entry(name).or_insert(Value::Null);
    put(inner, rest, leaf);
    if leaf.is_none() && (inner.is_null() || *inner == json!({}) || *inner == json!([])) {
        fields.remove(name);
    }
}

fn read_owners(object: &Value) -> Owners {
    fn paths(set: &Value) -> Vec<Path> {
        let below = |(segment, inner): (&String, &Value)| {
            paths(inner).into_iter().map(|path| [vec![segment.clone()], path].concat()).collect::<Vec<_>>()
        };
        if json::fields(set).next().is_none() { vec![vec![]] } else { json::fields(set).flat_map(below).collect() }
    }
    let manager = |entry: &Value| {
        (text(&entry["manager"]).into(), text(&entry["operation"]).into(), text(&entry["subresource"]).into())
    };
    let entries = json::items(&object["metadata"]["managedFields"]).iter();
    entries
        .map(|entry| (manager(entry), paths(&entry["fieldsV1"]).into_iter().filter(|path| !path.is_empty()).collect()))
        .collect()
}

fn write_owners(object: &mut Value, owners: &Owners, api_version: &Value) {
    let entry = |((manager, operation, subresource), paths): (&Manager, &BTreeSet<Path>)| {
        let mut set = json!({});
        for path in paths {
            path.iter().fold(&mut set, |node, segment| json::section(node, segment));
        }
        json!({"manager": manager, "operation": operation, "subresource": subresource, "apiVersion": api_version, "fieldsV1": set})
    };
    json::section(object, "metadata")["managedFields"] =
        owners.iter().filter(|(_, paths)| !paths.is_empty()).map(entry).collect();
}

/// Takes the leaves that differ between two objects from all their owners, and returns those that are in `after`.
fn disown(owners: &mut Owners, before: &Value, after: &Value) -> Vec<Path> {
    let (old, new) = (leaves(before), leaves(after));
    let is_filled = |path: &Path| old.get(path) == Some(&&json!({})) && new.keys().any(|other| other.starts_with(path));
    owners.values_mut().for_each(|paths| paths.retain(|path| old.get(path) == new.get(path) || is_filled(path)));
    new.iter().filter(|(path, value)| old.get(*path) != Some(value)).map(|(path, _)| path.clone()).collect()
}

/// Returns the object after a forced server-side apply.
pub fn apply(live: &Value, body: &Value, manager: &str) -> Value {
    let (mut owners, mut next, stated) = (read_owners(live), live.clone(), leaves(body));
    let manager = (manager.to_owned(), "Apply".to_owned(), String::new());
    let earlier = owners.remove(&manager).unwrap_or_default();
    let is_wanted =
        |path: &Path| stated.contains_key(path) || owners.values().flatten().any(|other| other.starts_with(path));
    earlier.iter().filter(|path| !is_wanted(path)).for_each(|path| put(&mut next, path, None));
    stated.iter().for_each(|(path, leaf)| put(&mut next, path, Some(leaf)));
    disown(&mut owners, live, &next);
    owners.insert(manager, stated.into_keys().collect());
    write_owners(&mut next, &owners, &body["apiVersion"]);
    next
}

/// Records any other write in `managedFields`: its manager takes over the fields that it changed.
pub fn update(live: &Value, mut next: Value, manager: &str, subresource: &str) -> Value {
    let mut owners = read_owners(&next);
    let changed = disown(&mut owners, live, &next);
    owners.entry((manager.into(), "Update".into(), subresource.into())).or_default().extend(changed);
    let api_version = next["apiVersion"].clone();
    write_owners(&mut next, &owners, &api_version);
    next
}
