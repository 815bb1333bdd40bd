//! What the host writes in a reconciled object's metadata: its finalizer and its owners.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use serde_json::{Value, json};

use crate::api::Cascade;
use crate::json::{self, text};
use crate::{HOST_PREFIX, Object, Target, field_manager, managed};

/// Set by a person to `"true"`.
pub const PAUSED_MARK: &str = "tenon.dev/paused";

/// Set to `"true"` by a person, or by the host once it has seen a deletion with `--cascade=orphan`.
pub const ORPHAN_MARK: &str = "tenon.dev/orphan";

pub fn finalizer(plugin: &str) -> String {
    format!("{HOST_PREFIX}{plugin}")
}

pub fn is_paused(parent: &Object) -> bool {
    parent.marks.get(PAUSED_MARK) == Some("true")
}

/// How it is being deleted, if not in the background. The garbage collector removes this sign within moments.
pub fn cascade(parent: &Object) -> Option<Cascade> {
    let signs = [("orphan", Cascade::Orphan), ("foregroundDeletion", Cascade::Foreground)];
    signs.into_iter().find(|(sign, _)| parent.deleting && parent.has_finalizer(sign)).map(|(_, cascade)| cascade)
}

/// A value such as `True` or `yes` counts too, since to overlook it would delete what someone wants kept.
pub fn has_orphan_mark(parent: &Object) -> bool {
    parent.marks.get(ORPHAN_MARK).is_some_and(|value| !value.eq_ignore_ascii_case("false"))
}

/// Whether its children are to stay when it goes.
pub fn keeps_children(parent: &Object) -> bool {
    has_orphan_mark(parent) || cascade(parent) == Some(Cascade::Orphan)
}

/// The merge patch that stores a request to orphan, so that a later host knows of it too.
pub fn orphan_patch() -> Value {
    json!({"metadata": {"annotations": {ORPHAN_MARK: "true"}}})
}

/// Whether nothing has changed that says what a person wants of the parent. Its status may have.
pub fn asks_the_same(before: &Object, after: &Object) -> bool {
    (before.generation, &before.labels, cascade(before)) == (after.generation, &after.labels, cascade(after))
        && before.has_same_ties(after)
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
    let ours: HashSet<_> = managed::keyed_items(ours).map(|(key, _)| text(&key["uid"]).to_owned()).collect();
    let mut planned: HashMap<_, _> = owners.iter().map(|(target, owner)| (&*owner.uid, target)).collect();

    let metadata = parent.field("metadata");
    let before = json::items(&metadata["ownerReferences"]);
    let mut after = Vec::new();
    for present in before {
        let uid = text(&present["uid"]);
        let is_ours = ours.contains(uid) && present["controller"] != true;
        match planned.remove(uid) {
            // The garbage collector cannot follow a reference to a version that is no longer served.
            Some(owner) if is_ours => {
                after.push(json::merged(present, &json!({"apiVersion": owner.resource.api_version})))
            }
            None if is_ours && prune => {}
            _ => after.push(present.clone()),
        }
    }
    for (Target { resource, name, .. }, owner) in owners.iter().filter(|(_, owner)| planned.contains_key(&*owner.uid)) {
        after.push(json!({"apiVersion": resource.api_version, "kind": resource.kind, "name": name, "uid": owner.uid}));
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
