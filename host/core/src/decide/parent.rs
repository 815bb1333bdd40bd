//! Reads and patches the metadata of a reconciled object: its annotations, the host's finalizer, and its owners.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use serde_json::{Value, json};

use crate::json::{self, text};
use crate::k8s::managed;
use crate::k8s::write::Cascade;
use crate::{HOST_PREFIX, Object, Target, field_manager, hash};

/// A person sets this to `"true"` to stop the host from reconciling the object.
pub const PAUSED_ANNOTATION: &str = "tenon.dev/paused";

/// Asks for the children to stay when the parent is deleted. A person sets it to `"true"`, and so does the host once it
/// has seen a deletion with `--cascade=orphan`.
pub const ORPHAN_ANNOTATION: &str = "tenon.dev/orphan";

/// Returns the name of the finalizer that the host puts on a parent for this plugin.
pub fn finalizer(plugin: &str) -> String {
    format!("{HOST_PREFIX}{plugin}")
}

/// Whether a person has paused the object with the [`PAUSED_ANNOTATION`].
pub fn is_paused(parent: &Object) -> bool {
    parent.annotations.get(PAUSED_ANNOTATION) == Some("true")
}

/// Returns the propagation policy of the parent's deletion, or `None` if it is not being deleted or is deleted in the
/// background. The policy shows only as a finalizer, which the garbage collector removes within moments.
pub fn cascade(parent: &Object) -> Option<Cascade> {
    let finalizers = [("orphan", Cascade::Orphan), ("foregroundDeletion", Cascade::Foreground)];
    finalizers.into_iter().find(|(name, _)| parent.deleting && parent.has_finalizer(name)).map(|(_, cascade)| cascade)
}

/// Returns the propagation policy that a version of the parent shows, given the version just before it if that is known.
/// Only the version that begins a deletion can show the background policy, since later ones look the same under all.
pub fn observed_cascade(previous: Option<&Object>, parent: &Object) -> Option<Cascade> {
    let begins = parent.deleting && previous.is_some_and(|previous| previous.uid == parent.uid && !previous.deleting);
    cascade(parent).or(begins.then_some(Cascade::Background))
}

/// Whether the [`ORPHAN_ANNOTATION`] is set. Any value but `false` counts, since ignoring a `True` or a `yes` would
/// delete what someone wants kept.
pub fn has_orphan_annotation(parent: &Object) -> bool {
    parent.annotations.get(ORPHAN_ANNOTATION).is_some_and(|value| !value.eq_ignore_ascii_case("false"))
}

/// Whether the parent's children are to stay when it is deleted.
pub fn keeps_children(parent: &Object) -> bool {
    has_orphan_annotation(parent) || cascade(parent) == Some(Cascade::Orphan)
}

/// Returns the merge patch that stores a request to orphan in the annotation, so that the request survives a restart of
/// the host.
pub fn orphan_patch() -> Value {
    json!({"metadata": {"annotations": {ORPHAN_ANNOTATION: "true"}}})
}

/// Whether two versions of a parent have the same desired state: the same generation, labels, `tenon.dev/` annotations,
/// owners and state of deletion. Their status may differ.
pub fn has_same_desired_state(before: &Object, after: &Object) -> bool {
    (before.generation, &before.labels, cascade(before)) == (after.generation, &after.labels, cascade(after))
        && before.has_same_ownership(after)
}

/// Returns a short hash that changes when someone edits the parent or pauses it. Its status and finalizers do not
/// count. Nor do the annotations of a kind that has a generation, since other controllers keep notes there.
pub fn edit_stamp(parent: &Object) -> [u8; 2] {
    let mut metadata = parent.field("metadata");
    let content = parent.generation.map(Value::from).unwrap_or_else(|| {
        let mut body = parent.value();
        json::object_mut(&mut body).retain(|key, _| key != "metadata" && key != "status");
        json::object_mut(&mut metadata["annotations"]).retain(|key, _| !key.starts_with(HOST_PREFIX));
        json!([body, metadata["annotations"]])
    });
    hash::prefix(json::compact(&json!([content, metadata["labels"], is_paused(parent)])).as_bytes())
}

/// Whether the plugin's own patch is the latest edit of the parent.
pub fn was_last_edited_by(parent: &Object, plugin: &str) -> bool {
    let (entries, manager) = (parent.managed_fields(), field_manager(plugin));
    let is_edit = |entry: &&Value| {
        let (fields, metadata) = (&entry["fieldsV1"], &entry["fieldsV1"]["f:metadata"]);
        let is_edited_pair =
            |(key, _): (&String, _)| key.strip_prefix("f:").is_some_and(|it| !it.starts_with(HOST_PREFIX));
        entry["subresource"] != "status"
            && (json::fields(fields).any(|(key, _)| key != "f:metadata")
                || ["f:labels", "f:annotations"]
                    .iter()
                    .flat_map(|key| json::fields(&metadata[key]))
                    .any(is_edited_pair))
    };
    // Times are in whole seconds. On a tie the plugin counts as the last, so that its object is still judged.
    let last = entries.iter().filter(is_edit).max_by_key(|entry| (text(&entry["time"]), entry["manager"] == manager));
    last.is_some_and(|entry| entry["manager"] == manager)
}

/// Returns a merge patch that adds or removes the finalizer, or `None` if nothing would change. Kubernetes allows no
/// new finalizer once deletion has begun.
pub fn finalizer_patch(parent: &Object, finalizer: &str, wanted: bool) -> Option<Value> {
    if parent.has_finalizer(finalizer) == wanted || (wanted && parent.deleting) {
        return None;
    }
    let others = parent.finalizers.iter().map(|name| &**name).filter(|name| *name != finalizer);
    Some(json!({"metadata": {"finalizers": others.chain(wanted.then_some(finalizer)).collect::<Vec<_>>()}}))
}

/// Returns a merge patch that gives the parent the `owners` that the plan asks for, or `None` if nothing would change.
/// With `prune` it also removes the owners that this plugin added earlier and no longer asks for.
pub fn owners_patch(parent: &Object, plugin: &str, owners: &[(Target, Arc<Object>)], prune: bool) -> Option<Value> {
    if owners.is_empty() && parent.owners().is_empty() {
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
        assert_eq!(finalizer_patch(&parent, "tenon.dev/p", false), Some(json!({"metadata": {"finalizers": ["x/y"]}})));
        assert_eq!(finalizer_patch(&parent, "tenon.dev/p", true), None);
    }

    #[test]
    fn only_owners_that_the_plugin_added_are_dropped() {
        let ours = json!({"f:metadata": {"f:ownerReferences": {r#"k:{"uid":"1"}"#: {}}}});
        let managers = json!([{"manager": "tenon/p", "operation": "Update", "fieldsV1": ours}]);
        let metadata = json!({"name": "a", "ownerReferences": [{"uid": "1"}, {"uid": "2"}], "managedFields": managers});
        let parent = live(&secrets(), json!({"metadata": metadata}));
        assert_eq!(
            owners_patch(&parent, "p", &[], true),
            Some(json!({"metadata": {"ownerReferences": [{"uid": "2"}]}}))
        );
        assert_eq!(owners_patch(&parent, "p", &[], false), None);
    }
}
