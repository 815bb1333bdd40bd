//! Reads and rewrites `managedFields`, the API server's record of which manager set which field.
//!
//! Each entry has a *field set*, `fieldsV1`, which is a tree that mirrors the object. In it `f:NAME` is a field,
//! `k:{...}` is the item of a keyed list with those key fields, `v:VALUE` is an item of a list of scalars, and `.` is
//! the enclosing map or item itself. A *path* is a sequence of such keys.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde_json::{Value, json};

use crate::json::{self, text};

/// The host never takes a field from these managers. They set fields that cannot be removed again, such as the volume
/// that a claim is bound to.
const CONTROL_PLANE: [&str; 3] = ["kube-controller-manager", "kube-scheduler", "kubelet"];

/// Returns the field set of the manager's entry for this operation and subresource, or null if it has none.
pub fn fields_of<'a>(entries: &'a [Value], manager: &str, operation: &str, subresource: &str) -> &'a Value {
    let is_wanted = |entry: &&Value| {
        entry["manager"] == manager && entry["operation"] == operation && text(&entry["subresource"]) == subresource
    };
    entries.iter().find(is_wanted).map_or(&Value::Null, |entry| &entry["fieldsV1"])
}

/// Returns the part of a set that is below the field `name`, or null if the set lacks that field.
pub fn field<'a>(set: &'a Value, name: &str) -> &'a Value {
    if set.is_null() { set } else { &set[format!("f:{name}")] }
}

/// Whether this node of a set is empty, which means that the manager owns the field as a whole.
pub fn is_leaf(set: &Value) -> bool {
    set.as_object().is_some_and(serde_json::Map::is_empty)
}

/// Returns the key fields and the field set of each item of a keyed list.
pub fn keyed_items(set: &Value) -> impl Iterator<Item = (Value, &Value)> {
    json::fields(set).filter_map(|(key, inner)| Some((serde_json::from_str(key.strip_prefix("k:")?).ok()?, inner)))
}

/// Turns nested field names into a path in a set: `["spec", "replicas"]` gives `["f:spec", "f:replicas"]`.
pub fn path_of(names: &[&str]) -> Vec<String> {
    names.iter().map(|name| format!("f:{name}")).collect()
}

/// Formats a list item's key for a message, such as `port=80,protocol=TCP`.
pub fn show_key(key: &Value) -> String {
    let show = |(name, value): (&String, &Value)| format!("{name}={}", value.to_string().trim_matches('"'));
    json::fields(key).map(show).collect::<Vec<_>>().join(",")
}

/// Where a planned item of a keyed list is found in a field set, and in the live list.
pub struct Pair<'a> {
    /// The item's key in the set, such as `k:{"name":"web"}`.
    pub name: &'a str,
    /// The item's key fields, including those that the server defaulted.
    pub key: Value,
    /// The part of the set that is below the item.
    pub set: &'a Value,
    /// The item's index in the live list, if it is there.
    pub place: Option<usize>,
}

/// Finds each planned item in the set, and gives `None` for one that the set lacks. A key field that the plan leaves
/// out, such as a port's protocol, matches any value, since the server has defaulted it.
pub fn pair_items<'a>(planned: &[Value], live: &[Value], set: &'a Value) -> Vec<Option<Pair<'a>>> {
    let parse = |(name, set): (&'a String, &'a Value)| {
        Some(Pair { name, key: serde_json::from_str(name.strip_prefix("k:")?).ok()?, set, place: None })
    };
    let mut owned: Vec<_> = json::fields(set).map(parse).collect();
    let key_fields: BTreeSet<_> =
        owned.iter().flatten().flat_map(|pair| json::fields(&pair.key)).map(|(name, _)| name.clone()).collect();
    let key_fields = Vec::from_iter(key_fields);
    let project = |item: &Value, names: &[String]| names.iter().map(|name| item[name].clone()).collect::<Vec<_>>();
    let places: HashMap<_, _> =
        live.iter().enumerate().map(|(place, item)| (project(item, &key_fields), place)).collect();

    // Items that state more of their key are matched first, so that an item which states less cannot take their entry.
    let mut by_stated: BTreeMap<_, Vec<usize>> = BTreeMap::new();
    for (index, item) in planned.iter().enumerate() {
        let stated: Vec<_> = key_fields.iter().filter(|name| !item[name].is_null()).cloned().collect();
        by_stated.entry((Reverse(stated.len()), stated)).or_default().push(index);
    }
    let mut pairs: Vec<_> = planned.iter().map(|_| None).collect();
    for ((_, stated), indexes) in by_stated {
        let free = owned.iter().enumerate().filter_map(|(at, pair)| Some((project(&pair.as_ref()?.key, &stated), at)));
        let free: HashMap<_, _> = free.collect();
        for index in indexes {
            let pair = free.get(&project(&planned[index], &stated)).and_then(|at| owned[*at].take());
            pairs[index] =
                pair.map(|pair| Pair { place: places.get(&project(&pair.key, &key_fields)).copied(), ..pair });
        }
    }
    pairs
}

/// Removes the part at `path` from the set, and returns it as a set of its own. Returns null if there is no such part.
pub fn split_off(set: &mut Value, path: &[String]) -> Value {
    let Some(((name, rest), fields)) = path.split_first().zip(set.as_object_mut()) else { return Value::Null };
    let taken = match fields.get_mut(name) {
        Some(inner) if rest.is_empty() => inner.take(),
        Some(inner) => split_off(inner, rest),
        None => Value::Null,
    };
    if taken.is_null() {
        return taken;
    }
    // An emptied node has to go too, because an empty node would claim the whole field.
    if rest.is_empty() || is_leaf(&fields[name]) {
        fields.remove(name);
    }
    json!({name: taken})
}

/// Removes from `set` every field that is in `other`. It also removes the `.` of each map or item that `other` owns a
/// part of.
pub fn subtract(set: &mut Value, other: &Value) {
    json::object_mut(set).retain(|name, inner| {
        let Some(in_other) = other.get(name) else { return name != "." };
        subtract(inner, in_other);
        !is_leaf(inner)
    });
}

/// Edits an object's `managedFields`, to move fields between the host's apply and other managers.
///
/// An apply removes a field that it does not state only if the applier is its sole owner. So moving ownership decides
/// what the next apply removes, and changes no value by itself.
pub struct Managers {
    /// The field set of the host's apply.
    ours: Value,
    others: Vec<Value>,
    manager: String,
    api_version: String,
    is_changed: bool,
}

impl Managers {
    /// Starts from an object's entries. `manager` is the host's field manager, and `api_version` is the one it applies
    /// in.
    pub fn new(mut entries: Vec<Value>, manager: &str, api_version: &str) -> Self {
        let ours = fields_of(&entries, manager, "Apply", "").clone();
        entries.retain(|entry| entry["manager"] != manager || entry["operation"] != "Apply");
        Self { ours, others: entries, manager: manager.into(), api_version: api_version.into(), is_changed: false }
    }

    /// Returns the field set of the host's apply, or null if it has none.
    pub fn ours(&self) -> &Value {
        &self.ours
    }

    /// Returns what the host's apply owns at this path, or null.
    pub fn ours_at(&self, path: &[String]) -> &Value {
        path.iter().fold(&self.ours, |set, name| &set[name])
    }

    /// Returns the union of what all managers own at this path.
    pub fn all_at(&self, path: &[String]) -> Value {
        let theirs = self.others.iter().map(|entry| path.iter().fold(&entry["fieldsV1"], |set, name| &set[name]));
        theirs.filter(|set| set.is_object()).fold(self.ours_at(path).clone(), |all, set| json::merged(&all, set))
    }

    /// Whether any other entry owns the field at this path, or a part of it.
    pub fn is_owned_by_others(&self, path: &[String]) -> bool {
        self.others.iter().any(|entry| !path.iter().fold(&entry["fieldsV1"], |set, name| &set[name]).is_null())
    }

    /// Returns the sets that the host may take fields from. That excludes subresources, other API versions and the
    /// control plane.
    fn movable_sets(&mut self) -> impl Iterator<Item = &mut Value> {
        let is_movable = |entry: &&mut Value| {
            text(&entry["subresource"]).is_empty()
                && entry["apiVersion"] == self.api_version
                && !CONTROL_PLANE.contains(&text(&entry["manager"]))
        };
        self.others.iter_mut().filter(is_movable).map(|entry| json::section(entry, "fieldsV1"))
    }

    fn add(&mut self, set: &Value) {
        fn union(into: &mut Value, set: &Value) -> bool {
            let mut has_grown = false;
            for (name, inner) in json::fields(set) {
                has_grown |= into.get(name).is_none();
                has_grown |= union(json::section(into, name), inner);
            }
            has_grown
        }
        self.is_changed |= union(&mut self.ours, set);
    }

    /// Moves fields from other managers to the host. `split` removes them from one manager's set, and returns them.
    pub fn take(&mut self, split: impl Fn(&mut Value) -> Value) {
        for lost in self.movable_sets().map(split).collect::<Vec<_>>() {
            self.is_changed |= json::fields(&lost).next().is_some();
            self.add(&lost);
        }
    }

    /// Makes the host a second owner of others' fields. `select` picks them from one manager's set.
    pub fn share(&mut self, select: impl Fn(&Value) -> Value) {
        for part in self.movable_sets().map(|set| select(set)).collect::<Vec<_>>() {
            self.add(&part);
        }
    }

    /// Calls `edit` on the set of each manager that the host may take fields from.
    pub fn edit_others(&mut self, edit: impl Fn(&mut Value)) {
        let before = self.others.clone();
        self.movable_sets().for_each(edit);
        self.is_changed |= before != self.others;
    }

    /// Makes the host the field's sole owner, so that an apply which does not state the field removes it.
    pub fn claim(&mut self, path: &[String]) {
        self.take(|set| split_off(set, path));
        self.add(&path.iter().rev().fold(json!({}), |inner, name| json!({name: inner})));
    }

    /// Gives up the host's ownership of the field, so that an apply which does not state the field leaves it.
    pub fn release(&mut self, path: &[String]) {
        self.is_changed |= !split_off(&mut self.ours, path).is_null();
    }

    /// Returns the new `managedFields`, or `None` if no ownership moved.
    pub fn into_changed(self) -> Option<Vec<Value>> {
        self.is_changed.then(|| self.into_entries())
    }

    /// Returns the new `managedFields`. Managers that are left with no field are dropped.
    pub fn into_entries(self) -> Vec<Value> {
        let Self { ours, mut others, manager, api_version, .. } = self;
        others.retain(|entry| !is_leaf(&entry["fieldsV1"]));
        let ours = if ours.is_null() { json!({}) } else { ours };
        others.push(json!({"manager": manager, "operation": "Apply", "apiVersion": api_version, "fieldsType": "FieldsV1", "fieldsV1": ours}));
        others
    }
}

/// Names the managers whose values a write replaced, from the entries before and after it. Kubernetes keeps no record
/// of who removes a field, so there may be none.
pub fn overwritten(before: &[Value], after: &[Value], manager: &str) -> Vec<String> {
    // An apply of `stringData` changes a Secret's values, and takes no field from the host.
    let has_lost = |entry: &&Value| {
        let kept = fields_of(after, text(&entry["manager"]), text(&entry["operation"]), text(&entry["subresource"]));
        *kept != entry["fieldsV1"] || !field(kept, "stringData").is_null()
    };
    let others = before.iter().filter(|entry| entry["manager"] != manager && entry["subresource"] != "status");
    let names: BTreeSet<_> = others.filter(has_lost).map(|entry| text(&entry["manager"]).to_owned()).collect();
    names.into_iter().collect()
}

/// Names the other managers of an object, the latest writer first. `of_status` chooses between the managers of its
/// status and those of the rest.
pub fn rivals(entries: &[Value], manager: &str, of_status: bool) -> Vec<String> {
    let is_rival = |entry: &&Value| entry["manager"] != manager && (entry["subresource"] == "status") == of_status;
    let mut others: Vec<_> = entries.iter().filter(is_rival).collect();
    others.sort_by_key(|entry| Reverse(text(&entry["time"])));
    others.iter().map(|entry| text(&entry["manager"]).to_owned()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_item_with_a_defaulted_key_does_not_take_the_entry_of_one_that_states_it() {
        let set = json!({r#"k:{"port":53,"protocol":"TCP"}"#: {}, r#"k:{"port":53,"protocol":"UDP"}"#: {}});
        let planned = [json!({"port": 53}), json!({"port": 53, "protocol": "UDP"}), json!({"port": 1})];
        let live = [json!({"port": 53, "protocol": "UDP"}), json!({"port": 53, "protocol": "TCP"})];
        let places: Vec<_> = pair_items(&planned, &live, &set).into_iter().map(|pair| pair?.place).collect();
        assert_eq!(places, [Some(1), Some(0), None]);
    }

    #[test]
    fn a_set_never_keeps_an_emptied_node_since_that_would_claim_the_whole_field() {
        let mut set = json!({"f:a": {"f:b": {"f:c": {}}}, "f:d": {}});
        assert_eq!(split_off(&mut set, &path_of(&["a", "b", "c"])), json!({"f:a": {"f:b": {"f:c": {}}}}));
        assert_eq!(set, json!({"f:d": {}}));
    }
}
