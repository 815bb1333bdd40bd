//! The objects of one kind, found by name or by parent. Neither index holds a copy of a name.

use std::borrow::Borrow;
use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};
use std::hash::{BuildHasher, RandomState};
use std::ops::Bound;
use std::sync::{Arc, LazyLock};

use tenon_core::decide::child::PARENT_ANNOTATION;
use tenon_core::{Object, Target};

/// Anything that has a namespace and a name. A set of objects can be searched by any such thing.
pub trait Named {
    /// The namespace, which is empty for a cluster-scoped object, and the name.
    fn names(&self) -> (&str, &str);
}

impl Named for (&str, &str) {
    fn names(&self) -> (&str, &str) {
        *self
    }
}

impl Named for Object {
    fn names(&self) -> (&str, &str) {
        (&self.namespace, &self.name)
    }
}

impl Named for Target {
    fn names(&self) -> (&str, &str) {
        (&self.namespace, &self.name)
    }
}

impl Ord for dyn Named + '_ {
    fn cmp(&self, other: &Self) -> Ordering {
        self.names().cmp(&other.names())
    }
}

impl PartialOrd for dyn Named + '_ {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for dyn Named + '_ {
    fn eq(&self, other: &Self) -> bool {
        self.names() == other.names()
    }
}

impl Eq for dyn Named + '_ {}

/// An object that sorts by its namespace and name.
struct ByName(Arc<Object>);

impl<'a> Borrow<dyn Named + 'a> for ByName {
    fn borrow(&self) -> &(dyn Named + 'a) {
        &*self.0
    }
}

impl Ord for ByName {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.names().cmp(&other.0.names())
    }
}

impl PartialOrd for ByName {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for ByName {
    fn eq(&self, other: &Self) -> bool {
        self.0.names() == other.0.names()
    }
}

impl Eq for ByName {}

/// Stands for the value of a parent annotation. It is a hash with a secret key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ParentId(u64);

impl ParentId {
    /// The same value always gives the same id within one process.
    pub fn new(annotation: &str) -> Self {
        static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::new);
        Self(HASHER.hash_one(annotation))
    }

    /// That of the object's parent, if it names one.
    pub fn of(child: &Object) -> Option<Self> {
        parent_of(child).map(Self::new)
    }
}

/// At most one object for each namespace and name.
#[derive(Default)]
pub struct Objects {
    by_name: BTreeSet<ByName>,
    /// The children. Their address only tells siblings apart.
    by_parent: BTreeMap<(ParentId, usize), Arc<Object>>,
    body_bytes: usize,
}

impl Objects {
    pub fn get(&self, name: &dyn Named) -> Option<&Arc<Object>> {
        self.by_name.get::<dyn Named>(&name.names()).map(|found| &found.0)
    }

    /// Their number, and the bytes of their bodies.
    pub fn size(&self) -> (usize, usize) {
        (self.by_name.len(), self.body_bytes)
    }

    /// All of them, sorted by namespace and name.
    pub fn iter(&self) -> impl Iterator<Item = &Arc<Object>> {
        self.by_name.iter().map(|found| &found.0)
    }

    /// Those of one namespace, or of all, in the same order.
    pub fn within<'a>(&'a self, namespace: Option<&'a str>) -> impl Iterator<Item = &'a Arc<Object>> {
        let first: &dyn Named = &(namespace.unwrap_or_default(), "");
        let from_first = self.by_name.range::<dyn Named, _>((Bound::Included(first), Bound::Unbounded));
        from_first.map(|found| &found.0).take_while(move |object| namespace.is_none_or(|it| object.namespace == it))
    }

    /// Those whose parent annotation has this value, in the same order.
    pub fn with_parent(&self, parent: &str) -> Vec<Arc<Object>> {
        let id = ParentId::new(parent);
        let candidates = self.by_parent.range((id, 0)..=(id, usize::MAX)).map(|(_, child)| child);
        let mut children: Vec<_> = candidates.filter(|child| parent_of(child) == Some(parent)).cloned().collect();
        children.sort_unstable_by(|one, other| one.names().cmp(&other.names()));
        children
    }

    /// Adds the object, in place of any with its name.
    pub fn insert(&mut self, object: Arc<Object>) {
        if let Some(replaced) = self.by_name.replace(ByName(object.clone())) {
            self.forget(&replaced.0);
        }
        self.body_bytes += object.json().len();
        self.by_parent.extend(place_by_parent(&object).map(|place| (place, object)));
    }

    pub fn remove(&mut self, name: &dyn Named) -> Option<Arc<Object>> {
        let ByName(removed) = self.by_name.take(name)?;
        self.forget(&removed);
        Some(removed)
    }

    fn forget(&mut self, object: &Arc<Object>) {
        self.body_bytes -= object.json().len();
        if let Some(place) = place_by_parent(object) {
            self.by_parent.remove(&place);
        }
    }
}

fn place_by_parent(object: &Arc<Object>) -> Option<(ParentId, usize)> {
    Some((ParentId::of(object)?, Arc::as_ptr(object).addr()))
}

fn parent_of(object: &Object) -> Option<&str> {
    object.annotations.get(PARENT_ANNOTATION)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn both_indexes_follow_random_changes_and_keep_no_object_that_has_left() {
        let (mut objects, mut model, mut random) = (Objects::default(), BTreeMap::new(), fastrand::Rng::with_seed(1));
        for _ in 0..2000 {
            let [namespace, name, parent] = [(); 3].map(|()| random.choice(["a", "a-b", "ab"]).unwrap());
            let annotations = json!({(if random.bool() { PARENT_ANNOTATION } else { "other" }): parent});
            let text = json!({"metadata": {"namespace": namespace, "name": name, "annotations": annotations}});
            let object = Arc::new(Object::parse(&crate::kube::resources::config_maps(), &text.to_string()).unwrap());
            let left = if random.u8(..3) == 0 {
                objects.remove(&(namespace, name));
                model.remove(&(namespace, name))
            } else {
                objects.insert(object.clone());
                model.insert((namespace, name), object)
            };
            assert!(left.is_none_or(|left| Arc::strong_count(&left) == 1));

            let all = || model.values();
            assert_eq!(objects.size(), (model.len(), all().map(|it| it.json().len()).sum()));
            let in_namespace = all().filter(|it| it.namespace == namespace);
            assert!(objects.within(Some(namespace)).map(Arc::as_ptr).eq(in_namespace.map(Arc::as_ptr)));
            assert!(objects.within(None).map(Arc::as_ptr).eq(all().map(Arc::as_ptr)));
            let children = all().filter(|it| parent_of(it) == Some(parent));
            assert!(objects.with_parent(parent).iter().map(Arc::as_ptr).eq(children.map(Arc::as_ptr)));
        }
    }
}
