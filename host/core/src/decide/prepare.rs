//! Prepares a live child for a server-side apply, so that the apply leaves what the plan says.
//!
//! An apply removes a field that it does not state only if the host is that field's sole owner. This gives the wrong
//! result in three cases:
//!
//! - A restore from a backup has given the fields of an earlier plan to another manager, so they would stay.
//! - The server derived a field from an earlier plan, so it would stay.
//! - The plan stops stating a replica count, so it would fall to the default.
//!
//! The host corrects each case by first moving ownership in `managedFields`. That changes no value, so the object's
//! content still changes in one step.

use serde_json::{Map, Value, json};

use crate::decide::child::{
    APPLIED_ANNOTATION, FIELDS_ANNOTATION, PARENT_ANNOTATION, RETAIN_ANNOTATION, owns_annotation,
};
use crate::decide::{defaults, outline};
use crate::k8s::managed::{self, Managers, field};
use crate::{ApiError, Object, Resource, json};

/// An apply that is about to be sent over an existing object.
pub struct Apply<'a> {
    /// The child's kind.
    pub resource: &'a Resource,
    /// The field manager under which the host applies.
    pub manager: &'a str,
    /// The planned manifest, with the host's labels and annotations.
    pub child: &'a Value,
    /// The existing object, which must have been parsed with all of its `managedFields`.
    pub live: &'a Object,
    /// The path of the kind's replica count, such as `spec.replicas`.
    pub replicas: Option<&'a str>,
}

/// Splits an update that empties a map or a list into two parts. See [`Apply::emptying`].
pub struct Emptying {
    /// The merge patch that empties the maps and lists.
    pub patch: Value,
    /// The planned manifest with those maps and lists still at their live values. A dry run of it validates the rest of
    /// the update.
    pub rest: Value,
}

impl Apply<'_> {
    /// Returns an editor for the live object's `managedFields`.
    pub(crate) fn managers(&self) -> Managers {
        Managers::new(self.live.managed_fields(), self.manager, &self.resource.api_version)
    }

    /// Returns the merge patch to `managedFields` that must be sent before the apply, if one is needed.
    pub fn preparation(&self, is_adoption: bool, is_new_plan: bool) -> Option<Value> {
        let (mut managers, live) = (self.managers(), self.live.value());
        // Adoption takes every field outside `metadata`. Volumes are exempt, since the fields that bind them cannot be
        // removed again, whoever set them.
        if is_adoption && !self.resource.is_volume() {
            managers.take(|set| {
                let metadata = json::object_mut(set).remove_entry("f:metadata");
                std::mem::replace(set, Value::Object(metadata.into_iter().collect()))
            });
        } else if is_new_plan {
            self.take_from_restorers(&mut managers, &live);
        }
        let outdated = defaults::outdated(self.resource, self.child, &live, &managers);
        for path in outdated.into_iter().chain(nulled_paths(self.child, &live)) {
            managers.claim(&path);
        }
        self.release_replicas(&mut managers);
        managers.into_changed().map(|entries| json!({"metadata": {"managedFields": entries}}))
    }

    /// Returns the patch that must go first if the plan empties a map or a list of a custom object. An apply that
    /// removes the last entry would leave a null there, which the CRD's schema refuses.
    pub fn emptying(&self) -> Option<Emptying> {
        if self.resource.is_built_in() {
            return None;
        }
        let (live, mut rest) = (self.live.value(), self.child.clone());
        let patch = emptied(&mut rest, &live, self.managers().ours())?;
        Some(Emptying { patch, rest })
    }

    /// Whether a custom object lacks a list that the plan states as empty. An apply that removes a list's last item can
    /// take the list with it, and a second apply puts it back.
    pub fn lacks_empty_list(&self) -> bool {
        !self.resource.is_built_in() && lacks_empty_list(self.child, &self.live.value())
    }

    /// Gives up the replica count if the plan does not state it. The count then stays for an autoscaler to change, and
    /// does not fall to the default.
    pub(crate) fn release_replicas(&self, managers: &mut Managers) {
        if let Some(path) = self.replicas.map(|path| path.split('.').collect::<Vec<_>>())
            && path.iter().fold(self.child, |value, name| &value[name]).is_null()
        {
            managers.release(&managed::path_of(&path));
        }
    }

    /// Returns the manifest to send. If the plan drops an immutable field that the server would silently keep, it
    /// returns the refusal that the server should have given.
    pub fn body(&self) -> Result<Value, ApiError> {
        let mut managers = self.managers();
        // An adoption that was interrupted has left the host with fields that no plan stated, so none was dropped.
        if !owns_annotation(managers.ours(), APPLIED_ANNOTATION) {
            managers = Managers::new(Vec::new(), self.manager, &self.resource.api_version);
        }
        defaults::undo_dropped(self.resource, self.child, &self.live.value(), &managers)
    }

    /// Takes the earlier plan's fields back after a restore. Another manager that owns the host's annotations must have
    /// written the object from a backup, and so it owns the fields of that plan too.
    fn take_from_restorers(&self, managers: &mut Managers, live: &Value) {
        let is_restorer =
            |set: &Value| owns_annotation(set, APPLIED_ANNOTATION) || owns_annotation(set, PARENT_ANNOTATION);
        if !owns_annotation(managers.ours(), APPLIED_ANNOTATION) {
            let earlier = self.earlier_outline(live);
            managers.share(|set| if is_restorer(set) { outline::select(set, &earlier) } else { Value::Null });
        }
        let ours = managers.ours().clone();
        managers.edit_others(|set| {
            if is_restorer(set) {
                // The restorer's other fields are mostly server defaults. It gives them up, so that they do not keep
                // the field that they are in from being removed.
                json::object_mut(set).retain(|key, _| ["f:metadata", "f:data", "f:binaryData"].contains(&&**key));
                managed::subtract(set, &ours);
            }
        });
    }

    /// Returns the outline of the plan that was last applied. Release 0.1.0 stored none, so for its children every
    /// field outside `metadata` is taken to be the plan's.
    fn earlier_outline(&self, live: &Value) -> Value {
        let recorded = serde_json::from_str(json::text(&live["metadata"]["annotations"][FIELDS_ANNOTATION])).ok();
        let mut earlier: Value = recorded.unwrap_or_else(|| {
            let sections = json::fields(live).filter(|(key, _)| *key != "metadata" && !self.resource.is_volume());
            sections.map(|(key, _)| (key.clone(), Value::from(0))).collect()
        });
        let annotations = json::section(json::section(&mut earlier, "metadata"), "annotations");
        for key in [APPLIED_ANNOTATION, PARENT_ANNOTATION, RETAIN_ANNOTATION] {
            annotations[key] = 0.into();
        }
        earlier
    }
}

fn lacks_empty_list(planned: &Value, live: &Value) -> bool {
    match planned {
        Value::Array(items) => items.is_empty() && live.is_null(),
        _ => json::fields(planned).any(|(key, inner)| key != "metadata" && lacks_empty_list(inner, &live[key])),
    }
}

/// Returns the paths of the maps and lists that the plan states as null. An apply alone would leave other managers'
/// entries in them.
fn nulled_paths(planned: &Value, live: &Value) -> Vec<Vec<String>> {
    let below = |(key, inner): (&String, &Value)| {
        let paths = match (inner, &live[key]) {
            (Value::Null, Value::Object(_) | Value::Array(_)) => vec![Vec::new()],
            (_, live) => nulled_paths(inner, live),
        };
        paths.into_iter().map(|path| [managed::path_of(&[key]), path].concat()).collect::<Vec<_>>()
    };
    json::fields(planned).flat_map(below).collect()
}

/// Returns a merge patch that empties each map or list which is empty in `planned`, and whose live entries the host all
/// owns. It also sets those parts of `planned` to their live values.
fn emptied(planned: &mut Value, live: &Value, ours: &Value) -> Option<Value> {
    let owned = json::fields(ours).filter(|(name, _)| *name != ".").count();
    let patch = match (&mut *planned, live) {
        _ if owned == 0 => return None,
        (Value::Array(items), Value::Array(live)) if items.is_empty() && (1..=owned).contains(&live.len()) => json!([]),
        (Value::Object(fields), Value::Object(live)) if fields.is_empty() && (1..=owned).contains(&live.len()) => live
            .keys()
            .map(|key| (!field(ours, key).is_null()).then(|| (key.clone(), Value::Null)))
            .collect::<Option<_>>()?,
        (Value::Object(fields), _) => {
            let below = |(key, inner): (&String, _)| Some((key.clone(), emptied(inner, &live[key], field(ours, key))?));
            let patch: Map<_, _> = fields.iter_mut().filter_map(below).collect();
            return (!patch.is_empty()).then(|| patch.into());
        }
        _ => return None,
    };
    planned.clone_from(live);
    Some(patch)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::{live, resource};
    use crate::json::text;

    /// Each manager's fields after the patch that `make` gives.
    fn owners_after(kind: &Resource, planned: Value, stored: Value, make: impl Fn(&Apply) -> Option<Value>) -> Value {
        let stored = live(kind, json::merged(&stored, &json!({"metadata": {"name": "a"}})));
        let patch = make(&Apply {
            resource: kind,
            manager: "us",
            child: &planned,
            live: &stored,
            replicas: Some("spec.replicas"),
        })
        .unwrap_or_default();
        let entries = json::items(&patch["metadata"]["managedFields"]).iter();
        entries.map(|entry| (text(&entry["manager"]).to_owned(), entry["fieldsV1"].clone())).collect()
    }

    fn entry(manager: &str, api_version: &str, set: Value) -> Value {
        let operation = if manager == "us" { "Apply" } else { "Update" };
        json!({"manager": manager, "operation": operation, "apiVersion": api_version, "fieldsV1": set})
    }

    #[test]
    fn adoption_leaves_metadata_and_subresources_to_their_managers() {
        let old = entry("old", "v1", json!({"f:data": {"f:a": {}}, "f:metadata": {"f:finalizers": {}}}));
        let scaler = json::merged(&entry("hpa", "v1", json!({"f:spec": {}})), &json!({"subresource": "scale"}));
        let stored = json!({"metadata": {"managedFields": [old, scaler]}});
        let owners = owners_after(&resource("v1", "Secret", true), json!({}), stored, |it| it.preparation(true, true));
        let expected =
            json!({"old": {"f:metadata": {"f:finalizers": {}}}, "hpa": {"f:spec": {}}, "us": {"f:data": {"f:a": {}}}});
        assert_eq!(owners, expected);
    }

    #[test]
    fn a_restorer_loses_the_earlier_plans_keys_and_keeps_the_others() {
        let annotations = json!({"f:annotations": {"f:tenon.dev/applied": {}}});
        let restorer = entry(
            "velero",
            "v1",
            json!({"f:data": {".": {}, "f:ours": {}, "f:theirs": {}}, "f:metadata": annotations}),
        );
        let stored = json!({"metadata": {"annotations": {FIELDS_ANNOTATION: r#"{"data":{"ours":0}}"#}, "managedFields": [restorer]}});
        let owners = owners_after(&resource("v1", "Secret", true), json!({}), stored, |it| it.preparation(false, true));
        assert_eq!(
            owners,
            json!({"velero": {"f:data": {"f:theirs": {}}}, "us": {"f:data": {"f:ours": {}}, "f:metadata": annotations}})
        );
    }

    #[test]
    fn a_replica_count_that_the_plan_drops_is_left_to_whoever_comes() {
        let ours = entry("us", "apps/v1", json!({"f:spec": {"f:replicas": {}, "f:paused": {}}}));
        let after = |planned| {
            let (kind, stored) =
                (resource("apps/v1", "Deployment", true), json!({"metadata": {"managedFields": [ours]}}));
            owners_after(&kind, planned, stored, |it| it.preparation(false, true))
        };
        assert_eq!(after(json!({})), json!({"us": {"f:spec": {"f:paused": {}}}}));
        assert_eq!(after(json!({"spec": {"replicas": 1}})), json!({}));
    }

    #[test]
    fn an_empty_list_that_an_apply_took_away_is_noticed() {
        let planned = json!({"spec": {"tags": [], "rules": [1]}});
        let lacks = |spec| lacks_empty_list(&planned, &json!({"spec": spec}));
        assert_eq!([json!({}), json!({"tags": []}), json!({"tags": ["theirs"]})].map(lacks), [true, false, false]);
    }

    #[test]
    fn only_what_is_all_ours_is_emptied_ahead_of_the_apply() {
        let ours = json!({"f:map": {"f:a": {}}, "f:shared": {"f:a": {}}, "f:list": {r#"k:{"a":1}"#: {}}});
        let stored = json!({"map": {"a": 1}, "shared": {"a": 1, "b": 1}, "list": [{"a": 1}]});
        let patch = emptied(&mut json!({"map": {}, "shared": {}, "list": []}), &stored, &ours);
        assert_eq!(patch, Some(json!({"map": {"a": null}, "list": []})));
    }
}
