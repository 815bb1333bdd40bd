//! Finds the objects that have a label, so that a list by selector need not look at all the others.

use std::collections::{BTreeSet, HashMap};

use tenon_core::{Object, Selector};

use super::listeners::Key;
use super::objects::Objects;

/// The most label keys that one cache indexes. A list by any other looks at every object of its namespace.
const INDEXED_KEYS: usize = 32;

/// The objects with each value of one label.
type ByValue = HashMap<Box<str>, BTreeSet<Key>>;

/// An index of the labels that lists have asked for. Any other label costs nothing.
#[derive(Default)]
pub struct LabelIndex(HashMap<Box<str>, ByValue>);

impl LabelIndex {
    /// Indexes the labels that this selector requires, from now on.
    pub fn cover(&mut self, selector: &Selector, objects: &Objects) {
        for (label, _) in selector.required_labels() {
            if self.0.len() < INDEXED_KEYS && !self.0.contains_key(label) {
                let by_value = self.0.entry(label.into()).or_default();
                for object in objects.iter() {
                    if let Some(value) = object.labels.get(label) {
                        by_value.entry(value.into()).or_default().insert(Key::of(object));
                    }
                }
            }
        }
    }

    /// Follows a change to one object.
    pub fn update(&mut self, key: &Key, before: Option<&Object>, after: Option<&Object>) {
        for (label, by_value) in &mut self.0 {
            let [old, new] = [before, after].map(|object| object?.labels.get(label));
            if old == new {
                continue;
            }
            if let Some(old) = old
                && by_value.get_mut(old).is_some_and(|keys| keys.remove(key) && keys.is_empty())
            {
                by_value.remove(old);
            }
            if let Some(new) = new {
                by_value.entry(new.into()).or_default().insert(key.clone());
            }
        }
    }

    /// The smallest sets that together hold every object that may match, or `None` if no index helps.
    pub fn candidates(&self, selector: &Selector) -> Option<Vec<&BTreeSet<Key>>> {
        let by_each_label = selector.required_labels().filter_map(|(label, values)| {
            let by_value = self.0.get(label)?;
            Some(values.iter().filter_map(|value| by_value.get(value.as_str())).collect::<Vec<_>>())
        });
        by_each_label.min_by_key(|sets| sets.iter().map(|keys| keys.len()).sum::<usize>())
    }
}
