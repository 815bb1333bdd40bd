//! Finds how a live child differs from the plan that it was last applied from.
//!
//! Comparing values is not enough, because the server and its webhooks rewrite values that the host still owns.
//! Comparing ownership is not enough either: most edits take a field from its manager, but an apply of `stringData` or
//! a new order in a list does not.
//!
//! So a planned field that the host no longer owns is always drift. If the host owns a field that has another value,
//! the caller sends dry runs to learn whether the server itself chose that value.
//!
//! In this file `ours` is the host's field set in `managedFields`, and `theirs` are the sets of the other managers.

use std::collections::{BTreeMap, HashMap};
use std::mem::discriminant;

use serde_json::Value;

use crate::json::{self, text};
use crate::k8s::managed::{self, field, is_leaf};
use crate::{Object, Resource, units};

/// The fields of Kubernetes' own kinds that are quantities, or maps of quantities.
const QUANTITIES: [&str; 11] = [
    "averageValue",
    "capacity",
    "default",
    "defaultRequest",
    "hard",
    "limits",
    "max",
    "min",
    "overhead",
    "requests",
    "sizeLimit",
];

/// The planned fields that are not as planned, named by paths such as `spec.ports[port=80].name`.
#[derive(Clone, Debug, Default, PartialEq, Hash)]
pub struct Drift {
    /// The fields that the host no longer owns, because someone has changed or removed them.
    pub lost: Vec<String>,
    /// The fields that the host still owns but that have another value, each with its live value.
    pub differing: BTreeMap<String, Value>,
}

impl Drift {
    /// Compares a planned manifest with the live object. `manager` is the host's field manager. The `tenon.dev/` labels
    /// and annotations are ignored, so `planned` may have them or not.
    pub fn of(planned: &Value, live: &Object, resource: &Resource, manager: &str) -> Self {
        let entries = live.managed_fields();
        let ours = managed::fields_of(&entries, manager, "Apply", "");
        let theirs: Vec<_> =
            entries.iter().map(|entry| &entry["fieldsV1"]).filter(|set| !std::ptr::eq(*set, ours)).collect();
        let stated = comparable_part(planned);
        let mut comparison =
            Comparison { is_built_in: resource.is_built_in(), path: Vec::new(), drift: Self::default() };
        comparison.compare(&stated, &live.value(), ours, &theirs);
        comparison.drift
    }

    /// Whether the live object matches the plan.
    pub fn is_empty(&self) -> bool {
        self.lost.is_empty() && self.differing.is_empty()
    }

    /// Returns the paths of all lost and differing fields.
    pub fn paths(&self) -> impl Iterator<Item = &String> {
        self.lost.iter().chain(self.differing.keys())
    }

    /// Drops the differences that a dry run of the plan shows too, since the server itself causes those.
    pub fn excuse(&mut self, dry_run: &Self) {
        self.differing.retain(|path, value| dry_run.differing.get(path) != Some(value));
    }

    /// Whether the dry run shows that applying the plan would correct at least one of the differing values.
    pub fn is_repaired_by(&self, dry_run: &Self) -> bool {
        self.differing.keys().any(|path| !dry_run.differing.contains_key(path))
    }
}

/// Whether someone has applied `stringData` to this Secret since the host last applied it.
pub fn has_later_string_data(live: &Object, manager: &str) -> bool {
    let entries = live.managed_fields();
    let times = entries.iter().filter(|entry| entry["manager"] == manager).map(|entry| text(&entry["time"]));
    let ours = times.max().unwrap_or_default();
    entries.iter().any(|entry| !entry["fieldsV1"]["f:stringData"].is_null() && text(&entry["time"]) >= ours)
}

/// Returns the manifest without what identifies it, and without the host's own labels and annotations.
fn comparable_part(planned: &Value) -> Value {
    let mut stated = planned.clone();
    let metadata = json::object_mut(json::section(&mut stated, "metadata"));
    for pairs in metadata.values_mut().filter_map(Value::as_object_mut) {
        pairs.retain(|key, _| !key.starts_with(crate::HOST_PREFIX));
    }
    metadata.retain(|key, value| ["labels", "annotations", "finalizers"].contains(&&**key) && !is_leaf(value));
    json::object_mut(&mut stated).retain(|key, value| match key.as_str() {
        "apiVersion" | "kind" => false,
        "metadata" => !is_leaf(value),
        _ => true,
    });
    stated
}

enum Segment<'a> {
    Field(&'a str),
    /// A list item, by its key fields.
    Item(Value),
}

/// Walks a planned and a live object together, and collects the drift.
struct Comparison<'a> {
    is_built_in: bool,
    path: Vec<Segment<'a>>,
    drift: Drift,
}

impl<'a> Comparison<'a> {
    fn compare(&mut self, planned: &'a Value, live: &Value, ours: &Value, theirs: &[&Value]) {
        match planned {
            // In free-form values, someone can replace a list or a map with a value of another type.
            Value::Array(_) | Value::Object(_) if !live.is_null() && discriminant(planned) != discriminant(live) => {
                if ours.is_null() {
                    self.record_lost();
                } else {
                    self.record_differing(live);
                }
            }
            // An empty keyed list owns no item, so others may add some. An empty atomic list may have been replaced.
            Value::Array(items) if items.is_empty() => {
                let is_atomic =
                    theirs.iter().any(|set| is_leaf(set)) && theirs.iter().all(|set| set.is_null() || is_leaf(set));
                if !is_leaf(ours) && !json::items(live).is_empty() && is_atomic {
                    self.record_lost();
                } else if live.is_null() && !self.is_built_in {
                    self.record_differing(live);
                }
            }
            Value::Object(fields) if fields.is_empty() => {
                if ours.is_null() {
                    self.record_lost();
                }
            }
            Value::Object(fields) if !is_leaf(ours) => {
                for (key, value) in fields {
                    let theirs: Vec<_> = theirs.iter().map(|set| field(set, key)).collect();
                    self.path.push(Segment::Field(key));
                    self.compare(value, &live[key], field(ours, key), &theirs);
                    self.path.pop();
                }
            }
            _ if ours.is_null() => self.record_lost(),
            Value::Array(items) if !is_leaf(ours) => self.compare_items(items, json::items(live), ours, theirs),
            _ if self.contains(live, planned, self.is_at_quantity()) => {}
            // The host's set is a leaf here. Either the map or list is atomic, or others have taken all its entries.
            Value::Object(_) | Value::Array(_) | Value::Null if theirs.iter().any(|set| !set.is_null()) => {
                self.record_lost()
            }
            _ => self.record_differing(live),
        }
    }

    fn compare_items(&mut self, planned: &'a [Value], live: &[Value], ours: &Value, theirs: &[&Value]) {
        if !planned.iter().all(Value::is_object) {
            if planned.iter().any(|item| ours[format!("v:{item}")].is_null()) {
                return self.record_lost();
            }
            let places: HashMap<_, _> = live.iter().enumerate().map(|(place, item)| (item, place)).collect();
            return self.compare_order(planned.iter().filter_map(|item| places.get(item).copied()).collect());
        }
        let Some(pairs) = managed::pair_items(planned, live, ours).into_iter().collect::<Option<Vec<_>>>() else {
            return self.record_lost();
        };
        self.compare_order(pairs.iter().filter_map(|pair| pair.place).collect());
        for (item, pair) in planned.iter().zip(pairs) {
            let theirs: Vec<_> = theirs.iter().map(|set| &set[pair.name]).collect();
            self.path.push(Segment::Item(pair.key));
            match pair.place {
                Some(place) => self.compare(item, &live[place], pair.set, &theirs),
                None => self.record_differing(&Value::Null),
            }
            self.path.pop();
        }
    }

    /// Checks that the planned items are in the planned order. That matters for init containers and environment
    /// variables, and `managedFields` does not record it.
    fn compare_order(&mut self, places: Vec<usize>) {
        if !places.is_sorted() {
            self.record_differing(&places.into());
        }
    }

    /// Whether `live` has everything that `planned` states. It allows for the server omitting empty values and adding
    /// defaults.
    fn contains(&self, live: &Value, planned: &Value, is_quantity: bool) -> bool {
        match (planned, live) {
            (Value::Object(fields), _) => fields
                .iter()
                .all(|(key, value)| self.contains(&live[key], value, is_quantity || self.names_quantity(key))),
            (Value::Array(items), _) => {
                items.len() == json::items(live).len()
                    && items.iter().zip(json::items(live)).all(|(item, live)| self.contains(live, item, false))
            }
            _ if planned == live => true,
            (_, Value::Null) => *planned == "" || *planned == false || *planned == 0,
            _ => is_quantity && units::is_same_quantity(planned, live),
        }
    }

    fn names_quantity(&self, key: &str) -> bool {
        self.is_built_in && QUANTITIES.contains(&key)
    }

    /// Whether the current field is a quantity. Only fields deep in `spec` can be, so a ConfigMap key named `limits` is
    /// not.
    fn is_at_quantity(&self) -> bool {
        let is_named = |segment: &Segment| matches!(segment, Segment::Field(key) if self.names_quantity(key));
        self.path.len() > 2
            && matches!(self.path[0], Segment::Field("spec"))
            && self.path.iter().rev().take(2).any(is_named)
    }

    fn current_path(&self) -> String {
        let mut path = String::new();
        for segment in &self.path {
            match segment {
                Segment::Field(key) => path.extend([if path.is_empty() { "" } else { "." }, key]),
                Segment::Item(key) => path.extend(["[", &managed::show_key(key), "]"]),
            }
        }
        path
    }

    fn record_lost(&mut self) {
        self.drift.lost.push(self.current_path());
    }

    fn record_differing(&mut self, live: &Value) {
        self.drift.differing.insert(self.current_path(), live.clone());
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fixtures::{live, secrets};

    /// The lost and the differing paths, where all three arguments stand under `spec`.
    fn drift(planned: Value, stored: Value, sets: &[Value]) -> (Vec<String>, Vec<String>) {
        let entry = |(set, manager)| json!({"manager": manager, "operation": "Apply", "fieldsV1": {"f:spec": set}});
        let entries: Vec<_> = sets.iter().zip(["us", "them"]).map(entry).collect();
        let object = live(&secrets(), json!({"metadata": {"name": "a", "managedFields": entries}, "spec": stored}));
        let found = Drift::of(&json!({"spec": planned}), &object, &secrets(), "us");
        (found.lost, found.differing.into_keys().collect())
    }

    const NONE: (Vec<String>, Vec<String>) = (vec![], vec![]);

    fn lost(path: &str) -> (Vec<String>, Vec<String>) {
        (vec![path.into()], vec![])
    }

    fn differing(path: &str) -> (Vec<String>, Vec<String>) {
        (vec![], vec![path.into()])
    }

    #[test]
    fn a_quantity_that_the_server_rewrote_is_not_drift_while_it_is_ours() {
        let of = |cpu, owned: &str| {
            let stored = json!({"limits": {"cpu": cpu, "other": 1}});
            drift(json!({"limits": {"cpu": "0.5"}}), stored, &[json!({"f:limits": {owned: {}}})])
        };
        assert_eq!(of("500m", "f:cpu"), NONE);
        assert_eq!(of("600m", "f:cpu"), differing("spec.limits.cpu"));
        assert_eq!(of("500m", "f:memory"), lost("spec.limits.cpu"));
    }

    #[test]
    fn a_value_that_changed_and_kept_its_owner_is_noticed() {
        assert_eq!(drift(json!({"a": "1"}), json!({"a": "1000m"}), &[json!({"f:a": {}})]), differing("spec.a"));
        assert_eq!(drift(json!({"a": [1]}), json!({"a": [2]}), &[json!({"f:a": {}})]), differing("spec.a"));
    }

    #[test]
    fn a_map_or_list_whose_entries_were_all_replaced_is_drift() {
        assert_eq!(drift(json!({"a": 1}), json!({}), &[json!({})]), differing("spec"));
        assert_eq!(drift(json!({"a": 1}), json!({"a": 1}), &[json!({})]), NONE);
        let theirs = json!({r#"k:{"name":"b"}"#: {}});
        assert_eq!(drift(json!([{"name": "a"}]), json!([{"name": "b"}]), &[json!({}), theirs]), lost("spec"));
    }

    #[test]
    fn list_items_are_found_by_a_key_that_may_be_defaulted() {
        let ours = [json!({r#"k:{"port":80,"protocol":"TCP"}"#: {".": {}, "f:port": {}}})];
        let stored = json!([{"port": 1, "protocol": "TCP"}, {"port": 80, "protocol": "TCP"}]);
        let of = |planned| drift(planned, stored.clone(), &ours);
        assert_eq!(of(json!([{"port": 80}])), NONE);
        assert_eq!(of(json!([{"port": 80, "name": "web"}])), lost("spec[port=80,protocol=TCP].name"));
        assert_eq!(of(json!([{"port": 1}])), lost("spec"));
    }

    #[test]
    fn our_items_must_keep_their_order_among_those_of_others() {
        let ours = [json!({r#"k:{"name":"a"}"#: {"f:name": {}}, r#"k:{"name":"b"}"#: {"f:name": {}}})];
        let items = |names: &str| names.chars().map(|name| json!({"name": name})).collect::<Value>();
        assert_eq!(drift(items("ab"), items("axb"), &ours), NONE);
        assert_eq!(drift(items("ab"), items("ba"), &ours), differing("spec"));
    }

    #[test]
    fn an_empty_list_or_map_that_became_a_value_of_another_type_is_drift() {
        let (owned, other) = (json!({"f:a": {}}), json!({"f:b": {}}));
        let changes = [json!([[], 1.5]), json!([[], {"x": 1}]), json!([[], {}]), json!([{}, "text"]), json!([{}, []])];
        for change in changes {
            let of = |sets: &[Value]| drift(json!({"a": change[0]}), json!({"a": change[1]}), sets);
            assert_eq!(of(&[other.clone(), owned.clone()]), lost("spec.a"), "{change}");
            assert_eq!(of(std::slice::from_ref(&owned)), differing("spec.a"), "{change}");
        }
    }

    #[test]
    fn an_empty_list_is_drift_only_if_someone_replaced_it_whole() {
        let of = |theirs| drift(json!([]), json!([{"name": "a"}]), &[Value::Null, theirs]);
        assert_eq!(of(json!({})), lost("spec"));
        assert_eq!(of(json!({r#"k:{"name":"a"}"#: {}})), NONE);
    }
}
