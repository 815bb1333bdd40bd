//! Gets a live child ready for an apply, so that the apply leaves what the plan says.
//!
//! An apply removes a field only if the host owned it and nobody else does. That is wrong for what a restore gave to
//! another manager, for what the server derived from an earlier plan, and for a replica count. Each is put right by
//! moving ownership, which changes no value, so the object itself still changes in one step.

use serde_json::{Map, Value, json};

use crate::api::ApiError;
use crate::child::{APPLIED_MARK, FIELDS_MARK, PARENT_MARK, RETAIN_MARK};
use crate::json;
use crate::managed::{self, Managers, field, is_leaf};
use crate::{Object, Resource, defaults, outline};

/// One apply that is about to be sent.
pub struct Handover<'a> {
    pub resource: &'a Resource,
    pub manager: &'a str,
    /// The stamped object.
    pub child: &'a Value,
    /// With all of its `managedFields`.
    pub live: &'a Object,
}

impl Handover<'_> {
    fn managers(&self) -> Managers {
        Managers::new(self.live.managed_fields(), self.manager, &self.resource.api_version)
    }

    /// The merge patch that must go before the apply, if any. `replicas` is the path of the kind's replica count.
    pub fn patch(&self, is_adoption: bool, is_new_plan: bool, replicas: Option<&str>) -> Option<Value> {
        let (mut managers, live) = (self.managers(), self.live.value());
        // A volume's bound fields cannot be taken away again, whoever set them.
        if is_adoption && !self.resource.is_volume() {
            managers.take(|set| {
                let metadata = json::object_mut(set).remove_entry("f:metadata");
                std::mem::replace(set, Value::Object(metadata.into_iter().collect()))
            });
        } else if is_new_plan {
            self.take_from_restorers(&mut managers, &live);
        }
        for path in defaults::outdated(self.resource, self.child, &live, &managers) {
            managers.claim(&path);
        }
        if let Some(path) = replicas.map(|path| path.split('.').collect::<Vec<_>>())
            && path.iter().fold(self.child, |value, name| &value[name]).is_null()
        {
            managers.release(&managed::path_of(&path));
        }
        let mut patch = Value::Null;
        if !self.resource.is_built_in() {
            patch = emptied(self.child, &live, managers.ours()).unwrap_or_default();
        }
        if let Some(entries) = managers.into_changed() {
            json::section(&mut patch, "metadata")["managedFields"] = entries.into();
        }
        (!patch.is_null()).then_some(patch)
    }

    /// Whoever else owns the host's marks has written the object from a backup, and owns the earlier plan's fields too.
    fn take_from_restorers(&self, managers: &mut Managers, live: &Value) {
        let owns = |set: &Value, mark: &str| !field(&set["f:metadata"]["f:annotations"], mark).is_null();
        let is_restorer = |set: &Value| owns(set, APPLIED_MARK) || owns(set, PARENT_MARK);
        if !owns(managers.ours(), APPLIED_MARK) {
            let earlier = self.earlier_outline(live);
            managers.share(|set| if is_restorer(set) { outline::select(set, &earlier) } else { Value::Null });
        }
        let ours = managers.ours().clone();
        managers.edit_others(|set| {
            if is_restorer(set) {
                // The rest is mostly the server's defaults, which must be free to go with the field that they are in.
                json::object_mut(set).retain(|key, _| ["f:metadata", "f:data", "f:binaryData"].contains(&&**key));
                managed::subtract(set, &ours);
            }
        });
    }

    /// Release 0.1.0 kept no outline, so all but the metadata of its children is taken to be the plan's.
    fn earlier_outline(&self, live: &Value) -> Value {
        let noted = self.live.marks.get(FIELDS_MARK).and_then(|text| serde_json::from_str(text).ok());
        let mut earlier: Value = noted.unwrap_or_else(|| {
            let sections = json::fields(live).filter(|(key, _)| *key != "metadata" && !self.resource.is_volume());
            sections.map(|(key, _)| (key.clone(), Value::from(0))).collect()
        });
        let annotations = json::section(json::section(&mut earlier, "metadata"), "annotations");
        for mark in [APPLIED_MARK, PARENT_MARK, RETAIN_MARK] {
            annotations[mark] = 0.into();
        }
        earlier
    }

    /// The merge patch under which a refused apply may go through, if the plan would be valid as a new object.
    ///
    /// What is in the way is then something that the plan does not state: a default that no longer fits, or someone's
    /// edit, such as a second port of the same name.
    pub fn cure(&self, refusal: &ApiError) -> Option<Value> {
        let (mut managers, live) = (self.managers(), self.live.value());
        for cause in refusal.invalid_fields() {
            let (outer, is_list) = cause.split_once('[').map_or((cause, false), |(list, _)| (list, true));
            let mut names: Vec<_> = outer.split('.').collect();
            let at = |value: &Value, names: &[&str]| names.iter().fold(value, |value, name| &value[name]).clone();
            let planned = at(self.child, &names);
            if is_list {
                managers.take(|set| managed::split_off(set, &managed::path_of(&names)));
            } else if planned.is_null() && !at(&live, &names).is_null() {
                managers.claim(&managed::path_of(&names));
                continue;
            } else if !planned.is_object() {
                names.pop();
            }
            // A rule of a CRD may name no field at all.
            if names.is_empty() {
                names.push("spec");
            }
            if !defaults::are_immutable(self.resource) {
                let mut path = managed::path_of(&names);
                let (ours, mut found) = (managers.ours_at(&path).clone(), Vec::new());
                find_unplanned(&at(self.child, &names), &at(&live, &names), &ours, &mut path, &mut found);
                found.retain(|path| !managers.is_owned_by_others(path));
                found.iter().for_each(|path| managers.claim(path));
            }
        }
        managers.into_changed().map(|entries| json!({"metadata": {"managedFields": entries}}))
    }
}

/// Collects the paths of the live fields that stand beside planned ones.
fn find_unplanned(planned: &Value, live: &Value, ours: &Value, path: &mut Vec<String>, found: &mut Vec<Vec<String>>) {
    if is_leaf(ours) {
        return;
    }
    for (key, value) in json::fields(live).filter(|_| planned.is_object()) {
        path.push(format!("f:{key}"));
        match planned.get(key) {
            Some(inner) => find_unplanned(inner, value, field(ours, key), path, found),
            None => found.push(path.clone()),
        }
        path.pop();
    }
    let items = json::items(planned);
    for (item, pair) in items.iter().zip(managed::pair_items(items, json::items(live), ours)) {
        let Some((place, pair)) = pair.and_then(|pair| Some((pair.place?, pair))) else { continue };
        // The key's own fields must stay, even where the server filled one in.
        let stated = json::merged(item, &pair.key);
        path.push(pair.name.to_owned());
        find_unplanned(&stated, &live[place], pair.set, path, found);
        path.pop();
    }
}

/// The merge patch that empties the maps and lists which the plan now states as empty. An apply that removes the last
/// entry of one leaves a null, which a CRD refuses.
fn emptied(planned: &Value, live: &Value, ours: &Value) -> Option<Value> {
    let patch: Map<_, _> = match (planned, live) {
        _ if ours.is_null() || is_leaf(ours) => return None,
        (Value::Array(planned), Value::Array(live)) => {
            let owned = json::fields(ours).filter(|(key, _)| *key != ".").count();
            return (planned.is_empty() && !live.is_empty() && owned >= live.len()).then(|| json!([]));
        }
        (Value::Object(planned), Value::Object(live)) if planned.is_empty() => live
            .keys()
            .map(|key| (!field(ours, key).is_null()).then(|| (key.clone(), Value::Null)))
            .collect::<Option<_>>()?,
        _ => json::fields(planned)
            .filter(|(key, _)| *key != "metadata" || planned.get("kind").is_none())
            .filter_map(|(key, inner)| Some((key.clone(), emptied(inner, &live[key], field(ours, key))?)))
            .collect(),
    };
    (!patch.is_empty()).then(|| patch.into())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::{live, resource};
    use crate::json::text;

    /// Each manager's fields after the patch that `make` gives.
    fn owners_after(
        kind: &Resource,
        planned: Value,
        stored: Value,
        make: impl Fn(&Handover) -> Option<Value>,
    ) -> Value {
        let stored = live(kind, json::merged(&stored, &json!({"metadata": {"name": "a"}})));
        let patch =
            make(&Handover { resource: kind, manager: "us", child: &planned, live: &stored }).unwrap_or_default();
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
        let owners = owners_after(&resource("v1", "Secret", true), json!({}), stored, |it| it.patch(true, true, None));
        let expected =
            json!({"old": {"f:metadata": {"f:finalizers": {}}}, "hpa": {"f:spec": {}}, "us": {"f:data": {"f:a": {}}}});
        assert_eq!(owners, expected);
    }

    #[test]
    fn a_restorer_loses_the_earlier_plans_keys_and_keeps_the_others() {
        let marks = json!({"f:annotations": {"f:tenon.dev/applied": {}}});
        let restorer =
            entry("velero", "v1", json!({"f:data": {".": {}, "f:ours": {}, "f:theirs": {}}, "f:metadata": marks}));
        let stored =
            json!({"metadata": {"annotations": {FIELDS_MARK: r#"{"data":{"ours":0}}"#}, "managedFields": [restorer]}});
        let owners = owners_after(&resource("v1", "Secret", true), json!({}), stored, |it| it.patch(false, true, None));
        assert_eq!(
            owners,
            json!({"velero": {"f:data": {"f:theirs": {}}}, "us": {"f:data": {"f:ours": {}}, "f:metadata": marks}})
        );
    }

    #[test]
    fn a_replica_count_that_the_plan_drops_is_left_to_whoever_comes() {
        let ours = entry("us", "apps/v1", json!({"f:spec": {"f:replicas": {}, "f:paused": {}}}));
        let after = |planned| {
            let (kind, stored) =
                (resource("apps/v1", "Deployment", true), json!({"metadata": {"managedFields": [ours]}}));
            owners_after(&kind, planned, stored, |it| it.patch(false, true, Some("spec.replicas")))
        };
        assert_eq!(after(json!({})), json!({"us": {"f:spec": {"f:paused": {}}}}));
        assert_eq!(after(json!({"spec": {"replicas": 1}})), json!({}));
    }

    #[test]
    fn a_refusal_is_cured_by_claiming_what_nobody_stated() {
        let managers = [
            entry("us", "a.io/v1", json!({"f:spec": {"f:a": {}}})),
            entry("them", "a.io/v1", json!({"f:spec": {"f:b": {}}})),
        ];
        let stored = json!({"metadata": {"managedFields": managers}, "spec": {"a": 1, "b": 1, "default": 1}});
        let cured = |field| {
            let (kind, refusal) = (resource("a.io/v1", "A", true), ApiError::invalid(field, "no"));
            owners_after(&kind, json!({"spec": {"a": 2}}), stored.clone(), |it| it.cure(&refusal))["us"].clone()
        };
        assert_eq!(cured("spec"), json!({"f:spec": {"f:a": {}, "f:default": {}}}));
        assert_eq!(cured("spec.b"), json!({"f:spec": {"f:a": {}, "f:b": {}}}));
    }

    #[test]
    fn only_what_is_all_ours_is_emptied_ahead_of_the_apply() {
        let ours = json!({"f:map": {"f:a": {}}, "f:shared": {"f:a": {}}, "f:list": {r#"k:{"a":1}"#: {}}});
        let stored = json!({"map": {"a": 1}, "shared": {"a": 1, "b": 1}, "list": [{"a": 1}]});
        let patch = emptied(&json!({"map": {}, "shared": {}, "list": []}), &stored, &ours);
        assert_eq!(patch, Some(json!({"map": {"a": null}, "list": []})));
    }
}
