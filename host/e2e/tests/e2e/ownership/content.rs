//! Judges what one child holds, from the plan and from who put each value there.

use std::collections::BTreeMap;

use tenon_e2e::Value;

use super::leaves::{KEY_FIELDS, Leaves, is_under};
use super::plans::Entry;

/// Starts the name of every key and list item that someone else makes up. No plan uses it.
pub const FOREIGN: &str = "their";
const REPLICAS: &str = "/spec/replicas";

/// Where the values of one object came from.
#[derive(Clone, Default)]
pub struct Origins {
    /// Every path that a plan has stated, with each value that it had.
    given: BTreeMap<String, Vec<Value>>,
    /// What someone else set, for as long as it has that value.
    theirs: BTreeMap<String, Value>,
    /// The object that the last plan stated.
    applied: Value,
    /// Whether it was restored since. If the plan has changed too, the host cannot tell whose a list's items are.
    is_restored: bool,
}

impl Origins {
    /// Adoption keeps the labels and annotations. Nothing else that the plan leaves out may stay.
    pub fn adopted(object: &Value) -> Self {
        let mut theirs = Leaves::of(object).values;
        theirs.retain(|path, _| is_under(path, "/metadata"));
        Self { theirs, ..Self::default() }
    }

    /// `applied` is the body of a server-side apply, which claims even the values that it does not change.
    pub fn note_edit(&mut self, before: &Value, after: &Value, applied: &Value) {
        let [before, after, applied] = [before, after, applied].map(|object| Leaves::of(object).values);
        self.theirs.retain(|path, value| after.get(path) == Some(value));
        let is_theirs = |(path, value): &(String, Value)| before.get(path) != Some(value) || applied.contains_key(path);
        self.theirs.extend(after.into_iter().filter(is_theirs));
    }

    pub fn note_applied(&mut self, entry: &Entry, live: &Value) {
        let live = Leaves::of(live).values;
        for path in Leaves::of(&entry.object).values.into_keys() {
            let value = live.get(&path).cloned();
            self.given.entry(path).or_default().extend(value);
        }
        self.theirs.retain(|path, value| live.get(path) == Some(value));
        self.applied = entry.object.clone();
        self.is_restored = false;
    }

    /// A plan that leaves the object alone is another plan than the one that stated it.
    pub fn note_left_alone(&mut self) {
        if self.is_restored {
            self.applied = Value::Null;
        }
    }

    pub fn note_restored(&mut self) {
        self.is_restored = true;
    }

    /// All that is wrong with `live`. `before` is what was in its place before the host's turn, or null.
    pub fn problems(&self, entry: &Entry, before: &Value, live: &Value) -> Vec<String> {
        let [planned, as_new, before, live] = [&entry.object, &entry.as_new, before, live].map(Leaves::of);
        let shown = |value: Option<&Value>| value.map_or("absent".into(), Value::to_string);
        let mut problems = Vec::new();

        for path in planned.values.keys() {
            let (wanted, found) = (as_new.values.get(path), live.values.get(path));
            if wanted != found {
                problems.push(format!("{path} is planned as {}, but is {}", shown(wanted), shown(found)));
            }
        }
        for (path, wanted) in &planned.orders {
            let found: Vec<_> =
                live.orders.get(path).into_iter().flatten().filter(|key| wanted.contains(key)).collect();
            if found.len() >= wanted.len() && !found.iter().copied().eq(wanted) {
                problems.push(format!("{path} is planned in the order {wanted:?}, but is {found:?}"));
            }
        }
        for (path, value) in live.values.iter().filter(|(path, _)| !planned.values.contains_key(*path)) {
            if let Some(earlier) = before.values.get(path).filter(|_| path == REPLICAS) {
                if earlier != value {
                    problems.push(format!("{path} is not planned, but went from {earlier} to {value}"));
                }
            } else if as_new.values.get(path) != Some(value) && !self.explains(path, value) {
                let source = if self.was_given(path, value) { "an earlier plan" } else { "a default or an adoption" };
                problems.push(format!("{path} is {value}, which is left over from {source}"));
            }
        }
        let may_lose_items = self.is_restored && self.applied != entry.object;
        for (path, value) in &self.theirs {
            if must_survive(path, &planned, may_lose_items) && live.values.get(path) != Some(value) {
                problems.push(format!("{path} was added by someone else, but is {}", shown(live.values.get(path))));
            }
        }
        problems
    }

    fn was_given(&self, path: &str, value: &Value) -> bool {
        self.given.get(path).is_some_and(|values| values.contains(value))
    }

    /// Whether a value may be there, although a new object of this plan would not have it.
    fn explains(&self, path: &str, value: &Value) -> bool {
        let field = path.rsplit('/').next().unwrap_or_default();
        let is_allocated = ["clusterIP", "clusterIPs", "nodePort"].contains(&field);
        // A value of theirs keeps the key of its list item alive, and can be the cause of a default near it.
        let item = path.rfind(']').map_or("/spec", |end| &path[..=end]);
        // The server makes an `emptyDir` of a volume that has only its name left, whatever an earlier plan said.
        let can_follow = KEY_FIELDS.contains(&field) || field == "emptyDir" || !self.was_given(path, value);
        let follows_theirs =
            can_follow && is_under(path, item) && self.theirs.keys().any(|other| is_under(other, item));
        is_allocated || follows_theirs || self.theirs.get(path) == Some(value)
    }
}

/// A key or item that someone added must stay, unless the plan dropped the map or list that holds it.
fn must_survive(path: &str, planned: &Leaves, may_lose_items: bool) -> bool {
    let Some(start) = path.find(FOREIGN) else { return false };
    let holder = path[..start].trim_end_matches(['/', '[']);
    let is_in_list = path[..start].contains('[');
    let is_held = holder == "/data" || is_under(holder, "/metadata") || planned.has_any_under(holder);
    is_held && !(is_in_list && may_lose_items)
}
