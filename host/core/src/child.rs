//! How a child is marked, and whose a live object is.
//!
//! The marks are labels and annotations. They are stored in clusters, so their format is frozen. Other controllers,
//! backup tools and people copy them, so they count only where they name the very object that carries them.

use serde_json::{Value, json};

use crate::grants::Rights;
use crate::json::{self, section, text};
use crate::object::Owner;
use crate::target::group_of;
use crate::{Kind, Object, Target, field_manager, hash, managed, outline};

pub const PLUGIN_LABEL: &str = "tenon.dev/plugin";
/// Holds the parent's uid.
pub const PARENT_LABEL: &str = "tenon.dev/parent";
/// Holds `Kind.group/namespace/name`, which outlasts the uid.
pub const PARENT_MARK: &str = "tenon.dev/parent-ref";
/// Holds the child's own `namespace/name`, so that a copy under another name is no child.
pub const NAME_MARK: &str = "tenon.dev/name";
/// Holds the child's own `Kind.group`, so that a copy of another kind is no child. Release 0.1.0 did not write it.
pub const KIND_MARK: &str = "tenon.dev/kind";
/// Holds a fingerprint of the object as it was last applied.
pub const APPLIED_MARK: &str = "tenon.dev/applied";
/// Holds the [outline](crate::outline) of the object as it was last applied. Release 0.1.0 did not write it.
pub const FIELDS_MARK: &str = "tenon.dev/fields";
pub const RETAIN_MARK: &str = "tenon.dev/retain";
/// Set by a person, to the name of the plugin that may take the object over.
pub const ADOPT_MARK: &str = "tenon.dev/adopt";

fn name_mark(target: &Target) -> String {
    format!("{}/{}", target.namespace, target.name)
}

pub fn is_retained(target: &Target, child: &Object) -> bool {
    child.marks.get(RETAIN_MARK).is_some() || target.resource.is_volume() || target.resource.is("", "Namespace")
}

pub fn is_marked_for_another_kind(target: &Target, live: &Object) -> bool {
    live.marks.get(KIND_MARK).is_some_and(|kind| kind != target.resource.qualified_kind())
}

/// Whether the [`ADOPT_MARK`] on a copy was written by whoever copied the other marks, and so by no person.
pub fn was_consent_copied(copy: &Object) -> bool {
    copy.managed_fields()
        .iter()
        .any(|entry| [ADOPT_MARK, KIND_MARK].iter().all(|mark| owns_mark(&entry["fieldsV1"], mark)))
}

/// Whether this set of `managedFields` holds the annotation.
pub(crate) fn owns_mark(set: &Value, mark: &str) -> bool {
    !managed::field(&set["f:metadata"]["f:annotations"], mark).is_null()
}

/// The kind, namespace and name in a [`PARENT_MARK`].
pub fn parse_parent_mark(mark: &str) -> Option<(Kind, &str, &str)> {
    let (kind, rest) = mark.split_once('/')?;
    let (kind, group) = kind.split_once('.').unwrap_or((kind, ""));
    let (namespace, name) = rest.split_once('/').unwrap_or(("", rest));
    Some((Kind::any_version(group, kind), namespace, name))
}

/// The same object or patch, with owner references that do not make a foreground deletion wait.
pub fn without_blocking(mut body: Value) -> Value {
    let owners = body.pointer_mut("/metadata/ownerReferences").and_then(Value::as_array_mut);
    for owner in owners.into_iter().flatten().filter(|owner| owner["controller"] == true) {
        json::object_mut(owner).remove("blockOwnerDeletion");
    }
    body
}

/// Whose a live object is, as one parent sees it.
#[derive(Debug, PartialEq)]
pub enum Standing<'a> {
    Child,
    /// Another controller's.
    Controlled(&'a Owner),
    /// Marked as the child of this other parent, which may be gone.
    Claimed(&'a str),
    /// A child of this same parent, by this other plugin.
    Sibling(&'a str),
    Unclaimed,
}

/// One plugin and one parent: the two things that a child belongs to.
pub struct Family<'a> {
    pub rights: Rights<'a>,
    uid: &'a str,
    mark: String,
    /// Whether the children are to outlive the parent, and so get no owner reference.
    is_orphaning: bool,
    /// Whether the parent is being deleted.
    pub is_ending: bool,
}

impl<'a> Family<'a> {
    pub fn new(rights: Rights<'a>, parent: &'a Object) -> Self {
        let Target { resource, namespace, name } = rights.parent;
        let mut mark = resource.qualified_kind();
        for part in [namespace, name].into_iter().filter(|part| !part.is_empty()) {
            mark.extend(["/", part]);
        }
        Self {
            rights,
            uid: &parent.uid,
            mark,
            is_orphaning: crate::parent::keeps_children(parent),
            is_ending: parent.deleting,
        }
    }

    /// The value of [`PARENT_MARK`] on this family's children.
    pub fn mark(&self) -> &str {
        &self.mark
    }

    /// Judges by the marks alone. Before deleting a child, also ask [`Self::is_proven`].
    pub fn standing<'o>(&self, target: &Target, live: &'o Object) -> Standing<'o> {
        let parent = self.rights.parent;
        let is_parent = |owner: &Owner| {
            self.can_own(target)
                && *owner.name == parent.name
                && parent.resource.is(group_of(&owner.api_version), &owner.kind)
        };
        if let Some(other) = live.controller().filter(|owner| !is_parent(owner)) {
            return Standing::Controlled(other);
        }
        let is_copy = live.marks.get(NAME_MARK).is_some_and(|name| name != name_mark(target))
            || is_marked_for_another_kind(target, live);
        match (live.labels.get(PLUGIN_LABEL), live.labels.get(PARENT_LABEL), live.marks.get(PARENT_MARK)) {
            _ if is_copy => Standing::Unclaimed,
            (Some(plugin), Some(_), Some(mark)) if mark == self.mark && plugin == self.rights.plugin.name => {
                Standing::Child
            }
            (Some(_), Some(_), Some(mark)) if mark != self.mark => Standing::Claimed(mark),
            (Some(plugin), Some(_), Some(_)) => Standing::Sibling(plugin),
            _ => Standing::Unclaimed,
        }
    }

    /// Whether an object that stands as a child cannot be a copy of one. It needs the object's body.
    ///
    /// The marks of release 0.1.0 do not name the kind. Such a child is proven by `managedFields`, which the server
    /// gives to whoever makes a copy, or by a content that still matches its fingerprint.
    pub fn is_proven(&self, target: &Target, live: &Object) -> bool {
        if live.marks.get(NAME_MARK).is_some() && live.marks.get(KIND_MARK).is_some() {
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
        json::object_mut(section(metadata, "annotations")).remove(APPLIED_MARK);
        // The server leaves out an empty `data`, and gives a Secret a `type`.
        let as_planned = [json!({}), json!({"data": {}}), json!({"type": null}), json!({"data": {}, "type": null})];
        as_planned.iter().any(|undo| self.was_applied_from(target, &json::merged(&stored, undo), live))
    }

    /// Whether the child was last applied from this planned object, retained or not, by this parent or by an earlier
    /// one of its name.
    pub fn was_applied_from(&self, target: &Target, object: &Value, live: &Object) -> bool {
        let uid = live.labels.get(PARENT_LABEL).unwrap_or_default();
        [false, true]
            .into_iter()
            .any(|retain| has_fingerprint_of(live, &self.fingerprinted(uid, target, object, retain)))
    }

    /// Whether the marks were made for this very parent, and not for an earlier one of its name.
    pub fn has_marked(&self, child: &Object) -> bool {
        child.labels.get(PARENT_LABEL) == Some(self.uid)
    }

    /// Whether Kubernetes lets the parent own an object there. If not, the host must clean it up itself.
    pub fn can_own(&self, target: &Target) -> bool {
        let parent = self.rights.parent;
        !parent.resource.namespaced || parent.namespace == target.namespace
    }

    /// Whether the child has lost the owner reference that this parent gave it, as `--cascade=orphan` has it do.
    pub fn was_orphaned(&self, target: &Target, child: &Object) -> bool {
        self.can_own(target) && self.has_marked(child) && !is_retained(target, child) && child.controller().is_none()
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

    /// The planned object as release 0.1.0 stamped it. Later marks stay out of the fingerprint, so that an upgrade
    /// does not look like a new plan.
    fn fingerprinted(&self, uid: &str, target: &Target, object: &Value, retain: bool) -> Value {
        let mut child = object.clone();
        let metadata = section(&mut child, "metadata");
        let labels = section(metadata, "labels");
        labels[PLUGIN_LABEL] = self.rights.plugin.name.as_str().into();
        labels[PARENT_LABEL] = uid.into();
        let annotations = section(metadata, "annotations");
        annotations[PARENT_MARK] = self.mark().into();
        annotations[NAME_MARK] = name_mark(target).into();
        if retain {
            annotations[RETAIN_MARK] = "true".into();
        }
        if self.can_own(target) && !retain {
            metadata["ownerReferences"] = vec![self.reference_to(uid)].into();
        }
        let fingerprint = hash::fingerprint(&[&json::compact(&child)]);
        child["metadata"]["annotations"][APPLIED_MARK] = fingerprint.into();
        child
    }

    /// Whether the live object was last applied from this plan, for this very parent.
    pub fn is_applied(&self, target: &Target, object: &Value, retain: bool, live: &Object) -> bool {
        has_fingerprint_of(live, &self.fingerprinted(self.uid, target, object, retain))
    }

    /// The planned object with a child's marks on it.
    pub fn stamp(&self, target: &Target, object: &Value, retain: bool) -> Value {
        let mut child = self.fingerprinted(self.uid, target, object, retain);
        let metadata = &mut child["metadata"];
        metadata["annotations"][KIND_MARK] = target.resource.qualified_kind().into();
        metadata["annotations"][FIELDS_MARK] = outline::of(object).into();
        match self.owner_reference(target, retain) {
            Some(owner) => metadata["ownerReferences"] = vec![owner].into(),
            None => drop(json::object_mut(metadata).remove("ownerReferences")),
        }
        child
    }

    /// Whether the child has a controller reference that is not the one it should have. An apply cannot remove one
    /// that another manager wrote, and the garbage collector cannot follow one to a version that is no longer served.
    pub fn has_outdated_controller(&self, target: &Target, live: &Object, retain: bool) -> bool {
        live.controller().is_some_and(|owner| {
            !self.wants_owner(target, retain)
                || *owner.uid != *self.uid
                || *owner.api_version != self.rights.parent.resource.api_version
        })
    }

    /// Whether the plan no longer retains the child, and an apply would not take the mark off: it came by a patch of
    /// the host's, or with the other marks in a copy. One that a person put there stays.
    pub fn has_leftover_retain_mark(&self, live: &Object, retain: bool) -> bool {
        if retain || live.marks.get(RETAIN_MARK).is_none() {
            return false;
        }
        let (entries, manager) = (live.managed_fields(), field_manager(&self.rights.plugin.name));
        let is_leftover = |entry: &Value| match entry["manager"] == manager {
            true => entry["operation"] != "Apply",
            false => owns_mark(&entry["fieldsV1"], PARENT_MARK),
        };
        entries.is_empty()
            || entries.iter().any(|entry| owns_mark(&entry["fieldsV1"], RETAIN_MARK) && is_leftover(entry))
    }

    /// Whether [`Self::reclaim`] has something to put right. A missing `blockOwnerDeletion` does not count: the server
    /// may have refused it, and a settled child gets no writes.
    pub fn has_outdated_marks(&self, target: &Target, live: &Object, retain: bool) -> bool {
        !self.has_marked(live)
            || [NAME_MARK, KIND_MARK].iter().any(|mark| live.marks.get(mark).is_none())
            || (retain && !is_retained(target, live))
            || self.has_leftover_retain_mark(live, retain)
            || (self.wants_owner(target, retain) && live.controller().is_none())
            || self.has_outdated_controller(target, live, retain)
    }

    /// A merge patch that gives the object the controller that it should have, and leaves its other owners.
    pub fn reclaim_owners(&self, target: &Target, live: &Object, retain: bool) -> Value {
        let metadata = live.field("metadata");
        let others = json::items(&metadata["ownerReferences"]).iter().filter(|owner| owner["controller"] != true);
        let owners: Vec<_> = others.cloned().chain(self.owner_reference(target, retain)).collect();
        let mut patch = json!({"metadata": {"ownerReferences": owners}});
        if self.has_leftover_retain_mark(live, retain) {
            patch["metadata"]["annotations"] = json!({RETAIN_MARK: null});
        }
        patch
    }

    /// A merge patch that makes the object this parent's child, and changes nothing but its marks and its controller.
    pub fn reclaim(&self, target: &Target, live: &Object, retain: bool) -> Value {
        let mut patch = self.reclaim_owners(target, live, retain);
        let metadata = &mut patch["metadata"];
        metadata["labels"] = json!({PLUGIN_LABEL: self.rights.plugin.name, PARENT_LABEL: self.uid});
        let marks =
            json!({PARENT_MARK: self.mark, NAME_MARK: name_mark(target), KIND_MARK: target.resource.qualified_kind()});
        json::merge(section(metadata, "annotations"), &marks);
        if retain {
            metadata["annotations"][RETAIN_MARK] = "true".into();
        }
        patch
    }
}

/// Whether the live object was last applied from this stamped one.
fn has_fingerprint_of(live: &Object, child: &Value) -> bool {
    live.marks.get(APPLIED_MARK) == Some(text(&child["metadata"]["annotations"][APPLIED_MARK]))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::{Scene, live, resource, secrets};

    #[test]
    fn the_marks_on_a_child_are_frozen() {
        let scene = Scene::granted(json!([]));
        let child = scene.family().stamp(&secrets().target("other", "a"), &json!({"metadata": {"name": "a"}}), true);
        assert_eq!(child["metadata"]["labels"], json!({"tenon.dev/plugin": "p", "tenon.dev/parent": "u1"}));
        assert_eq!(child["metadata"]["annotations"]["tenon.dev/parent-ref"], "Widget.a.io/shop/web");
        assert_eq!(child["metadata"]["annotations"]["tenon.dev/name"], "other/a");
        assert_eq!(child["metadata"]["annotations"]["tenon.dev/kind"], "Secret");
        assert_eq!(child["metadata"]["annotations"]["tenon.dev/retain"], "true");
        assert_eq!(
            parse_parent_mark("Widget.a.io/shop/web"),
            Some((Kind::any_version("a.io", "Widget"), "shop", "web"))
        );
        assert_eq!(parse_parent_mark("Namespace/shop"), Some((Kind::any_version("", "Namespace"), "", "shop")));
    }

    #[test]
    fn marks_that_were_copied_to_another_kind_make_no_child() {
        let scene = Scene::granted(json!([]));
        let (family, login) = (scene.family(), resource("a.io/v1", "Login", true).target("shop", "a"));
        let (secret, planned) = (secrets().target("shop", "a"), json!({"kind": "Login", "metadata": {"name": "a"}}));
        let copy_of = |child: Value| live(&secrets(), json!({"metadata": child["metadata"]}));

        assert_eq!(family.standing(&secret, &copy_of(family.stamp(&login, &planned, false))), Standing::Unclaimed);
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
