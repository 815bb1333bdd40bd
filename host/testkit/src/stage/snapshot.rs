//! The content of a cluster at one moment, and how two such moments differ.

use std::collections::BTreeMap;

use serde_json::Value;
use tenon_core::{Target, json};

use crate::diff::essence;

/// Every object, as a guest would see it.
pub type Snapshot = BTreeMap<Target, Value>;

/// Lists each field that differs, as `Kind namespace/name: path`.
pub fn differences(one: &Snapshot, other: &Snapshot) -> Vec<String> {
    let mut found = Vec::new();
    for target in one.keys().chain(other.keys().filter(|target| !one.contains_key(target))) {
        match (one.get(target), other.get(target)) {
            (Some(one), Some(other)) if one == other => {}
            (Some(one), Some(other)) => found.extend(
                json::differences(&essence(one), &essence(other)).iter().map(|path| format!("  {target}: {path}")),
            ),
            _ => found.push(format!("  {target}: whether it exists")),
        }
    }
    found
}
