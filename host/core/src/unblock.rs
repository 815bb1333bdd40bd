//! Finds what is in the way of an apply that was refused, though the plan would be valid as a new object.
//!
//! It must be something that the plan does not state: a default that no longer fits, or someone's edit, such as a second
//! port of the same name. The host claims it, so that the next apply removes it, and claims as little else as it can.

use std::collections::HashSet;

use serde_json::{Value, json};

use crate::api::{ApiError, ErrorCause};
use crate::managed::{self, Managers, is_leaf};
use crate::prepare::Apply;
use crate::{defaults, json};

/// A map in the object, as the plan and the cluster have it.
#[derive(Clone)]
struct Place<'a> {
    /// In the notation of `managedFields`.
    path: Vec<String>,
    planned: &'a Value,
    live: &'a Value,
}

impl<'a> Place<'a> {
    fn field(&self, name: &str) -> Self {
        let path = [&self.path[..], &managed::path_of(&[name])].concat();
        Self { path, planned: &self.planned[name], live: &self.live[name] }
    }

    /// The server counts in the merged list, which lacks the items that the plan drops. It has the plan's order if it
    /// holds nothing else, and the live order if the plan adds nothing. Otherwise there is no telling.
    fn item(&self, index: usize, managers: &Managers) -> Option<Self> {
        let (planned, live, owned) = (json::items(self.planned), json::items(self.live), managers.all_at(&self.path));
        let pairs = managed::pair_items(planned, live, &owned);
        let places: Vec<_> = pairs.iter().map(|pair| pair.as_ref().and_then(|pair| pair.place)).collect();
        let (stated, ours): (HashSet<_>, _) = (places.iter().flatten().collect(), managers.ours_at(&self.path));
        let named = managed::pair_items(live, &[], &owned);
        let stays =
            |at: &usize| stated.contains(at) || named[*at].as_ref().is_none_or(|pair| ours[pair.name].is_null());
        let staying: Vec<_> = (0..live.len()).filter(stays).collect();
        let place = match stated.len() {
            present if present == staying.len() => (*places.get(index)?)?,
            present if present == planned.len() => *staying.get(index)?,
            _ => return None,
        };
        let live = live.get(place)?;
        let name = managed::pair_items(std::slice::from_ref(live), &[], &owned).pop()??.name;
        let planned = places.iter().position(|at| *at == Some(place)).map_or(&Value::Null, |at| &planned[at]);
        Some(Self { path: [&self.path[..], &[name.to_owned()]].concat(), planned, live })
    }

    /// The paths of the items that the plan drops and another manager holds a part of. An apply leaves that part.
    fn half_dropped_items(&self, managers: &Managers) -> Vec<Vec<String>> {
        let ours = managers.ours_at(&self.path);
        let planned: HashSet<_> = managed::pair_items(json::items(self.planned), &[], ours)
            .into_iter()
            .flatten()
            .map(|pair| pair.name)
            .collect();
        let dropped = json::fields(ours).filter(|(name, _)| name.starts_with("k:") && !planned.contains(name.as_str()));
        let paths = dropped.map(|(name, _)| [&self.path[..], std::slice::from_ref(name)].concat());
        paths.filter(|path| managers.is_owned_by_others(path)).collect()
    }

    /// The paths of what others have put in those planned items of this list that have `field`, now or in the plan.
    fn edits_of_items_with(&self, field: &str, managers: &Managers) -> Vec<Vec<String>> {
        let (planned, live, owned) = (json::items(self.planned), json::items(self.live), managers.all_at(&self.path));
        let items = planned.iter().zip(managed::pair_items(planned, live, &owned)).filter_map(|(planned, pair)| {
            let pair = pair?;
            Some(Self {
                path: [&self.path[..], &[pair.name.to_owned()]].concat(),
                planned,
                live: live.get(pair.place?)?,
            })
        });
        let suspects = items.filter(|item| !item.planned[field].is_null() || !item.live[field].is_null());
        suspects.flat_map(|item| item.unplanned()).filter(|path| managers.is_owned_by_others(path)).collect()
    }

    fn is_in_a_list(&self) -> bool {
        self.path.iter().any(|segment| segment.starts_with("k:"))
    }

    /// The paths of the fields that stand beside planned ones, here and in the maps below. Lists are left alone.
    fn unplanned(&self) -> Vec<Vec<String>> {
        let key = self.path.last().and_then(|segment| serde_json::from_str(segment.strip_prefix("k:")?).ok());
        let is_key = |name: &str| key.as_ref().is_some_and(|key: &Value| key.get(name).is_some());
        let fields = json::fields(self.live).filter(|(name, value)| !is_key(name) && !value.is_array());
        let below = |(name, _): (&String, _)| match self.planned.get(name) {
            Some(Value::Object(_)) => self.field(name).unplanned(),
            Some(_) => Vec::new(),
            None => vec![self.field(name).path],
        };
        fields.flat_map(below).collect()
    }
}

impl Apply<'_> {
    /// The merge patch under which the refused apply may go through.
    pub fn unblock(&self, refusal: &ApiError) -> Option<Value> {
        let (mut managers, live) = (self.managers(), self.live.value());
        for cause in refusal.invalid_fields() {
            self.claim_for(cause, Place { path: Vec::new(), planned: self.child, live: &live }, &mut managers);
        }
        self.release_replicas(&mut managers);
        let entries = managers.into_changed().filter(|entries| *entries != self.managers().into_entries())?;
        Some(json!({"metadata": {"managedFields": entries}}))
    }

    fn claim_for(&self, cause: &ErrorCause, root: Place, managers: &mut Managers) {
        // A rule of a CRD may name no field at all.
        let field = if ["", "<nil>"].contains(&cause.field.as_str()) { "spec" } else { &cause.field };
        let segments: Vec<_> = field.split('.').collect();
        let (mut holder, mut named) = (root.clone(), root);
        for (depth, segment) in segments.iter().enumerate() {
            let (name, index) = segment.trim_end_matches(']').split_once('[').unwrap_or((segment, ""));
            (holder, named) = (named.clone(), named.field(name));
            let Ok(index) = index.parse() else { continue };
            let halves = named.half_dropped_items(managers);
            if !halves.is_empty() {
                return halves.iter().for_each(|path| managers.claim(path));
            }
            let item = named.item(index, managers);
            let is_about_the_item = depth + 2 >= segments.len() && !segments[depth + 1..].concat().contains('[');
            let clashes = ["FieldValueDuplicate", "FieldValueRequired", "FieldValueNotFound"].contains(&&*cause.reason);
            // Where there is no telling which item is meant, edits of planned items go before anyone's own items do.
            if item.is_none() && is_about_the_item && !clashes {
                let edits = named.edits_of_items_with(segments[segments.len() - 1], managers);
                if !edits.is_empty() {
                    return edits.iter().for_each(|path| managers.claim(path));
                }
            }
            match item {
                Some(item) if !is_about_the_item || (!clashes && !item.planned.is_null()) => named = item,
                _ if is_about_the_item => return managers.take(|set| managed::split_off(set, &named.path)),
                _ => return,
            }
        }
        if named.planned.is_null() && !named.live.is_null() {
            return managers.claim(&named.path);
        }
        // The field itself is as planned, so one beside it is at fault, such as the default of a choice of one.
        let scope = if named.planned.is_object() && !holder.is_in_a_list() { named } else { holder };
        if defaults::are_immutable(self.resource) || scope.path.is_empty() || is_leaf(managers.ours_at(&scope.path)) {
            return;
        }
        for path in scope.unplanned() {
            if scope.is_in_a_list() || !managers.is_owned_by_others(&path) {
                managers.claim(&path);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::{live, resource};
    use crate::json::text;

    /// What the manager `them` is left with, and what `us` gains. All arguments stand under `spec`.
    fn unblocked(planned: &Value, stored: &Value, sets: [&Value; 2], reason: &str, field: &str) -> Option<Value> {
        let kind = resource("a.io/v1", "A", true);
        let entry = |(manager, set)| json!({"manager": manager, "operation": "Apply", "apiVersion": "a.io/v1", "fieldsV1": {"f:spec": set}});
        let entries: Vec<_> = ["us", "them"].into_iter().zip(sets).map(entry).collect();
        let stored = live(&kind, json!({"metadata": {"name": "a", "managedFields": entries}, "spec": stored}));
        let refusal = json!({"details": {"causes": [{"reason": reason, "field": field}]}});
        let apply = Apply {
            resource: &kind,
            manager: "us",
            child: &json!({"spec": planned}),
            live: &stored,
            replicas: Some("spec.size"),
        };
        let patch = apply.unblock(&ApiError::from_response(422, &refusal.to_string()))?;
        let entries = json::items(&patch["metadata"]["managedFields"]).iter();
        Some(entries.map(|entry| (text(&entry["manager"]).to_owned(), entry["fieldsV1"]["f:spec"].clone())).collect())
    }

    #[test]
    fn defaults_are_claimed_and_someones_field_only_if_it_is_named() {
        let (ours, theirs) = (json!({"f:a": {}}), json!({"f:b": {}}));
        let of = |stored, field| unblocked(&json!({"a": 2}), &stored, [&ours, &theirs], "FieldValueInvalid", field);
        let stored = json!({"a": 1, "b": 1, "default": 1, "size": 5});
        assert_eq!(of(stored.clone(), "spec"), Some(json!({"us": {"f:a": {}, "f:default": {}}, "them": theirs})));
        assert_eq!(of(stored, "spec.b"), Some(json!({"us": {"f:a": {}, "f:b": {}}})));
        assert_eq!(of(json!({"a": 1, "size": 5}), "spec.a"), None, "the replica count is never claimed");
    }

    #[test]
    fn a_dropped_item_that_someone_holds_a_part_of_goes_whole_and_alone() {
        let (old, side) = (r#"k:{"name":"old"}"#, r#"k:{"name":"side"}"#);
        let stored = json!({"containers": [{"name": "side"}, {"name": "old"}]});
        let sets = [
            &json!({"f:containers": {old: {"f:image": {}}}}),
            &json!({"f:containers": {old: {"f:args": {}}, side: {}}}),
        ];
        let planned = json!({"containers": [{"name": "new"}]});
        let after = unblocked(&planned, &stored, sets, "FieldValueRequired", "spec.containers[1].image");
        assert_eq!(after.unwrap()["them"], json!({"f:containers": {side: {}}}));
    }

    #[test]
    fn an_edit_of_a_planned_item_goes_alone_even_if_the_refused_item_cannot_be_told() {
        let (shared, added) = (r#"k:{"name":"B"}"#, r#"k:{"name":"added"}"#);
        let planned = json!({"env": [{"name": "A"}, {"name": "B", "valueFrom": {"fieldRef": {}}}]});
        let stored = json!({"env": [{"name": "B", "value": "1"}, {"name": "added", "value": "2"}]});
        let ours = json!({"f:env": {shared: {"f:name": {}, "f:value": {}}}});
        let theirs = json!({"f:env": {shared: {"f:name": {}, "f:value": {}}, added: {"f:value": {}}}});
        let after = unblocked(&planned, &stored, [&ours, &theirs], "FieldValueInvalid", "spec.env[1].valueFrom");
        assert_eq!(after.unwrap()["them"], json!({"f:env": {shared: {"f:name": {}}, added: {"f:value": {}}}}));
    }

    #[test]
    fn an_item_that_the_plan_drops_is_not_counted_in_the_refusals_index() {
        let (old, side) = (r#"k:{"name":"old"}"#, r#"k:{"name":"side"}"#);
        let planned = json!({"containers": [{"name": "side", "probe": {"tcp": 1}}]});
        let stored = json!({"containers": [{"name": "old"}, {"name": "side", "probe": {"http": 1}}]});
        let ours = json!({"f:containers": {old: {"f:name": {}}, side: {"f:name": {}}}});
        let theirs = json!({"f:other": {}, "f:containers": {side: {"f:probe": {"f:http": {}}}}});
        let after =
            unblocked(&planned, &stored, [&ours, &theirs], "FieldValueForbidden", "spec.containers[0].probe.tcp");
        assert_eq!(after.unwrap()["them"], json!({"f:other": {}}));
    }

    #[test]
    fn a_clash_in_an_inner_list_leaves_others_items_in_the_outer_one() {
        let (main, side) = (r#"k:{"name":"main"}"#, r#"k:{"name":"side"}"#);
        let planned = json!({"containers": [{"name": "main", "ports": [{"port": 80, "name": "web"}]}]});
        let stored = json!({"containers": [{"name": "side"}, {"name": "main", "ports": [{"port": 81, "name": "web"}], "env": [{}]}]});
        let ours = json!({"f:containers": {main: {"f:name": {}}}});
        let theirs = json!({"f:containers": {side: {}, main: {"f:env": {}, "f:ports": {r#"k:{"port":81}"#: {}}}}});
        let after =
            unblocked(&planned, &stored, [&ours, &theirs], "FieldValueDuplicate", "spec.containers[1].ports[1].name");
        assert_eq!(after.unwrap()["them"], json!({"f:containers": {side: {}, main: {"f:env": {}}}}));
    }
}
