//! What the host writes in a reconciled object's metadata: its finalizer and its owners.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::json::{self, text};
use crate::{HOST_PREFIX, Object, Target, field_manager, managed};

/// Set by a person to `"true"`.
pub const PAUSED_MARK: &str = "tenon.dev/paused";

pub fn finalizer(plugin: &str) -> String {
    format!("{HOST_PREFIX}{plugin}")
}

pub fn is_paused(parent: &Object) -> bool {
    parent.marks.get(PAUSED_MARK) == Some("true")
}

/// Whether it is being deleted with `--cascade=orphan`. The garbage collector removes this sign within moments.
pub fn is_orphaning(parent: &Object) -> bool {
    parent.deleting && parent.has_finalizer("orphan")
}

/// A merge patch that puts the finalizer on or takes it off, if that is a change. None can be added during deletion.
pub fn hold(parent: &Object, finalizer: &str, wanted: bool) -> Option<Value> {
    if parent.has_finalizer(finalizer) == wanted || (wanted && parent.deleting) {
        return None;
    }
    let others = parent.finalizers.iter().map(|name| &**name).filter(|name| *name != finalizer);
    Some(json!({"metadata": {"finalizers": others.chain(wanted.then_some(finalizer)).collect::<Vec<_>>()}}))
}

/// A merge patch that adds the owners. With `prune` it also drops those that only this plugin ever asked for.
pub fn own(parent: &Object, plugin: &str, owners: &[(Target, Arc<Object>)], prune: bool) -> Option<Value> {
    if owners.is_empty() && parent.owners.is_empty() {
        return None;
    }
    let entries = parent.managed_fields();
    let ours = &managed::fields_of(&entries, &field_manager(plugin), "Update", "")["f:metadata"]["f:ownerReferences"];
    let is_planned = |uid: &Value| owners.iter().any(|(_, owner)| *owner.uid == *text(uid));
    let is_ours = |uid: &Value| managed::keyed_items(ours).any(|(key, _)| key["uid"] == *uid);

    let metadata = parent.field("metadata");
    let before = json::items(&metadata["ownerReferences"]);
    let stays =
        |owner: &&Value| !prune || owner["controller"] == true || is_planned(&owner["uid"]) || !is_ours(&owner["uid"]);
    let mut after: Vec<_> = before.iter().filter(stays).cloned().collect();
    for (Target { resource, name, .. }, owner) in owners {
        if !after.iter().any(|present| *text(&present["uid"]) == *owner.uid) {
            after.push(
                json!({"apiVersion": resource.api_version, "kind": resource.kind, "name": name, "uid": owner.uid}),
            );
        }
    }
    (after != before).then(|| json!({"metadata": {"ownerReferences": after}}))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::{live, secrets};

    #[test]
    fn other_finalizers_are_left_in_place() {
        let parent = live(&secrets(), json!({"metadata": {"name": "a", "finalizers": ["x/y", "tenon.dev/p"]}}));
        assert_eq!(hold(&parent, "tenon.dev/p", false), Some(json!({"metadata": {"finalizers": ["x/y"]}})));
        assert_eq!(hold(&parent, "tenon.dev/p", true), None);
    }

    #[test]
    fn only_owners_that_the_plugin_added_are_dropped() {
        let ours = json!({"f:metadata": {"f:ownerReferences": {r#"k:{"uid":"1"}"#: {}}}});
        let managers = json!([{"manager": "tenon/p", "operation": "Update", "fieldsV1": ours}]);
        let metadata = json!({"name": "a", "ownerReferences": [{"uid": "1"}, {"uid": "2"}], "managedFields": managers});
        let parent = live(&secrets(), json!({"metadata": metadata}));
        assert_eq!(own(&parent, "p", &[], true), Some(json!({"metadata": {"ownerReferences": [{"uid": "2"}]}})));
        assert_eq!(own(&parent, "p", &[], false), None);
    }
}
