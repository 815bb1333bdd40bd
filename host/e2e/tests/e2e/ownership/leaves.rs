//! An object as a flat map from paths to values, which is all that the checks compare.
//!
//! A path looks like `/spec/ports/[80 TCP]/name`. An atomic list or map is one value. Which ones are atomic is written
//! down here from the kinds' schemas, and is never read from `managedFields`, as the host does.

use std::collections::BTreeMap;

use tenon_e2e::Value;

/// Lists that are merged item by item, by the name of their field.
const KEYED_LISTS: [&str; 6] = ["containers", "env", "ports", "rules", "tags", "volumes"];
const ATOMIC_MAPS: [&str; 3] = ["selector", "nodeSelector", "fieldRef"];
pub const KEY_FIELDS: [&str; 4] = ["name", "port", "containerPort", "protocol"];

pub fn is_keyed_list(field: &str) -> bool {
    KEYED_LISTS.contains(&field)
}

pub fn is_atomic(field: &str, value: &Value) -> bool {
    match value {
        Value::Array(_) => !is_keyed_list(field),
        Value::Object(_) => ATOMIC_MAPS.contains(&field),
        _ => true,
    }
}

/// The fields that tell this item of a keyed list from the others. The first is always there.
pub fn key_fields(item: &Value) -> &'static [&'static str] {
    match (item.get("port"), item.get("containerPort")) {
        (Some(_), _) => &["port", "protocol"],
        (_, Some(_)) => &["containerPort", "protocol"],
        _ => &["name"],
    }
}

fn key_of(item: &Value) -> String {
    match item.get(key_fields(item)[0]).unwrap_or(item) {
        Value::String(name) => format!("[{name}]"),
        number => format!("[{number} {}]", item["protocol"].as_str().unwrap_or("TCP")),
    }
}

#[derive(Default, PartialEq)]
pub struct Leaves {
    pub values: BTreeMap<String, Value>,
    /// The keys of each keyed list, in order.
    pub orders: BTreeMap<String, Vec<String>>,
}

impl Leaves {
    /// Leaves out the status, and all metadata but the labels and annotations that are not the host's own.
    pub fn of(object: &Value) -> Self {
        let mut leaves = Self::default();
        for field in ["labels", "annotations"] {
            leaves.add("/metadata", field, &object["metadata"][field]);
        }
        for field in ["type", "data", "binaryData", "spec"] {
            leaves.add("", field, &object[field]);
        }
        // The values are not encoded, but only the paths of a request are ever used.
        leaves.add("", "data", &object["stringData"]);
        leaves
    }

    pub fn has_any_under(&self, path: &str) -> bool {
        self.values.keys().any(|other| is_under(other, path))
    }

    fn add(&mut self, parent: &str, field: &str, value: &Value) {
        let path = format!("{parent}/{field}");
        match value {
            Value::Null => {}
            _ if field.starts_with("tenon.dev/") => {}
            Value::Array(items) if is_keyed_list(field) => {
                items.iter().for_each(|item| self.add(&path, &key_of(item), item));
                self.orders.insert(path, items.iter().map(key_of).collect());
            }
            // An empty `emptyDir` says something, unlike the empty maps that the API server leaves behind.
            Value::Object(fields) if !is_atomic(field, value) && field != "emptyDir" => {
                fields.iter().for_each(|(name, inner)| self.add(&path, name, inner));
            }
            _ => drop(self.values.insert(path, value.clone())),
        }
    }
}

pub fn is_under(path: &str, ancestor: &str) -> bool {
    path.strip_prefix(ancestor).is_some_and(|rest| rest.starts_with('/'))
}
