//! Gets a live child ready for an apply, so that the apply leaves what the plan says.
//!
//! An apply removes a field only if the host owned it and nobody else does. That is wrong for what a restore gave to
//! another manager, for what the server derived from an earlier plan, and for a replica count. Each is put right by
//! moving ownership, which changes no value, so the object itself still changes in one step.

use serde_json::{Map, Value, json};

use crate::api::ApiError;
use crate::child::{APPLIED_MARK, FIELDS_MARK, PARENT_MARK, RETAIN_MARK, owns_mark};
use crate::json;
use crate::managed::{self, Managers, field};
use crate::{Object, Resource, defaults, outline};

/// One apply that is about to be sent.
pub struct Apply<'a> {
    pub resource: &'a Resource,
    pub manager: &'a str,
    /// The stamped object.
    pub child: &'a Value,
    /// With all of its `managedFields`.
    pub live: &'a Object,
    /// The path of the kind's replica count, such as `spec.replicas`.
    pub replicas: Option<&'a str>,
}

/// The two halves of an update that empties a map or a list.
pub struct Emptying {
    pub patch: Value,
    /// The planned object with those maps and lists still as they are, to try the rest of the update by.
    pub rest: Value,
}

impl Apply<'_> {
    pub(crate) fn managers(&self) -> Managers {
        Managers::new(self.live.managed_fields(), self.manager, &self.resource.api_version)
    }

    /// The merge patch that must go before the apply, if any.
    pub fn preparation(&self, is_adoption: bool, is_new_plan: bool) -> Option<Value> {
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
        let outdated = defaults::outdated(self.resource, self.child, &live, &managers);
        for path in outdated.into_iter().chain(nulled(self.child, &live)) {
            managers.claim(&path);
        }
        self.release_replicas(&mut managers);
        managers.into_changed().map(|entries| json!({"metadata": {"managedFields": entries}}))
    }

    /// An apply that removes the last entry of a map or list leaves a null, which a CRD refuses. So where the plan
    /// now states one as empty, a merge patch has to empty it first.
    pub fn emptying(&self) -> Option<Emptying> {
        if self.resource.is_built_in() {
            return None;
        }
        let (live, mut rest) = (self.live.value(), self.child.clone());
        let patch = emptied(&mut rest, &live, self.managers().ours())?;
        Some(Emptying { patch, rest })
    }

    /// A count that the plan leaves to an autoscaler must stay, and not fall to the default.
    pub(crate) fn release_replicas(&self, managers: &mut Managers) {
        if let Some(path) = self.replicas.map(|path| path.split('.').collect::<Vec<_>>())
            && path.iter().fold(self.child, |value, name| &value[name]).is_null()
        {
            managers.release(&managed::path_of(&path));
        }
    }

    /// The object to send, or the refusal that the server should give, where it would keep a dropped value in silence.
    pub fn body(&self) -> Result<Value, ApiError> {
        defaults::undo_dropped(self.resource, self.child, &self.live.value(), &self.managers())
    }

    /// Whoever else owns the host's marks has written the object from a backup, and owns the earlier plan's fields too.
    fn take_from_restorers(&self, managers: &mut Managers, live: &Value) {
        let is_restorer = |set: &Value| owns_mark(set, APPLIED_MARK) || owns_mark(set, PARENT_MARK);
        if !owns_mark(managers.ours(), APPLIED_MARK) {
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
}

/// The paths of the maps and lists that the plan states as null. An apply alone would leave others' entries in them.
fn nulled(planned: &Value, live: &Value) -> Vec<Vec<String>> {
    let below = |(key, inner): (&String, &Value)| {
        let paths = match (inner, &live[key]) {
            (Value::Null, Value::Object(_) | Value::Array(_)) => vec![Vec::new()],
            (_, live) => nulled(inner, live),
        };
        paths.into_iter().map(|path| [managed::path_of(&[key]), path].concat()).collect::<Vec<_>>()
    };
    json::fields(planned).flat_map(below).collect()
}

/// Gives the patch for what is empty in `planned` and all ours in `live`, and fills those parts of `planned` in again.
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
        let marks = json!({"f:annotations": {"f:tenon.dev/applied": {}}});
        let restorer =
            entry("velero", "v1", json!({"f:data": {".": {}, "f:ours": {}, "f:theirs": {}}, "f:metadata": marks}));
        let stored =
            json!({"metadata": {"annotations": {FIELDS_MARK: r#"{"data":{"ours":0}}"#}, "managedFields": [restorer]}});
        let owners = owners_after(&resource("v1", "Secret", true), json!({}), stored, |it| it.preparation(false, true));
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
            owners_after(&kind, planned, stored, |it| it.preparation(false, true))
        };
        assert_eq!(after(json!({})), json!({"us": {"f:spec": {"f:paused": {}}}}));
        assert_eq!(after(json!({"spec": {"replicas": 1}})), json!({}));
    }

    #[test]
    fn only_what_is_all_ours_is_emptied_ahead_of_the_apply() {
        let ours = json!({"f:map": {"f:a": {}}, "f:shared": {"f:a": {}}, "f:list": {r#"k:{"a":1}"#: {}}});
        let stored = json!({"map": {"a": 1}, "shared": {"a": 1, "b": 1}, "list": [{"a": 1}]});
        let patch = emptied(&mut json!({"map": {}, "shared": {}, "list": []}), &stored, &ours);
        assert_eq!(patch, Some(json!({"map": {"a": null}, "list": []})));
    }
}
