//! Records on a child which plugin and parent it belongs to, and tells who owns a live object.
//!
//! The record is a set of `tenon.dev/` labels and annotations. They are stored in clusters, so their format must never
//! change. Other controllers, backup tools and people copy them, so they count only if they name the object that
//! carries them.

use serde_json::{Value, json};

use crate::decide::outline;
use crate::json::{self, section, text};
use crate::k8s::managed;
use crate::k8s::object::Owner;
use crate::k8s::target::group_of;
pub use crate::names::FIELDS_ANNOTATION;
use crate::names::{PARENT_LABEL, PLUGIN_LABEL};
use crate::plan::grants::Rights;
use crate::{Kind, Object, Target, field_manager, hash};

/// Holds the parent's `Kind.group/namespace/name`. Unlike its uid, that stays the same when the parent is recreated.
pub const PARENT_ANNOTATION: &str = "tenon.dev/parent-ref";
/// Holds the child's own `namespace/name`, so that a copy under another name is not taken for a child.
pub const NAME_ANNOTATION: &str = "tenon.dev/name";
/// Holds the child's own `Kind.group`, so that a copy of another kind is not taken for a child. Release 0.1.0 did not
/// write it.
pub const KIND_ANNOTATION: &str = "tenon.dev/kind";
/// Holds a fingerprint of the object as it was last applied.
pub const APPLIED_ANNOTATION: &str = "tenon.dev/applied";
/// Is present on a child that is never pruned, and that outlives its parent.
pub const RETAIN_ANNOTATION: &str = "tenon.dev/retain";
/// A person sets this to the name of a plugin, to let that plugin adopt the object.
pub const ADOPT_ANNOTATION: &str = "tenon.dev/adopt";

/// Returns the value of the [`NAME_ANNOTATION`].
fn namespaced_name(target: &Target) -> String {
    format!("{}/{}", target.namespace, target.name)
}

/// Whether the child must survive pruning and its parent's deletion. Volumes and Namespaces always do.
pub fn is_retained(target: &Target, child: &Object) -> bool {
    child.annotations.get(RETAIN_ANNOTATION).is_some()
        || target.resource.is_volume()
        || target.resource.is("", "Namespace")
}

/// Whether the object's [`KIND_ANNOTATION`] names another kind, which shows that its annotations were copied.
pub fn is_annotated_for_another_kind(target: &Target, live: &Object) -> bool {
    live.annotations.get(KIND_ANNOTATION).is_some_and(|kind| kind != target.resource.qualified_kind())
}

/// Whether one manager wrote both the [`ADOPT_ANNOTATION`] and the [`KIND_ANNOTATION`] of a copy. If so, the first was
/// copied along with the second, and is not a person's consent.
pub fn was_consent_copied(copy: &Object) -> bool {
    copy.managed_fields()
        .iter()
        .any(|entry| [ADOPT_ANNOTATION, KIND_ANNOTATION].iter().all(|key| owns_annotation(&entry["fieldsV1"], key)))
}

/// Whether this field set from `managedFields` includes the annotation.
pub(crate) fn owns_annotation(set: &Value, key: &str) -> bool {
    !managed::field(&set["f:metadata"]["f:annotations"], key).is_null()
}

/// Splits the value of a [`PARENT_ANNOTATION`] into the parent's kind, namespace and name.
pub fn parse_parent_ref(parent_ref: &str) -> Option<(Kind, &str, &str)> {
    let (kind, rest) = parent_ref.split_once('/')?;
    let (kind, group) = kind.split_once('.').unwrap_or((kind, ""));
    let (namespace, name) = rest.split_once('/').unwrap_or(("", rest));
    Some((Kind::any_version(group, kind), namespace, name))
}

/// Returns the kind, namespace and name of the parent that the object is annotated as a child of. A copy has none.
pub fn parent_of<'o>(target: &Target, live: &'o Object) -> Option<(Kind, &'o str, &'o str)> {
    parse_parent_ref(live.annotations.get(PARENT_ANNOTATION).filter(|_| !is_copy(target, live))?)
}

/// Whether the host's annotations on the object name another object.
fn is_copy(target: &Target, live: &Object) -> bool {
    live.annotations.get(NAME_ANNOTATION).is_some_and(|name| name != namespaced_name(target))
        || is_annotated_for_another_kind(target, live)
}

/// Removes `blockOwnerDeletion` from the controller reference in a manifest or a patch, for when admission refuses it.
pub fn without_block_owner_deletion(mut body: Value) -> Value {
    let owners = body.pointer_mut("/metadata/ownerReferences").and_then(Value::as_array_mut);
    for owner in owners.into_iter().flatten().filter(|owner| owner["controller"] == true) {
        json::object_mut(owner).remove("blockOwnerDeletion");
    }
    body
}

/// Who owns a live object, from the point of view of one plugin and one parent.
#[derive(Debug, PartialEq)]
pub enum Ownership<'a> {
    /// The object is a child of this plugin and this parent.
    Child,
    /// The object's controller reference names this other owner.
    Controlled(Owner),
    /// The object's annotations name this other parent, which may no longer exist.
    Claimed(&'a str),
    /// The object is a child of the same parent, but this other plugin made it.
    Sibling(&'a str),
    /// Nobody controls the object but perhaps the parent, and it has no valid `tenon.dev/` metadata.
    Unclaimed,
}

/// The plugin and the parent that a set of children belongs to. It writes their metadata and recognises it.
pub struct Family<'a> {
    /// The plugin, the parent's address, and what the grants allow for that parent.
    pub rights: Rights<'a>,
    /// The parent's uid.
    uid: &'a str,
    parent_ref: String,
    /// Whether the children are to outlive the parent, in which case they get no owner reference.
    is_orphaning: bool,
    /// Whether the parent is being deleted.
    pub is_parent_deleting: bool,
}

impl<'a> Family<'a> {
    /// Describes the family of `parent`, which is the live object at `rights.parent`.
    pub fn new(rights: Rights<'a>, parent: &'a Object) -> Self {
        Self {
            rights,
            uid: &parent.uid,
            parent_ref: rights.parent.reference(),
            is_orphaning: crate::decide::parent::keeps_children(parent),
            is_parent_deleting: parent.deleting,
        }
    }

    /// Returns the value of the [`PARENT_ANNOTATION`] on this family's children.
    pub fn parent_ref(&self) -> &str {
        &self.parent_ref
    }

    /// Tells who owns the object from its metadata alone. Before deleting a child, also check [`Self::is_proven`].
    pub fn ownership<'o>(&self, target: &Target, live: &'o Object) -> Ownership<'o> {
        let parent = self.rights.parent;
        let is_parent = |owner: &Owner| {
            self.can_own(target)
                && *owner.name == parent.name
                && parent.resource.is(group_of(&owner.api_version), &owner.kind)
        };
        if let Some(other) = live.controller().filter(|owner| !is_parent(owner)) {
            return Ownership::Controlled(other);
        }
        match (live.labels.get(PLUGIN_LABEL), live.labels.get(PARENT_LABEL), live.annotations.get(PARENT_ANNOTATION)) {
            _ if is_copy(target, live) => Ownership::Unclaimed,
            (Some(plugin), Some(_), Some(parent_ref))
                if parent_ref == self.parent_ref && plugin == self.rights.plugin.name =>
            {
                Ownership::Child
            }
            (Some(_), Some(_), Some(parent_ref)) if parent_ref != self.parent_ref => Ownership::Claimed(parent_ref),
            (Some(plugin), Some(_), Some(_)) => Ownership::Sibling(plugin),
            _ => Ownership::Unclaimed,
        }
    }

    /// Whether an object that looks like a child is certainly not a copy of one. It needs the object's body.
    ///
    /// Release 0.1.0 did not annotate a child with its kind, so a copy of another kind looks the same. Such a child is
    /// proven if `managedFields` shows that the host wrote its label, since on a copy the copier owns that. It is also
    /// proven if its content still matches its fingerprint.
    pub fn is_proven(&self, target: &Target, live: &Object) -> bool {
        if live.annotations.get(NAME_ANNOTATION).is_some() && live.annotations.get(KIND_ANNOTATION).is_some() {
            return true;
        }
        let manager = field_manager(&self.rights.plugin.name);
        let wrote_label = |entry: &Value| {
            let labels = &entry["fieldsV1"]["f:metadata"]["f:labels"];
            entry["manager"] == manager && !managed::field(labels, PARENT_LABEL).is_null()
        };
        live.managed_fields().iter().any(wrote_label) || self.matches_own_fingerprint(target, live)
    }

    fn matches_own_fingerprint(&self, target: &Target, live: &Object) -> bool {
        let mut stored = live.value();
        json::object_mut(&mut stored).retain(|key, _| key != "status" || !target.resource.has_status);
        let metadata = section(&mut stored, "metadata");
        json::object_mut(metadata).retain(|key, _| ["name", "namespace", "labels", "annotations"].contains(&&**key));
        json::object_mut(section(metadata, "annotations")).remove(APPLIED_ANNOTATION);
        // The server drops an empty `data` and gives a Secret a `type`, so the plan may have differed in those ways.
        let as_planned = [json!({}), json!({"data": {}}), json!({"type": null}), json!({"data": {}, "type": null})];
        as_planned.iter().any(|undo| self.was_applied_from(target, &json::merged(&stored, undo), live))
    }

    /// Whether the child was last applied from this planned object. Unlike [`Self::is_applied`], it ignores `retain`,
    /// and accepts an earlier parent of the same name.
    pub fn was_applied_from(&self, target: &Target, object: &Value, live: &Object) -> bool {
        let uid = live.labels.get(PARENT_LABEL).unwrap_or_default();
        [false, true]
            .into_iter()
            .any(|retain| has_fingerprint_of(live, &self.fingerprinted(uid, target, object, retain)))
    }

    /// Whether the child's label holds this parent's uid, and not that of an earlier parent of the same name.
    pub fn matches_parent_uid(&self, child: &Object) -> bool {
        child.labels.get(PARENT_LABEL) == Some(self.uid)
    }

    /// Whether Kubernetes allows an owner reference from the target to the parent. If not, the garbage collector cannot
    /// delete the child, so the host must.
    pub fn can_own(&self, target: &Target) -> bool {
        let parent = self.rights.parent;
        !parent.resource.namespaced || parent.namespace == target.namespace
    }

    /// Whether the child has lost the owner reference that this parent gave it, which is what `--cascade=orphan` does.
    pub fn was_orphaned(&self, target: &Target, child: &Object) -> bool {
        self.can_own(target)
            && self.matches_parent_uid(child)
            && !is_retained(target, child)
            && child.controller().is_none()
    }

    /// Whether the child has lost its owner reference and should get it back. Without one it would outlive the parent,
    /// and the host would take a plain deletion of the parent for a request to orphan all the children.
    pub fn needs_owner_back(&self, target: &Target, child: &Object) -> bool {
        !self.is_orphaning && !self.is_parent_deleting && self.was_orphaned(target, child)
    }

    fn reference_to(&self, uid: &str) -> Value {
        let Target { resource, name, .. } = self.rights.parent;
        json!({"apiVersion": resource.api_version, "kind": resource.kind, "name": name, "uid": uid, "controller": true})
    }

    fn wants_owner(&self, target: &Target, retain: bool) -> bool {
        self.can_own(target) && !retain && !self.is_orphaning
    }

    fn owner_reference(&self, target: &Target, retain: bool) -> Option<Value> {
        let mut reference = self.wants_owner(target, retain).then(|| self.reference_to(self.uid))?;
        reference["blockOwnerDeletion"] = true.into();
        Some(reference)
    }

    /// Returns the planned object with the metadata that release 0.1.0 added, including the fingerprint. Annotations
    /// that were introduced later stay out of the fingerprint, so that an upgrade does not look like a new plan.
    fn fingerprinted(&self, uid: &str, target: &Target, object: &Value, retain: bool) -> Value {
        let mut child = object.clone();
        let metadata = section(&mut child, "metadata");
        let labels = section(metadata, "labels");
        labels[PLUGIN_LABEL] = self.rights.plugin.name.as_str().into();
        labels[PARENT_LABEL] = uid.into();
        let annotations = section(metadata, "annotations");
        annotations[PARENT_ANNOTATION] = self.parent_ref().into();
        annotations[NAME_ANNOTATION] = namespaced_name(target).into();
        if retain {
            annotations[RETAIN_ANNOTATION] = "true".into();
        }
        if self.can_own(target) && !retain {
            metadata["ownerReferences"] = vec![self.reference_to(uid)].into();
        }
        let fingerprint = hash::fingerprint(&[&json::compact(&child)]);
        child["metadata"]["annotations"][APPLIED_ANNOTATION] = fingerprint.into();
        child
    }

    /// Whether the live object was last applied from this planned object, with the same `retain` and the same parent
    /// uid.
    pub fn is_applied(&self, target: &Target, object: &Value, retain: bool, live: &Object) -> bool {
        has_fingerprint_of(live, &self.fingerprinted(self.uid, target, object, retain))
    }

    /// Returns the manifest to apply: the planned object with a child's labels, annotations and owner reference.
    pub fn stamp(&self, target: &Target, object: &Value, retain: bool) -> Value {
        let mut child = self.fingerprinted(self.uid, target, object, retain);
        let metadata = &mut child["metadata"];
        metadata["annotations"][KIND_ANNOTATION] = target.resource.qualified_kind().into();
        metadata["annotations"][FIELDS_ANNOTATION] = outline::of(object).into();
        match self.owner_reference(target, retain) {
            Some(owner) => metadata["ownerReferences"] = vec![owner].into(),
            None => drop(json::object_mut(metadata).remove("ownerReferences")),
        }
        child
    }

    /// Whether the child has a controller reference that it should not have, or one with an old uid or API version.
    ///
    /// That takes a patch, because an apply cannot remove a reference that another manager wrote. The version matters
    /// because the garbage collector cannot follow a reference to one that is no longer served.
    pub fn has_outdated_controller(&self, target: &Target, live: &Object, retain: bool) -> bool {
        live.controller().is_some_and(|owner| {
            !self.wants_owner(target, retain)
                || *owner.uid != *self.uid
                || *owner.api_version != self.rights.parent.resource.api_version
        })
    }

    /// Whether the child has a [`RETAIN_ANNOTATION`] that the plan no longer asks for, and that an apply would not
    /// remove. That is so if the host added it by a patch, or if it was copied along with the other annotations. One
    /// that a person added does not count, and stays.
    pub fn has_leftover_retain_annotation(&self, live: &Object, retain: bool) -> bool {
        if retain || live.annotations.get(RETAIN_ANNOTATION).is_none() {
            return false;
        }
        let (entries, manager) = (live.managed_fields(), field_manager(&self.rights.plugin.name));
        let is_leftover = |entry: &Value| match entry["manager"] == manager {
            true => entry["operation"] != "Apply",
            false => owns_annotation(&entry["fieldsV1"], PARENT_ANNOTATION),
        };
        entries.is_empty()
            || entries.iter().any(|entry| owns_annotation(&entry["fieldsV1"], RETAIN_ANNOTATION) && is_leftover(entry))
    }

    /// Whether [`Self::reclaim`] has something to correct. A missing `blockOwnerDeletion` does not count, because the
    /// server may have refused it, and a settled child must get no writes.
    pub fn has_outdated_metadata(&self, target: &Target, live: &Object, retain: bool) -> bool {
        !self.matches_parent_uid(live)
            || [NAME_ANNOTATION, KIND_ANNOTATION].iter().any(|key| live.annotations.get(key).is_none())
            || (retain && !is_retained(target, live))
            || self.has_leftover_retain_annotation(live, retain)
            || (self.wants_owner(target, retain) && live.controller().is_none())
            || self.has_outdated_controller(target, live, retain)
    }

    /// Returns a merge patch that corrects the object's controller reference and its retain annotation, and keeps its
    /// other owners. The two change in one request, because a child with neither looks orphaned and may be pruned.
    pub fn reclaim_owners(&self, target: &Target, live: &Object, retain: bool) -> Value {
        let metadata = live.field("metadata");
        let others = json::items(&metadata["ownerReferences"]).iter().filter(|owner| owner["controller"] != true);
        let owners: Vec<_> = others.cloned().chain(self.owner_reference(target, retain)).collect();
        let mut patch = json!({"metadata": {"ownerReferences": owners}});
        if retain {
            patch["metadata"]["annotations"] = json!({RETAIN_ANNOTATION: "true"});
        } else if self.has_leftover_retain_annotation(live, retain) {
            patch["metadata"]["annotations"] = json!({RETAIN_ANNOTATION: null});
        }
        patch
    }

    /// Returns a merge patch that makes the object this parent's child. It changes only the `tenon.dev/` labels and
    /// annotations, and the controller reference.
    pub fn reclaim(&self, target: &Target, live: &Object, retain: bool) -> Value {
        let mut patch = self.reclaim_owners(target, live, retain);
        let metadata = &mut patch["metadata"];
        metadata["labels"] = json!({PLUGIN_LABEL: self.rights.plugin.name, PARENT_LABEL: self.uid});
        let annotations = json!({PARENT_ANNOTATION: self.parent_ref, NAME_ANNOTATION: namespaced_name(target), KIND_ANNOTATION: target.resource.qualified_kind()});
        json::merge(section(metadata, "annotations"), &annotations);
        patch
    }
}

/// Whether the live object carries the same fingerprint as the manifest `child`.
fn has_fingerprint_of(live: &Object, child: &Value) -> bool {
    live.annotations.get(APPLIED_ANNOTATION) == Some(text(&child["metadata"]["annotations"][APPLIED_ANNOTATION]))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::{Scene, live, resource, secrets};

    #[test]
    fn the_labels_and_annotations_of_a_child_never_change_their_format() {
        let scene = Scene::granted(json!([]));
        let child = scene.family().stamp(&secrets().target("other", "a"), &json!({"metadata": {"name": "a"}}), true);
        assert_eq!(child["metadata"]["labels"], json!({"tenon.dev/plugin": "p", "tenon.dev/parent": "u1"}));
        assert_eq!(child["metadata"]["annotations"]["tenon.dev/parent-ref"], "Widget.a.io/shop/web");
        assert_eq!(child["metadata"]["annotations"]["tenon.dev/name"], "other/a");
        assert_eq!(child["metadata"]["annotations"]["tenon.dev/kind"], "Secret");
        assert_eq!(child["metadata"]["annotations"]["tenon.dev/retain"], "true");
        assert_eq!(
            parse_parent_ref("Widget.a.io/shop/web"),
            Some((Kind::any_version("a.io", "Widget"), "shop", "web"))
        );
        assert_eq!(parse_parent_ref("Namespace/shop"), Some((Kind::any_version("", "Namespace"), "", "shop")));
    }

    #[test]
    fn metadata_that_was_copied_to_another_kind_makes_no_child() {
        let scene = Scene::granted(json!([]));
        let (family, login) = (scene.family(), resource("a.io/v1", "Login", true).target("shop", "a"));
        let (secret, planned) = (secrets().target("shop", "a"), json!({"kind": "Login", "metadata": {"name": "a"}}));
        let copy_of = |child: Value| live(&secrets(), json!({"metadata": child["metadata"]}));

        assert_eq!(family.ownership(&secret, &copy_of(family.stamp(&login, &planned, false))), Ownership::Unclaimed);
        assert!(!family.is_proven(&secret, &copy_of(family.fingerprinted("u1", &login, &planned, false))));
    }

    #[test]
    fn a_child_of_the_first_release_is_proven_by_its_manager_or_by_its_fingerprint() {
        let scene = Scene::granted(json!([]));
        let (family, target) = (scene.family(), secrets().target("shop", "a"));
        let planned = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a", "namespace": "shop"}, "data": {"k": "dg=="}});
        let is_proven = |stored: Value| {
            let child = json::merged(&family.fingerprinted("earlier", &target, &planned, false), &stored);
            family.is_proven(&target, &live(&secrets(), child))
        };
        let labels = json!({"f:metadata": {"f:labels": {"f:tenon.dev/parent": {}}}});
        let edited = |manager| json!({"data": {"k": ""}, "metadata": {"managedFields": [{"manager": manager, "fieldsV1": labels}]}});

        assert!(is_proven(json!({"type": "Opaque", "metadata": {"uid": "new", "ownerReferences": null}})));
        assert!(is_proven(edited("tenon/p")));
        assert!(!is_proven(edited("a-copier")));
    }
}
