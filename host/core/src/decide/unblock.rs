//! Finds what is in the way of an apply that was refused, though the plan would be valid as a new object.
//!
//! It must be something that the plan does not state: a default that no longer fits, or someone's edit, such as a second
//! port of the same name. The host claims it, so that the next apply removes it, and claims as little else as it can.

use std::collections::HashSet;

use serde_json::{Value, json};

use crate::decide::defaults;
use crate::decide::prepare::Apply;
use crate::k8s::error::ErrorCause;
use crate::k8s::managed::{self, Managers, is_leaf};
use crate::{ApiError, Resource, json};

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

    /// The live item that a refusal means by `index`, or `None` if the plan adds that item.
    fn item(&self, index: usize, resource: &Resource, managers: &Managers) -> Option<Self> {
        let (planned, live, mut owned) =
            (json::items(self.planned), json::items(self.live), managers.all_at(&self.path));
        self.unmanaged_items(resource, managers).iter().for_each(|name| owned[name] = json!({}));
        let pairs = managed::pair_items(planned, live, &owned);
        let places: Vec<_> = pairs.iter().map(|pair| pair.as_ref().and_then(|pair| pair.place)).collect();
        let (named, ours) = (managed::pair_items(live, &[], &owned), managers.ours_at(&self.path));
        let is_ours = |place: usize| named[place].as_ref().is_some_and(|pair| !ours[pair.name].is_null());
        let place = (*merged_order(&places, live.len(), is_ours).get(index)?)?;
        let name = named[place].as_ref()?.name;
        let planned = places.iter().position(|at| *at == Some(place)).map_or(&Value::Null, |at| &planned[at]);
        Some(Self { path: [&self.path[..], &[name.to_owned()]].concat(), planned, live: &live[place] })
    }

    /// The names of the live items that have no manager, as after a restore from a backup.
    fn unmanaged_items(&self, resource: &Resource, managers: &Managers) -> Vec<String> {
        let (list, owned) = (self.path.last().map_or("", |name| &name["f:".len()..]), managers.all_at(&self.path));
        let names = json::items(self.live).iter().filter_map(|item| defaults::item_name(resource, list, item));
        names.filter(|name| owned[name].is_null()).collect()
    }

    /// Makes every item of this list the host's, so that an apply leaves only the planned ones.
    fn take_over_list(&self, resource: &Resource, managers: &mut Managers) {
        for name in self.unmanaged_items(resource, managers) {
            managers.claim(&[&self.path[..], &[name]].concat());
        }
        managers.take(|set| managed::split_off(set, &self.path));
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

    /// Whether the plan drops this map, and another manager holds a part of it. An apply leaves that part.
    fn is_half_dropped_map(&self, managers: &Managers) -> bool {
        self.planned.is_null()
            && self.live.is_object()
            && self.is_in_a_list()
            && !managers.ours_at(&self.path).is_null()
            && managers.is_owned_by_others(&self.path)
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

/// The order of a keyed list after an apply, in which the server counts when it refuses one.
///
/// `planned` and the result give each item's place in the live list, or `None` for a new item. The planned items keep the
/// plan's order. Someone else's item comes as soon as the walk through the live list meets it, and the host's own go.
fn merged_order(planned: &[Option<usize>], live_items: usize, is_ours: impl Fn(usize) -> bool) -> Vec<Option<usize>> {
    let stated: HashSet<_> = planned.iter().flatten().copied().collect();
    let mut stretches = planned.split_inclusive(Option::is_some).peekable();
    let mut order = Vec::new();
    for place in 0..live_items {
        if let Some(stretch) = stretches.next_if(|stretch| stretch.last() == Some(&Some(place))) {
            order.extend(stretch);
        } else if !stated.contains(&place) && !is_ours(place) {
            order.push(Some(place));
        }
    }
    order.extend(stretches.flatten());
    order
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
            if named.is_half_dropped_map(managers) {
                return managers.claim(&named.path);
            }
            let Ok(index) = index.parse() else { continue };
            let halves = named.half_dropped_items(managers);
            if !halves.is_empty() {
                return halves.iter().for_each(|path| managers.claim(path));
            }
            let item = named.item(index, self.resource, managers);
            let is_about_the_item = depth + 2 >= segments.len() && !segments[depth + 1..].concat().contains('[');
            let clashes = ["FieldValueDuplicate", "FieldValueRequired", "FieldValueNotFound"].contains(&&*cause.reason);
            let names_half_dropped_map = |item: &Place| {
                segments.get(depth + 1).is_some_and(|next| item.field(next).is_half_dropped_map(managers))
            };
            match item {
                Some(item) if names_half_dropped_map(&item) => named = item,
                Some(item) if !is_about_the_item || (!clashes && !item.planned.is_null()) => named = item,
                _ if is_about_the_item => return named.take_over_list(self.resource, managers),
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
        let kind = resource("apps/v1", "Deployment", true);
        let entry = |(manager, set)| json!({"manager": manager, "operation": "Apply", "apiVersion": "apps/v1", "fieldsV1": {"f:spec": set}});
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
    fn a_dropped_map_that_someone_holds_a_part_of_goes_whole() {
        let main = r#"k:{"name":"main"}"#;
        let planned = json!({"containers": [{"name": "main"}]});
        let stored = json!({"containers": [{"name": "main", "probe": {"http": {"port": 80}}}]});
        let ours = json!({"f:containers": {main: {"f:probe": {"f:http": {"f:port": {}}}}}});
        let theirs = json!({"f:containers": {main: {"f:name": {}, "f:probe": {"f:http": {}}}}});
        let field = "spec.containers[0].probe.http.port";
        let after = unblocked(&planned, &stored, [&ours, &theirs], "FieldValueInvalid", field);
        assert_eq!(after.unwrap()["them"], json!({"f:containers": {main: {"f:name": {}}}}));
    }

    #[test]
    fn a_dropped_map_that_lacks_a_required_field_costs_nobody_their_sidecar() {
        let (main, side) = (r#"k:{"name":"main"}"#, r#"k:{"name":"side"}"#);
        let planned = json!({"containers": [{"name": "main"}]});
        let stored = json!({"containers": [{"name": "side"}, {"name": "main", "probe": {"http": 1, "period": 5}}]});
        let ours = json!({"f:containers": {main: {"f:probe": {"f:http": {}}}}});
        let theirs = json!({"f:containers": {side: {}, main: {"f:name": {}, "f:probe": {"f:period": {}}}}});
        let after = unblocked(&planned, &stored, [&ours, &theirs], "FieldValueRequired", "spec.containers[1].probe");
        assert_eq!(after.unwrap()["them"], json!({"f:containers": {side: {}, main: {"f:name": {}}}}));
    }

    #[test]
    fn a_crds_rule_against_any_change_names_nothing_to_claim() {
        let message = r#"Invalid value: "string": failed rule: self == oldSelf"#;
        let cause = json!({"reason": "FieldValueInvalid", "field": "spec.class", "message": message});
        let refusal = ApiError::from_response(422, &json!({"details": {"causes": [cause]}}).to_string());
        assert_eq!(refusal.invalid_fields().count(), 0);
    }

    #[test]
    fn a_default_is_found_in_an_item_that_nobody_manages() {
        let planned = json!({"volumes": [{"name": "new"}, {"name": "v", "configMap": {}}]});
        let stored = json!({"volumes": [{"name": "v", "emptyDir": {}}]});
        let sets = [&json!({}), &json!({})];
        let after = unblocked(&planned, &stored, sets, "FieldValueForbidden", "spec.volumes[1].configMap");
        assert_eq!(after.unwrap()["us"], json!({"f:volumes": {r#"k:{"name":"v"}"#: {"f:emptyDir": {}}}}));
    }

    #[test]
    fn a_clash_with_an_item_that_nobody_manages_takes_that_item() {
        let planned = json!({"ports": [{"containerPort": 80, "name": "web"}]});
        let stored = json!({"ports": [{"containerPort": 81, "name": "web", "protocol": "TCP"}]});
        let after = unblocked(&planned, &stored, [&json!({}), &json!({})], "FieldValueDuplicate", "spec.ports[1].name");
        assert_eq!(after.unwrap()["us"], json!({"f:ports": {r#"k:{"containerPort":81,"protocol":"TCP"}"#: {}}}));
    }

    #[test]
    fn items_are_counted_as_the_server_merges_them() {
        let order = |planned: &[Option<usize>]| merged_order(planned, 3, |place| place == 0);
        assert_eq!(
            order(&[None, Some(2)]),
            [Some(1), None, Some(2)],
            "a new item stays beside the planned one after it"
        );
        assert_eq!(order(&[Some(0), None]), [Some(0), Some(1), Some(2), None], "or else comes last");
        assert_eq!(order(&[Some(2), Some(0)]), [Some(1), Some(2), Some(0)], "the plan's order wins");
    }

    #[test]
    fn an_edit_of_a_planned_item_goes_alone_though_both_sides_add_items() {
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
