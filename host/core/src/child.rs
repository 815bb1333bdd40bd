//! How a child is marked, and whose a live object is. These marks are stored in clusters, so their format is frozen.

use serde_json::{Value, json};

use crate::grants::Rights;
use crate::json::{self, section};
use crate::object::Owner;
use crate::target::group_of;
use crate::{Kind, Object, Target, hash};

pub const PLUGIN_LABEL: &str = "tenon.dev/plugin";
/// Holds the parent's uid.
pub const PARENT_LABEL: &str = "tenon.dev/parent";
/// Holds `Kind.group/namespace/name`, which outlasts the uid.
pub const PARENT_MARK: &str = "tenon.dev/parent-ref";
/// Holds the child's own `namespace/name`, so that a copy of it is no child.
const NAME_MARK: &str = "tenon.dev/name";
/// Holds a fingerprint of the object as it was last applied.
pub const APPLIED_MARK: &str = "tenon.dev/applied";
pub const RETAIN_MARK: &str = "tenon.dev/retain";
/// Set by a person, to the name of the plugin that may take the object over.
pub const ADOPT_MARK: &str = "tenon.dev/adopt";

fn name_mark(target: &Target) -> String {
    format!("{}/{}", target.namespace, target.name)
}

pub fn is_retained(target: &Target, child: &Object) -> bool {
    child.marks.get(RETAIN_MARK).is_some() || target.resource.is_volume() || target.resource.is("", "Namespace")
}

/// The kind, namespace and name in a [`PARENT_MARK`].
pub fn parse_parent_mark(mark: &str) -> Option<(Kind, &str, &str)> {
    let (kind, rest) = mark.split_once('/')?;
    let (kind, group) = kind.split_once('.').unwrap_or((kind, ""));
    let (namespace, name) = rest.split_once('/').unwrap_or(("", rest));
    Some((Kind::any_version(group, kind), namespace, name))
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
}

impl<'a> Family<'a> {
    pub fn new(rights: Rights<'a>, uid: &'a str) -> Self {
        let Target { resource, namespace, name } = rights.parent;
        let mut mark = resource.kind.clone();
        for (separator, part) in [(".", resource.group()), ("/", namespace), ("/", name)] {
            mark.extend([separator, part].into_iter().filter(|_| !part.is_empty()));
        }
        Self { rights, uid, mark }
    }

    /// The value of [`PARENT_MARK`] on this family's children.
    pub fn mark(&self) -> &str {
        &self.mark
    }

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
        match (live.labels.get(PLUGIN_LABEL), live.labels.get(PARENT_LABEL), live.marks.get(PARENT_MARK)) {
            _ if live.marks.get(NAME_MARK).is_some_and(|name| name != name_mark(target)) => Standing::Unclaimed,
            (Some(plugin), Some(_), Some(mark)) if mark == self.mark && plugin == self.rights.plugin.name => {
                Standing::Child
            }
            (Some(_), Some(_), Some(mark)) if mark != self.mark => Standing::Claimed(mark),
            (Some(plugin), Some(_), Some(_)) => Standing::Sibling(plugin),
            _ => Standing::Unclaimed,
        }
    }

    /// Whether Kubernetes lets the parent own an object there. If not, the host must clean it up itself.
    pub fn can_own(&self, target: &Target) -> bool {
        let parent = self.rights.parent;
        !parent.resource.namespaced || parent.namespace == target.namespace
    }

    /// `blockOwnerDeletion` is left out: it needs a further permission, and is refused for a while after a CRD arrives.
    fn owner_reference(&self, target: &Target, retain: bool) -> Option<Value> {
        let Target { resource, name, .. } = self.rights.parent;
        (self.can_own(target) && !retain).then(
            || json!({"apiVersion": resource.api_version, "kind": resource.kind, "name": name, "uid": self.uid, "controller": true}),
        )
    }

    /// The planned object with a child's marks on it.
    pub fn stamp(&self, target: &Target, object: &Value, retain: bool) -> Value {
        let mut child = object.clone();
        let metadata = section(&mut child, "metadata");
        let labels = section(metadata, "labels");
        labels[PLUGIN_LABEL] = self.rights.plugin.name.as_str().into();
        labels[PARENT_LABEL] = self.uid.into();
        let annotations = section(metadata, "annotations");
        annotations[PARENT_MARK] = self.mark().into();
        annotations[NAME_MARK] = name_mark(target).into();
        if retain {
            annotations[RETAIN_MARK] = "true".into();
        }
        if let Some(owner) = self.owner_reference(target, retain) {
            metadata["ownerReferences"] = vec![owner].into();
        }
        let fingerprint = hash::fingerprint(&[&json::compact(&child)]);
        child["metadata"]["annotations"][APPLIED_MARK] = fingerprint.into();
        child
    }

    /// Whether the child still points at an earlier parent of the same name.
    pub fn is_inherited(&self, child: &Object) -> bool {
        child.labels.get(PARENT_LABEL) != Some(self.uid)
            || child.controller().is_some_and(|owner| *owner.uid != *self.uid)
    }

    /// Whether a controller reference is in the way. An apply cannot remove one that another manager wrote.
    pub fn has_outdated_controller(&self, live: &Object, retain: bool) -> bool {
        live.controller().is_some_and(|owner| retain || *owner.uid != *self.uid)
    }

    /// A merge patch that ties the object to this parent and changes nothing else.
    pub fn reclaim(&self, target: &Target, live: &Object, retain: bool) -> Value {
        let metadata = live.field("metadata");
        let others = json::items(&metadata["ownerReferences"]).iter().filter(|owner| owner["controller"] != true);
        let owners: Vec<_> = others.cloned().chain(self.owner_reference(target, retain)).collect();
        let annotations = json!({RETAIN_MARK: retain.then_some("true")});
        json!({"metadata": {"labels": {PARENT_LABEL: self.uid}, "annotations": annotations, "ownerReferences": owners}})
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::{Scene, secrets};

    #[test]
    fn the_marks_on_a_child_are_frozen() {
        let scene = Scene::granted(json!([]));
        let child = scene.family().stamp(&secrets().target("other", "a"), &json!({"metadata": {"name": "a"}}), true);
        assert_eq!(child["metadata"]["labels"], json!({"tenon.dev/plugin": "p", "tenon.dev/parent": "u1"}));
        assert_eq!(child["metadata"]["annotations"]["tenon.dev/parent-ref"], "Widget.a.io/shop/web");
        assert_eq!(child["metadata"]["annotations"]["tenon.dev/name"], "other/a");
        assert_eq!(child["metadata"]["annotations"]["tenon.dev/retain"], "true");
        assert_eq!(
            parse_parent_mark("Widget.a.io/shop/web"),
            Some((Kind::any_version("a.io", "Widget"), "shop", "web"))
        );
        assert_eq!(parse_parent_mark("Namespace/shop"), Some((Kind::any_version("", "Namespace"), "", "shop")));
    }
}
