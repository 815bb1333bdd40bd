//! The order in which a case's objects are created on a real server.

use std::collections::HashMap;

use serde_json::Value;
use tenon_core::names::PARENT_LABEL;

use crate::kinds::creation_order;

/// A real server chooses each uid itself, so an object can refer to a stated one only once that object exists.
pub fn put_parents_first(objects: &mut [(String, Value)]) {
    let parents: HashMap<_, _> = objects.iter().filter_map(|(_, it)| Some((uid_of(it)?, parent_of(it)))).collect();
    let generation = |object: &Value| {
        let ancestors = std::iter::successors(parent_of(object), |uid| parents.get(uid)?.clone());
        // Owners may form a circle.
        ancestors.take(parents.len()).count()
    };
    objects.sort_by_cached_key(|(_, object)| (creation_order(object), generation(object)));
}

fn uid_of(object: &Value) -> Option<String> {
    object["metadata"]["uid"].as_str().map(Into::into)
}

fn parent_of(object: &Value) -> Option<String> {
    let metadata = &object["metadata"];
    metadata["ownerReferences"][0]["uid"].as_str().or(metadata["labels"][PARENT_LABEL].as_str()).map(Into::into)
}
