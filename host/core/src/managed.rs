//! Reads and rewrites `managedFields`, the API server's record of who set which field.

use serde_json::{Value, json};

use crate::json::{self, text};

/// These fill in fields that cannot be taken away again, such as a claim's volume.
const CONTROL_PLANE: [&str; 3] = ["kube-controller-manager", "kube-scheduler", "kubelet"];

/// The field set of the manager's entry for this operation and subresource, or null.
pub fn fields_of<'a>(entries: &'a [Value], manager: &str, operation: &str, subresource: &str) -> &'a Value {
    let is_wanted = |entry: &&Value| {
        entry["manager"] == manager && entry["operation"] == operation && text(&entry["subresource"]) == subresource
    };
    entries.iter().find(is_wanted).map_or(&Value::Null, |entry| &entry["fieldsV1"])
}

pub fn field<'a>(set: &'a Value, name: &str) -> &'a Value {
    if set.is_null() { set } else { &set[format!("f:{name}")] }
}

/// Whether the set holds this field as a whole, with nothing said of its inside.
pub fn is_leaf(set: &Value) -> bool {
    set.as_object().is_some_and(serde_json::Map::is_empty)
}

/// The items of a keyed list in the set: each one's key fields, and its own set.
pub fn keyed_items(set: &Value) -> impl Iterator<Item = (Value, &Value)> {
    json::fields(set).filter_map(|(key, inner)| Some((serde_json::from_str(key.strip_prefix("k:")?).ok()?, inner)))
}

/// Hands the earlier managers' fields to `manager`, so that its next apply removes what the plan leaves out.
/// Metadata stays theirs, or their finalizers and annotations would go too. `None` if there is nothing to hand over.
pub fn take_over(entries: &[Value], manager: &str, api_version: &str) -> Option<Vec<Value>> {
    hand_over(entries, manager, api_version, |set| {
        let metadata = json::object_mut(set).remove_entry("f:metadata");
        std::mem::replace(set, Value::Object(metadata.into_iter().collect()))
    })
}

/// As [`take_over`], but only of the items of these lists, each given as a path such as `spec.ports`.
pub fn take_lists(entries: &[Value], manager: &str, api_version: &str, lists: &[&str]) -> Option<Vec<Value>> {
    fn take(set: &mut Value, path: &str) -> Option<Value> {
        let (name, rest) = path.split_once('.').map_or((path, None), |(name, rest)| (name, Some(rest)));
        let (key, fields) = (format!("f:{name}"), set.as_object_mut()?);
        let taken = rest.map(|rest| take(fields.get_mut(&key)?, rest));
        let taken = taken.unwrap_or_else(|| fields.remove(&key))?;
        fields.retain(|other, inner| *other != key || !is_leaf(inner));
        Some(json!({key: taken}))
    }
    hand_over(entries, manager, api_version, |set| {
        lists.iter().filter_map(|path| take(set, path)).fold(json!({}), |all, one| json::merged(&all, &one))
    })
}

/// `split` takes out of one manager's set what it is to lose.
fn hand_over(
    entries: &[Value],
    manager: &str,
    api_version: &str,
    split: impl Fn(&mut Value) -> Value,
) -> Option<Vec<Value>> {
    let mut taken = fields_of(entries, manager, "Apply", "").clone();
    let mut kept = Vec::new();
    let mut changed = false;
    for mut entry in
        entries.iter().filter(|entry| entry["manager"] != manager || entry["operation"] != "Apply").cloned()
    {
        let yields = text(&entry["subresource"]).is_empty()
            && entry["apiVersion"] == api_version
            && !CONTROL_PLANE.contains(&text(&entry["manager"]));
        if yields {
            let set = json::section(&mut entry, "fieldsV1");
            let lost = split(set);
            changed |= !is_leaf(&lost);
            json::merge(&mut taken, &lost);
            if is_leaf(set) {
                continue;
            }
        }
        kept.push(entry);
    }
    kept.push(json!({"manager": manager, "operation": "Apply", "apiVersion": api_version, "fieldsType": "FieldsV1", "fieldsV1": taken}));
    changed.then_some(kept)
}

/// The other managers of an object's own fields, or of its status, the latest writer first.
pub fn rivals(entries: &[Value], manager: &str, of_status: bool) -> Vec<String> {
    let is_rival = |entry: &&Value| entry["manager"] != manager && (entry["subresource"] == "status") == of_status;
    let mut others: Vec<_> = entries.iter().filter(is_rival).collect();
    others.sort_by_key(|entry| std::cmp::Reverse(text(&entry["time"])));
    others.iter().map(|entry| text(&entry["manager"]).to_owned()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn taking_over_leaves_metadata_and_subresources_to_their_managers() {
        let entries = [
            json!({"manager": "old", "apiVersion": "v1", "fieldsV1": {"f:data": {"f:a": {}}, "f:metadata": {"f:finalizers": {}}}}),
            json!({"manager": "hpa", "apiVersion": "v1", "subresource": "scale", "fieldsV1": {"f:spec": {}}}),
        ];
        let after = take_over(&entries, "tenon/p", "v1").unwrap();
        assert_eq!(after[0]["fieldsV1"], json!({"f:metadata": {"f:finalizers": {}}}));
        assert_eq!(after[1], entries[1]);
        assert_eq!(*fields_of(&after, "tenon/p", "Apply", ""), json!({"f:data": {"f:a": {}}}));
        assert_eq!(take_over(&after, "tenon/p", "v1"), None);
    }
}
